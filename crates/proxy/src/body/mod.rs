//! Bodies on their way through. Both directions and all protocols use the same three parts: a
//! [`Source`], a [`Sink`], and the [`pump`] between them, which holds one frame at a time.

mod compress;
mod pipe;
mod pump;
mod replace;
mod scratch;
mod sink;
mod source;
mod splice;
mod spool;

pub(crate) use pipe::{Treatment, pipe};
pub(crate) use pump::{Activity, PumpError, Reader, pump};
pub(crate) use scratch::Scratch;
pub(crate) use sink::Sink;
pub(crate) use source::{Frame, Source};
pub(crate) use spool::Spool;
