//! What the leader writes, and what it leaves alone.

use std::net::TcpListener;

use super::*;

/// How many updates of Gateway API's objects the API server has been sent.
fn updates(lab: &Lab) -> u64 {
    let metrics = lab.cluster().kubectl(&["get", "--raw", "/metrics"]).unwrap();
    let counts = metrics.lines().filter(|line| {
        line.starts_with("apiserver_request_total{")
            && line.contains(GROUP)
            && line.contains("\"PUT\"")
    });
    counts.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
}

#[test]
fn what_others_have_written_stays_and_nothing_is_written_twice() {
    with_gateways(&[], |lab| {
        let cluster = lab.cluster();
        let foreign = |kind: &str| json!({"type": kind, "status": "True", "reason": "Theirs", "message": "", "lastTransitionTime": "2020-01-01T00:00:00Z"});
        let entry = |gateway: &str| {
            let parent =
                json!({"group": GROUP, "kind": "Gateway", "namespace": "shop", "name": gateway});
            json!({"parentRef": parent, "controllerName": "example.com/other", "conditions": [foreign("Accepted")]})
        };
        object(lab, "GatewayClass", "/theirs", json!({"controllerName": "example.com/other"}));
        let theirs = object(
            lab,
            "Gateway",
            "theirs",
            json!({"gatewayClassName": "theirs", "listeners": [http()]}),
        );
        let untouched = cluster.read(&theirs);
        let long_name = ["a".repeat(63).as_str(); 4].join(".")[..253].to_owned();
        let main = route(lab, "main", &["theirs", "main", &long_name], HOST, &[to(lab, "web")]);
        cluster.set_status(&main, json!({"parents": [entry("theirs"), entry("main")]}));
        let gateway = shared_gateway(lab, "main", &[http()]);
        expect_condition(lab, &main, "/parents/2", "Accepted True Accepted");
        let long = own_gateway(lab, &long_name, OWN, &[http()]);
        expect_condition(lab, &main, "/parents/3", "Accepted True Accepted");
        for gateway in [&gateway, &long] {
            expect_condition(lab, gateway, "", "Programmed True Programmed");
        }
        expect([(own("/"), "web"), (shared("/"), "web")]);
        eventually("the long name has a Service", || {
            cluster.get("/api/v1/namespaces/shop/services").to_string().contains("gateway-aaaa")
        });

        let mut status = cluster.read(&gateway)["status"].take();
        status["conditions"] = json!([foreign("example.com/Audited")]);
        cluster.set_status(&gateway, status);
        expect_condition(lab, &gateway, "", "Programmed True Programmed");
        assert_eq!(
            cluster.read(&gateway)["status"]["conditions"][0],
            foreign("example.com/Audited")
        );

        // Routes are written last, so this one's status shows that the new leader has seen to the rest.
        lab.flags(&[POOL, PUBLISH]);
        lab.delete(&json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"namespace": "edge", "name": "leader"}}));
        let before = updates(lab);
        let last = route(lab, "the-last", &["main#no-such"], HOST, &[to(lab, "web")]);
        lab.narthex();
        expect_condition(lab, &last, "/parents/0", "Accepted False NoMatchingParent");
        becomes(before + 1, || updates(lab));

        lab.delete(&long);
        route(lab, "main", &["theirs", &long_name], HOST, &[to(lab, "web")]);
        let others = json!([entry("theirs"), entry("main")]);
        becomes(others, || cluster.read(&main)["status"]["parents"].take());
        assert_eq!(cluster.read(&theirs), untouched);
    });
}

#[test]
fn a_gateway_tells_of_a_port_that_is_taken_and_shows_the_addresses_that_fit() {
    in_cluster(|lab| {
        install(lab, Crds::Experimental);
        let nodes = Vec::from_iter((1..=20).map(|node| format!("192.0.2.{node}"))).join(",");
        lab.flags(&[POOL, &format!("--publish-status-address={nodes}")]);
        let taken = TcpListener::bind((OWN, 8000)).unwrap();
        let second = with(http(), json!({"name": "second", "port": 8000}));
        let gateway = own_gateway(lab, "main", OWN, &[http(), second]);
        let beside = shared_gateway(lab, "beside", &[http()]);
        route(lab, "main", &["main"], HOST, &[to(lab, "web")]);
        lab.narthex();

        let message =
            expect_condition(lab, &gateway, "/listeners/1", "Accepted False PortUnavailable");
        assert_has(&message, "10.241.0.1:8000 cannot be opened");
        expect_condition(lab, &gateway, "/listeners/0", "Programmed True Programmed");
        expect([(own("/"), "web")]);
        drop(taken);
        expect_condition(lab, &gateway, "/listeners/1", "Programmed True Programmed");
        expect([(own("/").port(8000), "web")]);

        expect_condition(lab, &beside, "", "Programmed True Programmed");
        let addresses = || lab.cluster().read(&beside)["status"]["addresses"].take();
        let shown = addresses();
        assert_eq!(shown.as_array().unwrap().len(), 16);
        lab.config_map("edge/shared", json!({"share-address": "yes, please"}));
        expect_condition(lab, &beside, "", "Accepted False InvalidParameters");
        assert_eq!(addresses(), shown);
    });
}
