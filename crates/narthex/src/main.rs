//! The command line, and the wiring between a source of objects and the proxy.

mod admin;
mod check;
mod cli;
mod commands;
mod convert;
mod explain;
mod flags;
mod input;
mod output;
mod replay;
mod serving;
mod state;

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tracing::Level;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::cli::{Cli, Command};
use crate::commands::wait_shutdown;

const QUEUED_LOG_LINES: usize = 16_384;
const UNUSABLE_INPUT: u8 = 2;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let cli = Cli::from_args(std::env::args_os()).unwrap_or_else(|error| error.exit());
    let log = start_logging(cli.flags.verbosity);
    raise_open_file_limit();
    for warning in &cli.flags.skipped {
        tracing::warn!("{warning}");
    }
    let reads_input =
        matches!(cli.command, Some(Command::Check(_) | Command::Convert(_) | Command::Explain(_)));
    let outcome = run(cli).await;
    drop(log);
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {}", output::inert(&format!("{error:#}")));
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
        Some(Command::Completions { shell }) => {
            std::io::stdout().write_all(&cli::completions(shell))?
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// A thread writes the log to standard error, and drops lines rather than hold up traffic. Standard
/// output is the access log's.
fn start_logging(verbosity: u8) -> WorkerGuard {
    let level = if verbosity >= 3 { Level::DEBUG } else { Level::INFO };
    let (writer, guard) = NonBlockingBuilder::default()
        .buffered_lines_limit(QUEUED_LOG_LINES)
        .finish(std::io::stderr());
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(writer)
        .with_ansi(std::io::stderr().is_terminal())
        .with_target(false);
    // Libraries log each failure that narthex then reports in its own words.
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("narthex", level))
        .init();
    guard
}

/// The usual soft limit of 1024 would allow only 500 requests at once.
fn raise_open_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
}
