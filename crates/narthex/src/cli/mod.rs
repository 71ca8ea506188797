//! The command line, spelled as Go's pflag allows, so that ingress-nginx's arguments work as they are.

mod inherited;
#[cfg(test)]
mod tests;

use std::ffi::{OsStr, OsString};

use clap::builder::BoolishValueParser;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, CommandFactory, FromArgMatches};

use crate::commands::{check, controller, demo, explain, serve};

/// What ingress-nginx's pod spec has as its first argument.
const INGRESS_NGINX_PROGRAM: &str = "/nginx-ingress-controller";
const STRAY: &str = "stray";

/// A Kubernetes ingress controller and proxy that serves ingress-nginx's manifests unchanged.
///
/// Without a command it is the controller, and takes ingress-nginx's flags.
#[derive(clap::Parser)]
#[command(
    name = "narthex",
    version,
    args_conflicts_with_subcommands = true,
    args_override_self = true,
    after_help = "New here? Try narthex demo. Coming from ingress-nginx? Try narthex check."
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,

    /// How much to log. 3 and above add detail
    #[arg(short = 'v', long = "v", value_name = "LEVEL", default_value_t = 0, global = true)]
    pub(crate) verbosity: u8,

    #[command(flatten)]
    pub(crate) controller: controller::Arguments,

    /// A line for each flag that was given and is not supported.
    #[arg(skip)]
    pub(crate) skipped: Vec<String>,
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
    /// Print a script that completes commands and flags
    #[command(after_help = "Example:\n  source <(narthex completions bash)")]
    Completions { shell: clap_complete::Shell },
}

impl Cli {
    pub(crate) fn from_args(args: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        // Templates often render `--flag=` for a value that is not set.
        let is_unset = |arg: &str| {
            arg.starts_with("--") && arg.split_once('=').is_some_and(|(_, v)| v.is_empty())
        };
        let args = args.into_iter().enumerate().filter_map(|(index, arg)| {
            let is_skipped = index > 0
                && arg.to_str().is_some_and(|arg| arg == INGRESS_NGINX_PROGRAM || is_unset(arg));
            (!is_skipped).then_some(arg)
        });
        let matches = matches_of(&Vec::from_iter(args))?;
        let mut skipped = inherited::warnings(&matches);
        skipped.extend(stray_words(&matches).map(|word| {
            format!("the argument {word:?} is ignored. Write a switch's value as --name=false")
        }));
        let mut cli = Self { skipped, ..Self::from_arg_matches(&matches)? };
        let overrides =
            || matches.subcommand().map(|(_, matches)| routing_flags(matches)).unwrap_or_default();
        match &mut cli.command {
            Some(Command::Check(arguments)) => arguments.source.overrides = overrides(),
            Some(Command::Explain(arguments)) => arguments.source.overrides = overrides(),
            _ => {}
        }
        Ok(cli)
    }
}

/// As with kubectl, flags may stand before the command.
fn matches_of(args: &[OsString]) -> Result<ArgMatches, clap::Error> {
    if !args.get(1).is_some_and(|arg| arg.as_encoded_bytes().starts_with(b"-")) {
        return definition().try_get_matches_from(args);
    }
    // pflag ignores stray words. In first place, though, one is a misspelt command.
    let stray = Arg::new(STRAY).action(ArgAction::Append).hide(true);
    let as_controller = definition().arg(stray).try_get_matches_from(args);
    let commands = Cli::command();
    let is_command = |word: &OsStr| commands.find_subcommand(word).is_some();
    // Where the controller takes the line, a command's name may well be a flag's value.
    if let Ok(matches) = &as_controller
        && !stray_words(matches).any(|word| is_command(word.as_ref()))
    {
        return as_controller;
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
    failure.map_or(as_controller, Err)
}

fn stray_words(matches: &ArgMatches) -> impl Iterator<Item = &String> {
    matches.try_get_many::<String>(STRAY).into_iter().flatten().flatten()
}

/// Those that were given, spelled out again.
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
    let command = Cli::command().args(inherited::flags());
    command.mut_args(like_pflag).mut_subcommands(|command| command.mut_args(like_pflag))
}

/// A switch is given as `--name` or as `--name=false`.
fn like_pflag(flag: Arg) -> Arg {
    if !matches!(flag.get_action(), ArgAction::SetTrue) {
        return flag;
    }
    let switch = flag.num_args(0..=1).require_equals(true).value_name("BOOL");
    switch.value_parser(BoolishValueParser::new()).hide_possible_values(true)
}
