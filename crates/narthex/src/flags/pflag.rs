//! The spellings that Go's pflag allows and clap does not.

use std::ffi::OsString;

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, ArgMatches, Command};

/// What ingress-nginx's pod spec has as its first argument.
const INGRESS_NGINX_PROGRAM: &str = "/nginx-ingress-controller";
const STRAY: &str = "stray";

/// Drops the arguments that say nothing. The first one is the program's name, and stays.
pub(crate) fn significant(args: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    // Templates often render `--flag=` for a value that is not set.
    let is_unset = |arg: &str| {
        arg.starts_with("--") && arg.split_once('=').is_some_and(|(_, value)| value.is_empty())
    };
    let says_nothing = |arg: &str| arg == INGRESS_NGINX_PROGRAM || is_unset(arg);
    let mut args = args.into_iter();
    let mut kept = Vec::from_iter(args.next());
    kept.extend(args.filter(|arg| !arg.to_str().is_some_and(says_nothing)));
    kept
}

pub(crate) fn starts_with_flag(args: &[OsString]) -> bool {
    args.get(1).is_some_and(|arg| arg.as_encoded_bytes().starts_with(b"-"))
}

/// pflag ignores stray words. In first place, though, such a word is a misspelt command.
pub(crate) fn parse(mut command: Command, args: &[OsString]) -> Result<ArgMatches, clap::Error> {
    if starts_with_flag(args) {
        command = command.arg(Arg::new(STRAY).action(ArgAction::Append).hide(true));
    }
    command.try_get_matches_from(args)
}

/// The words that [`parse`] ignored.
pub(crate) fn stray_words(matches: &ArgMatches) -> impl Iterator<Item = &String> {
    matches.try_get_many::<String>(STRAY).into_iter().flatten().flatten()
}

/// Lets a switch be given as `--name` or as `--name=false`.
pub(super) fn allow_switch_value(flag: Arg) -> Arg {
    if !matches!(flag.get_action(), ArgAction::SetTrue) {
        return flag;
    }
    let switch = flag.num_args(0..=1).require_equals(true).value_name("BOOL");
    switch.value_parser(BoolishValueParser::new()).hide_possible_values(true)
}
