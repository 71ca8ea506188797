//! One module for each command, with its arguments and its wiring.

pub(crate) mod check;
pub(crate) mod controller;
pub(crate) mod convert;
pub(crate) mod demo;
pub(crate) mod explain;
pub(crate) mod serve;
pub(crate) mod status;
pub(crate) mod wait_shutdown;
