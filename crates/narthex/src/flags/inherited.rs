//! ingress-nginx's other flags. They are accepted, so that its pod specs start.

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches};

pub(crate) struct FlagGroup {
    pub(crate) why: &'static str,
    /// Whether giving one deserves a warning.
    pub(crate) is_missed: bool,
    /// The names of the flags. A final `=` marks one that takes a value.
    pub(crate) flags: &'static [&'static str],
}

pub(crate) const GROUPS: &[FlagGroup] = &[
    FlagGroup {
        why: "it tunes a part of ingress-nginx that narthex does not have",
        is_missed: false,
        flags: &[
            "default-server-port=",
            "disable-full-test",
            "disable-sync-events",
            "dynamic-configuration-retries=",
            "health-check-timeout=",
            "internal-logger-address=",
            "maxmind-retries-count=",
            "maxmind-retries-timeout=",
            "monitor-max-batch-size=",
            "profiler-address=",
            "profiler-port=",
            "profiling",
            "ssl-passthrough-proxy-port=",
            "status-update-interval=",
            "stream-port=",
            "sync-period=",
            "sync-rate-limit=",
        ],
    },
    FlagGroup {
        why: "narthex logs to standard error, as --log-format says",
        is_missed: false,
        flags: &[
            "add_dir_header",
            "alsologtostderr",
            "alsologtostderrthreshold=",
            "legacy_stderr_threshold_behavior",
            "log_backtrace_at=",
            "log_dir=",
            "log_file=",
            "log_file_max_size=",
            "logtostderr",
            "one_output",
            "skip_headers",
            "skip_log_headers",
            "stderrthreshold=",
            "vmodule=",
        ],
    },
    FlagGroup {
        why: "ingress-nginx itself has removed it",
        is_missed: true,
        flags: &[
            "disable-node-list",
            "enable-dynamic-certificates",
            "enable-dynamic-configuration",
            "force-namespace-isolation",
            "nginx-configmap=",
            "sort-backends",
        ],
    },
    FlagGroup {
        why: "narthex downloads no databases; mount them at --geoip-dir",
        is_missed: true,
        flags: &["maxmind-license-key=", "maxmind-mirror="],
    },
    FlagGroup {
        why: "narthex fetches no certificates; put the whole chain in tls.crt",
        is_missed: true,
        flags: &["enable-ssl-chain-completion"],
    },
    FlagGroup {
        why: "narthex has no native histograms",
        is_missed: true,
        flags: &["bucket-factor=", "max-buckets="],
    },
];

pub(super) fn flags() -> impl Iterator<Item = Arg> {
    GROUPS.iter().flat_map(|group| group.flags).map(|flag| {
        let (name, action) = match flag.strip_suffix('=') {
            Some(name) => (name, ArgAction::Set),
            None => (*flag, ArgAction::SetTrue),
        };
        Arg::new(name).long(name).action(action).hide(true)
    })
}

pub(super) fn warnings(matches: &ArgMatches) -> Vec<String> {
    let is_given = |name: &&str| {
        let is_off = matches.try_get_one::<bool>(name).is_ok_and(|value| value == Some(&false));
        matches.value_source(name) == Some(ValueSource::CommandLine) && !is_off
    };
    let warnings = GROUPS.iter().filter(|group| group.is_missed).flat_map(|group| {
        let names = group.flags.iter().map(|flag| flag.trim_end_matches('='));
        names.filter(is_given).map(|name| format!("--{name} is skipped, as {}", group.why))
    });
    warnings.collect()
}
