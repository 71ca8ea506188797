//! Takes admission reviews over HTTPS.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::StreamExt;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Body, Incoming};
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustls::ServerConfig;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use crate::listener::connections;

/// A review holds the old object and the new, and the API server takes 3 MiB of each.
const MAX_REVIEW: usize = 9 << 20;
const USUAL_REVIEW: u64 = 64 << 10;
/// Bounds the memory that callers can take, as anyone in the cluster can reach the port.
static READING: Semaphore = Semaphore::const_new(8);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const REVIEW_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
struct Review {
    request: ReviewRequest,
}

#[derive(Deserialize)]
pub(super) struct ReviewRequest {
    pub(super) uid: String,
    #[serde(default)]
    pub(super) namespace: String,
    #[serde(default)]
    pub(super) operation: String,
    /// A deletion has none.
    pub(super) object: Option<Value>,
}

impl ReviewRequest {
    /// The response that lets the object in, after a JSON patch if there is one.
    pub(super) fn allow(&self, patch: Option<Value>) -> Value {
        let mut response = json!({"uid": self.uid, "allowed": true});
        if let Some(patch) = patch {
            response["patchType"] = json!("JSONPatch");
            response["patch"] = json!(BASE64_STANDARD.encode(patch.to_string()));
        }
        response
    }
}

/// `judge` gets the path and the request of each review, and gives its response.
pub(super) async fn serve(
    listener: TcpListener,
    identity: impl Fn() -> Option<Arc<ServerConfig>>,
    judge: impl AsyncFn(&str, ReviewRequest) -> Result<Value, StatusCode>,
) {
    let serve_one = async |socket| {
        if let Some(identity) = identity() {
            serve_connection(socket, identity, &judge).await;
        }
    };
    connections(listener).for_each_concurrent(None, serve_one).await;
}

async fn serve_connection(
    socket: TcpStream,
    identity: Arc<ServerConfig>,
    judge: &impl AsyncFn(&str, ReviewRequest) -> Result<Value, StatusCode>,
) {
    let handshake = timeout(HANDSHAKE_TIMEOUT, TlsAcceptor::from(identity).accept(socket));
    let Ok(Ok(stream)) = handshake.await else { return };
    let service = service_fn(|request: Request<Incoming>| async move {
        let path = request.uri().path().to_owned();
        let answer =
            timeout(REVIEW_TIMEOUT, async { judge(&path, read(request).await?).await.map(review) });
        Ok::<_, Infallible>(respond(answer.await.unwrap_or(Err(StatusCode::REQUEST_TIMEOUT))))
    });
    let mut builder = hyper::server::conn::http1::Builder::new();
    // A connection that fails concerns only its caller.
    let _ = builder.timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service).await;
}

async fn read(request: Request<Incoming>) -> Result<ReviewRequest, StatusCode> {
    if request.method() != Method::POST {
        return Err(StatusCode::METHOD_NOT_ALLOWED);
    }
    // Callers that stall must not hold up the API server's usual reviews.
    let is_large = request.body().size_hint().exact().is_none_or(|size| size > USUAL_REVIEW);
    let _turn = if is_large { Some(READING.acquire().await) } else { None };
    let body = Limited::new(request.into_body(), MAX_REVIEW).collect().await;
    let body = body.map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)?.to_bytes();
    let Review { request } = serde_json::from_slice(&body).map_err(|_| StatusCode::BAD_REQUEST)?;
    Ok(request)
}

fn review(response: Value) -> Value {
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
}

fn respond(answer: Result<Value, StatusCode>) -> Response<Full<Bytes>> {
    let mut response =
        Response::new(Full::from(answer.as_ref().map(Value::to_string).unwrap_or_default()));
    *response.status_mut() = answer.err().unwrap_or(StatusCode::OK);
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, header::HeaderValue::from_static("application/json"));
    response
}
