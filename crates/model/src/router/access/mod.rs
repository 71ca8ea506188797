//! Who gets in: rate limits, then address lists, passwords, tokens, sign-in and an auth server.

mod digest;
mod external;
mod jwt;
mod oidc;
mod session;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::StatusCode;

use crate::{Access, AddressRule, Exchange, Guard, Headers, LimitExceeded, Limits, Users};

/// The guards that a request has met, each with whether it consented. None is asked twice, as a
/// hash is slow, a digest is good once, and an auth server counts its requests.
pub(crate) type GuardResults<'a> = Vec<(&'a Guard, bool)>;

enum GuardResult {
    Consent,
    None,
    Forbidden,
    /// With the values of `WWW-Authenticate`.
    Unauthorized(Vec<Vec<u8>>),
    /// The guard answers, with the headers that it has left for the response.
    Answer(StatusCode),
    /// The guard could not do its work.
    Failed,
}

impl Access {
    /// With `results`, it notes what each guard says.
    pub(crate) async fn check<'a>(
        &'a self,
        results: Option<&mut GuardResults<'a>>,
        exchange: &mut Exchange<'a>,
    ) -> Result<(), StatusCode> {
        // A request that is routed again is still one request.
        if !exchange.is_counted {
            self.all_limits().try_for_each(|limits| limits.check(exchange))?;
        }
        self.ask_guards(results, exchange).await
    }

    /// Whether it lets in a request that `earlier` has let in. What both have is not done again.
    pub(crate) async fn admits_after<'a>(
        &'a self,
        earlier: Option<&Self>,
        mut results: GuardResults<'a>,
        exchange: &mut Exchange<'a>,
    ) -> bool {
        for limits in self.all_limits() {
            let mut counted = earlier.into_iter().flat_map(Self::all_limits);
            if !counted.any(|other| other.zone == limits.zone) && limits.check(exchange).is_err() {
                return false;
            }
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
    ) -> Result<(), StatusCode> {
        let mut is_forbidden = false;
        let mut challenges = None;
        for guard in &self.guards {
            let known = results.as_deref().and_then(|results| {
                results.iter().find(|(other, _)| guard.asks_the_same(other)).copied()
            });
            let result = match known {
                Some((_, true)) => GuardResult::Consent,
                Some((_, false)) => GuardResult::Forbidden,
                None => guard.ask(exchange).await,
            };
            if let Some(results) = &mut results {
                results.push((guard, matches!(result, GuardResult::Consent)));
            }
            let passes = matches!(result, GuardResult::Consent | GuardResult::None);
            exchange.note(|trail| trail.asked(guard, passes, exchange));
            match result {
                GuardResult::Consent if self.any_suffices => return Ok(()),
                GuardResult::Consent | GuardResult::None => continue,
                GuardResult::Failed => return Err(StatusCode::INTERNAL_SERVER_ERROR),
                GuardResult::Answer(status) => return Err(status),
                GuardResult::Forbidden => is_forbidden = true,
                GuardResult::Unauthorized(more) => {
                    challenges.get_or_insert_with(Vec::new).extend(more)
                }
            }
            if !self.any_suffices {
                break;
            }
        }
        // A 401 wins, as it leaves the client a way in.
        let Some(challenges) = challenges else {
            return if is_forbidden { Err(StatusCode::FORBIDDEN) } else { Ok(()) };
        };
        for challenge in challenges {
            exchange.carried.append("WWW-Authenticate", challenge);
        }
        Err(StatusCode::UNAUTHORIZED)
    }
}

impl Limits {
    fn check(&self, exchange: &mut Exchange) -> Result<(), StatusCode> {
        let is_exempt =
            self.exempt.as_ref().is_some_and(|exempt| exempt.holds(exchange).unwrap_or(false));
        let key = self.key.render(exchange);
        if is_exempt || key.is_empty() {
            return Ok(());
        }
        exchange.is_counted = true;
        exchange.world.admit(self, &key).map_err(|excess| match excess {
            LimitExceeded::Rate => self.rate_status,
            LimitExceeded::Concurrency => self.in_flight_status,
        })
    }
}

impl Guard {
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
            Self::Addresses(rules) => match AddressRule::judge(rules, exchange.client) {
                Some(true) => GuardResult::Consent,
                Some(false) => GuardResult::Forbidden,
                None => GuardResult::None,
            },
            Self::Basic { realm, users } => {
                if let Some((user, password)) = basic_credentials(&exchange.request.headers)
                    && let Some(hash) = users.hash_of(&user)
                    && exchange.world.check_password(hash, password).await
                {
                    return GuardResult::Consent;
                }
                GuardResult::Unauthorized(vec![format!("Basic realm={}", quoted(realm)).into()])
            }
            Self::Digest { realm, users } => digest::ask(realm, users, exchange),
            Self::External(auth) => auth.ask(exchange).await,
            Self::Jwt(jwt) => jwt.ask(exchange).await,
            Self::SignIn(oidc) => oidc.ask(exchange).await,
            Self::SignInCallback(oidc) => GuardResult::Answer(oidc.finish_sign_in(exchange).await),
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
