//! The global rate limits that do nothing today, and would act in narthex.

use narthex_compile::Object;
use narthex_model::FieldPath;

use super::finding::{Finding, FindingReason, Reference, Severity};
use super::old_defaults::{Setup, has_setting};
use crate::input::CompiledInput;

const SWITCH: &str = "enable-global-rate-limit";
/// The first version of ingress-nginx without them.
const REMOVED_IN: (u32, u32) = (1, 12);

/// `today` is what serves now, if that is known. Either value of the switch shows that the
/// operator has heard of them.
pub(super) fn findings(
    today: Option<Setup>,
    next: &CompiledInput,
    severity: Severity,
) -> Vec<Finding> {
    if today.is_some_and(are_awake) || has_setting(next, SWITCH) {
        return Vec::new();
    }
    let limit = format!("{}/global-rate-limit", next.options.annotations_prefix);
    let is_limited = |object: &&Object| {
        object.has_annotation(&limit)
            && object.has_annotation(&format!("{limit}-window"))
            && next.compiled.shares_address(&object.name)
    };
    let finding = |ingress: &Object| {
        let problem = "ingress-nginx ignores it from 1.12 on, and before that without memcached. \
                       narthex applies it, so requests over the limit get 429";
        let fix = format!(
            "Remove it if it is a leftover. To accept such limits put {SWITCH}: \"true\" in the ConfigMap, \
             which with Helm is --set-string controller.config.{SWITCH}=true. With false they stay off"
        );
        Finding {
            object: Some(Reference::new("Ingress", &ingress.name)),
            field: FieldPath::annotation(&limit),
            ..Finding::new(severity, FindingReason::DormantLimit, problem, fix)
        }
    };
    next.objects.iter().filter(is_limited).map(finding).collect()
}

fn are_awake((installation, compilation): Setup) -> bool {
    match installation.ingress_nginx_version() {
        Some(version) => {
            version < REMOVED_IN && has_setting(compilation, "global-rate-limit-memcached-host")
        }
        None => ["peer-service", "redis-url"].iter().any(|flag| installation.flag(flag).is_some()),
    }
}
