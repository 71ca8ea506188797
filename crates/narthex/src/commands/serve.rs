//! `narthex serve`: the same proxy, from files.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use narthex_compile::{Compiled, Compiler, Kind, Object, Options, StaticBackend, Update};
use narthex_model::ObjectRef;
use tokio::sync::watch;

use crate::admin::status;
use crate::flags::{StatusFlags, static_backend};
use crate::input::{Listing, offline};
use crate::rule_files::with_rule_files;
use crate::serving::{DiagnosisLog, Server, Signals, Subscribers};

const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
#[command(
    mut_arg("http_port", |port| port.default_value("8080")),
    mut_arg("https_port", |port| port.default_value("8443")),
    mut_arg("watch_ingress_without_class", |switch| switch.default_value("true"))
)]
pub(crate) struct Arguments {
    /// Manifest files, or folders that hold them
    #[arg(short, long = "filename", value_name = "PATH", required = true, num_args = 1..)]
    files: Vec<PathBuf>,

    /// Send a Service port's traffic to this address. Repeat it for more ports or more pods
    #[arg(long, value_name = "NAMESPACE/SERVICE:PORT=HOST:PORT", value_parser = static_backend)]
    backend: Vec<StaticBackend>,

    /// The address to listen on
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    listen: IpAddr,

    #[command(flatten)]
    routing: Options,
    #[command(flatten)]
    status: StatusFlags,
}

/// Stands in for the Gateways of files that hold only routes.
#[derive(Default)]
struct AssumedGateways {
    /// Once the files have held a Gateway, taking it away must not serve its routes without it.
    has_seen_one: bool,
    logged: BTreeSet<ObjectRef>,
}

pub(crate) async fn run(
    Arguments { files, backend, listen, mut routing, status }: Arguments,
) -> anyhow::Result<()> {
    routing.check()?;
    ensure!(
        routing.watch_namespace_selector.is_none(),
        "--watch-namespace-selector needs a cluster"
    );
    let mut signals = Signals::listen()?;
    let subscribers = Subscribers::default();
    status::start(&status, &mut routing, subscribers.states.subscribe());
    let mut compiler = offline::compiler(Options {
        static_backends: backend,
        listen_address: Some(listen),
        ..with_rule_files(routing)
    });
    let listing = Listing::of(&files)?;
    let mut gateways = AssumedGateways::default();
    let objects = gateways.complete(listing.read()?);
    let first = offline::compile(&mut compiler, objects).context("nothing was compiled")?;
    let mut server = Server::start(&first, Arc::default(), DiagnosisLog::default())?;

    let (publish, routes) = watch::channel(None);
    let errors = subscribers.load_errors.clone();
    tokio::select! {
        () = server.follow(routes, subscribers) => {}
        () = reload(&files, listing, compiler, gateways, publish, errors) => {}
        _ = signals.next() => {}
    }
    server.drain(&mut signals).await;
    Ok(())
}

impl AssumedGateways {
    fn complete(&mut self, mut objects: Vec<Object>) -> Vec<Object> {
        self.has_seen_one |= objects.iter().any(|object| object.kind() == Kind::Gateway);
        if self.has_seen_one {
            return objects;
        }
        for (_, _, parent) in Object::imply_gateways(&mut objects, true) {
            if self.logged.insert(parent.clone()) {
                tracing::info!("{parent} is not in the files, so one is assumed");
            }
        }
        objects
    }
}

async fn reload(
    paths: &[PathBuf],
    loaded: Listing,
    mut compiler: Compiler,
    mut gateways: AssumedGateways,
    publish: watch::Sender<Option<Compiled>>,
    errors: watch::Sender<Option<Arc<str>>>,
) {
    let mut seen = Ok(loaded);
    let mut is_handled = true;
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        compiler.apply(Update::Time(SystemTime::now()));
        if let Some(compiled) = compiler.compile() {
            publish.send_replace(Some(compiled));
        }
        let listing = Listing::of(paths).map_err(|error| format!("{error:#}"));
        // An editor may be halfway through saving, so a change has to hold still for a moment.
        if listing != seen {
            seen = listing;
            is_handled = false;
        } else if !std::mem::replace(&mut is_handled, true) {
            match listing.and_then(|listing| listing.read().map_err(|error| format!("{error:#}"))) {
                Ok(objects) => {
                    let objects = gateways.complete(objects);
                    if let Some(compiled) = offline::compile(&mut compiler, objects) {
                        publish.send_replace(Some(compiled));
                    }
                    errors.send_replace(None);
                    tracing::info!("loaded the changed files");
                }
                Err(error) => {
                    tracing::error!("{error} (the last good routes stay in use)");
                    errors.send_replace(Some(error.into()));
                }
            }
        }
    }
}
