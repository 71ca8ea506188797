//! Certificates, the redirect to HTTPS, and HSTS.

use crate::lab::*;

#[test]
fn the_certificate_follows_the_server_name() {
    from_files(|lab| {
        let [own, wildcard, wrong] = [HOST, "*.wild.test", "other.test"].map(Certificate::new);
        lab.ingress(&["/ Prefix web"]).tls(&own).apply();
        lab.ingress(&["/ Prefix web"]).host("*.wild.test").tls(&wildcard).apply();
        lab.ingress(&["/ Prefix web"]).host("plain.wild.test").apply();
        lab.ingress(&["/ Prefix web"]).host("wrong.test").tls(&wrong).apply();
        let served = |host| lab.get("/").https().host(host).send().certificate.unwrap();
        assert_eq!(served("SHOP.test"), own.der);
        assert_eq!(
            [served("a.wild.test"), served("plain.wild.test")],
            [wildcard.der.clone(), wildcard.der]
        );
        assert_eq!(served("wrong.test"), served("unknown.test"));
        assert!(String::from_utf8_lossy(&served("unknown.test")).contains("Fake Certificate"));
        lab.narthex().line_with("CertificateHostMismatch");

        let fallback = Certificate::new("fallback.test");
        lab.tls_secret("fallback", &fallback);
        lab.flags(&["--default-ssl-certificate=shop/fallback"]);
        assert_eq!(
            [served("wrong.test"), served("unknown.test")],
            [fallback.der.clone(), fallback.der]
        );
    });
}

#[test]
fn hosts_with_tls_redirect_to_https() {
    from_files(|lab| {
        lab.ingress(&["/ Prefix web", "/.well-known/acme-challenge/x Exact solver"])
            .tls_secret("not-yet")
            .apply();
        lab.ingress(&["/off Prefix web"]).annotations(&[("ssl-redirect", "false")]).apply();
        lab.ingress(&["/kept Prefix web"])
            .annotations(&[("preserve-trailing-slash", "true")])
            .apply();
        lab.ingress(&["/ Prefix web"])
            .host("forced.test")
            .annotations(&[("force-ssl-redirect", "true")])
            .apply();
        let redirect = |host, target| lab.get(target).host(host).send().redirect();
        assert_eq!(redirect("shop.test:8080", "/a/?b=1"), "308 https://shop.test/a/?b=1");
        assert_eq!(redirect(HOST, "/a/"), "308 https://shop.test/a");
        assert_eq!(redirect(HOST, "/kept/"), "308 https://shop.test/kept/");
        assert_eq!(redirect("forced.test", "/a"), "308 https://forced.test/a");
        assert_eq!(lab.served(["/off", "/.well-known/acme-challenge/x"]), ["web", "solver"]);
        lab.settings(json!({"http-redirect-code": "301", "no-tls-redirect-locations": "/kept"}));
        assert_eq!(lab.served(["/kept", "/.well-known/acme-challenge/x"]), ["web", "301"]);
    });
}

#[test]
fn hsts_replaces_the_pods_over_tls_only() {
    const HSTS: &str = "Strict-Transport-Security";
    from_files(|lab| {
        lab.service::<1>("web")[0]
            .on_request(|call| call.reply(200, &["strict-transport-security: max-age=1"], ""));
        lab.web(&[]);
        assert_eq!(
            lab.get("/").https().send().head.all(HSTS),
            ["max-age=31536000; includeSubDomains"]
        );
        assert_eq!(lab.get("/").send().head.all(HSTS), ["max-age=1"]);
        lab.settings(json!({"hsts-max-age": "60", "hsts-include-subdomains": "false", "hsts-preload": "true"}));
        assert_eq!(lab.get("/").https().send().head.all(HSTS), ["max-age=60; preload"]);
        lab.settings(json!({"hsts": "false"}));
        assert_eq!(lab.get("/").https().send().head.all(HSTS), ["max-age=1"]);
    });
}

#[test]
fn a_certificate_is_renewed_in_place_and_outlasts_a_broken_one() {
    in_cluster(|lab| {
        let [first, second] = [HOST; 2].map(Certificate::new);
        lab.tls_secret("site", &first);
        let ingress = lab.ingress(&["/ Prefix web"]).tls_secret("site").apply();
        let request = lab.get("/").https();
        let mut open = request.connect();
        assert_eq!(open.send(&request).certificate.unwrap(), first.der);

        lab.tls_secret("site", &second);
        becomes(second.der.clone(), || request.send().certificate.unwrap());
        assert_eq!(open.send(&request).status, 200);

        let secret = lab.tls_secret("site", &Certificate { key_pem: second.key_pem, ..first });
        assert!(
            lab.cluster()
                .warning(&ingress, "CertificateUnusable")
                .contains("tls.key does not belong")
        );
        assert_eq!(request.send().certificate.unwrap(), second.der);
        lab.delete(&secret);
        eventually("the fallback is served", || request.send().certificate.unwrap() != second.der);
    });
}

#[test]
fn secrets_older_than_the_process_are_fetched_when_they_are_named() {
    in_cluster(|lab| {
        // Enough of them to be fetched together, and one of a type that this leaves out.
        let certificates: Vec<_> =
            (0..70).map(|n| Certificate::new(&format!("h{n}.test"))).collect();
        for (n, certificate) in certificates.iter().enumerate() {
            let secret = format!("s{n}");
            match n {
                1 => lab.secret(
                    &secret,
                    json!({"tls.crt": certificate.pem, "tls.key": certificate.key_pem}),
                ),
                _ => lab.tls_secret(&secret, certificate),
            };
            if n > 0 {
                lab.ingress(&["/ Prefix web"])
                    .host(&format!("h{n}.test"))
                    .tls_secret(&secret)
                    .apply();
            }
        }
        let narthex = lab.start("narthex-0", &[]);
        let first_answer = |n: usize| {
            let request = Request::new("/").https().host(&format!("h{n}.test"));
            let mut response = None;
            eventually("the host is served", || {
                response = request.try_send().ok().filter(|response| response.status == 200);
                response.is_some()
            });
            assert_eq!(response.unwrap().certificate.unwrap(), certificates[n].der, "h{n}");
        };
        (1..70).for_each(first_answer);

        let late = lab.ingress(&["/ Prefix web"]).host("h0.test").tls_secret("s0").apply();
        eventually("the host is served", || Request::new("/").host("h0.test").status() != 404);
        first_answer(0);
        let broken = lab.ingress(&["/ Prefix web"]).tls_secret("absent").apply();
        lab.cluster().warning(&broken, "SecretNotFound");
        assert!(!lab.cluster().warnings(&late).concat().contains("SecretNotFound"));
        assert_eq!(narthex.log().matches("SecretNotFound").count(), 1);
    });
}
