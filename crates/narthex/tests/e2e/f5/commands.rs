//! `check`, `explain`, the status page and the chart.

use super::*;
use crate::why::{assert_has, run, run_on};

const INGRESS: &str = "\
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: cafe
  annotations:
    nginx.org/basic-auth-secret: users
spec:
  ingressClassName: nginx
  rules:
  - host: cafe.test
    http:
      paths:
      - {path: /tea, pathType: Prefix, backend: {service: {name: tea, port: {number: 80}}}}
";

fn class_of(controller: &str) -> String {
    let class = json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "IngressClass",
        "metadata": {"name": "nginx"}, "spec": {"controller": controller},
    });
    format!("{class}\n---\n{INGRESS}")
}

#[test]
fn check_tells_whose_manifests_it_has_and_judges_them_against_that_controller() {
    let judge = |text: &str| {
        let ran = run(["check", "-f", "-", "-o", "json"], text);
        let object = ran.json()["objects"][0].take();
        (object["writtenFor"].as_str().unwrap().to_owned(), ran.reasons().join(" "))
    };
    assert_eq!(judge(INGRESS), ("f5".into(), String::new()));
    assert_eq!(judge(&class_of("nginx.org/ingress-controller")), ("f5".into(), String::new()));
    assert_eq!(
        judge(&class_of("k8s.io/ingress-nginx")),
        ("ingress-nginx".into(), "UnsupportedAnnotation".into())
    );
    let plain = INGRESS.replace("nginx.org/basic-auth-secret", "team");
    assert_eq!(judge(&plain), ("ingress-nginx".into(), String::new()));

    let protected =
        INGRESS.replace("nginx.org/basic-auth-secret", "appprotect.f5.com/app-protect-enable");
    assert_eq!(judge(&protected), ("f5".into(), "UnsupportedAnnotation".into()));

    let text = run(["check", "-f", "-"], INGRESS).text;
    assert_has(&text, &["F5's NGINX Ingress Controller", "--serve-f5"]);
    let firewall = "appprotect.f5.com/app-protect-enable: 'True'\n    nginx.org/";
    let refused = run(["check", "-f", "-"], INGRESS.replace("nginx.org/", firewall));
    assert_eq!(refused.status, 1, "{}", refused.text);
    assert_has(&refused.text, &["app-protect-enable", ":6:"]);
}

#[test]
fn explain_and_the_page_name_the_field_behind_each_step() {
    from_files(|lab| {
        serve_f5(lab, &[]);
        let [pod] = lab.service("web");
        resource(lab, "Policy", "office", "{accessControl: {allow: [10.242.0.0/24]}}");
        let spec = format!(
            "{{host: {HOST}, upstreams: [{{name: web, service: web, port: 80}}], routes: [
              {{path: /tea/, action: {{proxy: {{upstream: web, rewritePath: /}}}}}},
              {{path: /admin, policies: [{{name: office}}], action: {{pass: web}}}},
              {{path: /lost, policies: [{{name: ofice}}], action: {{pass: web}}}}]}}"
        );
        resource(lab, "VirtualServer", "cafe", &spec);
        let explain = |url| run_on(lab, &["explain", url]).text;
        let parts =
            ["VirtualServer shop/cafe", "spec.routes[0].action.proxy.rewritePath", "GET /cup"];
        assert_has(&explain("http://shop.test/tea/cup"), &parts);
        assert_has(&explain("http://shop.test/admin"), &["403", "Policy shop/office"]);
        assert_has(&explain("https://shop.test/"), &["handshake is refused"]);

        assert_eq!(lab.served(["/tea/", "/lost"]), ["web", "500"]);
        let browser = Browser::start();
        browser.open("http://localhost:10246/");
        browser.submit("[type=search]", HOST);
        assert_has(&browser.texts(".host")[0], &["/tea/", "shop/cafe", &pod.ip]);
        assert_has(&browser.texts("#diagnoses")[0], &["PolicyNotFound", "VirtualServer", "office"]);
    });
}

#[test]
fn the_charts_values_become_flags_a_config_map_and_a_class() {
    with_tools(|_| {
        let values = "f5.enabled=true,f5.config.http2=true,f5.enableSnippets=true,\
                      f5.globalConfiguration=edge/ports,f5.ingressClassResource.enabled=true";
        let text = Value::from(render_chart(values).unwrap()).to_string();
        let parts = [
            "--serve-f5=true",
            "--enable-snippets=true",
            "--global-configuration=edge/ports",
            "--nginx-configmaps=edge/narthex-f5",
            r#"{"http2":"true"}"#,
            r#"{"controller":"nginx.org/ingress-controller"}"#,
        ];
        assert_has(&text, &parts);
        let off = Value::from(render_chart("f5.enableSnippets=true").unwrap()).to_string();
        assert!(!off.contains("nginx.org") && !off.contains("snippets"));
        let error = render_chart("controller.extraArgs.serve-f5=true").unwrap_err();
        assert_has(&error, &["f5.enabled"]);
    });
}
