//! No spelling of a request gets past a guard, and a denial is final.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use rand::prelude::*;

use super::*;

const SEEDS: [u64; 3] = [1, 2, 3];
const TRIES: usize = 400;
const GUARDED: [&str; 3] = ["basic", "listed", "asked"];

fn pick(random: &mut StdRng, choices: &[&str]) -> String {
    (*choices.choose(random).unwrap()).into()
}

fn spell(random: &mut StdRng, word: &str) -> String {
    let letter = |letter: char| match random.random_range(0..12) {
        0 => format!("%{:02x}", letter as u8),
        1 => format!("%25{:02X}", letter as u8),
        2 => letter.to_ascii_uppercase().into(),
        _ => letter.into(),
    };
    word.chars().map(letter).collect()
}

fn path(random: &mut StdRng) -> String {
    let word = pick(random, &GUARDED);
    let before = pick(
        random,
        &[
            "/",
            "/",
            "//",
            "/./",
            "/open/../",
            "/open/%2e%2E/",
            "/open/..%2f",
            "/%2f",
            "/open//../",
            "/old/../",
            "/open/..;/",
            "\\",
        ],
    );
    let after = pick(
        random,
        &["", "/", "/x", "/../open", "%2f", "/%0a", "?a=/../open", "#/../open", ";a", "%00", "/.."],
    );
    format!("{before}{}{after}", spell(random, &word))
}

fn host(random: &mut StdRng) -> String {
    let name = pick(random, &[HOST, HOST, "client.test"]);
    let name = if random.random_ratio(1, 4) { spell(random, &name) } else { name };
    pick(random, &["", "", "", "", "a@", " "])
        + &name
        + &pick(random, &["", "", "", ".", ":80", ":443", ".:1", "..", ":"])
}

fn header(random: &mut StdRng) -> (String, String) {
    let line = pick(
        random,
        &[
            "x-forwarded-for: 192.0.2.1",
            "x-real-ip: 192.0.2.1",
            "x_forwarded_for: 192.0.2.1",
            "forwarded: for=192.0.2.1",
            "connection: x-forwarded-for, host, authorization, x-original-url",
            "x-original-url: /open",
            "x-original-uri: /open",
            "x-forwarded-host: client.test",
            "host: client.test",
            "host: open.test",
            "ssl-client-verify: SUCCESS",
            "upgrade: h2c",
            "authorization: Basic YW5uOg==",
            "authorization: Basic Og==",
            "x-accel-redirect: /basic",
            "x-code: 200",
            ":path: /open",
        ],
    );
    line.split_once(": ").map(|(name, value)| (name.into(), value.into())).unwrap()
}

/// The path as any server might read it: decoded once, and then resolved.
fn is_in_guarded_place(target: &str) -> bool {
    let mut path = form_urlencoded::parse(target.split('?').next().unwrap().as_bytes());
    let mut segments = Vec::new();
    let decoded = path.next().unwrap_or_default().0;
    for segment in decoded.split('/').filter(|segment| !matches!(*segment, "" | ".")) {
        match segment {
            ".." => segments.truncate(segments.len().saturating_sub(1)),
            _ => segments.push(segment),
        }
    }
    segments.first().is_some_and(|first| GUARDED.contains(first))
}

#[test]
fn no_spelling_of_a_path_a_host_or_a_header_gets_past() {
    from_files(|lab| {
        let [open] = lab.service("open");
        let [secret] = lab.service("secret");
        let [auth] = lab.service("auth");
        auth.on_request(|call| call.reply(401, &[], ""));
        lab.secret("users", json!({"auth": "ann:{PLAIN}right"}));
        lab.secret("ca", json!({"ca.crt": Certificate::new("ca").pem}));
        let url = format!("http://{}:8080/", auth.ip);
        lab.ingress(&["/ Prefix open"]).apply();
        lab.ingress(&["/ Prefix open"])
            .host("open.test")
            .tls(&Certificate::new("open.test"))
            .apply();
        lab.ingress(&["/basic Prefix secret"])
            .annotations(&[("auth-type", "basic"), ("auth-secret", "users")])
            .apply();
        lab.ingress(&["/listed Prefix secret"])
            .annotations(&[("whitelist-source-range", "192.0.2.0/24")])
            .apply();
        lab.ingress(&["/asked Prefix secret"]).annotations(&[("auth-url", &url)]).apply();
        let demanding = lab
            .ingress(&["/ Prefix secret"])
            .host("client.test")
            .tls(&Certificate::new("client.test"));
        demanding.annotations(&[("auth-tls-secret", "shop/ca")]).apply();
        lab.narthex();

        let mut statuses = std::collections::BTreeSet::new();
        for random in &mut SEEDS.map(StdRng::seed_from_u64) {
            for _ in 0..TRIES {
                let path = path(random);
                let host = host(random);
                let (name, value) = header(random);
                let target = if random.random_ratio(1, 5) {
                    format!("http://{}{path}", self::host(random))
                } else {
                    path.clone()
                };
                let head =
                    format!("GET {target} HTTP/1.1\r\nHost: {host}\r\n{name}: {value}\r\n\r\n");
                let listener = match random.random_range(0..4) {
                    0 => Request::new("/")
                        .https()
                        .host(&pick(random, &["open.test", "client.test", NODE])),
                    1 => {
                        over_http2(&frames::get(1, &host, &path, &[(&name, &value)]));
                        continue;
                    }
                    _ => Request::new("/"),
                };
                let mut connection = listener.connect();
                connection.write(head);
                statuses.insert(connection.response().status);
            }
        }
        assert_eq!(secret.requests().len(), 0, "{:?}", secret.requests());
        // The same application often stands behind the open route.
        let is_for_shop = |head: &&Head| {
            head.header("Host").is_some_and(|host| host.to_lowercase().starts_with(HOST))
        };
        let seen = open.requests();
        let slipped = Vec::from_iter(
            seen.iter().filter(is_for_shop).filter(|head| is_in_guarded_place(head.target())),
        );
        assert!(slipped.is_empty(), "{slipped:?}");
        assert!(
            [200, 400, 401, 403, 421].iter().all(|status| statuses.contains(status)),
            "{statuses:?}"
        );
    });
}

/// Waits until the stream is answered or refused.
fn over_http2(request: &[u8]) {
    let mut socket = TcpStream::connect((NODE, 80)).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
    socket.write_all(&[&frames::preface(), request].concat()).unwrap();
    let mut head = [0; 9];
    while socket.read_exact(&mut head).is_ok()
        && ![frames::HEADERS, frames::RESET, 7].contains(&head[3])
    {
        socket.read_exact(&mut vec![0; usize::from(head[2])]).unwrap();
    }
}

#[test]
fn a_denial_outlasts_error_pages_retries_mirrors_and_rewrites() {
    from_files(|lab| {
        let [secret] = lab.service("secret");
        let [mirror] = lab.service("mirror");
        let [_pages] = lab.service("pages");
        let copy = format!("http://{}:8080/", mirror.ip);
        lab.secret("users", json!({"auth": "ann:{PLAIN}right"}));
        for guard in [
            &[("auth-type", "basic"), ("auth-secret", "users")][..],
            &[("denylist-source-range", "0.0.0.0/0")],
            &[("auth-url", "http://10.244.9.9:1/")],
        ] {
            let undoing = [
                ("custom-http-errors", "401,403,500"),
                ("default-backend", "pages"),
                ("mirror-target", &*copy),
                ("rewrite-target", "/open"),
                ("proxy-next-upstream", "error http_403 http_500"),
            ];
            lab.ingress(&["/ Prefix secret"])
                .name("main")
                .annotations(guard)
                .annotations(&undoing)
                .apply();
            assert_eq!(lab.get("/a").send().served(), "pages");
        }
        assert_eq!([secret.connections(), mirror.connections()], [0, 0]);
    });
}

#[test]
fn a_pods_redirect_meets_the_guard_of_its_target_and_cannot_climb() {
    from_files(|lab| {
        lab.service::<1>("web")[0].on_request(|call| {
            let line = format!("X-Accel-Redirect: {}", call.head.header("To").unwrap());
            call.reply(200, &[&line], "")
        });
        lab.ingress(&["/ Prefix web", "/files Prefix files"]).apply();
        lab.ingress(&["/secret Prefix secret"])
            .annotations(&[("denylist-source-range", "0.0.0.0/0")])
            .apply();
        let served = ["/files/ann/a..b", "/files/ann/../bob", "/files/ann/%2e%2E%2fbob", "/secret"]
            .map(|to| lab.get("/").header("To", to).send().served());
        assert_eq!(served, ["files", "404", "404", "403"]);
    });
}

#[test]
fn a_connection_that_was_left_in_doubt_is_not_used_again() {
    from_files(|lab| {
        lab.settings(json!({"worker-processes": "1"}));
        let [pod] = lab.service("web");
        lab.ingress(&["/ Prefix web", "/files Prefix files"])
            .annotations(&[("proxy-next-upstream", "off")])
            .apply();
        for answer in [
            "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nand more",
            "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n",
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nnonsense\r\n",
            "HTTP/1.1 101 Switching Protocols\r\nX-Accel-Redirect: /files\r\n\r\n",
        ] {
            pod.on_request(move |call| {
                if call.head.target() == "/odd" { call.write(answer) } else { call.echo() }
            });
            let _may_be_cut = lab.get("/odd").header("Upgrade", "websocket").try_send();
            let before = pod.connections();
            assert_eq!(lab.get("/").status(), 200);
            assert_eq!(pod.connections(), before + 1, "{answer}");
        }
    });
}

#[test]
fn routes_with_other_certificates_never_share_a_connection() {
    from_files(|lab| {
        lab.settings(json!({"worker-processes": "1"}));
        let [pod] = lab.service("web");
        let authority = Certificate::new("web");
        pod.use_tls(authority.server_config("http/1.1"));
        for name in ["ann", "bob"] {
            let own = Certificate::new(name);
            lab.secret(
                name,
                json!({"tls.crt": own.pem, "tls.key": own.key_pem, "ca.crt": authority.pem}),
            );
            let annotations =
                [("backend-protocol", "HTTPS"), ("proxy-ssl-secret", &format!("shop/{name}"))];
            lab.ingress(&[&format!("/{name} Prefix web")]).annotations(&annotations).apply();
        }
        assert_eq!(lab.served(["/ann", "/bob", "/ann", "/bob"]), ["web"; 4]);
        assert_eq!(pod.connections(), 2);
    });
}
