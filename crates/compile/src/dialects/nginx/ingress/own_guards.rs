//! The guards that an Ingress itself asks for, apart from the ConfigMap's. Passthrough and canaries
//! go by these, as neither has a route of its own.

use narthex_model::{AddressList, Reason};

use crate::incremental::Input;
use crate::nginx_lang::values::Satisfy;
use crate::nginx_routes::features::RouteBuilder;
use crate::nginx_routes::features::sign_in::is_for_sign_in;
use crate::objects::Ingress;
use crate::report::{Acceptance, Finding};
use crate::shared::OWN_PREFIX;

pub(crate) struct OwnGuards {
    /// It is equal for two Ingresses of which one has copied the other's guards.
    pub(crate) id: Input,
    pub(crate) addresses: Vec<AddressList>,
    /// The annotations with a guard that cannot judge a bare connection, unless they are waived.
    pub(crate) needing_requests: Vec<&'static str>,
}

impl RouteBuilder<'_, '_> {
    pub(crate) fn own_guards(&mut self, ingress: &Ingress, signs_in: bool) -> OwnGuards {
        let annotations = self.annotations;
        let is_given = |key| self.is_given(ingress, key);
        let has_allow_list =
            is_given("allowlist-source-range") || is_given("whitelist-source-range");
        let has_deny_list = is_given("denylist-source-range");
        let denied = if has_deny_list { self.deny_list() } else { None };
        let allowed = if has_allow_list { self.allow_list() } else { None };
        let addresses = denied.into_iter().chain(allowed).collect();

        let list_suffices = has_allow_list && annotations.satisfy == Some(Satisfy::Any);
        let snippet = self.snippets.location.as_ref().map(|block| &block.summary);
        let guards = [
            ("auth-type", annotations.auth_type.is_some() && !list_suffices),
            ("auth-url", annotations.auth_url.is_some() && !list_suffices),
            ("oidc-issuer", signs_in && !list_suffices),
            ("global-rate-limit", self.global_limit().is_some()),
            ("limit-rps", annotations.limit_rps > 0),
            ("limit-rpm", annotations.limit_rpm > 0),
            ("limit-connections", annotations.limit_connections > 0),
            ("enable-modsecurity", self.snippets.guarding_firewall().is_some()),
            ("configuration-snippet", snippet.is_some_and(|snippet| snippet.guards_anything())),
        ];
        let needing_requests = guards
            .into_iter()
            .filter(|(key, is_set)| *is_set && !self.context.options.exempts(key, Some(self.name)))
            .map(|(key, _)| key)
            .collect();

        let prefix = self.context.options.annotation("");
        let written = ingress.annotations.iter().filter(|(name, _)| {
            name.strip_prefix(&prefix).is_some_and(bears_on_access)
                || name.strip_prefix(OWN_PREFIX).is_some_and(is_for_sign_in)
        });
        let id = Input::of((
            self.name.namespace(),
            Vec::from_iter(written),
            snippet.and_then(|snippet| snippet.id),
        ));
        if annotations.ssl_passthrough && self.context.options.enable_ssl_passthrough {
            self.report_defaults_that_miss_passthrough(has_allow_list, has_deny_list);
        }
        OwnGuards { id, addresses, needing_requests }
    }

    /// Whether the Ingress has this annotation, valid or not.
    pub(super) fn is_given(&self, ingress: &Ingress, key: &str) -> bool {
        let text = ingress.annotation(&self.context.options.annotation(key));
        text.is_some_and(|text| !text.trim().is_empty())
    }

    fn report_defaults_that_miss_passthrough(&mut self, has_allow_list: bool, has_deny_list: bool) {
        let values = &self.settings.values;
        let defaults = &values.annotations;
        let config = &values.config;
        let asks_global_server =
            self.annotations.enable_global_auth && self.annotations.auth_url.is_none();
        let keys = [
            (
                "whitelist-source-range",
                !has_allow_list && !defaults.whitelist_source_range.0.is_empty(),
            ),
            (
                "denylist-source-range",
                !has_deny_list && !defaults.denylist_source_range.0.is_empty(),
            ),
            ("block-cidrs", !has_allow_list && !has_deny_list && !config.block_cidrs.0.is_empty()),
            ("block-user-agents", !config.block_user_agents.is_empty()),
            ("block-referers", !config.block_referers.is_empty()),
            ("global-auth-url", asks_global_server && values.global_auth.auth_url.is_some()),
            ("enable-modsecurity", self.settings.snippets.guarding_firewall().is_some()),
            ("snippets", self.settings.snippets.guard_anything()),
        ];
        let missed = Vec::from_iter(keys.iter().filter(|(_, is_set)| *is_set).map(|(key, _)| *key));
        if !missed.is_empty() {
            let problem = format!(
                "the ConfigMap's guards ({}) are for paths, so connections that are passed through do not meet them",
                missed.join(", ")
            );
            let fix = if has_allow_list {
                "Have its pods guard themselves, unless its list of addresses is enough"
            } else {
                "Give this Ingress an allowlist-source-range, or have its pods guard themselves"
            };
            let finding = Finding::new(Reason::UnsupportedAnnotation, problem, fix);
            self.note("ssl-passthrough", finding, Acceptance::Served);
        }
    }
}

fn bears_on_access(key: &str) -> bool {
    key.starts_with("auth-")
        || key.starts_with("limit-")
        || key.starts_with("global-rate-limit")
        || key.ends_with("-source-range")
        || matches!(key, "satisfy" | "enable-global-auth")
}
