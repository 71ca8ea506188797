//! Where users sign in.

use std::fmt;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use http::StatusCode;

use super::Seal;
use crate::{Condition, Url, Variable};

pub struct OidcClient {
    pub issuer: String,
    pub authorization_endpoint: String,
    pub token_endpoint: Url,
    pub user_info_endpoint: Url,
    pub id: String,
    pub secret: String,
    pub scope: String,
    pub more_parameters: Vec<(String, String)>,
    pub callback_path: &'static str,
    pub session_cookie: String,
    pub nonce_cookie: &'static str,
    pub session_lifetime: Duration,
    pub on_unauthenticated: OnUnauthenticated,
    /// Pods get `accesstoken`, `identity` and `data` in headers that begin with this.
    pub header_prefix: &'static str,
    pub provider_failure: StatusCode,
}

/// What becomes of a request without a session. With `Deny`, one whose session has ended is sent to
/// sign in again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OnUnauthenticated {
    SignIn,
    Allow,
    Deny,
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
        let OidcClient { issuer, id, secret, scope, session_cookie, .. } = &client;
        let lifetime = client.session_lifetime.as_secs();
        let traits = format!("{issuer} {id} {scope} {session_cookie} {lifetime}");
        // A session must not open a rule that asks for another scope or allows less time.
        let seal = |purpose| Seal::new(secret, &[purpose, &traits]);
        let tag = hex::encode(&digest(&SHA256, traits.as_bytes()).as_ref()[..8]);
        Self { tag, sessions: seal("session"), states: seal("state"), client }
    }

    /// The path of its callbacks, and what tells them from others there.
    pub fn callback(&self) -> (&'static str, Condition) {
        let state = Variable::Argument("state".into());
        (self.client.callback_path, Condition::StartsWith(state.into(), self.tag.as_str().into()))
    }
}

/// Leaves out the secret.
impl fmt::Debug for Oidc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Oidc({} at {})", self.client.id, self.client.issuer)
    }
}
