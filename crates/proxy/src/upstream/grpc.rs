//! The replies to gRPC calls that the proxy makes by itself.

use std::future::poll_fn;
use std::io;

use http::StatusCode;
use narthex_model::{Headers, Response};

use crate::body::Source;
use crate::protocol::Frame;

const MAX_REPLY: usize = 64 << 10;
/// A flag for compression, and the length.
const MESSAGE_PREFIX: usize = 5;

pub(crate) struct Reply {
    pub(crate) status: u16,
    /// Empty if there is none, and cut short if it is very large.
    pub(crate) message: Vec<u8>,
}

pub(crate) fn frame(message: &[u8]) -> Vec<u8> {
    [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat()
}

pub(crate) async fn read_reply(head: &Response, mut body: Source) -> io::Result<Reply> {
    let mut status = status_in(&head.headers);
    let mut framed = Vec::new();
    while status.is_none() && head.status == StatusCode::OK {
        match poll_fn(|cx| body.poll_frame(cx)).await? {
            Frame::Data(data) if framed.len() < MAX_REPLY => framed.extend_from_slice(&data),
            Frame::Data(_) => {}
            Frame::End { trailers } => {
                status = trailers.as_ref().and_then(status_in);
                break;
            }
        }
    }
    let Some(status) = status else {
        let code = head.status.as_u16();
        return Err(io::Error::other(format!("it answered {code} without a gRPC status")));
    };
    Ok(Reply { status, message: framed.get(MESSAGE_PREFIX..).unwrap_or_default().to_vec() })
}

fn status_in(fields: &Headers) -> Option<u16> {
    str::from_utf8(fields.get("grpc-status")?).ok()?.parse().ok()
}
