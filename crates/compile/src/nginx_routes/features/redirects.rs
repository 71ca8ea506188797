//! Redirects and rewrites.

use http::StatusCode;
use narthex_model::{
    Alias, Case, Condition, Part, Pattern, PatternError, Provenance, Reply, Rewrite, Step,
    Template, Variable, template,
};

use super::RouteBuilder;
use crate::nginx_lang::annotations::Annotations;
use crate::nginx_lang::rewrites::{Replacement, redirect_base};
use crate::nginx_lang::values::Text;
use crate::nginx_routes::settings::Settings;

impl RouteBuilder<'_, '_> {
    /// What goes before a path in a redirect within the host.
    pub(crate) fn redirect_base(&self) -> Template {
        base(self.annotations)
    }

    /// `permanent-redirect` or `temporal-redirect`.
    pub(crate) fn fixed_redirect(&self) -> Option<Step> {
        let annotations = self.annotations;
        let (url, code, highest, default) =
            match (&annotations.temporal_redirect, &annotations.permanent_redirect) {
                (Some(url), _) => {
                    (&url.0, annotations.temporal_redirect_code, 307, StatusCode::FOUND)
                }
                (None, url) => (
                    url.as_ref()?,
                    annotations.permanent_redirect_code,
                    308,
                    StatusCode::MOVED_PERMANENTLY,
                ),
            };
        let is_allowed = (300..=highest).contains(&code);
        let status = if is_allowed { StatusCode::from_u16(code as u16).ok() } else { None };
        let key = if annotations.temporal_redirect.is_some() {
            "temporal-redirect"
        } else {
            "permanent-redirect"
        };
        let redirect = Reply::redirect(status.unwrap_or(default), in_host(url, annotations));
        Some(Step::Reply(redirect).by(self.by(key)))
    }

    pub(crate) fn rewrite_target(&self, path: &str) -> Option<&Text> {
        self.annotations.rewrite_target.as_ref().filter(|target| target.text != path)
    }

    pub(crate) fn rewrite(&self, path: &str) -> Result<Option<Step>, PatternError> {
        let Some(target) = self.rewrite_target(path) else { return Ok(None) };
        let replacement = Replacement::of(target);
        let steps = if target.is_url() {
            vec![Step::Reply(Reply::redirect(StatusCode::FOUND, replacement.location()))]
        } else {
            let rewrite =
                Rewrite { is_logged: self.annotations.enable_rewrite_log, ..replacement.rewrite() };
            // It stays in this route, also if a snippet has rewritten it before.
            vec![Step::Rewrite(rewrite), Step::Reroute(None)]
        };
        let matches =
            Condition::Matches(Variable::Path.into(), Pattern::new(path, Case::Insensitive)?);
        Ok(Some(Step::When(matches, steps).by(self.by("rewrite-target"))))
    }

    pub(crate) fn https_redirect(&self, path: &str) -> Option<Step> {
        let annotations = self.annotations;
        let config = &self.settings.values.config;
        let (condition, key) =
            if config.no_tls_redirect_locations.0.iter().any(|start| path.starts_with(start)) {
                return None;
            } else if annotations.force_ssl_redirect {
                (Condition::PlainHttp, "force-ssl-redirect")
            } else if annotations.ssl_redirect {
                (
                    Condition::All(vec![Condition::PlainHttp, Condition::HasCertificate]),
                    "ssl-redirect",
                )
            } else {
                return None;
            };

        let target = if annotations.preserve_trailing_slash {
            Variable::Target
        } else {
            Variable::TargetWithoutFinalSlash
        };
        let mut location = vec![Part::from("https://"), Variable::PublicHost.into()];
        if annotations.use_port_in_redirects {
            location.push(format!(":{}", self.context.options.https_port).as_str().into());
        }
        location.push(target.into());
        let redirect = Reply::redirect(config.http_redirect_code.0, location.into_iter().collect());
        Some(Step::When(condition, vec![Step::Reply(redirect)]).by(self.by(key)))
    }

    /// A step for the whole host.
    pub(crate) fn app_root(&self) -> Option<Step> {
        let root = &self.annotations.app_root.as_ref()?.0;
        let location =
            template![Variable::Scheme, "://", Variable::Header("host".into())].then(root.clone());
        let redirect = Step::Reply(Reply::redirect(StatusCode::FOUND, location));
        Some(
            Step::When(Condition::equals(Variable::Path, "/"), vec![redirect])
                .by(self.by("app-root")),
        )
    }
}

/// The name that `from-to-www-redirect` adds to a host.
pub(crate) fn www_counterpart(host: &str) -> String {
    host.strip_prefix("www.").map_or_else(|| format!("www.{host}"), Into::into)
}

/// The counterpart of `host`, and the step that sends its requests to `host`.
pub(crate) fn www_redirect(host: &str, by: Provenance, settings: &Settings) -> (Alias, Step) {
    use Variable::{FirstOf, Header, Host, LocalPort, Scheme, TargetWithoutFinalSlash};
    let config = &settings.values.config;
    let counterpart = www_counterpart(host);
    let believed = |header: &str, own| {
        if config.use_forwarded_headers {
            FirstOf([Header(header.into()), own].into())
        } else {
            own
        }
    };
    let scheme = believed("x-forwarded-proto", Scheme);
    let port = believed("x-forwarded-port", LocalPort);
    let location = template![scheme, format!("://{host}:").as_str(), port, TargetWithoutFinalSlash];
    let redirect = Step::Reply(Reply::redirect(config.http_redirect_code.0, location));
    (
        Alias::Name(counterpart.as_str().into()),
        Step::When(Condition::equals(Host, &counterpart), vec![redirect]).by(by),
    )
}

/// nginx makes a whole URL of a `Location` that begins with a slash.
pub(crate) fn in_host(location: &Text, annotations: &Annotations) -> Template {
    let begins_with_path = matches!(
        location.template.parts().first(),
        Some(Part::Variable(Variable::Target | Variable::Path))
    );
    let base = if begins_with_path || location.text.starts_with('/') {
        base(annotations)
    } else {
        Template::default()
    };
    base.then(location.template.clone())
}

fn base(annotations: &Annotations) -> Template {
    redirect_base(annotations.relative_redirects, annotations.use_port_in_redirects)
}
