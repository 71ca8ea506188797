//! A gRPC server that answers each call with the message that it got.

use std::net::SocketAddr;

use anyhow::Result;
use bytes::{Bytes, BytesMut};
use h2::RecvStream;
use h2::server::SendResponse;
use http::{HeaderMap, HeaderName, Request, Response};
use tokio::net::{TcpListener, TcpStream};

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(address: SocketAddr) -> Result<()> {
    let socket = TcpListener::bind(address).await?;
    loop {
        tokio::spawn(serve(socket.accept().await?.0));
    }
}

async fn serve(stream: TcpStream) -> Result<()> {
    stream.set_nodelay(true)?;
    let mut connection = h2::server::handshake(stream).await?;
    while let Some((request, respond)) = connection.accept().await.transpose()? {
        tokio::spawn(answer(request, respond));
    }
    Ok(())
}

async fn answer(request: Request<RecvStream>, mut respond: SendResponse<Bytes>) -> Result<()> {
    let mut body = request.into_body();
    let mut message = BytesMut::new();
    while let Some(data) = body.data().await.transpose()? {
        body.flow_control().release_capacity(data.len())?;
        message.extend_from_slice(&data);
    }
    let head = Response::builder().header("content-type", "application/grpc").body(())?;
    let mut reply = respond.send_response(head, false)?;
    reply.send_data(message.freeze(), false)?;
    let status = (HeaderName::from_static("grpc-status"), 0.into());
    Ok(reply.send_trailers(HeaderMap::from_iter([status]))?)
}
