//! Follows each page of `docs/guides` as a reader would, with kubectl, curl and a real API server.
//!
//! A `yaml` block is saved under the name in its first line. In a `console` block, each command
//! after `$ ` is run by bash. If the page shows no output, the command has to succeed. Otherwise it
//! is repeated until it prints that output, in which `...` stands for any part of a line.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, io, thread};

use bytes::Bytes;
use tempfile::TempDir;

use crate::lab::*;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// No kubelet runs, so `kubectl logs` is answered from the file that narthex writes to.
const PRELUDE: &str = r#"
    exec 2>&1
    kubectl() {
        if [ "$*" = "-n narthex logs deployment/narthex" ]; then cat "$LOG"; else command kubectl "$@"; fi
    }
"#;

/// Declares a test for each page, and lists the pages.
macro_rules! guides {
    ($($test:ident: $page:literal => $follow:expr,)*) => {
        const PAGES: &[&str] = &[$($page),*];
        $(
            #[test]
            fn $test() {
                $follow(&Guide::read($page));
            }
        )*
    };
}

guides! {
    authentication: "authentication.md" => follow_in_cluster,
    canaries: "canaries.md" => follow_in_cluster,
    grpc_and_websockets: "grpc-and-websockets.md" => follow_in_cluster,
    logs_and_tracing: "logs-and-tracing.md" => follow_with_collector,
    rate_limits: "rate-limits.md" => follow_in_cluster,
    routes: "routes.md" => follow_with_gateway_api,
    serve: "serve.md" => follow_without_cluster,
    tls: "tls.md" => follow_in_cluster,
}

#[test]
fn every_page_is_followed_and_linked() {
    let entries = fs::read_dir(format!("{ROOT}/docs/guides")).unwrap();
    let mut pages: BTreeSet<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    assert!(pages.remove("README.md"));
    assert_eq!(Vec::from_iter(pages), PAGES);

    let index = read("docs/guides/README.md");
    assert!(!index.contains("```"), "no test runs the examples of the index");
    for page in PAGES {
        assert!(index.contains(&format!("({page})")), "the index lacks {page}");
        assert!(read("README.md").contains(&format!("(docs/guides/{page})")), "{page}");
    }
}

#[test]
fn output_matches_only_where_dots_leave_room() {
    assert!(matches("a  ... c\nd", "a b b c\r\nd\n"));
    for other in ["a b c", "a b c\nd\ne", "a b c d\nd", "x a b c\nd", "a b\nc\nd"] {
        assert!(!matches("a ... c\nd", other), "{other:?}");
    }
}

fn follow_without_cluster(guide: &Guide) {
    from_files(|_| guide.follow(&Shell::new(), || {}));
}

fn follow_in_cluster(guide: &Guide) {
    in_cluster(|lab| follow_with_pods(guide, lab, &Dns::start()));
}

fn follow_with_gateway_api(guide: &Guide) {
    in_cluster(|lab| {
        lab.install_gateway_api(Crds::Standard);
        lab.allow_gateway_api();
        lab.config_map("default/sharing", json!({"share-address": "true"}));
        let parameters =
            json!({"group": "", "kind": "ConfigMap", "namespace": "default", "name": "sharing"});
        lab.apply(json!({
            "apiVersion": "gateway.networking.k8s.io/v1",
            "kind": "GatewayClass",
            "metadata": {"name": "narthex-shared"},
            "spec": {"controllerName": "narthex.io/gateway", "parametersRef": parameters},
        }));
        follow_with_pods(guide, lab, &Dns::start());
    });
}

fn follow_with_collector(guide: &Guide) {
    in_cluster(|lab| {
        let dns = Dns::start();
        let ip = Pod::next_ip();
        dns.set("collector.tracing.svc.cluster.local", &ip);
        let spans = collector(&ip, &[]);
        follow_with_pods(guide, lab, &dns);
        let span = loop {
            let span = spans.recv_timeout(Duration::from_secs(30)).unwrap();
            if !span.parent_span_id.is_empty() {
                break span;
            }
        };
        let trace: String = span.trace_id.iter().map(|byte| format!("{byte:02x}")).collect();
        assert!(guide.text.contains(&format!("traceparent: 00-{trace}-")), "{trace}");
        assert!(guide.text.contains(&format!("a span named `{}`", span.name)), "{}", span.name);
    });
}

/// Sets up what the index says that the guides assume.
fn follow_with_pods(guide: &Guide, lab: &Lab, dns: &Dns) {
    lab.object("v1", "Namespace", "/narthex", json!({}));
    // The collector takes one connection, and each worker would make its own.
    lab.config_map("narthex/narthex", json!({"worker-processes": "1"}));
    lab.flags(&["--configmap=narthex/narthex", "--publish-status-address=192.0.2.1"]);
    for object in guide.objects() {
        if object["kind"] == "Service" {
            start_pod(lab, dns, &object);
        }
        let rules = object["spec"]["rules"].as_array().into_iter().flatten();
        for host in rules.filter_map(|rule| rule["host"].as_str()) {
            dns.set(host, NODE);
        }
    }
    let mut shell = Shell::new();
    shell.variables.push(("KUBECONFIG", lab.cluster().admin_kubeconfig()));
    shell.variables.push(("LOG", lab.narthex().log_path().into()));
    guide.follow(&shell, || lab.catch_up());
}

/// Plays the application behind a Service, and the controller that lists its endpoints.
fn start_pod(lab: &Lab, dns: &Dns, service: &Value) {
    let name = service["metadata"]["name"].as_str().unwrap().to_owned();
    let port = service["spec"]["ports"][0]["targetPort"].as_u64().unwrap().try_into().unwrap();
    let ip = Pod::next_ip();
    dns.set(&format!("{name}.default.svc.cluster.local"), &ip);
    let slice = json!({
        "metadata": {"labels": {"kubernetes.io/service-name": name}},
        "addressType": "IPv4",
        "ports": [{"name": "", "port": port}],
        "endpoints": [{"addresses": [ip]}],
    });
    lab.object("discovery.k8s.io/v1", "EndpointSlice", &format!("default/{name}"), slice);
    match name.as_str() {
        "greeter" => start_grpc_server(&ip, port),
        "chat" => Pod::start_at(&name, &ip, port).on_request(accept_websocket),
        "auth" => Pod::start_at(&name, &ip, port).on_request(check_session),
        _ => Pod::start_at(&name, &ip, port).on_request(move |call| greet(call, &name)),
    }
}

fn greet(call: &mut Call, service: &str) -> io::Result<()> {
    let mut body = format!("Hello from {service}");
    if let Some(user) = call.head.header("X-Auth-Request-User") {
        body += &format!(", {user}");
    }
    if let Some(parent) = call.head.header("traceparent") {
        body += &format!("\ntraceparent: {parent}");
    }
    body.push('\n');
    call.write(format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.len()))?;
    if call.head.word(0) == "HEAD" { Ok(()) } else { call.write(body) }
}

fn check_session(call: &mut Call) -> io::Result<()> {
    match call.head.header("Cookie") {
        Some("session=ann") => call.reply(202, &["X-Auth-Request-User: ann"], ""),
        _ => call.reply(401, &[], ""),
    }
}

fn accept_websocket(call: &mut Call) -> io::Result<()> {
    let (Some("websocket"), Some(key)) =
        (call.head.header("Upgrade"), call.head.header("Sec-WebSocket-Key"))
    else {
        return call.reply(426, &[], "");
    };
    let accept = tungstenite::handshake::derive_accept_key(key.as_bytes());
    call.write(format!(
        "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
         Sec-WebSocket-Accept: {accept}\r\n\r\n"
    ))
}

/// It speaks only HTTP/2, and answers every call with an empty message and the status OK.
fn start_grpc_server(ip: &str, port: u16) {
    let listener = std::net::TcpListener::bind((ip, port)).unwrap();
    listener.set_nonblocking(true).unwrap();
    let serve = async |socket| {
        let mut connection = h2::server::handshake(socket).await?;
        while let Some(call) = connection.accept().await {
            let (mut request, mut respond) = call?;
            tokio::spawn(async move {
                while request.body_mut().data().await.is_some() {}
                let mut body = respond.send_response(http::Response::new(()), false)?;
                body.send_data(Bytes::from_static(&[0; 5]), false)?;
                let status = ("grpc-status".parse().unwrap(), 0.into());
                body.send_trailers(http::HeaderMap::from_iter([status]))
            });
        }
        Ok::<_, h2::Error>(())
    };
    thread::spawn(move || {
        block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(serve(socket));
            }
        })
    });
}

struct Guide {
    text: String,
    steps: Vec<Step>,
}

enum Step {
    Save { file: String, content: String },
    Run { command: String, output: String },
}

impl Guide {
    /// Fails if the page has an example that following it would not try.
    fn read(page: &str) -> Self {
        let text = read(&format!("docs/guides/{page}"));
        let mut steps = Vec::new();
        for block in text.split("```").skip(1).step_by(2) {
            match block.split_once('\n').unwrap() {
                ("yaml", content) => {
                    let first = content.lines().next().unwrap();
                    let file = first.strip_prefix("# ").expect("a manifest begins with its name");
                    steps.push(Step::Save { file: file.into(), content: content.into() });
                }
                ("console", session) => steps.extend(commands(session)),
                (language, _) => panic!("no test runs a block of {language:?}"),
            }
        }
        for (index, step) in steps.iter().enumerate() {
            if let Step::Save { file, .. } = step {
                let uses_it = |step: &Step| matches!(step, Step::Run { command, .. } if command.contains(file));
                assert!(steps[index..].iter().any(uses_it), "no command uses {file}");
            }
        }
        assert!(matches!(steps.last(), Some(Step::Run { .. })), "{page} has no command");
        Self { text, steps }
    }

    fn objects(&self) -> impl Iterator<Item = Value> {
        self.steps.iter().flat_map(|step| match step {
            Step::Save { content, .. } => serde_saphyr::from_multiple(content).unwrap(),
            Step::Run { .. } => Vec::new(),
        })
    }

    /// `catch_up` returns once narthex serves what the commands so far have changed.
    fn follow(&self, shell: &Shell, catch_up: impl Fn()) {
        for step in &self.steps {
            match step {
                Step::Save { file, content } => {
                    fs::write(shell.folder.path().join(file), content).unwrap();
                }
                Step::Run { command, output } if output.is_empty() => {
                    let (succeeded, printed) = shell.run(command);
                    assert!(succeeded, "$ {command}\n{printed}");
                    catch_up();
                }
                Step::Run { command, output } => {
                    eprintln!("$ {command}");
                    becomes(output.as_str(), || {
                        let (_, printed) = shell.run(command);
                        if matches(output, &printed) { output.clone() } else { printed }
                    });
                }
            }
        }
    }
}

fn commands(session: &str) -> Vec<Step> {
    let session = session.strip_prefix("$ ").expect("a session begins with a command");
    let step = |text: &str| {
        let lines = Vec::from_iter(text.lines());
        let last = lines.iter().position(|line| !line.ends_with('\\')).unwrap();
        Step::Run { command: lines[..=last].join("\n"), output: lines[last + 1..].join("\n") }
    };
    session.split("\n$ ").map(step).collect()
}

/// Compares line by line. The width of a gap does not count, as kubectl pads its columns.
fn matches(shown: &str, printed: &str) -> bool {
    let lines = |text: &str| {
        Vec::from_iter(text.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")))
    };
    let shown = lines(shown);
    let printed = lines(printed);
    shown.len() == printed.len()
        && shown.iter().zip(&printed).all(|(shown, printed)| matches_line(shown, printed))
}

fn matches_line(shown: &str, printed: &str) -> bool {
    let Some((start, rest)) = shown.split_once("...") else { return shown == printed };
    let Some(printed) = printed.strip_prefix(start) else { return false };
    (0..=printed.len()).filter_map(|at| printed.get(at..)).any(|tail| matches_line(rest, tail))
}

/// The reader's terminal. What it leaves running ends with the test's namespaces.
struct Shell {
    folder: TempDir,
    variables: Vec<(&'static str, PathBuf)>,
}

impl Shell {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let programs = Path::new(env!("CARGO_BIN_EXE_narthex")).parent().unwrap();
        let path = format!("{}:{}", programs.display(), env::var("PATH").unwrap());
        let variables = vec![("PATH", path.into()), ("HOME", folder.path().into())];
        Self { folder, variables }
    }

    /// Returns whether the command succeeded, and its standard output and error.
    fn run(&self, command: &str) -> (bool, String) {
        let output = Command::new("bash")
            .args(["-c", &format!("{PRELUDE}{command}")])
            .current_dir(&self.folder)
            .envs(self.variables.iter().cloned())
            .env("LC_ALL", "C")
            .output()
            .unwrap();
        (output.status.success(), String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

fn read(path: &str) -> String {
    fs::read_to_string(format!("{ROOT}/{path}")).unwrap()
}
