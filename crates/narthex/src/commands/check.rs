//! `narthex check`: a verdict for each Ingress and route, before any traffic depends on it.

use std::path::PathBuf;
use std::process::ExitCode;

use tokio::task::LocalSet;

use crate::check::{Report, Threshold};
use crate::input::{AbsentServices, InputArguments};
use crate::output::Format;

pub(crate) const EXAMPLES: &str = "\
Examples:
  narthex check                                The current cluster, which is only read
  narthex check -f manifests/                  Files and folders
  helm template ./chart | narthex check -f -   A chart
  narthex check --log access.log               The cluster, and the requests of a log

The exit status is 0 if all is well, 1 if there are findings, and 2 if the input cannot be used.";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Also connect to each pod that can be reached, and run its health check
    #[arg(long)]
    probe: bool,
    /// Check the cluster as it would be with these manifests of narthex, and say what would be lost
    #[arg(long, value_name = "PATH", conflicts_with = "files")]
    upgrade: Option<PathBuf>,
    /// Also replay this access log, or - for standard input. Nothing is sent
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// What makes the exit status 1
    #[arg(long, value_name = "LEVEL", default_value = "warning")]
    fail_on: Threshold,
    /// The form of the result
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    pub(crate) source: InputArguments,
}

pub(crate) async fn run(
    Arguments { probe, upgrade, log, fail_on, output, source }: Arguments,
) -> anyhow::Result<ExitCode> {
    let input = match (upgrade, &log) {
        (Some(manifests), _) => source.of_upgrade(manifests).await?,
        // A Service that files leave out would turn all its requests into refusals.
        (None, Some(_)) => source.input(AbsentServices::Assume).await?,
        (None, None) => source.input(AbsentServices::Report).await?,
    };
    let report = LocalSet::new().run_until(Report::of(&input, probe, log.as_deref())).await?;
    output.print(&report)?;
    Ok(report.exit_status(fail_on).into())
}
