//! The public tests for HTTP caches, `http-cache-tests`, through nginx and through narthex.

use std::collections::{BTreeMap, BTreeSet};
use std::net::TcpStream;
use std::process::Command;
use std::thread;

use super::nginx::{self, Nginx};
use super::{Case, apply};
use crate::lab::*;

const ZONE: &str = "proxy_cache_path cache keys_zone=all:8m max_size=100m inactive=1h;";
const SNIPPET: &str = "proxy_buffering on; proxy_cache all; proxy_cache_revalidate on;";
const LIST_KINDS: &str = "import suites from './tests/index.mjs';
    const tests = suites.flatMap(suite => suite.tests).filter(test => !test.browser_only);
    console.log(JSON.stringify(Object.fromEntries(tests.map(test => [test.id, test.kind ?? 'required']))))";

const LEFT_TO_NGINX: [&str; 2] = [
    // Its origin names a transfer coding that does not exist. narthex answers 502, as nginx does from 1.23 on.
    "headers-store-Transfer-Encoding",
    // Pods send `must-revalidate` with personal pages too, so it does not make one public here.
    "other-authorization-must-revalidate",
];

/// Run it with `--nocapture` for the counts.
#[test]
fn the_cache_passes_the_public_tests_that_nginx_passes() {
    with_tools(|lab| {
        // The origin listens on all addresses, so it cannot have the port of the other pods.
        let pod = format!("{}:8000", Pod::next_ip());
        let mut origin = node(&["server/server.mjs"])
            .envs([("npm_config_protocol", "http"), ("npm_config_port", "8000")])
            .env("npm_config_pidfile", lab.file("origin.pid"))
            .spawn()
            .unwrap();
        eventually("the origin listens", || TcpStream::connect(&pod).is_ok());
        lab.flags(&[&format!("--backend=shop/web:80={pod}")]);
        lab.settings(json!({"allow-snippet-annotations": "true", "annotations-risk-level": "Critical", "http-snippet": ZONE}));
        let case = Case { configuration: SNIPPET.into(), ..Case::default() };
        apply(lab, "narthex.test", &case, "");
        lab.narthex();
        let settings = BTreeMap::from([("http-snippet".into(), ZONE.into())]);
        let _nginx = Nginx::start(&settings, [("nginx.test".into(), &case)].into_iter(), &pod, "");
        let dns = Dns::start();
        dns.set("nginx.test", nginx::ADDRESS);
        dns.set("narthex.test", NODE);

        let runs =
            ["nginx.test", "narthex.test"].map(|host| thread::spawn(move || passed_at(host)));
        let [theirs, ours] = runs.map(|run| run.join().unwrap());
        origin.kill().unwrap();
        origin.wait().unwrap();

        let kinds = json_of(&mut node(&["--input-type=module", "--eval", LIST_KINDS]));
        for kind in ["required", "optimal"] {
            let all = BTreeSet::from_iter(kinds.keys().filter(|id| kinds[*id] == kind).cloned());
            let [theirs, ours] = [&theirs, &ours].map(|passed| passed & &all);
            println!(
                "Of {} {kind} tests, nginx passes {} and narthex {}",
                all.len(),
                theirs.len(),
                ours.len()
            );
            assert!(theirs.len() > all.len() / 3);
            let lacking =
                theirs.difference(&ours).filter(|id| !LEFT_TO_NGINX.contains(&id.as_str()));
            assert_eq!(Vec::from_iter(lacking), [""; 0], "{kind}");
        }
    });
}

fn passed_at(host: &str) -> BTreeSet<String> {
    let mut client = node(&["cli.mjs"]);
    client.env("npm_config_base", format!("http://{host}")).env("npm_package_config_id", "");
    let results = json_of(&mut client).into_iter();
    results.filter(|(_, result)| *result == true).map(|(id, _)| id).collect()
}

fn node(arguments: &[&str]) -> Command {
    let mut command = Command::new("cache-tests-node");
    command.args(arguments);
    command
}

fn json_of(command: &mut Command) -> BTreeMap<String, Value> {
    serde_json::from_str(&output_of(command).unwrap()).unwrap()
}
