//! Fetches the OCSP responses that handshakes have lacked.

use std::rc::Rc;
use std::time::{Duration, SystemTime};

use narthex_model::{Certificate, Fetch, OcspQuery, Url};

use super::Upstream;

/// A worker begins so many at one turn.
const FETCHES_PER_TURN: usize = 8;
/// For a response that does not say when it expires.
const DEFAULT_LIFETIME: Duration = Duration::from_secs(3600);

impl Upstream {
    /// Call it a few times a second.
    pub(crate) fn fetch_staples(self: &Rc<Self>) {
        for _ in 0..FETCHES_PER_TURN {
            let Some(place) = self.take_place() else { return };
            let Some(certificate) = self.shared.tls.staples.take_due() else { return };
            place.spawn(async move |upstream| {
                if let Err(why) = upstream.fetch_staple(&certificate).await {
                    let secret = &certificate.source;
                    upstream.warn(format_args!("Secret {secret} gets no OCSP response, as {why}"));
                }
            });
        }
    }

    /// An older response outlasts a responder that fails, but not one that says the certificate is bad.
    async fn fetch_staple(&self, certificate: &Certificate) -> Result<(), String> {
        let Some(query) = OcspQuery::of(&certificate.key.cert) else { return Ok(()) };
        let url = Url::parse(query.url.as_bytes()).ok_or("its responder's URL is not valid")?;
        let body = Some(("application/ocsp-request", query.request()?.into()));
        let response = self
            .fetch(Fetch { accept: "application/ocsp-response", body, ..Fetch::get(&url) })
            .await;
        let response = response.map_err(|error| error.problem)?;
        let staples = &self.shared.tls.staples;
        match query.verify(&response) {
            Ok(end) => {
                let end = end.map_or(SystemTime::now() + DEFAULT_LIFETIME, SystemTime::from);
                staples.put(certificate, Some((response.into(), end)));
                Ok(())
            }
            Err(why) => {
                if why == OcspQuery::REVOKED {
                    staples.put(certificate, None);
                }
                Err(why.into())
            }
        }
    }
}
