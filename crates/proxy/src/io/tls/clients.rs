use std::io;
use std::sync::Arc;

use narthex_model::{
    Certificate, ClientCertificate, Host, HostCertificate, Hosts, Settings, TlsPolicy, TlsSession,
};
use rustls::ServerConfig;
use rustls::server::{
    Accepted, AcceptedAlert, Acceptor, ClientHello, NoServerSessionStorage, WebPkiClientVerifier,
};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio::net::TcpStream;
use tokio_rustls::server::{StartHandshake, TlsStream};

use super::verifiers::ClientVerifier;
use super::{Hello, Tls, odd_names};

impl Tls {
    pub(crate) async fn accept(
        &self,
        socket: TcpStream,
        hello: Hello,
        hosts: &Hosts,
        settings: &Settings,
    ) -> io::Result<(TlsStream<TcpStream>, TlsSession)> {
        let hides_name = odd_names::is_odd(&hello);
        let accepted = if hides_name {
            parse(&odd_names::hide(&hello), &socket)?
        } else {
            parse(&hello.bytes, &socket)?
        };
        let server_name = hello.host().map(str::to_owned);
        let host = hosts.find(server_name.as_deref().unwrap_or_default());
        if host.name.is_empty() && settings.tls.refuses_unknown_names {
            // A fatal `unrecognized_name` alert.
            socket.try_write(&[21, 3, 3, 0, 2, 2, 112])?;
            return Err(io::ErrorKind::ConnectionRefused.into());
        }

        let policy = host.tls_policy.as_deref().unwrap_or(&settings.tls.policy);
        let is_usable = |key: &CertifiedKey| self.can_sign(key, &accepted.client_hello(), policy);
        let name = hello.exact_name().unwrap_or_default();
        let certificate = match hosts.certificate(name) {
            Some(HostCertificate::Own(own)) => Some(own),
            Some(HostCertificate::Default) | None => {
                settings.tls.certificate_for(name, |it: &Certificate| is_usable(&it.key))
            }
        };
        let key = match certificate {
            Some(certificate) => certificate.key.clone(),
            None => self.fallback.choose(is_usable).await?,
        };
        let config = self.server_config(host, policy, key, settings, hides_name);
        let config = Arc::new(config.map_err(io::Error::other)?);
        let stream = if hides_name {
            Box::pin(odd_names::accept(accepted, socket, config)).await?
        } else {
            StartHandshake::from_parts(accepted, socket).into_stream(config).await?
        };

        let state = stream.get_ref().1;
        let (version, suite) = state
            .protocol_version()
            .zip(state.negotiated_cipher_suite())
            .ok_or(io::ErrorKind::NotConnected)?;
        let client = state.peer_certificates().map(|chain| ClientCertificate::new(chain.to_vec()));
        let group = state.negotiated_key_exchange_group().map(|group| group.name());
        Ok((stream, TlsSession { server_name, version, cipher: suite.suite(), group, client }))
    }

    /// Before TLS 1.3, each cipher goes with one kind of key.
    fn can_sign(&self, key: &CertifiedKey, hello: &ClientHello, policy: &TlsPolicy) -> bool {
        let suites = self.provider.cipher_suites.iter();
        let mut offered = suites.filter(|suite| hello.cipher_suites().contains(&suite.suite()));
        let has_cipher = offered.any(|suite| match suite.tls13() {
            Some(_) => policy.allows_tls13,
            None => {
                policy.allows_tls12
                    && policy.ciphers.contains(&suite.suite())
                    && suite.usable_for_signature_algorithm(key.key.algorithm())
            }
        });
        has_cipher && key.key.choose_scheme(hello.signature_schemes()).is_some()
    }

    /// Made anew for each handshake, next to which it costs nothing.
    fn server_config(
        &self,
        host: &Host,
        policy: &TlsPolicy,
        key: Arc<CertifiedKey>,
        settings: &Settings,
        hides_name: bool,
    ) -> Result<ServerConfig, rustls::Error> {
        let (mut provider, versions) = self.restricted(policy);
        if hides_name {
            odd_names::adapt(Arc::make_mut(&mut provider));
        }
        let algorithms = provider.signature_verification_algorithms;
        let verifier = match (&host.client_auth, &settings.tls.clients) {
            (Some(auth), _) => Arc::new(ClientVerifier {
                hints: auth.authorities.subjects(),
                auth: None,
                hides_name,
                algorithms,
            }),
            (None, Some(auth)) => {
                let hints = match &auth.authorities {
                    Some(authorities) if auth.names_authorities => authorities.subjects(),
                    _ => Vec::new(),
                };
                Arc::new(ClientVerifier { hints, auth: Some(auth.clone()), hides_name, algorithms })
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
        // Nor could it be told from the session of another name that is hidden.
        let may_resume = may_resume && !hides_name;
        config.session_storage = if may_resume && settings.tls.caches_sessions {
            self.sessions.clone()
        } else {
            Arc::new(NoServerSessionStorage {})
        };
        if may_resume && settings.tls.issues_tickets {
            config.ticketer = self.tickets.clone();
        }
        Ok(config)
    }
}

/// Has rustls read a whole hello, and tells the client if it is refused.
fn parse(mut unread: &[u8], socket: &TcpStream) -> io::Result<Accepted> {
    let mut acceptor = Acceptor::default();
    while !unread.is_empty() {
        if acceptor.read_tls(&mut unread)? == 0 {
            break;
        }
        // What follows the hello must get in too. A full buffer is emptied by `accept`.
        while !unread.is_empty() && matches!(acceptor.read_tls(&mut unread), Ok(1..)) {}
        match acceptor.accept().map_err(|refusal| refuse(refusal, socket))? {
            Some(accepted) if unread.is_empty() => return Ok(accepted),
            Some(_) => break,
            None => {}
        }
    }
    Err(io::ErrorKind::InvalidData.into())
}

pub(super) fn refuse(
    (error, mut alert): (rustls::Error, AcceptedAlert),
    socket: &TcpStream,
) -> io::Error {
    let mut record = Vec::new();
    let sent = alert.write_all(&mut record).and_then(|()| socket.try_write(&record));
    sent.err().unwrap_or_else(|| io::Error::other(error))
}
