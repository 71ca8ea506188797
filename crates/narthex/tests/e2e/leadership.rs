//! The Lease, and the status that its holder writes.

use jiff::{SignedDuration, Timestamp};
use rustix::process::Signal;

use crate::lab::*;

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/edge/leases/leader";

fn holder(lab: &Lab) -> Value {
    lab.cluster().get(LEASE)["spec"]["holderIdentity"].take()
}

/// Replica `n` has ports of its own and publishes an address of its own, which shows who wrote.
fn replica(lab: &Lab, n: u16, ttl: &str) -> Narthex {
    let flags = format!(
        "--http-port=808{n} --https-port=844{n} --healthz-port=1025{n} --publish-status-address=192.0.2.{n} \
         --election-ttl={ttl} --post-shutdown-grace-period=0"
    );
    let narthex = lab.start(&format!("narthex-{n}"), &flags.split_whitespace().collect::<Vec<_>>());
    narthex.line_with("serving");
    narthex
}

fn controller_pod(lab: &Lab, name: &str, node: &str, revision: &str) -> Value {
    let pod = json!({
        "metadata": {"labels": {"app": "narthex", "pod-template-hash": revision}},
        "spec": {"nodeName": node, "containers": [{"name": "narthex", "image": "narthex"}]},
    });
    lab.object("v1", "Pod", &format!("edge/{name}"), pod)
}

fn renewed_at(lab: &Lab) -> Timestamp {
    lab.cluster().get(LEASE)["spec"]["renewTime"].as_str().unwrap().parse().unwrap()
}

/// Returns once the leader has made every write that was due, by having it write to a new Ingress.
/// It rests between two writes to one object, so the second write outlasts any earlier rest.
fn wait_for_writes(lab: &Lab, host: &str) {
    let cluster = lab.cluster();
    let later = lab.ingress(&["/ Prefix web"]).host(host).apply();
    eventually("its status is written", || !cluster.addresses(&later).is_empty());
    cluster.set_status(&later, json!({"loadBalancer": {"ingress": []}}));
    eventually("its status is written again", || !cluster.addresses(&later).is_empty());
}

/// Returns once the leader has acted on a lookup that failed, as an Event on a new Ingress shows.
fn wait_for_failed_lookup(lab: &Lab, host: &str, problem: &str) {
    let later = lab.ingress(&["/ Prefix web"]).host(host).apply();
    eventually(problem, || lab.cluster().warnings(&later).iter().any(|it| it.contains(problem)));
}

#[test]
fn status_is_written_once_and_leaves_the_rest_of_the_object_alone() {
    in_cluster(|lab| {
        lab.flags(&["--publish-status-address=lb.example.com,192.0.2.1"]);
        let ingress = lab
            .ingress(&["/ Prefix web"])
            .annotations(&[
                ("kubectl.kubernetes.io/last-applied-configuration", "{}"),
                ("example.com/team", "blue"),
            ])
            .set("/metadata/labels", json!({"app": "shop"}))
            .set("/metadata/finalizers", json!(["example.com/hold"]))
            .apply();
        let foreign =
            lab.ingress(&["/ Prefix web"]).set("/spec/ingressClassName", json!("other")).apply();
        let cluster = lab.cluster();
        let before = cluster.read(&ingress);
        lab.narthex();
        becomes(["192.0.2.1", "lb.example.com"], || cluster.addresses(&ingress));
        let after = cluster.read(&ingress);
        for field in ["/metadata/labels", "/metadata/annotations", "/metadata/finalizers", "/spec"]
        {
            assert_eq!(after.pointer(field), before.pointer(field));
        }
        assert_eq!(
            after["status"]["loadBalancer"]["ingress"],
            json!([{"ip": "192.0.2.1"}, {"hostname": "lb.example.com"}])
        );
        wait_for_writes(lab, "later.test");
        assert_eq!(cluster.read(&ingress), after);
        assert_eq!(cluster.addresses(&foreign), [""; 0]);

        cluster.set_status(&ingress, json!({"loadBalancer": {"ingress": []}}));
        becomes(2, || cluster.addresses(&ingress).len());
    });
}

#[test]
fn status_follows_a_service_of_any_type_and_is_never_emptied() {
    in_cluster(|lab| {
        lab.flags(&["--publish-service=edge/published"]);
        let ingress = lab.web(&[]);
        let cluster = lab.cluster();
        let service = |mut spec: Value| {
            spec["ports"] = json!([{"port": 80}]);
            lab.object("v1", "Service", "edge/published", json!({"spec": spec}))
        };
        let published = service(json!({"type": "LoadBalancer", "clusterIP": "10.248.0.9"}));
        lab.narthex();
        assert!(
            cluster.warning(&ingress, "NoAddressToPublish").contains("--publish-status-address")
        );
        assert_eq!(cluster.addresses(&ingress), [""; 0]);

        cluster.set_status(
            &published,
            json!({"loadBalancer": {"ingress": [{"hostname": "lb.example.com"}]}}),
        );
        becomes(["lb.example.com"], || cluster.addresses(&ingress));
        cluster.set_status(&published, json!({"loadBalancer": {"ingress": []}}));
        wait_for_failed_lookup(lab, "later.test", "that has no address");
        assert_eq!(cluster.addresses(&ingress), ["lb.example.com"]);

        for (spec, address) in [
            (json!({"type": "NodePort", "clusterIP": "10.248.0.9"}), "10.248.0.9"),
            (json!({"type": "NodePort", "externalIPs": ["192.0.2.7"]}), "192.0.2.7"),
            (json!({"type": "ClusterIP", "clusterIP": "10.248.0.10"}), "10.248.0.10"),
            (
                json!({"type": "ExternalName", "externalName": "edge.example.com"}),
                "edge.example.com",
            ),
        ] {
            lab.delete(&published);
            service(spec);
            becomes([address], || cluster.addresses(&ingress));
        }
        lab.delete(&published);
        lab.narthex().line_with("edge/published, which does not exist");
        wait_for_failed_lookup(lab, "last.test", "which does not exist");
        assert_eq!(cluster.addresses(&ingress), ["edge.example.com"]);
    });
}

#[test]
fn without_a_flag_status_holds_the_nodes_of_ready_replicas() {
    in_cluster(|lab| {
        let ingress = lab.web(&[]);
        let cluster = lab.cluster();
        let nodes = [
            json!([{"type": "InternalIP", "address": "10.0.0.1"}, {"type": "ExternalIP", "address": "192.0.2.1"}]),
            json!([{"type": "InternalIP", "address": "10.0.0.2"}]),
        ];
        let pods = [0, 1].map(|n| {
            let node = lab.object("v1", "Node", &format!("/node-{n}"), json!({}));
            cluster.set_status(&node, json!({"addresses": nodes[n]}));
            controller_pod(lab, &format!("narthex-{n}"), &format!("node-{n}"), &n.to_string())
        });
        let make_ready = |pod| {
            cluster.set_status(pod, json!({"conditions": [{"type": "Ready", "status": "True"}]}))
        };
        make_ready(&pods[0]);
        lab.narthex();
        becomes(["192.0.2.1"], || cluster.addresses(&ingress));
        make_ready(&pods[1]);
        becomes(["10.0.0.2", "192.0.2.1"], || cluster.addresses(&ingress));
        lab.flags(&["--report-node-internal-ip-address"]);
        lab.narthex();
        becomes(["10.0.0.1", "10.0.0.2"], || cluster.addresses(&ingress));
    });
}

#[test]
fn both_replicas_serve_and_the_other_leads_when_the_leader_is_cut_off() {
    in_cluster(|lab| {
        let ingress = lab.web(&[]);
        let cluster = lab.cluster();
        let first = replica(lab, 1, "4s");
        becomes(["192.0.2.1"], || cluster.addresses(&ingress));
        let _second = replica(lab, 2, "4s");
        assert_eq!([8081, 8082].map(|port| Request::new("/").port(port).status()), [200, 200]);
        let past_expiry = renewed_at(lab) + SignedDuration::from_secs(6);
        eventually("the Lease has outlived its first term", || renewed_at(lab) > past_expiry);
        assert_eq!(
            (holder(lab), cluster.addresses(&ingress)),
            (json!("narthex-1"), vec!["192.0.2.1".into()])
        );

        first.signal(Signal::STOP);
        becomes(["192.0.2.2"], || cluster.addresses(&ingress));
        let version = cluster.read(&ingress)["metadata"]["resourceVersion"].take();
        first.signal(Signal::CONT);
        first.line_with("no longer the leader");
        wait_for_writes(lab, "later.test");
        assert_eq!(holder(lab), "narthex-2");
        assert_eq!(cluster.read(&ingress)["metadata"]["resourceVersion"], version);
    });
}

#[test]
fn a_leader_that_stops_hands_over_at_once_and_leaves_status_alone() {
    in_cluster(|lab| {
        let ingress = lab.web(&[]);
        let cluster = lab.cluster();
        let mut first = replica(lab, 1, "1h");
        becomes("narthex-1", || holder(lab));
        let mut second = replica(lab, 2, "1h");
        first.signal(Signal::TERM);
        assert!(first.wait().success());
        becomes(["192.0.2.2"], || cluster.addresses(&ingress));
        second.signal(Signal::TERM);
        assert!(second.wait().success());
        assert_eq!(cluster.addresses(&ingress), ["192.0.2.2"]);
    });
}

#[test]
fn only_the_last_replica_empties_status_and_only_if_told_to() {
    in_cluster(|lab| {
        lab.flags(&["--update-status-on-shutdown=true"]);
        let ingress = lab.web(&[]);
        let cluster = lab.cluster();
        controller_pod(lab, "narthex-1", "node", "old");
        let sibling = controller_pod(lab, "narthex-2", "node", "new");
        let left_after_stopping = |later_host| {
            let mut narthex = replica(lab, 1, "30s");
            becomes(["192.0.2.1"], || cluster.addresses(&ingress));
            // It empties only a status that its watch has shown it.
            wait_for_writes(lab, later_host);
            narthex.signal(Signal::TERM);
            assert!(narthex.wait().success());
            cluster.addresses(&ingress).len()
        };
        assert_eq!(left_after_stopping("later.test"), 1);
        lab.delete(&sibling);
        assert_eq!(left_after_stopping("last.test"), 0);
    });
}
