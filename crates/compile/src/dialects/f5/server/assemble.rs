//! Puts a server together into a host.

use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    Action, Alias, Case, Condition, DomainAccess, FailureReason, Host, HostCertificate, Origin,
    PathMatch, Pattern, Provenance, Reply, Route, Rule, Rules, Step,
};

use super::{Level, Purpose, Server};
use crate::Options;
use crate::dialects::f5::builder::Builder;
use crate::dialects::f5::keys::Inheritance;
use crate::dialects::f5::listeners::is_elsewhere;
use crate::dialects::f5::settings::Settings;
use crate::nginx_lang::snippets::block::{Block, Scope};
use crate::nginx_lang::snippets::script::script;
use crate::nginx_routes::acme;
use crate::nginx_routes::server::{Base, HttpDefaults, find_client};

/// What the locations of one server inherit.
pub(super) struct Surroundings<'a> {
    pub(super) level: &'a Level,
    pub(super) scope: Scope,
    pub(super) snippet: &'a Block,
    pub(super) inheritance: Inheritance,
    http: HttpDefaults,
    /// With this status, the whole host refuses.
    pub(super) refusal: Option<StatusCode>,
}

impl Surroundings<'_> {
    pub(super) fn base<'b>(&'b self, route: &'b Route) -> Base<'b> {
        Base {
            keeps_groups: !self.snippet.scope.is_empty(),
            ..Base::plain(route, &self.scope, &self.http)
        }
    }
}

impl Builder<'_> {
    pub(crate) fn host(&mut self, server: Server) -> Host {
        let Server { ports, certificate, tls_policy, steps, last_steps, level } = server;
        let settings = self.settings;
        let no_snippet = Block::default();
        let snippet =
            level.snippet.as_deref().or(settings.server_snippet.as_deref()).unwrap_or(&no_snippet);
        let inheritance =
            level.inheritance.or(settings.annotations.add_header_inherit).unwrap_or_default();
        let mut scope = level.scope_within(None, &snippet.scope, &settings.http_scope, inheritance);
        // The ports that narthex opens for 80 and 443 are seldom those that clients dial.
        scope.redirects_name_port.get_or_insert(ports.iter().all(|port| !port.is_own));
        self.charge_for_locations(&scope, snippet, &level);
        let refusal = if self.is_rejected() || settings.is_unusable {
            Some(StatusCode::SERVICE_UNAVAILABLE)
        } else if level.is_broken {
            Some(StatusCode::INTERNAL_SERVER_ERROR)
        } else {
            None
        };
        let cache_zones =
            settings.http.cache_zones.iter().chain(&self.cache_zones).cloned().collect();
        let http = HttpDefaults { cache_zones, ..settings.http.clone() };
        let around = Surroundings { level: &level, scope, snippet, inheritance, http, refusal };

        // nginx asks the server's guards before it looks for a file, and finds none.
        let blank = Route {
            origin: Origin { object: Some(self.owner.object.clone()), ..Origin::default() },
            access: level.access_within(&Level::default()),
            ..settings.route(Action::Reply(not_found()))
        };
        let base = around.base(&blank);
        let named = snippet.named.iter().rev().map(|(name, block)| {
            (name.clone(), base.route(block, &block.scope.within(&around.scope)))
        });

        let script =
            script(&snippet.script, &around.scope, &settings.http.default_type, &mut |_| None);
        let mut steps = [steps, script, last_steps].concat();
        if refusal.is_some() {
            steps.clear();
        }
        if self.locations.iter().any(|it| it.path.purpose == Purpose::Challenge) {
            steps = vec![Step::When(!Condition::clone(&acme::is_challenge()), steps)];
        }
        let elsewhere = is_elsewhere(&ports, self.context.options).map(|is_elsewhere| {
            let by = Provenance::Other("the ports of this host");
            Step::When(is_elsewhere, vec![Step::Reply(not_found())]).by(by)
        });
        let first_steps =
            elsewhere.into_iter().chain(find_client(&around.scope, &settings.plain_scope));
        let has_tls = ports.iter().any(|port| port.is_tls);
        Host {
            name: self.site.into(),
            aliases: deeper_names(self.site).into_iter().collect(),
            settings: Some(settings.proxy.clone()),
            certificate: Some(certificate.filter(|_| has_tls).unwrap_or(HostCertificate::Refused)),
            tls_policy: Some(Box::new(around.scope.tls_policy(&tls_policy))),
            client_auth: level.client_auth.clone().map(Box::new),
            head_limits: Some(around.scope.head_limits()),
            steps: first_steps.chain(steps).collect(),
            outer_route: Some(Box::new(base.configured(&around.scope, false))),
            domain_access: match refusal {
                Some(status) => DomainAccess::Refused(status),
                None => {
                    base.access(&around.scope).map_or(DomainAccess::Open, DomainAccess::Guarded)
                }
            },
            named_routes: named.collect(),
            rules: Rules::new(self.rules(&around, &blank)),
            ..Host::default()
        }
    }
}

/// What answers for the names that no host has.
pub(crate) fn default_server(settings: &Settings, options: &Options) -> Host {
    let scope = &settings.http_scope;
    let logged = !settings.config.default_server_access_log_off;
    let blank = Route { logged, ..settings.route(Action::Reply(not_found())) };
    let base = Base::plain(&blank, scope, &settings.http);
    let route = base.route(&settings.default_answer.clone().unwrap_or_default(), scope);
    // Cloud load balancers probe the traffic ports.
    let health = Reply::fixed(StatusCode::OK).with_text("text/plain", "");
    let health = Route { logged: false, ..Route::new(Action::Reply(health)) };
    let rule = |path, route| Rule { path, condition: None, route: Arc::new(route) };
    let has_certificate = settings.proxy.tls.default_certificate.is_some();
    Host {
        certificate: if has_certificate { None } else { Some(HostCertificate::Refused) },
        rules: Rules::new(vec![
            rule(PathMatch::Exact(options.health_check_path.clone()), health),
            rule(PathMatch::Prefix(String::new()), route),
        ]),
        ..Host::default()
    }
}

fn not_found() -> Reply {
    Reply::error(StatusCode::NOT_FOUND, FailureReason::NoRoute)
}

/// In nginx a star stands for any number of labels, and in the model's names for one.
fn deeper_names(name: &str) -> Option<Alias> {
    let source = format!(r"^.+\.{}$", Pattern::escape(name.strip_prefix("*.")?));
    Pattern::new(&source, Case::Insensitive).ok().map(Alias::Pattern)
}
