use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rcgen::{CertificateParams, DnType, KeyPair};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::ResolvesServerCertUsingSni;
use rustls::sign::CertifiedKey;

pub(crate) struct Certificate {
    pub(crate) der: CertificateDer<'static>,
    pub(crate) pem: String,
    pub(crate) key_pem: String,
}

impl Certificate {
    /// A self-signed certificate for one name.
    pub(crate) fn new(name: &str) -> Self {
        Self::until(name, 2100)
    }

    /// A self-signed certificate that expires as this year begins.
    pub(crate) fn until(name: &str, year: i32) -> Self {
        Self::self_signed(name, |params| params.not_after = rcgen::date_time_ymd(year, 1, 1))
    }

    /// A self-signed certificate that was issued so many days ago, and has so many left.
    pub(crate) fn aged(name: &str, days_old: u64, days_left: u64) -> Self {
        let days = |count| Duration::from_secs(count * 24 * 60 * 60);
        Self::self_signed(name, |params| {
            params.not_before = (SystemTime::now() - days(days_old)).into();
            params.not_after = (SystemTime::now() + days(days_left)).into();
        })
    }

    fn self_signed(name: &str, set_life: impl FnOnce(&mut CertificateParams)) -> Self {
        let key = KeyPair::generate().unwrap();
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        set_life(&mut params);
        params.distinguished_name.push(DnType::CommonName, name);
        let certificate = params.self_signed(&key).unwrap();
        Self {
            der: certificate.der().clone(),
            pem: certificate.pem(),
            key_pem: key.serialize_pem(),
        }
    }

    pub(crate) fn key(&self) -> PrivateKeyDer<'static> {
        PrivateKeyDer::from_pem_slice(self.key_pem.as_bytes()).unwrap()
    }

    /// A configuration that fails every handshake for another name, or for none.
    pub(crate) fn server_config_for(&self, name: &str) -> Arc<ServerConfig> {
        let key = CertifiedKey::from_der(vec![self.der.clone()], self.key(), &default_provider())
            .unwrap();
        let mut by_name = ResolvesServerCertUsingSni::new();
        by_name.add(name, key).unwrap();
        let mut config = ServerConfig::clone(&self.server_config("http/1.1"));
        config.cert_resolver = Arc::new(by_name);
        Arc::new(config)
    }

    pub(crate) fn server_config(&self, protocol: &str) -> Arc<ServerConfig> {
        let builder = ServerConfig::builder_with_provider(default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let mut config = builder.with_single_cert(vec![self.der.clone()], self.key()).unwrap();
        config.alpn_protocols = vec![protocol.into()];
        Arc::new(config)
    }
}
