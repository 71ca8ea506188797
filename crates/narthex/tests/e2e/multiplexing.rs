//! HTTP/2 connections to pods, which requests share.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use bytes::Bytes;
use futures_util::future::join_all;
use h2::client::SendRequest;
use h2::server::{Builder, SendResponse};
use h2::{Reason, RecvStream};
use http::Method;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Barrier;

use crate::http2::{connect, read_all, request};
use crate::lab::*;

type Call = (http::Request<RecvStream>, SendResponse<Bytes>);

/// Has narthex send everything to one pod, and returns that pod's address.
fn grpc_route(lab: &Lab) -> (String, u16) {
    let ip = Pod::next_ip();
    lab.service_of("web", &[&ip]);
    lab.settings(json!({"worker-processes": "1"}));
    lab.web(&[("backend-protocol", "GRPC"), ("proxy-next-upstream", "off")]);
    lab.narthex();
    (ip, 8080)
}

/// Serves every connection, and returns how many there have been.
fn serve<F: Future<Output = ()> + Send + 'static>(
    listener: TcpListener,
    max_streams: u32,
    answer: impl Fn(Call) -> F + Clone + Send + 'static,
) -> Arc<AtomicUsize> {
    let connections = Arc::new(AtomicUsize::new(0));
    let count = connections.clone();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            count.fetch_add(1, SeqCst);
            let answer = answer.clone();
            let handshake = Builder::new().max_concurrent_streams(max_streams).handshake(socket);
            tokio::spawn(async move {
                let mut connection = handshake.await.unwrap();
                while let Some(Ok(call)) = connection.accept().await {
                    tokio::spawn(answer(call));
                }
            });
        }
    });
    connections
}

async fn echo((request, mut respond): Call) {
    let message = read_all(&mut request.into_body()).await.unwrap();
    let mut reply = respond.send_response(http::Response::new(()), false).unwrap();
    reply.send_data(message.into(), true).unwrap();
}

async fn call(sender: &SendRequest<Bytes>, path: &str, message: &str) -> (u16, String) {
    let mut sender = sender.clone().ready().await.unwrap();
    let head = request(Method::POST, path).body(()).unwrap();
    let (response, mut upload) = sender.send_request(head, false).unwrap();
    upload.send_data(message.to_owned().into(), true).unwrap();
    let mut response = response.await.unwrap();
    let reply = read_all(response.body_mut()).await.unwrap();
    (response.status().as_u16(), String::from_utf8(reply).unwrap())
}

/// How many connections it takes to have 30 calls under way at once.
fn connections_for_30_calls(lab: &Lab, max_streams: u32) -> usize {
    let address = grpc_route(lab);
    block_on(async {
        let all_here = Arc::new(Barrier::new(30));
        let answer = move |call| {
            let all_here = all_here.clone();
            async move {
                all_here.wait().await;
                echo(call).await;
            }
        };
        let connections = serve(TcpListener::bind(address).await.unwrap(), max_streams, answer);
        let sender = connect().await;
        join_all((0..30).map(async |number| {
            let message = number.to_string();
            assert_eq!(call(&sender, "/", &message).await, (200, message));
        }))
        .await;
        connections.load(SeqCst)
    })
}

#[test]
fn calls_in_flight_share_one_connection() {
    from_files(|lab| assert_eq!(connections_for_30_calls(lab, 100), 1));
}

#[test]
fn no_call_waits_behind_a_pods_limit_on_streams() {
    from_files(|lab| assert_eq!(connections_for_30_calls(lab, 10), 3));
}

#[test]
fn a_refused_stream_is_sent_again_with_its_body_but_not_for_ever() {
    from_files(|lab| {
        let address = grpc_route(lab);
        block_on(async {
            let calls = Arc::new(AtomicUsize::new(0));
            let count = calls.clone();
            let answer = move |(mut request, mut respond): Call| {
                let is_first = count.fetch_add(1, SeqCst) == 0;
                async move {
                    if !is_first && request.uri().path() != "/never" {
                        return echo((request, respond)).await;
                    }
                    request.body_mut().data().await;
                    respond.send_reset(Reason::REFUSED_STREAM);
                }
            };
            serve(TcpListener::bind(address).await.unwrap(), 100, answer);
            let sender = connect().await;
            assert_eq!(call(&sender, "/", "order").await, (200, "order".into()));
            assert_eq!(calls.swap(1, SeqCst), 2);
            assert_eq!(call(&sender, "/never", "order").await.0, 502);
            assert_eq!(calls.load(SeqCst), 1 + 4);
        });
    });
}

/// Waits for a request, and then ends the connection with a GOAWAY that names this stream.
async fn go_away(mut socket: TcpStream, last_stream: u8) {
    const HEADERS: u8 = 1;
    socket.write_all(&[0, 0, 0, 4, 0, 0, 0, 0, 0]).await.unwrap();
    socket.read_exact(&mut [0; 24]).await.unwrap();
    let mut head = [0; 9];
    while head[3] != HEADERS {
        socket.read_exact(&mut head).await.unwrap();
        let size = u16::from_be_bytes([head[1], head[2]]);
        socket.read_exact(&mut vec![0; size.into()]).await.unwrap();
    }
    let frame = [0, 0, 8, 7, 0, 0, 0, 0, 0, 0, 0, 0, last_stream, 0, 0, 0, 0];
    socket.write_all(&frame).await.unwrap();
    socket.shutdown().await.unwrap();
    tokio::spawn(async move { socket.read_to_end(&mut Vec::new()).await });
}

#[test]
fn a_call_is_sent_again_only_if_it_lies_past_a_goaway() {
    from_files(|lab| {
        let address = grpc_route(lab);
        block_on(async {
            let listener = TcpListener::bind(address).await.unwrap();
            tokio::spawn(async move {
                go_away(listener.accept().await.unwrap().0, 1).await;
                go_away(listener.accept().await.unwrap().0, 0).await;
                serve(listener, 100, echo);
            });
            let sender = connect().await;
            assert_eq!(call(&sender, "/", "may have been paid").await.0, 502);
            assert_eq!(call(&sender, "/", "unread").await, (200, "unread".into()));
        });
    });
}

#[test]
fn clients_that_read_nothing_stall_no_other_call() {
    from_files(|lab| {
        let address = grpc_route(lab);
        block_on(async {
            let answer = async |(request, mut respond): Call| {
                if request.uri().path() != "/large" {
                    return echo((request, respond)).await;
                }
                let mut reply = respond.send_response(http::Response::new(()), false).unwrap();
                reply.send_data(vec![0; 4 << 20].into(), true).unwrap();
            };
            let connections = serve(TcpListener::bind(address).await.unwrap(), 100, answer);
            let mut stalled = Vec::new();
            for _ in 0..20 {
                let head = request(Method::GET, "/large").body(()).unwrap();
                let (response, _) = connect().await.send_request(head, true).unwrap();
                stalled.push(response.await.unwrap());
            }
            let message = "x".repeat(500_000);
            assert!(call(&connect().await, "/", &message).await == (200, message));
            assert_eq!(connections.load(SeqCst), 1);
            assert_eq!(read_all(stalled[0].body_mut()).await.unwrap().len(), 4 << 20);
        });
    });
}
