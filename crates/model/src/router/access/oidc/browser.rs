//! Sends a browser to the provider and takes it back, by the authorization-code flow.

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use form_urlencoded::Serializer;
use http::StatusCode;
use serde::{Deserialize, Serialize};

use crate::router::access::{Denial, GuardResult, server_answered};
use crate::router::variables::cookie;
use crate::routes::is_loopback;
use crate::{Exchange, Failure, FailureReason, Oidc, Provenance, Provider};

/// How long a user may take at the provider.
const SIGN_IN_SECONDS: u64 = 15 * 60;
/// A longer one would not fit into the URLs that carry it there and back.
const MAX_TARGET: usize = 4096;

/// What the provider hands back unread.
#[derive(Serialize, Deserialize)]
struct State {
    target: String,
    /// Also in a cookie, which ties the sign-in to the browser that began it.
    nonce: String,
    expiry: u64,
    /// PKCE's, and the source of the ID token's nonce.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    verifier: Option<String>,
    /// The scheme and the host at which it began.
    #[serde(default)]
    origin: Option<String>,
}

impl Oidc {
    pub(super) async fn begin_sign_in(
        &self,
        by: &Provenance,
        exchange: &mut Exchange<'_>,
    ) -> GuardResult {
        let client = &self.client;
        let is_discovered = matches!(client.provider, Provider::Discovered(_));
        if is_discovered && !exchange.world.can_fetch() {
            exchange.note(|trail| trail.say("It has no session, and goes to the provider".into()));
            return redirect(&client.issuer, "", exchange);
        }
        let endpoints = match self.endpoints(exchange).await {
            Ok(endpoints) => endpoints,
            Err(error) => return GuardResult::failed(self.failure_of(error, by, exchange)),
        };
        let world = exchange.world;
        // One that the browser has is kept, so that several tabs can sign in at once.
        let held = cookie(&exchange.request.headers, &client.cookies.nonce).map(str::from_utf8);
        let held = held.and_then(|text| u128::from_str_radix(text.ok()?, 16).ok());
        let target = &exchange.request.target;
        // Anything but a slash after the host's name could make another name of it.
        let is_fit = target.starts_with(b"/") && target.len() <= MAX_TARGET;
        let verifier = || format!("{:032x}{:032x}", world.random(), world.random());
        let state = State {
            target: if is_fit { String::from_utf8_lossy(target).into() } else { "/".into() },
            nonce: format!("{:032x}", held.unwrap_or_else(|| world.random())),
            expiry: exchange.unix_time() + SIGN_IN_SECONDS,
            verifier: if endpoints.keys.is_some() { Some(verifier()) } else { None },
            origin: Some(origin(exchange)),
        };
        let Some(sealed) = self.states.close(&state, world.random()) else {
            let status = StatusCode::INTERNAL_SERVER_ERROR;
            return GuardResult::failed(FailureReason::SignInFailed.with(status));
        };
        let mut query = Serializer::new(String::new());
        query.extend_pairs([
            ("client_id", client.id.as_str()),
            ("redirect_uri", &self.callback_url(exchange)),
            ("response_type", "code"),
            ("scope", &client.scope),
            ("state", &format!("{}{sealed}", self.tag)),
        ]);
        if let Some(verifier) = &state.verifier {
            query.extend_pairs([
                ("nonce", nonce_of(verifier).as_str()),
                ("code_challenge", &hash(verifier)),
                ("code_challenge_method", "S256"),
            ]);
        }
        query.extend_pairs(&client.more_parameters);
        self.set_cookie(&client.cookies.nonce, &state.nonce, SIGN_IN_SECONDS, exchange);
        redirect(&endpoints.authorization, &query.finish(), exchange)
    }

    /// Leaves the cookies and the `Location` for the response.
    pub(in crate::router::access) async fn finish_sign_in(
        &self,
        by: &Provenance,
        exchange: &mut Exchange<'_>,
    ) -> Result<(), Failure> {
        let (state, code) = self.read_callback(exchange).map_err(|detail| {
            FailureReason::SignInFailed.with(StatusCode::UNAUTHORIZED).with_detail(detail)
        })?;
        // The back button brings a spent code, for which a provider may end the session.
        let now = exchange.unix_time();
        if self.load_session(exchange).is_none_or(|held| held.expiry.min(held.token_expiry) <= now)
        {
            let callback = self.callback_url(exchange);
            let mut form = vec![
                ("grant_type", "authorization_code"),
                ("code", &code),
                ("redirect_uri", &callback),
            ];
            form.extend(state.verifier.as_deref().map(|verifier| ("code_verifier", verifier)));
            let nonce = state.verifier.as_deref().map(nonce_of);
            let session = async {
                let endpoints = self.endpoints(exchange).await?;
                let grant = self.redeem(&form, None, &endpoints, exchange).await?;
                self.session_of(grant, nonce.as_deref(), None, &endpoints, exchange).await
            };
            let session = session.await.map_err(|error| self.failure_of(error, by, exchange))?;
            server_answered(by, exchange);
            self.store_session(&session, exchange).map_err(|why| {
                FailureReason::SignInFailed.with(StatusCode::INTERNAL_SERVER_ERROR).with_detail(why)
            })?;
        }
        redirect(&format!("{}{}", origin(exchange), state.target), "", exchange);
        Ok(())
    }

    /// The state and the code, or else what is wrong.
    fn read_callback(&self, exchange: &Exchange) -> Result<(State, String), String> {
        let argument = |name: &str| {
            let mut arguments = form_urlencoded::parse(&exchange.uri.query);
            arguments.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
        };
        let state = argument("state")
            .and_then(|state| self.states.open(state.strip_prefix(&self.tag)?.as_bytes()));
        let state: State = state.ok_or("the browser came back from no sign-in that began here")?;
        if exchange.unix_time() >= state.expiry {
            return Err("the browser came back too late".into());
        }
        if state.origin.as_ref().is_some_and(|began| *began != origin(exchange)) {
            return Err("the sign-in began at another host".into());
        }
        let held = cookie(&exchange.request.headers, &self.client.cookies.nonce);
        if held != Some(state.nonce.as_bytes()) {
            return Err("another browser began the sign-in, or it began without HTTPS".into());
        }
        let code = argument("code").ok_or_else(|| match argument("error") {
            Some(error) => format!("the provider sent the browser back with {error:.60}"),
            None => "the browser came back without a code".into(),
        })?;
        Ok((state, code))
    }

    /// Ends the session here, and at the provider as far as that can be reached.
    pub(in crate::router::access) async fn sign_out(
        &self,
        exchange: &mut Exchange<'_>,
    ) -> GuardResult {
        let session = self.load_session(exchange);
        self.drop_shards_from(0, exchange);
        let afterwards = self.client.sign_out.as_ref().and_then(|it| it.url.as_deref());
        if let Some(session) = session
            && let Ok(endpoints) = self.endpoints(exchange).await
        {
            if let Some((url, token)) = endpoints.revocation.as_ref().zip(session.refresh_token) {
                // A copy of the cookies then ends at its next refresh. The user need not wait for more.
                let form = [("token", token.as_str()), ("token_type_hint", "refresh_token")];
                let _ = exchange.world.fetch(self.post(url, &form, &endpoints)).await;
            }
            if let Some(endpoint) = &endpoints.end_session {
                let query = Serializer::new(String::new())
                    .append_pair("client_id", &self.client.id)
                    .extend_pairs(afterwards.map(|url| ("post_logout_redirect_uri", url)))
                    .finish();
                return redirect(endpoint, &query, exchange);
            }
        }
        redirect(afterwards.unwrap_or("/"), "", exchange)
    }

    fn callback_url(&self, exchange: &Exchange) -> String {
        format!("{}{}", origin(exchange), self.client.callback_path)
    }
}

fn redirect(url: &str, query: &str, exchange: &mut Exchange) -> GuardResult {
    let joint = match (query.is_empty(), url.contains('?')) {
        (true, _) => "",
        (false, true) => "&",
        (false, false) => "?",
    };
    exchange.carried.append("Location", format!("{url}{joint}{query}"));
    exchange.carried.append("Cache-Control", "no-store");
    GuardResult::Final(Denial::Redirect)
}

/// Browsers keep the cookies only from HTTPS and from their own machine. A request without TLS has
/// most likely come through a balancer that has ended it.
fn origin(exchange: &Exchange) -> String {
    let is_local = exchange.public_scheme() == b"http" && is_loopback(exchange.host_name());
    let scheme = if is_local { "http" } else { "https" };
    format!("{scheme}://{}", String::from_utf8_lossy(exchange.public_authority()))
}

fn nonce_of(verifier: &str) -> String {
    hash(&format!("nonce {verifier}"))
}

fn hash(text: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, text.as_bytes()))
}
