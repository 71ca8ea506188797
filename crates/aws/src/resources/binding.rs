//! The custom resource TargetGroupBinding, which keeps one target group filled from one Service.

use std::collections::BTreeSet;

use ipnet::IpNet;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use narthex_compile::{Labels, Object};
use narthex_model::{FieldPath, ObjectKind, ObjectName, Subject, field};
use serde::{Deserialize, Serialize};

use super::{Id, Source};
use crate::metadata::Metadata;
use crate::naming;

pub(crate) const BINDING_KIND: &ObjectKind =
    &ObjectKind { group: "elbv2.k8s.aws", version: "v1beta1", kind: "TargetGroupBinding" };

pub(crate) fn binding_resource() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(
        BINDING_KIND.group,
        BINDING_KIND.version,
        BINDING_KIND.kind,
    ))
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Binding {
    pub(crate) name: ObjectName,
    /// When it was created, in seconds since 1970.
    pub(crate) created: i64,
    pub(crate) labels: Labels,
    pub(crate) meta: Metadata,
    pub(crate) spec: BindingSpec,
    /// Why its spec cannot be read. The spec is then empty.
    pub(crate) fault: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct BindingSpec {
    #[serde(rename = "targetGroupARN")]
    pub(crate) target_group: String,
    #[serde(skip_serializing)]
    pub(crate) target_group_name: String,
    pub(crate) target_type: Option<String>,
    pub(crate) target_group_protocol: Option<String>,
    pub(crate) ip_address_type: Option<String>,
    #[serde(rename = "vpcID")]
    pub(crate) vpc: Option<String>,
    pub(crate) service_ref: ServiceRef,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) node_selector: Option<LabelSelector>,
    #[serde(skip_serializing_if = "Option::is_none")]
    networking: Option<Networking>,
    #[serde(skip_serializing)]
    pub(crate) multi_cluster_target_group: bool,
    #[serde(skip_serializing)]
    pub(crate) iam_role_arn_to_assume: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub(crate) struct ServiceRef {
    pub(crate) name: String,
    pub(crate) port: IntOrString,
}

/// One source may reach one port of the targets.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PortAccess {
    pub(crate) source: Source,
    /// `TCP` or `UDP`.
    pub(crate) protocol: String,
    /// A number or a name. `None` is every port.
    pub(crate) port: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
struct Networking {
    #[serde(default)]
    ingress: Vec<IngressRule>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
struct IngressRule {
    from: Vec<Peer>,
    #[serde(default)]
    ports: Vec<RulePort>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
enum Peer {
    IpBlock {
        cidr: String,
    },
    SecurityGroup {
        #[serde(rename = "groupID")]
        id: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
struct RulePort {
    protocol: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    port: Option<IntOrString>,
}

impl Binding {
    /// A copy with each placeholder replaced.
    pub(crate) fn with_ids(&self, id: impl Fn(&str) -> Id) -> Self {
        let mut own = self.clone();
        own.spec.target_group = id(&self.spec.target_group);
        own.spec.set_access(self.spec.access().into_iter().map(|access| match &access.source {
            Source::Group(group) => PortAccess { source: Source::Group(id(group)), ..access },
            _ => access,
        }));
        own
    }

    pub(crate) fn subject(&self) -> Subject {
        Subject::Object(BINDING_KIND.named(self.name.clone()))
    }

    pub(crate) fn service(&self) -> ObjectName {
        self.name.sibling(&self.spec.service_ref.name)
    }
}

impl BindingSpec {
    /// The group's ARN, or else its name.
    pub(crate) fn group_key(&self) -> &String {
        if self.target_group.is_empty() { &self.target_group_name } else { &self.target_group }
    }

    /// The field that asks for what narthex-aws does not provide, and what that is.
    pub(crate) fn unsupported(&self) -> Option<(FieldPath, &'static str)> {
        if self.multi_cluster_target_group {
            Some((field!(spec.multiClusterTargetGroup), "groups that clusters share"))
        } else if !self.iam_role_arn_to_assume.is_empty() {
            Some((field!(spec.iamRoleArnToAssume), "groups in other accounts"))
        } else {
            None
        }
    }

    pub(crate) fn access(&self) -> BTreeSet<PortAccess> {
        let mut all = BTreeSet::new();
        for IngressRule { from, ports } in
            self.networking.iter().flat_map(|networking| &networking.ingress)
        {
            let every_port = [RulePort::default()];
            let ports = if ports.is_empty() { &every_port[..] } else { ports };
            for RulePort { protocol, port } in ports {
                all.extend(from.iter().map(|peer| PortAccess {
                    source: match peer.clone() {
                        // EC2 stores a range without its host bits.
                        Peer::IpBlock { cidr } => Source::Range(
                            cidr.parse().map_or(cidr, |range: IpNet| range.trunc().to_string()),
                        ),
                        Peer::SecurityGroup { id } => Source::Group(id),
                    },
                    protocol: protocol.clone().unwrap_or("TCP".into()),
                    port: port.as_ref().map(naming::text),
                }));
            }
        }
        all
    }

    pub(crate) fn set_access(&mut self, all: impl IntoIterator<Item = PortAccess>) {
        let rule = |PortAccess { source, protocol, port }| {
            let peer = match source {
                Source::Range(cidr) => Peer::IpBlock { cidr },
                Source::Group(id) | Source::PrefixList(id) => Peer::SecurityGroup { id },
            };
            let port =
                port.map(|text| text.parse().map_or(IntOrString::String(text), IntOrString::Int));
            IngressRule {
                from: vec![peer],
                ports: vec![RulePort { protocol: Some(protocol), port }],
            }
        };
        let ingress = Vec::from_iter(all.into_iter().map(rule));
        self.networking = if ingress.is_empty() { None } else { Some(Networking { ingress }) };
    }
}

impl From<DynamicObject> for Binding {
    fn from(DynamicObject { metadata, data, .. }: DynamicObject) -> Self {
        let spec = BindingSpec::deserialize(&data["spec"]);
        Self {
            name: Object::name_of(&metadata),
            created: metadata.creation_timestamp.as_ref().map_or(0, |time| time.0.as_second()),
            meta: Metadata::of(&metadata, None),
            labels: metadata.labels.unwrap_or_default(),
            fault: spec.as_ref().err().map(ToString::to_string),
            spec: spec.unwrap_or_default(),
        }
    }
}
