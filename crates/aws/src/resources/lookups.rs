//! What a stack's members name, and has to be looked up for them.

use std::collections::BTreeMap;

use narthex_compile::spec::Protection;
use narthex_model::{ObjectName, Reason};

use super::{Certificates, Id, Zone};
use crate::diagnosis::PartialDiagnosis;

/// A lookup that fails holds only the members that need it.
#[derive(Clone, Default)]
pub(crate) struct Lookups {
    /// It is `None` if ACM has nothing to tell.
    pub(crate) certificates: Option<Certificates>,
    pub(crate) secrets: BTreeMap<ObjectName, Result<Secret, PartialDiagnosis>>,
    /// These two have the ARN for each name.
    pub(crate) web_acls: BTreeMap<String, Result<Id, PartialDiagnosis>>,
    pub(crate) trust_stores: BTreeMap<String, Result<Id, PartialDiagnosis>>,
    /// Why the state of a protection is not known.
    pub(crate) unread: BTreeMap<Protection, PartialDiagnosis>,
    /// They are listed while a certificate waits for proofs.
    pub(crate) zones: Vec<Zone>,
    /// A plan looks past the wait for a certificate, to the writes that follow it.
    pub(crate) expects_issue: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Secret {
    /// It changes whenever the data does, and tells nothing about it.
    pub(crate) version: String,
    pub(crate) data: BTreeMap<String, Vec<u8>>,
}

impl Secret {
    pub(crate) fn missing(name: &ObjectName) -> PartialDiagnosis {
        let problem = format!("there is no Secret {name}");
        PartialDiagnosis::new(Reason::SecretNotFound, problem, "Create it, or name another")
    }
}
