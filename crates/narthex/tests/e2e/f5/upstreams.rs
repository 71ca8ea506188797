//! Which pod gets a request, and how it is spoken to.

use std::sync::mpsc;
use std::sync::{Arc, Mutex};

use super::*;
use crate::http2::assert_grpc_passes;

#[test]
fn one_failure_sets_a_pod_aside_unless_that_is_turned_off() {
    from_files(|lab| {
        serve_f5(lab, &[]);
        let [well, failing] = lab.service("web");
        failing.on_request(|call| call.reply(502, &[], ""));
        for (max_fails, is_set_aside) in [("1", true), ("0", false)] {
            let annotations = [
                ("max-fails", max_fails),
                ("fail-timeout", "10m"),
                ("lb-method", "round_robin"),
                ("proxy-next-upstream", "error http_502"),
            ];
            ingress(lab, &["/ Prefix web"], &annotations).name("main").apply();
            let earlier = failing.request_count();
            assert_eq!(lab.get("/").pods(), ips([&well]));
            assert_eq!(failing.request_count() - earlier == 1, is_set_aside);
        }
    });
}

#[test]
fn a_busy_pod_is_passed_over_and_a_full_one_gets_nothing() {
    from_files(|lab| {
        serve_f5(lab, &[]);
        let pods = lab.service::<2>("web");
        let (release, released) = mpsc::channel::<()>();
        let released = Arc::new(Mutex::new(released));
        for pod in &pods {
            let released = released.clone();
            pod.on_request(move |call| {
                if call.head.target() == "/slow" {
                    let _dropped = released.lock().unwrap().recv();
                }
                call.echo()
            });
        }
        let held =
            || pods.iter().flat_map(Pod::requests).filter(|it| it.target() == "/slow").count();
        ingress(lab, &["/ Prefix web"], &[("max-conns", "1")]).apply();
        let mut first = lab.get("/slow").begin();
        becomes(1, held);
        assert_eq!(lab.get("/").pods().len(), 1);
        let mut second = lab.get("/slow").begin();
        becomes(2, held);
        assert_eq!(lab.get("/").status(), 502);
        lab.narthex().line_with("max-conns of 1");
        drop(release);
        assert_ne!(first.response().pod(), second.response().pod());
        becomes(2, || lab.get("/").pods().len());
    });
}

#[test]
fn a_cookie_keeps_a_client_on_its_pod() {
    from_files(|lab| {
        serve_f5(lab, &[]);
        lab.service::<3>("web");
        let assert_sticks = || {
            let first = lab.get("/").send();
            let line = first.header("Set-Cookie").unwrap();
            assert!(line.contains("Expires=") && line.contains("path=/"), "{line}");
            let again = lab.get("/").header("Cookie", first.cookie("pod").unwrap());
            assert_eq!(again.pods(), [first.pod()].into());
            // nginx's cookie is the MD5 digest of the pod's address and port, here of 10.244.0.2:8080.
            let of_nginx = lab.get("/").header("Cookie", "pod=685f5cc738c38acdea7065701f6aa578");
            assert_eq!(of_nginx.pods(), ["10.244.0.2".into()].into());
        };
        let cookie = ("nginx.com/sticky-cookie-services", "serviceName=web pod expires=1h path=/");
        let ingress = ingress(lab, &["/ Prefix web"], &[cookie]).apply();
        assert_sticks();
        lab.delete(&ingress);
        virtual_server(lab, "", "sessionCookie: {enable: true, name: pod, expires: 1h, path: /}");
        assert_sticks();
    });
}

#[test]
fn a_pod_that_fails_its_check_gets_no_requests() {
    from_files(|lab| {
        serve_f5(lab, &[]);
        let [well, ill] = lab.service("web");
        well.answer_checks(404);
        ill.answer_checks(500);
        let check = "healthCheck: {enable: true, path: /ready, interval: 1s, statusMatch: '! 500'}";
        virtual_server(lab, "", check);
        becomes(ips([&well]), || lab.get("/").pods());
        assert_eq!(ill.checks()[0].target(), "/ready");
        ill.answer_checks(200);
        becomes(ips([&well, &ill]), || lab.get("/").pods());
    });
}

#[test]
fn splits_share_the_requests_by_their_weights() {
    from_files(|lab| {
        serve_f5(lab, &[]);
        let split =
            |weight| format!("{{weight: {weight}, action: {{return: {{body: '{weight}'}}}}}}");
        let splits = [10, 30, 0, 60].map(split).join(", ");
        let spec = format!("{{host: {HOST}, routes: [{{path: /, splits: [{splits}]}}]}}");
        resource(lab, "VirtualServer", "main", &spec);
        let request = lab.get("/");
        let mut connection = request.connect();
        let bodies = Vec::from_iter((0..900).map(|_| connection.send(&request).text().to_owned()));
        for weight in [10, 30, 60] {
            let count = bodies.iter().filter(|body| **body == weight.to_string()).count();
            assert!(count.abs_diff(weight * 9) < 80, "{count} for {weight}");
        }
        assert!(!bodies.contains(&"0".into()));
    });
}

#[test]
fn an_external_name_is_resolved() {
    from_files(|lab| {
        serve_f5(lab, &[]);
        let outside = Pod::start("outside");
        Dns::start().set("outside.test", &outside.ip);
        let spec = json!({"type": "ExternalName", "externalName": "outside.test"});
        lab.object("v1", "Service", "outside", json!({"spec": spec}));
        ingress(lab, &["/ Prefix outside:8080"], &[]).apply();
        becomes(["outside"], || lab.served(["/"]));
    });
}

#[test]
fn the_default_backend_draws_the_pages_of_errors() {
    from_files(|lab| {
        serve_f5(lab, &[]);
        lab.service::<1>("web")[0].serve_only_root();
        let paths = ["/a Prefix web", "/b Prefix no-pods"];
        let ingress = ingress(lab, &paths, &[("custom-http-errors", "4xx,502")]);
        ingress.set("/spec/defaultBackend", lab.backend("pages")).apply();
        for (path, status) in [("/a", 404), ("/b", 502)] {
            let response = lab.get(path).send();
            assert_eq!((response.status, response.service()), (status, Some("pages")));
            assert_eq!(response.seen().header("Host"), Some(HOST));
        }
    });
}

#[test]
fn grpc_streams_both_ways() {
    from_files(|lab| {
        serve_f5(lab, &[]);
        lab.config_map("edge/f5", json!({"http2": "true"}));
        let ip = Pod::next_ip();
        lab.service_of("web", &[&ip]);
        let ingress = ingress(lab, &["/ Prefix web"], &[("grpc-services", "web")]);
        ingress.tls(&Certificate::new(HOST)).apply();
        lab.narthex();
        assert_grpc_passes(ip, None);
    });
}
