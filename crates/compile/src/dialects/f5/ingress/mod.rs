//! An Ingress, or a master and its minions, as a server.

mod guards;
mod paths;
mod read;

use http::StatusCode;
use narthex_model::{
    Condition, FieldPath, Reason, Reply, ResponseStep, SetHeader, Step, Variable, field, template,
};

use self::paths::Inherited;
pub(super) use self::read::{Read, role_of};
use super::builder::Builder;
use super::claims::Claim;
use super::keys::{Annotations, Role};
use super::listeners::WebPort;
use super::server::{Level, Server, forwarded_proto, hsts};
use super::settings::{tls_gap, tls_policy};
use crate::objects::Ingress;

/// One of its own annotations.
fn annotation(key: &str) -> FieldPath {
    FieldPath::annotation(&format!("nginx.org/{key}"))
}

impl Builder<'_> {
    /// `minions` come oldest first.
    pub(super) fn ingress(&mut self, ingress: &Ingress, minions: &[(&Claim, &Ingress)]) -> Server {
        let read = self.read_ingress(ingress, None);
        let own = &read.annotations;
        let listing =
            ingress.tls.iter().rposition(|tls| tls.hosts.iter().any(|host| host == self.site));
        let certificate = listing.map(|entry| {
            self.certificate(
                ingress.tls[entry].secret.as_deref(),
                &field!(spec.tls[entry].secretName),
            )
        });
        let has_tls = certificate.is_some();
        if own.given.contains(&"ssl-ciphers")
            && let Some(gap) = own.ssl_ciphers.gap()
        {
            self.warn(&annotation("ssl-ciphers"), tls_gap(Reason::UnsupportedAnnotation, &gap));
        }

        let mut level =
            Level { snippet: read.server_snippet.clone(), ..self.guards(&read, Some(has_tls)) };
        self.add_headers(own, has_tls, &mut level);
        let inherited = Inherited {
            has_tls,
            scheme: if own.redirect_to_https { "https".into() } else { Variable::Scheme.into() },
            error_backend: self.error_backend(ingress, &read, has_tls),
            master: &read,
        };
        if own.role == Some(Role::Master) {
            for (claim, minion) in minions {
                self.within(claim, |builder| builder.minion(minion, ingress, &inherited));
            }
        } else {
            let level = Level { snippet: read.location_snippet.clone(), ..Level::default() };
            self.paths(ingress, &read, level, &inherited);
        }
        Server {
            ports: self.ports(own, has_tls),
            certificate,
            tls_policy: tls_policy(&self.settings.config, own),
            steps: self.redirects(own, has_tls),
            last_steps: self.app_root(own).into_iter().collect(),
            level,
        }
    }

    fn minion(&mut self, minion: &Ingress, master: &Ingress, inherited: &Inherited) {
        let read = self.read_ingress(minion, Some(master));
        let mut level = self.guards(&read, None);
        level.snippet =
            read.location_snippet.clone().or_else(|| inherited.master.location_snippet.clone());
        level.scope.added_headers.clone_from(&read.annotations.add_header.0);
        self.paths(minion, &read, level, inherited);
    }

    fn add_headers(&self, own: &Annotations, has_tls: bool, level: &mut Level) {
        let scope = &mut level.scope;
        scope
            .hidden_headers
            .extend(own.proxy_hide_headers.0.iter().map(|name| name.as_str().into()));
        scope
            .passed_headers
            .extend(own.proxy_pass_headers.0.iter().map(|name| name.as_str().into()));
        scope.added_headers.extend_from_slice(&own.add_header.0);
        if own.hsts && (has_tls || own.hsts_behind_proxy) {
            let subdomains = if own.hsts_include_subdomains { "includeSubDomains; " } else { "" };
            let value = format!("max-age={}; {subdomains}preload", own.hsts_max_age);
            scope.hidden_headers.push("Strict-Transport-Security".into());
            scope.added_headers.push(hsts(&value, own.hsts_behind_proxy));
        }
        let usual = &self.settings.annotations.server_tokens;
        if own.server_tokens != *usual {
            let is_ours = Condition::equals(Variable::ResponseHeader("server".into()), &usual.0);
            let set = ResponseStep::Set(SetHeader::new("Server", own.server_tokens.0.as_str()));
            scope.response_edits.push(ResponseStep::When(is_ours, vec![set]));
        }
    }

    fn ports(&self, own: &Annotations, has_tls: bool) -> Vec<WebPort> {
        let port = |number: &u16, is_tls, key| {
            WebPort::new(*number, is_tls, &annotation(key), self.context.options)
        };
        let plain = own.listen_ports.0.iter().map(|number| port(number, false, "listen-ports"));
        let tls =
            own.listen_ports_ssl.0.iter().map(|number| port(number, true, "listen-ports-ssl"));
        plain.chain(tls.filter(|_| has_tls)).collect()
    }

    fn redirects(&self, own: &Annotations, has_tls: bool) -> Vec<Step> {
        use Variable::{Host, Target};
        let redirect = |key, condition, port: &str| {
            let reply = Reply::redirect(
                own.http_redirect_code.0,
                template!["https://", Host, port, Target],
            );
            Step::When(condition, vec![Step::Reply(reply)]).by(self.setting(own, key))
        };
        let mut steps = Vec::new();
        if let Some(port) = own.listen_ports_ssl.0.first().filter(|_| has_tls && own.ssl_redirect) {
            steps.push(redirect("ssl-redirect", !Condition::Tls, &format!(":{port}")));
        }
        if own.redirect_to_https {
            steps.push(redirect(
                "redirect-to-https",
                Condition::equals(forwarded_proto(), "http"),
                "",
            ));
        }
        steps
    }

    fn app_root(&self, own: &Annotations) -> Option<Step> {
        let origin = template![Variable::Scheme, "://", Variable::PublicAuthority];
        let reply = Reply::redirect(StatusCode::FOUND, origin.then(own.app_root.clone()?.0));
        let step = Step::When(Condition::equals(Variable::Path, "/"), vec![Step::Reply(reply)]);
        Some(step.by(self.setting(own, "app-root")))
    }
}
