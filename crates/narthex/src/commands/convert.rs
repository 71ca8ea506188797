//! `narthex convert`: Gateway API objects for Ingresses, and all that they would change.

use std::io::{self, Write};
use std::process::ExitCode;

use crate::convert::convert;
use crate::input::{AbsentServices, InputArguments};
use crate::output::Format;

pub(crate) const EXAMPLES: &str = "\
Examples:
  narthex convert > routes.yaml                  The current cluster, which is only read
  narthex convert -f manifests/ > routes.yaml    Files and folders

The objects go to standard output, and the report to standard error.
The exit status is 0 if no request differs, 1 if some do or an Ingress is left out, and 2 if the input cannot be used.";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The GatewayClass that shares the address of the Ingresses
    #[arg(long, value_name = "NAME", default_value = "narthex-shared")]
    gateway_class: String,

    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    pub(crate) source: InputArguments,
}

pub(crate) async fn run(
    Arguments { gateway_class, output, source }: Arguments,
) -> anyhow::Result<ExitCode> {
    let input = source.input(AbsentServices::Assume).await?;
    let (yaml, report) = convert(input, &gateway_class)?;
    match io::stdout().write_all(yaml.as_bytes()) {
        // `head` has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
        outcome => outcome?,
    }
    let text = match output {
        Format::Text => report.to_string(),
        Format::Json => serde_json::to_string_pretty(&report)? + "\n",
    };
    io::stderr().write_all(text.as_bytes())?;
    Ok(report.exit_status().into())
}
