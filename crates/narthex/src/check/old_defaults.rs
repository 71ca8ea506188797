//! The defaults that ingress-nginx has changed. narthex has those of its last version.

use narthex_compile::Kind;

use super::finding::{Finding, FindingReason, Severity};
use crate::input::{CompiledInput, Installation};

/// A workload, and what its flags and ConfigMap make of the input.
pub(super) type Setup<'a> = (&'a Installation, &'a CompiledInput);

struct Change {
    /// The first version with the new default.
    since: (u32, u32),
    place: Place,
    name: &'static str,
    old: &'static str,
    new: &'static str,
    /// What the new default brings about.
    effect: &'static str,
}

#[derive(Clone, Copy)]
enum Place {
    Flag,
    ConfigMap,
}

const CHANGES: [Change; 6] = [
    Change {
        since: (1, 9),
        place: Place::ConfigMap,
        name: "allow-snippet-annotations",
        old: "true",
        new: "false",
        effect: "Ingresses may have no snippets",
    },
    Change {
        since: (1, 12),
        place: Place::Flag,
        name: "enable-metrics",
        old: "true",
        new: "false",
        effect: "/metrics has no nginx_ingress_controller series",
    },
    Change {
        since: (1, 12),
        place: Place::Flag,
        name: "enable-annotation-validation",
        old: "false",
        new: "true",
        effect: "annotations may hold only certain characters",
    },
    Change {
        since: (1, 12),
        place: Place::ConfigMap,
        name: "annotations-risk-level",
        old: "Critical",
        new: "High",
        effect: "an Ingress with a snippet is refused",
    },
    Change {
        since: (1, 12),
        place: Place::ConfigMap,
        name: "allow-cross-namespace-resources",
        old: "true",
        new: "false",
        effect: "annotations may name no Secret or ConfigMap of another namespace",
    },
    Change {
        since: (1, 12),
        place: Place::ConfigMap,
        name: "strict-validate-path-type",
        old: "false",
        new: "true",
        effect: "the webhook denies an Exact or Prefix path with a special character",
    },
];

/// Each default that the old version relies on, and the new setup does not decide either way.
pub(super) fn findings(old: Setup, new: Setup, severity: Severity) -> Vec<Finding> {
    let Some(version @ (major, minor)) = old.0.ingress_nginx_version() else { return Vec::new() };
    let changed = CHANGES.iter().filter(|change| version < change.since);
    let undecided = changed.filter(|change| !change.is_decided(old) && !change.is_decided(new));
    let finding = |change: &Change| {
        let Change { name, old: was, new: is, effect, .. } = change;
        let problem = format!(
            "{name} defaults to {was} in ingress-nginx {major}.{minor} and to {is} in narthex, where {effect}"
        );
        let (setting, section) = match change.place {
            Place::Flag => (format!("Pass --{name}={was}"), "extraArgs"),
            Place::ConfigMap => (format!("Put {name}: \"{was}\" in the ConfigMap"), "config"),
        };
        let fix = format!(
            "{setting}, which with Helm is --set-string controller.{section}.{name}={was}. Or give it {is} to accept the change"
        );
        Finding {
            field: new.0.arguments_field(),
            ..Finding::new(severity, FindingReason::OldDefault, problem, fix)
        }
    };
    undecided.map(finding).collect()
}

impl Change {
    fn is_decided(&self, (installation, compilation): Setup) -> bool {
        match self.place {
            Place::Flag => installation.flag(self.name).is_some(),
            // A ConfigMap that is not at hand may well have the key.
            Place::ConfigMap if compilation.options.assumes_settings => true,
            Place::ConfigMap => has_setting(compilation, self.name),
        }
    }
}

pub(super) fn has_setting(compilation: &CompiledInput, key: &str) -> bool {
    compilation.objects.iter().any(|object| {
        object.kind() == Kind::ConfigMap
            && compilation.options.configmap.as_ref() == Some(&object.name)
            && object.has_key(key)
    })
}
