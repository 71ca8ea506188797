//! Health checks for Ingresses of ingress-nginx's class.

use crate::lab::*;

const CHECKS: [(&str, &str); 3] = [
    ("narthex.io/health-check-path", "/ready"),
    ("narthex.io/health-check-interval", "1s"),
    ("narthex.io/health-check-success-codes", "200-204"),
];

#[test]
fn a_pod_that_fails_is_taken_out_and_comes_back() {
    from_files(|lab| {
        let [good, sick] = lab.service("web");
        lab.annotate(&[]);
        assert_eq!((lab.get("/").pods().len(), good.checks().len()), (2, 0));
        sick.answer_checks(503);
        lab.annotate(&CHECKS);
        assert_eq!(lab.get("/").pods(), ips([&good]));
        lab.narthex()
            .line_with(&format!("{}:8080 fails its health check: GET /ready got 503", sick.ip));
        sick.answer_checks(204);
        becomes(ips([&good, &sick]), || lab.get("/").pods());
        lab.narthex().line_with("TargetUnhealthy on Ingress shop/main is gone");
    });
}

#[test]
fn cookies_hashes_and_canaries_avoid_it_too() {
    from_files(|lab| {
        let [good, sick] = lab.service("web");
        sick.answer_checks(503);
        for balance in
            [("affinity", "cookie"), ("upstream-hash-by", "$request_id"), ("load-balance", "ewma")]
        {
            lab.annotate(&[&CHECKS[..], &[balance]].concat());
            assert_eq!(lab.get("/").pods(), ips([&good]), "{balance:?}");
        }
        let [next, dead] = lab.service("next");
        dead.kill();
        let canary = [
            ("canary", "true"),
            ("canary-weight", "100"),
            ("narthex.io/health-check-protocol", "tcp"),
        ];
        lab.ingress(&["/ Prefix next"]).annotations(&canary).apply();
        assert_eq!(lab.get("/").pods(), ips([&next]));
        assert!(!lab.narthex().log().contains("cannot connect"));
    });
}
