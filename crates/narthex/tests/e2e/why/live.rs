//! Diagnoses that only traffic shows, and where diagnoses go.

use std::thread::sleep;
use std::time::Duration;

use super::*;

const PUBLISH: &str = "--publish-status-address=192.0.2.1";

#[test]
fn one_failed_request_reaches_the_event_the_log_and_the_metric_until_it_is_mended() {
    in_cluster(|lab| {
        lab.flags(&[PUBLISH]);
        let [pod] = lab.service("web");
        pod.kill();
        let ingress = lab.annotate(&[]);
        let healthy = lab.ingress(&["/fine Prefix fine"]).apply();
        lab.service::<1>("later")[0].kill();
        let later = lab.ingress(&["/later Prefix later"]).apply();
        assert_eq!(lab.served(["/", "/fine"]), ["502", "fine"]);
        let address = format!("{}:8080", pod.ip);
        assert_has(
            &lab.cluster().warning(&ingress, "BackendRefusedConnection"),
            &[&address, "targetPort"],
        );
        assert_has(
            &lab.narthex().line_with("BackendRefusedConnection on Ingress shop/main"),
            &[&address],
        );
        let series = r#"narthex_diagnoses{reason="BackendRefusedConnection",kind="Ingress",namespace="shop",name="main"} 1"#;
        let is_counted = || lab.get("/metrics").port(10254).send().text().contains(series);
        eventually("the metric has it", is_counted);

        (0..50).for_each(|_| assert_eq!(lab.get("/").status(), 502));
        // The Event for a later failure shows that those have been handled.
        assert_eq!(lab.get("/later").status(), 502);
        lab.cluster().warning(&later, "BackendRefusedConnection");
        assert_eq!(lab.cluster().warnings(&ingress).len(), 1);
        assert_eq!(lab.cluster().warnings(&healthy), [""; 0]);

        lab.service::<1>("web");
        becomes(false, is_counted);
        lab.narthex().line_with("BackendRefusedConnection on Ingress shop/main is gone");
    });
}

#[test]
fn a_replica_that_does_not_lead_reports_what_it_sees() {
    in_cluster(|lab| {
        lab.flags(&[PUBLISH]);
        lab.service::<1>("web")[0].kill();
        let ingress = lab.web(&[]);
        lab.narthex().line_with("now the leader");
        let second = lab.start(
            "narthex-1",
            &["--http-port=81", "--https-port=444", "--healthz-port=10255", "--status-port=0"],
        );
        second.line_with("serving");
        assert_eq!(Request::new("/").port(81).status(), 502);
        lab.cluster().warning(&ingress, "BackendRefusedConnection");
        assert!(
            !second.log().contains("now the leader")
                && !lab.narthex().log().contains("BackendRefused")
        );
    });
}

#[test]
fn a_tls_pod_is_confirmed_by_few_handshakes_and_the_diagnosis_ends_with_the_annotation() {
    from_files(|lab| {
        let [pod] = lab.service("web");
        pod.use_tls(Certificate::new("web").server_config("http/1.1"));
        lab.annotate(&[("proxy-next-upstream", "off")]);
        (0..20).for_each(|_| assert_eq!(lab.get("/").status(), 502));
        becomes(["BackendProtocolMismatch"], || open(lab));
        assert_has(
            &lab.narthex().line_with("BackendProtocolMismatch"),
            &["speaks TLS", "backend-protocol: HTTPS"],
        );
        assert!(pod.connections() <= 20 + 3, "{}", pod.connections());

        lab.annotate(&[("backend-protocol", "HTTPS")]);
        assert_eq!(lab.get("/").status(), 200);
        becomes([""; 0], || open(lab));
    });
}

#[test]
fn a_pod_that_hangs_up_or_has_a_404_of_its_own_is_not_misjudged() {
    from_files(|lab| {
        lab.service::<1>("rude")[0].on_request(|_| Err(std::io::ErrorKind::Other.into()));
        lab.service::<1>("api")[0].on_request(|call| {
            call.reply(if call.head.target() == "/api/x" { 404 } else { 200 }, &[], "")
        });
        lab.service::<1>("void")[0].on_request(|call| call.reply(404, &[], ""));
        lab.service::<1>("blue")[0].serve_only_root();
        lab.ingress(&[
            "/rude Prefix rude",
            "/api Prefix api",
            "/void Prefix void",
            "/blue Prefix blue",
        ])
        .apply();
        lab.service::<1>("later")[0].kill();
        lab.ingress(&["/later Prefix later"]).apply();
        assert_eq!(
            ["/rude", "/api/x", "/void", "/blue"].map(|target| lab.get(target).status()),
            [502, 404, 404, 404]
        );
        let line = lab.narthex().line_with("BackendPathNotFound");
        assert_has(&line, &["path: /blue(/|$)(.*)", "rewrite-target: /$2"]);
        // The four pods were examined together. A later failure is noted in a later round.
        assert_eq!(lab.get("/later").status(), 502);
        lab.narthex().line_with("BackendRefusedConnection");
        becomes(["BackendPathNotFound", "BackendRefusedConnection"], || {
            let mut reasons = open(lab);
            reasons.sort();
            reasons
        });
    });
}

#[test]
fn a_timeout_clears_once_the_pod_answers_again() {
    from_files(|lab| {
        let [pod] = lab.service("web");
        pod.on_request(|call| {
            sleep(Duration::from_secs(if call.head.target() == "/slow" { 3 } else { 0 }));
            call.echo()
        });
        lab.annotate(&[("proxy-read-timeout", "1"), ("proxy-next-upstream", "off")]);
        assert_eq!(lab.get("/slow").status(), 504);
        assert_has(
            &lab.narthex().line_with("BackendTimeout"),
            &[&format!("{}:8080", pod.ip), "proxy-read-timeout"],
        );
        eventually("it is gone", || lab.get("/").status() == 200 && open(lab).is_empty());
    });
}

#[test]
fn a_peer_that_disagrees_about_the_proxy_protocol_is_named_on_the_controllers_pod() {
    in_cluster(|lab| {
        lab.flags(&[PUBLISH]);
        let own = lab.object(
            "v1",
            "Pod",
            "edge/narthex-0",
            json!({"spec": {"containers": [{"name": "a", "image": "a"}]}}),
        );
        lab.web(&[]);
        let _refused = lab.get("/").preamble("PROXY TCP4 192.0.2.9 192.0.2.1 1 80\r\n").try_send();
        assert_has(
            &lab.cluster().warning(&own, "ProxyProtocolMismatch"),
            &[CLIENT, "use-proxy-protocol: \"true\""],
        );

        let request = lab.get("/");
        lab.settings(json!({"use-proxy-protocol": "true"}));
        eventually("a header is demanded", || request.try_send().is_err());
        eventually("that is told too", || {
            let _refused = request.try_send();
            lab.cluster().warnings(&own).iter().any(|text| text.contains("without the header"))
        });
    });
}

#[test]
fn an_ingress_without_a_class_and_an_expired_certificate_are_told() {
    in_cluster(|lab| {
        lab.flags(&[PUBLISH]);
        let classless = || {
            lab.ingress(&["/ Prefix web"])
                .host("other.test")
                .set("/spec/ingressClassName", Value::Null)
        };
        let anothers = classless().annotations(&[("kubernetes.io/ingress.class", "gce")]).apply();
        let orphan = classless().apply();
        let expired = lab.ingress(&["/ Prefix web"]).tls(&Certificate::until(HOST, 2020)).apply();
        lab.narthex();
        assert_has(&lab.cluster().warning(&orphan, "NoIngressClass"), &["nginx"]);
        assert_has(&lab.cluster().warning(&expired, "CertificateExpired"), &["2020-01-01"]);
        assert_eq!(lab.cluster().warnings(&anothers), [""; 0]);
    });
}
