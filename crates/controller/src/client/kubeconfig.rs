//! From a kubeconfig to the configuration of one of its contexts.
//!
//! kube's own way also reads `NO_PROXY`, and fails on forms that kubectl takes, such as a comma at
//! the end.

use kube::Config;
use kube::config::{AuthInfo, Cluster, ExecAuthCluster, Kubeconfig, KubeconfigError};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::proxy;
use crate::error::Error;

/// Without a name it takes the current context.
pub(super) fn choose(file: Kubeconfig, name: Option<&str>) -> Result<Config, Error> {
    let name = name.or(file.current_context.as_deref());
    let name = name.ok_or(KubeconfigError::CurrentContextNotSet)?;
    let context = file.contexts.into_iter().find(|it| it.name == name).and_then(|it| it.context);
    let context = context.ok_or_else(|| KubeconfigError::LoadContext(name.into()))?;
    let cluster = file.clusters.into_iter().find(|it| it.name == context.cluster);
    let cluster = cluster.and_then(|it| it.cluster);
    let cluster = cluster.ok_or(KubeconfigError::LoadClusterOfContext(context.cluster))?;
    let user = file.auth_infos.into_iter().find(|it| Some(&it.name) == context.user.as_ref());

    let mut config = of_cluster(cluster, user.and_then(|it| it.auth_info).unwrap_or_default())?;
    if let Some(namespace) = context.namespace {
        config.default_namespace = namespace;
    }
    Ok(config)
}

fn of_cluster(cluster: Cluster, mut user: AuthInfo) -> Result<Config, Error> {
    let server = cluster.server.as_deref().ok_or(KubeconfigError::MissingClusterUrl)?;
    let mut config = Config::new(server.parse().map_err(KubeconfigError::ParseClusterUrl)?);
    // This form has the authorities' bytes, whether they are in a file or in the kubeconfig.
    let loaded = ExecAuthCluster::try_from(&cluster)?;
    if let Some(pem) = &loaded.certificate_authority_data {
        let authorities = CertificateDer::pem_slice_iter(pem).map(|der| Ok(der?.to_vec()));
        config.root_cert = Some(authorities.collect::<Result<_, _>>().map_err(Error::Authority)?);
    }
    if let Some(plugin) = user.exec.as_mut().filter(|plugin| plugin.provide_cluster_info) {
        plugin.cluster = Some(loaded);
    }
    if let Some(url) = cluster.proxy_url.filter(|url| !url.is_empty()) {
        config.proxy_url = Some(proxy::parse(&url, "the kubeconfig's proxy-url")?);
    }
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    config.tls_server_name = cluster.tls_server_name;
    config.auth_info = user;
    Ok(config)
}
