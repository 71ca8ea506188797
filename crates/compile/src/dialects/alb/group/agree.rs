//! Finds one value for what several members set.
//!
//! Restrictions that can be combined all hold. Otherwise the oldest member's value is used, and a
//! restriction that loses makes all that it covers refuse.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use narthex_model::{FieldPath, HandshakeAuth, Reason};

use super::{Group, annotation};
use crate::dialects::alb::member::{Member, PortSpec};
use crate::dialects::alb::restrictions::{Agreed, Scope, Unapplied, common_policy, common_ranges};
use crate::dialects::alb::tables::ingress::{
    GROUP, INBOUND, MUTUAL_AUTH, PORTS, SCHEME, SSL_POLICY, SSL_REDIRECT,
};
use crate::dialects::alb::tables::{Scheme, SslPolicy};
use crate::report::Finding;

/// What refuses when a member's value loses to an older one.
enum Refusal {
    Nothing,
    Member,
    /// Every member, on the port or on all.
    Everyone,
}

impl<'a> Group<'a> {
    pub(super) fn agree_on_scheme(&mut self) -> Option<Scheme> {
        // Turning the group internal instead would cost it its public address for good.
        let refusal = |lost: &Scheme| match lost {
            Scheme::Internal => Refusal::Everyone,
            Scheme::InternetFacing => Refusal::Nothing,
        };
        self.settle(SCHEME.0.name, None, |member| member.scheme, refusal)
    }

    /// Each port, and whether it is HTTPS.
    pub(super) fn agree_on_ports(&mut self) -> BTreeMap<u16, bool> {
        let numbers = self.members.iter().flat_map(|member| member.ports.keys().copied());
        let mut ports = BTreeMap::new();
        for port in BTreeSet::from_iter(numbers) {
            let port_spec = |member: &Member| Some(member.ports.get(&port)?.tls);
            if let Some(is_tls) =
                self.settle(PORTS.0.name, Some(port), port_spec, |_| Refusal::Member)
            {
                ports.insert(port, is_tls);
            }
        }
        ports
    }

    pub(super) fn agree_on_redirect(&mut self, ports: &BTreeMap<u16, bool>) -> Option<u16> {
        let key = SSL_REDIRECT.0.name;
        let is_https = |port: &u16| ports.get(port) == Some(&true);
        let port_spec = |member: &Member| member.ssl_redirect.filter(is_https);
        let redirect = self.settle(key, None, port_spec, |_| Refusal::Nothing);
        for member in self.members.clone() {
            let Some(port) = member.ssl_redirect.filter(|port| !is_https(port)) else { continue };
            self.unapplied.push((&member.name, Unapplied::invalid(key, Scope::PlainPorts)));
            let problem = format!("{port} is no HTTPS port of the group");
            let fix = "Name a port that listen-ports has as HTTPS, or add one there";
            let finding = Finding::new(Reason::InvalidAnnotation, problem, fix);
            let finding = match redirect {
                Some(other) => finding.so(&format!("HTTP is redirected to port {other}")),
                None => finding.so("the group's HTTP requests get 503").refusing(true),
            };
            self.report(&member.name, annotation(key), finding);
        }
        redirect
    }

    pub(super) fn agree_on_clients(&mut self, port: u16) -> Option<Vec<IpNet>> {
        let port_spec =
            |port_spec: &PortSpec| Some(IpNet::aggregate(&port_spec.clients.as_ref()?.0));
        self.combine(INBOUND.0.name, port, port_spec, |first, second| common_ranges(&first, second))
    }

    pub(super) fn agree_on_policy(&mut self, port: u16) -> Option<SslPolicy> {
        let key = SSL_POLICY.0.name;
        let policy =
            self.combine(key, port, |port_spec| port_spec.policy.clone(), common_policy)?;
        if policy.0.allows_tls12 || policy.0.allows_tls13 {
            return Some(policy);
        }
        let sets_one = |member: &&Member| member.ports[&port].policy.is_some();
        for member in self.in_order(port).into_iter().filter(sets_one) {
            self.unapplied.push((&member.name, Unapplied::invalid(key, Scope::Ports(vec![port]))));
            let problem =
                format!("the group's policies have no version of TLS in common on port {port}");
            let finding = Finding::new(Reason::InvalidAnnotation, problem, "Make them agree")
                .so("every request there gets 503")
                .refusing(true);
            self.report(&member.name, annotation(key), finding);
        }
        None
    }

    pub(super) fn agree_on_mutual_tls(&mut self, port: u16, is_tls: bool) -> Option<HandshakeAuth> {
        let key = MUTUAL_AUTH.0.name;
        let port_spec = |member: &Member| member.ports.get(&port)?.mutual.clone();
        let refusal = |lost: &Option<HandshakeAuth>| match lost {
            Some(demand) if demand.authorities.is_some() => Refusal::Everyone,
            Some(_) => Refusal::Member,
            None => Refusal::Nothing,
        };
        if is_tls {
            return self.settle(key, Some(port), port_spec, refusal).flatten();
        }
        // An older member has made it an HTTP port, which cannot ask for a certificate.
        for member in self.members.clone() {
            if port_spec(member).is_some_and(|lost| matches!(refusal(&lost), Refusal::Everyone)) {
                let scope = Scope::Ports(vec![port]);
                self.unapplied.push((&member.name, Unapplied::invalid(key, scope)));
            }
        }
        None
    }

    pub(super) fn agree_on_attributes(
        &mut self,
        key: &str,
        of: impl Fn(&'a Member) -> Option<&'a BTreeMap<String, String>>,
    ) -> BTreeMap<String, String> {
        let names = BTreeSet::from_iter(
            self.members.iter().filter_map(|member| of(member)).flat_map(BTreeMap::keys),
        );
        let settled = names.into_iter().filter_map(|name| {
            let value = self.settle_at(
                key,
                &annotation(key).labelled(name),
                None,
                |member| of(member)?.get(name),
                |_| Refusal::Nothing,
            )?;
            Some((name.clone(), value.clone()))
        });
        settled.collect()
    }

    /// Makes every member refuse on a listener that an unapplied restriction covers, and tells both the
    /// member that set it and the others.
    pub(super) fn refuse_where_unrestricted(&mut self, listener: &Agreed) {
        let port = listener.port;
        let mut covering = self.unapplied.iter().filter(|(_, it)| it.scope.covers(listener));
        let owners = BTreeSet::from_iter(covering.clone().map(|(owner, _)| *owner));
        let Some((owner, cause)) = covering.next().cloned() else { return };
        let place = match cause.scope {
            Scope::Group | Scope::PublicGroup => "the whole group".to_owned(),
            _ => format!("port {port}"),
        };
        let problem =
            format!("Ingress {owner} restricts {place} by {}, which cannot be applied", cause.what);
        let fix = format!("Mend Ingress {owner} as its diagnosis says, or use another group");
        let finding = Finding::new(cause.reason, problem, fix)
            .so("this Ingress's requests there get 503")
            .refusing(true);
        let members = self.in_order(port);
        self.refusing.extend(members.iter().map(|member| (&member.name, Some(port))));
        let others = Vec::from_iter(members.iter().filter(|it| !owners.contains(&it.name)));
        for other in &others {
            self.report(&other.name, annotation(GROUP.0.name), finding.clone());
        }
        if !others.is_empty() {
            let problem =
                format!("it restricts {place} by {}, which cannot be applied", cause.what);
            let finding =
                Finding::new(cause.reason, problem, "Mend that, or use a group of its own")
                    .so("the other members' requests there get 503 too")
                    .refusing(true);
            self.report(owner, annotation(GROUP.0.name), finding);
        }
    }

    /// The oldest member's value, for one port or for the group.
    fn settle<T: PartialEq>(
        &mut self,
        key: &str,
        port: Option<u16>,
        port_spec: impl Fn(&'a Member) -> Option<T>,
        refusal: impl Fn(&T) -> Refusal,
    ) -> Option<T> {
        self.settle_at(key, &annotation(key), port, port_spec, refusal)
    }

    /// The same, where those who lose are told at `field`.
    fn settle_at<T: PartialEq>(
        &mut self,
        key: &str,
        field: &FieldPath,
        port: Option<u16>,
        port_spec: impl Fn(&'a Member) -> Option<T>,
        refusal: impl Fn(&T) -> Refusal,
    ) -> Option<T> {
        let mut port_specs = self
            .members
            .clone()
            .into_iter()
            .filter_map(|member| Some((member, port_spec(member)?)));
        let (winner, won) = port_specs.next()?;
        let place = port.map(|port| format!(" on port {port}")).unwrap_or_default();
        for (loser, lost) in port_specs.filter(|(_, other)| *other != won) {
            let finding = disagreement(winner, &place);
            let finding = match refusal(&lost) {
                Refusal::Nothing => finding.so("that one is used"),
                Refusal::Member => {
                    self.refusing.insert((&loser.name, port));
                    finding.so(&format!("this Ingress's requests{place} get 503")).refusing(true)
                }
                Refusal::Everyone => {
                    let scope = port.map_or(Scope::Group, |port| Scope::Ports(vec![port]));
                    self.unapplied.push((&loser.name, Unapplied::invalid(key, scope)));
                    finding.so(&format!("the group's requests{place} get 503")).refusing(true)
                }
            };
            self.report(&loser.name, field.clone(), finding);
        }
        Some(won)
    }

    /// What every member's list for a port allows. So a group whose members are changed one by one
    /// goes on serving the clients that both the old value and the new let in.
    fn combine<T: Clone + PartialEq>(
        &mut self,
        key: &str,
        port: u16,
        port_spec: impl Fn(&PortSpec) -> Option<T>,
        in_common: impl Fn(T, &T) -> T,
    ) -> Option<T> {
        let members = self.members.clone().into_iter();
        let mut port_specs =
            members.filter_map(|member| Some((member, port_spec(member.ports.get(&port)?)?)));
        let (oldest, first) = port_specs.next()?;
        let mut allowed = first.clone();
        for (member, other) in port_specs.filter(|(_, other)| *other != first) {
            allowed = in_common(allowed, &other);
            let finding = disagreement(oldest, &format!(" on port {port}"))
                .so("only clients that both allow can connect there")
                .refusing(true);
            self.report(&member.name, annotation(key), finding);
        }
        Some(allowed)
    }
}

fn disagreement(older: &Member, place: &str) -> Finding {
    let problem = format!(
        "Ingress {}, which is older and in the same group, has another value{place}",
        older.name
    );
    let fix = "Make the two agree. If one value restricts who gets in, keep that one, or give its \
               Ingress a group and an address of its own";
    Finding::new(Reason::InvalidAnnotation, problem, fix)
}
