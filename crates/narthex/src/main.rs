//! The command line, and the wiring between a source of objects and the proxy.

mod admin;
mod cli;
mod commands;
mod files;
mod metrics;
mod serving;

use std::io::IsTerminal;
use std::process::ExitCode;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tracing::Level;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::cli::{Cli, Command};

const QUEUED_LOG_LINES: usize = 16_384;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let cli = Cli::from_args(std::env::args_os()).unwrap_or_else(|error| error.exit());
    let log = start_logging(cli.verbosity);
    raise_open_file_limit();
    cli.skipped.iter().for_each(|warning| tracing::warn!("{warning}"));
    let outcome = match cli.command {
        None => commands::controller::run(cli.controller).await,
        Some(Command::Serve(arguments)) => commands::serve::run(*arguments).await,
        Some(Command::Demo(arguments)) => commands::demo::run(arguments).await,
    };
    drop(log);
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// To standard error, by a thread that drops lines rather than hold up traffic. Standard output is
/// the access log's.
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
