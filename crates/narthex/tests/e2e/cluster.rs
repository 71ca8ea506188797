//! Following a cluster's objects, and telling their owners what is wrong.

use crate::lab::*;

fn health() -> Option<u16> {
    Request::new("/healthz").port(10254).try_send().ok().map(|response| response.status)
}

#[test]
fn the_class_decides_which_ingresses_are_served() {
    in_cluster(|lab| {
        let class = |controller| {
            lab.object(
                "networking.k8s.io/v1",
                "IngressClass",
                "/public",
                json!({"spec": {"controller": controller}}),
            )
        };
        let ingress = |path: &str, class| {
            lab.ingress(&[&format!("{path} Prefix web")]).set("/spec/ingressClassName", class)
        };
        let foreign = class("example.com/other");
        ingress("/named", json!("public")).apply();
        ingress("/annotated", Value::Null)
            .annotations(&[("kubernetes.io/ingress.class", "nginx")])
            .apply();
        ingress("/none", Value::Null).apply();
        assert_eq!(lab.served(["/named", "/annotated", "/none"]), ["404", "web", "404"]);
        lab.delete(&foreign);
        class("k8s.io/ingress-nginx");
        lab.flags(&["--watch-ingress-without-class"]);
        assert_eq!(lab.served(["/named", "/annotated", "/none"]), ["web"; 3]);
    });
}

#[test]
fn a_deleted_class_is_named_on_each_ingress_that_narthex_served() {
    in_cluster(|lab| {
        lab.flags(&["--publish-status-address=edge.test"]);
        let spec = json!({"spec": {"controller": "k8s.io/ingress-nginx"}});
        let class = || lab.object("networking.k8s.io/v1", "IngressClass", "/public", spec.clone());
        let ingress = |name, class: &str| {
            let ingress = lab.ingress(&[&format!("/{name} Prefix web")]).name(name);
            ingress.set("/spec/ingressClassName", json!(class)).apply()
        };
        let theirs = ingress("theirs", "gce");
        lab.cluster()
            .set_status(&theirs, json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.9"}]}}));
        let public = class();
        let ours = ingress("ours", "public");
        lab.address_of(&ours);

        lab.delete(&public);
        let event = lab.cluster().warning(&ours, "IngressClassNotFound");
        let line = lab.narthex().line_with("IngressClassNotFound on Ingress shop/ours");
        for text in [event, line] {
            assert!(text.contains("\"public\""), "{text}");
            assert!(text.contains("spec.controller: k8s.io/ingress-nginx"), "{text}");
        }
        assert!(!lab.narthex().log().contains("on Ingress shop/theirs"));
        class();
        becomes(["web"], || lab.served(["/ours"]));
    });
}

#[test]
fn changes_and_deletions_take_effect() {
    in_cluster(|lab| {
        let ingress = lab.web(&[]);
        let post = lab.get("/").body(vec![b'x'; 2000]);
        assert_eq!(post.send().served(), "web");
        lab.endpoints("web", &[&Pod::start("moved").ip]);
        becomes("moved", || post.send().served());
        lab.settings(json!({"proxy-body-size": "1k"}));
        becomes(413, || post.status());
        lab.settings(json!({"proxy-body-size": "4k"}));
        becomes(200, || post.status());
        lab.delete(&ingress);
        becomes(404, || post.status());
    });
}

#[test]
fn diagnoses_become_events_and_log_lines_and_end_when_mended() {
    in_cluster(|lab| {
        lab.flags(&["--publish-status-address=192.0.2.1"]);
        let pod = lab.object(
            "v1",
            "Pod",
            "edge/narthex-0",
            json!({"spec": {"containers": [{"name": "a", "image": "a"}]}}),
        );
        lab.settings(json!({"keep-alive": "75s"}));
        let healthy = lab.web(&[]);
        let broken = lab.ingress(&["/b Prefix wbe:80"]).name("broken").apply();
        lab.narthex();
        let cluster = lab.cluster();
        assert_eq!(
            cluster.warning(&broken, "ServiceNotFound"),
            "ServiceNotFound: spec.rules[0].http.paths[0].backend.service: there is no Service shop/wbe, \
             so its requests get 503. Create it, or name one that exists: web, marker."
        );
        assert!(
            cluster.warning(&pod, "InvalidSetting").contains("edge/settings, data[keep-alive]")
        );
        lab.narthex().line_with("ServiceNotFound on Ingress shop/broken");

        lab.flags(&["--publish-status-address=192.0.2.1"]);
        lab.service::<0>("other");
        lab.narthex();
        eventually("the Event is reworded", || {
            cluster.warning(&broken, "ServiceNotFound").contains("other")
        });
        assert_eq!(cluster.warnings(&broken).len(), 1, "a new leader takes over the Event");
        assert_eq!(cluster.warnings(&healthy), [""; 0]);
        lab.service::<1>("wbe");
        lab.narthex().line_with("ServiceNotFound on Ingress shop/broken is gone");
    });
}

#[test]
fn losing_the_api_server_changes_nothing_for_traffic() {
    in_cluster(|lab| {
        lab.web(&[]);
        let request = lab.get("/");
        lab.cluster().kill_api();
        let assert_serving = || assert_eq!((request.status(), health()), (200, Some(200)));
        eventually("narthex has noticed", || {
            assert_serving();
            lab.narthex().log().contains("cannot watch ingresses")
        });
        assert_serving();
        lab.cluster().start_api();
        lab.ingress(&["/new Prefix new"]).apply();
        becomes("new", || lab.get("/new").send().served());
    });
}

#[test]
fn no_request_is_accepted_before_everything_is_loaded() {
    in_cluster(|lab| {
        lab.web(&[]);
        lab.cluster().kill_api();
        let narthex = lab.start("narthex-0", &[]);
        becomes(Some(500), health);
        narthex.line_with("cannot watch ingresses");
        assert!(Request::new("/").try_send().is_err());
        lab.cluster().start_api();
        becomes(Some(200), health);
        assert_eq!(Request::new("/").send().served(), "web");
    });
}

#[test]
fn a_role_that_lacks_a_rule_is_told_which() {
    in_cluster(|lab| {
        const ROLE: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles/narthex";
        let rules = lab.cluster().get(ROLE)["rules"].as_array().unwrap().clone();
        let allow_all_but = |kinds: &[&str]| {
            let kept =
                rules.iter().filter(|rule| !kinds.iter().any(|kind| rule["resources"][0] == *kind));
            lab.cluster().patch(ROLE, json!({"rules": Value::from_iter(kept.cloned())}));
        };
        lab.web(&[("kubernetes.io/ingress.class", "nginx")]);
        allow_all_but(&["endpointslices", "ingressclasses"]);
        let narthex = lab.start("narthex-0", &[]);
        narthex.line_with(r#"{apiGroups: ["discovery.k8s.io"], resources: [endpointslices], verbs: [list, watch]}"#);
        assert_eq!(health(), Some(500));

        allow_all_but(&["ingressclasses"]);
        becomes(Some(200), health);
        assert_eq!(Request::new("/").send().served(), "web");
        narthex.line_with("may not list ingressclasses");
    });
}
