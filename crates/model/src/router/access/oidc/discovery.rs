//! Where a provider's endpoints are (OpenID Connect Discovery 1.0).

use std::time::Duration;

use serde::Deserialize;

use super::grant::GrantError;
use crate::{Exchange, Fetch, Oidc, Provider, Url};

const MAX_AGE: Duration = Duration::from_secs(600);

pub(super) struct Endpoints {
    pub(super) authorization: String,
    pub(super) token: Url,
    pub(super) user_info: Option<Url>,
    pub(super) keys: Option<Url>,
    pub(super) end_session: Option<String>,
    pub(super) revocation: Option<Url>,
    /// The client's secret goes into a header, and not into the form.
    pub(super) takes_basic_auth: bool,
}

#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    jwks_uri: String,
    userinfo_endpoint: Option<String>,
    end_session_endpoint: Option<String>,
    revocation_endpoint: Option<String>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

impl Oidc {
    pub(super) async fn endpoints(&self, exchange: &Exchange<'_>) -> Result<Endpoints, GrantError> {
        let url = match &self.client.provider {
            Provider::Discovered(url) => url,
            Provider::Described { authorization, token, keys, end_session } => {
                return Ok(Endpoints {
                    authorization: authorization.clone(),
                    token: token.clone(),
                    user_info: None,
                    keys: Some(keys.clone()),
                    end_session: end_session.clone(),
                    revocation: None,
                    takes_basic_auth: false,
                });
            }
            Provider::Given { authorization, token, user_info } => {
                return Ok(Endpoints {
                    authorization: authorization.clone(),
                    token: token.clone(),
                    user_info: Some(user_info.clone()),
                    keys: None,
                    end_session: None,
                    revocation: None,
                    takes_basic_auth: false,
                });
            }
        };
        let is_usable = |body: &[u8]| serde_json::from_slice::<Metadata>(body).is_ok();
        let fetch = Fetch { max_age: Some(MAX_AGE), is_usable, ..Fetch::get(url) };
        let body = exchange.world.fetch(fetch).await?;
        let metadata = serde_json::from_slice::<Metadata>(&body).map_err(|why| why.to_string());
        // Whatever is wrong with the document, it says nothing of any user's session.
        metadata.and_then(|it| it.endpoints_of(&self.client.issuer)).map_err(GrantError::Down)
    }
}

impl Metadata {
    fn endpoints_of(self, issuer: &str) -> Result<Endpoints, String> {
        if self.issuer != issuer {
            return Err(format!(
                "the provider calls itself {:.200?}, and not {issuer:?}",
                self.issuer
            ));
        }
        let url =
            |text: &str| Oidc::provider_url(text).map_err(|why| format!("the provider's {why}"));
        url(&self.authorization_endpoint)?;
        let methods = self.token_endpoint_auth_methods_supported;
        Ok(Endpoints {
            token: url(&self.token_endpoint)?,
            user_info: self.userinfo_endpoint.as_deref().map(url).transpose()?,
            keys: Some(url(&self.jwks_uri)?),
            revocation: self.revocation_endpoint.and_then(|text| url(&text).ok()),
            end_session: self.end_session_endpoint.filter(|text| url(text).is_ok()),
            authorization: self.authorization_endpoint,
            takes_basic_auth: methods
                .is_none_or(|all| all.iter().any(|it| it == "client_secret_basic")),
        })
    }
}
