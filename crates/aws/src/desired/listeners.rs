//! A listener for each port that a member uses.

use std::collections::{BTreeMap, BTreeSet};

use narthex_compile::spec::{Action, IMPORTS, LoadBalancerSpec, Redirect, Setting};
use narthex_model::{FieldPath, Reason, field};

use super::settle::{Current, field, resolved, settle, settle_at, settle_pairs};
use super::sign_in::tag_secret;
use super::{Draft, DraftMember, Objections};
use crate::diagnosis::PartialDiagnosis;
use crate::resources::{Id, Listener, TargetGroup, Tls, new_id};

impl<'a> Draft<'a> {
    pub(super) fn listeners(
        &self,
        groups: &[TargetGroup],
    ) -> Result<BTreeMap<u16, Listener>, Objections> {
        let asked = self.served().flat_map(|member| member.spec.ports.keys());
        let kept = self.found.listeners.keys().filter(|port| !self.on_port(**port).is_empty());
        let mut protocols = BTreeMap::new();
        for &port in BTreeSet::from_iter(asked.chain(kept)) {
            let current =
                Current::of(self.found.listeners.get(&port), |old| Some(old.protocol.clone()));
            let protocol = settle("listen-ports", &self.on_port(port), current, |spec| {
                Ok(spec
                    .ports
                    .get(&port)
                    .map_or(Setting::Unreadable, |own| Setting::Is(own.protocol.clone())))
            })?;
            protocols.extend(protocol.map(|protocol| (port, protocol)));
        }
        let redirect = self.ssl_redirect(&protocols)?;
        let listener = |(port, protocol): (u16, String)| {
            let redirect = if protocol == "HTTP" { redirect } else { None };
            Ok((port, self.listener(port, protocol, redirect, groups)?))
        };
        protocols.into_iter().map(listener).collect()
    }

    /// The members that ask for this port, and the held ones that may have something on it.
    pub(super) fn on_port(&self, port: u16) -> Vec<DraftMember<'a>> {
        let rules = self.found.listeners.get(&port).map_or(&[][..], |old| &old.rules);
        let holders = BTreeSet::from_iter(
            rules.iter().filter_map(|rule| self.holder_of(rule)).map(|(at, _)| at),
        );
        let is_unasked = !self.served().any(|member| member.spec.ports.contains_key(&port));
        let users = self.members.iter().enumerate().filter(|(at, member)| {
            member.is_opaque
                || member.spec.has_unknown_ports
                || (is_unasked && member.spec.is_broken())
                || member.spec.ports.contains_key(&port)
                || holders.contains(at)
        });
        users.map(|(_, member)| *member).collect()
    }

    fn ssl_redirect(&self, protocols: &BTreeMap<u16, String>) -> Result<Option<u16>, Objections> {
        let plain = self.found.listeners.values().find(|old| old.protocol == "HTTP");
        let current = Current::of(plain, |old| match &old.default {
            Action::Redirect(Redirect { port, .. }) => {
                port.parse().ok().filter(|port| old.default == to_https(*port))
            }
            _ => None,
        });
        settle("ssl-redirect", &self.members, current, |spec| {
            resolved(&spec.shared.ssl_redirect, |&port| match protocols.get(&port) {
                Some(protocol) if protocol == "HTTPS" => Ok(port),
                _ => Err(PartialDiagnosis::new(
                    Reason::InvalidAnnotation,
                    format!("{port} is no HTTPS port of the group"),
                    "Add it to listen-ports",
                )),
            })
        })
    }

    fn listener(
        &self,
        port: u16,
        protocol: String,
        redirect: Option<u16>,
        groups: &[TargetGroup],
    ) -> Result<Listener, Objections> {
        let old = self.found.listeners.get(&port);
        let users = &self.on_port(port)[..];
        let id = old.map_or_else(
            || new_id(format!("listener {port} of {}", self.names.stack)),
            |old| old.id.clone(),
        );
        let default = match redirect {
            Some(to) => to_https(to),
            None => self.default_action(port, users, groups)?,
        };
        let is_tls = matches!(protocol.as_str(), "HTTPS" | "TLS");
        let tls = if is_tls { Some(self.tls(port, users, old)?) } else { None };
        let (tls, certificates) = tls.unzip();
        let key = format!("listener-attributes.{protocol}-{port}");
        let served = users.iter().filter(|user| !user.is_held);
        let has_say = |user: &&DraftMember| {
            let spec = user.spec;
            let has_certificates =
                !spec.certificates.is_empty() || !spec.imported_secrets.is_empty();
            spec.shared.ssl_policy != Setting::None
                || spec.mutual_tls != Setting::None
                || has_certificates
        };
        let mut tags = self.shared_tags(&port.to_string(), users, old.map(|old| &old.tags))?;
        tag_secret(&mut tags, &default, old.map(|old| &old.tags));
        Ok(Listener {
            rules: self.rules(port, redirect.is_some(), groups)?,
            attributes: settle_pairs(&key, users, old.map(|old| &old.attributes), |spec| {
                Some(&spec.ports.get(&port)?.attributes)
            })?,
            tags,
            owner: served
                .max_by_key(|user| (has_say(user), user.spec.created))
                .map(|user| user.spec.subject.clone()),
            certificates: certificates.unwrap_or_default(),
            id,
            port,
            protocol,
            tls,
            foreign_priorities: BTreeSet::new(),
            default,
        })
    }

    fn default_action(
        &self,
        port: u16,
        users: &[DraftMember],
        groups: &[TargetGroup],
    ) -> Result<Action, Objections> {
        let not_found = Action::text(404, "");
        let is_current = |action: &Action| *action != not_found && !self.is_leavers(action);
        let current = Current::of(self.found.listeners.get(&port), |old| {
            Some(old.default.clone()).filter(is_current)
        });
        let place =
            if self.is_network() { field!(spec.ports) } else { field!(spec.defaultBackend) };
        let action = settle_at(
            |_| place.clone(),
            users,
            current,
            |spec| match spec.ports.get(&port) {
                Some(own) => resolved(&own.default, |action| self.with_ids(action, groups)),
                None => Ok(Setting::Unreadable),
            },
        )?;
        Ok(action.unwrap_or(not_found))
    }

    /// The first certificate of the first member that has one is the default.
    fn tls(
        &self,
        port: u16,
        users: &[DraftMember],
        old: Option<&Listener>,
    ) -> Result<(Tls, BTreeSet<Id>), Objections> {
        const KEY: &str = "certificate-arn";
        let old = old.and_then(|old| Some((old.tls.as_ref()?, &old.certificates)));
        let mut all = Vec::new();
        // Which of them a held member needs is not known.
        if let Some((tls, more)) = old
            && users.iter().any(|user| user.is_held)
        {
            all.extend([&tls.certificate].into_iter().chain(more).cloned());
        }
        let served = || users.iter().filter(|user| !user.is_held).map(|user| user.spec);
        for spec in served() {
            let own = self.certificates_of(spec);
            all.extend(own.map_err(|problem| {
                vec![problem.holding(&spec.subject, certificates_field(spec))]
            })?);
        }
        let Some(certificate) = all.first().cloned() else {
            let problem =
                format!("port {port} has no certificate, and no host by which to find one");
            let problem =
                PartialDiagnosis::new(Reason::AwsResourceNotFound, problem, "Name one here");
            return Err(served()
                .map(|spec| problem.holding(&spec.subject, field(&spec.subject, KEY)))
                .collect());
        };
        let current = Current::of(old, |(tls, _)| Some(tls.policy.clone()));
        let policy =
            settle("ssl-policy", users, current, |spec| Ok(spec.shared.ssl_policy.clone()))?;
        let more = all.into_iter().filter(|id| *id != certificate).collect();
        let alpn = served().find_map(|spec| spec.ports.get(&port)?.alpn.clone());
        Ok((
            Tls {
                policy: policy.unwrap_or(self.options.default_ssl_policy.clone()),
                certificate,
                alpn,
                mutual: self.mutual_tls(port, users, old.map(|(tls, _)| tls))?,
            },
            more,
        ))
    }
}

fn certificates_field(spec: &LoadBalancerSpec) -> FieldPath {
    if !spec.imported_secrets.is_empty() {
        return FieldPath::annotation(IMPORTS);
    }
    field(
        &spec.subject,
        if spec.requests_certificate { "create-acm-cert" } else { "certificate-arn" },
    )
}

fn to_https(port: u16) -> Action {
    Action::Redirect(Redirect {
        status: "HTTP_301".into(),
        protocol: "https".into(),
        host: "#{host}".into(),
        port: port.to_string(),
        path: "/#{path}".into(),
        query: "#{query}".into(),
    })
}
