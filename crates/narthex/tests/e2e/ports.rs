//! Ports that cannot be opened, and ports that must stay closed.

use std::net::{TcpListener, TcpStream};

use crate::lab::*;

const BALANCER: &str = "10.241.0.1";
const POOL: &str = "--lb-address-pool=10.241.0.1/32";
const PUBLISH: &str = "--publish-status-address=192.0.2.1";

/// The objects that the status page and the metrics show `PortUnavailable` on.
fn unavailable() -> [Vec<String>; 2] {
    let page = Request::new("/api/status").address("127.0.0.1").port(10246).host("localhost:10246");
    let status: Value = serde_json::from_slice(&page.send().body).unwrap();
    let items = status["diagnoses"]["items"].as_array().unwrap().iter();
    let on_page = items.filter(|item| item["reason"] == "PortUnavailable");
    let metrics = Request::new("/metrics").port(10254).send();
    let series = metrics.text().lines();
    let labels = series
        .filter_map(|line| line.strip_prefix(r#"narthex_diagnoses{reason="PortUnavailable","#));
    [
        on_page.map(|item| item["object"].as_str().unwrap().into()).collect(),
        labels.map(Into::into).collect(),
    ]
}

fn health() -> u16 {
    Request::new("/healthz").port(10254).status()
}

fn balancer_serves(port: u16) -> bool {
    let response = Request::new("/").address(BALANCER).port(port).try_send();
    response.is_ok_and(|response| response.service() == Some("web"))
}

#[test]
fn a_tcp_services_port_that_another_holds_is_diagnosed_until_it_is_free() {
    in_cluster(|lab| {
        let holder = TcpListener::bind((NODE, 5432)).unwrap();
        lab.flags(&["--tcp-services-configmap=edge/tcp", PUBLISH]);
        lab.service::<1>("db");
        lab.config_map("edge/tcp", json!({"5432": "shop/db:80"}));
        let line = lab.narthex().line_with("PortUnavailable on ConfigMap edge/tcp");
        assert!(line.contains("data[5432]: port 5432 cannot be opened because another socket"));
        let series = r#"kind="ConfigMap",namespace="edge",name="tcp"} 1"#;
        becomes([["edge/tcp"], [series]], unavailable);
        eventually("the pod has an Event", || {
            let events = lab
                .cluster()
                .get("/api/v1/namespaces/edge/events?fieldSelector=reason=PortUnavailable");
            events["items"].to_string().contains("ConfigMap edge/tcp, data[5432]")
        });

        drop(holder);
        lab.narthex().line_with("PortUnavailable on ConfigMap edge/tcp is gone");
        becomes([[""; 0]; 2], unavailable);
        assert_eq!(lab.get("/").port(5432).send().served(), "db");
    });
}

#[test]
fn an_alb_gets_no_address_while_another_holds_its_port_and_never_loses_one() {
    in_cluster(|lab| {
        let cluster = lab.cluster();
        let holder = TcpListener::bind(("0.0.0.0", 8000)).unwrap();
        cluster.allow_alb();
        lab.flags(&[POOL, PUBLISH]);
        let on_ports =
            |ports| lab.alb(&["/ Prefix web"], &[("listen-ports", ports)]).name("main").apply();
        let ingress = on_ports(r#"[{"HTTP": 8000}]"#);
        lab.narthex().line_with("PortUnavailable on Ingress shop/main");
        assert!(cluster.warning(&ingress, "PortUnavailable").contains("10.241.0.1:8000"));
        let series = r#"kind="Ingress",namespace="shop",name="main"} 1"#;
        becomes([["shop/main"], [series]], unavailable);
        // A later Ingress has its address, so the writer has had its turn.
        lab.address_of(&lab.ingress(&["/first Prefix web"]).apply());
        assert_eq!(cluster.addresses(&ingress), [""; 0]);

        drop(holder);
        becomes([BALANCER], || cluster.addresses(&ingress));
        becomes([[""; 0]; 2], unavailable);
        assert!(balancer_serves(8000));

        let _holder = TcpListener::bind(("0.0.0.0", 8001)).unwrap();
        on_ports(r#"[{"HTTP": 8000}, {"HTTP": 8001}]"#);
        becomes([["shop/main"], [series]], unavailable);
        lab.address_of(&lab.ingress(&["/second Prefix web"]).apply());
        assert_eq!(cluster.addresses(&ingress), [BALANCER]);
    });
}

#[test]
fn an_unusable_config_map_stops_no_alb_and_serves_no_host_without_its_guard() {
    in_cluster(|lab| {
        lab.cluster().allow_alb();
        lab.flags(&[POOL]);
        lab.settings(json!({"block-cidrs": format!("{CLIENT},nonsense")}));
        let alb = lab.alb(&["/ Prefix web"], &[]).apply();
        let narthex = lab.start("narthex-0", &[]);
        narthex.line_with("InvalidSetting on ConfigMap edge/settings");
        becomes([BALANCER], || lab.cluster().addresses(&alb));
        assert!(balancer_serves(80));
        assert_eq!(health(), 200);
        drop(narthex);

        // A pod that cannot serve this Ingress must not take the place of one that does.
        lab.web(&[]);
        let _narthex = lab.start("narthex-0", &[]);
        eventually("the ALB is served", || balancer_serves(80));
        assert_eq!(health(), 500);
        assert!(TcpStream::connect((NODE, 80)).is_err());

        lab.settings(json!({"block-cidrs": CLIENT}));
        becomes(200, health);
        let status = || Request::new("/").try_send().ok().map(|response| response.status);
        becomes(Some(403), status);
        assert!(balancer_serves(80));
    });
}
