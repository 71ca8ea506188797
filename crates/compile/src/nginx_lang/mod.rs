//! nginx's language, for any dialect that speaks it: snippets, variables, the types of values, and
//! the annotations that are written in them. Nothing here knows how routes are merged into hosts.

pub(crate) mod annotations;
pub(crate) mod buffers;
pub(crate) mod headers;
pub(crate) mod modsecurity;
pub(crate) mod passwords;
pub(crate) mod rewrites;
pub(crate) mod snippets;
pub(crate) mod values;
pub(crate) mod variables;
