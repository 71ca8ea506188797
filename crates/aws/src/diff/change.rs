//! One write, to AWS or to the cluster.

use std::collections::{BTreeMap, BTreeSet};

use narthex_compile::spec::{Action, MutualTls, Pairs, Protection};
use narthex_model::{ObjectName, Subject};
use serde_json::Value;

use crate::resources::{
    Balancer, Binding, Id, Listener, Origin, OwnCertificate, Permission, Proof, Rule,
    SecurityGroup, Target, TargetGroup,
};

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub(crate) change: Change,
    /// Who is held if AWS rejects it.
    pub(crate) owner: Option<Subject>,
}

#[derive(Clone, Debug)]
pub(crate) enum Change {
    Aws(AwsChange),
    Cluster(ClusterChange),
}

/// Each is one call. What is created gets its tags in that call, so it is never without an owner.
#[derive(Clone, Debug)]
pub(crate) enum AwsChange {
    CreateSecurityGroup(SecurityGroup),
    Authorize(Id, BTreeMap<Permission, String>),
    Revoke(Id, BTreeMap<Permission, String>),
    DeleteSecurityGroup(Id),
    CreateTargetGroup(TargetGroup),
    SetCheck(TargetGroup),
    DeleteTargetGroup(Id),
    CreateBalancer(Balancer),
    SetSubnets {
        balancer: Balancer,
        /// It also says whether there are prefixes for source NAT.
        sets_nat: bool,
    },
    SetAddressType(Id, String),
    SetPool(Id, Option<Id>),
    Reserve(Id, i32),
    /// The last says whether PrivateLink is exempt from them, if that is to change.
    SetSecurityGroups(Id, BTreeSet<Id>, Option<bool>),
    /// The IDs are the load balancer's and the web ACL's.
    Attach(Protection, Id, Id),
    /// The ID is the load balancer's, or for Shield the protection's.
    Detach(Protection, Id),
    DeleteBalancer(Id),
    /// It makes a certificate, or renews an imported one.
    PutCertificate(OwnCertificate, Origin),
    /// The ID is the hosted zone's.
    Prove(Id, Proof),
    DeleteCertificate(Id),
    /// The ID is the load balancer's.
    CreateListener(Id, Listener),
    /// It sets the protocol, the TLS settings and the default action.
    ModifyListener {
        listener: Listener,
        old_mutual: Option<MutualTls>,
    },
    SetDefault(Id, Action),
    AddCertificate(Id, Id),
    RemoveCertificate(Id, Id),
    DeleteListener(Id),
    SetPriorities(Vec<(Id, i32)>),
    /// The ID is the listener's.
    CreateRule(Id, Rule),
    ModifyRule {
        rule: Rule,
        had_transforms: bool,
    },
    DeleteRule(Rule),
    SetAttributes(AttributeOwner, Id, Pairs),
    Tag(Id, Pairs),
    Untag(Id, Vec<String>),
    /// With `true`, the targets are outside the VPC.
    Register(Id, Vec<Target>, bool),
    Deregister(Id, Vec<Target>, bool),
}

#[derive(Clone, Debug)]
pub(crate) enum ClusterChange {
    AddFinalizer(Subject, String),
    RemoveFinalizer(Subject, String),
    Publish(Subject, Vec<String>),
    CreateBinding(Binding),
    UpdateBinding(Binding),
    DeleteBinding(ObjectName),
    /// A patch of this pod's status.
    SetGates(ObjectName, Value),
}

/// What has attributes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum AttributeOwner {
    Balancer,
    Listener,
    TargetGroup,
}

#[derive(Default)]
pub(crate) struct Steps {
    pub(crate) all: Vec<Step>,
    /// These have to wait until AWS has finished something. A later pass finds them again.
    pub(super) later: Vec<Step>,
    /// The owner of the steps that are added next.
    pub(super) owner: Option<Subject>,
}

impl Steps {
    pub(crate) fn aws(&mut self, change: AwsChange) {
        self.all.push(Step { change: Change::Aws(change), owner: self.owner.clone() });
    }

    /// Adds the change now, or else to those that wait.
    pub(super) fn once(&mut self, is_ready: bool, change: Change) {
        let step = Step { change, owner: self.owner.clone() };
        if is_ready { self.all.push(step) } else { self.later.push(step) }
    }

    pub(crate) fn cluster(&mut self, change: ClusterChange) {
        self.all.push(Step { change: Change::Cluster(change), owner: self.owner.clone() });
    }
}

impl Step {
    /// No later step relies on it, and no one member can be held for it.
    pub(crate) fn is_incidental(&self) -> bool {
        use AwsChange::*;
        matches!(
            self.change,
            Change::Aws(
                SetAttributes(AttributeOwner::Balancer | AttributeOwner::Listener, ..)
                    | Register(..)
                    | SetSubnets { .. }
                    | SetAddressType(..)
                    | SetPool(..)
                    | Reserve(..)
                    | Prove(..)
                    | Tag(..)
                    | Untag(..)
            ) | Change::Cluster(ClusterChange::Publish(..) | ClusterChange::SetGates(..))
        )
    }
}
