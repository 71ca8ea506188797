//! Choosing pods, keeping connections to them, and trying again.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::thread::sleep;
use std::time::Duration;

use crate::lab::*;

#[test]
fn pods_take_turns_on_connections_that_are_kept() {
    from_files(|lab| {
        let pods = lab.service::<3>("web");
        lab.web(&[]);
        let request = lab.get("/");
        let mut connection = request.connect();
        (0..30).for_each(|_| assert_eq!(connection.send(&request).status, 200));
        assert_eq!(pods.map(|pod| (pod.requests().len(), pod.connections())), [(10, 1); 3]);
    });
}

#[test]
fn connections_to_pods_are_kept_within_their_limits() {
    from_files(|lab| {
        let [pod] = lab.service("web");
        lab.web(&[]);
        let mut connection = lab.get("/").connect();
        let mut opened_by_six = |settings| {
            lab.settings(settings);
            let request = lab.get("/");
            pod.close_connections();
            let before = pod.connections();
            (0..6).for_each(|_| assert_eq!(connection.send(&request).status, 200));
            pod.connections() - before
        };
        assert_eq!(opened_by_six(json!({"upstream-keepalive-requests": "2"})), 3);
        assert_eq!(opened_by_six(json!({"upstream-keepalive-connections": "0"})), 6);
        assert_eq!(opened_by_six(json!({"upstream-keepalive-time": "0s"})), 6);
    });
}

#[test]
fn without_pods_it_is_503_and_with_dead_ones_502() {
    from_files(|lab| {
        lab.service::<0>("empty");
        lab.service::<1>("dead")[0].kill();
        lab.ingress(&[
            "/a Prefix empty",
            "/b Prefix no-such",
            "/c Prefix dead",
            "/d Prefix dead:81",
        ])
        .apply();
        assert_eq!(lab.served(["/a", "/b", "/c", "/d"]), ["503", "503", "502", "503"]);
        let line = lab.narthex().line_with("backend_refused_connection");
        assert!(line.contains("10.244.0.1:8080") && line.contains("/c"), "{line}");
    });
}

#[test]
fn any_request_moves_on_from_a_pod_that_refuses_connections() {
    from_files(|lab| {
        lab.service::<2>("web")[0].kill();
        lab.web(&[("proxy-request-buffering", "off")]);
        for _ in 0..6 {
            assert_eq!(lab.get("/").body("whole").send().seen().body, b"whole");
        }
    });
}

#[test]
fn only_idempotent_requests_are_sent_again() {
    from_files(|lab| {
        let [pod] = lab.service("web");
        pod.on_request(|_| Err(ErrorKind::Other.into()));
        lab.ingress(&["/default Prefix web"]).apply();
        lab.ingress(&["/five Prefix web"])
            .annotations(&[("proxy-next-upstream-tries", "5")])
            .apply();
        lab.ingress(&["/off Prefix web"]).annotations(&[("proxy-next-upstream", "off")]).apply();
        lab.ingress(&["/any Prefix web"])
            .annotations(&[("proxy-next-upstream", "error non_idempotent")])
            .apply();
        lab.ingress(&["/streamed Prefix web"])
            .annotations(&[("proxy-request-buffering", "off")])
            .apply();
        let attempts = |method, target| {
            let before = pod.requests().len();
            assert_eq!(lab.get(target).body("x").method(method).status(), 502);
            pod.requests().len() - before
        };
        assert_eq!(
            ["PUT", "DELETE", "POST", "PATCH"].map(|method| attempts(method, "/default")),
            [3, 3, 1, 1]
        );
        assert_eq!(["/five", "/off", "/streamed"].map(|target| attempts("PUT", target)), [5, 1, 1]);
        assert_eq!(attempts("POST", "/any"), 3);
    });
}

#[test]
fn a_listed_status_is_tried_on_another_pod_with_the_whole_body() {
    from_files(|lab| {
        lab.service::<2>("web")[0].on_request(|call| call.reply(503, &[], ""));
        lab.web(&[("proxy-next-upstream", "http_503")]);
        let body: Vec<u8> = (0..900_000u32).map(|n| (n % 251) as u8).collect();
        for _ in 0..4 {
            assert!(lab.get("/").body(body.clone()).method("PUT").send().seen().body == body);
        }
    });
}

#[test]
fn a_kept_connection_that_closes_as_it_is_used_costs_no_attempt() {
    from_files(|lab| {
        let [pod] = lab.service("web");
        let watched = pod.clone();
        pod.on_request(move |call| match watched.requests().len() {
            2 => Err(ErrorKind::Other.into()),
            _ => call.echo(),
        });
        lab.web(&[("proxy-next-upstream-tries", "1")]);
        let request = lab.get("/");
        let mut connection = request.connect();
        assert_eq!([(); 2].map(|()| connection.send(&request).status), [200, 200]);
    });
}

#[test]
fn the_read_timeout_measures_gaps() {
    from_files(|lab| {
        let [pod] = lab.service("web");
        pod.on_request(|call| {
            if call.head.target() == "/stall" {
                sleep(Duration::from_secs(60));
            }
            call.write("HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\n")?;
            (0..6).try_for_each(|_| call.write("x").map(|()| sleep(Duration::from_millis(300))))
        });
        lab.web(&[("proxy-read-timeout", "1"), ("proxy-next-upstream-timeout", "1")]);
        assert_eq!(lab.get("/drip").send().text(), "xxxxxx");
        assert_eq!(lab.get("/stall").status(), 504);
        assert_eq!(pod.requests().len(), 2, "the deadline leaves no time for another attempt");
    });
}

#[test]
fn a_pod_that_does_not_read_or_shake_hands_times_out() {
    from_files(|lab| {
        let ip = Pod::next_ip();
        let _never_accepts = std::net::TcpListener::bind((&*ip, 8080)).unwrap();
        lab.service_of("web", &[&ip]);
        let once = [("proxy-next-upstream", "off"), ("proxy-body-size", "0")];
        lab.ingress(&["/send Prefix web"])
            .annotations(&once)
            .annotations(&[("proxy-send-timeout", "1")])
            .apply();
        let handshake = [("backend-protocol", "HTTPS"), ("proxy-connect-timeout", "1")];
        lab.ingress(&["/connect Prefix web"]).annotations(&once).annotations(&handshake).apply();
        assert_eq!(lab.get("/send").body(vec![0; 32 << 20]).status(), 504);
        assert_eq!(lab.get("/connect").status(), 504);
        lab.narthex().line_with("connecting timed out");
    });
}

#[test]
fn https_pods_are_reached_over_tls_and_plain_routes_never_share_their_connections() {
    from_files(|lab| {
        lab.service::<1>("web")[0]
            .use_tls(Certificate::new("other.test").server_config("http/1.1"));
        lab.ingress(&["/tls Prefix web"]).annotations(&[("backend-protocol", "https")]).apply();
        lab.ingress(&["/plain Prefix web"]).apply();
        let mut connection = lab.get("/").connect();
        assert_eq!(
            ["/tls", "/plain", "/tls"].map(|target| connection.send(&Request::new(target)).status),
            [200, 502, 200]
        );
    });
}

#[test]
fn an_external_name_follows_dns() {
    from_files(|lab| {
        let dns = Dns::start();
        let pods = lab.service::<2>("outside");
        let spec = json!({"type": "ExternalName", "externalName": "db.other", "ports": [{"port": 80, "targetPort": 8080}]});
        lab.object("v1", "Service", "alias", json!({"spec": spec}));
        lab.ingress(&["/ Prefix alias:80"]).apply();
        assert_eq!(lab.get("/").status(), 503);
        for pod in &pods {
            dns.set("db.other.svc.cluster.local", &pod.ip);
            eventually("the new address is used", || {
                lab.get("/").send().header("X-Pod") == Some(&pod.ip)
            });
        }
        assert_eq!(lab.get("/").send().seen().header("Host"), Some(HOST));

        let local = Pod::start_at("local", "127.0.0.1", 8080);
        dns.set("db.other.svc.cluster.local", &local.ip);
        becomes(503, || lab.get("/").status());
    });
}

#[test]
fn named_ports_ipv6_and_readiness_come_from_slices() {
    in_cluster(|lab| {
        let ports = json!([{"name": "admin", "port": 81}, {"name": "http", "port": 80, "targetPort": "app"}]);
        lab.object("v1", "Service", "web", json!({"spec": {"ports": ports}}));
        let pods =
            [("10.244.1.1", 3000, true), ("10.244.1.2", 3000, false), ("fd00::1", 4000, true)];
        for (index, (ip, port, ready)) in pods.into_iter().enumerate() {
            Pod::start_at("web", ip, port);
            let slice = json!({
                "metadata": {"labels": {"kubernetes.io/service-name": "web"}},
                "addressType": if ip.contains(':') { "IPv6" } else { "IPv4" },
                "ports": [{"name": "admin", "port": 81}, {"name": "http", "port": port}],
                "endpoints": [{"addresses": [ip], "conditions": {"ready": ready}}],
            });
            lab.object("discovery.k8s.io/v1", "EndpointSlice", &format!("web-{index}"), slice);
        }
        lab.ingress(&["/ Prefix web:http"]).apply();
        let reached: BTreeSet<_> = (0..20).map(|_| lab.get("/").send().pod()).collect();
        assert_eq!(Vec::from_iter(reached), ["10.244.1.1", "fd00::1"]);
        assert_eq!(
            lab.get("/").address("fd00::1").send().seen().header("X-Real-IP"),
            Some("fd00::1")
        );
    });
}
