//! Pods that speak FastCGI.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use crate::lab::*;

const END_REQUEST: u8 = 3;
const PARAMS: u8 = 4;
const STDIN: u8 = 5;
const STDOUT: u8 = 6;

/// Answers with the parameters, a line each, and then the body.
fn respond(mut socket: TcpStream) {
    let (mut parameters, mut body) = (Vec::new(), Vec::new());
    loop {
        let mut head = [0; 8];
        socket.read_exact(&mut head).unwrap();
        let length = usize::from(u16::from_be_bytes([head[4], head[5]]));
        let mut content = vec![0; length + usize::from(head[6])];
        socket.read_exact(&mut content).unwrap();
        match head[1] {
            PARAMS => parameters.extend(&content[..length]),
            STDIN if length == 0 => break,
            STDIN => body.extend(&content[..length]),
            _ => {}
        }
    }
    let mut output = b"Status: 201 Created\r\nContent-Type: text/plain\r\n\r\n".to_vec();
    let mut rest = &parameters[..];
    while let [name, value, tail @ ..] = rest {
        let (name, tail) = tail.split_at(usize::from(*name));
        let (value, tail) = tail.split_at(usize::from(*value));
        output.extend([name, b"=", value, b"\n"].concat());
        rest = tail;
    }
    output.extend(&body);
    for (kind, content) in [(STDOUT, &output[..]), (STDOUT, &[]), (END_REQUEST, &[0; 8])] {
        let [high, low] = u16::try_from(content.len()).unwrap().to_be_bytes();
        socket.write_all(&[&[1, kind, 0, 1, high, low, 0, 0], content].concat()).unwrap();
    }
}

#[test]
fn a_script_gets_its_parameters_and_the_body() {
    from_files(|lab| {
        let ip = Pod::next_ip();
        let listener = TcpListener::bind((&*ip, 8080)).unwrap();
        thread::spawn(move || listener.incoming().flatten().for_each(respond));
        lab.service_of("web", &[&ip]);
        lab.config_map("php", json!({"SCRIPT_FILENAME": "/srv$fastcgi_script_name", "PATH_INFO": "$fastcgi_path_info"}));
        lab.web(&[
            ("backend-protocol", "FCGI"),
            ("fastcgi-index", "index.php"),
            ("fastcgi-params-configmap", "php"),
        ]);
        let response = lab.get("/blog/?page=2").header("X-Theme", "dark").body("data").send();
        assert_eq!(response.status, 201);
        for line in [
            "SCRIPT_FILENAME=/srv/blog/index.php",
            "QUERY_STRING=page=2",
            "HTTP_X_THEME=dark",
            "data",
        ] {
            assert!(response.text().lines().any(|other| other == line), "{}", response.text());
        }
    });
}
