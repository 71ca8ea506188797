//! Address lists, rate limits and passwords.

use std::sync::Arc;

use ipnet::IpNet;
use narthex_model::{Access, AddressRule, Condition, Guard, Limits, Rate, Reason, Users};

use super::RouteBuilder;
use crate::nginx_lang::annotations::Annotations;
use crate::nginx_lang::values::{AuthType, Networks, Satisfy, UserFormat};
use crate::objects::Secret;
use crate::report::Finding;

impl RouteBuilder<'_, '_> {
    /// The limits and the address lists, and then `credentials`.
    pub(crate) fn access(&self, credentials: Vec<Guard>) -> Option<Arc<Access>> {
        let guards: Vec<_> = self.address_guard().into_iter().chain(credentials).collect();
        let limits = self.limits();
        let any_suffices = self.annotations.satisfy == Some(Satisfy::Any);
        if limits.is_none() && guards.is_empty() {
            return None;
        }
        Some(Arc::new(Access { limits, more_limits: Vec::new(), guards, any_suffices }))
    }

    pub(crate) fn has_own_addresses(&self) -> bool {
        let Annotations {
            allowlist_source_range: newer,
            whitelist_source_range: older,
            denylist_source_range: denied,
            ..
        } = self.annotations;
        [newer, older, denied].iter().any(|list| !list.0.is_empty())
    }

    fn address_guard(&self) -> Option<Guard> {
        let annotations = self.annotations;
        let allowed =
            newer_name(&annotations.allowlist_source_range, &annotations.whitelist_source_range);
        let mut denied = &annotations.denylist_source_range.0;
        // In nginx a location's own rules hide those of the whole server.
        if !self.has_own_addresses() {
            denied = &self.settings.values.config.block_cidrs.0;
        }
        let rules = address_rules(allowed, denied);
        if rules.is_empty() { None } else { Some(Guard::Addresses(rules)) }
    }

    fn limits(&self) -> Option<Limits> {
        let annotations = self.annotations;
        let config = &self.settings.values.config;
        let rate = |(limit, seconds): (u32, f64)| Rate {
            per_second: f64::from(limit) / seconds,
            burst: f64::from(limit) * f64::from(annotations.limit_burst_multiplier),
        };
        let rates = [(annotations.limit_rps, 1.0), (annotations.limit_rpm, 60.0)];
        let rates: Vec<_> = rates.into_iter().filter(|(limit, _)| *limit > 0).map(rate).collect();
        let max_in_flight = Some(annotations.limit_connections).filter(|&limit| limit > 0);
        let exempt = newer_name(&annotations.limit_allowlist, &annotations.limit_whitelist);
        if rates.is_empty() && max_in_flight.is_none() {
            return None;
        }
        Some(Limits {
            zone: self.name.to_string(),
            key: config.limit_conn_zone_variable.clone(),
            exempt: if exempt.is_empty() {
                None
            } else {
                Some(Condition::ClientIn(exempt.to_vec()))
            },
            rates,
            rate_status: config.limit_req_status_code.0,
            max_in_flight,
            in_flight_status: config.limit_conn_status_code.0,
        })
    }

    pub(crate) fn password_guard(&mut self) -> Option<Guard> {
        let kind = self.annotations.auth_type?;
        let users =
            Arc::new(self.users(kind).map_err(|finding| self.refuse("auth-secret", finding)).ok()?);
        let realm = self.annotations.auth_realm.clone();
        Some(match kind {
            AuthType::Basic => Guard::Basic { realm, users },
            AuthType::Digest => Guard::Digest { realm, users },
        })
    }

    fn users(&self, kind: AuthType) -> Result<Users, Finding> {
        let annotations = self.annotations;
        let unnamed = || {
            Finding::new(
                Reason::InvalidAnnotation,
                "auth-type has no Secret to go by",
                "Name the Secret with the users",
            )
        };
        let (name, secret) = self.secret(annotations.auth_secret.as_ref().ok_or_else(unnamed)?)?;
        let file = password_file(secret, annotations.auth_secret_type).ok_or_else(|| {
            let fix = "Put an htpasswd file under that key, or set auth-secret-type: auth-map";
            Finding::new(Reason::InvalidSecret, format!("Secret {name} has no key auth"), fix)
        })?;
        let lines =
            file.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('#'));
        let entries = lines.filter_map(|line| {
            let (user, rest) = line.trim_end().split_once(':')?;
            let hash = match kind {
                AuthType::Basic => rest.split(':').next(),
                AuthType::Digest => Some(rest).filter(|rest| {
                    rest.rsplit_once(':').is_some_and(|(realm, _)| realm == annotations.auth_realm)
                }),
            };
            Some((user.to_owned(), hash?.to_owned()))
        });
        // They are read backwards, so that a user's first line is the one that stays.
        Ok(Users(entries.rev().collect()))
    }
}

fn password_file(secret: &Secret, format: UserFormat) -> Option<String> {
    let text = |bytes| String::from_utf8_lossy(bytes);
    match format {
        UserFormat::File => Some(text(secret.data.get("auth")?).into_owned()),
        UserFormat::Map => Some(
            secret
                .data
                .iter()
                .map(|(user, hash)| format!("{user}:{}\n", text(hash).trim()))
                .collect(),
        ),
    }
}

pub(crate) fn address_rules(allowed: &[IpNet], denied: &[IpNet]) -> Vec<AddressRule> {
    let mut rules = Vec::from_iter(denied.iter().copied().map(AddressRule::Deny));
    if !allowed.is_empty() {
        rules.extend(allowed.iter().copied().map(AddressRule::Allow));
        let everyone = [IpNet::V4(Default::default()), IpNet::V6(Default::default())];
        rules.extend(everyone.map(AddressRule::Deny));
    }
    rules
}

pub(crate) fn newer_name<'a>(newer: &'a Networks, older: &'a Networks) -> &'a [IpNet] {
    if newer.0.is_empty() { &older.0 } else { &newer.0 }
}
