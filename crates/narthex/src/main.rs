//! The command line, and the wiring between a source of objects and the proxy.

mod admin;
mod cli;
mod commands;
mod files;
mod serving;

use std::io::IsTerminal;
use std::process::ExitCode;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::cli::{Cli, Command};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let cli = Cli::from_args(std::env::args_os()).unwrap_or_else(|error| error.exit());
    start_logging(cli.verbosity);
    cli.skipped.iter().for_each(|warning| tracing::warn!("{warning}"));
    let outcome = match cli.command {
        None => commands::controller::run(cli.controller).await,
        Some(Command::Serve(arguments)) => commands::serve::run(*arguments).await,
        Some(Command::Demo(arguments)) => commands::demo::run(arguments).await,
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// To standard error. Standard output is the access log's.
fn start_logging(verbosity: u8) {
    let level = if verbosity >= 3 { Level::DEBUG } else { Level::INFO };
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .with_target(false);
    // Libraries log each failure that narthex then reports in its own words.
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("narthex", level))
        .init();
}
