use std::io;
use std::sync::Arc;

use narthex_model::{BackendTls, CaBundle, Protocol, Verification};
use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::ServerName;
use rustls::sign::SingleCertAndKey;
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::Tls;
use super::verifiers::{PodDemands, PodVerifier};

const MAX_PUBLIC_INTERMEDIATES: usize = 6;

pub(super) fn unverified(provider: Arc<CryptoProvider>) -> Result<ClientConfig, rustls::Error> {
    let verifier =
        PodVerifier { demands: None, algorithms: provider.signature_verification_algorithms };
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(builder
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}

impl Tls {
    /// Without `demands`, any certificate is taken: pods seldom have one for their address.
    pub(crate) async fn connect(
        &self,
        socket: TcpStream,
        protocol: Protocol,
        name: Option<&str>,
        demands: Option<&Arc<BackendTls>>,
    ) -> io::Result<TlsStream<TcpStream>> {
        let mut config = match demands {
            Some(demands) => {
                self.demanding(demands, name.unwrap_or_default()).map_err(io::Error::other)?
            }
            None => self.unverified.clone(),
        };
        if protocol == Protocol::Http2 {
            config.alpn_protocols = vec![b"h2".to_vec()];
        }
        let sent = if demands.is_none_or(|demands| demands.sends_name) { name } else { None };
        let sent = sent.and_then(|name| ServerName::try_from(name.to_owned()).ok());
        // An address is never sent as a name.
        let name = sent.unwrap_or(socket.peer_addr()?.ip().into());
        TlsConnector::from(Arc::new(config)).connect(name, socket).await
    }

    pub(crate) async fn connect_public(
        &self,
        socket: TcpStream,
        name: &str,
    ) -> io::Result<TlsStream<TcpStream>> {
        let roots = self.public_authorities.get_or_init(|| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            Arc::new(roots)
        });
        let config = ClientConfig::builder_with_provider(self.provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_root_certificates(roots.clone())
            .with_no_client_auth();
        let name = ServerName::try_from(name.trim_matches(['[', ']']).to_owned())
            .map_err(io::Error::other)?;
        TlsConnector::from(Arc::new(config)).connect(name, socket).await
    }

    /// `None` if any certificate is taken.
    fn pod_demands(
        &self,
        tls: &BackendTls,
        name: &str,
    ) -> Result<Option<PodDemands>, rustls::Error> {
        let (authorities, max_intermediates) = match &tls.verification {
            Verification::Off => return Ok(None),
            Verification::Authorities { bundle, max_intermediates } => (bundle, *max_intermediates),
            Verification::System => {
                let none = || rustls::Error::General("this machine trusts no authority".into());
                let bundle = self.system_bundle.get_or_init(read_system_bundle).as_ref();
                (bundle.ok_or_else(none)?, MAX_PUBLIC_INTERMEDIATES)
            }
        };
        Ok(Some(PodDemands {
            authorities: authorities.clone(),
            max_intermediates,
            name: name.to_owned(),
            alt_names: tls.alt_names.clone(),
        }))
    }

    fn demanding(
        &self,
        demands: &Arc<BackendTls>,
        name: &str,
    ) -> Result<ClientConfig, rustls::Error> {
        let (provider, versions) = self.restricted(&demands.policy);
        let algorithms = provider.signature_verification_algorithms;
        let verifier = PodVerifier { demands: self.pod_demands(demands, name)?, algorithms };
        let builder =
            ClientConfig::builder_with_provider(provider).with_protocol_versions(&versions)?;
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match &demands.identity {
            Some(own) => {
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(own.key.clone())))
            }
            None => builder.with_no_client_auth(),
        };
        config.resumption = Resumption::disabled();
        Ok(config)
    }
}

fn read_system_bundle() -> Option<Arc<CaBundle>> {
    let read = |trusted: &[_]| CaBundle::new(trusted, &[], &[] as &[&[u8]]);
    let mut trusted = rustls_native_certs::load_native_certs().certs;
    // One that cannot be parsed must not take the others along.
    trusted.retain(|certificate| read(std::slice::from_ref(certificate)).is_some());
    read(&trusted).map(Arc::new)
}
