//! The controller's flags, spelled as ingress-nginx's are. They are read from narthex's own command
//! line, and by `check` from the pod spec of an installation.

mod backend;
mod controller;
pub(crate) mod inherited;
mod metrics;
pub(crate) mod pflag;

use std::ffi::OsString;

use clap::{ArgMatches, Args, Command, FromArgMatches};

pub(crate) use self::backend::static_backend;
pub(crate) use self::controller::{ControllerFlags, StatusFlags};
pub(crate) use self::metrics::MetricsFlags;
use crate::logging::LogFormat;

#[derive(clap::Args)]
#[command(version, args_override_self = true)]
pub(crate) struct Flags {
    /// How much to log. 3 and above add detail
    #[arg(short = 'v', long = "v", value_name = "LEVEL", default_value_t = 0, global = true)]
    pub(crate) verbosity: u8,

    /// The form of narthex's own log. The access log has its own settings
    #[arg(long, value_name = "FORMAT", default_value = "text", global = true)]
    pub(crate) log_format: LogFormat,
    #[command(flatten)]
    pub(crate) controller: ControllerFlags,

    /// A line for each flag that was given and is not supported.
    #[arg(skip)]
    pub(crate) skipped: Vec<String>,
}

impl Flags {
    /// Reads the arguments that follow the program's name in a controller's pod spec.
    pub(crate) fn parse(arguments: &[String]) -> Result<Self, clap::Error> {
        let words = ["narthex"].into_iter().chain(arguments.iter().map(String::as_str));
        let args = pflag::significant(words.map(OsString::from));
        let command = like_ingress_nginx(Self::augment_args(Command::new("narthex")));
        let matches = pflag::parse(command, &args)?;
        Ok(Self { skipped: skipped(&matches), ..Self::from_arg_matches(&matches)? })
    }
}

/// Makes `command` accept ingress-nginx's other flags, and its way to give a switch a value.
pub(crate) fn like_ingress_nginx(command: Command) -> Command {
    command
        .args(inherited::flags())
        .mut_args(pflag::allow_switch_value)
        .mut_subcommands(|command| command.mut_args(pflag::allow_switch_value))
}

/// A warning for each argument that was accepted and has no effect.
pub(crate) fn skipped(matches: &ArgMatches) -> Vec<String> {
    let mut warnings = inherited::warnings(matches);
    warnings.extend(pflag::stray_words(matches).map(|word| {
        format!("the argument {word:?} is ignored. Write a switch's value as --name=false")
    }));
    warnings
}
