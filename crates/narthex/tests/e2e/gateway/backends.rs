//! BackendTLSPolicy, beyond an HTTPRoute with authorities of its own.

use std::fs;

use super::*;

fn policy(lab: &Lab, service: &str, validation: &Value) -> Value {
    let targets = json!([{"group": "", "kind": "Service", "name": service}]);
    object(
        lab,
        "BackendTLSPolicy",
        service,
        json!({"targetRefs": targets, "validation": validation}),
    )
}

#[test]
fn a_policy_holds_for_calls_for_decrypted_streams_and_with_the_systems_authorities() {
    in_cluster(|lab| {
        install(lab, Crds::Experimental);
        let pki = Pki::new();
        let of_pods = pki.issue("pods", "ca", "subjectAltName=DNS:pods.test");
        lab.config_map("ca", json!({"ca.crt": pki.certificate("ca").pem}));
        fs::write(lab.file("system.crt"), pki.certificate("ca").pem).unwrap();
        let flags = [&lab.source(), "--election-id=leader", POOL];
        let system = lab.file("system.crt");
        let environment = [("SSL_CERT_FILE", system.to_str().unwrap())];
        let _narthex = Narthex::start_with(flags, "narthex-0", &environment);

        grpc_service(lab, "grpc", Some(&of_pods));
        for service in ["stream", "public"] {
            lab.service::<1>(service)[0].use_tls(of_pods.server_config_for("pods.test"));
        }
        lab.service::<1>("impostor")[0]
            .use_tls(Certificate::new("pods.test").server_config("http/1.1"));
        let references = json!([{"group": "", "kind": "ConfigMap", "name": "ca"}]);
        let private = json!({"hostname": "pods.test", "caCertificateRefs": references});
        let public = json!({"hostname": "pods.test", "wellKnownCACertificates": "System"});
        let policies =
            [("grpc", &private), ("stream", &private), ("public", &public), ("impostor", &public)]
                .map(|(service, validation)| policy(lab, service, validation));

        lab.tls_secret("tls", &Certificate::new(HOST));
        let tls = json!({"mode": "Terminate", "certificateRefs": [{"name": "tls"}]});
        own_gateway(
            lab,
            "main",
            OWN,
            &[http(), json!({"name": "tls", "protocol": "TLS", "port": 443, "tls": tls})],
        );
        route_of_kind(lab, "GRPCRoute", "calls", &["main"], HOST, &[to(lab, "grpc")]);
        route_of_kind(lab, "TLSRoute", "stream", &["main"], HOST, &[to(lab, "stream")]);
        let fallback = settings(lab, "fallback", json!({"default-backend": "public"}));
        let rules = [
            to(lab, "public"),
            prefix(lab, "/impostor", "impostor"),
            filtered(prefix(lab, "/fallback", "web"), &[fallback]),
        ];
        route(lab, "web", &["main"], "web.test", &rules);
        expect([
            (own("/").https(), "stream"),
            (own("/").host("web.test"), "public"),
            (own("/impostor").host("web.test"), "502"),
            (own("/fallback").host("web.test"), "500"),
        ]);
        becomes("grpc", || call(OWN, "/Shop/List"));
        for policy in &policies {
            expect_condition(lab, policy, "/ancestors/0", "Accepted True Accepted");
        }

        // The connections that were verified before must not be used again.
        let misnamed = with(private, json!({"hostname": "else.test"}));
        policy(lab, "grpc", &misnamed);
        policy(lab, "stream", &misnamed);
        becomes("502", || call(OWN, "/Shop/List"));
        expect([(own("/").https(), CLOSED)]);
    });
}
