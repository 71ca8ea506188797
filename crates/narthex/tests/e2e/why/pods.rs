//! What traffic and `check --probe` show of pods and of auth servers.

use std::io::Read;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::thread;

use super::*;

/// Puts a server of the test's own behind a Service.
fn serve(lab: &Lab, service: &str, answer: fn(std::net::TcpStream)) {
    let ip = Pod::next_ip();
    let listener = TcpListener::bind((&*ip, 8080)).unwrap();
    lab.service_of(service, &[&ip]);
    thread::spawn(move || {
        for socket in listener.incoming() {
            thread::spawn(move || answer(socket.unwrap()));
        }
    });
}

/// Like many servers of gRPC, it resets a stream that is no call.
fn grpc(socket: std::net::TcpStream) {
    socket.set_nonblocking(true).unwrap();
    block_on(async {
        let socket = tokio::net::TcpStream::from_std(socket).unwrap();
        let Ok(mut connection) = h2::server::handshake(socket).await else { return };
        while let Some(Ok((_, mut respond))) = connection.accept().await {
            respond.send_reset(h2::Reason::PROTOCOL_ERROR);
        }
    });
}

/// Like PHP, it hangs up on anything else, and says what it lacks on its standard error.
fn fastcgi(mut socket: std::net::TcpStream) {
    let record = |kind, text: &[u8]| [&[1, kind, 0, 1, 0, text.len() as u8, 0, 0], text].concat();
    let mut seen = Vec::new();
    while !seen.ends_with(&record(5, b"")) {
        let mut buffer = [0; 4096];
        let Ok(size @ 1..) = socket.read(&mut buffer) else { return };
        seen.extend(&buffer[..size]);
        if seen[0] != 1 {
            return;
        }
    }
    let records = [
        record(7, b"Primary script\nunknown"),
        record(6, b"Status: 404\r\n\r\n"),
        record(3, &[0; 8]),
    ];
    let _may_have_left = socket.write_all(&records.concat());
}

#[track_caller]
fn diagnosis(lab: &Lab, reason: &str, ingress: &str) -> String {
    lab.narthex().line_with(&format!("{reason} on Ingress shop/{ingress}:"))
}

#[test]
fn each_protocol_is_told_from_the_others_in_traffic_and_by_a_probe() {
    from_files(|lab| {
        serve(lab, "grpc", grpc);
        serve(lab, "php", fastcgi);
        lab.service::<1>("secure")[0].use_tls(Certificate::new("web").server_config("http/1.1"));
        let cases = [
            ("a", "grpc", "HTTP", "GRPC"),
            ("b", "grpc", "GRPCS", "GRPC"),
            ("c", "php", "HTTP", "FCGI"),
            ("d", "web", "GRPC", "HTTP"),
            ("e", "web", "FCGI", "HTTP"),
            ("f", "secure", "GRPC", "HTTPS"),
        ];
        for (name, service, given, _) in
            cases.into_iter().chain([("g", "grpc", "GRPC", ""), ("h", "php", "FCGI", "")])
        {
            let timeouts = [("proxy-read-timeout", "1"), ("proxy-connect-timeout", "1")];
            let ingress = lab.ingress(&[&format!("/{name} Prefix {service}")]).name(name);
            ingress.annotations(&[("backend-protocol", given)]).annotations(&timeouts).apply();
        }
        for (name, ..) in cases {
            assert!(lab.get(&format!("/{name}")).status() >= 400);
        }
        let probed = run_on(lab, &["check", "--probe", "-ojson"]).json();
        let findings = probed["findings"].as_array().unwrap().iter();
        let mismatches = findings.filter(|finding| finding["reason"] == "BackendProtocolMismatch");
        let fixes = Vec::from_iter(
            mismatches.map(|it| it["fix"].as_str().unwrap().rsplit(' ').next().unwrap()),
        );
        assert_eq!(fixes, cases.map(|(.., right)| right));
        for (name, _, _, right) in cases {
            let line = diagnosis(lab, "BackendProtocolMismatch", name);
            assert!(line.ends_with(&format!("backend-protocol: {right}.")), "{line}");
        }
    });
}

#[test]
fn what_a_fastcgi_application_writes_to_stderr_is_logged_with_its_request() {
    from_files(|lab| {
        serve(lab, "php", fastcgi);
        lab.ingress(&["/ Prefix php"]).annotations(&[("backend-protocol", "FCGI")]).apply();
        assert_eq!(lab.get("/index.php").status(), 404);
        let line = lab.narthex().line_with("detail=\"Primary script unknown\"");
        assert_has(&line, &["path=\"/index.php\"", "status=404"]);
    });
}

#[test]
fn the_pod_that_fails_most_requests_is_named_and_one_that_fails_a_few_is_not() {
    from_files(|lab| {
        let [sick, well] = lab.service("web");
        sick.on_request(|call| call.reply(500, &[], ""));
        let [rude, _] = lab.service("api");
        rude.on_request(|_| Err(std::io::ErrorKind::Other.into()));
        lab.service::<1>("flaky")[0].on_request(|call| {
            call.reply(if call.head.target().ends_with('0') { 500 } else { 200 }, &[], "")
        });
        for name in ["flaky", "web", "api"] {
            lab.ingress(&[&format!("/{name} Prefix {name}")]).name(name).apply();
        }
        for name in ["flaky", "web", "api"] {
            (0..40).for_each(|number| drop(lab.get(&format!("/{name}/{number}")).send()));
        }
        let line = diagnosis(lab, "PodFailing", "web");
        assert_has(&line, &[&format!("{}:8080", sick.ip), "such as 500"]);
        assert!(!line.contains(&format!("{}:", well.ip)), "{line}");
        assert_has(
            &diagnosis(lab, "PodFailing", "api"),
            &[&format!("{}:8080", rude.ip), "closing"],
        );
        assert_eq!(open(lab), ["PodFailing"; 2]);

        sick.on_request(|call| call.echo());
        (0..60).for_each(|_| assert_eq!(lab.get("/web").status(), 200));
        lab.narthex().line_with("PodFailing on Ingress shop/web is gone");
    });
}

#[test]
fn a_handshake_that_fails_says_how() {
    with_tools(|lab| {
        let pki = Pki::new();
        let authority = pki.self_signed("ca");
        lab.secret("trust", json!({"ca.crt": authority.pem}));
        lab.service::<1>("stranger")[0].use_tls(Certificate::new("web").server_config("http/1.1"));
        // All that it has in common with any client is the alert that says so.
        serve(lab, "device", |mut socket| {
            let _hello = socket.read(&mut [0; 4096]);
            let _may_have_left = socket.write_all(&[21, 3, 3, 0, 2, 2, 40]);
        });
        let verified = [
            ("proxy-ssl-secret", "shop/trust"),
            ("proxy-ssl-verify", "on"),
            ("proxy-ssl-name", "web"),
        ];
        for (name, more) in [("stranger", &verified[..]), ("device", &[])] {
            let ingress = lab
                .ingress(&[&format!("/ Prefix {name}")])
                .host(&format!("{name}.test"))
                .name(name);
            ingress.annotations(&[("backend-protocol", "HTTPS")]).annotations(more).apply();
            assert_eq!(lab.get("/").host(&format!("{name}.test")).status(), 502);
        }
        assert_has(
            &diagnosis(lab, "BackendTlsFailed", "stranger"),
            &["\"web\" is refused", "proxy-ssl-secret"],
        );
        assert_has(&diagnosis(lab, "BackendTlsFailed", "device"), &["shares no cipher", "ECDHE"]);
        becomes(2, || lab.narthex().log().matches("reason=\"backend_tls_failed\"").count());
        let probed = run_on(lab, &["check", "--probe", "-ojson"]).reasons();
        assert_eq!(probed.iter().filter(|reason| *reason == "BackendTlsFailed").count(), 2);
    });
}

#[test]
fn a_failing_auth_server_is_told_once_where_it_is_named_until_it_answers() {
    from_files(|lab| {
        let status = Arc::new(AtomicU16::new(404));
        let [server] = lab.service("auth");
        let answer = status.clone();
        server.on_request(move |call| call.reply(answer.load(Ordering::Relaxed), &[], ""));
        lab.settings(json!({"global-auth-url": format!("http://{}:8080/", server.ip)}));
        lab.ingress(&["/a Prefix web"]).apply();
        lab.ingress(&["/b Prefix web"]).apply();
        let dead = format!("http://{}:1/check?token=hunter1", server.ip);
        lab.ingress(&["/own Prefix web"]).name("own").annotations(&[("auth-url", &dead)]).apply();
        assert_eq!(lab.served(["/a", "/b", "/own"]), ["500"; 3]);
        let line = lab.narthex().line_with("AuthServerFailing on ConfigMap edge/settings");
        assert_has(&line, &["data[global-auth-url]", "answered 404"]);
        assert_has(&diagnosis(lab, "AuthServerFailing", "own"), &["/auth-url]", "refused"]);
        assert_eq!(open(lab), ["AuthServerFailing"; 2]);
        assert!(!lab.narthex().log().contains("hunter"));

        status.store(401, Ordering::Relaxed);
        assert_eq!(lab.get("/a").status(), 401);
        lab.narthex().line_with("AuthServerFailing on ConfigMap edge/settings is gone");
    });
}

#[test]
fn a_canary_is_blamed_for_its_own_pods_and_told_when_another_has_its_place() {
    from_files(|lab| {
        lab.annotate(&[]);
        lab.service::<1>("next")[0].kill();
        for (name, service) in [("first", "next"), ("second", "other")] {
            let ingress = lab.ingress(&[&format!("/ Prefix {service}")]).name(name);
            let created =
                if name == "first" { "2020-01-01T00:00:00Z" } else { "2021-01-01T00:00:00Z" };
            let ingress = ingress.set("/metadata/creationTimestamp", json!(created));
            ingress.annotations(&[("canary", "true"), ("canary-by-header", "x-next")]).apply();
        }
        assert_eq!(lab.get("/").header("X-Next", "always").status(), 502);
        assert_has(&diagnosis(lab, "BackendRefusedConnection", "first"), &["Service next"]);
        assert_has(
            &diagnosis(lab, "RouteConflict", "second"),
            &["Service next by Ingress shop/first"],
        );
        assert_has(
            &lab.narthex().line_with("reason=\"backend_refused"),
            &["ingress=\"shop/first\" service=\"next\""],
        );
        assert!(!lab.narthex().log().contains("on Ingress shop/main"));
    });
}

#[test]
fn a_diagnosis_whose_advice_changes_is_not_gone() {
    from_files(|lab| {
        lab.ingress(&["/ Prefix no-such"]).name("main").apply();
        diagnosis(lab, "ServiceNotFound", "main");
        lab.service::<1>("newcomer");
        eventually("the advice has it", || {
            lab.narthex()
                .log()
                .lines()
                .any(|line| line.contains("ServiceNotFound") && line.contains("newcomer"))
        });
        assert!(!lab.narthex().log().contains("is gone"));
        lab.service::<1>("no-such");
        lab.narthex().line_with("ServiceNotFound on Ingress shop/main is gone");
    });
}

#[test]
fn a_certificate_expires_soon_within_two_weeks_and_a_quarter_of_its_life() {
    from_files(|lab| {
        let cases =
            [("late", 80, 10), ("early", 60, 30), ("short-lived", 3, 3), ("short-and-late", 5, 1)];
        for (name, age, left) in cases {
            let host = format!("{name}.test");
            lab.ingress(&["/ Prefix web"])
                .host(&host)
                .name(name)
                .tls(&Certificate::aged(&host, age, left))
                .apply();
        }
        for name in ["late", "short-and-late"] {
            assert_has(
                &diagnosis(lab, "CertificateExpiresSoon", name),
                &["expires on", "Renew it"],
            );
        }
        assert_eq!(open(lab), ["CertificateExpiresSoon"; 2]);
    });
}
