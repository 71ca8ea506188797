//! The programs that work through an ingress controller, and the API server's webhook.

use std::fs;
use std::net::TcpStream;
use std::process::Command;

use crate::lab::*;

#[test]
fn a_user_signs_in_through_oauth2_proxy() {
    with_tools(|lab| {
        let ip = Pod::next_ip();
        let users = lab.file("users");
        let jar = lab.file("cookies");
        fs::write(&users, "ann:{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ=\n").unwrap();
        let arguments = format!(
            "--http-address={ip}:8080 --htpasswd-file={} --provider=github --client-id=a --client-secret=b \
             --email-domain=* --cookie-secret=0123456789abcdef --cookie-secure=false --set-xauthrequest --reverse-proxy",
            users.display()
        );
        let mut proxy = Command::new("oauth2-proxy").args(arguments.split(' ')).spawn().unwrap();
        eventually("oauth2-proxy listens", || TcpStream::connect((&*ip, 8080)).is_ok());
        lab.service_of("oauth2", &[&ip]);
        lab.ingress(&["/oauth2 Prefix oauth2"]).apply();
        lab.web(&[
            ("auth-url", &format!("http://{ip}:8080/oauth2/auth")),
            ("auth-signin", "http://$host/oauth2/sign_in?rd=$escaped_request_uri"),
            ("auth-response-headers", "X-Auth-Request-User"),
        ]);
        assert_eq!(
            lab.get("/cart").send().redirect(),
            "302 http://shop.test/oauth2/sign_in?rd=%2Fcart"
        );
        let form = "-d username=ann -d password=secret -d rd=/cart";
        let page = curl(&format!("-L -c {} {form} {HOST}/oauth2/sign_in", jar.display()));
        assert!(
            page.starts_with("GET /cart ") && page.contains("X-Auth-Request-User: ann"),
            "{page}"
        );
        proxy.kill().unwrap();
        proxy.wait().unwrap();
    });
}

#[test]
fn cert_managers_challenge_is_served_and_its_certificate_taken_up() {
    in_cluster(|lab| {
        const CHALLENGE: &str = "/.well-known/acme-challenge/k3-Y_token";
        let guarded = [("auth-url", "http://10.244.9.9/")];
        lab.ingress(&["/ Prefix web"]).annotations(&guarded).tls_secret("issued").apply();
        for kind in ["ImplementationSpecific", "Exact"] {
            let open = [("whitelist-source-range", "0.0.0.0/0,::/0")];
            let solver =
                lab.ingress(&[&format!("{CHALLENGE} {kind} solver")]).annotations(&open).apply();
            assert_eq!(lab.served([CHALLENGE]), ["solver"], "{kind}");
            lab.delete(&solver);
        }
        let certificate = Certificate::new(HOST);
        lab.tls_secret("issued", &certificate);
        becomes(Some(certificate.der), || lab.get("/").https().send().certificate);
    });
}

/// Argo Rollouts and Flagger both copy the Ingress, mark the copy as a canary and step its weight.
#[test]
fn a_progressive_rollout_moves_traffic_without_losing_a_request() {
    in_cluster(|lab| {
        lab.web(&[]);
        let mut connection = lab.get("/").connect();
        for (weight, wanted) in [("0", 0..=0), ("50", 1..=59), ("100", 60..=60), ("0", 0..=0)] {
            let annotations = [("canary", "true"), ("canary-weight", weight)];
            lab.ingress(&["/ Prefix next"]).name("web-canary").annotations(&annotations).apply();
            let request = lab.get("/");
            let served = [(); 60].map(|()| connection.send(&request).service().unwrap().to_owned());
            assert!(
                wanted.contains(&served.iter().filter(|service| *service == "next").count()),
                "{weight}"
            );
        }
    });
}

pub(crate) fn webhook_flags(lab: &Lab) -> [String; 3] {
    let certificate = Certificate::new(HOST);
    let file = |flag: &str, pem| {
        fs::write(lab.file(flag), pem).unwrap();
        format!("--validating-webhook-{flag}={}", lab.file(flag).display())
    };
    [
        "--validating-webhook=:8443".into(),
        file("certificate", &certificate.pem),
        file("key", &certificate.key_pem),
    ]
}

fn post_to_webhook(lab: &Lab, body: Vec<u8>) -> Request {
    lab.get("/networking/v1/ingresses").host("webhook.test").https().port(8443).body(body)
}

pub(crate) fn is_admitted(lab: &Lab, ingress: &Value) -> bool {
    let kind = json!({"group": "networking.k8s.io", "version": "v1", "kind": "Ingress"});
    let resource = json!({"group": "networking.k8s.io", "version": "v1", "resource": "ingresses"});
    let request = json!({"uid": "1", "kind": kind, "resource": resource, "operation": "CREATE", "userInfo": {}, "object": ingress});
    let review =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    let response = post_to_webhook(lab, review.to_string().into()).send();
    let answer: Value = serde_json::from_slice(&response.body).unwrap();
    answer["response"]["allowed"].as_bool().unwrap()
}

#[test]
fn the_webhook_judges_an_ingress_without_serving_it() {
    in_cluster(|lab| {
        lab.flags(&webhook_flags(lab).each_ref().map(String::as_str));
        let taken = lab.annotate(&[]);
        let verdict = |host: &str, annotations: Value| {
            let mut object = taken.clone();
            object["metadata"] =
                json!({"name": "new", "namespace": "shop", "annotations": annotations});
            object["spec"]["rules"][0]["host"] = json!(host);
            is_admitted(lab, &object)
        };
        assert!(verdict("new.test", json!({})));
        assert!(!verdict(HOST, json!({})), "the host and path are taken");
        assert!(verdict(HOST, json!({"nginx.ingress.kubernetes.io/canary": "true"})));
        assert!(!verdict(
            "new.test",
            json!({"nginx.ingress.kubernetes.io/permanent-redirect": "/a;b"})
        ));
        lab.settings(json!({"annotations-risk-level": "Critical"}));
        assert!(
            !verdict("new.test", json!({"nginx.ingress.kubernetes.io/server-snippet": "gzip on;"})),
            "it would be served without its snippet"
        );
        assert_eq!(lab.get("/").host("new.test").status(), 404);
        assert!(
            !post_to_webhook(lab, vec![b' '; 10 << 20])
                .try_send()
                .is_ok_and(|response| response.status == 200)
        );
    });
}
