//! Heads that break the RFCs' grammar are served, or refused, as real nginx does it.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::thread;

use crate::lab::*;

const NGINX: &str = "10.240.0.2";
const LINES: [&[u8]; 16] = [
    b"X-Tag[0]: mark",
    b"X-Path/To: mark",
    b"(request-target): mark",
    b"X-A: \x01mark",
    b"X-A: mark\x7f",
    b"X-A: mark\x0b",
    b"X-A: mark\xff",
    b"X-A:mark  ",
    b"X-A: mark\r",
    b"mark",
    b"X-A: mark\0",
    b"X-A: mark\rX-B: b",
    b"X-A : mark",
    b"X-\x01: mark",
    b": mark",
    b"X-A: a\r\n mark",
];

/// Its body is the request's head. A target `/N` has it add the Nth line to its own.
fn start_pod(ip: &str) {
    let listener = TcpListener::bind((ip, 8080)).unwrap();
    thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let mut head = Vec::new();
            let mut reader = BufReader::new(&socket);
            while !head.ends_with(b"\r\n\r\n") && reader.read_until(b'\n', &mut head).unwrap() > 0 {
            }
            let first_line = String::from_utf8_lossy(&head);
            let index =
                first_line.split([' ', '/']).nth(2).and_then(|word| word.parse::<usize>().ok());
            let line = index.map_or(&b"X-Tidy: yes"[..], |index| LINES[index]);
            let start = format!(
                "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n",
                head.len()
            );
            socket.write_all(&[start.as_bytes(), line, b"\r\n\r\n", &head].concat()).unwrap();
        }
    });
}

fn start_nginx(lab: &Lab, pod: &str) {
    let folder = lab.file(".nginx");
    fs::create_dir(&folder).unwrap();
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let temporary = temporary.map(|kind| format!("{kind}_temp_path temp;")).concat();
    let config = format!(
        "master_process off; user root; pid pid; events {{}}
        http {{ {temporary} access_log off; server {{ listen {NGINX}:80; location / {{ proxy_pass http://{pod}:8080; }} }} }}"
    );
    fs::write(folder.join("nginx.conf"), config).unwrap();
    let arguments = ["-e", "log", "-c", "nginx.conf", "-p"];
    assert!(Command::new("debian-nginx").args(arguments).arg(&folder).status().unwrap().success());
}

/// The status, and each line of the answer that has the mark.
fn outcome(address: &str, target: &[u8], line: &[u8]) -> Vec<String> {
    let mut socket = TcpStream::connect((address, 80)).unwrap();
    let fields = format!(" HTTP/1.1\r\nHost: {HOST}\r\nConnection: close\r\n");
    socket.write_all(&[b"GET ", target, fields.as_bytes(), line, b"\r\n\r\n"].concat()).unwrap();
    let mut answer = Vec::new();
    socket.read_to_end(&mut answer).unwrap();
    let text = answer.escape_ascii().to_string().replace("HTTP/1.0", "HTTP/1.1");
    let marked = text.split(r"\r\n").filter(|line| line.contains("mark"));
    [&text[9..12]].into_iter().chain(marked).map(Into::into).collect()
}

#[test]
fn untidy_heads_fare_as_with_nginx_in_both_directions() {
    with_tools(|lab| {
        let ip = Pod::next_ip();
        start_pod(&ip);
        start_nginx(lab, &ip);
        lab.service_of("web", &[&ip]);
        lab.web(&[]);
        lab.narthex();
        let compare = |target: &[u8], line: &[u8]| {
            let shown = format!("{} {}", target.escape_ascii(), line.escape_ascii());
            assert_eq!(outcome(NODE, target, line), outcome(NGINX, target, line), "{shown}");
        };
        for (index, line) in LINES.into_iter().enumerate() {
            compare(b"/", line);
            compare(format!("/{index}").as_bytes(), b"X-Tidy: yes");
        }
        for target in [&b"/mark\xe9?\xff"[..], b"/mark<`>?\"", b"/mark\x01", b"/mark\x7f"] {
            compare(target, b"X-Tidy: yes");
        }
    });
}

#[test]
fn no_untidy_name_can_pass_for_one_that_frames_a_body() {
    from_files(|lab| {
        let ip = Pod::next_ip();
        start_pod(&ip);
        lab.service_of("web", &[&ip]);
        lab.settings(json!({"ignore-invalid-headers": "false"}));
        lab.web(&[]);
        lab.narthex();
        assert_eq!(outcome(NODE, b"/", b"X-Tag[0]: mark"), ["200", "X-Tag[0]: mark"]);
        assert_eq!(outcome(NODE, b"/", b"Transfer-Encoding\xa0: mark"), ["200"]);
        for line in
            [&b"Transfer-Encoding: \x0cchunked"[..], b"Transfer-Encoding", b"Content-Length: 0\x0b"]
        {
            assert_eq!(outcome(NODE, b"/", line), ["400"]);
        }
    });
}

#[test]
fn an_http2_client_gets_what_it_can_take_of_an_untidy_response() {
    from_files(|lab| {
        let headers = ["X-Tag[0]: a", "X-Control: a\x01b"];
        lab.service::<1>("web")[0].on_request(move |call| call.reply(200, &headers, "done"));
        lab.web(&[]);
        lab.narthex();
        let answer = curl("-i https://shop.test/");
        assert!(answer.contains("x-control: a%01b\r\n") && answer.ends_with("done\n2"), "{answer}");
    });
}
