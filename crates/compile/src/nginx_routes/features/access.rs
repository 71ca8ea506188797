//! Address lists, rate limits and passwords.

use std::sync::Arc;

use ipnet::IpNet;
use narthex_model::{
    Access, AddressList, AddressRule, Condition, GlobalLimit, Guard, InFlightLimit, Limits,
    Provenance, Rate, Reason, Users,
};

use super::RouteBuilder;
use crate::nginx_lang::annotations::Annotations;
use crate::nginx_lang::passwords;
use crate::nginx_lang::values::{AuthType, Networks, Satisfy, UserFormat};
use crate::nginx_routes::settings::Settings;
use crate::objects::Secret;
use crate::report::{Acceptance, Finding};

impl RouteBuilder<'_, '_> {
    /// The limits and the address lists, and then `credentials`.
    pub(crate) fn access(
        &self,
        credentials: Vec<Guard>,
        reserved_headers: Option<&'static str>,
    ) -> Option<Arc<Access>> {
        let access = Access {
            limits: self.limits(),
            more_limits: Vec::new(),
            global_limit: self.global_limit(),
            guards: self.address_guard().into_iter().chain(credentials).collect(),
            any_suffices: self.annotations.satisfy == Some(Satisfy::Any),
            reserved_headers,
        };
        if access.is_empty() { None } else { Some(Arc::new(access)) }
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
        // In nginx a location's own rules hide those of the whole server.
        let lists = if self.has_own_addresses() {
            Vec::from_iter(self.deny_list().into_iter().chain(self.allow_list()))
        } else {
            Vec::from_iter(self.settings.blocked_addresses())
        };
        if lists.is_empty() { None } else { Some(Guard::Addresses(lists)) }
    }

    pub(crate) fn deny_list(&self) -> Option<AddressList> {
        denying(&self.annotations.denylist_source_range.0, || self.by("denylist-source-range"))
    }

    /// It ends by denying everyone else.
    pub(crate) fn allow_list(&self) -> Option<AddressList> {
        let newer = &self.annotations.allowlist_source_range;
        let allowed = newer_name(newer, &self.annotations.whitelist_source_range);
        if allowed.is_empty() {
            return None;
        }
        let key =
            if newer.0.is_empty() { "whitelist-source-range" } else { "allowlist-source-range" };
        let everyone = [IpNet::V4(Default::default()), IpNet::V6(Default::default())];
        let allowed = allowed.iter().copied().map(AddressRule::Allow);
        let rules = allowed.chain(everyone.map(AddressRule::Deny)).collect();
        Some(AddressList { rules, by: self.by(key) })
    }

    fn limits(&self) -> Option<Limits> {
        let annotations = self.annotations;
        let config = &self.settings.values.config;
        let rate = |(limit, seconds, key): (u32, f64, _)| Rate {
            per_second: f64::from(limit) / seconds,
            burst: f64::from(limit) * f64::from(annotations.limit_burst_multiplier),
            undelayed: f64::INFINITY,
            by: self.by(key),
        };
        let rates =
            [(annotations.limit_rps, 1.0, "limit-rps"), (annotations.limit_rpm, 60.0, "limit-rpm")];
        let rates: Vec<_> = rates.into_iter().filter(|(limit, ..)| *limit > 0).map(rate).collect();
        let max_in_flight = match annotations.limit_connections {
            0 => None,
            count => Some(InFlightLimit { count, by: self.by("limit-connections") }),
        };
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

    pub(crate) fn global_limit(&self) -> Option<GlobalLimit> {
        let annotations = self.annotations;
        let config = &self.settings.values.config;
        if annotations.global_rate_limit == 0 || !config.enable_global_rate_limit {
            return None;
        }
        Some(GlobalLimit {
            window: annotations.global_rate_limit_window?.0,
            zone: self.name.to_string(),
            key: annotations.global_rate_limit_key.clone(),
            exempt: annotations.global_rate_limit_ignored_cidrs.0.clone(),
            count: annotations.global_rate_limit,
            status: config.global_rate_limit_status_code.0,
            by: self.by("global-rate-limit"),
        })
    }

    pub(super) fn report_global_limit(&mut self) {
        let options = self.context.options;
        // Without the flags of an installation at hand, nothing is known of its replicas.
        let is_alone = options.peer_service.is_none()
            && options.redis_url.is_none()
            && options.own_namespace.is_some();
        if is_alone && self.global_limit().is_some() {
            let problem = "narthex knows of no other replica, so each allows the whole limit";
            let fix = "Start narthex with --peer-service and --peer-secret, as its chart does";
            let finding = Finding::new(Reason::LimitsNotShared, problem, fix);
            self.note("global-rate-limit", finding, Acceptance::Served);
        }
    }

    pub(crate) fn password_guard(&mut self) -> Option<Guard> {
        let kind = self.annotations.auth_type?;
        let users =
            Arc::new(self.users(kind).map_err(|finding| self.refuse("auth-secret", finding)).ok()?);
        let realm = self.annotations.auth_realm.clone();
        let by = self.by("auth-secret");
        Some(match kind {
            AuthType::Basic => Guard::Basic { realm, users, by },
            AuthType::Digest => Guard::Digest { realm, users, by },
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
        Ok(passwords::users(&file, |rest| match kind {
            AuthType::Basic => passwords::basic_hash(rest),
            AuthType::Digest => Some(rest).filter(|rest| {
                rest.rsplit_once(':').is_some_and(|(realm, _)| realm == annotations.auth_realm)
            }),
        }))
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

impl Settings {
    pub(crate) fn blocked_addresses(&self) -> Option<AddressList> {
        denying(&self.values.config.block_cidrs.0, || Provenance::ConfigMap("block-cidrs"))
    }
}

fn denying(ranges: &[IpNet], by: impl FnOnce() -> Provenance) -> Option<AddressList> {
    if ranges.is_empty() {
        return None;
    }
    Some(AddressList { rules: ranges.iter().copied().map(AddressRule::Deny).collect(), by: by() })
}

fn newer_name<'a>(newer: &'a Networks, older: &'a Networks) -> &'a [IpNet] {
    if newer.0.is_empty() { &older.0 } else { &newer.0 }
}
