//! Names, tags, labels and finalizers. All but those of `narthex.io` are the AWS Load Balancer
//! Controller's, so that each program takes the other's resources for its own.

use aws_lc_rs::digest::{SHA256, digest};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use narthex_compile::spec::{Check, Pairs, StackId, TargetGroup};
use narthex_model::{ObjectKind, ObjectName, Subject};

pub(crate) const CLUSTER_TAG: &str = "elbv2.k8s.aws/cluster";
const OLD_CLUSTER_TAG: &str = "ingress.k8s.aws/cluster";
const BACKEND_GROUP_TAG: (&str, &str) = ("elbv2.k8s.aws/resource", "backend-sg");
/// This tag of a rule names the Ingress that the rule is for.
pub(crate) const OWNER_TAG: &str = "narthex.io/ingress";
/// This annotation's value is the DNS name of the load balancer that may go.
pub(crate) const APPROVAL: &str = "narthex.io/may-delete";
/// AWS never tells a client secret again, so this tag shows which one a rule or a listener has.
pub(crate) const SECRET_VERSION_TAG: &str = "narthex.io/client-secret-version";
/// The tag of an imported certificate that shows which content it has.
pub(crate) const FINGERPRINT_TAG: &str = "narthex.io/fingerprint";
/// The tag `resource` of a frontend NLB, and the start of those of its parts.
pub(crate) const FRONTEND: &str = "FrontendNlb";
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

    pub(crate) fn frontend(self, alb: &str) -> String {
        format!("{}-nlb", String::from_iter(alb.chars().take(28)))
    }

    pub(crate) fn frontend_target_group(self, port: u16, check: &Check) -> String {
        let stack = self.stack.to_string();
        let checked = check.port.map_or("traffic-port".into(), |port| port.to_string());
        let port = port.to_string();
        self.after_stack(&[self.cluster, &stack, &port, "alb", "TCP", &checked, &check.protocol])
    }

    pub(crate) fn tags(self, key: &str) -> Pairs {
        let cluster = (CLUSTER_TAG.into(), self.cluster.into());
        [cluster, (self.key("stack"), self.stack.to_string()), (self.key("resource"), key.into())]
            .into()
    }

    pub(crate) fn owns(self, tags: &Pairs) -> bool {
        stack_of(tags, self.cluster).as_ref() == Some(self.stack)
    }

    pub(crate) fn is_frontend(self, tags: &Pairs) -> bool {
        self.resource(tags).starts_with(FRONTEND)
    }

    /// By this tag the owner of an ALB or of a listener lists the stacks that may add rules to it.
    pub(crate) fn lending_tag(self) -> String {
        format!("narthex.io/cluster/{}", self.cluster)
    }

    pub(crate) fn may_borrow(self, tags: &Pairs) -> bool {
        let stack = self.stack.to_string();
        let is_listed = |listed: &String| listed.split(' ').any(|name| name == stack);
        !matches!(self.stack, StackId::Service(_))
            && tags.get(&self.lending_tag()).is_some_and(is_listed)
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

/// The tag `resource` of the certificate that is requested for an Ingress.
pub(crate) fn requested_certificate(ingress: &ObjectName, host: &str, is_private: bool) -> String {
    let kind = if is_private { "private" } else { "amazon_issued" };
    let sum = hash(&[&ingress.to_string()]);
    format!("{kind}/{}-{}", host.replace('*', "wildcard"), &sum[..8])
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

pub(crate) fn hash(parts: &[&str]) -> String {
    let sum = digest(&SHA256, parts.concat().as_bytes());
    hex::encode(&sum.as_ref()[..5])
}
