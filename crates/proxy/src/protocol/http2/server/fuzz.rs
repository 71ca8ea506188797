//! For fuzzing: a client's side of an HTTP/2 connection.

use std::io::Cursor;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use bytes::BytesMut;
use narthex_model::{BodyLength, HeadLimits, HeaderNames, Request, Response};

use super::connection::Connection;
use super::frame::{self, Frame, PREFACE};
use super::input::{Input, NewStream};
use crate::io::Wire;
use crate::protocol;
use crate::protocol::http1::{is_name_byte, is_target_byte};

/// No frames may cause a panic, or give a request that an HTTP/1 pod could read as another.
pub fn http2(frames: &[u8]) {
    let wire = Wire::new(tokio::io::join(Cursor::new([]), tokio::io::sink()));
    let connection = Rc::new(Connection::new(wire));
    let limits = HeadLimits { max_line: 256, max_size: 1024, names: HeaderNames::Any };
    let mut input = Input::new(connection.clone(), limits, 4);
    let mut start = PREFACE.to_vec();
    Frame { kind: frame::SETTINGS, flags: 0, stream: 0, payload: &[] }.write(&mut start);
    let mut inbox = BytesMut::from(&start[..]);
    let cx = &mut Context::from_waker(Waker::noop());
    let mut running: Vec<(NewStream, u64)> = Vec::new();
    for piece in frames.chunks(7) {
        inbox.extend_from_slice(piece);
        match input.next(&mut inbox) {
            Ok(Some(new)) => {
                new.request.iter().for_each(assert_unambiguous);
                let _reset = new.stream.send_head(&Response::default(), false);
                running.push((new, 0));
            }
            Ok(None) => {}
            Err(_) => return,
        }
        running.retain_mut(|(new, size)| echo(cx, new, size));
        let _sunk = connection.output.poll_flush(cx);
        connection.give_turns();
    }
}

fn assert_unambiguous(request: &Request) {
    assert!(request.target.iter().copied().all(is_target_byte));
    for (name, value) in request.headers.iter() {
        assert!(!name.is_empty() && name.iter().copied().all(is_name_byte));
        assert!(!name.eq_ignore_ascii_case(b"transfer-encoding"));
        assert_eq!(memchr::memchr3(b'\0', b'\r', b'\n', value), None);
    }
}

/// Sends back what the windows allow of the body. False once the stream is over.
fn echo(cx: &mut Context, new: &NewStream, size: &mut u64) -> bool {
    let declared = match new.request {
        Ok(Request { body: BodyLength::Known(length), .. }) => Some(length),
        _ => None,
    };
    match new.stream.poll_frame(cx) {
        Poll::Ready(Ok(protocol::Frame::Data(mut data))) => {
            *size += data.len() as u64;
            assert!(declared.is_none_or(|declared| *size <= declared));
            !matches!(new.stream.poll_send(cx, &mut data, false), Poll::Ready(Err(_)))
        }
        Poll::Ready(Ok(protocol::Frame::End { .. })) => {
            assert!(declared.is_none_or(|declared| *size == declared));
            assert!(new.stream.end(None).is_ok());
            false
        }
        Poll::Ready(Err(_)) => false,
        Poll::Pending => true,
    }
}
