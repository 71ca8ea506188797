//! Merges the Ingresses that share an address.
//!
//! A broken member holds up no other, unless what it restricts is a whole port or the whole group.

mod agree;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    Action, Alias, Condition, Consequence, Diagnosis, FailureReason, FieldPath, HandshakeAuth,
    Host, Listener, ObjectName, PathMatch, Reason, Reply, Route, Rule, Rules, Settings, Subject,
    TlsSettings, Variable, field, template,
};

use super::listener::{self, Port, tls};
use super::member::Member;
use super::placement::{Balancer, Key};
use super::restrictions::{Agreed, Unapplied};
use super::rules::{Placed, hider};
use super::tables::Scheme;
use super::tables::attributes::IDLE_TIMEOUT;
use super::tables::ingress::{ATTRIBUTES, AUTH, LISTENER_ATTRIBUTES, TABLE};
use crate::Options;
use crate::keys::Notes;
use crate::report::{Finding, Report};

const CHALLENGE_PORT: u16 = 80;

struct Group<'a> {
    /// Oldest first.
    members: Vec<&'a Member>,
    solvers: Vec<&'a Member>,
    options: &'a Options,
    diagnoses: &'a mut Vec<Diagnosis>,
    is_public: bool,
    /// Each with its member.
    unapplied: Vec<(&'a ObjectName, Unapplied)>,
    /// Members that refuse on one port, or on all.
    refusing: BTreeSet<(&'a ObjectName, Option<u16>)>,
    /// For each entry, the one that takes its requests, unless it gets some on any listener.
    hidden: BTreeMap<(&'a ObjectName, &'a FieldPath), Option<Placed<'a>>>,
}

pub(super) fn balancer(
    key: &Key,
    all: &[Arc<Member>],
    options: &Options,
    base: &Settings,
    diagnoses: &mut Vec<Diagnosis>,
) -> Option<Balancer> {
    let is_guest = |member: &&Member| member.is_solver && all.iter().any(|other| !other.is_solver);
    let (solvers, mut members): (Vec<_>, Vec<_>) = all.iter().map(Arc::as_ref).partition(is_guest);
    members.sort_by_key(|member| (member.created, &member.name));
    let oldest = members.first()?.created;
    let unapplied = members.iter().flat_map(|&member| {
        member.unapplied.iter().map(move |restriction| (&member.name, restriction.clone()))
    });
    let mut group = Group {
        unapplied: unapplied.collect(),
        is_public: false,
        members,
        solvers,
        options,
        diagnoses,
        refusing: BTreeSet::new(),
        hidden: BTreeMap::new(),
    };

    group.is_public = group.agree_on_scheme() == Some(Scheme::InternetFacing);
    let attributes =
        group.agree_on_attributes(ATTRIBUTES.0.name, |member| Some(&member.attributes));
    let mut ports = group.agree_on_ports();
    if !group.solvers.is_empty() {
        ports.entry(CHALLENGE_PORT).or_insert(false);
    }
    let redirect = group.agree_on_redirect(&ports);
    let listeners = Vec::from_iter(ports.into_iter().filter_map(|(port, is_tls)| {
        Some((port, false, group.listener(port, is_tls, redirect, attributes.clone(), base)?))
    }));
    group.report_hidden();
    Some(Balancer {
        key: key.clone(),
        created: oldest,
        is_public: group.is_public,
        owners: all.iter().map(|member| Subject::ingress(member.name.clone())).collect(),
        claims: group.members.iter().filter_map(|member| member.claim.clone()).collect(),
        listeners,
    })
}

impl<'a> Group<'a> {
    fn listener(
        &mut self,
        port: u16,
        is_tls: bool,
        redirect: Option<u16>,
        mut attributes: BTreeMap<String, String>,
        base: &Settings,
    ) -> Option<Listener> {
        let port_spec = |member: &'a Member| {
            member.ports.get(&port).filter(|port_spec| port_spec.tls == is_tls)
        };
        let clients = self.agree_on_clients(port);
        let mutual = self.agree_on_mutual_tls(port, is_tls);
        let verifies_clients = mutual.as_ref().is_some_and(|it| it.authorities.is_some());
        let tls = if is_tls { Some(self.tls(port, mutual, base)) } else { None };
        let key = LISTENER_ATTRIBUTES
            .0
            .name
            .replace('*', &format!("{}-{port}", if is_tls { "HTTPS" } else { "HTTP" }));
        attributes
            .extend(self.agree_on_attributes(&key, |member| Some(&port_spec(member)?.attributes)));
        let unheard = Notes::default();
        let attributes = &listener::settled(attributes, &unheard);
        let timeout = attributes.get(&IDLE_TIMEOUT)?.0;

        let challenges = self
            .solvers
            .clone()
            .into_iter()
            .flat_map(|solver| solver.entries.iter().map(move |entry| (solver, entry)));
        let challenges = Vec::from_iter(challenges.filter_map(|(solver, entry)| {
            Placed::on((port, is_tls), &solver.name, entry, false, false)
        }));
        let mut rules =
            Vec::from_iter(challenges.iter().flat_map(|(placed, _)| placed.rules(&[], timeout)));
        let redirect = if is_tls { None } else { redirect };
        let mut placed = Vec::new();
        if redirect.is_none() {
            let is_public = self.is_public;
            self.refuse_where_unrestricted(&Agreed { port, is_tls, is_public, verifies_clients });
            placed = self.place(port, is_tls);
        }
        if is_tls {
            rules.extend(callbacks(&placed));
        }
        rules.extend(
            placed.iter().enumerate().flat_map(|(at, one)| one.rules(&placed[at + 1..], timeout)),
        );
        rules.push(last_rule(redirect));
        // Requests for these names are counted in metrics.
        let names =
            placed.iter().flat_map(Placed::host_globs).filter(|name| !name.contains(['*', '?']));
        let aliases =
            BTreeSet::from_iter(names).into_iter().map(|name| Alias::Name(name.into())).collect();
        let host = Host { aliases, rules: Rules::new(rules), ..Host::default() };
        Port { number: port, tls, clients: clients.map(Into::into), attributes }
            .listener(host, base)
    }

    fn tls(&mut self, port: u16, mutual: Option<HandshakeAuth>, base: &Settings) -> TlsSettings {
        let policy = self.agree_on_policy(port);
        let users = self.in_order(port);
        let certificates =
            Vec::from_iter(users.iter().flat_map(|member| member.certificates.clone()));
        if certificates.is_empty() && base.tls.default_certificate.is_none() {
            for member in &users {
                let problem = format!(
                    "port {port} has no certificate, so one that narthex made up is served"
                );
                let fix = "Name a Secret here, or give certificate-arn one by --certificate-arn";
                // An ALB would have found one in ACM. A Secret that is amiss has a finding of its own.
                let consequence = if member.names_certificate {
                    Consequence::Warns
                } else {
                    Consequence::Differs
                };
                let finding = Finding::new(Reason::CertificateUnusable, problem, fix);
                self.report(&member.name, field!(spec.tls), finding.with_consequence(consequence));
            }
        }
        TlsSettings { clients: mutual, ..tls::settings(certificates, policy, base) }
    }

    fn in_order(&self, port: u16) -> Vec<&'a Member> {
        let mut users = Vec::from_iter(
            self.members.iter().copied().filter(|member| member.ports.contains_key(&port)),
        );
        users.sort_by_key(|member| (member.order, &member.name));
        users
    }

    /// The entries of one listener, with a default backend last.
    fn place(&mut self, port: u16, is_tls: bool) -> Vec<Placed<'a>> {
        let users = self.in_order(port);
        let mut defaults = Vec::from_iter(
            users.iter().filter_map(|member| Some((*member, member.default.as_ref()?))),
        );
        defaults.sort_by_key(|(member, _)| (member.created, &member.name));
        let paths = users
            .iter()
            .flat_map(|member| member.entries.iter().map(move |entry| (*member, entry)));
        let mut all = Vec::new();
        for (member, entry) in paths.chain(defaults) {
            let name = &member.name;
            let refuses =
                [None, Some(port)].iter().any(|scope| self.refusing.contains(&(name, *scope)));
            let is_waived = self.options.exempts(AUTH.0.name, Some(name));
            if let Some((placed, finding)) =
                Placed::on((port, is_tls), name, entry, refuses, is_waived)
            {
                all.push(placed);
                if let Some(finding) = finding {
                    self.report(name, entry.place.clone(), finding);
                }
            }
        }

        for (at, placed) in all.iter().enumerate().filter(|(_, placed)| !placed.refuses()) {
            let here = hider(&all[..at], placed);
            let everywhere = self.hidden.entry((placed.owner, &placed.entry.place)).or_insert(here);
            *everywhere = everywhere.and(here);
        }
        all
    }

    fn report_hidden(&mut self) {
        for ((owner, place), winner) in std::mem::take(&mut self.hidden) {
            let Some(winner) = winner else { continue };
            let problem = format!(
                "it can never match, because {} of Ingress {} comes first and takes the same requests. On an ALB \
                 the first rule that matches wins, however narrow a later one is",
                winner.entry.place, winner.owner
            );
            let fix = if winner.owner == owner {
                "Move it ahead, or remove one"
            } else {
                "Give this Ingress a lower group.order, or remove one"
            };
            self.report(owner, place.into(), Finding::new(Reason::RouteConflict, problem, fix));
        }
    }

    fn report(&mut self, member: &ObjectName, field: FieldPath, finding: Finding) {
        Report::new(Subject::ingress(member.clone()), self.diagnoses).add(field, finding);
    }
}

fn annotation(key: &str) -> FieldPath {
    FieldPath::annotation(&format!("{}{key}", TABLE.prefix))
}

/// The rules that take users back from their providers.
fn callbacks<'a>(placed: &'a [Placed]) -> impl Iterator<Item = Rule> + 'a {
    placed.iter().filter(|placed| !placed.refuses()).flat_map(|placed| {
        let rules = placed.entry.sign_in.iter().flat_map(|(oidc, by)| oidc.own_rules(by));
        rules.map(|rule| {
            let all = rule.condition.into_iter().chain(placed.host_condition());
            Rule { condition: Some(Condition::All(all.collect())), ..rule }
        })
    })
}

fn last_rule(redirect: Option<u16>) -> Rule {
    let reply = match redirect {
        Some(port) => {
            let location = template![
                "https://",
                Variable::Host,
                format!(":{port}").as_str(),
                Variable::Target
            ];
            Reply::redirect(StatusCode::MOVED_PERMANENTLY, location)
        }
        None => Reply::error(StatusCode::NOT_FOUND, FailureReason::NoRoute)
            .with_text("text/plain; charset=utf-8", ""),
    };
    Rule {
        path: PathMatch::Prefix(String::new()),
        condition: None,
        route: Arc::new(Route::new(Action::Reply(reply))),
    }
}
