//! What a rule does with its requests.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use narthex_model::{
    Action, Buffering, Case, Condition, Deadlines, Encryption, FailureReason, FieldPath, Forward,
    Lookup, ObjectName, ObjectRef, Origin, Part, Protocol, Provenance, Reason, Reply, ResponseStep,
    Retry, Route, Share, Split, Step, StickyCookie, Subject, Template, Timeouts, Variable,
    template,
};

use super::matching::{Matcher, regex};
use super::{Builder, invalid};
use crate::dialects::alb::tables::ingress::{ACTIONS, PROTOCOL, VERSION, Version, WebProtocol};
use crate::dialects::alb::tables::json;
use crate::dialects::alb::targets::TargetGroup;
use crate::keys::Reader;
use crate::objects::{IngressBackend, Port};
use crate::report::{Finding, create_or_choose};
use crate::shared::{BackendRef, static_backends};

const MEDIA_TYPES: [&str; 5] =
    ["text/plain", "text/css", "text/html", "application/javascript", "application/json"];
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const INCOMPATIBLE_PROTOCOL: u16 = 464;

pub(super) struct ParsedAction {
    pub(super) route: Route,
    pub(super) redirect: Option<Redirect>,
    /// The Service, if every request goes to one.
    pub(super) only_service: Option<ObjectName>,
}

/// With the defaults filled in.
pub(crate) struct Redirect {
    pub(crate) protocol: String,
    pub(crate) host: String,
    pub(crate) port: String,
    pub(crate) path: String,
    pub(crate) query: String,
}

impl<'a> Builder<'a> {
    /// `None` if the reader has been told why there is none.
    pub(super) fn action(
        &mut self,
        backend: &IngressBackend,
        origin: Origin,
        field: &FieldPath,
        reader: &Reader<'a>,
    ) -> Option<ParsedAction> {
        let IngressBackend::Service { name, port } = backend else {
            let fix = "Name a Service and its port under service";
            let finding =
                Finding::new(Reason::UnsupportedBackend, "only a Service can be a backend", fix);
            reader.refuse_at(field.clone(), finding);
            return None;
        };
        let reply = |reply, redirect| {
            let route = Route {
                origin: Origin { service: name.clone(), ..origin.clone() },
                ..Route::new(Action::Reply(reply))
            };
            ParsedAction { route, redirect, only_service: None }
        };
        let key = format!("actions.{name}");
        if *port != Port::Name("use-annotation".into()) {
            let backend = BackendRef { service: self.name.sibling(name), port: Some(port.clone()) };
            return self.forward_to_all(
                vec![(Some(backend), 1)],
                None,
                origin,
                &field.child("service"),
                reader,
            );
        } else if !reader.has(&ACTIONS, name) {
            let problem =
                format!("{field} names this action, and there is none, so its requests get 503");
            let fix = create_or_choose(name, reader.parts(&ACTIONS).into_iter());
            reader.warn(&key, Finding::new(Reason::InvalidAnnotation, problem, fix));
            return Some(reply(unavailable("Backend action does not exist"), None));
        }
        let action = reader.named(&ACTIONS, name)?.0;
        let outcome = match (
            action.r#type.as_str(),
            action.fixed_response_config,
            action.redirect_config,
            action.forward_config,
        ) {
            ("fixed-response", Some(fixed), ..) => {
                fixed_response(fixed).map(|fixed| Some(reply(fixed, None)))
            }
            ("redirect", _, Some(config), _) => {
                Redirect::read(config).map(|(to, redirect)| Some(reply(to, Some(redirect))))
            }
            ("forward", .., Some(config)) => self.weighted(config, origin, &key, reader),
            ("forward", ..) if action.target_group_arn.or(action.target_group_name).is_some() => {
                reader.refuse(&key, no_service());
                Ok(None)
            }
            (kind @ ("fixed-response" | "redirect" | "forward"), ..) => {
                Err(format!("the action {kind} lacks its config"))
            }
            (kind, ..) => Err(format!("there is no action of type {kind:?}")),
        };
        outcome.map_err(|why| reader.refuse(&key, invalid(why))).ok()?
    }

    fn weighted(
        &mut self,
        config: json::Forward,
        origin: Origin,
        key: &str,
        reader: &Reader<'a>,
    ) -> Result<Option<ParsedAction>, String> {
        let mut shares = Vec::new();
        for (share, weight) in config.weighted()? {
            let backend = share.backend(self.name)?;
            if backend.is_none() {
                reader.warn(key, no_service().so("its share of requests gets 503"));
            }
            shares.push((backend, weight));
        }
        let cookie = config.sticky_seconds()?.map(|seconds| StickyCookie {
            name: "AWSALBTG",
            cross_site_name: Some("AWSALBTGCORS"),
            lifetime: Duration::from_secs(seconds.into()),
            salt: String::new(),
        });
        Ok(self.forward_to_all(shares, cookie, origin, &reader.field(key), reader))
    }

    fn forward_to_all(
        &mut self,
        backends: Vec<(Option<BackendRef>, u16)>,
        cookie: Option<StickyCookie>,
        origin: Origin,
        field: &FieldPath,
        reader: &Reader<'a>,
    ) -> Option<ParsedAction> {
        let mut shares = Vec::new();
        let mut version = Version::Http1;
        for (backend, weight) in &backends {
            let (origin, action) = match backend {
                Some(backend) => {
                    let reader = self.with_service(reader, &backend.service);
                    version = reader.get(&VERSION)?;
                    (origin_of(backend, &origin), self.forward(backend, field, &reader)?)
                }
                None => (origin.clone(), Action::Reply(without_backend())),
            };
            shares.push(Share { weight: (*weight).into(), origin, action });
        }
        let (route, only_service) = match (<[_; 1]>::try_from(shares), &backends[..]) {
            (Ok([Share { origin, action, .. }]), [(backend, _)]) => (
                Route { origin, ..Route::new(action) },
                backend.as_ref().map(|it| it.service.clone()),
            ),
            (shares, _) => {
                let split = Split { shares: shares.map_or_else(|all| all, Vec::from), cookie };
                (Route { origin, ..Route::new(Action::Split(Box::new(split))) }, None)
            }
        };
        let check = protocol_check(version).map(|check| {
            let ingress = ObjectRef::ingress(self.name.clone());
            check.by(Provenance::field_of(ingress, reader.field(VERSION.0.name)))
        });
        Some(ParsedAction {
            route: Route { steps: check.into_iter().collect(), ..route },
            redirect: None,
            only_service,
        })
    }

    fn forward(
        &mut self,
        backend: &BackendRef,
        field: &FieldPath,
        reader: &Reader,
    ) -> Option<Action> {
        let service = self.context.store.services.get(&backend.service, self.context.reads);
        let mut group = TargetGroup::plain(
            (Subject::ingress(self.name.clone()), field.clone()),
            backend.clone(),
            false,
        );
        if !self.is_solver {
            group = group.for_alb(reader, service.map_or("", |service| &service.uid))?;
        }
        let is_missing =
            service.is_none() && static_backends(backend, None, self.context).is_none();
        let forward = Forward {
            backend: group.id.clone(),
            fallback: if is_missing {
                Some(Action::Reply(unavailable("Backend service does not exist")))
            } else {
                None
            },
            protocol: if reader.get(&VERSION)? == Version::Http1 {
                Protocol::Http1
            } else {
                Protocol::Http2
            },
            encryption: if reader.get(&PROTOCOL)? == WebProtocol::Https {
                Encryption::Tls
            } else {
                Encryption::None
            },
            tls: None,
            server_name: None,
            method: None,
            headers: Arc::default(),
            parameters: Arc::default(),
            sets_cookie: false,
            passes_headers: true,
            added_headers: Arc::default(),
            path: None,
            mirrors: Arc::default(),
            pass: None,
            cache: None,
            deadlines: Deadlines::default(),
            buffering: Buffering {
                request: false,
                request_memory: 0,
                max_response_head: 32 << 10,
                response: false,
                response_header: None,
                rate_header: None,
                response_disk: 0,
                throttle: None,
            },
            // The group decides on the other two.
            timeouts: Timeouts {
                connect: CONNECT_TIMEOUT,
                send: CONNECT_TIMEOUT,
                read: CONNECT_TIMEOUT,
            },
            retry: Retry {
                attempts: Some(3),
                on_error: true,
                only_unsent: true,
                ..Retry::default()
            },
            redirect_header: None,
            intercepts_errors: false,
            response: Arc::new([ResponseStep::Remove("Date".into())]),
        };
        if !reader.refuses() && self.targets.iter().all(|known| known.id != group.id) {
            self.targets.push(group);
        }
        Some(Action::Forward(Box::new(forward)))
    }
}

impl json::Forward {
    pub(crate) fn weighted(&self) -> Result<Vec<(&json::Share, u16)>, &'static str> {
        let lone_weight = match self.target_groups.len() {
            0 => return Err("the action has no targetGroups"),
            1 => Some(1),
            _ => None,
        };
        let shares = self.target_groups.iter().map(|share| {
            Some((share, share.weight.or(lone_weight).filter(|weight| *weight <= 999)?))
        });
        shares
            .collect::<Option<_>>()
            .ok_or("each of several targetGroups needs a weight from 0 to 999")
    }

    pub(crate) fn sticky_seconds(&self) -> Result<Option<u32>, &'static str> {
        let json::GroupStickiness { enabled, duration_seconds } =
            self.target_group_stickiness_config;
        let lifetime = duration_seconds.filter(|seconds| (1..=604_800).contains(seconds));
        if !enabled {
            return Ok(None);
        }
        lifetime.map(Some).ok_or("stickiness needs durationSeconds from 1 to 604800")
    }
}

impl json::Share {
    /// `None` if it names something in AWS instead.
    pub(crate) fn backend(&self, owner: &ObjectName) -> Result<Option<BackendRef>, String> {
        let Some(name) = &self.service_name else { return Ok(None) };
        let number =
            self.service_port.as_i64().and_then(|number| number.try_into().ok()).map(Port::Number);
        let text = self
            .service_port
            .as_str()
            .map(|text| text.parse().map_or(Port::Name(text.into()), Port::Number));
        let port =
            number.or(text).ok_or_else(|| format!("the Service {name} has no servicePort"))?;
        Ok(Some(BackendRef { service: owner.sibling(name), port: Some(port) }))
    }
}

pub(crate) fn no_service() -> Finding {
    let problem = "it names a target group that exists only in AWS";
    Finding::new(
        Reason::UnsupportedAnnotation,
        problem,
        "Give a serviceName and a servicePort instead",
    )
}

pub(crate) fn origin_of(backend: &BackendRef, rule: &Origin) -> Origin {
    let service = &backend.service;
    let port = backend.port.as_ref().map(Port::to_string).unwrap_or_default();
    let label = format!("{}-{}-{port}", service.namespace(), service.name());
    Origin { service: service.name().into(), port, backend: label, ..rule.clone() }
}

fn without_backend() -> Reply {
    Reply::error(StatusCode::SERVICE_UNAVAILABLE, FailureReason::BackendNotFound)
}

fn unavailable(text: &str) -> Reply {
    without_backend().with_text("text/plain; charset=utf-8", text)
}

fn protocol_check(version: Version) -> Option<Step> {
    let is_http2 = Condition::equals(Variable::Version, "HTTP/2.0");
    let fits = match version {
        Version::Http1 => return None,
        Version::Http2 => is_http2,
        Version::Grpc => {
            Condition::All(vec![is_http2, Condition::equals(Variable::Method, "POST")])
        }
    };
    let refusal = Reply::error(
        StatusCode::from_u16(INCOMPATIBLE_PROTOCOL).ok()?,
        FailureReason::ProtocolNotAllowed,
    );
    Some(Step::When(!fits, vec![Step::Reply(refusal)]))
}

pub(crate) fn fixed_response(fixed: json::FixedResponse) -> Result<Reply, String> {
    let status = fixed.status_code.parse::<StatusCode>().ok();
    let status = status.filter(|status| matches!(status.as_u16(), 200..300 | 400..600));
    let status = status
        .ok_or_else(|| format!("the statusCode {:?} is not 2xx, 4xx or 5xx", fixed.status_code))?;
    let media_type = match fixed.content_type.as_deref() {
        None => "application/octet-stream",
        Some(known) if MEDIA_TYPES.contains(&known) => known,
        Some(other) => {
            return Err(format!("the contentType {other:?} is none of {}", MEDIA_TYPES.join(", ")));
        }
    };
    Ok(Reply::fixed(status).with_text(media_type, fixed.message_body.as_str()))
}

impl Redirect {
    pub(crate) fn read(config: json::Redirect) -> Result<(Reply, Self), String> {
        let status = match config.status_code.as_str() {
            "HTTP_301" => StatusCode::MOVED_PERMANENTLY,
            "HTTP_302" => StatusCode::FOUND,
            other => {
                return Err(format!("the statusCode {other:?} is neither HTTP_301 nor HTTP_302"));
            }
        };
        let or = |part: Option<String>, default: &str| part.unwrap_or_else(|| default.into());
        let redirect = Self {
            protocol: or(config.protocol, "#{protocol}").to_ascii_lowercase(),
            host: or(config.host, "#{host}"),
            port: or(config.port, "#{port}"),
            path: or(config.path, "/#{path}"),
            query: or(config.query, "#{query}"),
        };
        let Self { protocol, host, port, path, query } = &redirect;
        if !matches!(protocol.as_str(), "http" | "https" | "#{protocol}") {
            return Err(format!("the protocol {protocol:?} is neither HTTP nor HTTPS"));
        } else if port != "#{port}" && port.parse::<u16>().is_err() {
            return Err(format!("{port:?} is no port"));
        } else if !path.starts_with('/') || host.is_empty() {
            return Err("a redirect needs a host, and a path that begins with a slash".into());
        }
        let query = match query.as_str() {
            "" => Template::default(),
            "#{query}" => template![Variable::QueryMark, Variable::Query],
            other => fill(&format!("?{other}"))?,
        };
        let location = fill(&format!("{protocol}://{host}:{port}{path}"))?.then(query);
        Ok((Reply::redirect(status, location), redirect))
    }

    /// Whether it would send a client of this listener back to the rule that it came from.
    pub(crate) fn is_loop(&self, matcher: &Matcher, port: u16, tls: bool) -> bool {
        let Some(paths) = matcher.path_globs() else { return false };
        (self.host == "#{host}" || matcher.host_globs().any(|host| host == self.host))
            && (self.path == "/#{path}" || paths.contains(&self.path.as_str()))
            && (self.port == "#{port}" || self.port == port.to_string())
            && (self.protocol == "#{protocol}" || (self.protocol == "https") == tls)
            && self.query == "#{query}"
    }

    pub(crate) fn leaves_tls(&self) -> bool {
        self.protocol == "http"
    }
}

fn fill(text: &str) -> Result<Template, String> {
    let mut pieces = text.split("#{");
    let mut parts = Vec::from_iter(pieces.next().map(Part::from));
    for piece in pieces {
        let (name, rest) = piece.split_once('}').unwrap_or((piece, ""));
        let variable = match name {
            "protocol" => Variable::Scheme,
            "host" => Variable::Host,
            "port" => Variable::PublicPort,
            "query" => Variable::Query,
            "path" => {
                let patterns =
                    vec![(regex("^/([^?]*)", Case::Sensitive)?, Variable::Capture(1).into())];
                Variable::Lookup(Arc::new(Lookup {
                    key: Variable::Target.into(),
                    patterns,
                    ..Lookup::default()
                }))
            }
            _ => return Err(format!("a redirect has no #{{{name}}}")),
        };
        parts.extend([variable.into(), rest.into()]);
    }
    Ok(parts.into_iter().collect())
}
