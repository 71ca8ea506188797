//! The metrics, their reference, and the chart's dashboard and alerts in a real Prometheus.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::process::{Command, Stdio};

use crate::lab::*;

const FILES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/chart/files");

fn ask(target: &str) -> Value {
    let response =
        Request::new(&format!("/api/v1/{target}")).address("127.0.0.1").port(9090).try_send();
    response
        .ok()
        .and_then(|response| serde_json::from_slice(&response.body).ok())
        .unwrap_or_default()
}

/// Those that fire, or only wait to.
fn alerts() -> BTreeSet<String> {
    let all = ask("alerts")["data"]["alerts"].take();
    let name = |alert: &Value| {
        let summary = alert["annotations"]["summary"].as_str().unwrap();
        assert!(
            !summary.contains("<error") && !summary.contains("  ") && !summary.contains(" /"),
            "{alert}"
        );
        alert["labels"]["alertname"].as_str().unwrap().into()
    };
    all.as_array().into_iter().flatten().map(name).collect()
}

#[test]
fn every_panel_has_data_and_every_alert_waits_for_its_cause() {
    in_cluster(|lab| {
        lab.flags(&["--enable-metrics", "--publish-status-address=192.0.2.1", "--election-ttl=2s"]);
        let targets = json!([{"targets": [format!("{NODE}:10254")]}]);
        let config = json!({
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": [format!("{FILES}/alerts.yaml")],
            "scrape_configs": [{"job_name": "narthex", "static_configs": targets}],
        });
        std::fs::write(lab.file("prometheus.yml"), config.to_string()).unwrap();
        lab.ingress(&["/ Prefix web"]).tls(&Certificate::new(HOST)).apply();
        lab.narthex().line_with("now the leader");
        let mut prometheus = Command::new("prometheus");
        prometheus.args([
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            "--web.listen-address=127.0.0.1:9090",
        ]);
        let mut prometheus =
            prometheus.current_dir(lab.file("")).stderr(Stdio::null()).spawn().unwrap();
        let has_data = |query: &str| {
            let query = query
                .replace("$namespace", ".*")
                .replace("$ingress", ".*")
                .replace("$__rate_interval", "1m");
            let answer = ask(&format!(
                "query?query={}",
                String::from_iter(form_urlencoded::byte_serialize(query.as_bytes()))
            ));
            let series = answer["data"]["result"].as_array().cloned().unwrap_or_default();
            series.iter().any(|series| series["value"][1] != "NaN")
        };
        eventually("the rules have seen healthy traffic", || {
            lab.get("/").https().status() == 200
                && has_data("count_over_time(nginx_ingress_controller_requests[1m]) > 4")
        });
        assert_eq!(alerts(), [].into());

        lab.ingress(&["/ Prefix no-such"])
            .host("old.test")
            .tls(&Certificate::until("old.test", 2020))
            .apply();
        let failing = lab.get("/").https().host("old.test");
        lab.settings(json!({"block-cidrs": "nonsense"}));
        let mut seen = BTreeSet::new();
        let mut watch = |count| {
            eventually("the alerts are raised", || {
                assert_eq!(failing.status(), 503);
                seen.extend(alerts());
                seen.len() >= count
            })
        };
        watch(4);
        let dashboard: Value = serde_json::from_str(
            &std::fs::read_to_string(format!("{FILES}/dashboard.json")).unwrap(),
        )
        .unwrap();
        for target in dashboard["panels"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|panel| panel["targets"].as_array().unwrap())
        {
            eventually(&target.to_string(), || has_data(target["expr"].as_str().unwrap()));
        }
        lab.cluster().kill_api();
        watch(5);
        let rules = ask("rules")["data"]["groups"][0]["rules"].take();
        assert_eq!(
            seen,
            rules
                .as_array()
                .unwrap()
                .iter()
                .map(|rule| rule["name"].as_str().unwrap().into())
                .collect()
        );
        prometheus.kill().unwrap();
        prometheus.wait().unwrap();
    });
}

/// The lines of one series, without its name.
fn samples(series: &str) -> Vec<String> {
    let response = Request::new("/metrics").port(10254).send();
    let name = format!("nginx_ingress_controller_{series}{{");
    response.text().lines().filter_map(|line| line.strip_prefix(&name)).map(Into::into).collect()
}

#[test]
fn the_certificates_of_load_balancers_have_an_expiry() {
    in_cluster(|lab| {
        lab.cluster().allow_alb();
        lab.flags(&["--enable-metrics", "--lb-address-pool=10.241.0.0/24"]);
        let ports = [("listen-ports", r#"[{"HTTPS": 443}, {"HTTPS": 8443}]"#)];
        for host in ["a.test", "b.test"] {
            lab.alb(&["/ Prefix web"], &ports)
                .host(host)
                .tls(&Certificate::until(host, 2100))
                .apply();
        }
        lab.narthex();
        becomes(2, || samples("ssl_expire_time_seconds").len());
        for (sample, host) in samples("ssl_expire_time_seconds").iter().zip(["a.test", "b.test"]) {
            assert!(sample.contains(&format!("host=\"{host}\"")), "{sample}");
            assert!(sample.ends_with(" 4102444800"), "{sample}");
        }
    });
}

#[test]
fn only_what_reloads_nginx_counts_as_a_reload() {
    in_cluster(|lab| {
        lab.flags(&["--enable-metrics"]);
        let reloads =
            || ["success", "config_last_reload_successful_timestamp_seconds"].map(samples);
        lab.ingress(&["/ Prefix web"]).tls_secret("late").apply();
        // Asking the lab for it again would apply another Ingress.
        let request = lab.get("/").https();
        let before = reloads();

        let certificate = Certificate::new(HOST);
        lab.tls_secret("late", &certificate);
        becomes(Some(certificate.der), || request.send().certificate);
        let pod = Pod::start("web");
        lab.endpoints("web", &[&pod.ip]);
        becomes(pod.ip, || request.send().pod());
        assert_eq!(reloads(), before);

        lab.settings(json!({"proxy-body-size": "2m"}));
        eventually("a reload is counted", || reloads()[0] != before[0]);
    });
}

#[test]
fn a_large_scrape_is_the_same_whether_it_is_compressed_or_not() {
    in_cluster(|lab| {
        lab.flags(&["--enable-metrics"]);
        let paths = Vec::from_iter((0..40).map(|number| format!("/{number} Prefix web")));
        lab.ingress(&Vec::from_iter(paths.iter().map(String::as_str))).apply();
        (0..40).for_each(|number| assert_eq!(lab.get(&format!("/{number}")).status(), 200));
        let buckets = |text: &str| {
            let lines = text.lines().filter(|line| line.contains("_bucket{"));
            BTreeSet::from_iter(lines.map(str::to_owned))
        };
        let scrape = || Request::new("/metrics").port(10254);
        eventually("all are counted", || scrape().send().text().contains("path=\"/39\""));

        let plain = scrape().send();
        assert!(plain.body.len() > 500_000 && plain.header("content-encoding").is_none());
        let compressed = scrape().header("Accept-Encoding", "gzip").send();
        assert_eq!(compressed.header("content-encoding"), Some("gzip"));
        let mut text = String::new();
        flate2::read::GzDecoder::new(&compressed.body[..]).read_to_string(&mut text).unwrap();
        assert!(buckets(&text) == buckets(plain.text()));
    });
}

/// The type and the label names of each series.
type Catalogue = BTreeMap<String, (String, BTreeSet<String>)>;

fn documented() -> Catalogue {
    let page = include_str!("../../../../docs/reference/metrics.md");
    let mut shared = BTreeMap::<&str, BTreeSet<String>>::new();
    let mut catalogue = Catalogue::new();
    for row in page.lines().filter(|line| line.starts_with("| `") || line.starts_with("| *")) {
        let cells = Vec::from_iter(row.split('|').skip(1).map(str::trim));
        let labels = |cell: &str| {
            let mut names = BTreeSet::new();
            for word in cell.split(", ").filter(|word| !word.is_empty()) {
                match shared.get(word) {
                    Some(group) => names.extend(group.clone()),
                    None => names.extend([word.trim_matches('`').to_owned()]),
                }
            }
            names
        };
        if cells[0].starts_with('*') {
            shared.insert(cells[0], labels(cells[1]));
        } else {
            assert!(!cells[3].is_empty(), "{row} has no meaning");
            let entry = (cells[1].to_owned(), labels(cells[2]));
            assert_eq!(catalogue.insert(cells[0].trim_matches('`').into(), entry), None, "{row}");
        }
    }
    catalogue
}

/// `None` until every series has a sample to show its labels.
fn scraped() -> Option<Catalogue> {
    let response = Request::new("/metrics").port(10254).send();
    let mut catalogue = Catalogue::new();
    for family in response.text().split("# TYPE ").skip(1) {
        let mut lines = family.lines().filter(|line| !line.starts_with('#')).peekable();
        let (name, kind) = lines.next().unwrap().split_once(' ').unwrap();
        lines.peek()?;
        let mut labels = BTreeSet::new();
        for sample in lines {
            let pairs = sample.split_once('{').unwrap().1.split("\",");
            labels.extend(pairs.filter_map(|pair| Some(pair.split_once("=\"")?.0.to_owned())));
        }
        labels.remove("le");
        catalogue.insert(name.into(), (kind.into(), labels));
    }
    Some(catalogue)
}

#[test]
fn the_reference_lists_exactly_the_series_of_a_scrape() {
    in_cluster(|lab| {
        let rules = "SecRuleEngine DetectionOnly\nSecRule REQUEST_URI \"@streq /lost\" \"id:1,phase:1,deny,log\"";
        lab.settings(json!({"enable-modsecurity": "true", "modsecurity-snippet": rules}));
        let ingress = lab.ingress(&["/ Prefix web", "/lost Prefix no-such"]);
        let ingress = ingress.tls(&Certificate::new(HOST)).apply();
        assert_eq!(lab.get("/lost").https().status(), 503);
        let mut own = documented();
        own.retain(|name, _| name.starts_with("narthex_"));
        becomes(Some(own), scraped);

        let certificate = Certificate::new(HOST);
        std::fs::write(lab.file("webhook.crt"), &certificate.pem).unwrap();
        std::fs::write(lab.file("webhook.key"), &certificate.key_pem).unwrap();
        lab.flags(&[
            "--enable-metrics",
            "--validating-webhook=:8443",
            &format!("--validating-webhook-certificate={}", lab.file("webhook.crt").display()),
            &format!("--validating-webhook-key={}", lab.file("webhook.key").display()),
        ]);
        let review = json!({
            "apiVersion": "admission.k8s.io/v1",
            "kind": "AdmissionReview",
            "request": {
                "uid": "1",
                "kind": {"group": "networking.k8s.io", "version": "v1", "kind": "Ingress"},
                "resource": {"group": "networking.k8s.io", "version": "v1", "resource": "ingresses"},
                "operation": "CREATE",
                "userInfo": {},
                "object": ingress,
            },
        });
        let webhook = lab.get("/networking/v1/ingresses").https().port(8443);
        assert_eq!(webhook.body(review.to_string()).status(), 200);
        assert_eq!(lab.get("/").https().status(), 200);
        assert_eq!(lab.get("/lost").https().status(), 503);
        becomes(Some(documented()), scraped);
    });
}
