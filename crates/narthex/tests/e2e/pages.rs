//! Requests that go to a second backend: error pages and mirrors.

use crate::lab::*;

#[test]
fn error_pages_come_from_the_default_backend() {
    from_files(|lab| {
        let [pod] = lab.service("web");
        pod.on_request(|call| call.reply(call.head.target()[1..].parse().unwrap(), &[], ""));
        lab.service::<1>("pages");
        let errors = [
            ("custom-http-errors", "404,413"),
            ("default-backend", "pages"),
            ("proxy-body-size", "1"),
        ];
        lab.annotate(&errors);
        assert_eq!(lab.served(["/404", "/500"]), ["pages", "web"]);
        let seen = lab.get("/404").header("Accept", "text/plain").send().seen();
        let names = ["X-Code", "X-Format", "X-Original-URI", "X-Ingress-Name", "X-Service-Name"];
        assert_eq!(
            names.map(|name| seen.header(name).unwrap()),
            ["404", "text/plain", "/404", "main", "web"]
        );

        lab.annotate(&[&errors[..], &[("disable-proxy-intercept-errors", "true")]].concat());
        assert_eq!(lab.served(["/404"]), ["web"]);
        assert_eq!(lab.get("/200").body("large").send().served(), "pages");

        lab.annotate(&[("default-backend", "pages")]);
        lab.endpoints("web", &[]);
        assert_eq!(lab.served(["/"]), ["pages"]);
    });
}

#[test]
fn the_settings_error_page_covers_a_refusing_ingress() {
    from_files(|lab| {
        lab.service::<1>("pages");
        lab.flags(&["--default-backend-service=shop/pages"]);
        lab.settings(json!({"custom-http-errors": "503"}));
        lab.web(&[("allowlist-source-range", "nobody")]);
        assert_eq!(lab.get("/").send().seen().header("X-Code"), Some("503"));
    });
}

#[test]
fn a_mirror_gets_a_copy_and_cannot_harm_the_original() {
    from_files(|lab| {
        let mirror = Pod::start("mirror");
        let target = format!("http://{}:8080$request_uri", mirror.ip);
        for (index, body, length) in [(0, "on", "4"), (1, "off", "0")] {
            lab.annotate(&[
                ("mirror-target", &target),
                ("mirror-host", "copy.test"),
                ("mirror-request-body", body),
            ]);
            assert_eq!(lab.get("/a?b").body("data").send().seen().body, b"data");
            becomes(index + 1, || mirror.requests().len());
            let copy = &mirror.requests()[index];
            assert_eq!((copy.target(), copy.header("Host")), ("/a?b", Some("copy.test")));
            assert_eq!(copy.header("Content-Length").unwrap_or("0"), length);
        }
        mirror.kill();
        assert_eq!(lab.served(["/"]), ["web"]);
    });
}
