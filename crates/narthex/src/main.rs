//! The command line, and the wiring between a source of objects and the proxy.

mod admin;
mod check;
mod cli;
mod commands;
mod convert;
mod explain;
mod flags;
mod fleet;
mod input;
mod logging;
mod output;
mod overview;
mod replay;
mod rule_files;
mod serving;
mod state;

use std::io::Write;
use std::process::ExitCode;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::cli::{Cli, Command};
use crate::commands::wait_shutdown;
use crate::logging::LogFormat;

const UNUSABLE_INPUT: u8 = 2;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let cli = Cli::from_args(std::env::args_os()).unwrap_or_else(|error| error.exit());
    let log_format = cli.flags.log_format;
    let log = logging::start(cli.flags.verbosity, log_format);
    raise_open_file_limit();
    for warning in &cli.flags.skipped {
        tracing::warn!("{warning}");
    }
    let reads_input = matches!(
        cli.command,
        Some(Command::Check(_) | Command::Convert(_) | Command::Explain(_) | Command::Status(_))
    );
    let outcome = run(cli).await;
    let outcome = outcome.map_err(|error| output::inert(&format!("{error:#}")));
    if let (Err(error), LogFormat::Json) = (&outcome, log_format) {
        tracing::error!("{error}");
    }
    drop(log);
    outcome.unwrap_or_else(|error| {
        if log_format == LogFormat::Text {
            eprintln!("error: {error}");
        }
        if reads_input { UNUSABLE_INPUT.into() } else { ExitCode::FAILURE }
    })
}

async fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    match cli.command {
        None if wait_shutdown::is_meant() => wait_shutdown::run().await?,
        None => commands::controller::run(cli.flags.controller).await?,
        Some(Command::Serve(arguments)) => commands::serve::run(*arguments).await?,
        Some(Command::Demo(arguments)) => commands::demo::run(arguments).await?,
        Some(Command::Check(arguments)) => return commands::check::run(*arguments).await,
        Some(Command::Convert(arguments)) => return commands::convert::run(*arguments).await,
        Some(Command::Explain(arguments)) => commands::explain::run(*arguments).await?,
        Some(Command::Status(arguments)) => return commands::status::run(*arguments).await,
        Some(Command::Completions { shell }) => {
            std::io::stdout().write_all(&cli::completions(shell))?
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The usual soft limit of 1024 would allow only 500 requests at once.
fn raise_open_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
}
