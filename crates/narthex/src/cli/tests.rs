use std::path::Path;

use narthex_compile::reference;

use super::*;
use crate::flags::inherited;

fn parse(line: &str) -> Result<Cli, clap::Error> {
    Cli::from_args(format!("narthex {line}").split_whitespace().map(OsString::from))
}

#[test]
fn the_arguments_of_ingress_nginxs_chart_are_taken() {
    let cli = parse(
        "/nginx-ingress-controller --publish-service=edge/controller --election-id=leader \
         --controller-class=k8s.io/ingress-nginx --ingress-class=public --configmap=edge/settings \
         --validating-webhook=:8443 --validating-webhook-certificate=/cert --validating-webhook-key=/key",
    );
    let routing = cli.unwrap().flags.controller.routing;
    assert_eq!(routing.ingress_class, "public");
    assert_eq!(routing.configmap.unwrap().to_string(), "edge/settings");
}

#[test]
fn flags_are_spelled_as_pflag_allows() {
    let cli = parse(
        "--http-port 81 --http-port=82 --disable-catch-all --ingress-class-by-name=false \
         --watch-ingress-without-class=True --default-backend-service= -v=2 --logtostderr",
    );
    let Flags { verbosity, controller, skipped, .. } = cli.unwrap().flags;
    let routing = controller.routing;
    assert_eq!((routing.http_port, verbosity), (82, 2));
    assert!(routing.disable_catch_all && routing.watch_ingress_without_class);
    assert!(!routing.ingress_class_by_name && routing.default_backend_service.is_none());
    assert_eq!(skipped, [""; 0]);
}

#[test]
fn a_flag_that_is_skipped_says_so() {
    let skipped = parse("--sort-backends").unwrap().flags.skipped;
    assert_eq!(skipped, ["--sort-backends is skipped, as ingress-nginx itself has removed it"]);
}

#[test]
fn mistakes_are_errors() {
    for line in [
        "--no-such-flag",
        "--configmap=settings",
        "--publish-service=a/b --publish-status-address=192.0.2.1",
        "serve",
        "sreve -f x",
    ] {
        assert!(parse(line).is_err(), "{line}");
    }
}

#[test]
fn a_stray_word_is_skipped_with_a_warning() {
    assert!(parse("--enable-metrics true").unwrap().flags.skipped[0].contains("\"true\""));
    assert!(parse("sreve").is_err());
}

#[test]
fn flags_may_stand_before_the_command() {
    for line in ["--kubeconfig=x check", "-v 3 check", "-n demo check --probe", "-f a b check"] {
        assert!(matches!(parse(line).unwrap().command, Some(Command::Check(_))), "{line}");
    }
    assert!(parse("--watch-namespace check").unwrap().command.is_none());
    assert!(parse("--election-id=leader check").is_err(), "it must not start the controller");
}

#[test]
fn an_installations_flags_are_read_as_the_controller_reads_them() {
    for line in [
        "/nginx-ingress-controller --http-port 81 --http-port=82 --configmap= -v=2",
        "--enable-metrics true --sort-backends --disable-catch-all=false",
        "--no-such-flag",
        "--configmap=settings",
        "stray --http-port=81",
    ] {
        let essence =
            |flags: Flags| (flags.verbosity, flags.controller.routing.http_port, flags.skipped);
        let words = Vec::from_iter(line.split(' ').map(String::from));
        let expected = parse(line).ok().map(|cli| essence(cli.flags));
        assert_eq!(Flags::parse(&words).ok().map(essence), expected, "{line}");
    }
}

fn flag_table<'a>(flags: impl Iterator<Item = &'a Arg>) -> String {
    let rows = flags.filter(|flag| !flag.is_hide_set() && !flag.is_positional()).map(|flag| {
        let value = flag.get_value_names().and_then(<[_]>::first).filter(|name| **name != "BOOL");
        let value = value.map(|name| format!("={name}")).unwrap_or_default();
        let default =
            flag.get_default_values().first().map(|value| format!("`{}`", value.display()));
        let name = flag.get_long().unwrap();
        let help = flag.get_help().unwrap();
        format!("| `--{name}{value}` | {help}. | {} |\n", default.unwrap_or_default())
    });
    format!("| Flag | Effect | Default |\n|---|---|---|\n{}", rows.collect::<String>())
}

fn flags_page() -> String {
    let command = definition();
    let mut page = format!("## The controller\n\n{}", flag_table(command.get_arguments()));
    for subcommand in command.get_subcommands().filter(|it| it.get_name() != "completions") {
        let is_own = |flag: &&Arg| flag.get_help_heading() != Some("Routing");
        let table = flag_table(subcommand.get_arguments().filter(is_own));
        page += &format!("\n## `narthex {}`\n\n{table}", subcommand.get_name());
    }
    page += "\n## Accepted without effect\n\n| Flags | Why | Logs a warning |\n|---|---|---|\n";
    for group in inherited::GROUPS {
        let names: Vec<_> =
            group.flags.iter().map(|flag| format!("`--{}`", flag.trim_end_matches('='))).collect();
        let warns = if group.is_missed { "yes" } else { "no" };
        page += &format!("| {} | {} | {warns} |\n", names.join(", "), group.why);
    }
    page
}

#[test]
fn the_reference_is_current() {
    const MARK: &str =
        "<!-- Generated. To refresh: UPDATE_DOCS=1 cargo test --workspace reference -->\n";
    for (file, generated) in [
        ("annotations.md", reference::annotations()),
        ("alb.md", reference::alb()),
        ("configmap.md", reference::config_map()),
        ("directives.md", reference::directives()),
        ("f5.md", reference::f5()),
        ("flags.md", flags_page()),
        ("reasons.md", reasons_page()),
    ] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/reference").join(file);
        let page = std::fs::read_to_string(&path).unwrap();
        let (introduction, _) = page.split_once(MARK).unwrap();
        let current = format!("{introduction}{MARK}\n{generated}");
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(&path, current).unwrap();
        } else {
            assert!(page == current, "{file} is stale. {MARK}");
        }
    }
}

fn reasons_page() -> String {
    let rows = narthex_model::FailureReason::ALL.iter();
    let rows =
        String::from_iter(rows.map(|it| format!("| `{}` | {} |\n", it.name(), it.meaning())));
    format!("| Reason | Meaning |\n|---|---|\n{rows}")
}
