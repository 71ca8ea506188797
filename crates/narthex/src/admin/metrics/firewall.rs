//! The series that counts the matches of the firewall's rules.

use narthex_model::ObjectRef;
use narthex_proxy::{Meters, RuleCount};

use super::exposition::Exposition;

pub(super) fn write(out: &mut Exposition, meters: &Meters, exists: impl Fn(&ObjectRef) -> bool) {
    out.counter(
        "narthex_firewall_matches_total",
        "Requests in which a rule of the firewall matched, whether or not they were blocked",
    );
    for RuleCount { rule, object, count } in meters.rule_counts(exists) {
        let object = object.as_ref();
        let rule = rule.to_string();
        let labels = [
            ("rule", rule.as_str()),
            ("kind", object.map_or("", |object| object.kind.kind)),
            ("namespace", object.map_or("", |object| object.name.namespace())),
            ("name", object.map_or("", |object| object.name.name())),
        ];
        out.bare_sample(&labels, count as f64);
    }
}
