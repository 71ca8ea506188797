//! Health checks. One thread makes them for the whole process, and workers read what it found.

mod checker;
mod lineup;

pub(crate) use checker::Checker;
pub(crate) use lineup::{Lineup, Lineups, Loads, Tie};
