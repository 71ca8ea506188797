//! The kinds of manifest that narthex serves. None of them imports another.

pub(crate) mod alb;
pub(crate) mod nginx;
