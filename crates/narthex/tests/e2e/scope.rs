//! The flags that say which objects and pods count.

use crate::lab::*;

#[test]
fn only_the_watched_namespace_is_served() {
    in_cluster(|lab| {
        lab.web(&[]);
        let foreign = lab.ingress(&["/ Prefix web"]).host("other.test").name("edge/foreign");
        foreign.apply();
        let statuses = || [HOST, "other.test"].map(|host| lab.get("/").host(host).status());
        assert_eq!(statuses(), [200, 503]);
        lab.flags(&["--watch-namespace=shop"]);
        assert_eq!(statuses(), [200, 404]);
    });
}

#[test]
fn a_namespace_is_served_while_it_has_the_label() {
    in_cluster(|lab| {
        let label = |namespace: &str, value: Value| {
            let change = json!({"metadata": {"labels": {"team": value}}});
            lab.cluster().patch(&format!("/api/v1/namespaces/{namespace}"), change);
        };
        label("shop", json!("a"));
        lab.flags(&["--watch-namespace-selector=team=a"]);
        lab.ingress(&["/ Prefix web"]).name("edge/foreign").apply();
        assert_eq!(lab.get("/").status(), 404);
        label("edge", json!("a"));
        becomes(503, || lab.get("/").status());
        label("edge", Value::Null);
        becomes(404, || lab.get("/").status());
    });
}

#[test]
fn hints_keep_traffic_in_the_replicas_zone() {
    in_cluster(|lab| {
        let labels = json!({"topology.kubernetes.io/zone": "east"});
        lab.object("v1", "Node", "/node", json!({"metadata": {"labels": labels}}));
        let spec =
            json!({"nodeName": "node", "containers": [{"name": "narthex", "image": "narthex"}]});
        lab.object("v1", "Pod", "edge/narthex-0", json!({"spec": spec}));

        let [east, west] = lab.service("web");
        let metadata = json!({"annotations": {"service.kubernetes.io/topology-mode": "auto"}});
        let ports = json!([{"name": "http", "port": 80, "targetPort": 8080}]);
        lab.object("v1", "Service", "web", json!({"metadata": metadata, "spec": {"ports": ports}}));
        let hinted = |pod: &Pod, zone| json!({"addresses": [pod.ip], "hints": {"forZones": [{"name": zone}]}});
        let change = json!({"endpoints": [hinted(&east, "east"), hinted(&west, "west")]});
        lab.cluster().patch("/apis/discovery.k8s.io/v1/namespaces/shop/endpointslices/web", change);
        lab.web(&[]);
        lab.flags(&["--enable-topology-aware-routing"]);
        (0..10).for_each(|_| assert_eq!(lab.get("/").send().pod(), east.ip));
    });
}

#[test]
fn annotations_are_read_under_the_given_prefix() {
    from_files(|lab| {
        lab.flags(&["--annotations-prefix=edge.test"]);
        lab.web(&[("edge.test/upstream-vhost", "ours"), ("upstream-vhost", "theirs")]);
        assert_eq!(lab.get("/").send().seen().header("Host"), Some("ours"));
    });
}
