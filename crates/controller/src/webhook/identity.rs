//! The webhook's certificate: from files, or made by narthex so that an install waits for nothing.

use std::error::Error;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ApiResource, DynamicObject, PostParams};
use kube::{Api, Client};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use serde_json::json;
use tokio::sync::watch::Sender;

use crate::options::Options;
use crate::replica::{Replica, call};

/// Reinstalling, or a sync by Argo CD, can empty the Secret or the configurations at any time.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_secs(2);
const CERTIFICATE: &str = "tls.crt";
const KEY: &str = "tls.key";

type Fallible<T> = Result<T, Box<dyn Error>>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// It makes the certificate if there is none, and has the API server trust it.
    Keeper,
    /// It only uses the certificate that a keeper has made.
    Reader,
}

/// Where a certificate of narthex's own making is kept and trusted.
pub(crate) struct Places<'a> {
    /// The webhook's Service and Secret.
    pub(crate) name: &'a str,
    pub(crate) configuration: &'a str,
    /// While this file exists, its certificate is used and none is made.
    pub(crate) file: Option<&'a Path>,
}

/// Which `caBundle` a certificate is written to.
#[derive(Clone, Copy, PartialEq)]
enum Bundles {
    All,
    Empty,
}

impl<'a> Places<'a> {
    pub(crate) fn of(options: &'a Options) -> Option<Self> {
        let name = options.webhook_name.as_deref()?;
        Some(Self {
            name,
            configuration: options.webhook_configuration.as_deref().unwrap_or(name),
            file: options.validating_webhook_certificate.as_deref(),
        })
    }
}

/// They are read for each connection, so a renewed certificate is used at once.
pub(super) fn from_files(options: &Options) -> Option<Arc<ServerConfig>> {
    let (certificate, key) = options
        .validating_webhook_certificate
        .as_ref()
        .zip(options.validating_webhook_key.as_ref())?;
    if options.webhook_name.is_some() && !certificate.exists() {
        return None;
    }
    let read = || tls_config(&fs::read(certificate)?, &fs::read(key)?);
    read()
        .inspect_err(|error| {
            tracing::error!(
                "the webhook cannot use {} and {}: {error}",
                certificate.display(),
                key.display()
            )
        })
        .ok()
}

/// Every replica does this, and all end up with the certificate of the first to write one.
pub(crate) async fn keep(
    replica: Replica,
    places: Places<'_>,
    role: Role,
    current: Sender<Option<Arc<ServerConfig>>>,
) {
    let Places { name, configuration, file } = places;
    let mut is_failing = false;
    loop {
        let outcome = async {
            let (certificate, bundles) = match file.filter(|file| file.exists()) {
                // Whoever made it has set the bundle, which another controller's pods may need too.
                Some(file) => (ByteString(fs::read(file)?), Bundles::Empty),
                None => {
                    let (certificate, config) = certificate(&replica, name, role).await?;
                    current.send_replace(Some(config));
                    (certificate, Bundles::All)
                }
            };
            if role == Role::Keeper {
                for kind in [
                    ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
                    ApiResource::erase::<MutatingWebhookConfiguration>(&()),
                ] {
                    trust(&replica.client, kind, configuration, &certificate, bundles).await?;
                }
            }
            Fallible::Ok(())
        };
        let error = outcome.await.err();
        if let Some(error) = &error
            && !is_failing
        {
            tracing::warn!(
                "cannot set up the certificate of the webhook {name}, and will keep trying: {error}"
            );
        }
        is_failing = error.is_some();
        tokio::time::sleep(if is_failing { RETRY_PAUSE } else { UPKEEP_INTERVAL }).await;
    }
}

async fn certificate(
    replica: &Replica,
    name: &str,
    role: Role,
) -> Fallible<(ByteString, Arc<ServerConfig>)> {
    let namespace = replica.pod.namespace();
    let api = Api::<Secret>::namespaced(replica.client.clone(), namespace);
    let usable = |secret: &Secret| {
        let data = secret.data.as_ref()?;
        let (certificate, key) = data.get(CERTIFICATE).zip(data.get(KEY))?;
        Some((certificate.clone(), tls_config(&certificate.0, &key.0).ok()?))
    };
    let mut secret = call(api.get(name)).await?;
    if usable(&secret).is_none() {
        if role == Role::Reader {
            return Err("its Secret has none, and with --shadow none is written".into());
        }
        // It is trusted by its bytes alone, and has no practical expiry.
        let made = rcgen::generate_simple_self_signed([format!("{name}.{namespace}.svc")])?;
        secret.string_data = Some(
            [(CERTIFICATE.into(), made.cert.pem()), (KEY.into(), made.signing_key.serialize_pem())]
                .into(),
        );
        secret = match call(api.replace(name, &PostParams::default(), &secret)).await {
            Err(error) if error.has_code(409) => call(api.get(name)).await?,
            outcome => outcome?,
        };
    }
    Ok(usable(&secret).ok_or("its Secret does not keep what is written to it")?)
}

async fn trust(
    client: &Client,
    kind: ApiResource,
    name: &str,
    certificate: &ByteString,
    bundles: Bundles,
) -> Fallible<()> {
    let api = Api::<DynamicObject>::all_with(client.clone(), &kind);
    let Some(old) = call(api.get_opt(name)).await? else { return Ok(()) };
    let mut new = old.clone();
    let webhooks =
        new.data.get_mut("webhooks").and_then(|all| all.as_array_mut()).into_iter().flatten();
    for client in webhooks.filter_map(|webhook| webhook.get_mut("clientConfig")?.as_object_mut()) {
        if bundles == Bundles::All || !client.contains_key("caBundle") {
            client.insert("caBundle".into(), json!(certificate));
        }
    }
    if new == old {
        return Ok(());
    }
    match call(api.replace(name, &PostParams::default(), &new)).await {
        Err(error) if !error.has_code(409) => Err(error.into()),
        _ => Ok(()),
    }
}

fn tls_config(certificate: &[u8], key: &[u8]) -> Fallible<Arc<ServerConfig>> {
    let chain = CertificateDer::pem_slice_iter(certificate).collect::<Result<_, _>>()?;
    let provider = Arc::new(aws_lc_rs::default_provider());
    let key = CertifiedKey::from_der(chain, PrivateKeyDer::from_pem_slice(key)?, &provider)?;
    let builder =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(Arc::new(
        builder.with_no_client_auth().with_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
    ))
}
