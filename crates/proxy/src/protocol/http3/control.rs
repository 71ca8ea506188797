//! The streams that go one way: each side's control stream, and the client's for QPACK.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::future::poll_fn;

use bytes::Buf;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use quinn::{RecvStream, SendStream, VarInt};

use super::connection::{Connection, Fault};
use super::frame::{
    self, CANCEL_PUSH, ErrorCode, Event, GOAWAY, MAX_PUSH_ID, SETTINGS, read_number,
};
use super::reader::FrameReader;

const CONTROL: u64 = 0;
const PUSH: u64 = 1;
const ENCODER: u64 = 2;
const DECODER: u64 = 3;
const MAX_FRAME: usize = 4 << 10;
/// The only instruction that an encoder can give where the table has no room.
const SET_NO_CAPACITY: u8 = 0x20;
/// The last ID that a request's stream can have.
const LAST_REQUEST: u64 = VarInt::MAX.into_inner() - 3;

/// The server's control stream.
pub(crate) struct Control(SendStream);

impl Control {
    /// `None` if the connection has ended. Every setting has its default.
    pub(crate) async fn open(connection: &Connection) -> Option<Self> {
        let mut stream = connection.quic.open_uni().await.ok()?;
        let mut start = vec![CONTROL as u8];
        frame::write(SETTINGS, &[], &mut start);
        stream.write_all(&start).await.ok()?;
        Some(Self(stream))
    }

    /// Asks for no more requests. Those from the `first_refused` on, counted from 0, are not served.
    pub(crate) async fn go_away(&mut self, first_refused: Option<u64>) {
        let mut id = Vec::new();
        frame::write_number(first_refused.map_or(LAST_REQUEST, |index| 4 * index), &mut id);
        let mut message = Vec::new();
        frame::write(GOAWAY, &id, &mut message);
        // A client that has stopped this stream finds out when its connection closes.
        let _ = self.0.write_all(&message).await;
    }
}

impl Connection {
    /// Reads the client's streams until the connection ends.
    pub(crate) async fn read_control_streams(&self) {
        let seen = &Cell::new(0);
        let mut streams = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.quic.accept_uni() => match accepted {
                    Ok(stream) => streams.push(self.read_stream(stream, seen)),
                    Err(_) => return,
                },
                Some(_) = streams.next() => {}
            }
        }
    }

    /// `seen` has a bit for each kind that there can be only one of.
    async fn read_stream(&self, mut stream: RecvStream, seen: &Cell<u8>) -> Result<(), Fault> {
        self.note_waste()?;
        let kind = read_kind(&mut stream).await.ok_or(Fault::Closed)?;
        if kind > DECODER {
            let _ = stream.stop(ErrorCode::StreamCreation.into());
            return Ok(());
        }
        if kind == PUSH || seen.replace(seen.get() | 1 << kind) & 1 << kind != 0 {
            return Err(
                self.abort(ErrorCode::StreamCreation, "it opened a stream that it must not")
            );
        }
        // However it ends, the connection does too.
        let _ = match kind {
            CONTROL => self.read_control(FrameReader::new(stream)).await,
            _ => self.read_instructions(stream, kind == ENCODER).await,
        };
        Err(self.abort(ErrorCode::ClosedCriticalStream, "it closed a stream that must stay open"))
    }

    async fn read_control(&self, mut reader: FrameReader) -> Result<(), Fault> {
        let mut has_settings = false;
        while let Some(event) = poll_fn(|cx| reader.poll_event(cx, MAX_FRAME, self)).await? {
            self.note_waste()?;
            let (code, violation) = match event {
                Event::Whole { kind: SETTINGS, payload } if !has_settings => {
                    has_settings = true;
                    match check_settings(&payload) {
                        Ok(()) => continue,
                        Err(code) => (code, "its settings are not valid"),
                    }
                }
                Event::TooLarge { .. } => {
                    (ErrorCode::ExcessiveLoad, "a control frame is too large")
                }
                _ if !has_settings => (ErrorCode::MissingSettings, "it sent no settings first"),
                // Nothing is pushed, so these two change nothing.
                Event::Whole { kind: GOAWAY | MAX_PUSH_ID, .. } | Event::Unknown => continue,
                Event::Whole { kind: CANCEL_PUSH, .. } => (ErrorCode::Id, "it cancelled a push"),
                _ => {
                    (ErrorCode::FrameUnexpected, "its control stream has a frame that it must not")
                }
            };
            return Err(self.abort(code, violation));
        }
        Ok(())
    }

    async fn read_instructions(
        &self,
        mut stream: RecvStream,
        is_encoder: bool,
    ) -> Result<(), Fault> {
        while let Ok(Some(chunk)) = stream.read_chunk(MAX_FRAME, true).await {
            self.note_waste()?;
            if is_encoder && chunk.bytes.iter().any(|&byte| byte != SET_NO_CAPACITY) {
                return Err(
                    self.abort(ErrorCode::EncoderStream, "it fills a table that has no room")
                );
            }
        }
        Ok(())
    }
}

async fn read_kind(stream: &mut RecvStream) -> Option<u64> {
    let mut bytes = [0; 8];
    stream.read_exact(&mut bytes[..1]).await.ok()?;
    let size = 1 << (bytes[0] >> 6);
    stream.read_exact(&mut bytes[1..size]).await.ok()?;
    read_number(&mut &bytes[..size])
}

/// None of them asks anything of a server that has no table and pushes nothing.
pub(super) fn check_settings(mut payload: &[u8]) -> Result<(), ErrorCode> {
    let mut seen = BTreeSet::new();
    while payload.has_remaining() {
        let (id, _) =
            read_number(&mut payload).zip(read_number(&mut payload)).ok_or(ErrorCode::Frame)?;
        let is_of_http2 = matches!(id, 0 | 2..=5);
        if is_of_http2 || !seen.insert(id) {
            return Err(ErrorCode::Settings);
        }
    }
    Ok(())
}
