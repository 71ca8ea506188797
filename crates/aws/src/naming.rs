//! Names, tags, labels and finalizers. All but those of `narthex.io` are the AWS Load Balancer
//! Controller's, so that each program takes the other's resources for its own.

use aws_lc_rs::digest::{SHA256, digest};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use narthex_compile::spec::{Pairs, StackId, TargetGroup};
use narthex_model::{ObjectKind, ObjectName, Subject};

pub(crate) const CLUSTER_TAG: &str = "elbv2.k8s.aws/cluster";
const OLD_CLUSTER_TAG: &str = "ingress.k8s.aws/cluster";
const BACKEND_GROUP_TAG: (&str, &str) = ("elbv2.k8s.aws/resource", "backend-sg");
/// This tag of a rule names the Ingress that the rule is for.
pub(crate) const OWNER_TAG: &str = "narthex.io/ingress";
/// This annotation's value is the DNS name of the load balancer that may go.
pub(crate) const APPROVAL: &str = "narthex.io/may-delete";
pub(crate) const BINDING_FINALIZER: &str = "elbv2.k8s.aws/resources";
/// The description of the rules that let load balancers reach targets.
pub(crate) const SHARED_RULE: &str = "elbv2.k8s.aws/targetGroupBinding=shared";

const GROUP_FINALIZER: &str = "group.ingress.k8s.aws/";
const INGRESS: &str = "ingress.k8s.aws";
const SERVICE: &str = "service.k8s.aws";

/// Names the resources of one stack.
#[derive(Clone, Copy)]
pub(crate) struct Names<'a> {
    pub(crate) cluster: &'a str,
    pub(crate) stack: &'a StackId,
}

impl Names<'_> {
    /// `uid` is the Service's, here and below.
    pub(crate) fn balancer(self, uid: &str, scheme: &str) -> String {
        match self.stack {
            StackId::Service(_) => self.after_stack(&[self.cluster, uid, scheme]),
            _ => self.after_stack(&[self.cluster, &self.stack.to_string(), scheme]),
        }
    }

    pub(crate) fn security_group(self, uid: &str) -> String {
        match self.stack {
            StackId::Service(name) => {
                self.after_stack(&[self.cluster, name.name(), name.namespace(), uid])
            }
            _ => self.after_stack(&[self.cluster, &self.stack.to_string()]),
        }
    }

    pub(crate) fn target_group(
        self,
        owner: &ObjectName,
        uid: &str,
        group: &TargetGroup,
        port: i32,
    ) -> String {
        let TargetGroup { service, service_uid, form, check, .. } = group;
        let stack = self.stack.to_string();
        let port = port.to_string();
        let written = text(&group.service_port);
        let version = form.version.as_deref().unwrap_or_default();
        let interval = check.interval.to_string();
        let kind = &form.target_type;
        let protocol = &form.protocol;
        let parts: &[&str] = match self.stack {
            StackId::Service(_) => {
                let uid = if owner == service { "" } else { uid };
                &[
                    self.cluster,
                    uid,
                    service_uid,
                    &port,
                    &written,
                    kind,
                    protocol,
                    &check.protocol,
                    &interval,
                ]
            }
            _ => &[
                self.cluster,
                &stack,
                owner.namespace(),
                owner.name(),
                service_uid,
                &written,
                &port,
                kind,
                protocol,
                version,
            ],
        };
        after_object(service, parts)
    }

    pub(crate) fn tags(self, key: &str) -> Pairs {
        let cluster = (CLUSTER_TAG.into(), self.cluster.into());
        [cluster, (self.key("stack"), self.stack.to_string()), (self.key("resource"), key.into())]
            .into()
    }

    pub(crate) fn owns(self, tags: &Pairs) -> bool {
        stack_of(tags, self.cluster).as_ref() == Some(self.stack)
    }

    /// Which of the stack's resources has these tags.
    pub(crate) fn resource(self, tags: &Pairs) -> &str {
        tags.get(&self.key("resource")).map_or("", String::as_str)
    }

    pub(crate) fn key(self, name: &str) -> String {
        format!("{}/{name}", prefix(self.stack))
    }

    fn after_stack(self, parts: &[&str]) -> String {
        match self.stack {
            StackId::Group(name) => format!("k8s-{}-{}", short(name, 17), hash(parts)),
            StackId::Ingress(name) | StackId::Service(name) => after_object(name, parts),
        }
    }
}

pub(crate) fn backend_group(cluster: &str) -> (String, Pairs) {
    let tags =
        [(CLUSTER_TAG, cluster), BACKEND_GROUP_TAG].map(|(key, value)| (key.into(), value.into()));
    (format!("k8s-traffic-{}-{}", short(cluster, 232), hash(&[cluster])), tags.into())
}

/// The tag of the subnets and security groups that a cluster's nodes use.
pub(crate) fn membership_tag(cluster: &str) -> String {
    format!("kubernetes.io/cluster/{cluster}")
}

/// AWS's own tags, and those of the controller's first version.
pub(crate) fn is_foreign_tag(key: &str, cluster: &str) -> bool {
    let old = ["cluster-name", "namespace", "ingress-name", "service-name", "service-port"];
    key.starts_with("aws:")
        || key == OLD_CLUSTER_TAG
        || key == membership_tag(cluster)
        || key.strip_prefix("kubernetes.io/").is_some_and(|rest| old.contains(&rest))
}

/// Returns `None` for a resource that is not this cluster's.
pub(crate) fn stack_of(tags: &Pairs, cluster: &str) -> Option<StackId> {
    if tags.get(CLUSTER_TAG).or(tags.get(OLD_CLUSTER_TAG))? != cluster {
        return None;
    }
    let stack = |prefix| tags.get(&format!("{prefix}/stack"));
    match stack(INGRESS) {
        Some(name) => Some(name.parse().map_or(StackId::Group(name.clone()), StackId::Ingress)),
        None => stack(SERVICE)?.parse().ok().map(StackId::Service),
    }
}

pub(crate) fn binding_labels(stack: &StackId) -> Pairs {
    let label = |key: &str, value: &str| (format!("{}/{key}", prefix(stack)), value.to_owned());
    match stack {
        StackId::Group(name) => [label("stack", name)].into(),
        StackId::Ingress(name) | StackId::Service(name) => {
            [label("stack-namespace", name.namespace()), label("stack-name", name.name())].into()
        }
    }
}

pub(crate) fn finalizer(stack: &StackId) -> String {
    match stack {
        StackId::Group(name) => format!("{GROUP_FINALIZER}{name}"),
        _ => format!("{}/resources", prefix(stack)),
    }
}

/// The stack that a finalizer ties its object to.
pub(crate) fn stack_of_finalizer(name: &str, object: &Subject) -> Option<StackId> {
    let stack = match (object.kind_and_name()?, name.strip_prefix(GROUP_FINALIZER)) {
        ((ObjectKind::INGRESS, _), Some(group)) => StackId::Group(group.into()),
        ((ObjectKind::INGRESS, own), _) => StackId::Ingress(own.clone()),
        ((ObjectKind::SERVICE, own), _) => StackId::Service(own.clone()),
        _ => return None,
    };
    if finalizer(&stack) == name { Some(stack) } else { None }
}

pub(crate) fn text(port: &IntOrString) -> String {
    match port {
        IntOrString::Int(number) => number.to_string(),
        IntOrString::String(name) => name.clone(),
    }
}

fn prefix(stack: &StackId) -> &'static str {
    if matches!(stack, StackId::Service(_)) { SERVICE } else { INGRESS }
}

fn after_object(name: &ObjectName, parts: &[&str]) -> String {
    format!("k8s-{}-{}-{}", short(name.namespace(), 8), short(name.name(), 8), hash(parts))
}

fn short(name: &str, length: usize) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).take(length).collect()
}

fn hash(parts: &[&str]) -> String {
    let sum = digest(&SHA256, parts.concat().as_bytes());
    hex::encode(&sum.as_ref()[..5])
}
