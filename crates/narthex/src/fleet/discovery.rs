//! Finds the replicas of one installation of narthex.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{bail, ensure};
use narthex_controller::Pods;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::replica::{Access, Replica};
use crate::input::Installation;

const RELEASE_LABEL: &str = "app.kubernetes.io/instance";
/// Pods are listed again after this long.
const MAX_AGE: Duration = Duration::from_secs(4);

pub(crate) struct Discovery(Mutex<Known>);

struct Known {
    /// `None` if the replicas were given by their addresses.
    search: Option<Search>,
    replicas: Vec<Arc<Replica>>,
    listed: Option<Instant>,
}

struct Search {
    pods: Pods,
    namespace: Option<String>,
    selector: Option<String>,
}

/// A pod that runs narthex.
struct Found {
    installation: Installation,
    release: Option<String>,
    /// Why it cannot be asked.
    obstacle: Option<String>,
}

impl Discovery {
    pub(crate) fn at(addresses: Vec<String>) -> Self {
        let replica =
            |address: String| Arc::new(Replica::new(address.clone(), Access::Direct(address)));
        let replicas = addresses.into_iter().map(replica).collect();
        Self(Mutex::new(Known { search: None, replicas, listed: None }))
    }

    pub(crate) fn among(pods: Pods, namespace: Option<String>, selector: Option<String>) -> Self {
        let search = Some(Search { pods, namespace, selector });
        Self(Mutex::new(Known { search, replicas: Vec::new(), listed: None }))
    }

    pub(super) async fn replicas(&self) -> anyhow::Result<Vec<Arc<Replica>>> {
        let Known { search, replicas, listed } = &mut *self.0.lock().await;
        if let Some(search) = search
            && listed.is_none_or(|at| at.elapsed() > MAX_AGE)
        {
            let found = search.run().await?;
            *replicas = found.into_iter().map(|pod| search.replica(pod, replicas)).collect();
            *listed = Some(Instant::now());
        }
        Ok(replicas.clone())
    }
}

impl Search {
    async fn run(&mut self) -> anyhow::Result<Vec<Found>> {
        let found =
            self.pods.list(self.namespace.as_deref(), self.selector.as_deref(), Found::of).await?;
        let releases = BTreeSet::from_iter(found.iter().map(Found::flags));
        ensure!(
            releases.len() < 2,
            "there are several installations of narthex. Choose one with {}",
            Vec::from_iter(releases).join(" or ")
        );
        let Some(first) = found.first() else {
            bail!(
                "no pod runs narthex here. Name its namespace with -n, or its status page with --address"
            );
        };
        // From now on, the pods of the whole cluster need not be read.
        self.namespace = Some(first.installation.name.namespace().into());
        if let (None, Some(release)) = (&self.selector, &first.release) {
            self.selector = Some(format!("{RELEASE_LABEL}={release}"));
        }
        Ok(found)
    }

    /// One that is known keeps its connection.
    fn replica(
        &self,
        Found { installation, obstacle, .. }: Found,
        known: &[Arc<Replica>],
    ) -> Arc<Replica> {
        let name = installation.name.name().to_owned();
        let port = installation.parsed().map_or(0, |flags| flags.controller.status.status_port);
        let access = match obstacle {
            Some(why) => Access::None(why),
            None if port == 0 => Access::None("it has no status page, by its --status-port".into()),
            None => {
                let is_same = |it: &&Arc<Replica>| {
                    it.name == name && matches!(it.access, Access::Forwarded { .. })
                };
                if let Some(known) = known.iter().find(is_same) {
                    return known.clone();
                }
                Access::Forwarded { pods: self.pods.clone(), pod: installation.name, port }
            }
        };
        Arc::new(Replica::new(name, access))
    }
}

impl Found {
    fn of(pod: Value) -> Option<Self> {
        let installation = Installation::of((None, &pod)).filter(Installation::runs_narthex)?;
        let status = &pod["status"];
        let mut containers = status["containerStatuses"].as_array().into_iter().flatten();
        let own = &installation.pod["containers"][installation.container]["name"];
        let waiting = containers
            .find(|it| it["name"] == *own)
            .and_then(|it| it["state"]["waiting"]["reason"].as_str());
        let obstacle = match (waiting, status["phase"].as_str()) {
            (Some(reason), _) => Some(format!("its container is waiting, for {reason}")),
            (None, Some("Pending")) => Some("its pod is pending".into()),
            (None, _) => None,
        };
        let release = pod["metadata"]["labels"][RELEASE_LABEL].as_str().map(Into::into);
        Some(Self { installation, release, obstacle })
    }

    /// Those that would choose its installation.
    fn flags(&self) -> String {
        let namespace = self.installation.name.namespace();
        match &self.release {
            Some(release) => format!("-n {namespace} -l {RELEASE_LABEL}={release}"),
            None => format!("-n {namespace}"),
        }
    }
}
