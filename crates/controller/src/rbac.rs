//! What narthex must be allowed to do. Roles that were written for an old ingress-nginx lack some
//! of it, and all is named at once, before the first call fails.

use std::fmt;

use futures_util::future::join_all;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec, SubjectAccessReview,
    SubjectAccessReviewSpec,
};
use kube::api::PostParams;
use kube::{Api, Client};
use narthex_compile::Kind;
use narthex_model::ObjectName;

use crate::options::Options;
use crate::replica::call;
use crate::scope::scopes;

const NETWORKING: &str = "networking.k8s.io";
const COORDINATION: &str = "coordination.k8s.io";

/// It prints as a rule of a role.
#[derive(Clone)]
pub struct Right {
    group: &'static str,
    resource: &'static str,
    verbs: Vec<&'static str>,
    /// `None` stands for every namespace.
    namespace: Option<String>,
    name: Option<String>,
    /// Completes "Without it, …".
    pub loss: &'static str,
}

/// A watch names its own missing rule, so a running controller asks only about these.
pub(crate) fn of_writes(
    options: &Options,
    routing: &narthex_compile::Options,
    own_namespace: &str,
) -> Vec<Right> {
    const NO_STATUS: &str = "no Ingress gets an address";
    let watched = routing.watch_namespace.as_deref();
    let own = Some(own_namespace);
    let mut rights = vec![Right::new(
        "",
        "events",
        &["create", "patch"],
        watched,
        "diagnoses are not shown as Events",
    )];
    if !options.disable_leader_election {
        let lease = |verbs| Right::new(COORDINATION, "leases", verbs, own, NO_STATUS);
        rights.extend([
            lease(&["create"]),
            Right { name: Some(options.election_id.clone()), ..lease(&["get", "update"]) },
        ]);
    }
    if !options.disable_leader_election && options.update_status {
        rights.push(Right::new(NETWORKING, "ingresses/status", &["update"], watched, NO_STATUS));
    }
    if routing.serves_alb() {
        rights.push(Right::new(
            "",
            "services/status",
            &["update"],
            watched,
            "no NLB Service gets an address",
        ));
        rights.push(Right::new(
            "",
            "pods/status",
            &["patch"],
            watched,
            "readiness gates stay shut",
        ));
    }
    if routing.serves_alb() && routing.lb_address_pool.is_none() {
        rights.push(Right::new(
            "",
            "services",
            &["create", "patch", "delete"],
            own,
            "no ALB or NLB gets an address",
        ));
    }
    rights.retain(|_| !options.shadow);
    rights
}

pub(crate) fn of_reads(routing: &narthex_compile::Options) -> impl Iterator<Item = Right> {
    scopes(routing).into_iter().filter_map(|scope| {
        let loss = match scope.kind {
            _ if !scope.is_optional => "narthex stays unready",
            Kind::IngressClass => "spec.ingressClassName is ignored",
            _ => return None,
        };
        let info = scope.kind.info();
        let namespace = scope.namespace.as_deref();
        Some(Right::new(info.group(), info.plural, &["list", "watch"], namespace, loss))
    })
}

pub(crate) async fn report(client: &Client, needed: Vec<Right>) {
    for right in missing(client, None, needed).await {
        tracing::error!("narthex lacks a right, so {}. Give its role the rule {right}", right.loss);
    }
}

/// The rights that a service account lacks, or without one, the caller. A question that gets no answer counts as a yes.
pub(crate) async fn missing(
    client: &Client,
    account: Option<&ObjectName>,
    needed: Vec<Right>,
) -> Vec<Right> {
    let lack = async |right: Right| {
        let answers = join_all(
            right.verbs.iter().map(|verb| is_allowed(client, account, right.attributes(verb))),
        )
        .await;
        let verbs = Vec::from_iter(
            right
                .verbs
                .iter()
                .zip(answers)
                .filter(|(_, answer)| *answer == Some(false))
                .map(|(verb, _)| *verb),
        );
        if verbs.is_empty() { None } else { Some(Right { verbs, ..right }) }
    };
    join_all(needed.into_iter().map(lack)).await.into_iter().flatten().collect()
}

/// A review is answered, and not stored.
async fn is_allowed(
    client: &Client,
    account: Option<&ObjectName>,
    attributes: ResourceAttributes,
) -> Option<bool> {
    let params = PostParams::default();
    let resource_attributes = Some(attributes);
    let status = match account {
        Some(account) => {
            let namespace = account.namespace();
            let name = account.name();
            let user = Some(format!("system:serviceaccount:{namespace}:{name}"));
            let groups = Some(vec![
                "system:authenticated".into(),
                "system:serviceaccounts".into(),
                format!("system:serviceaccounts:{namespace}"),
            ]);
            let spec =
                SubjectAccessReviewSpec { resource_attributes, user, groups, ..Default::default() };
            call(
                Api::all(client.clone())
                    .create(&params, &SubjectAccessReview { spec, ..Default::default() }),
            )
            .await
            .ok()?
            .status
        }
        None => {
            let spec = SelfSubjectAccessReviewSpec { resource_attributes, ..Default::default() };
            call(
                Api::all(client.clone())
                    .create(&params, &SelfSubjectAccessReview { spec, ..Default::default() }),
            )
            .await
            .ok()?
            .status
        }
    };
    Some(status?.allowed)
}

impl Right {
    fn new(
        group: &'static str,
        resource: &'static str,
        verbs: &[&'static str],
        namespace: Option<&str>,
        loss: &'static str,
    ) -> Self {
        Self {
            group,
            resource,
            verbs: verbs.into(),
            namespace: namespace.map(Into::into),
            name: None,
            loss,
        }
    }

    fn attributes(&self, verb: &str) -> ResourceAttributes {
        let mut parts = self.resource.split('/').map(String::from);
        ResourceAttributes {
            group: Some(self.group.into()),
            resource: parts.next(),
            subresource: parts.next(),
            verb: Some(verb.into()),
            namespace: self.namespace.clone(),
            name: self.name.clone(),
            ..Default::default()
        }
    }
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { group, resource, verbs, .. } = self;
        write!(
            f,
            "{{apiGroups: [{group:?}], resources: [{resource}], verbs: [{}]}}",
            verbs.join(", ")
        )?;
        self.namespace.iter().try_for_each(|namespace| write!(f, " in the namespace {namespace}"))
    }
}
