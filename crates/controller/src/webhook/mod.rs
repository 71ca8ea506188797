//! The admission webhooks. One asks the compiler for a verdict on an Ingress, and the other gives
//! pods their readiness gates.

pub(crate) mod identity;
mod pods;

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::OptionFuture;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Body, Incoming};
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use k8s_openapi::api::networking::v1::Ingress;
use narthex_compile::{Admission, Object};
use rustls::ServerConfig;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, mpsc, oneshot, watch};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::view::View;
use crate::{Options, Vitals};

/// A review holds the old object and the new, and the API server takes 3 MiB of each.
const LARGEST_REVIEW: usize = 9 << 20;
const USUAL_REVIEW: u64 = 64 << 10;
/// Bounds the memory that callers can take, as anyone in the cluster can reach the port.
static READING: Semaphore = Semaphore::const_new(8);
const PATIENCE: Duration = Duration::from_secs(10);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// An Ingress, and where its verdict goes.
pub(crate) type Question = (Object, oneshot::Sender<Admission>);

#[derive(Clone)]
pub(crate) struct Webhook {
    pub(crate) options: Arc<Options>,
    pub(crate) questions: mpsc::Sender<Question>,
    pub(crate) views: watch::Receiver<Option<View>>,
    pub(crate) vitals: Arc<Vitals>,
    pub(crate) own_identity: watch::Receiver<Option<Arc<ServerConfig>>>,
}

#[derive(Deserialize)]
struct Review {
    request: ReviewRequest,
}

#[derive(Deserialize)]
struct ReviewRequest {
    uid: String,
    #[serde(default)]
    namespace: String,
    #[serde(default)]
    operation: String,
    /// Absent from a deletion.
    object: Option<Value>,
}

/// `:8443` is every address.
pub(crate) async fn bind(address: &str) -> io::Result<TcpListener> {
    match address.strip_prefix(':').map(str::parse::<u16>) {
        Some(Ok(port)) => {
            TcpListener::bind(
                &[
                    SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)),
                    (Ipv4Addr::UNSPECIFIED, port).into(),
                ][..],
            )
            .await
        }
        _ => TcpListener::bind(address).await,
    }
}

impl Webhook {
    pub(crate) async fn serve(self, listener: TcpListener) {
        // It says so at once if the files cannot be used.
        self.acceptor();
        loop {
            match listener.accept().await {
                Ok((socket, _)) => drop(tokio::spawn(self.clone().serve_connection(socket))),
                Err(_) => sleep(ACCEPT_PAUSE).await,
            }
        }
    }

    async fn serve_connection(self, socket: TcpStream) -> Option<()> {
        let stream = timeout(PATIENCE, self.acceptor()?.accept(socket)).await.ok()?.ok()?;
        let service = service_fn(|request| {
            let webhook = self.clone();
            async move {
                let answer = timeout(PATIENCE, webhook.answer(request))
                    .await
                    .unwrap_or(Err(StatusCode::REQUEST_TIMEOUT));
                Ok::<_, Infallible>(respond(answer))
            }
        });
        let mut builder = hyper::server::conn::http1::Builder::new();
        builder.timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service).await.ok()
    }

    fn acceptor(&self) -> Option<TlsAcceptor> {
        identity::from_files(&self.options)
            .or_else(|| self.own_identity.borrow().clone())
            .map(TlsAcceptor::from)
    }

    async fn answer(&self, request: Request<Incoming>) -> Result<Value, StatusCode> {
        if request.method() != Method::POST {
            return Err(StatusCode::METHOD_NOT_ALLOWED);
        }
        let is_for_pods = request.uri().path() == pods::PATH;
        // Callers that stall must not hold up the API server's usual reviews.
        let is_large = request.body().size_hint().exact().is_none_or(|size| size > USUAL_REVIEW);
        let (began, _turn) =
            (Instant::now(), OptionFuture::from(is_large.then(|| READING.acquire())).await);
        let body = Limited::new(request.into_body(), LARGEST_REVIEW).collect().await;
        let body = body.map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)?.to_bytes();
        let Review { request } =
            serde_json::from_slice(&body).map_err(|_| StatusCode::BAD_REQUEST)?;
        if is_for_pods {
            let view = self.views.borrow();
            return Ok(review(pods::response(&request, view.as_ref())));
        }
        let admission = match request.object.map(serde_json::from_value::<Ingress>) {
            Some(Err(error)) => Admission {
                denials: vec![format!("this is no valid Ingress: {error}")],
                ..Admission::default()
            },
            // One that is being deleted must be free to drop its finalizers.
            Some(Ok(ingress)) if ingress.metadata.deletion_timestamp.is_none() => {
                let (object, (reply, verdict)) = (Object::from(ingress), oneshot::channel());
                let name = object.name.clone();
                self.questions
                    .send((object, reply))
                    .await
                    .map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
                let admission = verdict.await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
                self.vitals.note_review(name, admission.denials.is_empty(), began.elapsed());
                admission
            }
            _ => Admission::default(),
        };
        let Admission { denials, warnings } = admission;
        let status = (!denials.is_empty())
            .then(|| json!({"code": 400, "reason": "BadRequest", "message": denials.join(" ")}));
        Ok(review(
            json!({"uid": request.uid, "allowed": denials.is_empty(), "status": status, "warnings": warnings}),
        ))
    }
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
