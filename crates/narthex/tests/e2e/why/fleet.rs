//! `narthex status`. Forwarding a port takes a kubelet, so that is tested on the real node.

use std::io::{BufRead, BufReader};
use std::process::Child;

use rustix::process::Signal;

use super::*;

const BOTH: [&str; 2] = ["--address=127.0.0.1:10246", "--address=127.0.0.1:10247"];

/// It takes HTTP on port 81.
fn second_replica(lab: &Lab) -> Narthex {
    lab.narthex();
    let second =
        lab.start("narthex-1", &["--http-port=81", "--https-port=444", "--status-port=10247"]);
    second.line_with("serving");
    second
}

fn status(arguments: &[&str]) -> Ran {
    run(["status"].into_iter().chain(BOTH).chain(arguments.iter().copied()), "")
}

/// A command that goes on until it is dropped.
struct Running(Child);

impl Running {
    fn status(arguments: &[&str]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_narthex"));
        command
            .arg("status")
            .args(BOTH)
            .args(arguments)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        Self(command.spawn().unwrap())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn what_one_replica_has_seen_is_in_the_status_of_all() {
    from_files(|lab| {
        let [pod] = lab.service("last");
        for number in 0..60 {
            lab.ingress(&["/ Prefix web"]).host(&format!("a{number}.test")).apply();
        }
        lab.ingress(&["/ Prefix last"])
            .host("z.test")
            .name("last")
            .annotations(&[("proxy-next-upstream", "off")])
            .apply();
        let second = second_replica(lab);
        let request = Request::new("/cart").host("z.test");
        (0..3).for_each(|_| assert_eq!(request.status(), 200));
        pod.kill();
        assert_eq!(request.port(81).header("X-Request-ID", "needle").status(), 502);
        second.line_with("BackendRefusedConnection");

        // The first replica would have this host on its second page.
        let first_pod =
            |all: &Value| all["routes"]["items"][0]["destinations"][0]["pods"][0].clone();
        becomes(4, || first_pod(&status(&["-ojson"]).json())["requests"].take());
        let all = status(&["-ojson"]).json();
        assert_eq!(all["routes"]["items"][0]["entrance"], "z.test");
        assert_eq!(first_pod(&all)["errorShare"], 0.25);
        assert_eq!(all["diagnoses"]["items"][0]["replicas"], json!(["127.0.0.1:10247"]));

        let story = status(&["needle"]);
        assert_eq!(story.status, 0);
        assert_has(
            &story.text,
            &[
                "2 of 2 answer",
                "502 backend_refused_connection GET z.test/cart",
                &format!("Tried {}:8080", pod.ip),
                "Ingress shop/last, Service last",
                "request needle, replica 127.0.0.1:10247",
            ],
        );
        assert_has(
            &status(&[]).text,
            &["seen by 127.0.0.1:10247", "z.test / of Ingress shop/last", "failing, 25% errors"],
        );

        second.signal(Signal::STOP);
        let frozen = status(&[]);
        second.signal(Signal::CONT);
        assert_has(
            &frozen.text,
            &["1 of 2 answer", "127.0.0.1:10247  does not answer: it said nothing"],
        );
        assert_eq!(frozen.status, 1);
    });
}

#[test]
fn failures_are_followed_as_they_happen_and_past_a_restart() {
    from_files(|lab| {
        lab.annotate(&[("allowlist-source-range", "192.0.2.0/24")]);
        let mut second = second_replica(lab);
        assert_eq!(lab.get("/before").status(), 403);
        let mut running = Running::status(&["--follow", "-ojson"]);
        let mut failures = BufReader::new(running.0.stdout.take().unwrap()).lines();
        let mut news = BufReader::new(running.0.stderr.take().unwrap()).lines();
        let mut next_path = || {
            serde_json::from_str::<Value>(&failures.next().unwrap().unwrap()).unwrap()["path"]
                .take()
        };
        let mut next_news = || news.next().unwrap().unwrap();
        assert_has(&next_news(), &["following"]);

        for (path, port) in [("/one", 80), ("/two", 81), ("/three", 81)] {
            assert_eq!(Request::new(path).port(port).status(), 403);
            assert_eq!(next_path(), path);
        }
        second.signal(Signal::KILL);
        second.wait();
        assert_has(&next_news(), &["127.0.0.1:10247 does not answer"]);
        let _second = second_replica(lab);
        assert_eq!(Request::new("/anew").port(81).status(), 403);
        assert_eq!(next_path(), "/anew");
        assert_has(&next_news(), &["127.0.0.1:10247 answers now"]);
    });
}

#[test]
fn the_page_of_all_replicas_shows_and_explains() {
    from_files(|lab| {
        lab.annotate(&[("proxy-body-size", "1k")]);
        let mut second = second_replica(lab);
        assert_eq!(Request::new("/big").port(81).method("POST").body([0; 2000]).status(), 413);
        let mut running = Running::status(&["--open", "--port=9000"]);
        let line =
            BufReader::new(running.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        assert_has(&line, &["http://127.0.0.1:9000/"]);

        let browser = Browser::start();
        browser.open("http://127.0.0.1:9000/");
        assert_has(&browser.texts("#summary")[0], &["2 replicas"]);
        assert_has(
            &browser.texts("#failures")[0],
            &["413 body_too_large", "proxy-body-size", ":10247"],
        );
        browser.submit("[name=url]", "http://shop.test/a");
        assert_has(&browser.texts(".way")[0], &["Ingress shop/main", "GET /a"]);
        browser.open("http://127.0.0.1:9000/");
        browser.submit("[name=url]", "://");
        assert_has(&browser.texts("#explain .bad")[0], &["is no URL"]);

        second.signal(Signal::KILL);
        second.wait();
        eventually("the page says so", || {
            browser.texts("#replicas")[0].contains("10247 does not answer")
        });
        assert_eq!(
            Request::new("/").address("127.0.0.1").port(9000).host("rebound.test").status(),
            421
        );
    });
}

#[test]
fn the_pods_of_one_installation_are_found_also_by_the_plugin() {
    in_cluster(|lab| {
        let kubeconfig = format!("--kubeconfig={}", lab.cluster().admin_kubeconfig().display());
        let status = |more: &[&str]| {
            run(["status", &kubeconfig].into_iter().chain(more.iter().copied()), "")
        };
        let none = status(&[]);
        assert_has(&none.text, &["no pod runs narthex"]);
        assert_eq!(none.status, 2);

        let pod = |name: &str, release: &str, image: &str| {
            let labels = json!({"app.kubernetes.io/instance": release});
            let containers = json!([{"name": "main", "image": image, "args": ["--v=1"]}]);
            lab.object(
                "v1",
                "Pod",
                name,
                json!({"metadata": {"labels": labels}, "spec": {"containers": containers}}),
            );
        };
        pod("edge/public-1", "public", "registry.test/narthex:1");
        pod("edge/old-1", "old", "registry.test/ingress-nginx/controller:v1.15.1");
        pod("shop/web-1", "web", "registry.test/web:1");
        let one = status(&[]);
        assert_has(&one.text, &["0 of 1 answer", "public-1  does not answer: its pod is pending"]);
        assert_eq!(one.status, 1);

        pod("edge/internal-1", "internal", "registry.test/narthex:1");
        let choice = "app.kubernetes.io/instance=internal";
        assert_has(&status(&[]).text, &["several installations", &format!("-n edge -l {choice}")]);

        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_narthex"), lab.file("kubectl-narthex"))
            .unwrap();
        let plugin = |arguments: &[&str]| {
            let path = format!("{}:{}", lab.file("").display(), std::env::var("PATH").unwrap());
            let output = Command::new("kubectl")
                .arg("narthex")
                .args(arguments)
                .env("PATH", path)
                .output()
                .unwrap();
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
        };
        assert_has(
            &plugin(&["status", &kubeconfig, "-l", choice]),
            &["0 of 1 answer", "internal-1"],
        );
        assert_has(&plugin(&[]), &["Usage: kubectl narthex <COMMAND>", "status"]);
    });
}
