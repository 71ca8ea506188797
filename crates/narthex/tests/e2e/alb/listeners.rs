//! Headers, limits and TLS.

use std::thread::sleep;
use std::time::Duration;

use super::*;

const ATTRIBUTES: &str = "load-balancer-attributes";
const LEAF: &str = "basicConstraints=CA:FALSE";

#[test]
fn pods_get_an_albs_headers_and_none_of_nginxs() {
    alone(|lab| {
        lab.settings(json!({"use-forwarded-headers": "true", "use-gzip": "true"}));
        annotate(lab, &[]);
        let request = get(lab, "/")
            .host("shop.test:80")
            .header("X-Forwarded-Proto", "https")
            .header("X_Odd", "1");
        let seen = request
            .header("X-Amzn-Mtls-Clientcert-Subject", "CN=root")
            .header("x-amzn-oidc-identity", "root")
            .send()
            .seen();
        assert_eq!(
            seen.head.names(),
            [
                "X-Forwarded-For",
                "X-Forwarded-Proto",
                "X-Forwarded-Port",
                "Host",
                "X-Amzn-Trace-Id",
                "X_Odd"
            ]
        );
        assert_eq!(
            [seen.header("X-Forwarded-Proto"), seen.header("Host")],
            [Some("http"), Some(HOST)]
        );

        let trace = |sent| {
            let seen = get(lab, "/").header("X-Amzn-Trace-Id", sent).send().seen();
            let id = seen.header("X-Amzn-Trace-Id").unwrap();
            format!("{}ID{}", &id[..7], &id[40..])
        };
        assert_eq!(
            ["Root=1-a", "Self=1-b;Root=1-a;K=v", "K=v"].map(trace),
            ["Self=1-ID;Root=1-a", "Self=1-ID;Root=1-a;K=v", "Root=1-ID;K=v"]
        );
        let chain = |count| {
            get(lab, "/").header("X-Forwarded-For", &vec!["192.0.2.1"; count].join(", ")).status()
        };
        assert_eq!([30, 31].map(chain), [200, 463]);
        assert_eq!(
            [15, 17].map(|kib| get(lab, "/").header("X-Big", &"x".repeat(kib << 10)).status()),
            [200, 400]
        );
    });
}

#[test]
fn attributes_change_the_headers_that_pods_get() {
    alone(|lab| {
        let sent = |attribute: &str, name: &str| {
            annotate_tls(lab, &[(ATTRIBUTES, &format!("routing.http.{attribute}"))]);
            let request = get(lab, "/")
                .https()
                .host("shop.test:443")
                .header("X-Forwarded-For", "192.0.2.1")
                .header("X_Odd", "1");
            request.send().seen().header(name).unwrap_or("absent").to_owned()
        };
        assert_eq!(sent("xff_header_processing.mode=preserve", "X-Forwarded-For"), "192.0.2.1");
        assert_eq!(sent("xff_header_processing.mode=remove", "X-Forwarded-For"), "absent");
        assert!(
            sent("xff_client_port.enabled=true", "X-Forwarded-For")
                .starts_with("192.0.2.1, 10.242.0.1:")
        );
        assert_eq!(sent("preserve_host_header.enabled=true", "Host"), "shop.test:443");
        assert_eq!(sent("drop_invalid_header_fields.enabled=true", "X_Odd"), "absent");
        assert_eq!(
            sent("x_amzn_tls_version_and_cipher_suite.enabled=true", "x-amzn-tls-version"),
            "TLSv1.3"
        );
    });
}

#[test]
fn a_listeners_attributes_set_and_rename_headers() {
    alone(|lab| {
        let own = r"routing.http.response.server.enabled=false,routing.http.request.x_amzn_tls_version.header_name=X-Tls,
            routing.http.response.access_control_allow_methods.header_value=GET\, PUT";
        annotate_tls(
            lab,
            &[
                ("listener-attributes.HTTPS-443", own),
                (ATTRIBUTES, "routing.http.x_amzn_tls_version_and_cipher_suite.enabled=true"),
            ],
        );
        let plain = get(lab, "/").send();
        let secure = get(lab, "/").https().send();
        let headers = ["Server", "Access-Control-Allow-Methods"];
        assert_eq!(headers.map(|name| plain.header(name)), [Some("awselb/2.0"), None]);
        assert_eq!(headers.map(|name| secure.header(name)), [None, Some("GET, PUT")]);
        assert_eq!(secure.seen().header("X-Tls"), Some("TLSv1.3"));
    });
}

#[test]
fn the_idle_timeout_and_http2_can_be_set() {
    alone(|lab| {
        lab.service::<1>("web")[0].on_request(|call| {
            sleep(Duration::from_secs(if call.head.target() == "/slow" { 20 } else { 0 }));
            call.echo()
        });
        let version = || curl(&at_balancer("-o /dev/null https://shop.test/"));
        annotate_tls(lab, &[]);
        lab.narthex();
        assert_eq!(version(), "\n2");
        annotate_tls(
            lab,
            &[(ATTRIBUTES, "idle_timeout.timeout_seconds=1, routing.http2.enabled=false")],
        );
        assert_eq!((get(lab, "/slow").status(), version()), (504, "\n1.1".into()));
    });
}

#[test]
fn certificates_come_from_secrets_and_from_arns_that_the_operator_maps() {
    alone(|lab| {
        let [mapped, own, wild] = ["default.test", HOST, "*.test"].map(Certificate::new);
        lab.flags(&[POOL, "--certificate-arn=arn:aws:acm:1=edge/mapped"]);
        lab.tls_secret("edge/mapped", &mapped);
        lab.alb(&["/ Prefix web"], &[("certificate-arn", "arn:aws:acm:1,arn:aws:acm:2")])
            .name("a")
            .apply();
        lab.alb(&["/ Prefix web"], &[BOTH_PORTS]).name("b").host("*.test").tls(&wild).apply();
        lab.alb(&["/ Prefix web"], &[BOTH_PORTS]).name("c").host(HOST).tls(&own).apply();
        let served = [HOST, "other.test", "unknown.example"]
            .map(|host| get(lab, "/").https().host(host).send().certificate.unwrap());
        assert_eq!(served, [own.der, wild.der, mapped.der]);
        lab.narthex().line_with("--certificate-arn=arn:aws:acm:2=NAMESPACE/SECRET");
    });
}

fn status(arguments: &str) -> String {
    try_curl(
        at_balancer(&format!("-o /dev/null -w %{{http_code}} https://{HOST}/ {arguments}")).trim(),
    )
    .unwrap_or("refused".into())
}

#[test]
fn a_policy_decides_on_the_versions_of_tls() {
    alone(|lab| {
        for (policy, wanted) in [
            ("TLS13-1-3-2021-06", ["refused", "200"]),
            ("TLS13-1-2-2021-06", ["200", "200"]),
            ("2016-08", ["200", "refused"]),
        ] {
            annotate_tls(lab, &[("ssl-policy", &format!("ELBSecurityPolicy-{policy}"))]);
            lab.narthex();
            assert_eq!(["--tls-max 1.2", "--tlsv1.3"].map(status), wanted, "{policy}");
        }
    });
}

#[test]
fn mutual_tls_verifies_in_the_handshake_or_passes_the_chain_on() {
    alone(|lab| {
        let pki = Pki::new();
        pki.issue("ann", "ca", LEAF);
        pki.self_signed("stranger");
        let mutual = |entry: Value| {
            annotate_tls(lab, &[("mutual-authentication", &json!([entry]).to_string())]);
            lab.narthex();
            [pki.present("ann"), pki.present("stranger"), String::new()]
                .map(|client| status(&client))
        };
        let echo = |name| curl(&at_balancer(&format!("{} https://{HOST}/", pki.present(name))));
        assert_eq!(mutual(json!({"port": 443, "mode": "passthrough"})), ["200"; 3]);
        assert!(
            echo("stranger").contains("X-Amzn-Mtls-Clientcert: -----BEGIN%20CERTIFICATE-----%0A")
        );
        let mut earlier = get(lab, "/").https().connect();

        let verify = json!({"port": 443, "mode": "verify", "trustStore": "arn:aws:elasticloadbalancing:x:1:truststore/staff/7"});
        assert_eq!(mutual(verify.clone()), ["503"; 3]);
        lab.secret("staff", json!({"ca.crt": pki.certificate("ca").pem}));
        assert_eq!(mutual(verify), ["200", "refused", "refused"]);
        assert!(echo("ann").contains("X-Amzn-Mtls-Clientcert-Subject: CN=ann\r\n"));
        assert!(earlier.try_send(&Request::new("/")).is_err());
    });
}

#[test]
fn an_expired_client_certificate_can_be_let_in() {
    alone(|lab| {
        let key = rcgen::KeyPair::generate().unwrap();
        let mut params = rcgen::CertificateParams::default();
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        let authority = rcgen::CertifiedIssuer::self_signed(params, key).unwrap();
        let key = rcgen::KeyPair::generate().unwrap();
        let mut params = rcgen::CertificateParams::default();
        params.distinguished_name.push(rcgen::DnType::CommonName, "ann");
        params.not_after = rcgen::date_time_ymd(2020, 1, 1);
        std::fs::write(
            lab.file("ann"),
            params.signed_by(&key, &authority).unwrap().pem() + &key.serialize_pem(),
        )
        .unwrap();
        lab.flags(&[POOL, "--trust-store=staff=edge/ca"]);
        lab.secret("edge/ca", json!({"ca.crt": authority.pem()}));
        for (ignores, wanted) in [(false, "refused"), (true, "200")] {
            let entry = json!([{"port": 443, "mode": "verify", "trustStore": "staff", "ignoreClientCertificateExpiry": ignores}]);
            annotate_tls(lab, &[("mutual-authentication", &entry.to_string())]);
            lab.narthex();
            assert_eq!(status(&format!("--cert {}", lab.file("ann").display())), wanted);
        }
    });
}

#[test]
fn a_connection_ends_once_its_certificate_is_no_longer_trusted() {
    alone(|lab| {
        let pki = Pki::new();
        let [pod] = lab.service("web");
        pki.issue("ann", "ca", LEAF);
        lab.secret("staff", json!({"ca.crt": pki.certificate("ca").pem}));
        annotate_tls(
            lab,
            &[(
                "mutual-authentication",
                r#"[{"port": 443, "mode": "verify", "trustStore": "staff"}]"#,
            )],
        );
        lab.narthex();
        let gate = std::sync::Arc::new(std::sync::Mutex::new(()));
        let held = gate.lock().unwrap();
        let waiting = gate.clone();
        pod.on_request(move |call| {
            if call.head.target() == "/first" {
                drop(waiting.lock());
            }
            call.echo()
        });
        let both = at_balancer(&format!(
            "{} https://{HOST}/first https://{HOST}/second",
            pki.present("ann")
        ));
        let client = std::thread::spawn(move || try_curl(&both));
        let asked = || {
            Vec::from_iter(
                pod.requests()
                    .iter()
                    .filter(|head| !head.is_check())
                    .map(|head| head.target().to_owned()),
            )
        };
        becomes(["/first"], asked);
        lab.secret("staff", json!({"ca.crt": pki.self_signed("other").pem}));
        lab.narthex();
        drop(held);
        assert!(client.join().unwrap().is_err());
        assert_eq!(asked(), ["/first"]);
    });
}

#[test]
fn a_client_cannot_bring_an_identity_in_another_spelling() {
    alone(|lab| {
        annotate(lab, &[]);
        let request = get(lab, "/")
            .header("X_Amzn_Mtls_Clientcert_Subject", "CN=root")
            .header("x_amzn-oidc_identity", "root");
        assert!(!request.send().text().contains("root"));
    });
}
