//! Where users sign in.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use http::StatusCode;

use super::Seal;
use crate::{
    Access, Action, Condition, FailureReason, Guard, PathMatch, Provenance, Reply, Route, Rule,
    Template, Url, Variable,
};

pub struct OidcClient {
    pub issuer: String,
    pub provider: Provider,
    pub id: String,
    pub secret: String,
    pub scope: String,
    pub more_parameters: Vec<(String, String)>,
    pub callback_path: String,
    pub sign_out: Option<SignOut>,
    pub cookies: SignInCookies,
    pub session_lifetime: Duration,
    pub on_unauthenticated: OnUnauthenticated,
    /// A bearer token for one of these does instead of a session.
    pub bearer_audiences: Vec<String>,
    pub identity: Identity,
    pub provider_failure: StatusCode,
}

/// How the provider's endpoints are known.
#[derive(Debug)]
pub enum Provider {
    /// Such a provider need have no keys, and know nothing of PKCE.
    Given { authorization: String, token: Url, user_info: Url },
    /// Such a provider is known by its keys alone, so its tokens may name any issuer.
    Described { authorization: String, token: Url, keys: Url, end_session: Option<String> },
    /// From the document at this URL.
    Discovered(Url),
}

#[derive(Debug)]
pub struct SignOut {
    pub path: String,
    /// Where the browser ends up.
    pub url: Option<String>,
}

#[derive(Debug)]
pub struct SignInCookies {
    pub session: String,
    pub nonce: String,
    pub attributes: String,
    /// They may outlast a short session, so that its user can be told from a stranger.
    pub min_lifetime: Duration,
    /// Of a session that is sealed, in bytes.
    pub max_size: usize,
}

/// What becomes of a request without a session.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OnUnauthenticated {
    SignIn,
    /// Scripts and API clients cannot follow to a provider, and get 401.
    SignInForPages,
    Allow,
    /// One whose session has ended is still sent to sign in again.
    Deny,
}

/// How pods are told who the user is.
#[derive(Debug)]
pub enum Identity {
    /// By `accesstoken`, `identity` and `data`, in headers that begin with this.
    Token { prefix: &'static str },
    /// By oauth2-proxy's headers.
    Profile(Profile),
}

#[derive(Debug)]
pub struct Profile {
    pub groups_claim: String,
    pub has_access_token: bool,
    /// Unless there are none, a user must be in one of them.
    pub groups: Vec<String>,
    /// The same for the domain of the user's address.
    pub email_domains: Vec<String>,
}

pub struct Oidc {
    pub(crate) client: OidcClient,
    /// Begins each `state`, and tells this client's callbacks from others on the listener.
    pub(crate) tag: String,
    pub(crate) sessions: Seal,
    pub(crate) states: Seal,
}

impl Oidc {
    pub fn new(client: OidcClient) -> Self {
        let OidcClient { issuer, id, secret, scope, cookies, .. } = &client;
        let lifetime = client.session_lifetime.as_secs();
        let traits = format!("{issuer} {id} {scope} {} {lifetime}", cookies.session);
        // A session must not open a rule that asks for another scope or allows less time.
        let seal = |purpose| Seal::new(secret, &[purpose, &traits]);
        let tag = hex::encode(&digest(&SHA256, traits.as_bytes()).as_ref()[..8]);
        Self { tag, sessions: seal("session"), states: seal("state"), client }
    }

    /// The rules that take users back from the provider, and sign them out. They take only this
    /// client's requests, and so can go before all others of a host.
    pub fn own_rules(self: &Arc<Self>, by: &Provenance) -> Vec<Rule> {
        let OidcClient { callback_path, sign_out, cookies, .. } = &self.client;
        let rule = |path: &str, condition, guard| {
            let refusal = Reply::error(StatusCode::UNAUTHORIZED, FailureReason::SignInFailed);
            let access = Access { guards: vec![guard], ..Access::default() };
            let route =
                Route { access: Some(Arc::new(access)), ..Route::new(Action::Reply(refusal)) };
            let path = PathMatch::Exact(path.into());
            Rule { path, condition: Some(condition), route: Arc::new(route) }
        };
        let state = Template::from(Variable::Argument("state".into()));
        let is_own = Condition::StartsWith(state, self.tag.as_str().into());
        let callback = rule(callback_path, is_own, Guard::SignInCallback(self.clone(), by.clone()));
        let sign_out = sign_out.iter().map(|SignOut { path, .. }| {
            let session = Variable::Cookie(format!("{}-0", cookies.session).into());
            rule(path, !Condition::equals(session, ""), Guard::SignOut(self.clone(), by.clone()))
        });
        [callback].into_iter().chain(sign_out).collect()
    }

    /// Equal for two that have the same sessions and the same [rules](Self::own_rules).
    pub fn kinship(&self) -> (&str, &str, Option<&str>) {
        let sign_out = self.client.sign_out.as_ref().map(|it| it.path.as_str());
        (&self.tag, &self.client.callback_path, sign_out)
    }

    /// Only TLS says that keys and tokens are the provider's, and keeps secrets from those on the way.
    pub fn provider_url(text: &str) -> Result<Url, String> {
        let url = Url::parse(text.as_bytes()).ok_or_else(|| format!("{text:?} is no https URL"))?;
        if url.tls || is_loopback(&url.host) {
            return Ok(url);
        }
        Err(format!(
            "{text:?} must begin with https://, as only a loopback address may do without TLS"
        ))
    }
}

pub(crate) fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.is_loopback())
}

impl Profile {
    /// The headers that pods trust begin with this.
    pub const PREFIX: &str = "X-Auth-Request-";
}

/// Leaves out the secret.
impl fmt::Debug for Oidc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let OidcClient { id, issuer, identity, bearer_audiences, .. } = &self.client;
        match identity {
            Identity::Token { .. } => write!(f, "Oidc({id} at {issuer})"),
            Identity::Profile(profile) => {
                write!(f, "Oidc({id} at {issuer}, {profile:?}, bearers {bearer_audiences:?})")
            }
        }
    }
}
