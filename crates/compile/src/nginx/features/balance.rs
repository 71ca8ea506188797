//! What an Ingress asks of the backends that it names.

use std::num::NonZeroUsize;
use std::sync::LazyLock;

use narthex_model::{Affinity, Balance, Case, Condition, Pattern, Template, Variable, template};

use super::Builder;
use crate::nginx::tables::{AffinityMode, Algorithm, CanaryAffinity, SameSite};

/// Browsers that take `SameSite=None` for `Strict`, or drop the cookie.
static MISREAD_SAME_SITE_NONE: LazyLock<Option<Pattern>> = LazyLock::new(|| {
    let old_safari = "^(?!.*Chrome)(?=.*Macintosh)(?=.*Safari).*Intel Mac OS X 10_14";
    Pattern::new(
        &format!("Chrome/[456]|CPU iPhone OS 12|iPad; CPU OS 12|{old_safari}"),
        Case::Sensitive,
    )
    .ok()
});

pub(crate) struct Balancing {
    pub(crate) balance: Balance,
    /// Its salt is still to be put in.
    pub(crate) affinity: Option<Box<Affinity>>,
    pub(crate) uses_cluster_ip: bool,
}

pub(crate) struct CanaryClaim {
    pub(crate) rules: Vec<(Condition, bool)>,
    pub(crate) weight: u32,
    pub(crate) total: u32,
    pub(crate) inherits_affinity: bool,
}

impl Builder<'_, '_> {
    pub(crate) fn balancing(&self) -> Balancing {
        let annotations = self.annotations;
        let balance = match (&annotations.upstream_hash_by, annotations.load_balance) {
            (Some(key), _) => {
                let size = NonZeroUsize::new(annotations.upstream_hash_by_subset_size as usize)
                    .or(NonZeroUsize::new(3));
                Balance::Hash {
                    key: key.clone(),
                    subset: size.filter(|_| annotations.upstream_hash_by_subset),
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
        let path = annotations.session_cookie_path.as_ref();
        let same_site = annotations.session_cookie_samesite.map(|mode| {
            let is_conditional =
                mode == SameSite::None && annotations.session_cookie_conditional_samesite_none;
            let misreaders = MISREAD_SAME_SITE_NONE.clone().filter(|_| is_conditional);
            let condition = misreaders.map(|pattern| {
                !Condition::Matches(Variable::Header("user-agent".into()).into(), pattern)
            });
            (condition, attribute("SameSite", &format!("{mode:?}")))
        });
        let attributes = [
            annotations
                .session_cookie_max_age
                .map(|seconds| (None, attribute("Max-Age", &seconds.to_string()))),
            annotations
                .session_cookie_domain
                .as_ref()
                .map(|domain| (None, attribute("Domain", domain))),
            Some((
                None,
                path.map_or(template!["; Path=", Variable::RulePath], |path| {
                    attribute("Path", path)
                }),
            )),
            Some((
                (!annotations.session_cookie_secure).then_some(Condition::Tls),
                "; Secure".into(),
            )),
            Some((None, "; HttpOnly".into())),
            same_site,
        ];
        Affinity {
            cookie: annotations.session_cookie_name.clone(),
            salt: String::new(),
            is_persistent: annotations.affinity_mode == AffinityMode::Persistent,
            moves_on_failure: annotations.session_cookie_change_on_failure,
            expires_after: annotations.session_cookie_expires.map(|seconds| seconds.0),
            attributes: attributes.into_iter().flatten().collect(),
        }
    }

    pub(crate) fn canary(&self) -> Option<CanaryClaim> {
        let annotations = self.annotations;
        let always_or_never = |value: Variable| {
            vec![
                (Condition::equals(value.clone(), "always"), true),
                (Condition::equals(value, "never"), false),
            ]
        };
        let by_header = annotations.canary_by_header.as_ref().map(|name| {
            let header = Variable::HeaderLike(name.as_str().into());
            match (&annotations.canary_by_header_value, &annotations.canary_by_header_pattern) {
                (Some(value), _) => vec![(Condition::equals(header, value), true)],
                (None, Some(pattern)) => {
                    let is_sent = !Condition::equals(header.clone(), "");
                    vec![(
                        Condition::All(vec![
                            is_sent,
                            Condition::Matches(header.into(), pattern.clone()),
                        ]),
                        true,
                    )]
                }
                (None, None) => always_or_never(header),
            }
        });
        let by_cookie = annotations
            .canary_by_cookie
            .as_ref()
            .map(|name| always_or_never(Variable::Cookie(name.as_str().into())));
        annotations.canary.then(|| CanaryClaim {
            rules: by_header.into_iter().chain(by_cookie).flatten().collect(),
            weight: annotations.canary_weight,
            total: annotations.canary_weight_total.max(100),
            inherits_affinity: annotations.affinity_canary_behavior == CanaryAffinity::Sticky,
        })
    }
}
