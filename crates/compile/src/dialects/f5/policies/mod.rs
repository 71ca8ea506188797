//! Policies, and what they add to the level that names them.

mod auth_server;
mod cache;
mod cors;
mod credentials;
mod limits;
mod mutual_tls;

use std::rc::Rc;
use std::sync::Arc;

use ipnet::IpNet;
use narthex_model::{
    AddressList, AddressRule, BackendTls, ClientAuth, Condition, FieldPath, Guard, LocalCall,
    ObjectKind, ObjectName, Oidc, Provenance, Reason, ResponseStep, field,
};

pub(super) use self::credentials::TokenFields;
use self::limits::Limit;
pub(super) use self::limits::RateFields;
use super::builder::Builder;
use super::claims::Claim;
use super::keys::NO_APP_PROTECT;
use super::server::{Guarded, Level, hsts};
use crate::nginx_lang::snippets::block::Scope;
use crate::nginx_lang::values::Networks;
use crate::objects::f5::{AccessControl, Hsts, PolicySpec};
use crate::report::{Finding, create_or_choose};

/// What one Policy comes to.
#[derive(Clone)]
pub(super) enum Applied {
    Allow(AddressList),
    Deny(AddressList),
    Limit(Limit),
    Password(Guard),
    Token(Guard),
    ApiKey(Guard),
    SignIn(Arc<Oidc>, Provenance),
    AuthServer(Guarded<LocalCall>),
    Clients(ClientAuth),
    Pods(Arc<BackendTls>),
    Cors(Arc<[ResponseStep]>),
    Hsts(ResponseStep),
    Cache(Box<Scope>),
    Nothing,
}

/// What can be settled only once all the Policies of a level are known.
#[derive(Default)]
struct Lists {
    allowed: Vec<AddressList>,
    denied: Vec<AddressList>,
    limits: Vec<Limit>,
}

impl Builder<'_> {
    /// `has_tls` is given for a whole server, and not for a location.
    pub(super) fn with_policies(
        &mut self,
        named: &[(ObjectName, FieldPath)],
        has_tls: Option<bool>,
    ) -> Level {
        let mut level = Level::default();
        let mut lists = Lists::default();
        for (name, field) in named {
            let applied = self.policy(name);
            let outcome = match &*applied {
                Ok(applied) if !self.affords(applied, field) => return level,
                Ok(applied) => add(applied.clone(), has_tls, &mut level, &mut lists),
                Err(finding) => Err(finding.clone()),
            };
            match outcome {
                Ok(true) => {}
                Ok(false) => {
                    let problem = format!(
                        "an earlier Policy is of the same kind as {name}, so this one has no effect"
                    );
                    self.warn(
                        field,
                        Finding::new(Reason::InvalidPolicy, problem, "Name only one of them"),
                    );
                }
                Err(finding) => self.break_level(&mut level, field, finding),
            }
        }
        if let ([_, ..], [_, ..], [(_, field), ..]) = (&*lists.allowed, &*lists.denied, named) {
            let problem = "a Policy with allow overrides those with deny, so they have no effect";
            self.warn(
                field,
                Finding::new(
                    Reason::InvalidPolicy,
                    problem,
                    "Leave their ranges out of allow instead",
                ),
            );
        }
        lists.settle(&mut level.scope);
        level
    }

    /// For a guard that cannot be applied.
    pub(super) fn break_level(&mut self, level: &mut Level, field: &FieldPath, finding: Finding) {
        level.is_broken = true;
        self.warn(field, finding.so("the requests that it covers get 500").refusing(true));
    }

    fn affords(&mut self, applied: &Applied, field: &FieldPath) -> bool {
        let (Applied::Allow(list) | Applied::Deny(list)) = applied else { return true };
        self.spend(field, size_of_val(&*list.rules), "Name it once, for the whole host")
    }

    /// What is wrong with a Policy is reported on it. The error is for those that name it.
    pub(super) fn policy(&mut self, name: &ObjectName) -> Rc<Result<Applied, Finding>> {
        if let Some(known) = self.policies.get(name) {
            return known.clone();
        }
        let applied = Rc::new(self.read_policy(name));
        self.policies.insert(name.clone(), applied.clone());
        applied
    }

    fn read_policy(&mut self, name: &ObjectName) -> Result<Applied, Finding> {
        let context = self.context;
        let object = ObjectKind::POLICY.named(name.clone());
        let found = context.store.policies.get(name, context.reads);
        let Some((found, claim)) = found.zip(Claim::of_resource(&object, context)) else {
            let others = context.store.policies.names_in(name.namespace(), context.reads);
            let fix = create_or_choose(name.name(), others.filter(|other| *other != name.name()));
            return Err(Finding::new(
                Reason::PolicyNotFound,
                format!("there is no Policy {name} of this class"),
                fix,
            ));
        };
        let first = self.diagnoses.len();
        let applied = self.within(&claim, |builder| builder.kind_of(&found.spec));
        match self.diagnoses[first..].iter().find(|diagnosis| diagnosis.refuses()) {
            Some(fault) => {
                let problem =
                    format!("Policy {name} cannot be applied, because of its {}", fault.field);
                Err(Finding::new(fault.reason, problem, &fault.fix))
            }
            None => applied.ok_or_else(|| {
                Finding::new(
                    Reason::InvalidPolicy,
                    format!("Policy {name} cannot be applied"),
                    "Mend it",
                )
            }),
        }
    }

    /// `None` comes with a rejection.
    fn kind_of(&mut self, spec: &PolicySpec) -> Option<Applied> {
        let mut kinds = Vec::new();
        kinds.extend(spec.access_control.as_ref().map(|it| self.access_control(it)));
        kinds.extend(spec.rate_limit.as_ref().map(|it| self.limit_policy(it)));
        kinds.extend(spec.basic_auth.as_ref().map(|it| self.password_policy(it)));
        kinds.extend(spec.jwt.as_ref().map(|it| self.token_policy(it)));
        kinds.extend(spec.api_key.as_ref().map(|it| self.api_key_policy(it)));
        kinds.extend(spec.oidc.as_ref().map(|it| self.sign_in_policy(it)));
        kinds.extend(spec.external_auth.as_ref().map(|it| self.auth_server_policy(it)));
        kinds.extend(spec.ingress_mtls.as_ref().map(|it| self.clients_policy(it)));
        kinds.extend(spec.egress_mtls.as_ref().map(|it| self.pods_policy(it)));
        kinds.extend(spec.cors.as_ref().map(|it| self.cors_policy(it)));
        kinds.extend(spec.hsts.as_ref().map(|it| self.hsts_policy(it)));
        kinds.extend(spec.cache.as_ref().map(|it| self.cache_policy(it)));
        if let Some(waf) = &spec.waf {
            if waf.enable {
                self.unenforceable(&field!(spec.waf), "waf", NO_APP_PROTECT);
            }
            kinds.push(Some(Applied::Nothing));
        }
        if kinds.len() != 1 {
            let problem = format!("it has {} of the kinds that narthex knows", kinds.len());
            self.invalid(&field!(spec), problem, "Give it exactly one, such as accessControl");
        }
        kinds.pop()?
    }

    /// Rejects the Policy, unless this has worked.
    fn or_reject<T>(&mut self, field: &FieldPath, outcome: Result<T, Finding>) -> Option<T> {
        outcome.map_err(|finding| self.reject(field, finding)).ok()
    }

    fn access_control(&mut self, AccessControl { allow, deny }: &AccessControl) -> Option<Applied> {
        let (field, ranges) = match (allow, deny) {
            (Some(ranges), None) => (field!(spec.accessControl.allow), ranges),
            (None, Some(ranges)) => (field!(spec.accessControl.deny), ranges),
            _ => {
                self.invalid(
                    &field!(spec.accessControl),
                    "it has both allow and deny, or neither",
                    "Give it one of them",
                );
                return None;
            }
        };
        let Networks(ranges) = self.required(&field, &ranges.join(","))?;
        let list = |rule: fn(IpNet) -> AddressRule| AddressList {
            rules: ranges.into_iter().map(rule).collect(),
            by: self.by(&field),
        };
        Some(if allow.is_some() {
            Applied::Allow(list(AddressRule::Allow))
        } else {
            Applied::Deny(list(AddressRule::Deny))
        })
    }

    fn hsts_policy(&mut self, spec: &Hsts) -> Option<Applied> {
        let seconds = spec.max_age.map(|it| it.to_string()).unwrap_or_default();
        let seconds: u64 = self.required(&field!(spec.hsts.maxAge), &seconds)?;
        let subdomains = if spec.include_sub_domains { "; includeSubDomains" } else { "" };
        let preload = if spec.preload { "; preload" } else { "" };
        Some(Applied::Hsts(hsts(
            &format!("max-age={seconds}{subdomains}{preload}"),
            spec.behind_proxy,
        )))
    }
}

/// Returns `false` if the level has one of its kind already.
fn add(
    applied: Applied,
    has_tls: Option<bool>,
    level: &mut Level,
    lists: &mut Lists,
) -> Result<bool, Finding> {
    let misplaced =
        |problem: &str, fix: &str| Err(Finding::new(Reason::InvalidPolicy, problem, fix));
    match applied {
        Applied::Clients(_) | Applied::Hsts(_) if has_tls.is_none() => {
            return misplaced(
                "its Policy is for a whole host",
                "Name it on the master, or in the VirtualServer's spec.policies",
            );
        }
        Applied::Clients(_) if has_tls == Some(false) => {
            return misplaced(
                "its Policy asks for client certificates, and the host has no TLS",
                "Give the host a certificate",
            );
        }
        Applied::Allow(list) => lists.allowed.push(list),
        Applied::Deny(list) => lists.denied.push(list),
        Applied::Limit(limit) => lists.limits.push(limit),
        Applied::Password(guard) => return Ok(fill(&mut level.password, guard)),
        Applied::Token(guard) => return Ok(fill(&mut level.token, Guarded { guard, page: None })),
        Applied::ApiKey(guard) => return Ok(fill(&mut level.api_key, guard)),
        Applied::SignIn(oidc, by) => return Ok(fill(&mut level.sign_in, (oidc, by))),
        Applied::Clients(auth) => return Ok(fill(&mut level.client_auth, auth)),
        Applied::Pods(tls) => return Ok(fill(&mut level.backend_tls, tls)),
        Applied::Cors(steps) => return Ok(fill(&mut level.cors, steps)),
        Applied::AuthServer(Guarded { guard, page }) => {
            fill(&mut level.scope.auth_location, guard);
            return Ok(fill(&mut level.auth_server, Guarded { guard: (), page }));
        }
        Applied::Hsts(step) => {
            level
                .scope
                .response_edits
                .extend([ResponseStep::Remove("Strict-Transport-Security".into()), step]);
        }
        Applied::Cache(_) if level.scope.cache_zone.is_some() => return Ok(false),
        Applied::Cache(scope) => level.scope = level.scope.and(&scope),
        Applied::Nothing => {}
    }
    Ok(true)
}

/// Returns whether the place was free.
fn fill<T>(place: &mut Option<T>, value: T) -> bool {
    let is_free = place.is_none();
    place.get_or_insert(value);
    is_free
}

impl Lists {
    fn settle(self, scope: &mut Scope) {
        let (mut lists, rest): (_, fn(IpNet) -> AddressRule) = if self.allowed.is_empty() {
            (self.denied, AddressRule::Allow)
        } else {
            (self.allowed, AddressRule::Deny)
        };
        if let Some(last) = lists.last_mut() {
            last.rules
                .extend([IpNet::V4(Default::default()), IpNet::V6(Default::default())].map(rest));
        }
        scope.addresses = lists;

        let conditions =
            Vec::from_iter(self.limits.iter().filter_map(|limit| limit.condition.clone()));
        scope.rate_status = self.limits.first().map(|first| first.limits.rate_status);
        for Limit { mut limits, condition, is_default } in self.limits {
            // The default also takes the requests that no other condition does.
            let meets_any = || Condition::Any(conditions.clone());
            limits.exempt = match condition {
                Some(own) if is_default => Some(Condition::All(vec![!own, meets_any()])),
                Some(own) => Some(!own),
                None => None,
            };
            scope.rate_limits.push(limits);
        }
    }
}
