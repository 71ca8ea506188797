//! HTTP/2 towards clients, and gRPC from end to end.

use std::fs;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use h2::RecvStream;
use h2::client::SendRequest;
use h2::server::SendResponse;
use http::{HeaderMap, Method};
use rustix::process::Signal;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::lab::*;
use crate::snippets::{PATHS, SERVER, allow_snippets};

pub(crate) async fn connect() -> SendRequest<Bytes> {
    connect_with(TcpSocket::new_v4().unwrap(), &h2::client::Builder::new()).await
}

async fn connect_with(socket: TcpSocket, builder: &h2::client::Builder) -> SendRequest<Bytes> {
    let socket = socket.connect(format!("{NODE}:443").parse().unwrap()).await.unwrap();
    let stream =
        TlsConnector::from(Arc::new(trusting_tls("h2"))).connect(HOST.try_into().unwrap(), socket);
    let (sender, connection) = builder.handshake(stream.await.unwrap()).await.unwrap();
    tokio::spawn(connection);
    sender
}

pub(crate) fn request(method: Method, path: &str) -> http::request::Builder {
    http::Request::builder().method(method).uri(format!("https://{HOST}{path}"))
}

pub(crate) async fn read_all(body: &mut RecvStream) -> Result<Vec<u8>, h2::Error> {
    let mut all = Vec::new();
    while let Some(data) = body.data().await.transpose()? {
        body.flow_control().release_capacity(data.len())?;
        all.extend(data);
    }
    Ok(all)
}

#[test]
fn curl_speaks_http2_with_and_without_tls() {
    from_files(|lab| {
        lab.web(&[]);
        lab.narthex();
        let echo = curl("https://shop.test/a -H cookie:a=1 -H cookie:b=2 -d body");
        assert!(
            echo.contains("cookie: a=1; b=2\r\n") && echo.ends_with("\r\n\r\nbody\n2"),
            "{echo}"
        );
        assert!(curl("--http2-prior-knowledge http://shop.test/").ends_with("\n2"));
        lab.settings(json!({"use-http2": "false"}));
        lab.narthex();
        assert!(curl("https://shop.test/").ends_with("\n1.1"));
    });
}

#[test]
fn many_large_streams_share_one_connection() {
    from_files(|lab| {
        lab.web(&[]);
        lab.narthex();
        block_on(async {
            let sender = connect().await;
            join_all((0..20u8).map(async |n| {
                let body = Bytes::from(vec![n; 50_000 * usize::from(n) + 1]);
                let mut sender = sender.clone().ready().await.unwrap();
                let (response, mut upload) = sender
                    .send_request(request(Method::PUT, "/").body(()).unwrap(), false)
                    .unwrap();
                upload.send_data(body.clone(), true).unwrap();
                let echo = read_all(response.await.unwrap().body_mut()).await.unwrap();
                assert!(echo.ends_with(&[b"\r\n\r\n", &body[..]].concat()));
            }))
            .await;
        });
    });
}

#[test]
fn ambiguous_streams_never_reach_a_pod() {
    from_files(|lab| {
        let [pod] = lab.service("web");
        lab.web(&[]);
        lab.narthex();
        block_on(async {
            for (name, value) in
                [("host", "other.test"), ("content-length", "3"), ("content-length", "5")]
            {
                let head = request(Method::POST, "/").header(name, value).body(()).unwrap();
                let (response, mut upload) = connect().await.send_request(head, false).unwrap();
                upload.send_data("four".into(), true).unwrap();
                match response.await {
                    Ok(response) => assert_eq!(response.status(), 400),
                    Err(error) => assert_eq!(error.reason(), Some(h2::Reason::PROTOCOL_ERROR)),
                }
            }
        });
        assert_eq!(pod.requests().len(), 0);
    });
}

#[test]
fn a_response_that_is_cut_short_resets_its_stream_alone() {
    from_files(|lab| {
        lab.service::<1>("web")[0].on_request(|call| match call.head.target() {
            "/cut" => call
                .write("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n")
                .and(Err(std::io::ErrorKind::Other.into())),
            _ => call.echo(),
        });
        lab.web(&[]);
        lab.narthex();
        block_on(async {
            let mut sender = connect().await;
            for (path, is_whole) in [("/cut", false), ("/", true)] {
                let (response, _) = sender
                    .send_request(request(Method::GET, path).body(()).unwrap(), true)
                    .unwrap();
                let body = async { read_all(response.await?.body_mut()).await };
                assert_eq!(body.await.is_ok(), is_whole);
            }
        });
    });
}

/// Answers each message as it comes, and ends with a status. `/deny` has a status and no more.
async fn shout(request: http::Request<RecvStream>, mut respond: SendResponse<Bytes>) {
    let head = http::Response::builder().header("content-type", "application/grpc");
    assert_eq!(request.headers()["te"], "trailers");
    assert_eq!(request.uri().authority().unwrap(), HOST);
    if request.uri().path() == "/deny" {
        respond.send_response(head.header("grpc-status", "7").body(()).unwrap(), true).unwrap();
        return;
    }
    let mut replies = respond.send_response(head.body(()).unwrap(), false).unwrap();
    let mut messages = request.into_body();
    while let Some(Ok(message)) = messages.data().await {
        replies.send_data(message.to_ascii_uppercase().into(), false).unwrap();
    }
    replies
        .send_trailers(HeaderMap::from_iter([("grpc-status".parse().unwrap(), 5.into())]))
        .unwrap();
}

async fn serve_grpc(stream: impl AsyncRead + AsyncWrite + Unpin) {
    let mut connection = h2::server::handshake(stream).await.unwrap();
    while let Some(Ok((request, respond))) = connection.accept().await {
        tokio::spawn(shout(request, respond));
    }
}

fn grpc_passes(lab: &Lab, annotations: &[(&str, &str)], tls: Option<TlsAcceptor>) {
    let ip = Pod::next_ip();
    lab.service_of("web", &[&ip]);
    lab.web(annotations);
    lab.narthex();
    assert_grpc_passes(ip, tls);
}

/// Starts the pod at this address, and calls it through narthex.
pub(crate) fn assert_grpc_passes(ip: String, tls: Option<TlsAcceptor>) {
    block_on(async {
        let listener = TcpListener::bind((ip, 8080)).await.unwrap();
        // One connection only, so every call after the first has to reuse it.
        tokio::spawn(async move {
            let (socket, _) = listener.accept().await.unwrap();
            match tls {
                Some(tls) => serve_grpc(tls.accept(socket).await.unwrap()).await,
                None => serve_grpc(socket).await,
            }
        });
        let mut sender = connect().await;
        let mut call = |path| {
            let head = request(Method::POST, path).header("te", "trailers").body(()).unwrap();
            sender.send_request(head, false).unwrap()
        };
        for _ in 0..2 {
            let (response, mut messages) = call("/shout");
            let mut replies = response.await.unwrap().into_body();
            for (message, reply) in [("a", "A"), ("b", "B")] {
                messages.send_data(message.into(), false).unwrap();
                assert_eq!(replies.data().await.unwrap().unwrap(), reply);
            }
            messages.send_data(Bytes::new(), true).unwrap();
            assert_eq!(read_all(&mut replies).await.unwrap(), b"");
            assert_eq!(replies.trailers().await.unwrap().unwrap()["grpc-status"], "5");

            let (response, _still_open) = call("/deny");
            let response = response.await.unwrap();
            assert_eq!(response.headers()["grpc-status"], "7");
            assert!(response.body().is_end_stream(), "a status alone is one frame");
        }
    });
}

#[test]
fn grpc_streams_both_ways_and_keeps_its_status() {
    from_files(|lab| grpc_passes(lab, &[("backend-protocol", "GRPC")], None));
}

#[test]
fn a_snippet_passes_grpc_to_pods_that_its_ingress_speaks_http_to() {
    from_files(|lab| {
        allow_snippets(lab, &[]);
        let snippet = "grpc_set_header Host $host; if ($request_method = POST) { grpc_pass grpc://upstream_balancer; }";
        grpc_passes(lab, &[(PATHS, snippet)], None);
    });
}

#[test]
fn a_snippet_passes_grpc_to_a_host_over_tls() {
    from_files(|lab| {
        allow_snippets(lab, &[]);
        // The pod is the first, and the only one.
        Dns::start().set("pod.test", "10.244.0.1");
        let snippet = "location ~ ^/(shout|deny) { grpc_set_header Host $host; grpc_pass grpcs://pod.test:8080; }";
        let tls = Certificate::new("web").server_config("h2").into();
        grpc_passes(lab, &[(SERVER, snippet)], Some(tls));
    });
}

#[test]
fn grpc_reaches_pods_over_tls() {
    from_files(|lab| {
        grpc_passes(
            lab,
            &[("backend-protocol", "GRPCS")],
            Some(Certificate::new("web").server_config("h2").into()),
        )
    });
}

#[test]
fn an_upload_in_many_tiny_frames_arrives_whole() {
    from_files(|lab| {
        lab.web(&[]);
        lab.narthex();
        let echo = block_on(async {
            let head = request(Method::POST, "/").body(()).unwrap();
            let (response, mut body) = connect().await.send_request(head, false).unwrap();
            (0..5000).for_each(|_| body.send_data(Bytes::from_static(b"#"), false).unwrap());
            body.send_data(Bytes::new(), true).unwrap();
            read_all(response.await.unwrap().body_mut()).await.unwrap()
        });
        assert!(echo.ends_with(&[b'#'; 5000]));
    });
}

#[test]
fn h2spec_passes_whole() {
    with_tools(|lab| {
        lab.web(&[]);
        lab.ingress(&["/ Prefix web"]).set("/spec/rules/0/host", Value::Null).apply();
        lab.narthex();
        let arguments = ["--tls", "--insecure", "--strict", "--timeout=10", "--host", NODE];
        let output = Command::new("h2spec").args(arguments).output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        let failures = report.split("Failures:").last().unwrap();
        assert!(report.contains("146 passed, 0 skipped, 0 failed"), "{failures}");
    });
}

#[test]
fn odd_targets_reach_the_pod_as_they_were_sent() {
    from_files(|lab| {
        lab.web(&[]);
        lab.narthex();
        for target in ["/a\\b\"`<c>", "/?q=\"<a>\"{b}|^%_D"] {
            let echo = curl(&format!("https://shop.test/ --request-target {target}"));
            assert!(echo.starts_with(&format!("GET {target} ")) && echo.ends_with("\n2"), "{echo}");
        }
    });
}

#[test]
fn curl_sees_a_refusal_that_comes_before_the_end_of_its_upload() {
    from_files(|lab| {
        lab.web(&[]);
        lab.narthex();
        let upload = lab.file(".upload");
        fs::write(&upload, vec![0; 5 << 20]).unwrap();
        let upload =
            format!("-o /dev/null -w %{{http_code}} -T {} https://shop.test/", upload.display());
        for _ in 0..5 {
            assert_eq!(try_curl(&upload).unwrap(), "413");
        }
    });
}

#[test]
fn a_shutdown_waits_until_the_kernel_has_sent_the_end_of_a_response() {
    const SIZE: usize = 300_000;
    from_files(|lab| {
        lab.service::<1>("web")[0].on_request(|call| call.reply(200, &[], vec![0; SIZE]));
        lab.web(&[]);
        lab.narthex();
        block_on(async {
            let socket = TcpSocket::new_v4().unwrap();
            socket.set_recv_buffer_size(8 << 10).unwrap();
            let mut builder = h2::client::Builder::new();
            builder.initial_window_size(1 << 20).initial_connection_window_size(1 << 20);
            let mut sender = connect_with(socket, &builder).await;
            let head = request(Method::GET, "/large").body(()).unwrap();
            let mut response = sender.send_request(head, true).unwrap().0.await.unwrap();
            // While this thread is held up, the client reads nothing.
            lab.narthex().line_with("GET /large");
            lab.narthex().signal(Signal::TERM);
            std::thread::sleep(Duration::from_secs(8));
            assert_eq!(read_all(response.body_mut()).await.unwrap().len(), SIZE);
        });
        assert!(lab.narthex().wait().success());
    });
}
