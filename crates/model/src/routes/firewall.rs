use std::sync::Arc;

use narthex_waf::RuleSet;

use crate::{Provenance, Template};

/// ModSecurity's rules, as one route has them.
#[derive(Debug)]
pub struct Firewall {
    pub rules: Arc<RuleSet>,
    /// What the audit log knows a request by, instead of its request ID.
    pub transaction_id: Option<Template>,
    pub by: Provenance,
}
