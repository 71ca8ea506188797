//! One try at one endpoint.

use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::time::{Duration, Instant};

use http::StatusCode;
use narthex_model::{Attempt, Failure, FailureReason, PoolLimits, Request, Response, Timeouts};

use super::connection::{PoolKey, UpstreamConnection};
use super::deadline::Deadline;
use super::payload::{Payload, Upload, client_failure};
use super::{EndpointLease, Upstream};
use crate::body::{PumpError, Source};
use crate::io::tls::rustls_error;
use crate::io::within;

#[derive(Debug, thiserror::Error)]
pub(crate) enum AttemptError {
    #[error("cannot connect: {0}")]
    Connect(io::Error),
    #[error("connecting timed out")]
    ConnectTimeout,
    #[error("narthex has run out of file descriptors")]
    NoDescriptor,
    #[error("{0}")]
    Broken(io::Error),
    #[error("it turned the request away unread: {0}")]
    Unprocessed(h2::Error),
    #[error("no response in time")]
    Timeout,
    #[error("{0}")]
    Malformed(io::Error),
    #[error("it was removed, and its time to finish is up")]
    Drained,
    /// The client's fault, which no other pod would mend.
    #[error("the request cannot be sent")]
    Request(Box<Failure>),
}

pub(super) struct AttemptContext<'a> {
    pub(super) upstream: &'a Upstream,
    pub(super) target: PoolKey,
    pub(super) request: &'a Request,
    pub(super) timeouts: Timeouts,
    pub(super) max_head: usize,
    /// Whether a connection that others use will do.
    pub(super) may_share: bool,
    pub(super) on_interim: &'a dyn Fn(&Response),
}

/// What is left of an attempt once its response has begun.
pub(crate) struct Relay<'a> {
    connection: Box<UpstreamConnection>,
    /// A pod may answer before it has the whole request.
    upload: Option<Upload<'a>>,
    pub(crate) timeouts: Timeouts,
    pub(crate) lease: EndpointLease,
    deadline: Deadline,
}

impl AttemptContext<'_> {
    pub(super) async fn run<'a>(
        self,
        pooled: Option<Box<UpstreamConnection>>,
        payload: &mut Payload<'a>,
        record: &mut Attempt,
    ) -> Result<(Response, Source, Relay<'a>), AttemptError> {
        let Self { upstream, target, request, timeouts, max_head, may_share, on_interim } = self;
        // The pod's time runs from the end of the request, and anew from each interim response.
        let mut since = record.began;
        let mut connection = match pooled {
            Some(connection) => {
                record.connected_after = Some(Duration::ZERO);
                connection
            }
            None => {
                let open = UpstreamConnection::open(upstream, target, timeouts.connect, may_share);
                let connection = Box::pin(open).await?;
                since = Instant::now();
                record.connected_after = Some(since - record.began);
                connection
            }
        };

        let (sink, mut response) = connection.send(request, payload.is_empty())?;
        if payload.is_empty() {
            let flushed = within(timeouts.send, poll_fn(|cx| sink.poll_flush(cx))).await;
            flushed.ok_or(AttemptError::Timeout)?.map_err(AttemptError::Broken)?;
        }
        let mut upload = payload.upload(sink, timeouts.send);
        let last_interim = Cell::new(None);
        let on_interim = |interim: &Response| {
            last_interim.set(Some(Instant::now()));
            on_interim(interim);
        };
        let mut head = poll_fn(|cx| response.poll(cx, &request.method, max_head, &on_interim));
        let mut early = None;
        if let Some(uploading) = &mut upload {
            tokio::select! {
                biased;
                uploaded = uploading => {
                    check(uploaded)?;
                    upload = None;
                    since = Instant::now();
                }
                head = &mut head => early = Some(head),
            }
        }
        let (head, body) = loop {
            if let Some(head) = early {
                break head?;
            }
            early = connection.alarm.within(since.into(), timeouts.read, &mut head).await;
            if early.is_none() {
                let Some(interim) = last_interim.take() else {
                    // The connection may be dead, and nothing else would show that.
                    connection.retire();
                    return Err(AttemptError::Timeout);
                };
                since = interim.max(since);
            }
        };

        let may_switch = upload.is_none() && request.upgrade().is_some();
        if head.status == StatusCode::SWITCHING_PROTOCOLS && !may_switch {
            return Err(AttemptError::Malformed(io::Error::other(
                "the pod switched protocols unasked",
            )));
        }
        record.duration = record.began.elapsed();
        record.answered_after = Some(record.duration);
        record.status = Some(head.status);
        Ok((
            head,
            body,
            Relay {
                connection,
                upload,
                timeouts,
                lease: EndpointLease::default(),
                deadline: Deadline::default(),
            },
        ))
    }
}

/// A pod that stops reading may have answered already, so a failed write is no failure yet.
fn check(uploaded: Result<(), PumpError>) -> Result<(), AttemptError> {
    match uploaded {
        Ok(()) | Err(PumpError::Write(_)) => Ok(()),
        Err(error) => Err(client_failure(&error)
            .map_or(AttemptError::Timeout, |it| AttemptError::Request(it.into()))),
    }
}

impl Relay<'_> {
    /// Has it end when the endpoint's time is up, or the request's.
    pub(super) fn until(self, lease: EndpointLease, deadline: Deadline) -> Self {
        Self { lease, deadline, ..self }
    }

    /// Gives up what is left of the request's body, and so can outlive the request.
    pub(crate) fn detached(self) -> Relay<'static> {
        let Self { connection, timeouts, lease, deadline, .. } = self;
        Relay { connection, upload: None, timeouts, lease, deadline }
    }

    /// Goes on sending the request body, and returns only if the exchange has to end.
    pub(crate) async fn broken(&mut self) -> AttemptError {
        if let Some(upload) = &mut self.upload {
            let uploaded = tokio::select! {
                biased;
                uploaded = upload => uploaded,
                () = self.lease.cut() => return AttemptError::Drained,
                () = self.deadline.passed() => return AttemptError::Timeout,
            };
            self.upload = None;
            if let Err(error) = check(uploaded) {
                return error;
            }
        }
        tokio::select! {
            biased;
            () = self.lease.cut() => AttemptError::Drained,
            () = self.deadline.passed() => AttemptError::Timeout,
        }
    }

    /// Keeps the connection for another request, if it is fit for one.
    pub(crate) fn release(self, upstream: &Upstream) {
        self.release_within(upstream, &upstream.snapshot.get().settings.pool);
    }

    pub(super) fn release_within(self, upstream: &Upstream, limits: &PoolLimits) {
        upstream.pool.put(self.connection, limits);
    }
}

impl AttemptError {
    /// What the client gets if this is the last attempt.
    pub(crate) fn failure(&self) -> Failure {
        use FailureReason::*;
        let reason = match self {
            Self::Request(failure) => return Failure::clone(failure),
            Self::NoDescriptor => return OutOfDescriptors.with(StatusCode::SERVICE_UNAVAILABLE),
            Self::ConnectTimeout => return BackendUnreachable.with(StatusCode::GATEWAY_TIMEOUT),
            Self::Timeout => return BackendTimeout.with(StatusCode::GATEWAY_TIMEOUT),
            Self::Drained => BackendRemoved,
            Self::Connect(error) | Self::Broken(error) | Self::Malformed(error)
                if rustls_error(error).is_some() =>
            {
                BackendTlsFailed
            }
            Self::Connect(error) => match error.kind() {
                io::ErrorKind::ConnectionRefused => BackendRefusedConnection,
                io::ErrorKind::PermissionDenied => BackendNotAllowed,
                io::ErrorKind::ConnectionReset | io::ErrorKind::UnexpectedEof => BackendClosed,
                io::ErrorKind::InvalidData => BackendResponseInvalid,
                _ => BackendUnreachable,
            },
            Self::Broken(_) | Self::Unprocessed(_) => BackendClosed,
            Self::Malformed(_) => BackendResponseInvalid,
        };
        reason.with(StatusCode::BAD_GATEWAY)
    }
}

impl From<AttemptError> for io::Error {
    fn from(error: AttemptError) -> Self {
        match error {
            AttemptError::Connect(cause)
            | AttemptError::Broken(cause)
            | AttemptError::Malformed(cause) => cause,
            other => Self::other(other),
        }
    }
}
