//! The custom resource TargetGroupBinding, which keeps one target group filled from one Service.

use std::collections::BTreeSet;

use ipnet::IpNet;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use narthex_compile::{Labels, Object};
use narthex_model::{FieldPath, ObjectKind, ObjectName, Subject, field};
use serde::{Deserialize, Serialize};

use super::Marks;
use crate::naming;
use crate::resources::{Id, Source};

pub(super) const KIND: &ObjectKind =
    &ObjectKind { group: "elbv2.k8s.aws", version: "v1beta1", kind: "TargetGroupBinding" };

pub(super) fn api_resource() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(KIND.group, KIND.version, KIND.kind))
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Binding {
    pub(crate) name: ObjectName,
    /// In seconds since 1970.
    pub(crate) created: i64,
    pub(crate) labels: Labels,
    pub(crate) marks: Marks,
    pub(crate) spec: Spec,
    /// Why its spec cannot be read. That is empty then.
    pub(crate) fault: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Spec {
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
pub(crate) struct Access {
    pub(crate) source: Source,
    /// `TCP` or `UDP`.
    pub(crate) protocol: String,
    /// A number or a name. `None` is every port.
    pub(crate) port: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
struct Networking {
    #[serde(default)]
    ingress: Vec<Opening>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
struct Opening {
    from: Vec<Peer>,
    #[serde(default)]
    ports: Vec<Port>,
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
struct Port {
    protocol: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    port: Option<IntOrString>,
}

impl Binding {
    /// The same, with each stand-in replaced.
    pub(crate) fn with_ids(&self, id: impl Fn(&str) -> Id) -> Self {
        let mut own = self.clone();
        own.spec.target_group = id(&self.spec.target_group);
        own.spec.set_access(self.spec.access().into_iter().map(|access| match &access.source {
            Source::Group(group) => Access { source: Source::Group(id(group)), ..access },
            _ => access,
        }));
        own
    }

    pub(crate) fn subject(&self) -> Subject {
        Subject::Object(KIND.named(self.name.clone()))
    }

    pub(crate) fn service(&self) -> ObjectName {
        self.name.sibling(&self.spec.service_ref.name)
    }
}

impl Spec {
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
        } else if self.ip_address_type.as_deref() == Some("ipv6") {
            Some((field!(spec.ipAddressType), "IPv6 targets"))
        } else {
            None
        }
    }

    pub(crate) fn access(&self) -> BTreeSet<Access> {
        let mut all = BTreeSet::new();
        for Opening { from, ports } in
            self.networking.iter().flat_map(|networking| &networking.ingress)
        {
            for Port { protocol, port } in
                ports.iter().chain(ports.is_empty().then_some(&Port::default()))
            {
                all.extend(from.iter().map(|peer| Access {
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

    pub(crate) fn set_access(&mut self, all: impl IntoIterator<Item = Access>) {
        let opening = |Access { source, protocol, port }| {
            let peer = match source {
                Source::Range(cidr) => Peer::IpBlock { cidr },
                Source::Group(id) | Source::PrefixList(id) => Peer::SecurityGroup { id },
            };
            let port =
                port.map(|text| text.parse().map_or(IntOrString::String(text), IntOrString::Int));
            Opening { from: vec![peer], ports: vec![Port { protocol: Some(protocol), port }] }
        };
        let ingress = Vec::from_iter(all.into_iter().map(opening));
        self.networking = (!ingress.is_empty()).then_some(Networking { ingress });
    }
}

impl From<DynamicObject> for Binding {
    fn from(DynamicObject { metadata, data, .. }: DynamicObject) -> Self {
        let spec = Spec::deserialize(&data["spec"]);
        Self {
            name: Object::name_of(&metadata),
            created: metadata.creation_timestamp.as_ref().map_or(0, |time| time.0.as_second()),
            marks: Marks::of(&metadata, None),
            labels: metadata.labels.unwrap_or_default(),
            fault: spec.as_ref().err().map(ToString::to_string),
            spec: spec.unwrap_or_default(),
        }
    }
}
