//! Provisions AWS's own load balancers.
//!
//! [`cluster`] sorts objects into stacks, one for each load balancer. [`desired`] turns a stack
//! into resources, [`diff`] compares them with those that [`aws`] found, and [`run`] takes the
//! steps or [`plan`] prints them. [`targets`] does the pure part of the same for
//! TargetGroupBindings.

mod aws;
mod cluster;
mod desired;
mod diagnosis;
mod diff;
mod leftovers;
mod metadata;
mod metrics;
mod naming;
mod options;
mod plan;
mod quic;
mod resources;
mod run;
mod targets;
#[cfg(test)]
mod tests;
mod throttle;

use std::io::{IsTerminal, stderr, stdout};
use std::process::ExitCode;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::options::{Command, Options};
use crate::plan::Plan;
use crate::run::Provisioner;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let options = Options::read(std::env::args_os()).unwrap_or_else(|error| error.exit());
    // Below this level the SDK logs whole requests.
    let filter =
        Targets::new().with_target("narthex", options.log_level).with_default(Level::ERROR);
    let log = tracing_subscriber::fmt::layer()
        .with_writer(stderr)
        .with_ansi(stderr().is_terminal())
        .with_target(false);
    tracing_subscriber::registry().with(log).with(filter).init();
    Box::pin(work(options)).await.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}

async fn work(options: Options) -> anyhow::Result<ExitCode> {
    for setting in options.without_effect() {
        tracing::warn!("{setting} has no effect");
    }
    let provisioner = Provisioner::new(options).await?;
    let Some(Command::Plan) = provisioner.options.command else {
        return provisioner.run().await.map(|()| ExitCode::SUCCESS);
    };
    let plan = Plan::of(&provisioner).await?;
    plan.print(&mut stdout().lock())?;
    Ok(u8::from(plan.changes() > 0).into())
}
