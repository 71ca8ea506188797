//! Services in front of Gateways, CRDs and rights that are old, absent or late, and the flags.

use super::*;

const RIGHTS: &str = "--selector=app.kubernetes.io/instance=narthex";

/// The Services that narthex has made in a namespace.
fn services(lab: &Lab, namespace: &str) -> Vec<Value> {
    let selector = "labelSelector=gateway.networking.k8s.io/gateway-name";
    let list = lab.cluster().get(&format!("/api/v1/namespaces/{namespace}/services?{selector}"));
    list["items"].as_array().unwrap().clone()
}

/// Restarts narthex, which need not wait for the Lease of the last one.
fn restart(lab: &Lab, flags: &[&str]) {
    lab.flags(flags);
    lab.cluster().kubectl(&["delete", "leases", "--all", "--namespace=edge"]).unwrap();
    lab.narthex().line_with("this replica is now the leader");
}

#[test]
fn without_a_pool_a_gateway_has_a_service_for_as_long_as_it_exists() {
    in_cluster(|lab| {
        install(lab, Crds::Experimental);
        let cluster = lab.cluster();
        let spec = json!({"containers": [{"name": "narthex", "image": "narthex"}]});
        let pod = json!({"metadata": {"labels": {"app": "narthex"}}, "spec": spec});
        lab.object("v1", "Pod", "edge/narthex-0", pod);
        lab.tls_secret("tls", &Certificate::new(HOST));
        let apply = |infrastructure: Value| {
            let listeners = [http(), https("tls")];
            let spec = json!({"gatewayClassName": "own", "infrastructure": infrastructure, "listeners": listeners});
            object(lab, "Gateway", "main", spec)
        };
        let asked = json!({"a": "1", "b": "2", "narthex.io/address-of": "forged"});
        let gateway = apply(json!({"labels": asked, "annotations": asked}));
        route(lab, "main", &["main"], HOST, &[to(lab, "web")]);
        lab.flags(&[PUBLISH]);
        lab.narthex();

        becomes([1, 1], || ["edge", "shop"].map(|namespace| services(lab, namespace).len()));
        let front =
            with(services(lab, "edge").remove(0), json!({"apiVersion": "v1", "kind": "Service"}));
        let local = services(lab, "shop").remove(0);
        assert_eq!(
            [&front["spec"]["type"], &front["spec"]["selector"]["app"]],
            ["LoadBalancer", "narthex"]
        );
        assert_eq!(local["spec"]["selector"], Value::Null);
        assert_eq!(
            local["metadata"]["ownerReferences"][0]["uid"],
            cluster.read(&gateway)["metadata"]["uid"]
        );
        assert!(!front.to_string().contains("forged"));
        let port = front["spec"]["ports"][0]["targetPort"].as_u64().unwrap().try_into().unwrap();
        expect([(shared("/").port(port), "web"), (shared("/"), "404")]);
        expect_condition(lab, &gateway, "", "Programmed False AddressNotAssigned");
        cluster.set_status(&front, json!({"loadBalancer": {"ingress": [{"hostname": "lb.test"}]}}));
        expect_condition(lab, &gateway, "", "Programmed True Programmed");
        assert_eq!(
            cluster.read(&gateway)["status"]["addresses"],
            json!([{"type": "Hostname", "value": "lb.test"}])
        );

        let expect_keys = |expected: Value| {
            for namespace in ["edge", "shop"] {
                for field in ["labels", "annotations"] {
                    becomes(expected.clone(), || {
                        let map = services(lab, namespace)[0]["metadata"][field].clone();
                        json!([map["a"], map["b"]])
                    });
                }
            }
        };
        expect_keys(json!(["1", "2"]));
        apply(json!({"labels": {"a": "1"}, "annotations": {"a": "1"}}));
        expect_keys(json!(["1", null]));

        let [class, _] = classes(lab);
        lab.delete(&class);
        expect([(shared("/").port(port), CLOSED)]);
        classes(lab);
        expect([(shared("/").port(port), "web")]);

        cluster.kubectl(&["delete", "clusterrolebindings", RIGHTS]).unwrap();
        restart(lab, &[PUBLISH]);
        expect([(shared("/").port(port), CLOSED)]);
        lab.allow_gateway_api();
        expect([(shared("/").port(port), "web")]);
        apply(json!({"labels": {"b": "3"}, "annotations": {"b": "3"}}));
        expect_keys(json!([null, "3"]));
        assert_eq!(cluster.read(&front)["metadata"]["uid"], front["metadata"]["uid"]);

        lab.delete(&gateway);
        becomes(0, || services(lab, "edge").len());
    });
}

/// `version` is that of TCPRoute.
fn serves_with(crds: Crds, version: &str) {
    in_cluster(|lab| {
        lab.install_gateway_api_alone(crds);
        lab.allow_gateway_api();
        let [class, _] = classes(lab);
        let tcp = json!({"name": "tcp", "protocol": "TCP", "port": 9000});
        let gateway = own_gateway(lab, "main", OWN, &[http(), tcp]);
        let guarded = filtered(prefix(lab, "/guarded", "web"), &[extension("staff")]);
        let web = route(lab, "web", &["main"], HOST, &[to(lab, "web"), guarded]);
        let spec = json!({"parentRefs": [{"name": "main"}], "rules": [to(lab, "stream")]});
        let stream =
            lab.object(&format!("{GROUP}/{version}"), "TCPRoute", "stream", json!({"spec": spec}));
        lab.flags(&[POOL, PUBLISH]);
        lab.narthex();

        expect([(own("/"), "web"), (own("/guarded"), "500"), (own("/").port(9000), "stream")]);
        expect_condition(lab, &class, "", "Accepted True Accepted");
        expect_condition(lab, &gateway, "", "Programmed True Programmed");
        for route in [web, stream] {
            expect_condition(lab, &route, "/parents/0", "Accepted True Accepted");
        }
        let log = lab.narthex().log();
        assert!(!log.contains("cannot w") && !log.contains("may not list"), "{log}");
    });
}

#[test]
fn the_standard_channel_is_enough() {
    serves_with(Crds::Standard, "v1");
}

#[test]
fn old_crds_are_read_and_written_in_their_versions() {
    serves_with(Crds::Old, "v1alpha2");
}

#[test]
fn ingress_nginxs_rights_are_enough_until_crds_rights_and_classes_come() {
    in_cluster(|lab| {
        lab.flags(&[POOL, PUBLISH]);
        let ingress = lab.ingress(&["/old Prefix web"]).apply();
        assert_eq!(lab.address_of(&ingress), "192.0.2.1");
        lab.install_gateway_api(Crds::Standard);
        shared_gateway(lab, "main", &[http()]);
        let main = route(lab, "main", &["main"], HOST, &[to(lab, "route")]);
        assert_eq!(lab.served(["/old", "/"]), ["web", "404"]);
        let log = lab.narthex().log();
        assert!(!log.contains("ERROR") && !log.contains("cannot watch"), "{log}");

        lab.allow_gateway_api();
        classes(lab);
        expect([(shared("/"), "route"), (shared("/old"), "web")]);
        expect_condition(lab, &main, "/parents/0", "Accepted True Accepted");

        let crd = "routesettings.narthex.io";
        lab.cluster().kubectl(&["delete", "crd", crd]).unwrap();
        route(lab, "main", &["main"], HOST, &[filtered(to(lab, "route"), &[extension("staff")])]);
        expect([(shared("/"), "500")]);
        lab.install_gateway_api(Crds::Standard);
        settings(lab, "staff", json!({"allowlist-source-range": CLIENT}));
        expect([(shared("/"), "route"), (shared("/").from(STRANGER), "403")]);
    });
}

#[test]
fn a_shadow_writes_nothing_and_replicas_agree_within_the_watched_namespace() {
    in_cluster(|lab| {
        install(lab, Crds::Experimental);
        let cluster = lab.cluster();
        let for_all = with(http(), json!({"allowedRoutes": {"namespaces": {"from": "All"}}}));
        let gateway = shared_gateway(lab, "main", &[for_all]);
        let outside =
            shared_gateway(lab, "edge/outside", &[with(http(), json!({"hostname": HOST}))]);
        let first = route(lab, "a", &["main"], HOST, &[to(lab, "first")]);
        route(lab, "b", &["main"], HOST, &[to(lab, "second"), prefix(lab, "/b", "second")]);
        let guest = route(lab, "edge/guest", &["main"], HOST, &[prefix(lab, "/guest", "no-such")]);
        let apart = own_gateway(lab, "apart", OWN, &[http()]);
        let watched = [&outside, &guest, &gateway, &first, &apart];
        let before = watched.map(|object| cluster.read(object));
        let expect_at = |port| {
            expect(
                [("/", "first"), ("/b", "second"), ("/guest", "first")]
                    .map(|(target, service)| (shared(target).port(port), service)),
            );
        };

        lab.flags(&["--shadow", "--watch-namespace=shop", PUBLISH]);
        lab.narthex();
        expect_at(80);
        lab.catch_up();
        assert_eq!(watched.map(|object| cluster.read(object)), before);
        assert_eq!(services(lab, "edge").len() + services(lab, "shop").len(), 0);

        lab.flags(&["--watch-namespace=shop", PUBLISH]);
        let ports = ["--http-port=81", "--https-port=444", "--healthz-port=1", "--status-port=0"];
        let _second = lab.start("narthex-1", &ports);
        expect_condition(lab, &first, "/parents/0", "Accepted True Accepted");
        becomes(2, || cluster.read(&gateway)["status"]["listeners"][0]["attachedRoutes"].clone());
        lab.narthex();
        expect_at(80);
        expect_at(81);
        assert_eq!([&outside, &guest].map(|object| cluster.read(object)), before[..2]);
    });
}

#[test]
fn a_listener_for_https_also_takes_http3_and_its_service_gets_the_port() {
    in_cluster(|lab| {
        install(lab, Crds::Experimental);
        lab.tls_secret("tls", &Certificate::new(HOST));
        let on = |port: u16, name: &str| with(https("tls"), json!({"name": name, "port": port}));
        let udp = json!({"name": "udp", "port": 8443, "protocol": "UDP"});
        let gateway = own_gateway(lab, "apart", OWN, &[on(443, "free"), on(8443, "taken"), udp]);
        route(lab, "main", &["apart"], HOST, &[to(lab, "web")]);
        lab.flags(&[POOL, PUBLISH, "--enable-http3"]);
        lab.narthex();
        let request = own("/").https();
        expect([(request.clone(), "web")]);
        assert_eq!(request.send().header("Alt-Svc"), Some(r#"h3=":443"; ma=86400"#));
        assert_eq!(Http3::connect(&request).unwrap().send(&request).served(), "web");
        assert_eq!(request.port(8443).send().header("Alt-Svc"), None);

        lab.delete(&gateway);
        object(
            lab,
            "Gateway",
            "behind",
            json!({"gatewayClassName": "own", "listeners": [on(443, "free")]}),
        );
        let spec = json!({"containers": [{"name": "a", "image": "a"}]});
        lab.object(
            "v1",
            "Pod",
            "edge/narthex-0",
            json!({"metadata": {"labels": {"app": "narthex"}}, "spec": spec}),
        );
        lab.flags(&[PUBLISH, "--enable-http3"]);
        lab.narthex();
        let ports = || {
            lab.cluster().get("/api/v1/namespaces/edge/services")["items"][0]["spec"]["ports"]
                .clone()
        };
        eventually("its Service has two ports", || ports()[1].is_object());
        let ports = ports();
        assert_eq!([&ports[0]["protocol"], &ports[1]["protocol"]], ["TCP", "UDP"]);
        assert_eq!(
            [&ports[0]["port"], &ports[0]["targetPort"]],
            [&ports[1]["port"], &ports[1]["targetPort"]]
        );
    });
}
