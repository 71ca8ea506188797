use std::io;
use std::sync::Arc;

use narthex_model::{
    Certificate, ClientCertificate, Host, HostCertificate, Hosts, Settings, TlsSession,
};
use rustls::ServerConfig;
use rustls::server::{Accepted, Acceptor, NoServerSessionStorage, WebPkiClientVerifier};
use rustls::sign::SingleCertAndKey;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio_rustls::server::{StartHandshake, TlsStream};

use super::Tls;
use super::verifiers::ClientVerifier;

const HANDSHAKE_RECORD: u8 = 0x16;
const LONGEST_HELLO: usize = 64 << 10;

/// How a client began.
pub(crate) struct Hello {
    /// All that it has sent, for whoever gets the connection undecrypted.
    pub(crate) bytes: Vec<u8>,
    /// `None` if it does not speak TLS.
    pub(crate) accepted: Option<Accepted>,
    pub(crate) server_name: Option<String>,
}

pub(crate) async fn read_hello(socket: &mut TcpStream) -> io::Result<Hello> {
    let (mut acceptor, mut bytes) = (Acceptor::default(), Vec::new());
    while bytes.len() < LONGEST_HELLO {
        let start = bytes.len();
        bytes.reserve(2 << 10);
        if socket.read_buf(&mut bytes).await? == 0 {
            break;
        } else if bytes[0] != HANDSHAKE_RECORD {
            return Ok(Hello { bytes, accepted: None, server_name: None });
        }
        let mut unread = &bytes[start..];
        while !unread.is_empty() {
            acceptor.read_tls(&mut unread)?;
        }
        match acceptor.accept() {
            Ok(None) => {}
            Ok(Some(accepted)) => {
                let name = accepted
                    .client_hello()
                    .server_name()
                    .map(|name| name.trim_end_matches('.').to_ascii_lowercase());
                return Ok(Hello { bytes, accepted: Some(accepted), server_name: name });
            }
            Err((error, mut alert)) => {
                let mut record = Vec::new();
                alert.write_all(&mut record)?;
                socket.try_write(&record)?;
                return Err(io::Error::other(error));
            }
        }
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}

impl Tls {
    pub(crate) async fn accept(
        &self,
        socket: TcpStream,
        accepted: Accepted,
        server_name: Option<String>,
        hosts: &Hosts,
        settings: &Settings,
    ) -> io::Result<(TlsStream<TcpStream>, TlsSession)> {
        let name = server_name.as_deref().unwrap_or_default();
        let host = hosts.find(name);
        if host.name.is_empty() && settings.tls.refuses_unknown_names {
            // A fatal `unrecognized_name` alert.
            socket.try_write(&[21, 3, 3, 0, 2, 2, 112])?;
            return Err(io::ErrorKind::ConnectionRefused.into());
        }
        let schemes = accepted.client_hello().signature_schemes().to_vec();
        let is_usable =
            |certificate: &Certificate| certificate.key.key.choose_scheme(&schemes).is_some();
        let certificate = match hosts.certificate(name) {
            Some(HostCertificate::Own(own)) => Some(own),
            Some(HostCertificate::Default) | None => settings.tls.certificate_for(name, is_usable),
        };
        let config = self.server_config(host, certificate, settings).map_err(io::Error::other)?;
        let stream =
            StartHandshake::from_parts(accepted, socket).into_stream(Arc::new(config)).await?;
        let state = stream.get_ref().1;
        let (version, suite) = state
            .protocol_version()
            .zip(state.negotiated_cipher_suite())
            .ok_or(io::ErrorKind::NotConnected)?;
        let client = state.peer_certificates().map(|chain| ClientCertificate::new(chain.to_vec()));
        let group = state.negotiated_key_exchange_group().map(|group| group.name());
        Ok((stream, TlsSession { server_name, version, cipher: suite.suite(), group, client }))
    }

    /// Made anew for each handshake, next to which it costs nothing.
    fn server_config(
        &self,
        host: &Host,
        certificate: Option<&Arc<Certificate>>,
        settings: &Settings,
    ) -> Result<ServerConfig, rustls::Error> {
        let key = certificate.map_or(&self.fallback, |certificate| &certificate.key).clone();
        let policy = host.tls_policy.as_deref().unwrap_or(&settings.tls.policy);
        let (provider, versions) = self.restricted(policy);
        let algorithms = provider.signature_verification_algorithms;
        let verifier = match (&host.client_auth, &settings.tls.clients) {
            (Some(auth), _) => Arc::new(ClientVerifier {
                hints: auth.authorities.subjects(),
                auth: None,
                algorithms,
            }),
            (None, Some(auth)) => {
                let named = auth.authorities.iter().filter(|_| auth.names_authorities);
                let hints = named.flat_map(|authorities| authorities.subjects()).collect();
                Arc::new(ClientVerifier { hints, auth: Some(auth.clone()), algorithms })
            }
            (None, None) => WebPkiClientVerifier::no_client_auth(),
        };
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&versions)?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(key)));
        config.ignore_client_order = policy.prefers_own_order;
        let http = &["h2", "http/1.1", "http/1.0"][usize::from(!settings.client.http2)..];
        config.alpn_protocols =
            settings.tls.protocols.unwrap_or(http).iter().map(|&name| name.into()).collect();
        // A resumed session would not be asked for a certificate that it did not have the first time.
        let may_resume = host.client_auth.is_none() && settings.tls.clients.is_none();
        config.session_storage = match may_resume && settings.tls.caches_sessions {
            true => self.sessions.clone(),
            false => Arc::new(NoServerSessionStorage {}),
        };
        if may_resume && settings.tls.issues_tickets {
            config.ticketer = self.tickets.clone();
        }
        Ok(config)
    }
}
