//! Pods that speak FastCGI.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use crate::lab::*;

const END_REQUEST: u8 = 3;
const PARAMS: u8 = 4;
const STDIN: u8 = 5;
const STDOUT: u8 = 6;

/// Takes a length of one byte or of four off the front.
fn take_length(rest: &mut &[u8]) -> usize {
    if rest[0] < 128 {
        return (*rest.split_off_first().unwrap()).into();
    }
    u32::from_be_bytes(rest.split_off(..4).unwrap().try_into().unwrap()) as usize & 0x7fff_ffff
}

/// Like PHP, it reads each record by itself.
fn write_parameters(mut record: &[u8], out: &mut Vec<u8>) {
    while !record.is_empty() {
        let name_length = take_length(&mut record);
        let value_length = take_length(&mut record);
        let name = record.split_off(..name_length).unwrap();
        out.extend([name, b"=", record.split_off(..value_length).unwrap(), b"\n"].concat());
    }
}

/// Answers with the parameters, a line each, and then the body.
pub(crate) fn respond(mut socket: TcpStream) {
    let mut parameters = Vec::new();
    let mut body = Vec::new();
    loop {
        let mut head = [0; 8];
        socket.read_exact(&mut head).unwrap();
        let length = usize::from(u16::from_be_bytes([head[4], head[5]]));
        let mut content = vec![0; length + usize::from(head[6])];
        socket.read_exact(&mut content).unwrap();
        match head[1] {
            PARAMS => write_parameters(&content[..length], &mut parameters),
            STDIN if length == 0 => break,
            STDIN => body.extend(&content[..length]),
            _ => {}
        }
    }
    let head = b"Status: 201 Created\r\nContent-Type: text/plain\r\nX-Tag[0]: a\r\n\r\n";
    let output = [&head[..], &parameters, &body].concat();
    let records = output.chunks(60_000).map(|content| (STDOUT, content));
    for (kind, content) in records.chain([(STDOUT, &[][..]), (END_REQUEST, &[0; 8])]) {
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

        let long = "a".repeat(7000);
        let large = lab.get(&format!("/{long}")).header("Cookie", &long).header("Referer", &long);
        assert!(large.send().text().contains(&format!("HTTP_REFERER={long}\n")));
    });
}
