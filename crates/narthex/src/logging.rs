//! narthex's own log. It goes to standard error, as standard output is the access log's.

use std::io::IsTerminal;

use tracing::Level;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const QUEUED_LINES: usize = 16_384;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

/// A thread writes the log until the guard is dropped. It drops lines rather than hold up traffic.
pub(crate) fn start(verbosity: u8, format: LogFormat) -> WorkerGuard {
    let level = if verbosity >= 3 { Level::DEBUG } else { Level::INFO };
    let (writer, guard) =
        NonBlockingBuilder::default().buffered_lines_limit(QUEUED_LINES).finish(std::io::stderr());
    let lines = tracing_subscriber::fmt::layer().with_writer(writer).with_target(false);
    let lines = match format {
        LogFormat::Text => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    // Libraries log each failure that narthex then reports in its own words.
    let own = Targets::new().with_target("narthex", level);
    tracing_subscriber::registry().with(lines).with(own).init();
    guard
}
