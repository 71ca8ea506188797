//! The live state of all replicas, asked for from outside with the user's own rights.

mod discovery;
mod follow;
mod replica;
mod text;

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use serde::Deserialize;
use tokio::runtime::Handle;

pub(crate) use self::discovery::Discovery;
pub(crate) use self::follow::follow;
use self::replica::Replica;
pub(crate) use self::text::Report;
use crate::admin::status::StatusSource;
use crate::explain::Explained;
use crate::overview::{Overview, Query, SeenTrouble};

const MAX_AT_ONCE: usize = 32;

#[derive(Clone)]
pub(crate) struct Fleet {
    discovery: Arc<Discovery>,
    /// A page's handler runs on a thread that may block.
    runtime: Handle,
}

impl Fleet {
    pub(crate) fn new(discovery: Discovery) -> Self {
        Self { discovery: Arc::new(discovery), runtime: Handle::current() }
    }

    pub(crate) async fn join(&self, query: &Query) -> anyhow::Result<Overview> {
        let replicas = self.discovery.replicas().await?;
        let whole = query.clone().with("whole", 1);
        let mut answers = ask_all::<Overview>(&replicas, |_| format!("/api/status?{whole}")).await;

        // Each has put its own worst routes first. Figures add up only if all list the same ones.
        let all_seen = || answers.iter().flatten().map(|overview| &overview.trouble);
        let trouble = SeenTrouble::join(all_seen());
        if all_seen().any(|seen| *seen != trouble) {
            let target = format!("/api/status?{}", trouble.given_to(whole));
            let answering = replicas.iter().zip(&answers).filter(|(_, answer)| answer.is_ok());
            let answering = Vec::from_iter(answering.map(|(replica, _)| replica.clone()));
            let again = ask_all(&answering, |_| target.clone()).await;
            for (old, new) in answers.iter_mut().filter(|answer| answer.is_ok()).zip(again) {
                *old = new;
            }
        }
        let names = replicas.iter().map(|replica| replica.name.clone());
        Ok(Overview { trouble, ..Overview::join(names.zip(answers).collect(), query) })
    }

    /// Replicas agree on the routes, so the first that answers speaks for all.
    async fn ask_to_explain(&self, query: &Query) -> Result<Explained, String> {
        let mut problem = String::new();
        for replica in self.discovery.replicas().await.map_err(|error| format!("{error:#}"))? {
            match replica.ask(&format!("/api/explain?{query}")).await {
                Ok(explained) => return Ok(explained),
                Err(why) => problem = why,
            }
        }
        Err(problem)
    }
}

impl StatusSource for Fleet {
    fn overview(&self, query: &Query) -> Result<Overview, String> {
        self.runtime.block_on(self.join(query)).map_err(|error| format!("{error:#}"))
    }

    fn explain(&self, query: &Query) -> Result<Explained, String> {
        self.runtime.block_on(self.ask_to_explain(query))
    }
}

/// The answers, in the order of the replicas.
async fn ask_all<T: for<'a> Deserialize<'a>>(
    replicas: &[Arc<Replica>],
    target: impl Fn(&Replica) -> String,
) -> Vec<Result<T, String>> {
    let ask = async |replica: &Arc<Replica>| replica.ask(&target(replica)).await;
    stream::iter(replicas).map(ask).buffered(MAX_AT_ONCE).collect().await
}
