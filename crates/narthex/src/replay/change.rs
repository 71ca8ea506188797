//! What the requests have in common that would now fare otherwise.

use http::StatusCode;
use narthex_model::Origin;
use serde::Serialize;

/// A log can hold any text where a name should be. No real name is longer than this.
const MAX_NAME: usize = 320;

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Change {
    pub(crate) kind: ChangeKind,
    /// It is `None` if the log has no host, and no rule leads to the upstream.
    pub(super) host: Option<String>,
    /// The upstream in the log.
    pub(super) was: Option<String>,
    /// That of the rule that matches now.
    pub(super) upstream: Option<String>,
    /// What narthex would answer itself.
    pub(super) status: Option<u16>,
    /// The Ingress or route that has that rule.
    pub(super) object: Option<String>,
    /// It is `false` if the requests may have been for another host, which serves them.
    #[serde(rename = "certain")]
    pub(super) is_certain: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ChangeKind {
    Refused,
    Elsewhere,
}

impl Change {
    pub(super) fn new(
        kind: ChangeKind,
        host: &str,
        was: Option<&str>,
        upstream: Option<&str>,
        status: Option<StatusCode>,
        origin: Option<&Origin>,
    ) -> Self {
        let object = origin.and_then(|origin| origin.object.as_ref());
        Self {
            kind,
            host: Some(shortened(host)),
            was: was.map(shortened),
            upstream: upstream.map(Into::into),
            status: status.map(|status| status.as_u16()),
            object: object.map(ToString::to_string),
            is_certain: true,
        }
    }

    /// No rule leads to this upstream any more.
    pub(super) fn unrouted(was: &str) -> Self {
        Self { host: None, ..Self::new(ChangeKind::Elsewhere, "", Some(was), None, None, None) }
    }

    pub(super) fn keeps_upstream(&self) -> bool {
        self.upstream.is_none() || self.upstream == self.was
    }
}

pub(super) fn shortened(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_NAME)].into()
}
