use std::cell::Cell;
use std::pin::Pin;
use std::time::{Duration, Instant};

use http::StatusCode;
use narthex_model::{BodyLength, Forward, Request};

use crate::body::{Activity, PumpError, Reader, Sink, Spool, pump};

/// A request body on its way to a pod.
pub(super) type Upload<'a> = Pin<Box<dyn Future<Output = Result<(), PumpError>> + 'a>>;

/// A request's body, as attempts draw on it.
pub(super) enum Payload<'a> {
    Empty,
    Spooled(Spool),
    /// Passed on as it arrives, so only one attempt can have it.
    Streamed(Option<Reader<'a>>),
}

impl<'a> Payload<'a> {
    /// Reads the body now if the route buffers it, and then tells the request its length.
    pub(super) async fn prepare(
        body: Option<Reader<'a>>,
        request: &mut Request,
        forward: &Forward,
    ) -> Result<Self, StatusCode> {
        let Some(mut body) =
            body.filter(|_| !matches!(request.body, BodyLength::None | BodyLength::Known(0)))
        else {
            return Ok(Self::Empty);
        };
        if !forward.buffering.request {
            // A call that streams both ways may be silent for as long as its response may.
            body.timeout = body.timeout.max(forward.timeouts.read);
            return Ok(Self::Streamed(Some(body)));
        }
        let spool = Box::pin(Spool::fill(body, forward.buffering.request_memory)).await.map_err(
            |error| {
                status_for_client_fault(&error).unwrap_or_else(|| {
                    tracing::error!(
                        "cannot buffer a request body in the temporary folder: {error}"
                    );
                    match error {
                        PumpError::Write(error)
                            if error.kind() == std::io::ErrorKind::StorageFull =>
                        {
                            StatusCode::INSUFFICIENT_STORAGE
                        }
                        _ => StatusCode::INTERNAL_SERVER_ERROR,
                    }
                })
            },
        )?;
        request.body = BodyLength::Known(spool.size());
        Ok(Self::spooled(spool))
    }

    pub(super) fn spooled(spool: Spool) -> Self {
        if spool.size() == 0 { Self::Empty } else { Self::Spooled(spool) }
    }

    pub(super) fn is_empty(&self) -> bool {
        matches!(self, Self::Empty)
    }

    pub(super) fn can_be_sent(&self) -> bool {
        !matches!(self, Self::Streamed(None))
    }

    /// `None` if there is no body.
    pub(super) fn upload(&mut self, mut sink: Sink, timeout: Duration) -> Option<Upload<'a>> {
        match self {
            Self::Empty => None,
            Self::Streamed(reader) => {
                let reader = reader.take()?;
                Some(Box::pin(async move { pump(reader, &mut sink, timeout).await }))
            }
            Self::Spooled(spool) => {
                let source = spool.replay();
                Some(Box::pin(async move {
                    let activity = &Activity::since(Instant::now());
                    let bytes_read = &Cell::new(0);
                    let reader = Reader {
                        source,
                        timeout,
                        activity,
                        max_bytes: None,
                        keeps_trailers: false,
                        bytes_read,
                    };
                    pump(reader, &mut sink, timeout).await
                }))
            }
        }
    }
}

/// `None` if the fault lies where the body was going.
pub(super) fn status_for_client_fault(error: &PumpError) -> Option<StatusCode> {
    match error {
        PumpError::Read(_) => Some(StatusCode::BAD_REQUEST),
        PumpError::ReadTimeout => Some(StatusCode::REQUEST_TIMEOUT),
        PumpError::TooLarge => Some(StatusCode::PAYLOAD_TOO_LARGE),
        PumpError::Write(_) | PumpError::WriteTimeout => None,
    }
}
