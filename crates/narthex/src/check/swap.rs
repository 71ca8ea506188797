//! What in an ingress-nginx pod would break if only its image were changed.

use narthex_model::{FieldPath, Reason, Segment, field};
use narthex_waf::RULE_FOLDERS;
use serde_json::Value;

use super::finding::{Finding, FindingReason, Severity};
use crate::input::{CompiledInput, Installation};

const REASON: FindingReason = FindingReason::SwapHazard;
/// The programs of ingress-nginx's image that narthex's has too.
const PROGRAMS: [&str; 3] = ["/nginx-ingress-controller", "/wait-shutdown", "/narthex"];
/// What is mounted under these was read by nginx.
const NGINX_FOLDERS: [&str; 4] =
    ["/etc/nginx", "/usr/local/nginx", "/usr/local/modsecurity", "/etc/modsecurity"];

pub(super) fn hazards(installation: &Installation, compilation: &CompiledInput) -> Vec<Finding> {
    let Installation { pod, pod_field, container: index, rejected, .. } = installation;
    let container = &pod["containers"][index];
    let mut findings = Vec::from_iter(programs(container).chain(mounts(container)));
    let on_arguments = |finding| Finding { field: field!(args), ..finding };
    findings.extend(rejected.iter().map(|(flag, why)| {
        let problem = format!("narthex would not start with {flag}: {why}");
        on_arguments(Finding::new(Severity::Error, REASON, problem, "Remove or correct it"))
    }));
    if let Some(flags) = installation.parsed() {
        findings.extend(
            flags
                .skipped
                .iter()
                .map(|why| on_arguments(Finding::new(Severity::Warning, REASON, why, "Remove it"))),
        );
        let published = flags.controller.cluster.publish_service;
        if let Some(name) = published.filter(|name| {
            compilation.objects.iter().any(|it| it.name == *name && it.is_inner_service())
        }) {
            let problem = format!(
                "--publish-service names {name}, which has no address outside the cluster, so the status of \
                 Ingresses gets none that clients can use, and tools such as Argo CD may wait for ever"
            );
            let fix = "Replace it with --publish-status-address=ADDRESS, or make the Service a LoadBalancer";
            findings.push(on_arguments(Finding::new(
                Severity::Warning,
                FindingReason::Diagnosis(Reason::NoAddressToPublish),
                problem,
                fix,
            )));
        }
    }
    for finding in &mut findings {
        finding.field = pod_field.join(&field!(containers[*index])).join(&finding.field);
    }
    findings.extend(other_containers(installation));
    findings.extend(installation.missing_rights.iter().map(|right| {
        let problem = format!("its service account lacks a right, without which {}", right.loss);
        let finding = Finding::new(
            Severity::Error,
            REASON,
            problem,
            format!("Give its role the rule {right}"),
        );
        Finding { field: pod_field.child("serviceAccountName"), ..finding }
    }));
    findings
}

fn programs(container: &Value) -> impl Iterator<Item = Finding> {
    const PROBE: &str = "Use httpGet with path /healthz and port 10254";
    [
        ("command", "Remove command, and keep the flags in args"),
        (
            "lifecycle.preStop.exec.command",
            "Use [/wait-shutdown], and --shutdown-grace-period for a pause",
        ),
        (
            "lifecycle.postStart.exec.command",
            "Move it to an init container with an image of its own",
        ),
        ("startupProbe.exec.command", PROBE),
        ("livenessProbe.exec.command", PROBE),
        ("readinessProbe.exec.command", PROBE),
    ]
    .into_iter()
    .filter_map(move |(field, fix)| {
        let program = field.split('.').fold(container, |value, key| &value[key])[0].as_str()?;
        if PROGRAMS.contains(&program) {
            return None;
        }
        let problem =
            format!("it runs {program}, and narthex's image has neither that nor any shell");
        Some(Finding {
            field: field.split('.').map(Segment::Name).collect(),
            ..Finding::new(Severity::Error, REASON, problem, fix)
        })
    })
}

fn mounts(container: &Value) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut has_tmp = false;
    for (at, mount) in container["volumeMounts"].as_array().into_iter().flatten().enumerate() {
        let path = mount["mountPath"].as_str().unwrap_or_default();
        has_tmp |= path.trim_end_matches('/') == "/tmp";
        let has_rules = RULE_FOLDERS.iter().any(|folder| format!("{path}/").starts_with(folder));
        if !has_rules && NGINX_FOLDERS.iter().any(|folder| path.starts_with(folder)) {
            let problem = format!(
                "narthex reads no nginx template, Lua or module, so what is mounted at {path} has no effect"
            );
            let fix = "Say the same with annotations or the ConfigMap, and remove the mount";
            let finding = Finding::new(Severity::Warning, REASON, problem, fix);
            findings.push(Finding { field: field!(volumeMounts[at].mountPath), ..finding });
        }
    }
    if container["securityContext"]["readOnlyRootFilesystem"] == true && !has_tmp {
        let problem =
            "narthex keeps large uploads in /tmp, which is read-only here, so those would fail";
        let finding = Finding::new(Severity::Error, REASON, problem, "Mount an emptyDir at /tmp");
        findings.push(Finding { field: field!(securityContext.readOnlyRootFilesystem), ..finding });
    }
    findings
}

/// A chart that changes the controller's image often changes theirs too.
fn other_containers(
    Installation { pod, pod_field, container, .. }: &Installation,
) -> impl Iterator<Item = Finding> {
    ["initContainers", "containers"].into_iter().flat_map(move |list| {
        let others = pod[list].as_array().into_iter().flatten().enumerate();
        let others = others.filter(move |&(at, other)| {
            (list, at) != ("containers", *container)
                && other["image"] == pod["containers"][container]["image"]
        });
        others.map(move |(at, other)| {
            let problem = format!(
                "the container {} uses the controller's image, and narthex's has no shell or tools",
                other["name"]
            );
            let finding = Finding::new(
                Severity::Warning,
                REASON,
                problem,
                "Keep the old image for it, or give it one such as busybox",
            );
            Finding {
                field: pod_field.join(&FieldPath::from_iter([
                    Segment::Name(list),
                    Segment::Index(at),
                    Segment::Name("image"),
                ])),
                ..finding
            }
        })
    })
}
