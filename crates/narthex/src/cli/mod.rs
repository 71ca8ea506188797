//! The subcommands, and how a command line leads to one.

#[cfg(test)]
mod tests;

use std::ffi::{OsStr, OsString};
use std::path::Path;

use clap::Subcommand;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, CommandFactory, FromArgMatches};

use crate::commands::{check, convert, demo, explain, serve, status};
use crate::flags::{self, Flags, pflag};

/// A Kubernetes ingress controller and proxy that serves ingress-nginx's manifests unchanged.
///
/// Without a command it is the controller, and takes ingress-nginx's flags.
#[derive(clap::Parser)]
#[command(
    name = "narthex",
    args_conflicts_with_subcommands = true,
    after_help = "New here? Try narthex demo. Coming from ingress-nginx? Try narthex check."
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,

    #[command(flatten)]
    pub(crate) flags: Flags,
}

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Try narthex with built-in manifests and backends. Needs no cluster and no root
    Demo(demo::Arguments),
    /// Serve manifest files, and follow changes to them. Needs no cluster
    Serve(Box<serve::Arguments>),
    /// Say what narthex would make of each Ingress, in files or in a cluster, and what is wrong with it
    #[command(after_help = check::EXAMPLES)]
    Check(Box<check::Arguments>),
    /// Show the way that a request would take, and why. Nothing is sent
    #[command(after_help = explain::EXAMPLES)]
    Explain(Box<explain::Arguments>),
    /// Show how all replicas fare, and why their requests have failed
    #[command(after_help = status::EXAMPLES)]
    Status(Box<status::Arguments>),
    /// Print Gateway API objects for ingress-nginx's Ingresses, and say which requests would differ
    #[command(after_help = convert::EXAMPLES)]
    Convert(Box<convert::Arguments>),
    /// Print a script that completes commands and flags
    #[command(after_help = "Example:\n  source <(narthex completions bash)")]
    Completions { shell: clap_complete::Shell },
}

impl Cli {
    pub(crate) fn from_args(args: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        let args = pflag::significant(args);
        let matches = if is_plugin(&args) { plugin_matches(&args)? } else { matches_of(&args)? };
        let mut cli = Self::from_arg_matches(&matches)?;
        cli.flags.skipped = flags::skipped(&matches);
        let overrides =
            || matches.subcommand().map(|(_, matches)| routing_flags(matches)).unwrap_or_default();
        match &mut cli.command {
            Some(Command::Check(arguments)) => arguments.source.overrides = overrides(),
            Some(Command::Convert(arguments)) => arguments.source.overrides = overrides(),
            Some(Command::Explain(arguments)) => arguments.source.overrides = overrides(),
            _ => {}
        }
        Ok(cli)
    }
}

/// kubectl runs the program under this name for `kubectl narthex`.
fn is_plugin(args: &[OsString]) -> bool {
    args.first().and_then(|program| Path::new(program).file_stem())
        == Some("kubectl-narthex".as_ref())
}

/// A plugin without a command shows its help, and never becomes a controller.
fn plugin_matches(args: &[OsString]) -> Result<ArgMatches, clap::Error> {
    match matches_of(args) {
        Ok(matches) if matches.subcommand().is_some() => Ok(matches),
        Err(error) if args.len() > 2 => Err(error),
        _ => {
            let plugin = Command::augment_subcommands(clap::Command::new("narthex"));
            let plugin = plugin.bin_name("kubectl narthex").version(env!("CARGO_PKG_VERSION"));
            let plugin = plugin.about("Says why a request through narthex fails");
            plugin.subcommand_required(true).arg_required_else_help(true).try_get_matches_from(args)
        }
    }
}

/// As with kubectl, flags may stand before the command.
fn matches_of(args: &[OsString]) -> Result<ArgMatches, clap::Error> {
    let as_given = pflag::parse(definition(), args);
    if !pflag::starts_with_flag(args) {
        return as_given;
    }
    let commands = Cli::command();
    let is_command = |word: &OsStr| commands.find_subcommand(word).is_some();
    // Where the controller takes the line, a command's name may well be a flag's value.
    if let Ok(matches) = &as_given
        && !pflag::stray_words(matches).any(|word| is_command(word.as_ref()))
    {
        return as_given;
    }
    let mut failure = None;
    for at in (1..args.len()).filter(|&at| is_command(&args[at])) {
        let mut moved = args.to_vec();
        moved[1..=at].rotate_right(1);
        match definition().try_get_matches_from(moved) {
            Ok(matches) => return Ok(matches),
            Err(error) => failure = Some(error),
        }
    }
    failure.map_or(as_given, Err)
}

/// The routing flags that were given, spelled out again.
fn routing_flags(matches: &ArgMatches) -> Vec<String> {
    let command = narthex_compile::Options::command();
    let given = command.get_arguments().filter(|flag| {
        matches.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine)
    });
    let spell = |flag: &Arg| {
        let name = flag.get_long().unwrap_or_default();
        let values = matches.get_raw(flag.get_id().as_str());
        Vec::from_iter(
            values.into_iter().flatten().map(|value| format!("--{name}={}", value.display())),
        )
    };
    given.flat_map(spell).collect()
}

pub(crate) fn completions(shell: clap_complete::Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "narthex", &mut script);
    script
}

fn definition() -> clap::Command {
    flags::like_ingress_nginx(Cli::command())
}
