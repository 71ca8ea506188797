//! `narthex check` on a cluster in which narthex is not installed.

use super::*;

#[test]
fn the_running_controller_is_found_and_nothing_is_written() {
    in_cluster(|lab| {
        let container = json!({
            "name": "controller",
            "image": "example.test/ingress-nginx/controller:v1.15.1",
            "args": ["/nginx-ingress-controller", "--configmap=$(POD_NAMESPACE)/settings", "--annotations-prefix=own.test", "--no-such-flag"],
        });
        lab.object("v1", "Pod", "edge/old", json!({"spec": {"containers": [container]}}));
        lab.settings(json!({"block-cidrs": "nonsense"}));
        let ingress = lab.annotate(&[("own.test/rewrite-taget", "/")]);
        lab.ingress(&["/a Prefix no-such"]).apply();
        let before = lab.cluster().read(&ingress);

        let checked = run_on(lab, &["check", "-ojson"]);
        assert_eq!(
            checked.reasons(),
            ["InvalidSetting", "ServiceNotFound", "UnknownAnnotation", "SwapHazard"]
        );
        assert_eq!(
            checked.json()["controllers"],
            json!([{"kind": "Pod", "namespace": "edge", "name": "old"}])
        );
        assert_eq!((checked.status, &checked.json()["wouldStart"]), (1, &json!(false)));
        assert_eq!(lab.cluster().read(&ingress), before);
        for kind in [
            // The API server sometimes writes one of its own about a new Service.
            "/api/v1/namespaces/shop/events?fieldSelector=source=narthex",
            "/apis/coordination.k8s.io/v1/namespaces/edge/leases",
        ] {
            assert_eq!(lab.cluster().get(kind)["items"], json!([]));
        }
    });
}
