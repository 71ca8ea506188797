//! The way to the API server: credentials, client certificates and proxies.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::mpsc;
use std::{fs, thread};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::lab::*;

const SERVER: &str = "10.243.0.1";
const PROXY: &str = "10.243.0.2:3128";

fn kubeconfig(folder: &tempfile::TempDir, cluster: Value, user: Value) -> PathBuf {
    let config = json!({
        "current-context": "lab",
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "ann"}}],
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": "ann", "user": user}],
    });
    let path = folder.path().join("kubeconfig");
    fs::write(&path, config.to_string()).unwrap();
    path
}

/// Runs `narthex check`, which must succeed.
#[track_caller]
fn check(cluster: Value, user: Value, environment: &[(&str, &str)]) {
    let folder = tempfile::tempdir().unwrap();
    let flag = format!("--kubeconfig={}", kubeconfig(&folder, cluster, user).display());
    let environment = [&[("NO_PROXY", ""), ("no_proxy", "")], environment].concat();
    let mut narthex = Narthex::start_with(["check", &flag], "", &environment);
    assert!(narthex.wait().success(), "{}", narthex.log());
}

/// An API server that holds no object.
fn empty_server() -> Pod {
    let server = Pod::start_at("api", SERVER, 6443);
    server.on_request(|call| call.reply(200, &[], r#"{"metadata": {}, "items": []}"#));
    server
}

fn tls_cluster(server: &Pod) -> Value {
    let certificate = Certificate::new(SERVER);
    server.use_tls(certificate.server_config("http/1.1"));
    json!({
        "server": format!("https://{SERVER}:6443"),
        "certificate-authority-data": BASE64_STANDARD.encode(&certificate.pem),
    })
}

/// Tunnels each connection to the server, and sends on the head that asked for it.
fn proxy() -> mpsc::Receiver<String> {
    let listener = TcpListener::bind(PROXY).unwrap();
    let (heads, seen) = mpsc::channel();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            heads.send(head.join("\n")).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect((SERVER, 6443)).unwrap();
            let up = (client.try_clone().unwrap(), server.try_clone().unwrap());
            for (mut from, mut to) in [up, (server, client)] {
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    seen
}

#[test]
fn no_credential_is_sent_without_tls() {
    from_files(|_| {
        let server = empty_server();
        let plain = format!("http://{SERVER}:6443");
        let token = json!({"token": "s3cret", "as": "guest"});
        for user in [token.clone(), json!({"username": "ann", "password": "s3cret", "as": "guest"})]
        {
            check(json!({"server": plain}), user, &[]);
        }

        let folder = tempfile::tempdir().unwrap();
        let file = kubeconfig(&folder, json!({"server": "https://127.0.0.1:1"}), token);
        let flags =
            [format!("--kubeconfig={}", file.display()), format!("--apiserver-host={plain}")];
        let before = server.request_count();
        let _controller = Narthex::start(flags.iter().map(String::as_str), "narthex-0");
        eventually("the controller asks", || server.request_count() > before);
        for head in server.requests() {
            assert_eq!(head.header("Authorization"), None);
            assert_eq!(head.header("Impersonate-User"), Some("guest"));
        }
    });
}

#[test]
fn a_proxy_is_used_where_kubectl_would_use_it() {
    from_files(|_| {
        let server = empty_server();
        let mut cluster = tls_cluster(&server);
        let heads = proxy();
        let tunnel = |cluster: &Value, environment: &[(&str, &str)]| {
            check(cluster.clone(), json!({"token": "s3cret"}), environment);
            heads.try_iter().last()
        };
        let url = format!("http://ann:pw@{PROXY}");
        let head = tunnel(&cluster, &[("HTTPS_PROXY", &url), ("NO_PROXY", "localhost,")]).unwrap();
        assert!(head.starts_with(&format!("CONNECT {SERVER}:6443 ")), "{head}");
        assert!(head.contains("Basic YW5uOnB3") && !head.contains("s3cret"), "{head}");
        assert_eq!(server.requests()[0].header("Authorization"), Some("Bearer s3cret"));

        assert!(tunnel(&cluster, &[("https_proxy", PROXY)]).is_some());
        assert_eq!(
            tunnel(&cluster, &[("HTTPS_PROXY", PROXY), ("no_proxy", ",10.243.0.0/24")]),
            None
        );
        assert_eq!(tunnel(&cluster, &[("HTTP_PROXY", PROXY)]), None);
        cluster["proxy-url"] = json!(url);
        assert!(tunnel(&cluster, &[("NO_PROXY", "*")]).is_some());
    });
}

#[test]
fn a_version_1_client_certificate_signs_in() {
    in_cluster(|lab| {
        let own = &lab.cluster().client;
        let (_, parsed) = x509_parser::parse_x509_certificate(&own.der).unwrap();
        assert_eq!(parsed.version(), x509_parser::x509::X509Version::V1);
        let user = json!({
            "client-certificate-data": BASE64_STANDARD.encode(&own.pem),
            "client-key-data": BASE64_STANDARD.encode(&own.key_pem),
        });
        let cluster = json!({"server": "https://127.0.0.1:6443", "insecure-skip-tls-verify": true});
        check(cluster, user, &[]);
    });
}
