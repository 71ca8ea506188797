//! TransportServers, and the ports that a GlobalConfiguration or an annotation opens.

use std::net::TcpStream;

use super::*;
use crate::streams::{assert_shouts_back, udp_service};

fn with_listeners(lab: &Lab, listeners: &str) {
    let flags =
        ["--global-configuration=edge/ports", "--enable-tls-passthrough", "--enable-snippets"];
    serve_f5(lab, &flags);
    resource(lab, "GlobalConfiguration", "edge/ports", &format!("listeners: {listeners}"));
}

/// It leads to port 80 of the Service of its own name.
fn transport_server(lab: &Lab, name: &str, listener: &str, more: &str) -> Value {
    let spec = format!(
        "{{listener: {listener}, upstreams: [{{name: a, service: {name}, port: 80}}], action: {{pass: a}}, {more}}}"
    );
    resource(lab, "TransportServer", name, &spec)
}

#[test]
fn a_tcp_port_opens_and_closes_with_its_server_and_keeps_its_snippets_rules() {
    from_files(|lab| {
        with_listeners(lab, "[{name: db, port: 5432, protocol: TCP}]");
        lab.service::<1>("db");
        let serve = |more| transport_server(lab, "db", "{name: db, protocol: TCP}", more);
        let gets_in = |client| lab.get("/").port(5432).from(client).try_send().is_ok();
        serve("serverSnippets: 'deny 10.242.7.7; allow all;'");
        assert_eq!([CLIENT, "10.242.7.7"].map(gets_in), [true, false]);
        let server = serve("serverSnippets: 'js_access check;'");
        assert!(!gets_in(CLIENT));
        lab.delete(&server);
        lab.narthex();
        eventually("the port is closed", || TcpStream::connect((NODE, 5432)).is_err());
    });
}

#[test]
fn datagrams_are_answered() {
    from_files(|lab| {
        with_listeners(lab, "[{name: dns, port: 5353, protocol: UDP}]");
        udp_service(lab, "dns");
        let spec = "{listener: {name: dns, protocol: UDP}, upstreams: [{name: a, service: dns, port: 53}], \
                    upstreamParameters: {udpResponses: 1}, action: {pass: a}}";
        resource(lab, "TransportServer", "dns", spec);
        lab.narthex();
        assert_shouts_back(5353);
    });
}

#[test]
fn the_name_in_a_handshake_chooses_the_server() {
    from_files(|lab| {
        with_listeners(lab, "[{name: tls, port: 7000, protocol: TCP}]");
        for name in ["one", "two"] {
            lab.service::<1>(name);
            lab.tls_secret(name, &Certificate::new(&format!("{name}.test")));
            let more = format!("host: {name}.test, tls: {{secret: {name}}}");
            transport_server(lab, name, "{name: tls, protocol: TCP}", &more);
        }
        let served = |host| lab.get("/").https().port(7000).host(host).try_send().ok();
        let served =
            ["one.test", "two.test", "three.test"].map(|host| Some(served(host)?.served()));
        assert_eq!(served, [Some("one".into()), Some("two".into()), None]);

        let pods = Certificate::new(HOST);
        lab.service::<1>("web")[0].use_tls(pods.server_config("http/1.1"));
        let listener = "{name: tls-passthrough, protocol: TLS_PASSTHROUGH}";
        transport_server(lab, "web", listener, &format!("host: {HOST}"));
        assert_eq!(lab.get("/").https().send().certificate, Some(pods.der));
        assert_eq!(lab.get("/").status(), 404);
    });
}

#[test]
fn a_host_is_only_on_the_ports_that_it_asks_for() {
    from_files(|lab| {
        let listeners = "[{name: plain, port: 8081, protocol: HTTP}, {name: tls, port: 8444, protocol: HTTP, ssl: true}]";
        with_listeners(lab, listeners);
        lab.tls_secret("tls", &Certificate::new(HOST));
        let server =
            virtual_server(lab, "listener: {http: plain, https: tls}, tls: {secret: tls}", "");
        assert_eq!(lab.get("/").port(8081).send().seen().header("X-Forwarded-Port"), Some("8081"));
        assert_eq!(lab.get("/").https().port(8444).status(), 200);
        assert_eq!(lab.get("/").status(), 404);
        assert_eq!(lab.get("/").host("other.test").port(8081).status(), 404);

        lab.delete(&server);
        let ports = [("listen-ports", "80,8082,443"), ("listen-ports-ssl", "8445")];
        ingress(lab, &["/ Prefix web"], &ports).tls_secret("tls").apply();
        for port in [80, 8082] {
            assert_eq!(lab.get("/").port(port).send().redirect(), "301 https://shop.test:8445/");
        }
        assert_eq!([8445, 443].map(|port| lab.get("/").https().port(port).status()), [200, 404]);
        lab.narthex().line_with("PortUnavailable");
    });
}
