//! HTTP/1.1 on both sides of the proxy.
//!
//! No framing is passed through. Each body is decoded and framed anew, so a client and a pod cannot
//! disagree about where a message ends.

mod connection;
mod decoder;
#[cfg(test)]
mod differential;
mod fields;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod head;
mod server;

pub(crate) use connection::{Connection, Side};
pub(crate) use fields::{add_field, is_name_byte, is_target_byte, lines, trim_blanks};
pub(crate) use head::{ResponseReader, Scanner, content_length};
pub(crate) use server::{Responder, serve};
