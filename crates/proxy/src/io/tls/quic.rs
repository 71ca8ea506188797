//! The handshake of QUIC, with the same certificates and demands as one over TCP.
//!
//! Those depend on the name in the hello, and quinn starts a session before it has one. So its
//! session is a stand-in until the hello is whole, and is then replaced by the real one.

use std::any::Any;
use std::io;
use std::sync::Arc;

use narthex_model::{Bind, ClientCertificate, Snapshot, TlsPolicy, TlsSession};
use quinn::crypto::rustls::QuicServerConfig;
use quinn::crypto::{
    ExportKeyingMaterialError, HeaderKey, KeyPair, Keys, PacketKey, ServerConfig, Session,
    UnsupportedVersion,
};
use quinn::{ConnectionId, Side, TransportErrorCode};
use quinn_proto::TransportError;
use quinn_proto::transport_parameters::TransportParameters;
use rustls::pki_types::CertificateDer;
use rustls::sign::SingleCertAndKey;
use rustls::{AlertDescription, CipherSuite, ProtocolVersion};
use tokio::sync::watch;

use super::clients::{Offer, parse};
use super::hello::MAX_HELLO;
use super::{Hello, Tls};

/// The handshakes of one listener.
pub(crate) struct QuicTls {
    tls: Arc<Tls>,
    snapshots: watch::Receiver<Snapshot>,
    bind: Bind,
    stand_in: Arc<QuicServerConfig>,
}

struct Handshake {
    server: Arc<QuicTls>,
    version: u32,
    parameters: TransportParameters,
    session: Box<dyn Session>,
    /// What has come of the hello, until it is whole.
    unread: Vec<u8>,
    agreed: Option<Agreed>,
}

#[derive(Clone)]
struct Agreed {
    server_name: Option<String>,
    cipher: CipherSuite,
}

/// The name in the hello, once that has been answered.
pub(crate) async fn name_of(connecting: &mut quinn::Connecting) -> Option<String> {
    connecting.handshake_data().await.ok()?.downcast::<Agreed>().ok()?.server_name
}

/// The facts of a handshake that is complete.
pub(crate) fn session_of(connection: &quinn::Connection) -> Option<TlsSession> {
    let Agreed { server_name, cipher } = *connection.handshake_data()?.downcast().ok()?;
    let chain = connection.peer_identity().and_then(|it| it.downcast::<Vec<CertificateDer>>().ok());
    let client = chain.map(|chain| ClientCertificate::new(*chain));
    Some(TlsSession { server_name, version: ProtocolVersion::TLSv1_3, cipher, group: None, client })
}

impl QuicTls {
    pub(crate) fn new(
        tls: Arc<Tls>,
        snapshots: watch::Receiver<Snapshot>,
        bind: Bind,
    ) -> io::Result<Self> {
        let config = rustls::ServerConfig::builder_with_provider(tls.provider.clone())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .map_err(io::Error::other)?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(tls.fallback.ecdsa.clone())));
        let stand_in = Arc::new(config.try_into().map_err(io::Error::other)?);
        Ok(Self { tls, snapshots, bind, stand_in })
    }

    /// It takes no early data, which can be replayed.
    fn config_for(&self, hello: &Hello) -> Result<(QuicServerConfig, Agreed), TransportError> {
        use AlertDescription::{DecodeError, HandshakeFailure, UnrecognisedName};
        let name = hello.host().unwrap_or_default();
        let unknown = || alert(UnrecognisedName, format!("HTTP/3 is not served for {name:?}"));
        let accepted = parse(&hello.bytes, |(error, _)| io::Error::other(error));
        let accepted = accepted.map_err(|error| alert(DecodeError, error))?;

        let snapshot = self.snapshots.borrow();
        let settings = snapshot.settings_at(&self.bind);
        let listener = snapshot.listeners.get(&self.bind);
        let listener = listener.ok_or_else(unknown)?;
        let settings = listener.settings_for(name, settings);
        if !listener.serves_http3(name, settings) {
            return Err(unknown());
        }
        let offer = self.tls.offer(hello, &accepted, listener, settings);
        let Offer { policy, key, mut terms } = offer.map_err(|_| unknown())?;
        terms.protocols = &["h3"];
        let policy = &TlsPolicy { allows_tls12: false, ..policy.clone() };
        let key = key.unwrap_or_else(|| self.tls.fallback.ecdsa.clone());
        let config = self.tls.server_config(terms, policy, key, settings, false);
        let config = config.map_err(|error| alert(HandshakeFailure, error))?;

        // quinn does not tell the cipher, so it is worked out as rustls will.
        let suites =
            config.crypto_provider().cipher_suites.iter().filter(|it| it.tls13().is_some());
        let own = Vec::from_iter(suites.map(|it| it.suite()));
        let client_hello = accepted.client_hello();
        let theirs = client_hello.cipher_suites();
        let (first, second) =
            if policy.prefers_own_order { (&own[..], theirs) } else { (theirs, &own[..]) };
        let cipher = first.iter().find(|suite| second.contains(suite));
        let cipher = *cipher.ok_or_else(|| alert(HandshakeFailure, "no cipher is shared"))?;
        let config = config.try_into().map_err(|error| alert(HandshakeFailure, error))?;
        Ok((config, Agreed { server_name: hello.host().map(str::to_owned), cipher }))
    }
}

fn alert(description: AlertDescription, reason: impl ToString) -> TransportError {
    let code = TransportErrorCode::crypto(description.into());
    TransportError { reason: reason.to_string(), ..code.into() }
}

impl ServerConfig for QuicTls {
    fn initial_keys(&self, version: u32, id: &ConnectionId) -> Result<Keys, UnsupportedVersion> {
        self.stand_in.initial_keys(version, id)
    }

    fn retry_tag(&self, version: u32, original_id: &ConnectionId, packet: &[u8]) -> [u8; 16] {
        self.stand_in.retry_tag(version, original_id, packet)
    }

    fn start_session(
        self: Arc<Self>,
        version: u32,
        parameters: &TransportParameters,
    ) -> Box<dyn Session> {
        Box::new(Handshake {
            session: self.stand_in.clone().start_session(version, parameters),
            server: self,
            version,
            parameters: *parameters,
            unread: Vec::new(),
            agreed: None,
        })
    }
}

impl Session for Handshake {
    fn read_handshake(&mut self, input: &[u8]) -> Result<bool, TransportError> {
        if self.agreed.is_some() {
            return self.session.read_handshake(input);
        }
        self.unread.extend_from_slice(input);
        if self.unread.len() > MAX_HELLO {
            return Err(TransportErrorCode::CRYPTO_BUFFER_EXCEEDED.into());
        }
        let Some(hello) = Hello::of_messages(&self.unread) else { return Ok(false) };
        let (config, agreed) = self.server.config_for(&hello)?;
        self.session = Arc::new(config).start_session(self.version, &self.parameters);
        self.agreed = Some(agreed);
        self.session.read_handshake(&std::mem::take(&mut self.unread))
    }

    fn handshake_data(&self) -> Option<Box<dyn Any>> {
        Some(Box::new(self.agreed.clone()?))
    }

    fn initial_keys(&self, id: &ConnectionId, side: Side) -> Keys {
        self.session.initial_keys(id, side)
    }

    fn peer_identity(&self) -> Option<Box<dyn Any>> {
        self.session.peer_identity()
    }

    fn early_crypto(&self) -> Option<(Box<dyn HeaderKey>, Box<dyn PacketKey>)> {
        None
    }

    fn early_data_accepted(&self) -> Option<bool> {
        None
    }

    fn is_handshaking(&self) -> bool {
        self.session.is_handshaking()
    }

    fn transport_parameters(&self) -> Result<Option<TransportParameters>, TransportError> {
        self.session.transport_parameters()
    }

    fn write_handshake(&mut self, output: &mut Vec<u8>) -> Option<Keys> {
        self.session.write_handshake(output)
    }

    fn next_1rtt_keys(&mut self) -> Option<KeyPair<Box<dyn PacketKey>>> {
        self.session.next_1rtt_keys()
    }

    fn is_valid_retry(&self, original_id: &ConnectionId, header: &[u8], payload: &[u8]) -> bool {
        self.session.is_valid_retry(original_id, header, payload)
    }

    fn export_keying_material(
        &self,
        output: &mut [u8],
        label: &[u8],
        context: &[u8],
    ) -> Result<(), ExportKeyingMaterialError> {
        self.session.export_keying_material(output, label, context)
    }
}
