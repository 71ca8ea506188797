//! What the owner of one namespace cannot do. The rule for link-local addresses is tested where it is
//! written, so that nothing is ever sent to one.

use super::*;

#[test]
fn another_namespaces_secret_takes_the_operators_consent() {
    from_files(|lab| {
        let own = Certificate::new(HOST);
        lab.secret("bank/keys", json!({"auth": "ann:{PLAIN}x", "ca.crt": own.pem, "tls.crt": own.pem, "tls.key": own.key_pem}));
        let uses: [&[_]; 3] = [
            &[("auth-type", "basic"), ("auth-secret", "bank/keys")],
            &[("proxy-ssl-secret", "bank/keys")],
            &[("auth-tls-secret", "bank/keys")],
        ];
        let statuses = || {
            uses.map(|annotations| {
                lab.annotate(annotations);
                lab.get("/").status()
            })
        };
        assert_eq!(statuses(), [503, 503, 403]);
        lab.settings(json!({"allow-cross-namespace-resources": "true"}));
        assert_eq!(statuses(), [401, 200, 400]);

        lab.settings(json!({}));
        lab.ingress(&["/ Prefix web"]).name("main").tls_secret("bank/keys").apply();
        assert_ne!(lab.get("/").https().connect().certificate, Some(own.der));
    });
}

#[test]
fn what_another_namespaces_config_map_holds_is_not_told() {
    from_files(|lab| {
        lab.config_map("bank/ledger", json!({"Account-7": "1"}));
        for name in ["bank/ledger", "bank/ledge"] {
            lab.annotate(&[("custom-headers", name)]);
            assert_eq!(lab.get("/").status(), 503);
            lab.narthex().line_with(&format!("ConfigMap {name} "));
        }
        let log = lab.narthex().log();
        assert!(!log.contains("Account-7") && !log.contains("exists: ledger"), "{log}");
    });
}

#[test]
fn narthexs_own_ports_are_out_of_reach() {
    in_cluster(|lab| {
        Dns::start().set("self.test", NODE);
        let ports = json!([{"port": 10254}]);
        lab.object(
            "v1",
            "Service",
            "own",
            json!({"spec": {"type": "ExternalName", "externalName": "self.test", "ports": ports}}),
        );
        lab.ingress(&["/metrics Prefix own:10254"]).apply();
        assert_eq!(lab.get("/metrics").status(), 502);
        for url in ["http://127.0.0.1:10246/", "http://self.test:10254/healthz"] {
            lab.annotate(&[("auth-url", url)]);
            assert_eq!(lab.get("/").status(), 500, "{url}");
        }
        let refusals = || lab.narthex().log().matches("admin ports are off limits").count();
        let before = refusals();
        lab.annotate(&[("mirror-target", "http://127.0.0.1:10254/healthz")]);
        eventually("the mirror is refused too", || {
            lab.get("/").status() == 200 && refusals() > before + 3
        });
    });
}

#[test]
fn nor_can_a_health_check_reach_them() {
    in_cluster(|lab| {
        lab.service_of("own", &[NODE]);
        let check = [
            ("narthex.io/health-check-path", "/healthz"),
            ("narthex.io/health-check-port", "10254"),
            ("narthex.io/health-check-interval", "1"),
        ];
        lab.ingress(&["/ Prefix own"]).annotations(&check).apply();
        assert!(lab.narthex().line_with("TargetUnhealthy").contains("admin ports are off limits"));
    });
}

#[test]
fn a_key_shows_nowhere_even_if_it_is_in_the_wrong_place() {
    in_cluster(|lab| {
        lab.flags(&["-v=5", "--enable-metrics"]);
        let key = Certificate::new(HOST).key_pem;
        lab.secret("mixed", json!({"tls.crt": key, "tls.key": key, "ca.crt": key, "auth": key}));
        let annotations = [
            ("auth-type", "basic"),
            ("auth-secret", "mixed"),
            ("auth-tls-secret", "shop/mixed"),
            ("proxy-ssl-secret", "shop/mixed"),
        ];
        let ingress =
            lab.ingress(&["/ Prefix web"]).tls_secret("mixed").annotations(&annotations).apply();
        lab.get("/").https().send();
        lab.cluster().warning(&ingress, "CertificateUnusable");
        let pages = [("/", 10246), ("/api/status", 10246), ("/metrics", 10254)];
        let pages = pages.map(|(path, port)| {
            lab.get(path).address("127.0.0.1").port(port).host("localhost").send().text().to_owned()
        });
        let all = [&pages[..], &lab.cluster().warnings(&ingress), &[lab.narthex().log()]]
            .concat()
            .concat();
        assert!(
            key.lines()
                .filter(|line| !line.starts_with('-'))
                .all(|line| !all.contains(&line[..16]))
        );
    });
}
