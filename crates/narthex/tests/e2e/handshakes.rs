//! Keys, server names and hellos that are out of the ordinary.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::Arc;

use rustls::{ClientConnection, StreamOwned};

use crate::chains::{AUTHORITY, LEAF, Office};
use crate::lab::*;
use crate::snippets::{SERVER, allow_snippets};

const VERSIONS: [&str; 2] = ["-tls1_2", "-tls1_3"];
const OK: &str = "HTTP/1.1 200";

/// All that OpenSSL's client prints about a request for `HOST`.
pub(crate) fn s_client(arguments: &str) -> String {
    let mut client = Command::new("openssl")
        .args(format!("s_client -ign_eof -connect {NODE}:443 {arguments}").split_whitespace())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let request = Request::new("/").header("Connection", "close").bytes();
    let _may_have_failed = client.stdin.take().unwrap().write_all(&request);
    String::from_utf8(client.wait_with_output().unwrap().stdout).unwrap()
}

#[track_caller]
fn assert_shows(arguments: &str, parts: &[&str]) {
    let output = s_client(arguments);
    for part in parts {
        assert!(output.contains(part), "{arguments} lacks {part}: {output}");
    }
}

#[test]
fn a_name_with_a_port_or_a_star_gets_the_default_certificate() {
    from_files(|lab| {
        let default = Certificate::new("default.test");
        lab.tls_secret("default", &default);
        lab.flags(&["--default-ssl-certificate=shop/default"]);
        lab.ingress(&["/ Prefix web"]).tls(&Certificate::new(HOST)).apply();
        lab.narthex();
        // The last makes the server ask for a second hello.
        for more in ["-tls1_2", "-tls1_3", "-tls1_3 -groups X448:P-256"] {
            for name in ["*", "*.shop.test", "shop.test:443", "[::1]:443", "-a..b"] {
                assert_shows(&format!("{more} -servername {name}"), &[OK, default.pem.trim()]);
            }
        }
    });
}

#[test]
fn an_odd_name_does_not_get_past_the_check_of_clients() {
    from_files(|lab| {
        let pki = Pki::new();
        pki.issue("ann", "ca", LEAF);
        lab.secret("ca", json!({"ca.crt": pki.certificate("ca").pem}));
        lab.web(&[("auth-tls-secret", "shop/ca")]);
        lab.narthex();
        let ann = pki.present("ann").replace("--", "-");
        for version in VERSIONS {
            assert_shows(&format!("{version} -servername shop.test:443 {ann}"), &[OK]);
            assert_shows(&format!("{version} -servername shop.test:443"), &["HTTP/1.1 400"]);
            assert_shows(&format!("{version} -servername * {ann}"), &["HTTP/1.1 421"]);
        }
    });
}

#[test]
fn the_built_in_certificate_suits_the_ciphers() {
    const RSA: &str = "ECDHE-RSA-AES128-GCM-SHA256";
    from_files(|lab| {
        lab.web(&[]);
        lab.narthex();
        assert_shows("-tls1_2", &[OK, "Cipher is ECDHE-ECDSA", "Fake Certificate"]);
        assert_shows(&format!("-tls1_2 -cipher {RSA}"), &[OK, "Fake Certificate"]);
        assert_shows("-tls1_3 -sigalgs rsa_pss_rsae_sha256", &[OK]);
        lab.settings(json!({"ssl-ciphers": RSA}));
        lab.narthex();
        assert_shows("-tls1_2", &[OK, RSA]);
        assert_shows("-tls1_2 -servername shop.test", &[OK, RSA]);
    });
}

#[test]
fn hosts_and_clients_may_use_p_521() {
    from_files(|lab| {
        let office = Office::new();
        for (name, extensions) in [("root", AUTHORITY), (HOST, LEAF), ("ann", LEAF)] {
            let draft = office.draft(name, extensions);
            draft.new_key("ec -pkeyopt ec_paramgen_curve:P-521").signed_by("root");
        }
        let own = office.read(HOST, "crt");
        let data = json!({"ca.crt": office.read("root", "crt"), "tls.crt": own, "tls.key": office.read(HOST, "key")});
        lab.secret("site", data);
        lab.ingress(&["/ Prefix web"])
            .tls_secret("site")
            .annotations(&[("auth-tls-secret", "shop/site")])
            .apply();
        lab.narthex();
        for version in VERSIONS {
            let ann = office.identity("ann");
            let arguments = format!("{version} -servername {HOST} -groups P-521 -cert {ann}");
            assert_shows(&arguments, &[OK, own.trim()]);
        }
    });
}

#[test]
fn a_key_is_read_under_any_label() {
    from_files(|lab| {
        let office = Office::new();
        let mut hosts = Vec::new();
        for kind in ["rsa:2048", "ec -pkeyopt ec_paramgen_curve:P-256"] {
            office.draft("own", "subjectAltName=DNS:*.shop.test").new_key(kind).signed_by("own");
            let certificate = office.read("own", "crt");
            for encoding in ["", "-traditional"] {
                let pem = office.openssl(&format!("pkey -in own.key {encoding}"));
                let body = Vec::from_iter(pem.lines().filter(|line| !line.starts_with('-')));
                for label in ["PRIVATE KEY", "RSA PRIVATE KEY", "EC PRIVATE KEY"] {
                    let body = body.join("\n");
                    let key = format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n");
                    let host = format!("h{}.shop.test", hosts.len());
                    lab.secret(&host, json!({"tls.crt": certificate, "tls.key": key}));
                    lab.ingress(&["/ Prefix web"]).host(&host).tls_secret(&host).apply();
                    hosts.push((host, certificate.clone()));
                }
            }
        }
        lab.narthex();
        for (host, certificate) in hosts {
            assert_shows(&format!("-servername {host}"), &[certificate.trim()]);
        }
    });
}

#[test]
fn passthrough_takes_a_hello_of_any_version() {
    from_files(|lab| {
        let address = Pod::next_ip();
        let pod = TcpListener::bind((&*address, 8080)).unwrap();
        lab.service_of("web", &[&address]);
        lab.flags(&["--enable-ssl-passthrough"]);
        lab.annotate(&[("ssl-passthrough", "true")]);
        lab.narthex();
        for minor in [1, 2] {
            let hello = [
                &[22, 3, 1, 0, 65, 1, 0, 0, 61, 3, minor][..],
                &[0; 33],
                &[0, 2, 0, 0x2f, 1, 0, 0, 18, 0, 0, 0, 14, 0, 12, 0, 0, 9],
                HOST.as_bytes(),
            ]
            .concat();
            let mut client = TcpStream::connect((NODE, 443)).unwrap();
            client.write_all(&hello).unwrap();
            let mut received = vec![0; hello.len()];
            pod.accept().unwrap().0.read_exact(&mut received).unwrap();
            assert_eq!(received, hello);
        }
    });
}

#[test]
fn once_alpn_chose_http2_nothing_else_is_spoken() {
    from_files(|lab| {
        lab.web(&[]);
        lab.narthex();
        let tls = ClientConnection::new(Arc::new(trusting_tls("h2")), HOST.try_into().unwrap());
        let mut stream = StreamOwned::new(tls.unwrap(), TcpStream::connect((NODE, 443)).unwrap());
        stream.write_all(&Request::new("/").header("Connection", "close").bytes()).unwrap();
        let mut answer = Vec::new();
        let _closed = stream.read_to_end(&mut answer);
        const SETTINGS_FRAME: u8 = 4;
        assert!(answer.get(3).is_none_or(|&kind| kind == SETTINGS_FRAME), "{answer:?}");
    });
}

#[test]
fn a_server_snippet_narrows_the_handshakes_of_its_own_host() {
    from_files(|lab| {
        allow_snippets(lab, &[]);
        lab.web(&[(SERVER, "ssl_protocols TLSv1.3;")]);
        let snippet = "ssl_protocols TLSv1.2; ssl_ciphers ECDHE-ECDSA-CHACHA20-POLY1305;";
        let old = lab.ingress(&["/ Prefix web"]).host("old.test").annotations(&[(SERVER, snippet)]);
        old.tls(&Certificate::new("old.test")).apply();
        lab.narthex();
        let works =
            |name| VERSIONS.map(|it| s_client(&format!("{it} -servername {name}")).contains(OK));
        assert_eq!(
            [HOST, "old.test", "any.test"].map(works),
            [[false, true], [true, false], [true, true]]
        );
        assert_shows("-servername old.test", &["Cipher is ECDHE-ECDSA-CHACHA20-POLY1305"]);
    });
}
