//! Bodies on their way through. Both directions and all protocols use the same three parts: a
//! [`Source`], a [`Sink`], and the [`pump`] between them, which holds one frame at a time.

mod compress;
mod memory;
mod pipe;
mod pump;
mod replace;
mod rewind;
mod sink;
mod source;
mod splice;
mod spool;
mod tee;
mod temp_file;

pub(crate) use compress::Compression;
pub(crate) use memory::Reservation;
pub(crate) use pipe::{BodyFilters, pipe};
pub(crate) use pump::{Activity, PumpError, Reader, pump};
pub(crate) use rewind::Rewindable;
pub(crate) use sink::Sink;
pub(crate) use source::Source;
pub(crate) use spool::Spool;
pub(crate) use tee::Collector;
pub(crate) use temp_file::TempFile;
