pub(crate) mod controller;
pub(crate) mod demo;
pub(crate) mod serve;
