//! The way to one replica's status page.

use std::time::Duration;

use anyhow::{anyhow, bail};
use bytes::Bytes;
use http::{Request, header};
use http_body_util::{BodyExt, Empty, Limited};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use narthex_controller::Pods;
use narthex_model::ObjectName;
use serde::Deserialize;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio::time::timeout;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ANSWER: usize = 32 << 20;

type Connection = SendRequest<Empty<Bytes>>;

pub(super) struct Replica {
    pub(super) name: String,
    pub(super) access: Access,
    /// Each port-forward is an entry in the cluster's audit log, so one is kept.
    idle: Mutex<Option<Connection>>,
}

pub(super) enum Access {
    /// As `HOST:PORT`.
    Direct(String),
    Forwarded {
        pods: Pods,
        pod: ObjectName,
        port: u16,
    },
    /// There is none, for this reason.
    None(String),
}

impl Replica {
    pub(super) fn new(name: String, access: Access) -> Self {
        Self { name, access, idle: Mutex::default() }
    }

    /// The JSON at a path of its status page, or why there is none.
    pub(super) async fn ask<T: for<'a> Deserialize<'a>>(&self, target: &str) -> Result<T, String> {
        let body = match timeout(ANSWER_TIMEOUT, self.get(target)).await {
            Ok(body) => body.map_err(|error| format!("{error:#}"))?,
            Err(_) => return Err(format!("it said nothing for {ANSWER_TIMEOUT:?}")),
        };
        serde_json::from_slice(&body)
            .map_err(|error| format!("its answer is not narthex's: {error}"))
    }

    async fn get(&self, target: &str) -> anyhow::Result<Bytes> {
        let idle = self.idle.lock().await.take();
        // A kept connection may have been closed, which says nothing of the replica.
        let reused = match idle {
            Some(connection) => exchange(connection, target).await.ok(),
            None => None,
        };
        let (connection, response) = match reused {
            Some(answered) => answered,
            None => exchange(self.connect().await?, target).await?,
        };
        *self.idle.lock().await = Some(connection);
        if response.status().is_success() {
            return Ok(response.into_body());
        }
        let json: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        let text = String::from_utf8_lossy(response.body());
        bail!("{:.200}", json["error"].as_str().unwrap_or(&text))
    }

    async fn connect(&self) -> anyhow::Result<Connection> {
        match &self.access {
            Access::Direct(address) => start(TcpStream::connect(address).await?).await,
            Access::Forwarded { pods, pod, port } => start(pods.forward(pod, *port).await?).await,
            Access::None(why) => bail!("{why}"),
        }
    }
}

async fn start(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> anyhow::Result<Connection> {
    let (sender, connection) = handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    Ok(sender)
}

async fn exchange(
    mut connection: Connection,
    target: &str,
) -> anyhow::Result<(Connection, http::Response<Bytes>)> {
    let request = Request::get(target).header(header::HOST, "localhost").body(Empty::new())?;
    connection.ready().await?;
    let (head, body) = connection.send_request(request).await?.into_parts();
    let body = Limited::new(body, MAX_ANSWER).collect().await.map_err(|error| anyhow!(error))?;
    Ok((connection, http::Response::from_parts(head, body.to_bytes())))
}
