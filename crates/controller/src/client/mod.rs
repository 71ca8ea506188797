//! Makes the client for the API server, by the rules that kubectl follows.

mod keys;
mod kubeconfig;
mod proxy;

use std::path::Path;

use http::Uri;
use http::uri::Scheme;
use kube::config::{AuthInfo, Kubeconfig};
use kube::{Client, Config};

use crate::error::Error;

/// What the flags say about the way to the cluster.
#[derive(Default)]
pub(crate) struct Flags<'a> {
    pub(crate) kubeconfig: Option<&'a Path>,
    pub(crate) context: Option<&'a str>,
    pub(crate) server: Option<&'a Uri>,
    pub(crate) authority: Option<&'a Path>,
}

/// Where a configuration came from.
#[derive(PartialEq)]
enum Source {
    Outside,
    ServiceAccount,
}

/// The API server need not be up yet.
pub(crate) fn new(flags: &Flags) -> Result<Client, Error> {
    let (mut config, source) = find(flags)?;
    if let Some(server) = flags.server {
        config.cluster_url = server.clone();
    }
    if let Some(authority) = flags.authority {
        config.root_cert = None;
        config.root_cert_file = Some(authority.into());
    }
    if config.cluster_url.scheme() != Some(&Scheme::HTTPS) {
        config.auth_info = without_credentials(config.auth_info);
    }
    // A pod's proxy is for the world outside, and often cannot reach the cluster's own network.
    if config.proxy_url.is_none() && source == Source::Outside {
        config.proxy_url = proxy::from_environment(&config.cluster_url)?;
    }
    keys::allow_any_certificate_version();
    Ok(Client::try_from(config)?)
}

fn find(flags: &Flags) -> Result<(Config, Source), Error> {
    let file = flags.kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from);
    let failure =
        match file.map_err(Error::from).and_then(|it| kubeconfig::choose(it, flags.context)) {
            Ok(config) => return Ok((config, Source::Outside)),
            Err(failure) => failure,
        };
    if flags.kubeconfig.is_some() || flags.context.is_some() {
        return Err(failure);
    }
    if let Ok(config) = Config::incluster() {
        return Ok((config, Source::ServiceAccount));
    }
    match (flags.server, failure) {
        (Some(server), _) => Ok((Config::new(server.clone()), Source::Outside)),
        (None, Error::Kubeconfig(cause)) => Err(Error::NoCluster(cause)),
        (None, other) => Err(other),
    }
}

/// Anyone on the way could read them. A plain server is `kubectl proxy`, which has its own.
fn without_credentials(user: AuthInfo) -> AuthInfo {
    AuthInfo {
        impersonate: user.impersonate,
        impersonate_uid: user.impersonate_uid,
        impersonate_groups: user.impersonate_groups,
        impersonate_user_extra: user.impersonate_user_extra,
        ..AuthInfo::default()
    }
}
