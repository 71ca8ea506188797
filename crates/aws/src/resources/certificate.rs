//! Certificates in ACM.

use std::collections::BTreeSet;

use narthex_compile::spec::{Hidden, Pairs};
use narthex_model::Subject;

use super::Id;

/// All that ACM has, or why it did not tell.
pub(crate) type Certificates = Result<Vec<Certificate>, String>;

/// One of anyone's.
#[derive(Clone, Default)]
pub(crate) struct Certificate {
    pub(crate) id: Id,
    pub(crate) names: Vec<String>,
    pub(crate) is_issued: bool,
    /// Its private authority, if the operator allows only some.
    pub(crate) authority: Option<Id>,
    /// They are read only of what may be some stack's own. `None` if that failed.
    pub(crate) tags: Option<Pairs>,
}

/// One that was imported or requested for a stack.
#[derive(Clone, Debug, Default)]
pub(crate) struct OwnCertificate {
    pub(crate) id: Id,
    /// As ACM names it, such as `ISSUED`.
    pub(crate) status: String,
    pub(crate) hosts: BTreeSet<String>,
    /// The ARNs of what serves it.
    pub(crate) users: Vec<Id>,
    /// The records that ACM waits for.
    pub(crate) proofs: Vec<Proof>,
    pub(crate) tags: Pairs,
    /// It is `None` in what was found.
    pub(crate) origin: Option<Origin>,
    pub(crate) owner: Option<Subject>,
}

#[derive(Clone, Debug)]
pub(crate) enum Origin {
    Import(Bundle),
    Request { hosts: Vec<String>, authority: Option<Id> },
}

/// The content of a TLS Secret, in the three parts of PEM that ACM takes.
#[derive(Clone, Debug)]
pub(crate) struct Bundle {
    pub(crate) leaf: String,
    pub(crate) chain: String,
    pub(crate) key: Hidden,
}

/// A CNAME record that shows ACM who controls a host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Proof {
    pub(crate) name: String,
    pub(crate) value: String,
    /// The hosted zone that it is to be written to.
    pub(crate) zone: Option<Id>,
}

/// A public hosted zone of Route 53.
#[derive(Clone)]
pub(crate) struct Zone {
    pub(crate) id: Id,
    /// It ends with a dot.
    pub(crate) name: String,
}

impl OwnCertificate {
    pub(crate) fn is_issued(&self) -> bool {
        self.status == "ISSUED"
    }
}
