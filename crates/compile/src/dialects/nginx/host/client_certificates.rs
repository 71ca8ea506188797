//! Merges the demands for client certificates that the Ingresses of one host make.

use std::sync::Arc;

use narthex_model::{
    ClientAuth, Condition, Demand, Diagnosis, Hop, Host, Reason, Refusal, SetHeader, Subject,
};

use super::placed::{Placed, Role};
use crate::dialects::nginx::ingress::claims::Claims;
use crate::dialects::nginx::ingress::host_tls::Clients;
use crate::nginx_routes::acme;
use crate::report::{Finding, Report};
use crate::shared::Context;

/// The first Ingress that names authorities decides for the whole host, as in ingress-nginx. Each
/// other one's demand holds for its own paths on top of that.
#[derive(Default)]
pub(super) struct Demands {
    pub(super) of_host: Option<ClientAuth>,
    pub(super) headers: Vec<SetHeader>,
}

impl Demands {
    /// `owners` speak for the whole host, the first one first. `others` have only routes there.
    pub(super) fn of<'a>(
        owners: &[&'a Arc<Claims>],
        others: impl Iterator<Item = &'a Arc<Claims>>,
    ) -> Self {
        let mut asked = owners.iter().filter_map(|owner| clients_of(owner));
        let first = asked.next();
        let ask = |clients: &Clients, demand: fn(Demand) -> Demand| {
            let auth = clients.auth.as_deref()?;
            let asking = ClientAuth { demand: demand(auth.demand), subject: None, ..auth.clone() };
            let headers = first.unwrap_or(clients).headers.clone();
            Some(Self { of_host: Some(asking), headers })
        };
        let of_first = Self {
            of_host: first.and_then(|first| first.auth.as_deref().cloned()),
            headers: first.map(|first| first.headers.clone()).unwrap_or_default(),
        };
        if of_first.of_host.is_some() {
            return of_first;
        }
        // The handshake has to ask for what a route is to judge. The first Ingress's pods are told
        // of the certificate too, so it must not be just anyone's.
        let optional = |demand| if demand == Demand::Any { demand } else { Demand::ValidOrNone };
        let mut others =
            others.filter(|other| !other.refuses).filter_map(|other| clients_of(other));
        asked
            .find_map(|clients| ask(clients, optional))
            .or_else(|| others.find_map(|clients| ask(clients, |_| Demand::Nothing)))
            .unwrap_or(of_first)
    }

    /// Gives each rule its own Ingress's demand, and spares those that must work over plain HTTP.
    pub(super) fn apply(&self, rules: &mut [Placed]) {
        let Some(of_host) = &self.of_host else { return };
        for Placed { rule, role } in rules {
            match role {
                Role::Path(path) | Role::Slash(path) => {
                    if let Some(own) = demand_of(path.owner)
                        && !own.admits_the_same(of_host)
                    {
                        Arc::make_mut(&mut rule.route).client_auth = Some(own.clone());
                    }
                    if acme::is_challenge_path(path.claim.path()) {
                        Arc::make_mut(&mut rule.route).open_over_plain_http =
                            Some(acme::is_challenge());
                    }
                }
                Role::Probe => {
                    Arc::make_mut(&mut rule.route).open_over_plain_http =
                        Some(Arc::new(Condition::All(Vec::new())));
                }
                Role::Default | Role::Refusal => {}
            }
        }
    }
}

/// Tells of demands that few clients or none can meet, and of error pages that lead nowhere.
pub(super) fn report(
    host: &Host,
    owners: &[&Arc<Claims>],
    context: &Context,
    diagnoses: &mut Vec<Diagnosis>,
) {
    let Some(of_host) = &host.client_auth else { return };
    for owner in owners {
        let Some(own) = demand_of(owner) else { continue };
        let mut report = Report::new(Subject::ingress(owner.name().clone()), diagnoses);
        if of_host.demand != Demand::Nothing && own.authorities != of_host.authorities {
            let problem = "an older Ingress names other authorities for this whole host, so a \
                           client of this Ingress needs a certificate that both accept";
            let fix = "Name the same Secret in both, or give this Ingress a host of its own";
            let field = context.options.annotation_field("auth-tls-secret");
            report.add(field, Finding::new(Reason::RouteConflict, problem, fix));
        }
        if let Refusal::Page(Hop::Named(name)) = &own.refusal
            && !host.named_routes.contains_key(name)
        {
            let problem = format!(
                "the host has no location @{name}, so a client without a valid certificate gets 500"
            );
            let fix = "Add that location to the host's server-snippet";
            let field = context.options.annotation_field("auth-tls-error-page");
            report.add(field, Finding::new(Reason::InvalidAnnotation, problem, fix));
        }
    }
}

fn clients_of(owner: &Claims) -> Option<&Clients> {
    owner.whole_host.tls.clients.as_ref()
}

fn demand_of(owner: &Claims) -> Option<&Arc<ClientAuth>> {
    clients_of(owner)?.auth.as_ref()
}
