//! What a snippet means, before it is known what surrounds it.

use std::sync::Arc;
use std::time::Duration;

use http::{Method, StatusCode};
use ipnet::IpNet;
use narthex_model::{
    AddressList, Assignment, Condition, CookieFlags, ErrorRoute, HeadLimits, HeaderNames, Limits,
    LocalCall, Pass, PathMatch, Provenance, ResponseStep, Retry, Route, SetHeader, Step, Template,
    TlsPolicy,
};

use super::directives::Summary;
use super::script::Run;
use super::size::Footprint;
use crate::nginx_lang::modsecurity::FirewallScope;
use crate::nginx_lang::values::{Buffers, Ciphers, Groups, TlsVersions};

/// Every connection may hold this much for a head, whichever host it is for.
const MAX_HEAD: usize = 1 << 20;

/// A snippet, or a block in one.
#[derive(Clone, Default)]
pub(crate) struct Block {
    /// Only a whole snippet has these three.
    pub(crate) source: Arc<str>,
    pub(crate) summary: Summary,
    pub(crate) size: Footprint,
    /// The directives that run in the order in which they stand. None is inherited.
    pub(crate) script: Vec<Statement>,
    pub(crate) scope: Scope,
    pub(crate) locations: Vec<Location>,
    pub(crate) named: Vec<(Box<str>, Block)>,
    /// `limit_except`: the requests that it is for, and their scope.
    pub(crate) exception: Option<(Condition, Box<Scope>, Provenance)>,
    /// It has a directive that guards or steers traffic and cannot be honoured.
    pub(crate) refuses: bool,
}

#[derive(Clone)]
pub(crate) enum Statement {
    Do(Step),
    Text(StatusCode, Template),
    Redirect(StatusCode, Template),
    When(Condition, Vec<Statement>),
    /// If it holds, its scope replaces that of any earlier one.
    If(Condition, Box<Block>, Provenance),
    /// What one directive other than `if` comes to.
    By(Provenance, Vec<Statement>),
    Run(Arc<Run>),
}

#[derive(Clone)]
pub(crate) struct Location {
    pub(crate) path: PathMatch,
    /// `^~`: where it is the longest prefix, the patterns beside it are not tried.
    pub(crate) shuts_out_patterns: bool,
    /// It keeps some clients out, or may.
    pub(crate) guards: bool,
    pub(crate) block: Block,
}

#[derive(Clone)]
pub(crate) enum ErrorPage {
    /// The ConfigMap's `custom-http-errors`.
    Global,
    Ready(ErrorRoute),
    Redirect {
        statuses: Vec<StatusCode>,
        status: StatusCode,
        url: Template,
        by: Provenance,
    },
}

/// `proxy_pass` or `grpc_pass`.
#[derive(Clone)]
pub(crate) struct OwnPass {
    pub(crate) pass: Arc<Pass>,
    pub(crate) is_grpc: bool,
    /// What `proxy_redirect default` replaces, and with what. A URL with variables has none.
    pub(crate) relocation: Option<(Template, Template)>,
}

/// A directive that restates a setting of the route.
#[derive(Clone)]
pub(crate) struct Change {
    /// ingress-nginx sets it in every path's location, so an outer one does not reach there.
    pub(crate) is_set_for_paths: bool,
    pub(crate) apply: Arc<dyn Fn(&mut Route) + Send + Sync>,
}

/// Declares [`Scope`], whose fields are grouped by how they are inherited.
macro_rules! scope {
    (
        hiding { $($(#[$a:meta])* $hiding:ident: $hiding_type:ty,)* }
        adding { $($(#[$b:meta])* $adding:ident: $adding_type:ty,)* }
        single { $($(#[$c:meta])* $single:ident: $single_type:ty,)* }
    ) => {
        /// The directives whose order among others does not matter.
        #[derive(Clone, Default)]
        pub(crate) struct Scope {
            $($(#[$a])* pub(crate) $hiding: Vec<$hiding_type>,)*
            $($(#[$b])* pub(crate) $adding: Vec<$adding_type>,)*
            $($(#[$c])* pub(crate) $single: Option<$single_type>,)*
            pub(crate) firewall: FirewallScope,
        }

        impl Scope {
            /// This scope with more directives on the same level.
            pub(crate) fn and(&self, more: &Self) -> Self {
                Self {
                    $($hiding: [&self.$hiding[..], &more.$hiding].concat(),)*
                    firewall: self.firewall.before(&more.firewall),
                    ..more.within(self)
                }
            }

            /// This scope with what it inherits from the level around it.
            pub(crate) fn within(&self, outer: &Self) -> Self {
                Self {
                    $($hiding: if self.$hiding.is_empty() { outer } else { self }.$hiding.clone(),)*
                    $($adding: [&outer.$adding[..], &self.$adding].concat(),)*
                    $($single: self.$single.as_ref().or(outer.$single.as_ref()).cloned(),)*
                    firewall: self.firewall.before(&outer.firewall),
                }
            }

            pub(crate) fn is_empty(&self) -> bool {
                $(self.$hiding.is_empty() &&)* $(self.$adding.is_empty() &&)* $(self.$single.is_none() &&)* self.firewall.is_empty()
            }
        }
    };
}

scope! {
    // One directive of the kind hides all those of outer levels.
    hiding {
        addresses: AddressList,
        rate_limits: Limits,
        connection_limits: Limits,
        trusted_proxies: IpNet,
        error_pages: ErrorPage,
        auth_values: Assignment,
        proxy_headers: SetHeader,
        grpc_headers: SetHeader,
        hidden_headers: Box<str>,
        passed_headers: Box<str>,
        added_headers: ResponseStep,
        substitutions: (Template, Template),
        /// In these two, `None` is `off`.
        cookie_flags: Option<CookieFlags>,
        mirrors: Option<LocalCall>,
        ignored_headers: &'static str,
        cache_lifetimes: (Option<StatusCode>, Duration),
        cache_bypass: Template,
        cache_skip: Template,
    }
    // Those of outer levels run first.
    adding {
        request_edits: Step,
        response_edits: ResponseStep,
        changes: Change,
    }
    single {
        internal: Provenance,
        rate_status: StatusCode,
        connection_status: StatusCode,
        any_guard_suffices: bool,
        asks_for_password: bool,
        asks_auth_server: bool,
        auth_location: LocalCall,
        /// No other location inherits it.
        pass: OwnPass,
        /// The pass for a location that has none, and whose script names another backend.
        backend_naming: Arc<Pass>,
        relocates_by_default: bool,
        mirrors_body: bool,
        passes_body: bool,
        passes_upgrade: bool,
        buffers_responses: bool,
        /// `None` is `off`.
        cache_zone: Option<(Template, Provenance)>,
        /// A directive that keeps responses apart, or out of the cache, cannot be honoured.
        is_cache_unsafe: bool,
        cache_key: Template,
        cache_methods: Vec<Method>,
        cache_converts_head: bool,
        cache_min_uses: u32,
        locks_cache: bool,
        cache_lock_timeout: Duration,
        cache_lock_age: Duration,
        /// The failures, and whether an update is among the cases too.
        stale_cases: (Retry, bool),
        updates_in_background: bool,
        revalidates: bool,
        max_range_offset: u64,
        rate: Template,
        rate_after: Template,
        /// Its script sets `$limit_rate`.
        sets_rate: bool,
        send_timeout: Duration,
        uses_chunks: bool,
        outlasts_client: bool,
        /// `None` is `off`.
        charset: Option<Template>,
        charset_types: Vec<String>,
        tls_versions: TlsVersions,
        ciphers: Ciphers,
        groups: Groups,
        prefers_own_ciphers: bool,
        /// `None` is the PROXY protocol.
        address_header: Option<String>,
        is_address_recursive: bool,
        default_type: String,
        expiry: Vec<ResponseStep>,
        redirects_are_absolute: bool,
        redirects_name_port: bool,
        uses_gzip: bool,
        gzip_level: u32,
        gzip_min_length: u64,
        gzip_types: Vec<String>,
        substitutes_once: bool,
        substituted_types: Vec<String>,
        substitution_keeps_validators: bool,
        tls_name: Template,
        sends_tls_name: bool,
        header_buffers: Buffers,
        first_header_buffer: usize,
        allows_underscores: bool,
        drops_invalid_headers: bool,
    }
}

impl Block {
    /// Joins two snippets as if the second followed the first.
    pub(crate) fn join(first: Option<&Arc<Self>>, second: Option<&Arc<Self>>) -> Option<Arc<Self>> {
        let (Some(first), Some(second)) = (first, second) else { return first.or(second).cloned() };
        Some(Arc::new(Self {
            script: [&first.script[..], &second.script].concat(),
            scope: first.scope.and(&second.scope),
            locations: [&first.locations[..], &second.locations].concat(),
            named: [&first.named[..], &second.named].concat(),
            exception: first.exception.as_ref().or(second.exception.as_ref()).cloned(),
            refuses: first.refuses || second.refuses,
            ..Self::default()
        }))
    }

    /// Whether its first directive that runs answers every request.
    pub(crate) fn always_answers(&self) -> bool {
        let first = match self.script.first() {
            Some(Statement::Run(run)) => run.statements.first(),
            first => first,
        };
        let Some(Statement::By(_, statements)) = first else { return false };
        matches!(
            statements.first(),
            Some(
                Statement::Text(..)
                    | Statement::Redirect(..)
                    | Statement::Do(Step::Reply(_) | Step::HangUp(_))
            )
        )
    }

    /// Whether it has a guard that a canary cannot apply, having no route of its own.
    pub(crate) fn needs_own_route(&self) -> bool {
        self.summary.guards_by_steps || (self.refuses && self.summary.guards())
    }
}

impl Statement {
    /// Whether it is an `if` that has more than a script.
    pub(crate) fn has_settings(&self) -> bool {
        matches!(self, Self::If(_, inner, _) if !inner.scope.is_empty())
    }
}

impl Scope {
    /// The scope of a location that stands in `outer`.
    pub(crate) fn of_location(&self, outer: &Self) -> Self {
        Self { pass: self.pass.clone(), ..self.within(outer) }
    }

    /// Takes over what the script of an `if` has asked for, as variables outlast their `if`.
    pub(crate) fn take_from_script(&mut self, inner: &mut Self) {
        self.backend_naming = inner.backend_naming.take().or(self.backend_naming.take());
        self.sets_rate = inner.sets_rate.take().or(self.sets_rate);
    }

    pub(crate) fn head_limits(&self) -> HeadLimits {
        let buffers = self.header_buffers.unwrap_or_default();
        let first = self.first_header_buffer.unwrap_or_default();
        let size = buffers.size.saturating_mul(buffers.count).saturating_add(first);
        HeadLimits {
            max_line: buffers.size.max(first).min(MAX_HEAD),
            max_size: size.min(MAX_HEAD),
            names: self.header_names(),
        }
    }

    /// What it makes of the policy that a host would have without it.
    pub(crate) fn tls_policy(&self, plain: &TlsPolicy) -> TlsPolicy {
        TlsPolicy {
            allows_tls12: self.tls_versions.map_or(plain.allows_tls12, |versions| versions.tls12),
            allows_tls13: self.tls_versions.map_or(plain.allows_tls13, |versions| versions.tls13),
            ciphers: self.ciphers.as_ref().map_or(&plain.ciphers, |ciphers| &ciphers.0).clone(),
            groups: self.groups.as_ref().map_or(&plain.groups, |groups| &groups.0).clone(),
            prefers_own_order: self.prefers_own_ciphers.unwrap_or(plain.prefers_own_order),
        }
    }

    fn header_names(&self) -> HeaderNames {
        match (self.drops_invalid_headers, self.allows_underscores) {
            (Some(false), _) => HeaderNames::Any,
            (_, Some(true)) => HeaderNames::UnderscoresToo,
            _ => HeaderNames::LettersDigitsDashes,
        }
    }
}
