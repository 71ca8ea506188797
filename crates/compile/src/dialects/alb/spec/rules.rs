//! From an Ingress's paths to AWS's rules. The proxy's parsers judge each part first.

use std::collections::{BTreeMap, BTreeSet};

use narthex_model::{FieldPath, ObjectName, Reason, field};

use super::ingress::{NODE_LABELS, SCOPE_OF_INGRESS, TAGS};
use super::read::pairs;
use super::targets::{Draft, find_service};
use super::{
    Action, Condition, Defaults, Patterns, Redirect, Rule, Setting, Target, TargetGroup, Transform,
    auth,
};
use crate::dialects::alb::rules::matching::Matcher;
use crate::dialects::alb::rules::{actions, invalid, paths_in_order, transforms, with_service};
use crate::dialects::alb::tables::ingress::*;
use crate::dialects::alb::tables::json;
use crate::dialects::alb::targets::checks::alb_check;
use crate::keys::Reader;
use crate::objects::{Ingress, IngressBackend, Path, Port};
use crate::report::{Finding, create_or_choose};
use crate::shared::{BackendRef, Context};

pub(super) struct Builder<'a> {
    pub(super) name: &'a ObjectName,
    pub(super) reader: &'a Reader<'a>,
    pub(super) defaults: &'a Defaults,
    pub(super) context: &'a Context<'a>,
    pub(super) target_groups: Vec<TargetGroup>,
}

/// One path, before it is put on a listener.
pub(super) struct Entry {
    place: FieldPath,
    matcher: Matcher,
    rule: Rule,
}

impl Builder<'_> {
    pub(super) fn entries(&mut self, ingress: &Ingress) -> Vec<Entry> {
        paths_in_order(ingress)
            .filter_map(|(host, path, place)| self.entry(host, path, place))
            .collect()
    }

    pub(super) fn default(&mut self, ingress: &Ingress) -> Setting<Action> {
        Setting::from(ingress.default_backend.as_ref())
            .and_then(|backend| self.guarded_action(backend, &field!(spec.defaultBackend)))
    }

    /// `None`, here and below, once the reader has been told why.
    fn entry(&mut self, host: &str, path: &Path, place: FieldPath) -> Option<Entry> {
        let reader = self.reader;
        let action = self.guarded_action(&path.backend, &place.child("backend"))?;
        let IngressBackend::Service { name, .. } = &path.backend else { return None };
        let refuse = |family: &str, why| reader.refuse(&format!("{family}.{name}"), invalid(why));
        let mut matcher = Matcher::of(host, path, reader.is_on(&REGEX_PATHS))
            .map_err(|broken| reader.refuse_at(place.child("path"), broken.0))
            .ok()?;
        let paths = match matcher.path_globs() {
            Some(globs) => Patterns {
                globs: globs.into_iter().map(Into::into).collect(),
                ..Patterns::default()
            },
            None => Patterns {
                regexes: path.path.get(1..).map(Into::into).into_iter().collect(),
                ..Patterns::default()
            },
        };
        let hosts = Patterns {
            globs: matcher.host_globs().map(Into::into).collect(),
            ..Patterns::default()
        };
        let more = reader.named(&CONDITIONS, name).map(|given| given.0).unwrap_or_default();
        matcher.narrow(more.clone()).map_err(|why| refuse("conditions", why)).ok()?;
        let given = reader.named(&TRANSFORMS, name).map(|given| given.0).unwrap_or_default();
        transforms::steps(given.clone()).map_err(|why| refuse("transforms", why)).ok()?;
        let transforms = given.into_iter().filter_map(transform).collect();
        Some(Entry {
            place,
            matcher,
            rule: Rule { conditions: conditions(hosts, paths, more), transforms, action },
        })
    }

    /// A Service's own annotations count if the action forwards to it alone.
    fn guarded_action(&mut self, backend: &IngressBackend, field: &FieldPath) -> Option<Action> {
        let action = self.action(backend, field)?;
        let only = match action.targets()[..] {
            [Target::Own(key)] => self.target_groups.iter().find(|group| group.key == *key),
            _ => None,
        };
        let reader = only.map(|group| with_service(self.reader, &group.service, self.context));
        Some(match auth::read(self.name, reader.as_ref().unwrap_or(self.reader)) {
            Some(auth) => Action::Behind(Box::new(auth), Box::new(action)),
            None => action,
        })
    }

    fn action(&mut self, backend: &IngressBackend, field: &FieldPath) -> Option<Action> {
        let reader = self.reader;
        let IngressBackend::Service { name, port } = backend else {
            let problem = "only a Service can be a backend";
            let fix = "Name a Service and its port under service";
            reader.refuse_at(field.clone(), Finding::new(Reason::UnsupportedBackend, problem, fix));
            return None;
        };
        let key = format!("actions.{name}");
        if *port != Port::Name("use-annotation".into()) {
            let backend = BackendRef { service: self.name.sibling(name), port: Some(port.clone()) };
            return self.only(&backend, &field.child("service"));
        } else if !reader.has(&ACTIONS, name) {
            let problem = format!("{field} names this action, and there is none");
            let fix = create_or_choose(name, reader.parts(&ACTIONS).into_iter());
            let finding = Finding::new(Reason::InvalidAnnotation, problem, fix);
            self.report_missing(
                reader.field(&key),
                finding,
                self.defaults.tolerates_missing_action,
            );
            return Some(Action::text(503, "Backend action does not exist"));
        }
        let json::Action {
            r#type: kind,
            fixed_response_config,
            redirect_config,
            forward_config,
            target_group_arn,
            target_group_name,
        } = reader.named(&ACTIONS, name)?.0;
        let foreign = target_group_arn.map(Target::Arn).or(target_group_name.map(Target::Name));
        let action = match (
            kind.as_str(),
            fixed_response_config,
            redirect_config,
            forward_config,
            foreign,
        ) {
            ("fixed-response", Some(fixed), ..) => {
                actions::fixed_response(fixed.clone()).map(|_| {
                    Some(Action::Respond {
                        status: fixed.status_code,
                        media_type: fixed.content_type,
                        body: fixed.message_body,
                    })
                })
            }
            ("redirect", _, Some(config), ..) => {
                let status = config.status_code.clone();
                actions::Redirect::read(config).map(
                    |(_, actions::Redirect { protocol, host, port, path, query })| {
                        Some(Action::Redirect(Redirect {
                            status,
                            protocol,
                            host,
                            port,
                            path,
                            query,
                        }))
                    },
                )
            }
            ("forward", .., Some(config), _) => self.weighted(&config, &reader.field(&key)),
            ("forward", .., Some(target)) => Ok(Some(Action::forward([(target, 1)].into(), None))),
            _ => Err(format!("there is no action of type {kind:?}, or it lacks its config")),
        };
        action.map_err(|why| reader.refuse(&key, invalid(why))).ok()?
    }

    fn weighted(
        &mut self,
        config: &json::Forward,
        field: &FieldPath,
    ) -> Result<Option<Action>, String> {
        let mut shares = BTreeMap::new();
        for (share, weight) in config.weighted()? {
            let target = match share.backend(self.name)? {
                Some(backend) if config.target_groups.len() == 1 && !self.exists(&backend) => {
                    return Ok(self.only(&backend, field));
                }
                Some(backend) => self.target(&backend, field),
                None => Some(share.foreign()?),
            };
            let Some(target) = target else { return Ok(None) };
            shares.insert(target, weight);
        }
        Ok(Some(Action::forward(shares, config.sticky_seconds()?)))
    }

    /// A missing Service is no mistake if it is the only one.
    fn only(&mut self, backend: &BackendRef, field: &FieldPath) -> Option<Action> {
        if let Err(finding) = find_service(backend, false, self.context)
            && !self.exists(backend)
        {
            self.report_missing(field.clone(), finding, self.defaults.tolerates_missing_service);
            return Some(Action::text(503, "Backend service does not exist"));
        }
        Some(Action::forward([(self.target(backend, field)?, 1)].into(), None))
    }

    fn report_missing(&self, field: FieldPath, finding: Finding, is_tolerated: bool) {
        if is_tolerated {
            self.reader.warn_at(field, finding.so("its requests get 503"));
        } else {
            self.reader.refuse_at(field, finding);
        }
    }

    fn exists(&self, backend: &BackendRef) -> bool {
        self.context.store.services.untracked().contains_key(&backend.service)
    }

    fn target(&mut self, backend: &BackendRef, field: &FieldPath) -> Option<Target> {
        let key = format!("{}-{}:{}", self.name, backend.service.name(), backend.port.as_ref()?);
        if self.target_groups.iter().all(|known| known.key != key) {
            let reader = &with_service(self.reader, &backend.service, self.context);
            SCOPE_OF_INGRESS.audit(reader);
            let draft = Draft {
                key: key.clone(),
                backend,
                is_udp: false,
                target_type: reader.get(&TARGET_TYPE)?,
                protocol: if reader.get(&PROTOCOL)? == WebProtocol::Https {
                    "HTTPS"
                } else {
                    "HTTP"
                },
                version: Some(match reader.get(&VERSION)? {
                    Version::Http1 => "HTTP1",
                    Version::Http2 => "HTTP2",
                    Version::Grpc => "GRPC",
                }),
                check: alb_check(reader)?,
                attributes: pairs(reader, &TARGET_ATTRIBUTES, ""),
                tags: pairs(self.reader, &TAGS, "")
                    .into_iter()
                    .chain(pairs(reader, &TAGS, ""))
                    .collect(),
                node_labels: pairs(reader, &NODE_LABELS, ""),
            };
            let group = draft
                .finish(self.context)
                .map_err(|finding| reader.refuse_at(field.clone(), finding));
            self.target_groups.push(group.ok()?);
        }
        Some(Target::Own(key))
    }
}

impl Entry {
    /// `None` for a redirect that would lead back to itself.
    pub(super) fn on(&self, port: u16, is_tls: bool, reader: &Reader) -> Option<Rule> {
        let last = match &self.rule.action {
            Action::Behind(_, action) => action,
            action => action,
        };
        if let Action::Redirect(redirect) = last {
            let Redirect { protocol, host, port: to, path, query, .. } = redirect.clone();
            let redirect = actions::Redirect { protocol, host, port: to, path, query };
            if redirect.is_loop(&self.matcher, port, is_tls) {
                return None;
            } else if is_tls && redirect.leaves_tls() {
                let problem = "its action redirects from HTTPS to HTTP";
                let fix = "Change the protocol";
                reader.refuse_at(
                    self.place.clone(),
                    Finding::new(Reason::InvalidAnnotation, problem, fix),
                );
            }
        }
        Some(Rule { action: on_port(&self.rule.action, is_tls, reader), ..self.rule.clone() })
    }
}

/// AWS signs users in and checks tokens only over HTTPS. Without that, only a redirect is left open.
pub(super) fn on_port(action: &Action, is_tls: bool, reader: &Reader) -> Action {
    match action {
        Action::Behind(_, last) if !is_tls && matches!(**last, Action::Redirect(_)) => {
            Action::clone(last)
        }
        Action::Behind(..) if !is_tls => {
            if !reader.has(&SSL_REDIRECT, "") {
                let problem = "AWS authenticates only over HTTPS, so its guarded paths answer 403 to plain HTTP";
                let fix = "Set ssl-redirect, or list only HTTPS ports";
                reader.warn(PORTS.0.name, Finding::new(Reason::InvalidAnnotation, problem, fix));
            }
            Action::text(403, "This needs HTTPS")
        }
        action => action.clone(),
    }
}

impl json::Share {
    pub(super) fn foreign(&self) -> Result<Target, &'static str> {
        let target = self
            .target_group_arn
            .clone()
            .map(Target::Arn)
            .or(self.target_group_name.clone().map(Target::Name));
        target.ok_or(
            "each of targetGroups needs a serviceName, a targetGroupARN or a targetGroupName",
        )
    }
}

/// Hosts and paths become alternatives to the Ingress's own.
fn conditions(
    mut hosts: Patterns,
    mut paths: Patterns,
    more: Vec<json::Condition>,
) -> BTreeSet<Condition> {
    let extend = |patterns: &mut Patterns, texts: Option<json::Texts>| {
        let texts = texts.unwrap_or_default();
        patterns.globs.extend(texts.values);
        patterns.regexes.extend(texts.regex_values);
    };
    let values =
        |texts: Option<json::Texts>| texts.into_iter().flat_map(|texts| texts.values).collect();
    let mut all = Vec::new();
    for condition in more {
        match condition.field.as_str() {
            "host-header" => extend(&mut hosts, condition.host_header_config),
            "path-pattern" => extend(&mut paths, condition.path_pattern_config),
            "http-header" => {
                let texts = condition.http_header_config;
                let mut patterns = Patterns::default();
                let name = texts.as_ref().and_then(|texts| texts.http_header_name.clone());
                extend(&mut patterns, texts);
                all.push(Condition::Header(name.unwrap_or_default(), patterns));
            }
            "http-request-method" => {
                all.push(Condition::Method(values(condition.http_request_method_config)))
            }
            "source-ip" => all.push(Condition::Source(values(condition.source_ip_config))),
            // The matcher has refused any other field.
            _ => {
                let arguments =
                    condition.query_string_config.unwrap_or_default().values.into_iter();
                all.push(Condition::Query(
                    arguments.map(|it| (it.key.filter(|key| !key.is_empty()), it.value)).collect(),
                ));
            }
        }
    }
    if hosts != Patterns::default() {
        all.push(Condition::Host(hosts));
    }
    if all.is_empty() && paths == Patterns::default() {
        paths.globs.extend(["/*".into()]);
    }
    if paths != Patterns::default() {
        all.push(Condition::Path(paths));
    }
    all.into_iter().collect()
}

fn transform(given: json::Transform) -> Option<Transform> {
    let is_for_host = given.r#type == "host-header-rewrite";
    let config =
        if is_for_host { given.host_header_rewrite_config } else { given.url_rewrite_config };
    let json::Rewrite { regex, replace } = config?.rewrites.pop()?;
    Some(Transform { is_for_host, regex, replacement: replace })
}
