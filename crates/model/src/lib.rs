//! What narthex serves, with no word of where it came from.
//!
//! A [`Snapshot`] holds listeners, their hosts and each host's ordered rules. [`route`] takes an
//! [`Exchange`] through them and ends in a [`Verdict`]. Nothing here does I/O.

mod certificate;
mod diagnosis;
mod exchange;
mod message;
mod name;
mod pattern;
mod routes;
mod template;
mod variable;
mod walk;

pub use certificate::Certificate;
pub use diagnosis::{Diagnosis, Reason, Subject};
pub use exchange::{Attempt, Connection, Exchange, Record, TlsSession};
pub use message::{BodyLength, Headers, Request, Response};
pub use name::ObjectName;
pub use pattern::{Case, Pattern, PatternError};
pub use routes::*;
pub use template::{Escape, Part, Template};
pub use variable::{AttemptField, Variable};
pub use walk::{Answer, Verdict, route};
