//! Answers a scrape. A page can have hundreds of megabytes, so it is sent as it is written.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::thread;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::stream;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use tokio::sync::mpsc;

use super::Metrics;
use crate::admin::server::{Page, plain_text};

/// Each has a thread, and a copy of the counts.
pub(super) const MAX_AT_ONCE: usize = 16;
const COMPRESSED_PIECE: usize = 32 << 10;

/// Hands pieces to the connection, and waits while its client is behind.
struct Pieces(mpsc::Sender<Bytes>);

impl Metrics {
    pub(crate) fn scrape(self: Arc<Self>, headers: &HeaderMap) -> Page {
        let busy =
            || plain_text(StatusCode::SERVICE_UNAVAILABLE, "too many scrapes at once".into());
        let Ok(place) = self.scrapes.clone().try_acquire_owned() else { return busy() };
        let is_compressed = accepts_gzip(headers);
        let (sender, mut pieces) = mpsc::channel(2);
        let write = move || {
            let _place = place;
            let mut out = Pieces(sender);
            if !is_compressed {
                return self.render(&mut out);
            }
            let out = BufWriter::with_capacity(COMPRESSED_PIECE, out);
            let mut compressed = GzEncoder::new(out, Compression::fast());
            self.render(&mut compressed)?;
            compressed.finish()?.flush()
        };
        // The thread fails only if its client has left.
        if thread::Builder::new().name("scrape".into()).spawn(write).is_err() {
            return busy();
        }
        let frames = stream::poll_fn(move |cx| {
            pieces.poll_recv(cx).map(|piece| piece.map(|piece| Ok(Frame::data(piece))))
        });
        let mut page = plain_text(StatusCode::OK, String::new());
        *page.body_mut() = StreamBody::new(frames).boxed();
        page.headers_mut().insert(header::VARY, HeaderValue::from_static("Accept-Encoding"));
        if is_compressed {
            page.headers_mut().insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        page
    }
}

fn accepts_gzip(headers: &HeaderMap) -> bool {
    let lists = headers.get_all(header::ACCEPT_ENCODING).iter().flat_map(HeaderValue::to_str);
    lists.flat_map(|list| list.split(',')).any(|item| {
        let (coding, weight) = item.split_once(";").unwrap_or((item, "q=1"));
        let is_refused = weight.trim().trim_start_matches("q=").parse() == Ok(0.0);
        coding.trim().eq_ignore_ascii_case("gzip") && !is_refused
    })
}

impl Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Bytes::copy_from_slice(bytes)).map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
