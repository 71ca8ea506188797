//! What keeps Gateways and namespaces apart.

use super::*;

#[test]
fn the_routes_of_two_gateways_never_meet() {
    with_gateways(&[], |lab| {
        let one = own_gateway(lab, "one", OWN, &[http()]);
        own_gateway(lab, "two", OTHER, &[http()]);
        shared_gateway(lab, "three", &[http()]);
        for name in ["one", "two", "three"] {
            route(
                lab,
                name,
                &[name],
                HOST,
                &[prefix(lab, "/same", name), prefix(lab, &format!("/{name}"), name)],
            );
        }
        lab.ingress(&["/old Prefix web"]).apply();
        expect([
            (own("/same"), "one"),
            (own("/same").address(OTHER), "two"),
            (shared("/same"), "three"),
            (shared("/old"), "web"),
            (own("/old"), "404"),
            (own("/two"), "404"),
            (own("/three"), "404"),
            (shared("/one"), "404"),
            (own("/same").https(), CLOSED),
            (own("/same").address("10.241.0.3"), CLOSED),
        ]);

        outlive(lab, &one);
        let newcomer = own_gateway(lab, "a-newcomer", OWN, &[http()]);
        route(lab, "a-newcomer", &["a-newcomer"], HOST, &[to(lab, "web")]);
        expect_condition(lab, &newcomer, "", "Programmed False AddressNotUsable");
        expect([(own("/same"), "one"), (own("/"), "404")]);
    });
}

#[test]
fn taking_a_grant_away_takes_effect_on_open_connections_too() {
    with_gateways(&[], |lab| {
        let in_edge = |name: &str| {
            let pod = Pod::start(name);
            let ports = json!([{"name": "http", "port": 80, "targetPort": 8080}]);
            lab.object("v1", "Service", &format!("edge/{name}"), json!({"spec": {"ports": ports}}));
            let slice = json!({
                "metadata": {"labels": {"kubernetes.io/service-name": name}},
                "addressType": "IPv4",
                "ports": [{"name": "http", "port": 8080}],
                "endpoints": [{"addresses": [pod.ip]}],
            });
            lab.object("discovery.k8s.io/v1", "EndpointSlice", &format!("edge/{name}"), slice);
            (pod, json!({"namespace": "edge", "name": name, "port": 80}))
        };
        let (_, far) = in_edge("far");
        let (far_copies, far_mirror) = in_edge("copies");
        let [near_copies] = lab.service("near");
        lab.tls_secret("edge/tls", &Certificate::new(HOST));
        let of_services = grant(lab, GROUP, "HTTPRoute", "Service");
        let of_secrets = grant(lab, GROUP, "Gateway", "Secret");
        // It is for another kind, and must not stand in for those.
        grant(lab, GROUP, "GRPCRoute", "Service");

        let tls = json!({"certificateRefs": [{"namespace": "edge", "name": "tls"}]});
        let gateway =
            own_gateway(lab, "main", OWN, &[http(), with(https(""), json!({"tls": tls}))]);
        let mirrors = [mirror(far_mirror), mirror(backend(lab, "near"))];
        let rules =
            [json!({"backendRefs": [far]}), filtered(prefix(lab, "/mirrored", "web"), &mirrors)];
        let main = route(lab, "main", &["main"], HOST, &rules);
        expect([(own("/").https(), "far"), (own("/mirrored"), "web")]);
        let has_seen =
            |pod: &Pod, target| pod.requests().iter().any(|head| head.target() == target);
        eventually("the far mirror has a copy", || {
            own("/mirrored").send();
            has_seen(&far_copies, "/mirrored")
        });

        let mut kept = own("/").https().connect();
        assert_eq!(kept.send(&own("/")).served(), "far");
        lab.delete(&of_services);
        becomes("500", || kept.send(&own("/")).served());
        expect_condition(lab, &main, "/parents/0", "ResolvedRefs False RefNotPermitted");
        assert_eq!(kept.send(&own("/mirrored/later")).served(), "web");
        eventually("the near mirror has a copy", || has_seen(&near_copies, "/mirrored/later"));
        assert!(!has_seen(&far_copies, "/mirrored/later"));

        lab.delete(&of_secrets);
        expect_condition(lab, &gateway, "/listeners/1", "ResolvedRefs False RefNotPermitted");
        expect([(own("/mirrored").https(), CLOSED), (own("/mirrored"), "web")]);
        assert!(!kept.try_send(&own("/mirrored")).is_ok_and(|response| response.status == 200));
    });
}
