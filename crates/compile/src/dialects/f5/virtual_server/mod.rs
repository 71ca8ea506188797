//! A VirtualServer, with the VirtualServerRoutes that it hands paths to, as a server.

mod actions;
mod delegation;
mod matches;
mod routes;
mod upstreams;

use narthex_model::{
    Condition, FieldPath, ObjectName, ObjectRef, Reply, Step, Template, Variable, field, template,
};

use self::routes::Routing;
use super::builder::Builder;
use super::claims::Claim;
use super::keys::NO_APP_PROTECT;
use super::listeners::WebPort;
use super::server::{Server, forwarded_proto};
use super::settings::tls_policy;
use crate::nginx_lang::snippets::directives::Place;
use crate::nginx_lang::values::RedirectCode;
use crate::objects::f5::{PolicyReference, Resource, ServerSpec, TlsRedirect};

/// A VirtualServerRoute that names the host.
pub(super) type Delegate<'a> = (&'a Claim, &'a Resource<ServerSpec>);

impl Builder<'_> {
    /// Also returns those of `delegates` that it has handed paths to.
    pub(super) fn virtual_server(
        &mut self,
        spec: &ServerSpec,
        delegates: &[Delegate],
    ) -> (Server, Vec<ObjectRef>) {
        self.report_unsupported(spec);
        let of_routes = spec.routes.iter().map(|route| route.location_snippets.as_str());
        self.declarations
            .learn(&spec.http_snippets, of_routes.chain([spec.server_snippets.as_str()]));
        let known_zones = self.declarations.zones.caches.len();
        let http = self.snippet(
            &field!(spec).child("http-snippets"),
            "http-snippets",
            &spec.http_snippets,
            Place::Http,
        );
        self.cache_zones.extend_from_slice(&self.declarations.zones.caches[known_zones..]);

        let has_wildcard = self.context.options.wildcard_tls_secret.is_some();
        let tls = spec.tls.as_ref().filter(|tls| has_wildcard || !tls.secret.is_empty());
        let certificate = tls.map(|tls| {
            self.certificate(
                Some(&*tls.secret).filter(|name| !name.is_empty()),
                &field!(spec.tls.secret),
            )
        });
        let has_tls = certificate.is_some();
        let named = self.named_policies(&spec.policies, &field!(spec.policies));
        let mut level = self.with_policies(&named, Some(has_tls));
        // What it says for all hosts holds only for its own.
        if let Some(http) = http {
            level.scope = level.scope.within(&http.scope);
        }
        level.inheritance =
            self.value(&field!(spec).child("add-header-inherit"), &spec.add_header_inherit);
        level.snippet = self.snippet(
            &field!(spec).child("server-snippets"),
            "server-snippets",
            &spec.server_snippets,
            Place::Server,
        );

        let redirect = spec.tls.as_ref().map(|tls| &tls.redirect).filter(|it| it.enable);
        let (scheme, steps) = self.tls_redirect(redirect);
        let routing = Routing { upstreams: self.upstreams_of(spec, has_tls), scheme, has_tls };
        let mut handovers = Vec::new();
        for (index, route) in spec.routes.iter().enumerate() {
            let field = field!(spec.routes[index]);
            if route.route.is_empty() && route.route_selector.is_none() {
                self.add_route(route, &field, None, &routing);
            } else {
                self.delegate(route, &field, delegates, &mut handovers);
            }
        }
        for handover in &handovers {
            self.within(handover.delegate.0, |builder| builder.subroutes(handover, &routing));
        }
        let server = Server {
            ports: self.listeners(spec, has_tls),
            certificate,
            tls_policy: tls_policy(&self.settings.config, &self.settings.annotations),
            steps,
            last_steps: Vec::new(),
            level,
        };
        (server, handovers.iter().map(|it| it.delegate.0.object.clone()).collect())
    }

    fn report_unsupported(&mut self, spec: &ServerSpec) {
        if self.site.is_empty() {
            self.invalid(&field!(spec.host), "it is empty", "Name the host");
        }
        if !spec.dos.is_empty() {
            self.unenforceable(&field!(spec.dos), "dos", NO_APP_PROTECT);
        }
        if spec.gunzip {
            self.unsupported(&field!(spec.gunzip), "narthex decompresses no response");
        }
        if spec.external_dns.enable {
            self.unsupported(&field!(spec.externalDNS), "narthex makes no DNSEndpoint");
        }
        if spec.tls.as_ref().is_some_and(|tls| tls.cert_manager.is_some()) {
            self.unsupported(
                &field!(spec.tls).child("cert-manager"),
                "narthex makes no Certificate, though it serves the challenges of one",
            );
        }
    }

    fn named_policies(
        &self,
        references: &[PolicyReference],
        field: &FieldPath,
    ) -> Vec<(ObjectName, FieldPath)> {
        let name = |PolicyReference { name, namespace }: &PolicyReference| match namespace.as_str()
        {
            "" => self.name().sibling(name),
            other => ObjectName::new(other, name),
        };
        references.iter().enumerate().map(|(index, it)| (name(it), field.index(index))).collect()
    }

    /// What pods are told that the client has used, and the steps.
    fn tls_redirect(&mut self, redirect: Option<&TlsRedirect>) -> (Template, Vec<Step>) {
        let Some(redirect) = redirect else { return (Variable::Scheme.into(), Vec::new()) };
        let field = field!(spec.tls.redirect);
        let scheme = match redirect.based_on.as_str() {
            "x-forwarded-proto" => forwarded_proto(),
            "" | "scheme" => Variable::Scheme,
            other => {
                self.invalid(
                    &field.child("basedOn"),
                    format!("{other:.80?} is not valid"),
                    "Write scheme or x-forwarded-proto",
                );
                Variable::Scheme
            }
        };
        let code = self.number(&field.child("code"), redirect.code.or(Some(301)));
        let step = code.map(|RedirectCode(status)| {
            let reply =
                Reply::redirect(status, template!["https://", Variable::Host, Variable::Target]);
            Step::When(Condition::equals(scheme.clone(), "http"), vec![Step::Reply(reply)])
                .by(self.by(&field))
        });
        (scheme.into(), step.into_iter().collect())
    }

    fn listeners(&mut self, spec: &ServerSpec, has_tls: bool) -> Vec<WebPort> {
        let field = field!(spec.listener);
        let options = self.context.options;
        let mut ports = match &spec.listener {
            None => vec![
                WebPort::new(80, false, &field, options),
                WebPort::new(443, true, &field, options),
            ],
            Some(named) => {
                let mut ports = Vec::new();
                for (key, name, is_tls) in
                    [("http", &named.http, false), ("https", &named.https, true)]
                {
                    let field = field.child(key);
                    let binds = if name.is_empty() {
                        Vec::new()
                    } else {
                        self.listener(name, "HTTP", is_tls, &field)
                    };
                    ports.extend(binds.into_iter().map(|bind| WebPort {
                        bind,
                        is_tls,
                        is_own: false,
                        field: field.clone(),
                    }));
                }
                ports
            }
        };
        ports.retain(|port| has_tls || !port.is_tls);
        ports
    }
}
