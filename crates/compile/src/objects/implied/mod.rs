//! What a partial set of files says of the objects that it lacks.

mod gateways;
mod references;
mod services;
