//! Which requests a canary asks for, and which it lets in.

use std::sync::Arc;

use narthex_model::{
    CanaryAccess, CanaryGuards, CanaryRule, Case, Condition, Guard, Pattern, Provenance, Reason,
    SetHeader, Step, Variable,
};

use super::host_tls::HostTls;
use super::own_guards::OwnGuards;
use crate::nginx_lang::headers::is_framing;
use crate::nginx_lang::values::CanaryAffinity;
use crate::nginx_routes::features::{Features, Guarding, RouteBuilder};
use crate::report::{Acceptance, Finding};

pub(crate) struct CanaryClaim {
    pub(crate) rules: Vec<CanaryRule>,
    pub(crate) weight: u32,
    pub(crate) total: u32,
    pub(crate) weight_by: Provenance,
    pub(crate) inherits_affinity: bool,
    pub(crate) access: CanaryAccess,
    /// The access to its paths among `no-auth-locations`.
    pub(crate) access_without_credentials: CanaryAccess,
}

impl RouteBuilder<'_, '_> {
    pub(crate) fn canary(
        &mut self,
        features: &Features,
        own: &OwnGuards,
        tls: &HostTls,
    ) -> Option<CanaryClaim> {
        let annotations = self.annotations;
        if !annotations.canary {
            return None;
        }
        let mut rules = self.header_rules();
        if let Some(name) = &annotations.canary_by_cookie {
            rules.extend(always_or_never(
                Variable::Cookie(name.as_str().into()),
                self.by("canary-by-cookie"),
            ));
        }
        Some(CanaryClaim {
            rules,
            weight: annotations.canary_weight,
            total: annotations.canary_weight_total.max(100),
            weight_by: self.by("canary-weight"),
            inherits_affinity: annotations.affinity_canary_behavior == CanaryAffinity::Sticky,
            access: self.canary_access(&features.guarded, own, tls),
            access_without_credentials: self.canary_access(&features.unguarded, own, tls),
        })
    }

    fn header_rules(&mut self) -> Vec<CanaryRule> {
        let annotations = self.annotations;
        let Some(name) = &annotations.canary_by_header else { return Vec::new() };
        let header = Variable::HeaderLike(name.as_str().into());
        if let Some(value) = &annotations.canary_by_header_value {
            let by = self.by("canary-by-header-value");
            return vec![CanaryRule {
                condition: Condition::equals(header, value),
                takes_request: true,
                by,
            }];
        }
        let Some(source) = &annotations.canary_by_header_pattern else {
            return always_or_never(header, self.by("canary-by-header"));
        };
        let by = self.by("canary-by-header-pattern");
        let is_sent = !Condition::equals(header.clone(), "");
        match Pattern::new(source, Case::Sensitive) {
            Ok(pattern) => {
                let matches = Condition::Matches(header.into(), pattern);
                vec![CanaryRule {
                    condition: Condition::All(vec![is_sent, matches]),
                    takes_request: true,
                    by,
                }]
            }
            Err(error) => {
                let problem = format!(
                    "{source:.80?} is not valid ({error}), so requests with the header {name} go to the main Service"
                );
                let finding =
                    Finding::new(Reason::InvalidAnnotation, problem, "Write a regular expression");
                self.note("canary-by-header-pattern", finding, Acceptance::Served);
                vec![CanaryRule { condition: is_sent, takes_request: false, by }]
            }
        }
    }

    /// The ConfigMap's guards are left to the main Ingress, which may have turned them off.
    fn canary_access(&self, guarding: &Guarding, own: &OwnGuards, tls: &HostTls) -> CanaryAccess {
        let annotations = self.annotations;
        let has_auth_server = annotations.auth_url.is_some();
        let mut access = guarding.access.as_deref().cloned().unwrap_or_default();
        let is_own = |guard: &Guard| match guard {
            Guard::Addresses(_) => false,
            Guard::External(_) => has_auth_server,
            _ => true,
        };
        // Where any one guard suffices, those of the ConfigMap are more ways in, and so they stay.
        let has_own = !own.addresses.is_empty() || access.guards.iter().any(is_own);
        if !(access.any_suffices && has_own) {
            access.guards.retain(is_own);
            if !own.addresses.is_empty() {
                access.guards.insert(0, Guard::Addresses(own.addresses.clone()));
            }
        }
        if let Some(snippet) = &self.snippets.location {
            snippet.shape_canary_access(&mut access);
        }

        let client_auth = tls.clients.as_ref().and_then(|clients| clients.auth.clone());
        if access.is_empty() && client_auth.is_none() {
            return CanaryAccess::Open;
        }
        // Its pods trust these headers, so a client must not be able to supply them.
        let passed_on = annotations.auth_response_headers.0.iter();
        let steps = passed_on
            .filter(|name| !is_framing(name))
            .map(|name| SetHeader::new(name, Variable::AuthHeader(name.as_str().into())))
            .map(Step::SetHeader)
            .collect();
        let steps = vec![Step::By(self.by("auth-response-headers"), steps)];
        CanaryAccess::Guarded(Arc::new(CanaryGuards { client_auth, access, steps }))
    }
}

fn always_or_never(value: Variable, by: Provenance) -> Vec<CanaryRule> {
    let rule = |word, takes_request| CanaryRule {
        condition: Condition::equals(value.clone(), word),
        takes_request,
        by: by.clone(),
    };
    vec![rule("always", true), rule("never", false)]
}
