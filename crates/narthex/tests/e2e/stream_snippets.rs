//! The ports that `stream-snippet` opens.

use std::net::TcpStream;

use crate::lab::*;
use crate::snippets::allow_snippets;
use crate::streams::{assert_shouts_back, shouting_pod};

const STREAM: &str = "stream-snippet";

fn is_open(port: u16) -> bool {
    TcpStream::connect((NODE, port)).is_ok()
}

#[test]
fn a_port_opens_and_closes_with_its_ingress_and_keeps_its_rules() {
    from_files(|lab| {
        allow_snippets(lab, &[]);
        let db = Pod::start("db");
        Dns::start().set("db.shop.svc.cluster.local", &db.ip);
        let snippet =
            "server { listen 5432; listen [::]:5432; proxy_pass db.shop.svc.cluster.local:8080;
            proxy_timeout 500ms; proxy_connect_timeout 1s; deny 10.242.7.7; allow all; }";
        let ingress = lab.web(&[(STREAM, snippet)]);
        let request = lab.get("/").port(5432);
        let mut connection = request.connect();
        assert_eq!(connection.send(&request).served(), "db");
        assert_eq!(connection.rest(), "");
        assert!(lab.get("/").port(5432).from("10.242.7.7").try_send().is_err());
        assert_eq!(db.connections(), 1);

        lab.delete(&ingress);
        lab.narthex();
        eventually("the port is closed", || !is_open(5432));
    });
}

#[test]
fn datagrams_go_to_an_upstream_block() {
    from_files(|lab| {
        let ip = shouting_pod();
        let snippet = format!(
            "server {{ listen 5353 udp; proxy_pass names; proxy_responses 1; }} upstream names {{ server {ip}:53; }}"
        );
        lab.settings(json!({STREAM: snippet}));
        lab.narthex();
        assert_shouts_back(5353);
    });
}

#[test]
fn the_config_maps_rules_cover_every_stream_that_has_none_of_its_own() {
    from_files(|lab| {
        let [db] = lab.service("db");
        allow_snippets(lab, &[(STREAM, "deny 10.242.7.7;")]);
        lab.flags(&["--tcp-services-configmap=edge/tcp"]);
        lab.config_map("edge/tcp", json!({"1001": "shop/db:80"}));
        let pass = format!("proxy_pass {}:8080;", db.ip);
        let snippet =
            format!("server {{ listen 1002; {pass} }} server {{ listen 1003; allow all; {pass} }}");
        lab.web(&[(STREAM, &snippet)]);
        let gets_in = |client| {
            [1001, 1002, 1003].map(|port| lab.get("/").port(port).from(client).try_send().is_ok())
        };
        assert_eq!([CLIENT, "10.242.7.7"].map(gets_in), [[true; 3], [false, false, true]]);
    });
}

#[test]
fn a_server_that_cannot_be_honoured_stays_closed_and_harms_nothing_else() {
    from_files(|lab| {
        allow_snippets(lab, &[]);
        let [db] = lab.service("db");
        let pass = format!("proxy_pass {}:8080;", db.ip);
        let snippet = format!(
            "server {{ listen 1001; {pass} }}
            server {{ listen 1002 ssl; {pass} }}
            server {{ listen 1003; {pass} preread_by_lua_block {{ ngx.exit(1) }} }}
            server {{ listen 1004; proxy_pass 127.0.0.1:8080; }}
            server {{ listen 127.0.0.1:1005; {pass} }}
            server {{ listen 1006; {pass} tcp_nodelay on\n deny all; }}
            server {{ listen 80; {pass} }}"
        );
        lab.web(&[(STREAM, &snippet)]);
        let rival = format!("server {{ listen 1001; proxy_pass {}:9; }}", db.ip);
        lab.ingress(&["/ Prefix web"])
            .host("a.test")
            .name("a-rival")
            .annotations(&[(STREAM, &rival)])
            .apply();
        assert_eq!(lab.get("/").send().served(), "web");
        assert_eq!(lab.get("/").port(1001).send().served(), "db");
        assert_eq!([1002, 1003, 1004, 1005, 1006].map(is_open), [false; 5]);
        for text in [
            "line 2, column 22: listen",
            "narthex itself uses port 80",
            "PortUnavailable on Ingress shop/a-rival",
        ] {
            lab.narthex().line_with(text);
        }

        lab.flags(&["--disable-svc-external-name"]);
        lab.narthex();
        assert!(!is_open(1001));
    });
}
