//! Settles who has a host or a listener, and builds it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use narthex_model::{
    BackendId, Bind, Diagnosis, FieldPath, Host, Listener, ObjectKind, ObjectRef, Reason, Subject,
    field,
};

use super::builder::Builder;
use super::claims::Claim;
use super::ingress::role_of;
use super::keys::Role;
use super::listeners::WebPort;
use super::settings::Settings;
use super::statuses::{Standing, Verdict};
use super::transport_server::{Transport, listener_of};
use super::upstream::Upstream;
use super::virtual_server::Delegate;
use crate::dialects::Environment;
use crate::objects::Ingress;
use crate::report::Finding;
use crate::shared::{Context, PortOwners};

pub(super) type HostOnPorts = (Arc<Host>, Vec<(WebPort, PortOwners)>);

#[derive(Default)]
pub(crate) struct Built {
    pub(super) host: Option<HostOnPorts>,
    pub(super) listeners: Vec<(Bind, Listener, PortOwners)>,
    pub(super) upstreams: BTreeMap<BackendId, Upstream>,
    pub(super) verdicts: Vec<Verdict>,
}

/// What it takes to build any site.
pub(super) struct Sites<'a> {
    pub(super) settings: &'a Settings,
    pub(super) context: &'a Context<'a>,
    pub(super) environment: &'a Environment,
}

/// The objects that name one host, each kind oldest first.
#[derive(Default)]
struct Claimants<'a> {
    owners: Vec<&'a Claim>,
    minions: Vec<(&'a Claim, &'a Ingress)>,
    solvers: Vec<(&'a Claim, &'a Ingress)>,
    delegates: Vec<Delegate<'a>>,
}

/// The host as one of its claimants would have it.
struct Candidate<'a> {
    builder: Builder<'a>,
    host: Host,
    ports: Vec<WebPort>,
    /// The objects that are a part of it.
    parts: Vec<ObjectRef>,
}

impl<'a> Sites<'a> {
    pub(super) fn host(
        &self,
        name: &'a str,
        claims: &'a BTreeSet<Claim>,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Built {
        let claimants = self.sort(claims);
        let mut rejected = BTreeSet::new();
        let mut chosen: Option<Candidate> = None;
        // One that is rejected yields to the oldest that is not.
        for owner in &claimants.owners {
            let Some(mut candidate) = self.candidate(name, owner, &claimants, diagnoses) else {
                continue;
            };
            diagnoses.append(&mut candidate.builder.diagnoses);
            rejected.extend(candidate.builder.rejected.iter().cloned());
            let works = !candidate.builder.is_rejected();
            if works || chosen.is_none() {
                chosen = Some(candidate);
            }
            if works {
                break;
            }
        }
        let rival = chosen.as_ref().and_then(|it| self.rival(name, it, diagnoses));
        let holder = rival.clone().or_else(|| Some(chosen.as_ref()?.builder.owner.object.clone()));
        let chosen = chosen.filter(|_| rival.is_none() && !name.is_empty());

        let mut built = Built::default();
        for claim in claims {
            let is_part = chosen.as_ref().is_some_and(|it| it.parts.contains(&claim.object));
            let is_owner = claimants.owners.contains(&claim);
            let standing = if rejected.contains(&claim.object) {
                Standing::Rejected
            } else if is_part {
                Standing::Served
            } else {
                let (field, finding) = left_out(name, claim, is_owner, holder.as_ref());
                if holder.is_some() || !is_owner {
                    diagnoses.push(finding.about(&Subject::Object(claim.object.clone()), field));
                }
                Standing::LeftOut
            };
            let ports = chosen.iter().flat_map(|it| &it.ports).map(WebPort::public);
            let is_delegate = claim.object.kind == ObjectKind::VIRTUAL_SERVER_ROUTE;
            built.verdicts.push(Verdict {
                ports: if is_part && claim.object.kind != ObjectKind::TRANSPORT_SERVER {
                    ports.collect()
                } else {
                    Vec::new()
                },
                referenced_by: holder
                    .as_ref()
                    .filter(|_| is_part && is_delegate)
                    .map(|it| it.name.to_string()),
                ..Verdict::new(claim, standing)
            });
        }
        if let Some(Candidate { builder, host, ports, .. }) = chosen {
            let owners = |port: &WebPort| {
                PortOwners::one(Subject::Object(builder.owner.object.clone()), port.field.clone())
            };
            let ports = ports.iter().map(|port| (port.clone(), owners(port)));
            let ports = ports
                .filter(|(port, owners)| port.is_own || self.is_free(port.bind, owners, diagnoses));
            built.host = Some((Arc::new(host), ports.collect()));
            built.upstreams = builder.upstreams;
        }
        built
    }

    pub(super) fn listener(
        &self,
        name: &'a str,
        claims: &BTreeSet<Claim>,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Built {
        let Context { store, reads, .. } = self.context;
        let mut made = Vec::from_iter(claims.iter().filter_map(|claim| {
            let mut builder = Builder::new(claim, name, self.settings, self.context);
            let transport =
                builder.transport(&store.transport_servers.get(&claim.object.name, reads)?.spec);
            Some((builder, transport))
        }));
        made.sort_by_key(|(builder, _)| builder.is_rejected());

        let mut built = Built::default();
        let mut holders: Vec<ObjectRef> = Vec::new();
        let mut served: Vec<Transport> = Vec::new();
        for (mut builder, transport) in made {
            let rival =
                served.iter().zip(&holders).find(|(other, _)| !transport.fits_beside(other));
            let is_served = rival.is_none() && !transport.binds.is_empty();
            if let Some((_, holder)) = rival {
                let problem =
                    format!("{holder} has the listener {name}, so this one is not served");
                builder.warn(
                    &field!(spec.listener),
                    Finding::new(Reason::RouteConflict, problem, "Give one of the two another"),
                );
            }
            let standing = match (builder.is_rejected(), is_served) {
                (true, _) => Standing::Rejected,
                (false, true) => Standing::Served,
                (false, false) => Standing::LeftOut,
            };
            built.verdicts.push(Verdict::new(&builder.owner, standing));
            diagnoses.append(&mut builder.diagnoses);
            if is_served {
                built.upstreams.append(&mut builder.upstreams);
                holders.push(builder.owner.object);
                served.push(transport);
            }
        }
        let owners = PortOwners {
            subjects: holders.into_iter().map(Subject::Object).collect(),
            field: field!(spec.listener),
        };
        for &bind in served.first().iter().flat_map(|first| &first.binds) {
            if self.is_free(bind, &owners, diagnoses) {
                built.listeners.push((
                    bind,
                    listener_of(&served, bind.port, &self.settings.proxy),
                    owners.clone(),
                ));
            }
        }
        built
    }

    fn sort(&self, claims: &'a BTreeSet<Claim>) -> Claimants<'a> {
        let Context { store, reads, .. } = self.context;
        let mut all = Claimants::default();
        for claim in claims {
            let name = &claim.object.name;
            match claim.object.kind {
                ObjectKind::VIRTUAL_SERVER_ROUTE => {
                    all.delegates.extend(
                        store.server_routes.get(name, reads).map(|found| (claim, &**found)),
                    );
                }
                ObjectKind::INGRESS => match store.ingresses.get(name, reads) {
                    Some(minion) if role_of(minion) == Some(Role::Minion) => {
                        all.minions.push((claim, minion))
                    }
                    Some(solver) if solver.is_solver => all.solvers.push((claim, solver)),
                    _ => all.owners.push(claim),
                },
                _ => all.owners.push(claim),
            }
        }
        // A solver has a host only while nobody else asks for it.
        if all.owners.is_empty() && !all.solvers.is_empty() {
            all.owners.push(all.solvers.remove(0).0);
        }
        all
    }

    fn candidate(
        &self,
        name: &'a str,
        owner: &Claim,
        others: &Claimants,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Option<Candidate<'a>> {
        let Context { store, reads, options } = self.context;
        let mut builder = Builder::new(owner, name, self.settings, self.context);
        let mut parts = vec![owner.object.clone()];
        let server = match owner.object.kind {
            ObjectKind::TRANSPORT_SERVER => {
                let Some(host) = builder
                    .passthrough(&store.transport_servers.get(&owner.object.name, reads)?.spec)
                else {
                    diagnoses.append(&mut builder.diagnoses);
                    return None;
                };
                let ports = vec![WebPort::new(443, true, &field!(spec.listener), options)];
                return Some(Candidate { builder, host, ports, parts });
            }
            ObjectKind::VIRTUAL_SERVER => {
                let spec = &store.virtual_servers.get(&owner.object.name, reads)?.spec;
                let (server, used) = builder.virtual_server(spec, &others.delegates);
                parts.extend(used);
                server
            }
            _ => {
                let ingress = store.ingresses.get(&owner.object.name, reads)?;
                if role_of(ingress) == Some(Role::Master) {
                    parts.extend(others.minions.iter().map(|(claim, _)| claim.object.clone()));
                }
                builder.ingress(ingress, &others.minions)
            }
        };
        // Another namespace could otherwise get a certificate for this host.
        let namespace = owner.object.name.namespace();
        for (claim, solver) in
            others.solvers.iter().filter(|(it, _)| it.object.name.namespace() == namespace)
        {
            builder.within(claim, |builder| builder.solver(solver));
            parts.push(claim.object.clone());
        }
        let ports = server.ports.clone();
        Some(Candidate { host: builder.host(server), builder, ports, parts })
    }

    /// The Ingress of ingress-nginx's that keeps the host, if one is as old. Younger ones are told.
    fn rival(
        &self,
        name: &str,
        own: &Candidate,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Option<ObjectRef> {
        if name.is_empty() || !own.ports.iter().any(|port| port.is_own) {
            return None;
        }
        let routes = self
            .environment
            .first_host(name, self.context.reads)?
            .rules
            .iter()
            .map(|rule| &rule.route);
        let written = routes.filter(|route| !route.rank.spans_hosts);
        let rivals = BTreeSet::from_iter(
            written.filter_map(|it| Some((it.rank.created.0, it.origin.object.as_ref()?))),
        );
        let owner = &own.builder.owner;
        if let Some((_, oldest)) = rivals.first().filter(|(created, _)| *created <= owner.created) {
            return Some((*oldest).clone());
        }
        for (_, rival) in rivals {
            diagnoses.push(
                taken(name, &owner.object)
                    .about(&Subject::Object(rival.clone()), field!(spec.rules)),
            );
        }
        None
    }

    fn is_free(&self, bind: Bind, owners: &PortOwners, diagnoses: &mut Vec<Diagnosis>) -> bool {
        let is_free =
            bind.is_udp || !self.environment.taken_ports(self.context.reads).contains(&bind.port);
        if !is_free {
            let problem =
                format!("narthex uses {bind} for something else, so nothing is served there");
            diagnoses.extend(owners.diagnoses(Finding::new(
                Reason::PortUnavailable,
                problem,
                "Choose another port",
            )));
        }
        is_free
    }
}

fn taken(name: &str, holder: &ObjectRef) -> Finding {
    let problem = format!("the host {name} is taken by {holder}, so this one is not served there");
    let fix = "Put all its paths in one object, or in a master and its minions, of one class";
    Finding::new(Reason::RouteConflict, problem, fix)
}

fn left_out(
    name: &str,
    claim: &Claim,
    is_owner: bool,
    holder: Option<&ObjectRef>,
) -> (FieldPath, Finding) {
    let is_ingress = claim.object.kind == ObjectKind::INGRESS;
    let field = if is_ingress { field!(spec.rules) } else { field!(spec.host) };
    let (problem, fix) = match holder {
        Some(holder) if is_owner => return (field, taken(name, holder)),
        _ if is_ingress => (
            format!("no master has the host {name}"),
            "Create one, or make this Ingress an ordinary one in its namespace",
        ),
        _ => (
            format!("no VirtualServer of the host {name} hands it a path"),
            "Name it in the route of one",
        ),
    };
    (field, Finding::new(Reason::RouteNotAttached, problem, fix).so("it is not served"))
}
