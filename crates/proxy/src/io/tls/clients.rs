use std::io;
use std::sync::Arc;

use narthex_model::{
    Certificate, ClientCertificate, Domain, DomainContent, HandshakeAuth, Host, HostCertificate,
    Listener, ListenerOwner, Settings, TlsPolicy, TlsSession,
};
use rustls::server::{
    Accepted, AcceptedAlert, Acceptor, ClientHello, NoServerSessionStorage, WebPkiClientVerifier,
};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{DistinguishedName, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::server::{StartHandshake, TlsStream};

use super::sessions::{Expiring, SharedTickets};
use super::verifiers::ClientVerifier;
use super::{Hello, Tls, odd_names};

/// What a handshake offers and asks for, beside the server's certificate.
pub(super) struct Terms {
    clients: Option<CertificateRequest>,
    pub(super) protocols: &'static [&'static str],
}

/// What a listener has for one hello.
pub(super) struct Offer<'a> {
    pub(super) policy: &'a TlsPolicy,
    /// `None` leaves it to the built-in certificate.
    pub(super) key: Option<Arc<CertifiedKey>>,
    pub(super) terms: Terms,
}

/// Why a listener has nothing.
pub(super) enum NoOffer {
    /// The port may be one that passes TLS through, where the proxy speaks none of its own.
    NoDomain,
    UnknownName,
}

struct CertificateRequest {
    hints: Vec<DistinguishedName>,
    /// Without it, each request judges the certificate.
    auth: Option<HandshakeAuth>,
}

impl Terms {
    fn of(listener: &Listener, host: &Host, domain: Option<&Domain>, settings: &Settings) -> Self {
        let demand =
            domain.and_then(|domain| domain.clients.as_ref()).or(settings.tls.clients.as_ref());
        let mut clients = demand.map(|auth| CertificateRequest {
            hints: match &auth.authorities {
                Some(authorities) if auth.names_authorities => authorities.subjects(),
                _ => Vec::new(),
            },
            // On the proxy's own ports a host may have paths under the same name, which stay open.
            auth: if listener.owner == ListenerOwner::Controller {
                None
            } else {
                Some(auth.clone())
            },
        });
        if let Some(auth) = &host.client_auth {
            clients = Some(CertificateRequest { hints: auth.authorities.subjects(), auth: None });
        }
        let http = &["h2", "http/1.1", "http/1.0"][usize::from(!settings.client.http2)..];
        let protocols = match domain.map(|domain| &domain.content) {
            Some(DomainContent::Tls { .. }) => &[],
            _ => settings.tls.protocols.unwrap_or(http),
        };
        Self { clients, protocols }
    }
}

impl Tls {
    pub(crate) async fn accept(
        &self,
        socket: TcpStream,
        hello: Hello,
        listener: &Listener,
        settings: &Settings,
    ) -> io::Result<(TlsStream<TcpStream>, TlsSession)> {
        let hides_name = odd_names::is_odd(&hello);
        let tell = |refusal| refuse(refusal, &socket);
        let accepted = if hides_name {
            parse(&odd_names::hide(&hello), tell)?
        } else {
            parse(&hello.bytes, tell)?
        };
        let server_name = hello.host().map(str::to_owned);
        let settings = listener.settings_for(hello.host().unwrap_or_default(), settings);
        let Offer { policy, key, terms } = match self.offer(&hello, &accepted, listener, settings) {
            Ok(offer) => offer,
            Err(why) => {
                if matches!(why, NoOffer::UnknownName) {
                    // A fatal `unrecognized_name` alert.
                    socket.try_write(&[21, 3, 3, 0, 2, 2, 112])?;
                }
                return Err(io::ErrorKind::ConnectionRefused.into());
            }
        };
        let is_usable = |key: &CertifiedKey| self.can_sign(key, &accepted.client_hello(), policy);
        let key = match key {
            Some(key) => key,
            None => self.fallback.choose(is_usable).await?,
        };
        let config = self.server_config(terms, policy, key, settings, hides_name);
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

    pub(super) fn offer<'a>(
        &self,
        hello: &Hello,
        accepted: &Accepted,
        listener: &'a Listener,
        settings: &'a Settings,
    ) -> Result<Offer<'a>, NoOffer> {
        let server_name = hello.host().unwrap_or_default();
        let host = listener.hosts.find(server_name);
        let domain = listener.domain_of_handshake(server_name);
        if domain.is_none() && listener.owner == ListenerOwner::Gateway {
            return Err(NoOffer::NoDomain);
        }
        if listener.refuses_handshake(server_name, settings) {
            return Err(NoOffer::UnknownName);
        }

        let policy = host.tls_policy.as_deref().unwrap_or(&settings.tls.policy);
        let name = hello.exact_name().unwrap_or_default();
        let fits = |it: &Certificate| self.can_sign(&it.key, &accepted.client_hello(), policy);
        let of_domain = domain.and_then(|domain| domain.certificate_for(name, fits));
        let default = || settings.tls.certificate_for(name, fits);
        let certificate = match (listener.hosts.certificate(name), of_domain) {
            (Some(HostCertificate::Own(own)), _) => Some(own),
            // A host that asks for the default certificate keeps it, as it would keep its own.
            (Some(HostCertificate::Default), Some(_))
                if default().is_some_and(|default| default.covers(name)) =>
            {
                default()
            }
            // A domain may be far wider than a host, whose clients it must not cost their match.
            (_, Some(own)) if host.name.is_empty() || own.covers(name) => Some(own),
            _ => default(),
        };
        let key = certificate.map(|certificate| {
            if settings.tls.staples_ocsp {
                self.staples.stapled(certificate)
            } else {
                certificate.key.clone()
            }
        });
        Ok(Offer {
            policy,
            key,
            terms: Terms::of(listener, host, domain.map(Arc::as_ref), settings),
        })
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
    pub(super) fn server_config(
        &self,
        terms: Terms,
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
        // A resumed session would not be asked for a certificate that it did not have the first time.
        // Nor could it be told from the session of another name that is hidden.
        let may_resume = terms.clients.is_none() && !hides_name;
        let verifier = match terms.clients {
            Some(CertificateRequest { hints, auth }) => {
                Arc::new(ClientVerifier { hints, auth, hides_name, algorithms })
            }
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&versions)?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(key)));
        config.ignore_client_order = policy.prefers_own_order;
        config.alpn_protocols = terms.protocols.iter().map(|&name| name.into()).collect();
        let lifetime = settings.tls.session_lifetime;
        config.session_storage = if may_resume && settings.tls.caches_sessions {
            Arc::new(Expiring { inner: self.sessions.clone(), lifetime })
        } else {
            Arc::new(NoServerSessionStorage {})
        };
        if may_resume && settings.tls.issues_tickets {
            let inner = match &settings.tls.ticket_key {
                Some(key) => Arc::new(SharedTickets(key.clone())),
                None => self.tickets.clone(),
            };
            config.ticketer = Arc::new(Expiring { inner, lifetime });
        }
        Ok(config)
    }
}

/// Has rustls read a whole hello.
pub(super) fn parse(
    mut unread: &[u8],
    on_refusal: impl Fn((rustls::Error, AcceptedAlert)) -> io::Error,
) -> io::Result<Accepted> {
    let mut acceptor = Acceptor::default();
    while !unread.is_empty() {
        if acceptor.read_tls(&mut unread)? == 0 {
            break;
        }
        // What follows the hello must get in too. A full buffer is emptied by `accept`.
        while !unread.is_empty() && matches!(acceptor.read_tls(&mut unread), Ok(1..)) {}
        match acceptor.accept().map_err(&on_refusal)? {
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
