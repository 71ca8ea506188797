//! The server on a paused clock, against frames made by hand and against the `h2` crate's client.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use narthex_model::{ClientLimits, HeadLimits, HeaderNames, Request, Response};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep};

use super::driver::{Service, serve};
use super::frame::{self, ErrorCode, Frame, MAX_WINDOW, PREFACE, flag};
use super::fuzz;
use super::hpack::encode_field;
use super::input::{NewStream, SHUTDOWN_PING};
use crate::io::{Wire, on_paused_clock};
use crate::protocol;

const LIMITS: ClientLimits = ClientLimits {
    head_timeout: Duration::from_secs(10),
    proxy_header_timeout: Duration::ZERO,
    body_timeout: Duration::ZERO,
    send_timeout: Duration::from_secs(60),
    idle_timeout: Duration::from_secs(75),
    max_requests: u64::MAX,
    max_age: None,
    max_line: 8 << 10,
    max_head: 32 << 10,
    http2: true,
    max_streams: 8,
    header_names: HeaderNames::Any,
};
const WHOLE_REQUEST: u8 = flag::END_HEADERS | flag::END_STREAM;

/// Answers `/N` with N bytes at once, `/hang` never, and all else with its own fields and body.
#[derive(Default)]
struct Echo {
    requests: RefCell<Vec<Request>>,
    wants_close: Cell<bool>,
}

impl Service for Rc<Echo> {
    fn handle(&self, new: NewStream) {
        let echo = self.clone();
        spawn_local(async move { echo.answer(new).await });
    }

    fn wants_close(&self) -> bool {
        self.wants_close.get()
    }

    fn limits(&self) -> ClientLimits {
        LIMITS
    }

    fn head_limits(&self) -> HeadLimits {
        LIMITS.head()
    }

    fn idle_timeout(&self) -> Duration {
        LIMITS.idle_timeout
    }
}

impl Echo {
    async fn answer(&self, NewStream { stream, request, .. }: NewStream) -> std::io::Result<()> {
        let request = match request {
            Ok(request) => request,
            Err(failure) => {
                return stream.send_head(&Response::new(failure.status), true).map(drop);
            }
        };
        self.requests.borrow_mut().push(request.clone());
        let mut body = Vec::new();
        if request.target == b"/hang" {
            poll_fn(|cx| stream.poll_reset(cx)).await;
        } else if let Ok(size) = String::from_utf8_lossy(&request.target[1..]).parse() {
            body.resize(size, 0);
        } else {
            while let protocol::Frame::Data(data) = poll_fn(|cx| stream.poll_frame(cx)).await? {
                body.extend(data);
            }
        }
        stream.send_head(&Response { headers: request.headers, ..Response::default() }, false)?;
        let mut body = Bytes::from(body);
        while !body.is_empty() {
            poll_fn(|cx| stream.poll_send(cx, &mut body, true)).await?;
        }
        stream.end(None)
    }
}

/// The client's end holds `buffer` bytes in each direction.
fn start(buffer: usize) -> (DuplexStream, Rc<Echo>) {
    let (client, server) = duplex(buffer);
    let echo = Rc::new(Echo::default());
    spawn_local(serve(echo.clone(), Wire::new(server)));
    (client, echo)
}

struct Client {
    socket: DuplexStream,
    inbox: BytesMut,
    echo: Rc<Echo>,
}

#[derive(Debug)]
struct Received {
    kind: u8,
    flags: u8,
    stream: u32,
    payload: Vec<u8>,
}

impl Client {
    /// Its windows are as wide as they can be.
    async fn connect() -> Self {
        let (mut socket, echo) = start(16 << 10);
        socket.write_all(PREFACE).await.unwrap();
        let mut client = Self { socket, inbox: BytesMut::new(), echo };
        client.send(frame::SETTINGS, 0, 0, b"\0\x04\x7f\xff\xff\xff").await;
        client.send(frame::WINDOW_UPDATE, 0, 0, &(MAX_WINDOW - 65_535).to_be_bytes()).await;
        client
    }

    /// A server that has had enough may have closed.
    async fn send(&mut self, kind: u8, flags: u8, stream: u32, payload: &[u8]) {
        let mut out = Vec::new();
        Frame { kind, flags, stream, payload }.write(&mut out);
        let _ = self.socket.write_all(&out).await;
    }

    async fn get(&mut self, stream: u32, target: &str) {
        self.send(frame::HEADERS, WHOLE_REQUEST, stream, &block(target.as_bytes(), &[])).await;
    }

    /// `None` once the server has closed.
    async fn next(&mut self) -> Option<Received> {
        loop {
            if let Some(frame) = Frame::parse(&self.inbox).unwrap() {
                let Frame { kind, flags, stream, payload } = frame;
                let received = Received { kind, flags, stream, payload: payload.to_vec() };
                self.inbox.advance(frame.size());
                return Some(received);
            }
            if self.socket.read_buf(&mut self.inbox).await.unwrap() == 0 {
                return None;
            }
        }
    }

    async fn next_of(&mut self, kind: u8) -> Received {
        loop {
            let frame = self.next().await.unwrap();
            if frame.kind == kind {
                return frame;
            }
        }
    }

    /// The next stream whose response ends.
    async fn next_ended(&mut self) -> u32 {
        loop {
            let frame = self.next_of(frame::DATA).await;
            if frame.flags & flag::END_STREAM != 0 {
                return frame.stream;
            }
        }
    }
}

impl Received {
    fn has_code(&self, code: ErrorCode) -> bool {
        self.payload.ends_with(&(code as u32).to_be_bytes())
    }
}

fn block(target: &[u8], fields: &[(&[u8], &[u8])]) -> Vec<u8> {
    let mut block = b"\x82\x87\x01\x04shop".to_vec();
    encode_field(b":path", target, &mut block);
    for (name, value) in fields {
        encode_field(name, value, &mut block);
    }
    block
}

#[test]
fn targets_and_fields_that_nginx_serves_arrive_as_they_were_sent() {
    on_paused_clock(async {
        let mut client = Client::connect().await;
        let target = b"/<a>`\xff?q=\"<\\>";
        let fields = [(&b"(request-target)"[..], &b"a\x01\x7f"[..]), (b"x\xa0", b"left out")];
        client.send(frame::HEADERS, WHOLE_REQUEST, 1, &block(target, &fields)).await;
        client.next_ended().await;
        let request = client.echo.requests.take().remove(0);
        assert_eq!(request.target, target);
        assert_eq!(Vec::from_iter(request.headers.iter().skip(1)), fields[..1]);
    });
}

#[test]
fn what_would_split_an_http1_request_reaches_no_handler_and_harms_no_other_stream() {
    on_paused_clock(async {
        let mut client = Client::connect().await;
        let blocks = [
            block(b"/a b", &[]),
            block(b"/a\r\nb", &[]),
            block(b"/", &[(b"a", b"b\nc: d")]),
            block(b"/", &[(b"a: b", b"c")]),
            block(b"/", &[(b"", b"c")]),
            block(b"/", &[(b"transfer-encoding", b"chunked")]),
            block(b"/", &[(b"content-length", b"1")]),
            block(b"/", &[(b"content-length", b"0"), (b"content-length", b"0")]),
        ];
        for (stream, block) in (1..).step_by(2).zip(&blocks) {
            client.send(frame::HEADERS, WHOLE_REQUEST, stream, block).await;
        }
        client.get(99, "/1").await;
        assert_eq!(client.next_ended().await, 99);
        assert_eq!(client.echo.requests.borrow().len(), 1);
    });
}

#[test]
fn stalled_uploads_hold_one_window_each_and_stall_nothing_else() {
    on_paused_clock(async {
        let mut client = Client::connect().await;
        for stream in [1, 3, 5] {
            client.send(frame::HEADERS, flag::END_HEADERS, stream, &block(b"/hang", &[])).await;
            for _ in 0..65_535 / 5 {
                client.send(frame::DATA, 0, stream, b"small").await;
            }
        }
        client.send(frame::HEADERS, flag::END_HEADERS, 7, &block(b"/", &[])).await;
        client.send(frame::DATA, flag::END_STREAM, 7, b"body").await;
        assert_eq!(client.next_of(frame::DATA).await.payload, b"body");

        client.send(frame::DATA, 0, 3, b"!").await;
        let reset = client.next_of(frame::RST_STREAM).await;
        assert!(reset.stream == 3 && reset.has_code(ErrorCode::FlowControl), "{reset:?}");
    });
}

#[test]
fn a_download_does_not_starve_a_later_response() {
    on_paused_clock(async {
        let mut client = Client::connect().await;
        client.get(1, "/4000000").await;
        client.next_of(frame::DATA).await;
        client.get(3, "/500000").await;
        assert_eq!([client.next_ended().await, client.next_ended().await], [3, 1]);
    });
}

#[test]
fn an_early_response_is_followed_by_a_reset_and_not_joined_to_it() {
    on_paused_clock(async {
        let mut client = Client::connect().await;
        client.send(frame::HEADERS, flag::END_HEADERS, 1, &block(b"/1", &[])).await;
        client.next_ended().await;
        let answered = Instant::now();
        client.send(frame::DATA, 0, 1, b"on its way").await;
        assert!(client.next_of(frame::RST_STREAM).await.has_code(ErrorCode::NoError));
        assert_eq!(answered.elapsed(), Duration::from_millis(100));
    });
}

#[test]
fn idleness_begins_when_a_slow_client_has_all_of_its_response() {
    on_paused_clock(async {
        let mut client = Client::connect().await;
        client.get(1, "/100000").await;
        let mut size = 0;
        while size < 100_000 {
            sleep(Duration::from_secs(20)).await;
            let frame = client.next().await.unwrap();
            assert_ne!(frame.kind, frame::GOAWAY);
            size += if frame.kind == frame::DATA { frame.payload.len() } else { 0 };
        }
        let finished = Instant::now();
        assert!(client.next_of(frame::GOAWAY).await.has_code(ErrorCode::NoError));
        // The last of it was in the socket two reads before.
        assert!((35..=75).contains(&finished.elapsed().as_secs()), "{:?}", finished.elapsed());
    });
}

#[test]
fn a_client_gets_a_minute_to_read_and_no_more() {
    for (pause, is_whole) in [(59, true), (61, false)] {
        on_paused_clock(async {
            let mut client = Client::connect().await;
            client.echo.wants_close.set(true);
            client.get(1, "/50000").await;
            sleep(Duration::from_secs(pause)).await;
            let mut size = 0;
            while let Some(frame) = client.next().await {
                size += if frame.kind == frame::DATA { frame.payload.len() } else { 0 };
            }
            assert_eq!(size == 50_000, is_whole, "{size} bytes after {pause} s");
        });
    }
}

#[test]
fn a_closing_connection_serves_the_requests_that_were_on_their_way() {
    on_paused_clock(async {
        let mut client = Client::connect().await;
        client.echo.wants_close.set(true);
        assert_eq!(client.next_of(frame::PING).await.payload, SHUTDOWN_PING);
        client.get(1, "/1").await;
        client.send(frame::PING, flag::ACK, 0, &SHUTDOWN_PING).await;
        assert_eq!(client.next_of(frame::GOAWAY).await.payload, [0, 0, 0, 1, 0, 0, 0, 0]);
        assert_eq!(client.next_ended().await, 1);
        assert!(client.next().await.is_none());
    });
}

#[test]
fn a_head_that_never_ends_has_the_time_of_one_head() {
    on_paused_clock(async {
        let mut client = Client::connect().await;
        let began = Instant::now();
        client.send(frame::HEADERS, 0, 1, b"\x82").await;
        sleep(Duration::from_secs(9)).await;
        client.send(frame::CONTINUATION, 0, 1, b"\x87").await;
        client.next_of(frame::GOAWAY).await;
        assert_eq!(began.elapsed(), LIMITS.head_timeout);
    });
}

#[test]
fn each_known_flood_ends_its_connection() {
    let hang = block(b"/hang", &[]);
    let bomb = [&b"\x40\x01a\x7f\xa1\x1e"[..], &[b'x'; 4000], &[0xbe; 12_000]].concat();
    // Stream 1 is open. `NEW` stands for a new stream in each round.
    const NEW: u32 = u32::MAX;
    type Sent<'a> = (u8, u8, u32, &'a [u8]);
    let floods: [&[Sent]; 10] = [
        &[(frame::HEADERS, WHOLE_REQUEST, NEW, &hang), (frame::RST_STREAM, 0, NEW, &[0, 0, 0, 8])],
        &[(frame::HEADERS, WHOLE_REQUEST, NEW, &hang), (frame::WINDOW_UPDATE, 0, NEW, &[0; 4])],
        &[(frame::HEADERS, WHOLE_REQUEST, NEW, &hang)],
        &[(frame::HEADERS, WHOLE_REQUEST, NEW, &bomb)],
        &[(frame::PING, 0, 0, &[0; 8])],
        &[(frame::SETTINGS, 0, 0, &[])],
        &[(frame::PRIORITY, 0, 1, &[0; 5])],
        &[(frame::DATA, 0, 1, &[])],
        &[(frame::WINDOW_UPDATE, 0, 3, &[0, 0, 0, 1])],
        &[(0xee, 0, 0, &[])],
    ];
    for (index, flood) in floods.into_iter().enumerate() {
        on_paused_clock(async {
            let mut client = Client::connect().await;
            client.send(frame::HEADERS, flag::END_HEADERS, 1, &hang).await;
            client.get(3, "/0").await;
            client.next_ended().await;
            for new in (5..).step_by(2).take(1100) {
                for &(kind, flags, stream, payload) in flood {
                    client
                        .send(kind, flags, if stream == NEW { new } else { stream }, payload)
                        .await;
                }
            }
            let end = client.next_of(frame::GOAWAY).await;
            assert!(end.has_code(ErrorCode::EnhanceYourCalm), "flood {index}: {end:?}");
        });
    }
}

#[test]
fn endless_continuations_end_their_connection() {
    for (count, payload) in [(1100, &[][..]), (9, &[0x82; 16_000])] {
        on_paused_clock(async {
            let mut client = Client::connect().await;
            client.send(frame::HEADERS, 0, 1, b"\x82").await;
            for _ in 0..count {
                client.send(frame::CONTINUATION, 0, 1, payload).await;
            }
            assert!(client.next_of(frame::GOAWAY).await.has_code(ErrorCode::EnhanceYourCalm));
        });
    }
}

#[test]
fn steady_pings_and_cancellations_are_no_flood() {
    on_paused_clock(async {
        let mut client = Client::connect().await;
        for stream in (1..).step_by(2).take(3000) {
            client.get(stream, "/hang").await;
            client.send(frame::RST_STREAM, 0, stream, &[0, 0, 0, 8]).await;
            client.send(frame::PING, 0, 0, &[0; 8]).await;
            client.next_of(frame::PING).await;
            sleep(Duration::from_millis(5)).await;
        }
        client.get(9999, "/1").await;
        assert_eq!(client.next_ended().await, 9999);
    });
}

type Fields = Vec<(String, Vec<u8>)>;

/// Sends a request with the `h2` crate, which compresses its fields in every way that HPACK has.
async fn round_trip(sender: h2::client::SendRequest<Bytes>, fields: Fields, body: Vec<u8>) {
    let mut request = http::Request::post("https://shop/");
    for (name, value) in &fields {
        request = request.header(name, &value[..]);
    }
    let request = request.body(()).unwrap();
    let sent = request.headers().clone();
    let (response, mut upload) =
        sender.ready().await.unwrap().send_request(request, false).unwrap();
    upload.send_data(body.clone().into(), true).unwrap();
    let (mut head, mut download) = response.await.unwrap().into_parts();
    assert!(head.headers.remove("date").is_some());
    assert_eq!(head.headers.remove("host").unwrap(), "shop");
    assert_eq!(head.headers, sent);
    let mut echo = Vec::new();
    while let Some(data) = download.data().await.transpose().unwrap() {
        download.flow_control().release_capacity(data.len()).unwrap();
        echo.extend(data);
    }
    assert!(echo == body);
}

fn fields() -> impl Strategy<Value = Fields> {
    let text = prop::collection::vec(prop_oneof![0x21..0x7fu8, 0x80..=0xffu8], 0..1500);
    let value = prop_oneof![text, "[ab]{0,2}".prop_map(String::into_bytes)];
    prop::collection::vec(("x-[a-c]{1,2}|accept|via", value), 0..20)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn the_h2_crate_gets_back_what_it_sent(
        requests in prop::collection::vec((fields(), 0..300_000usize), 1..8),
        window in prop_oneof![300..5000u32, Just(1 << 20)],
        table_size in prop_oneof![Just(0), Just(4096)],
        buffer in 100..100_000usize,
    ) {
        on_paused_clock(async {
            let mut builder = h2::client::Builder::new();
            builder.initial_window_size(window).header_table_size(table_size);
            let (sender, connection) = builder.handshake(start(buffer).0).await.unwrap();
            spawn_local(connection);
            let trips = Vec::from_iter(requests.into_iter().map(|(fields, size)| {
                let body = (0..size).map(|at| (at % 251) as u8).collect();
                spawn_local(round_trip(sender.clone(), fields, body))
            }));
            for trip in trips {
                trip.await.unwrap();
            }
        });
    }
}

#[test]
fn no_single_wrong_byte_upsets_the_server() {
    let mut sample = Vec::new();
    let head = block(b"/", &[(b"content-length", b"3")]);
    for (kind, flags, stream, payload) in [
        (frame::HEADERS, flag::PADDED, 1, &[&[1], &head[..], &[0]].concat()[..]),
        (frame::CONTINUATION, flag::END_HEADERS, 1, b"\x40\x81\x1f\x81\x1f\xbe"),
        (frame::SETTINGS, 0, 0, b"\0\x04\0\0\0\x01"),
        (frame::DATA, 0, 1, b"abc"),
        (frame::WINDOW_UPDATE, 0, 1, b"\0\0\0\x01"),
        (frame::HEADERS, WHOLE_REQUEST, 1, b"\xbe"),
        (frame::RST_STREAM, 0, 1, b"\0\0\0\0"),
    ] {
        Frame { kind, flags, stream, payload }.write(&mut sample);
    }
    for at in 0..sample.len() {
        for byte in [0, 1, 9, b'\n', b' ', 0x7f, 0x80, 0xff] {
            fuzz::http2(&[&sample[..at], &[byte], &sample[at + 1..]].concat());
        }
    }
}
