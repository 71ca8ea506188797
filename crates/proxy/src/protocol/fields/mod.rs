//! What HTTP/2 and HTTP/3 have in common: heads as lists of fields, and how their parts are coded.

pub(super) mod coding;
mod escape;
mod huffman;
mod request;
mod response;

pub(super) use self::escape::{escape, escape_controls, is_connection_specific};
pub(super) use self::request::{Rejection, RequestBuilder};
pub(super) use self::response::{each_field, each_field_of_head};
