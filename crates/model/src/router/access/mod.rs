//! Who gets in: rate limits, then address lists, passwords, tokens, sign-in and an auth server.

mod digest;
mod external;
mod jwt;
mod keys;
mod local;
mod oidc;

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::StatusCode;

use crate::{
    Access, AddressList, AddressRule, Exchange, Failure, FailureReason, GlobalLimit, Guard,
    Headers, LimitExceeded, Limits, Provenance, Users,
};

/// The guards that a request has met, each with whether it consented. None is asked twice, as a
/// hash is slow, a digest is good once, and an auth server counts its requests.
pub(crate) type GuardResults<'a> = Vec<(&'a Guard, bool)>;

/// What a request gets that is not let in.
pub(crate) enum Denial {
    /// A guard has left the `Location` for the response.
    Redirect,
    Failure(Failure),
}

enum GuardResult {
    Consent,
    None,
    /// Another guard may yet consent. A 401 has the values of `WWW-Authenticate`.
    Refusal(Failure, Vec<Vec<u8>>),
    /// No other guard is asked.
    Final(Denial),
}

impl GuardResult {
    fn forbidden(reason: FailureReason) -> Self {
        Self::Refusal(reason.with(StatusCode::FORBIDDEN), Vec::new())
    }

    /// Asks the client for credentials, whether it has sent wrong ones or none.
    fn challenge(challenge: String, exchange: &Exchange) -> Self {
        let reason = match exchange.request.headers.get("authorization") {
            Some(_) => FailureReason::CredentialsInvalid,
            None => FailureReason::CredentialsMissing,
        };
        Self::Refusal(reason.with(StatusCode::UNAUTHORIZED), vec![challenge.into()])
    }

    fn failed(failure: Failure) -> Self {
        Self::Final(Denial::Failure(failure))
    }
}

/// Has the world hear that a server has failed, and gives the failure of the request.
fn server_failed(problem: &str, by: &Provenance, exchange: &Exchange) -> Failure {
    exchange.world.note_auth_server(by, exchange.origin, Some(problem));
    FailureReason::AuthServerFailed.with(StatusCode::INTERNAL_SERVER_ERROR).with_detail(problem)
}

fn server_answered(by: &Provenance, exchange: &Exchange) {
    exchange.world.note_auth_server(by, exchange.origin, None);
}

impl Access {
    /// With `results`, it notes what each guard says.
    pub(crate) async fn check<'a>(
        &'a self,
        results: Option<&mut GuardResults<'a>>,
        exchange: &mut Exchange<'a>,
    ) -> Result<(), Denial> {
        // A request that is routed again is still one request.
        if !exchange.is_counted {
            count(self.all_limits(), exchange).await.map_err(Denial::Failure)?;
            if let Some(limit) = &self.global_limit {
                limit.check(exchange).await.map_err(Denial::Failure)?;
            }
        }
        self.ask_guards(results, exchange).await
    }

    /// It comes before any step, which could copy such a header to another.
    pub(crate) fn drop_reserved_headers(&self, exchange: &mut Exchange) {
        if let Some(prefix) = self.reserved_headers {
            exchange.request.headers.remove_lookalikes(prefix);
        }
    }

    /// Whether it lets in a request that `earlier` has let in. What both have is not done again.
    pub(crate) async fn admits_after<'a>(
        &'a self,
        earlier: Option<&Self>,
        mut results: GuardResults<'a>,
        exchange: &mut Exchange<'a>,
    ) -> bool {
        let is_new = |limits: &&Limits| {
            !earlier.into_iter().flat_map(Self::all_limits).any(|other| other.zone == limits.zone)
        };
        if count(self.all_limits().filter(is_new), exchange).await.is_err() {
            return false;
        }
        if let Some(limit) = &self.global_limit
            && limit.check(exchange).await.is_err()
        {
            return false;
        }
        if earlier.is_none_or(|earlier| earlier.reserved_headers != self.reserved_headers) {
            self.drop_reserved_headers(exchange);
        }
        self.ask_guards(Some(&mut results), exchange).await.is_ok()
    }

    fn all_limits(&self) -> impl Iterator<Item = &Limits> {
        self.limits.iter().chain(&self.more_limits)
    }

    async fn ask_guards<'a>(
        &'a self,
        mut results: Option<&mut GuardResults<'a>>,
        exchange: &mut Exchange<'a>,
    ) -> Result<(), Denial> {
        let mut refusal: Option<Failure> = None;
        let mut challenges = Vec::new();
        for guard in &self.guards {
            let known = results.as_deref().and_then(|results| {
                results.iter().find(|(other, _)| guard.asks_the_same(other)).copied()
            });
            let result = match known {
                Some((_, true)) => GuardResult::Consent,
                Some((_, false)) => GuardResult::forbidden(FailureReason::CredentialsInvalid),
                None => guard.ask(exchange).await,
            };
            if let Some(results) = &mut results {
                results.push((guard, matches!(result, GuardResult::Consent)));
            }
            let passes = matches!(result, GuardResult::Consent | GuardResult::None);
            exchange.note(|trail| trail.asked(guard, passes, exchange));
            let blame = |failure| Failure { by: guard.by(exchange).cloned(), ..failure };
            match result {
                GuardResult::Consent if self.any_suffices => return Ok(()),
                GuardResult::Consent | GuardResult::None => continue,
                GuardResult::Final(Denial::Redirect) => return Err(Denial::Redirect),
                GuardResult::Final(Denial::Failure(failure)) => {
                    return Err(Denial::Failure(blame(failure)));
                }
                GuardResult::Refusal(failure, more) => {
                    challenges.extend(more);
                    // A 401 wins, as it leaves the client a way in.
                    if refusal.as_ref().is_none_or(|it| it.status != StatusCode::UNAUTHORIZED) {
                        refusal = Some(blame(failure));
                    }
                }
            }
            if !self.any_suffices {
                break;
            }
        }
        let Some(refusal) = refusal else { return Ok(()) };
        for challenge in challenges {
            exchange.carried.append("WWW-Authenticate", challenge);
        }
        Err(Denial::Failure(refusal))
    }
}

/// Counts the request against each limit, and then waits for its turn at the slowest.
async fn count(
    all: impl Iterator<Item = &Limits>,
    exchange: &mut Exchange<'_>,
) -> Result<(), Failure> {
    let mut delay = Duration::ZERO;
    for limits in all {
        delay = delay.max(limits.check(exchange)?);
    }
    if !delay.is_zero() {
        exchange.world.pause(delay).await;
    }
    Ok(())
}

impl Limits {
    fn check(&self, exchange: &mut Exchange) -> Result<Duration, Failure> {
        let is_exempt =
            self.exempt.as_ref().is_some_and(|exempt| exempt.holds(exchange).unwrap_or(false));
        let key = self.key.render(exchange);
        if is_exempt || key.is_empty() {
            return Ok(Duration::ZERO);
        }
        exchange.is_counted = true;
        exchange.note(|trail| trail.counted(self));
        exchange.world.admit(self, &key).map_err(|excess| match excess {
            LimitExceeded::Rate(index) => Failure {
                by: self.rates.get(index).map(|rate| rate.by.clone()),
                ..FailureReason::RateLimited.with(self.rate_status)
            },
            LimitExceeded::Concurrency => Failure {
                by: self.max_in_flight.as_ref().map(|limit| limit.by.clone()),
                ..FailureReason::ConnectionLimited.with(self.in_flight_status)
            },
        })
    }
}

impl GlobalLimit {
    async fn check(&self, exchange: &mut Exchange<'_>) -> Result<(), Failure> {
        if self.exempt.iter().any(|range| range.contains(&exchange.client)) {
            return Ok(());
        }
        let mut key = self.key.render(exchange);
        // A client must not escape the limit by leaving a header out.
        if key.is_empty() {
            key = exchange.client.to_string().into();
        }
        exchange.is_counted = true;
        exchange.note(|trail| trail.counted_globally(self));
        if exchange.world.admit_globally(self, &key).await {
            Ok(())
        } else {
            Err(FailureReason::RateLimited.with(self.status).by(&self.by))
        }
    }
}

impl Guard {
    /// The setting behind what it says of this request.
    pub(crate) fn by(&self, exchange: &Exchange) -> Option<&Provenance> {
        match self {
            Self::Addresses(lists) => match AddressList::first_covering(lists, exchange.client) {
                Some((_, by)) => Some(by),
                None => lists.first().map(|list| &list.by),
            },
            Self::External(auth) => Some(&auth.by),
            Self::Local(auth) => Some(&auth.call.by),
            Self::Basic { by, .. }
            | Self::Digest { by, .. }
            | Self::Jwt(_, by)
            | Self::ApiKey(_, by)
            | Self::SignIn(_, by)
            | Self::SignInCallback(_, by)
            | Self::SignOut(_, by) => Some(by),
        }
    }

    /// Lists of addresses are not compared, as that costs as much as asking them.
    fn asks_the_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Basic { users, .. }, Self::Basic { users: others, .. })
            | (Self::Digest { users, .. }, Self::Digest { users: others, .. }) => users == others,
            (Self::External(auth), Self::External(other)) => auth.asks_the_same(other),
            _ => false,
        }
    }

    async fn ask<'a>(&'a self, exchange: &mut Exchange<'a>) -> GuardResult {
        match self {
            Self::Addresses(lists) => match AddressList::first_covering(lists, exchange.client) {
                Some((AddressRule::Allow(_), _)) => GuardResult::Consent,
                Some((AddressRule::Deny(_), _)) => {
                    GuardResult::forbidden(FailureReason::ClientNotAllowed)
                }
                None => GuardResult::None,
            },
            Self::Basic { realm, users, .. } => {
                if let Some((user, password)) = basic_credentials(&exchange.request.headers)
                    && let Some(hash) = users.hash_of(&user)
                    && exchange.world.check_password(hash, password).await
                {
                    return GuardResult::Consent;
                }
                GuardResult::challenge(format!("Basic realm={}", quoted(realm)), exchange)
            }
            Self::Digest { realm, users, .. } => digest::ask(realm, users, exchange),
            Self::External(auth) => auth.ask(exchange).await,
            Self::Local(auth) => auth.ask(exchange).await,
            Self::Jwt(jwt, by) => jwt.ask(by, exchange).await,
            Self::ApiKey(keys, _) => match keys.supplied.render(exchange) {
                key if key.is_empty() => {
                    let missing = FailureReason::CredentialsMissing.with(StatusCode::UNAUTHORIZED);
                    GuardResult::Refusal(missing, Vec::new())
                }
                key if keys.contains(&key) => GuardResult::Consent,
                _ => GuardResult::forbidden(FailureReason::CredentialsInvalid),
            },
            Self::SignIn(oidc, by) => oidc.ask(by, exchange).await,
            Self::SignInCallback(oidc, by) => match oidc.finish_sign_in(by, exchange).await {
                Ok(()) => GuardResult::Final(Denial::Redirect),
                Err(failure) => GuardResult::failed(failure),
            },
            Self::SignOut(oidc, _) => oidc.sign_out(exchange).await,
        }
    }
}

impl Users {
    fn hash_of(&self, user: &[u8]) -> Option<&str> {
        self.0.get(str::from_utf8(user).ok()?).map(String::as_str)
    }
}

/// The user name and password of `Authorization: Basic`.
pub(crate) fn basic_credentials(headers: &Headers) -> Option<(Vec<u8>, Vec<u8>)> {
    let mut user = BASE64_STANDARD.decode(credentials(headers, "basic ")?).ok()?;
    let password = user.split_off(memchr::memchr(b':', &user)? + 1);
    user.pop();
    Some((user, password))
}

fn credentials<'a>(headers: &'a Headers, scheme: &str) -> Option<&'a [u8]> {
    let (start, rest) = headers.get("authorization")?.split_at_checked(scheme.len())?;
    if start.eq_ignore_ascii_case(scheme.as_bytes()) { Some(rest.trim_ascii()) } else { None }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}
