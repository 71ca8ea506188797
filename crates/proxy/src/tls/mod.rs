//! TLS towards clients and towards pods.

mod unverified;

use std::io;
use std::sync::Arc;

use narthex_model::{HostCertificate, Hosts, Protocol, Settings, TlsSession};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::{PrivateKeyDer, ServerName};
use rustls::server::Acceptor;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::{LazyConfigAcceptor, TlsConnector, client, server};

use self::unverified::Unverified;
use crate::Error;

/// The TLS state of the whole process. Workers share it, so a session resumes on any of them.
pub(crate) struct Tls {
    /// Presents the fallback certificate. Each handshake takes a copy and puts in its own.
    server: ServerConfig,
    to_http1_pods: TlsConnector,
    to_http2_pods: TlsConnector,
}

impl Tls {
    pub(crate) fn new() -> Result<Self, Error> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let (certificate, key) = generate_fallback()?;
        let fallback = CertifiedKey::from_der(vec![certificate.into()], key, &provider)?;
        let mut server = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(fallback)));
        server.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec(), b"http/1.0".to_vec()];

        let verifier = Arc::new(Unverified(provider.signature_verification_algorithms));
        let http1 = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(verifier)
            .with_no_client_auth();
        let mut http2 = http1.clone();
        http2.alpn_protocols = vec![b"h2".to_vec()];
        Ok(Self {
            server,
            to_http1_pods: Arc::new(http1).into(),
            to_http2_pods: Arc::new(http2).into(),
        })
    }

    pub(crate) async fn accept(
        &self,
        socket: TcpStream,
        hosts: &Hosts,
        settings: &Settings,
    ) -> io::Result<(server::TlsStream<TcpStream>, TlsSession)> {
        let start = LazyConfigAcceptor::new(Acceptor::default(), socket).await?;
        let hello = start.client_hello();
        let server_name =
            hello.server_name().map(|name| name.trim_end_matches('.').to_ascii_lowercase());
        let certificate = match server_name.as_ref().and_then(|name| hosts.certificate(name)) {
            Some(HostCertificate::Own(own)) => Some(own),
            Some(HostCertificate::Default) | None => settings.default_certificate.as_ref(),
        };
        let mut config = self.server.clone();
        if let Some(certificate) = certificate {
            config.cert_resolver = Arc::new(SingleCertAndKey::from(certificate.key.clone()));
        }
        config.alpn_protocols.retain(|protocol| settings.client.http2 || protocol != b"h2");

        let stream = start.into_stream(Arc::new(config)).await?;
        let state = stream.get_ref().1;
        let (version, suite) = state
            .protocol_version()
            .zip(state.negotiated_cipher_suite())
            .ok_or(io::ErrorKind::NotConnected)?;
        Ok((stream, TlsSession { server_name, version, cipher: suite.suite() }))
    }

    /// Sends no server name and takes any certificate: pods seldom have one for their address.
    pub(crate) async fn connect(
        &self,
        socket: TcpStream,
        protocol: Protocol,
    ) -> io::Result<client::TlsStream<TcpStream>> {
        let connector = match protocol {
            Protocol::Http1 => &self.to_http1_pods,
            Protocol::Http2 => &self.to_http2_pods,
        };
        connector.connect(ServerName::from(socket.peer_addr()?.ip()), socket).await
    }
}

/// Monitors and guides know a missing certificate by these names, so they are kept.
fn generate_fallback() -> Result<(rcgen::Certificate, PrivateKeyDer<'static>), rcgen::Error> {
    let key = rcgen::KeyPair::generate()?;
    let mut params = rcgen::CertificateParams::new(["ingress.local".to_owned()])?;
    let subject = &mut params.distinguished_name;
    subject.push(rcgen::DnType::OrganizationName, "Acme Co");
    subject.push(rcgen::DnType::CommonName, "Kubernetes Ingress Controller Fake Certificate");
    Ok((params.self_signed(&key)?, key.into()))
}
