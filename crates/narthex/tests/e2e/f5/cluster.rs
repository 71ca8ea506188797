//! At a real API server, with the chart's rights and CRDs.

use super::*;
use crate::neighbours::{is_admitted, webhook_flags};

fn start(lab: &Lab, more_flags: &[&str]) {
    serve_f5(lab, &[&["--publish-status-address=192.0.2.7"], more_flags].concat());
    lab.allow_as_the_chart_does("f5.enabled=true");
}

fn install_crds(lab: &Lab) {
    let objects = render_chart("f5.enabled=true").unwrap().into_iter();
    for crd in objects.filter(|it| it["kind"] == "CustomResourceDefinition") {
        lab.apply(crd);
    }
    lab.wait_for_crds();
}

fn state(lab: &Lab, object: &Value) -> String {
    let status = lab.cluster().read(object)["status"].take();
    ["state", "reason"].map(|key| status[key].as_str().unwrap_or_default()).join(" ")
}

#[test]
fn each_resource_gets_its_status_also_if_its_crd_comes_late() {
    in_cluster(|lab| {
        start(lab, &["--global-configuration=edge/ports"]);
        let early = ingress(lab, &["/ Prefix web"], &[]).host("early.test").apply();
        assert_eq!(lab.address_of(&early), "192.0.2.7");
        install_crds(lab);

        let routes = "[{path: /a, route: part, policies: [{name: office}]}]";
        let server =
            resource(lab, "VirtualServer", "main", &format!("{{host: {HOST}, routes: {routes}}}"));
        becomes("Warning AddedOrUpdatedWithWarning", || state(lab, &server));
        assert!(
            lab.cluster().warning(&server, "PolicyNotFound").contains("spec.routes[0].policies[0]")
        );

        let part =
            format!("{{host: {HOST}, subroutes: [{{path: /a, action: {{return: {{body: a}}}}}}]}}");
        let stray = resource(lab, "VirtualServerRoute", "stray", &part);
        let part = resource(lab, "VirtualServerRoute", "part", &part);
        let policy = resource(lab, "Policy", "office", "{accessControl: {allow: [10.0.0.0/8]}}");
        let broken = resource(lab, "Policy", "broken", "{accessControl: {allow: [office]}}");
        let late = resource(lab, "VirtualServer", "late", "{host: early.test}");
        let foreign =
            resource(lab, "VirtualServer", "foreign", "{host: a.test, ingressClassName: nginx}");
        resource(
            lab,
            "GlobalConfiguration",
            "edge/ports",
            "listeners: [{name: db, port: 5432, protocol: TCP}]",
        );
        let spec = "{listener: {name: db, protocol: TCP}, upstreams: [{name: a, service: web, port: 80}], action: {pass: a}}";
        let transport = resource(lab, "TransportServer", "db", spec);
        for (object, expected) in [
            (&server, "Valid AddedOrUpdated"),
            (&part, "Valid AddedOrUpdated"),
            (&policy, "Valid AddedOrUpdated"),
            (&transport, "Valid AddedOrUpdated"),
            (&stray, "Warning NoVirtualServerFound"),
            (&late, "Warning Rejected"),
            (&broken, "Invalid Rejected"),
            (&foreign, " "),
        ] {
            becomes(expected, || state(lab, object));
        }
        let status = lab.cluster().read(&part)["status"].take();
        assert_eq!(status["referencedBy"], "shop/main");
        assert_eq!(status["externalEndpoints"], json!([{"ip": "192.0.2.7", "ports": "[80]"}]));
        assert_eq!([lab.get("/a").status(), lab.get("/").port(5432).status()], [200, 200]);

        // The chart's CRD takes what cannot be decoded.
        resource(lab, "Policy", "office", "{accessControl: {allow: 7}}");
        becomes(500, || lab.get("/a").status());
        assert!(lab.narthex().line_with("cannot be decoded").contains("accessControl.allow"));
    });
}

#[test]
fn labels_and_readiness_probes_are_read_from_pods() {
    in_cluster(|lab| {
        start(lab, &[]);
        install_crds(lab);
        let pods = lab.service::<2>("web");
        let mut endpoints = Vec::new();
        for (pod, version) in pods.iter().zip(["v1", "v2"]) {
            let probe = json!({"httpGet": {"path": "/ready", "port": 8080}, "periodSeconds": 1, "failureThreshold": 1});
            let spec =
                json!({"containers": [{"name": "web", "image": "web", "readinessProbe": probe}]});
            lab.object(
                "v1",
                "Pod",
                version,
                json!({"metadata": {"labels": {"version": version}}, "spec": spec}),
            );
            let target = json!({"kind": "Pod", "namespace": "shop", "name": version});
            endpoints.push(json!({"addresses": [pod.ip], "targetRef": target}));
        }
        let slice = "/apis/discovery.k8s.io/v1/namespaces/shop/endpointslices/web";
        lab.cluster().patch(slice, json!({"endpoints": endpoints}));
        virtual_server(lab, "", "subselector: {version: v2}");
        becomes(ips([&pods[1]]), || lab.get("/").pods());
        lab.cluster().patch(
            "/api/v1/namespaces/shop/pods/v1",
            json!({"metadata": {"labels": {"version": "v2"}}}),
        );
        becomes(2, || lab.get("/").pods().len());

        pods[1].answer_checks(503);
        let checked = ingress(lab, &["/ Prefix web"], &[("nginx.com/health-checks", "true")]);
        checked.host("checked.test").apply();
        becomes(ips([&pods[0]]), || lab.get("/").host("checked.test").pods());
        assert_eq!(pods[1].checks()[0].target(), "/ready");
    });
}

#[test]
fn the_webhook_denies_what_would_be_refused() {
    in_cluster(|lab| {
        start(lab, &webhook_flags(lab).each_ref().map(String::as_str));
        let mut object = ingress(lab, &["/ Prefix web"], &[]).apply();
        for (key, value, expected) in [
            ("nginx.org/proxy-read-timeout", "10s", true),
            ("nginx.org/proxy-read-timeout", "soon", false),
            ("nginx.org/server-snippets", "return 200;", false),
            ("nginx.org/policies", "not-yet-applied", true),
            ("nginx.ingress.kubernetes.io/proxy-read-timeout", "soon", true),
        ] {
            object["metadata"]["annotations"] = json!({key: value});
            assert_eq!(is_admitted(lab, &object), expected, "{key}: {value}");
        }
    });
}
