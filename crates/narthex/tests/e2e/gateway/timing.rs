//! Deadlines, retries and mirrors.

use std::io::Read;
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::*;

#[test]
fn a_deadline_ends_a_slow_body_and_no_websocket() {
    with_gateways(&[], |lab| {
        own_gateway(lab, "main", OWN, &[http()]);
        lab.service::<1>("web")[0].on_request(|call| match call.head.target() {
            "/silent" => call.stream.read_exact(&mut [0]),
            "/slow" => {
                call.write("HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n")?;
                loop {
                    call.write("a")?;
                    thread::sleep(Duration::from_millis(20));
                }
            }
            "/socket" => {
                call.write("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")?;
                let mut ping = [0; 5];
                call.stream.read_exact(&mut ping)?;
                call.write(ping)
            }
            _ => call.echo(),
        });
        route(
            lab,
            "main",
            &["main"],
            HOST,
            &[with(to(lab, "web"), json!({"timeouts": {"request": "1s"}}))],
        );
        expect([(own("/"), "web")]);

        let upgrade = own("/socket").header("Connection", "Upgrade").header("Upgrade", "websocket");
        let mut socket = upgrade.begin();
        assert_eq!(socket.head().status, 101);
        assert_eq!(own("/silent").status(), 504);
        let mut slow = own("/slow").begin();
        assert_eq!(slow.head().status, 200);
        let mut body = Vec::new();
        let _reset = slow.stream.read_to_end(&mut body);
        assert!((1..1000).contains(&body.len()), "{}", body.len());

        // Two later deadlines have passed by now.
        socket.write("ping\n");
        assert_eq!(socket.line(), "ping\n");
    });
}

#[test]
fn a_request_is_sent_again_only_if_its_rule_asks() {
    with_gateways(&[], |lab| {
        own_gateway(lab, "main", OWN, &[http()]);
        let (sender, attempts) = mpsc::channel();
        let [flaky] = lab.service("flaky");
        let count = Mutex::new(0);
        flaky.on_request(move |call| {
            let mut body = Vec::new();
            call.copy_body(&mut body)?;
            sender.send((Instant::now(), body)).unwrap();
            let mut count = count.lock().unwrap();
            *count += 1;
            call.answer(if *count == 3 { 200 } else { 503 }, &[], b"")
        });
        let rude = lab.service::<2>("rude");
        for pod in &rude {
            pod.on_request(|_| Err(std::io::ErrorKind::Other.into()));
        }
        let [_, dead] = lab.service("half");
        dead.kill();
        let retry = json!({"retry": {"codes": [503], "attempts": 2, "backoff": "100ms"}});
        let rules = [
            to(lab, "half"),
            with(prefix(lab, "/retried", "flaky"), retry),
            prefix(lab, "/once", "flaky"),
            prefix(lab, "/rude", "rude"),
        ];
        route(lab, "main", &["main"], HOST, &rules);
        lab.catch_up();
        expect([(own("/"), "half")]);
        assert_eq!([(); 4].map(|()| own("/").body("order").status()), [200; 4]);

        assert_eq!(own("/retried").chunked("5\r\norder\r\n0\r\n\r\n").status(), 200);
        let seen = Vec::from_iter(attempts.try_iter());
        assert_eq!(Vec::from_iter(seen.iter().map(|(_, body)| &body[..])), [b"order"; 3]);
        assert!(seen.windows(2).all(|pair| pair[1].0 - pair[0].0 >= Duration::from_millis(100)));
        assert_eq!((own("/retried").status(), attempts.try_iter().count()), (503, 3));
        assert_eq!((own("/once").status(), attempts.try_iter().count()), (503, 1));
        assert_eq!(own("/rude").status(), 502);
        assert_eq!(rude.iter().map(Pod::request_count).sum::<usize>(), 1);
    });
}

#[test]
fn a_mirror_gets_a_streamed_body_unless_it_is_large_and_holds_up_nothing() {
    with_gateways(&[], |lab| {
        own_gateway(lab, "main", OWN, &[http()]);
        let (sender, copies) = mpsc::channel();
        lab.service::<1>("copies")[0].on_request(move |call| {
            let mut body = Vec::new();
            call.copy_body(&mut body)?;
            sender.send((call.head.target().to_owned(), body.len())).unwrap();
            // It never answers.
            call.stream.read_exact(&mut [0])
        });
        let mirrored = filtered(prefix(lab, "/m", "web"), &[mirror(backend(lab, "copies"))]);
        route(lab, "main", &["main"], HOST, &[to(lab, "web"), mirrored]);
        lab.catch_up();
        expect([(own("/"), "web")]);
        let next_copy = || copies.recv_timeout(Duration::from_secs(30)).unwrap();

        let mut streaming = own("/m/streamed").chunked("2\r\nab\r\n").begin();
        streaming.write("1\r\nc\r\n0\r\n\r\n");
        assert_eq!(streaming.response().seen().body, b"abc");
        assert_eq!(next_copy(), ("/m/streamed".into(), 3));

        for (target, size) in [("/m/large", (1 << 20) + 1), ("/m/largest-copied", 1 << 20)] {
            assert_eq!(own(target).body(vec![b'a'; size]).send().seen().body.len(), size);
        }
        assert_eq!(next_copy(), ("/m/largest-copied".into(), 1 << 20));
    });
}
