//! Where HTTP/3 is offered, and where it is not.

use std::net::UdpSocket;

use super::*;

fn offer(request: Request) -> Option<String> {
    request.https().send().header("Alt-Svc").map(Into::into)
}

fn on_port(port: u16) -> Option<String> {
    Some(format!("h3=\":{port}\"; ma=86400"))
}

#[test]
fn it_names_the_port_that_the_client_has_dialled() {
    with_http3(json!({}), |lab, pod| {
        pod.on_request(|call| call.reply(200, &["Alt-Svc: h3=\":8080\""], ""));
        assert_eq!(offer(lab.get("/")), on_port(443));
        assert_eq!(offer(lab.get("/").host("shop.test:30443")), on_port(30443));
        assert_eq!(offer(lab.get("/").host("unknown.test")), on_port(443));
        assert_eq!(lab.get("/").host("unknown.test").send().header("Alt-Svc"), None);

        lab.flags(&["--enable-http3", "--http3-advertised-port=4433"]);
        assert_eq!(offer(lab.get("/").host("shop.test:30443")), on_port(4433));
        lab.flags(&[]);
        assert_eq!(offer(lab.get("/").host("unknown.test")), None);
        UdpSocket::bind((NODE, 443)).unwrap();
    });
}

#[test]
fn it_is_not_made_where_it_could_not_be_taken_up() {
    from_files(|lab| {
        let holder = UdpSocket::bind((NODE, 443)).unwrap();
        lab.flags(&["--enable-http3", "--enable-ssl-passthrough"]);
        let snippets = json!({"allow-snippet-annotations": "true", "annotations-risk-level": "Critical", "use-forwarded-headers": "true"});
        lab.settings(snippets);
        lab.web(&[]);
        for (host, key, value) in [
            ("passed.test", "ssl-passthrough", "true"),
            ("old.test", "server-snippet", "ssl_protocols TLSv1.2;"),
        ] {
            lab.ingress(&["/ Prefix web"]).host(host).annotations(&[(key, value)]).apply();
        }
        assert_eq!(offer(lab.get("/")), None);
        lab.narthex()
            .line_with("UDP 10.240.0.1:443 cannot be opened because another socket holds it");
        drop(holder);
        becomes(on_port(443), || offer(lab.get("/")));

        assert_eq!(offer(lab.get("/").header("X-Forwarded-Proto", "https")), None);
        assert_eq!(offer(lab.get("/").host("old.test")), None);
        for host in ["passed.test", "old.test"] {
            assert!(Http3::connect(&lab.get("/").host(host)).is_err(), "{host}");
        }
        lab.narthex().line_with("HTTP/3 is not served for");

        let snippet = [("stream-snippet", "server { listen 443 udp; proxy_pass 10.244.0.1:53; }")];
        let taken = lab.ingress(&["/ Prefix web"]).host("udp.test").annotations(&snippet).apply();
        assert_eq!(offer(lab.get("/")), None);
        lab.narthex().line_with("so HTTP/3 is not served there");
        lab.delete(&taken);
        becomes(on_port(443), || offer(lab.get("/")));

        lab.settings(json!({"use-proxy-protocol": "true"}));
        let proxied =
            Request::new("/").preamble(format!("PROXY TCP4 {CLIENT} {NODE} 1 443\r\n")).https();
        eventually("it is withdrawn", || {
            proxied.try_send().is_ok_and(|it| it.header("Alt-Svc").is_none())
        });
        eventually("its port is closed", || UdpSocket::bind((NODE, 443)).is_ok());
    });
}

#[test]
fn a_handshake_and_its_log_line_are_as_over_tcp() {
    let format = "$server_protocol $scheme $ssl_protocol $ssl_cipher $ssl_server_name $remote_addr $server_port $status";
    with_http3(json!({"log-format-upstream": format, "ssl-reject-handshake": "true"}), |lab, _| {
        let certificate = Certificate::new("own.test");
        lab.ingress(&["/ Prefix web"]).host("own.test").tls(&certificate).apply();
        let request = lab.get("/").host("own.test");
        let response = Http3::connect(&request).unwrap().send(&request);
        assert_eq!(response.seen().header("X-Forwarded-Proto"), Some("https"));
        assert_eq!(response.certificate, Some(certificate.der));
        lab.narthex()
            .line_with("HTTP/3.0 https TLSv1.3 TLS_AES_256_GCM_SHA384 own.test 10.242.0.1 443 200");

        assert!(Http3::connect(&request.host("unknown.test")).is_err());
        lab.narthex().line_with("tls_unknown_name");
    });
}
