//! What a firewall has found: lines of the audit log, and a count for each rule.

use std::collections::BTreeMap;
use std::sync::Mutex;

use narthex_model::ObjectRef;
use narthex_waf::{Match, Transaction};

use super::Telemetry;
use crate::io::lock;

/// Beyond so many, a rule that has not matched before is not counted.
const MAX_COUNTS: usize = 20_000;

#[derive(Default)]
pub(crate) struct RuleCounts(Mutex<BTreeMap<(u64, Option<ObjectRef>), u64>>);

/// How often one rule has matched on one Ingress or route.
pub struct RuleCount {
    pub rule: u64,
    pub object: Option<ObjectRef>,
    pub count: u64,
}

impl RuleCounts {
    fn add(&self, rule: u64, object: Option<ObjectRef>) {
        let mut counts = lock(&self.0);
        let key = (rule, object);
        if counts.len() < MAX_COUNTS || counts.contains_key(&key) {
            *counts.entry(key).or_default() += 1;
        }
    }

    /// Forgets the objects that are gone, and gives the counts of the rest.
    pub(crate) fn read(&self, exists: impl Fn(&ObjectRef) -> bool) -> Vec<RuleCount> {
        let mut counts = lock(&self.0);
        counts.retain(|(_, object), _| object.as_ref().is_none_or(&exists));
        let count = |((rule, object), count): (&(u64, Option<ObjectRef>), &u64)| RuleCount {
            rule: *rule,
            object: object.clone(),
            count: *count,
        };
        counts.iter().map(count).collect()
    }
}

impl Telemetry {
    pub(crate) fn firewall_finished(&self, transaction: &Transaction, object: Option<ObjectRef>) {
        for Match { rule, variable, message, .. } in transaction.matches() {
            self.meters.rule_counts.add(*rule, object.clone());
            if transaction.logs_matches() {
                let id = transaction.id();
                self.failures.warn(format_args!(
                    "rule {rule} matched {variable:?} in {id:.100?}: {message:?}"
                ));
            }
        }
        if transaction.is_audited() {
            let machine = rustix::system::uname();
            self.access_log.print(&transaction.audit_line(&machine.nodename().to_string_lossy()));
        }
    }
}
