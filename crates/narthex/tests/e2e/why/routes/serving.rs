//! `narthex serve` on routes.

use std::net::UdpSocket;
use std::time::Duration;

use super::*;

#[test]
fn serve_runs_a_lone_route_on_its_own_ports_until_the_files_have_had_a_gateway() {
    from_files(|lab| {
        let pod = Pod::start("web");
        lab.flags(&[&format!("--backend=shop/web:80={}:8080", pod.ip)]);
        let rules = json!([{"backendRefs": [{"name": "web", "port": 80}]}]);
        route(lab, "HTTPRoute", "main", "edge", &[HOST], rules);
        assert_eq!(lab.served(["/"]), ["web"]);
        assert_eq!(lab.get("/").https().send().served(), "web");
        lab.narthex().line_with("Gateway shop/edge is not in the files, so one is assumed");
        lab.narthex()
            .line_with(&format!("gateway/shop/edge shares narthex's own ports: HTTP on {NODE}:80"));

        let real = gateway(lab, "edge", "narthex", json!([http()]));
        assert_eq!(lab.get("/").port(announced(lab, 80, "edge")).send().served(), "web");
        lab.delete(&real);
        assert_eq!(lab.served(["/"]), ["404"]);
        lab.narthex().line_with("RouteNotAttached on HTTPRoute shop/main");
    });
}

#[test]
fn serve_says_where_the_ports_of_streams_are() {
    from_files(|lab| {
        let pod = Pod::start("db");
        let dns = UdpSocket::bind((&*pod.ip, 5353)).unwrap();
        dns.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        lab.flags(&[
            &format!("--backend=shop/db:5432={}:8080", pod.ip),
            &format!("--backend=shop/dns:53={}:5353", pod.ip),
        ]);
        for (kind, name, port) in [("TCPRoute", "db", 5432), ("UDPRoute", "dns", 53)] {
            route(
                lab,
                kind,
                name,
                "edge",
                &[],
                json!([{"backendRefs": [{"name": name, "port": port}]}]),
            );
        }
        assert_eq!(lab.get("/").port(announced(lab, 5432, "edge")).send().served(), "db");
        let client = UdpSocket::bind((CLIENT, 0)).unwrap();
        client.send_to(b"ping", (NODE, announced(lab, 53, "edge"))).unwrap();
        let mut got = [0; 4];
        dns.recv(&mut got).unwrap();
        assert_eq!(&got, b"ping");
    });
}
