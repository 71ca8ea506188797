//! The two nginx dialects on the same ports.

use super::*;

const OTHER: &str = "other.test";

#[test]
fn each_config_map_shapes_only_its_own_hosts() {
    from_files(|lab| {
        serve_f5(lab, &[]);
        let own = ingress(lab, &["/ Prefix web"], &[("ssl-redirect", "false")]);
        own.tls(&Certificate::new(HOST)).apply();
        let other = lab.ingress(&["/ Prefix web"]).annotations(&[("ssl-redirect", "false")]);
        other.host(OTHER).tls(&Certificate::new(OTHER)).apply();
        let observe = |host: &str| {
            let request = lab.get("/").host(host).header("X-Forwarded-For", "192.0.2.1");
            let response = request.send();
            let client = response.service().map(|_| response.seen().head.all("X-Real-IP").concat());
            let arguments = format!("-o /dev/null --resolve {OTHER}:443:{NODE} https://{host}/");
            let facts = [
                client.unwrap_or_default(),
                response.head.all("X-Added").concat(),
                request.body([0; 2000]).status().to_string(),
                curl(&arguments).trim().into(),
            ];
            facts.join(" ")
        };
        let untouched = [format!("{CLIENT}  200 1.1"), format!("{CLIENT}  200 2")];
        assert_eq!([HOST, OTHER].map(observe), untouched);

        let f5s = json!({
            "client-max-body-size": "1k", "add-header": "X-Added:f5", "http2": "true", "log-format": "F5 $host",
            "set-real-ip-from": "10.0.0.0/8", "real-ip-header": "X-Forwarded-For",
        });
        let f5s = lab.config_map("edge/f5", f5s);
        assert_eq!([HOST, OTHER].map(observe), ["192.0.2.1 f5 413 2", &untouched[1]]);
        lab.narthex().line_with("F5 shop.test");
        assert!(!lab.narthex().log().contains("F5 other.test"));

        lab.delete(&f5s);
        lab.settings(json!({
            "proxy-body-size": "1k", "server-snippet": "add_header X-Added nginx;", "use-http2": "false",
            "use-forwarded-headers": "true",
        }));
        assert_eq!([HOST, OTHER].map(observe), [&untouched[0], "192.0.2.1 nginx 413 1.1"]);
        lab.settings(json!({"block-cidrs": CLIENT, "whitelist-source-range": "192.0.2.1", "enable-global-auth": "false"}));
        becomes(403, || Request::new("/").host(OTHER).status());
        assert_eq!(Request::new("/").status(), 200);
    });
}

#[test]
fn the_older_object_has_a_host_that_both_dialects_name() {
    from_files(|lab| {
        serve_f5(lab, &[]);
        let first = lab.ingress(&["/a Prefix web"]).apply();
        let second = ingress(lab, &["/b Prefix web"], &[]).name("second").apply();
        assert_eq!(lab.served(["/a", "/b"]), ["web", "404"]);
        assert!(lab.narthex().line_with("RouteConflict").contains("shop/second"));
        lab.ingress(&["/c Prefix web"]).apply();
        lab.delete(&first);
        assert_eq!(lab.served(["/b", "/c"]), ["web", "404"]);
        lab.delete(&second);
        assert_eq!(lab.served(["/b", "/c"]), ["404", "web"]);
    });
}

#[test]
fn the_other_dialects_annotation_warns_unless_its_twin_is_set() {
    from_files(|lab| {
        serve_f5(lab, &[]);
        let size = [("nginx.org/client-max-body-size", "1k"), ("proxy-body-size", "2k")];
        lab.web(&[("nginx.org/basic-auth-secret", "users"), size[0], size[1]]);
        let allowed = ("nginx.ingress.kubernetes.io/whitelist-source-range", "192.0.2.1");
        ingress(lab, &["/ Prefix web"], &[allowed]).host(OTHER).apply();
        assert_eq!([HOST, OTHER].map(|host| lab.get("/").host(host).status()), [200, 200]);
        let narthex = lab.narthex();
        let line = narthex.line_with("nginx.org/basic-auth-secret");
        assert!(
            line.contains("UnsupportedAnnotation") && line.contains("kubernetes.io/auth-secret")
        );
        assert!(narthex.line_with(allowed.0).contains("nginx.org/policies"));
        assert!(!narthex.log().contains("body-size"));
    });
}

#[test]
fn the_old_annotation_goes_to_the_controller_of_the_class_of_its_name() {
    from_files(|lab| {
        for (name, controller) in
            [("/nginx", "nginx.org/ingress-controller"), ("/own", "k8s.io/ingress-nginx")]
        {
            let spec = json!({"spec": {"controller": controller}});
            lab.object("networking.k8s.io/v1", "IngressClass", name, spec);
        }
        let old = lab.ingress(&["/a Prefix web"]).set("/spec/ingressClassName", Value::Null);
        old.annotations(&[("kubernetes.io/ingress.class", "nginx")]).apply();
        lab.ingress(&["/ Prefix web"])
            .host(OTHER)
            .set("/spec/ingressClassName", json!("own"))
            .apply();
        for (flags, served) in [(&[][..], "404"), (&FLAGS, "web")] {
            let _narthex = lab.start("narthex-0", flags);
            let other = Request::new("/").host(OTHER);
            eventually("it serves", || other.try_send().is_ok_and(|it| it.status == 200));
            assert_eq!(Request::new("/ab").send().served(), served);
        }
    });
}

#[test]
fn alone_it_refuses_the_handshakes_of_unknown_names() {
    from_files(|lab| {
        serve_f5(lab, &["--wildcard-tls-secret=edge/wildcard"]);
        let wildcard = Certificate::new("*.test");
        lab.tls_secret("edge/wildcard", &wildcard);
        lab.config_map("edge/f5", json!({"default-server-return": "302 https://else.test/"}));
        ingress(lab, &["/ Prefix web"], &[]).set("/spec/tls", json!([{"hosts": [HOST]}])).apply();
        let _narthex = lab.start("narthex-0", &[]);
        eventually("it serves", || Request::new("/").https().try_send().is_ok());
        assert_eq!(Request::new("/").https().send().certificate, Some(wildcard.der));
        let unknown = Request::new("/").host(OTHER);
        assert_eq!(unknown.send().redirect(), "302 https://else.test/");
        assert!(unknown.https().try_send().is_err());
    });
}
