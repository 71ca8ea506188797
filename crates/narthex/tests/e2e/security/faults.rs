use std::thread::sleep;
use std::time::Duration;

use rustix::process::Signal;

use super::*;
use crate::faults::under_load;

/// Without what depends on a replica's own traffic.
fn routes(port: u16) -> Value {
    let page =
        Request::new("/api/status").address("127.0.0.1").port(port).host("localhost").try_send();
    let status: Value =
        page.ok().and_then(|page| serde_json::from_slice(&page.body).ok()).unwrap_or_default();
    let essence = |route: &Value| {
        json!([
            route["entrance"],
            route["path"],
            route["answer"],
            route["destinations"][0]["pods"][0]["address"]
        ])
    };
    status["routes"]["items"].as_array().into_iter().flatten().map(essence).collect()
}

#[test]
fn traffic_outlasts_the_api_servers_faults_and_then_the_routes_are_a_fresh_starts() {
    in_cluster(|lab| {
        let cluster = lab.cluster();
        lab.ingress(&["/ Prefix web"]).tls(&Certificate::new(HOST)).apply();
        lab.settings(json!({"keep-alive-requests": "1000000"}));
        let doomed = lab.ingress(&["/ Prefix old"]).host("old.test").apply();
        // A replica that serves no client, so that it can be stopped.
        let flags = |index: u16| {
            [
                format!("--http-port=8{index}"),
                format!("--https-port=45{index}"),
                format!("--healthz-port=1{index}"),
                format!("--status-port=2{index}"),
            ]
        };
        let replica = |index| {
            lab.start(&format!("narthex-{index}"), &flags(index).each_ref().map(String::as_str))
        };
        let sleeper = replica(1);
        sleeper.line_with("now the leader");

        under_load(&lab.get("/").https(), || {
            cluster.signal_api(Signal::STOP);
            sleep(Duration::from_secs(3));
            cluster.signal_api(Signal::CONT);

            // It misses a deletion, and the new server no longer has the version that it had seen.
            sleeper.signal(Signal::STOP);
            cluster.kill_api();
            cluster.start_api();
            cluster.delete(&doomed);
            lab.service::<1>("web");
            lab.ingress(&["/ Prefix new"]).host("new.test").apply();
            cluster.kill_api();
            cluster.start_api();
            sleeper.signal(Signal::CONT);
        });
        let fresh = replica(2);
        fresh.line_with("serving");
        eventually("it shows its routes", || routes(22).to_string().contains("new.test"));
        assert!(!routes(22).to_string().contains("old.test"));
        becomes([routes(22), routes(22)], || [routes(10246), routes(21)]);
    });
}

#[test]
fn traffic_outlasts_bad_pods_a_broken_certificate_and_the_leaders_death() {
    in_cluster(|lab| {
        lab.flags(&["--election-ttl=2s", "--publish-status-address=192.0.2.1"]);
        let [_well, closing, hanging] = lab.service("web");
        lab.settings(json!({"keep-alive-requests": "1000000"}));
        let certificate = Certificate::new(HOST);
        lab.tls_secret("tls", &certificate);
        lab.ingress(&["/ Prefix web"])
            .tls_secret("tls")
            .annotations(&[("proxy-read-timeout", "1")])
            .apply();
        let leader = lab.start(
            "narthex-1",
            &["--http-port=81", "--https-port=451", "--healthz-port=1", "--status-port=0"],
        );
        leader.line_with("now the leader");
        let request = lab.get("/").https();

        under_load(&request, || {
            for _ in 0..50 {
                closing.close_connections();
                sleep(Duration::from_millis(10));
            }
            closing.on_request(|_| Err(std::io::ErrorKind::Other.into()));
            hanging.on_request(|_| Ok(()));
            lab.object("v1", "Secret", "tls", json!({"type": "kubernetes.io/tls", "stringData": {"tls.crt": "broken", "tls.key": ""}}));
            leader.signal(Signal::KILL);
            lab.narthex().line_with("now the leader");
            lab.narthex().line_with("CertificateUnusable");
        });
        assert_eq!(request.connect().certificate, Some(certificate.der));
    });
}

#[test]
fn a_name_keeps_its_address_on_every_worker_until_it_is_denied() {
    from_files(|lab| {
        lab.settings(json!({"worker-processes": "4", "keep-alive-requests": "1000000"}));
        lab.ingress(&["/ Prefix far:8080"]).apply();
        let dns = Dns::start();
        // The search domains come before the first name, and after the second.
        for name in ["far.test", "a.b.c.d.far.test"] {
            keeps_its_address(lab, &dns, name);
        }
    });
}

fn keeps_its_address(lab: &Lab, dns: &Dns, name: &str) {
    dns.set(name, &Pod::start("far").ip);
    let spec = json!({"spec": {"type": "ExternalName", "externalName": name}});
    lab.object("v1", "Service", "far", spec);
    assert_eq!(lab.served(["/"]), ["far"]);
    dns.fail(name);
    under_load(&lab.get("/"), || drop(lab.narthex().line_with(&format!("cannot resolve {name}"))));
    dns.remove(name);
    becomes(503, || lab.get("/").status());
}
