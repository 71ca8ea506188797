use std::net::SocketAddr;
use std::time::Duration;

use crate::digest::md5_hex;
use crate::{Condition, Template};

/// Keeps a client on one endpoint by a cookie that reads `KEY|TAG`.
///
/// Browsers hold cookies in this format that ingress-nginx issued, so it cannot change.
#[derive(Clone, Debug)]
pub struct Affinity {
    pub cookie: String,
    /// The backend's name, from which the tag and the persistent keys are made.
    pub salt: String,
    /// A key names its endpoint outright, so new endpoints take no client away.
    pub is_persistent: bool,
    pub moves_on_failure: bool,
    pub expires_after: Option<Duration>,
    /// Such as `; HttpOnly`, each added where its condition holds.
    pub attributes: Vec<(Option<Condition>, Template)>,
}

impl Affinity {
    pub(crate) fn persistent_key(&self, address: &SocketAddr) -> String {
        md5_hex(format!("{}{address}", self.salt))
    }
}
