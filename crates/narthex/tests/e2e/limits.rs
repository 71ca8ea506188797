//! Limits on each client's requests.

use std::sync::{Arc, Barrier};

use crate::lab::*;

#[test]
fn a_burst_is_let_through_and_the_rest_is_refused() {
    from_files(|lab| {
        lab.settings(json!({"limit-req-status-code": "429"}));
        lab.annotate(&[("limit-rpm", "1"), ("limit-burst-multiplier", "2")]);
        assert_eq!(lab.served(["/"; 4]), ["web", "web", "web", "429"]);
        assert_eq!(lab.get("/").from("10.243.0.1").status(), 200);

        for name in ["limit-allowlist", "limit-whitelist"] {
            lab.annotate(&[("limit-rpm", "1"), ("limit-burst-multiplier", "2"), (name, CLIENT)]);
            assert_eq!(lab.served(["/"; 4]), ["web"; 4]);
        }

        lab.annotate(&[("limit-rps", "1")]);
        eventually("the burst is spent", || lab.get("/").status() == 429);
        eventually("the rate allows another", || lab.get("/").status() == 200);
    });
}

#[test]
fn requests_in_flight_are_counted_until_they_end() {
    from_files(|lab| {
        let [pod] = lab.service("web");
        let release = Arc::new(Barrier::new(2));
        let held = release.clone();
        pod.on_request(move |call| {
            if call.head.target() == "/slow" {
                held.wait();
            }
            call.echo()
        });
        lab.web(&[("limit-connections", "1")]);
        let mut slow = lab.get("/slow").begin();
        becomes(1, || pod.requests().len());
        assert_eq!([CLIENT, "10.243.0.1"].map(|ip| lab.get("/").from(ip).status()), [503, 200]);
        release.wait();
        assert_eq!(slow.response().status, 200);
        eventually("its place is free", || lab.get("/").status() == 200);
    });
}
