//! What an Ingress asks of the backends that it names.

use std::num::NonZeroUsize;
use std::sync::LazyLock;

use narthex_model::{
    Affinity, Balance, Case, Condition, Pattern, Reason, Template, Variable, template,
};

use super::RouteBuilder;
use crate::nginx_lang::values::{AffinityMode, Algorithm, SameSite};
use crate::objects::Ingress;
use crate::report::{Acceptance, Finding};

/// Browsers that take `SameSite=None` for `Strict`, or drop the cookie.
static MISREAD_SAME_SITE_NONE: LazyLock<Option<Pattern>> = LazyLock::new(|| {
    let old_safari = "^(?!.*Chrome)(?=.*Macintosh)(?=.*Safari).*Intel Mac OS X 10_14";
    Pattern::new(
        &format!("Chrome/[456]|CPU iPhone OS 12|iPad; CPU OS 12|{old_safari}"),
        Case::Sensitive,
    )
    .ok()
});

#[derive(Clone)]
pub(crate) struct Balancing {
    pub(crate) balance: Balance,
    /// Its salt is still to be put in.
    pub(crate) affinity: Option<Box<Affinity>>,
    pub(crate) uses_cluster_ip: bool,
}

impl RouteBuilder<'_, '_> {
    pub(crate) fn balancing(&self) -> Balancing {
        let annotations = self.annotations;
        let balance = match (&annotations.upstream_hash_by, annotations.load_balance) {
            (Some(key), _) => {
                let size = NonZeroUsize::new(annotations.upstream_hash_by_subset_size as usize)
                    .or(NonZeroUsize::new(3));
                Balance::Hash {
                    key: key.clone(),
                    subset: if annotations.upstream_hash_by_subset { size } else { None },
                }
            }
            (None, Algorithm::Ewma) => Balance::Latency,
            (None, Algorithm::RoundRobin) => Balance::RoundRobin,
        };
        let affinity = annotations.affinity.map(|_| Box::new(self.affinity()));
        Balancing { balance, affinity, uses_cluster_ip: annotations.service_upstream }
    }

    fn affinity(&self) -> Affinity {
        let annotations = self.annotations;
        // A semicolon would begin an attribute of its own.
        let attribute = |name: &str, value: &str| {
            Template::from(format!("; {name}={}", value.replace(';', "%3B")).as_str())
        };

        let same_site = annotations.session_cookie_samesite.map(|mode| {
            let is_conditional =
                mode == SameSite::None && annotations.session_cookie_conditional_samesite_none;
            let misreaders = if is_conditional { MISREAD_SAME_SITE_NONE.clone() } else { None };
            let condition = misreaders.map(|pattern| {
                !Condition::Matches(Variable::Header("user-agent".into()).into(), pattern)
            });
            (condition, attribute("SameSite", &format!("{mode:?}")))
        });
        let mut attributes = Vec::new();
        if let Some(seconds) = annotations.session_cookie_max_age {
            attributes.push((None, attribute("Max-Age", &seconds.to_string())));
        }
        if let Some(domain) = &annotations.session_cookie_domain {
            attributes.push((None, attribute("Domain", domain)));
        }
        let path = match &annotations.session_cookie_path {
            Some(path) => attribute("Path", path),
            None => template!["; Path=", Variable::RulePath],
        };
        let when_secure =
            if annotations.session_cookie_secure { None } else { Some(Condition::Tls) };
        attributes.extend([
            (None, path),
            (when_secure, "; Secure".into()),
            (None, "; HttpOnly".into()),
        ]);
        attributes.extend(same_site);
        Affinity {
            cookie: annotations.session_cookie_name.clone(),
            salt: String::new(),
            is_persistent: annotations.affinity_mode == AffinityMode::Persistent,
            moves_on_failure: annotations.session_cookie_change_on_failure,
            expires_after: annotations.session_cookie_expires.map(|seconds| seconds.0),
            attributes,
        }
    }

    /// The cookie's path is by default the rule's, which browsers do not read as a pattern.
    pub(crate) fn check_cookie_path(&mut self, ingress: &Ingress) {
        let annotations = self.annotations;
        let has_patterns = annotations.use_regex || annotations.rewrite_target.is_some();
        if annotations.affinity.is_none()
            || annotations.session_cookie_path.is_some()
            || annotations.canary
            || !has_patterns
        {
            return;
        }
        let mut paths = ingress.rules.iter().flat_map(|rule| &rule.paths).map(|path| &path.path);
        if let Some(path) = paths.find(|path| path.contains(|c| r"\+*?()|[]{}^$".contains(c))) {
            let problem =
                format!("the cookie gets the path {path:.80?}, so no browser sends it back");
            let fix = "Set session-cookie-path to a plain path, such as /";
            let finding = Finding::new(Reason::InvalidAnnotation, problem, fix);
            self.note("affinity", finding, Acceptance::Served);
        }
    }
}
