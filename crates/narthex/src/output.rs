//! What the commands print.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use serde::Serialize;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

impl Format {
    /// Colours reach only a terminal.
    pub(crate) fn print(self, result: &(impl Display + Serialize)) -> io::Result<()> {
        let mut out = BufWriter::new(anstream::stdout().lock());
        let written = match self {
            Self::Text => write!(out, "{result}"),
            Self::Json => serde_json::to_writer_pretty(&mut out, result)
                .map_err(io::Error::from)
                .and_then(|()| writeln!(out)),
        };
        match written.and_then(|()| out.flush()) {
            // `head` has seen enough.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            outcome => outcome,
        }
    }
}

/// Users' text, which must neither begin a line of its own nor steer a terminal.
pub(crate) fn inert(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub(crate) fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

pub(crate) fn duration(seconds: f64) -> String {
    if seconds < 1.0 { format!("{:.1} ms", seconds * 1e3) } else { format!("{seconds:.1} s") }
}
