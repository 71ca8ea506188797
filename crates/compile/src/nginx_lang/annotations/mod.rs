//! The annotations of ingress-nginx: their table, and how a map of them is read.

mod policy;
mod read;
mod table;
mod wording;

pub(crate) use self::policy::{Policy, SnippetGate, snippets_are_off};
pub(crate) use self::read::{AnnotationReader, ParsedAnnotations, trimmed, waives};
pub(crate) use self::table::{Annotations, TABLE, counterparts};
pub(crate) use self::wording::{NO_DHE, NO_NGINX_PROCESS, NginxWording, is_off};
