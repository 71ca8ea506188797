//! What the `modsecurity` directives say on one level of nginx's configuration, and the firewall
//! that they come to. Annotations and the ConfigMap's keys are read as such directives.

use std::sync::Arc;

use narthex_model::{Firewall, Provenance, Template};
use narthex_waf::{Block, Fault, FaultKind, Library};

use crate::Options;

#[derive(Clone, Default)]
pub(crate) struct FirewallScope {
    pub(crate) is_on: Option<bool>,
    pub(crate) rules: Vec<Rules>,
    pub(crate) transaction_id: Option<Template>,
}

/// One `modsecurity_rules` or `modsecurity_rules_file`.
#[derive(Clone)]
pub(crate) struct Rules {
    pub(crate) block: Arc<Block>,
    pub(crate) by: Provenance,
    /// The first fault that keeps a firewall which blocks from being applied.
    pub(crate) obstacle: Option<Arc<Fault>>,
}

impl FirewallScope {
    /// These directives, followed by more on the same level or by those of the level around it.
    /// ModSecurity loads an inner level's rules before those that it inherits.
    pub(crate) fn before(&self, other: &Self) -> Self {
        Self {
            is_on: self.is_on.or(other.is_on),
            rules: [&self.rules[..], &other.rules].concat(),
            transaction_id: self.transaction_id.clone().or_else(|| other.transaction_id.clone()),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.is_on.is_none() && self.rules.is_empty() && self.transaction_id.is_none()
    }

    /// Whether its rules would turn any request away, if it were on.
    pub(crate) fn may_block(&self, library: &Library) -> bool {
        library.rule_set(&self.blocks()).may_block()
    }

    /// The error is the rules for whose sake the route has to refuse.
    pub(crate) fn build(&self, library: &Library) -> Result<Option<Arc<Firewall>>, &Rules> {
        let (Some(true), Some(first)) = (self.is_on, self.rules.first()) else { return Ok(None) };
        let rules = library.rule_set(&self.blocks());
        match self.rules.iter().find(|rules| rules.obstacle.is_some()) {
            Some(broken) if rules.may_block() => Err(broken),
            _ => {
                let transaction_id = self.transaction_id.clone();
                Ok(Some(Arc::new(Firewall { rules, transaction_id, by: first.by.clone() })))
            }
        }
    }

    fn blocks(&self) -> Vec<Arc<Block>> {
        self.rules.iter().map(|rules| rules.block.clone()).collect()
    }
}

impl Rules {
    pub(crate) fn new(
        block: Arc<Block>,
        by: Provenance,
        is_waived: bool,
        options: &Options,
    ) -> Self {
        let obstacle = block.faults().iter().find(|fault| !is_out_of_sight(fault, options));
        let obstacle = if is_waived { None } else { obstacle.cloned().map(Arc::new) };
        Self { block, by, obstacle }
    }
}

/// Whether a file is absent only because manifests are being checked outside narthex's image.
pub(crate) fn is_out_of_sight(fault: &Fault, options: &Options) -> bool {
    fault.kind != FaultKind::Invalid && options.is_dry_run && !options.rule_library.has_core_rules()
}

/// ingress-nginx puts a snippet between single quotes, from which nginx takes some backslashes out.
pub(crate) fn unescaped(snippet: &str) -> String {
    let mut text = String::with_capacity(snippet.len());
    let mut characters = snippet.chars().peekable();
    while let Some(character) = characters.next() {
        let escaped =
            characters.next_if(|next| character == '\\' && matches!(next, '"' | '\'' | '\\'));
        text.push(escaped.unwrap_or(character));
    }
    text
}
