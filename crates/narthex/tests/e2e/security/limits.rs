//! What one client can make narthex hold or do.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, UdpSocket};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::frames::*;
use super::*;

fn open(port: u16) -> TcpStream {
    let socket = TcpStream::connect((NODE, port)).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
    socket
}

/// All that narthex sends before it closes the connection.
#[track_caller]
fn last_words(mut socket: TcpStream) -> Vec<u8> {
    let mut all = Vec::new();
    let outcome = socket.read_to_end(&mut all).map_err(|error| error.kind());
    assert_ne!(outcome, Err(ErrorKind::WouldBlock), "it stays open");
    all
}

#[test]
fn a_head_has_a_size_and_its_fields_cost_no_more_than_that() {
    withstands(json!({}), |lab, pod| {
        assert_eq!(lab.get(&format!("/{}", "a".repeat(9000))).status(), 414);
        assert_eq!(lab.get("/").header("A", &"a".repeat(9000)).status(), 400);
        assert_eq!(
            (0..9000).fold(lab.get("/"), |request, _| request.header("A", "")).status(),
            400
        );
        assert_eq!(pod.request_count(), 0);

        lab.ingress(&["/cgi Prefix web"]).annotations(&[("backend-protocol", "FCGI")]).apply();
        lab.narthex();
        let repeated = format!(
            "POST /cgi HTTP/1.1\nHost: {HOST}\nContent-Length: 9\n{}\n",
            "a:\n".repeat(10_000)
        );
        let held = [(); 4].map(|()| open(80));
        held.iter().for_each(|mut socket| socket.write_all(repeated.as_bytes()).unwrap());
        assert_eq!(lab.get("/").status(), 200);
    });
}

#[test]
fn a_slow_head_body_or_handshake_is_cut_off() {
    withstands(json!({"client-header-timeout": "1", "client-body-timeout": "1"}), |_, pod| {
        let [mut head, mut body, mut hello] = [80, 80, 443].map(open);
        write!(body, "POST / HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: 9\r\n\r\na").unwrap();
        hello.write_all(b"\x16\x03\x01\x02\x00\x01").unwrap();
        // Each byte comes in time, and the whole does not.
        let trickle =
            (0..100).map(|_| head.write_all(b"G").inspect(|()| sleep(Duration::from_millis(100))));
        assert!(trickle.collect::<io::Result<()>>().is_err());
        assert!(last_words(body).starts_with(b"HTTP/1.1 408"));
        assert_eq!((last_words(hello), pod.request_count()), (Vec::new(), 0));
    });
}

#[test]
fn clients_that_never_read_hold_up_their_pods_and_nothing_else() {
    withstands(json!({}), |lab, pod| {
        pod.on_request(|call| match call.head.target() {
            "/sized" => call
                .write("HTTP/1.1 200 OK\r\nContent-Length: 1073741824\r\n\r\n")
                .and_then(|()| (0..16_384).try_for_each(|_| call.write([0; 65_536]))),
            "/endless" => call
                .write("HTTP/1.1 200 OK\r\n\r\n")
                .and_then(|()| (0..16_384).try_for_each(|_| call.write([0; 65_536]))),
            _ => call.echo(),
        });
        let _deaf = Vec::from_iter(
            ["/sized", "/endless"].iter().cycle().take(80).map(|target| lab.get(target).begin()),
        );
        becomes(80, || pod.request_count());
        // While the one worker passes this much to a client that reads, it could have buffered as
        // much for each of the others.
        let size = 128 << 20;
        let mut reader = lab.get("/endless").begin().stream.take(size);
        assert_eq!(io::copy(&mut reader, &mut io::sink()).unwrap(), size);
    });
}

#[test]
fn a_client_that_never_reads_is_cut_off_after_a_minute() {
    withstands(json!({}), |lab, pod| {
        let (ended, end) = std::sync::mpsc::channel();
        pod.on_request(move |call| match call.head.target() {
            "/endless" => call
                .write("HTTP/1.1 200 OK\r\n\r\n")
                .and_then(|()| (0..16_384).try_for_each(|_| call.write([0; 65_536])))
                .inspect_err(|_| ended.send(()).unwrap()),
            _ => call.echo(),
        });
        let request = lab.get("/endless");
        let began = Instant::now();
        let _deaf = request.begin();
        end.recv_timeout(Duration::from_secs(120)).expect("its pod is let go");
        assert!(began.elapsed() >= Duration::from_secs(59), "{:?}", began.elapsed());
    });
}

#[test]
fn connections_over_the_limit_are_closed_and_the_others_served() {
    withstands(json!({"max-worker-connections": "20"}), |lab, _| {
        let request = lab.get("/");
        // The lab's own connections count until narthex has seen them close.
        let mut held = Vec::new();
        eventually("twenty connections are open", || {
            let mut connection = request.connect();
            if connection.try_send(&request).is_ok() {
                held.push(connection);
            }
            held.len() == 20
        });
        assert!(held.iter_mut().all(|connection| connection.send(&request).status == 200));
        assert!(last_words(open(80)).is_empty());
        lab.narthex().line_with("max-worker-connections");
    });
}

#[test]
fn floods_of_http2_frames_end_their_connection() {
    withstands(json!({}), |_, pod| {
        let streams = || (0..20_000).map(|index| 2 * index + 1);
        let resets = streams().flat_map(|id| {
            [get(id, HOST, "/", &[]), frame(RESET, 0, id, &8u32.to_be_bytes())].concat()
        });
        let unfinished = frame(HEADERS, 0, 1, &fields(&[(":method", "GET")]));
        let more = frame(CONTINUATION, 0, 1, &fields(&[("a", "b")])).repeat(20_000);
        for flood in [resets.collect(), [unfinished, more].concat()] {
            let mut socket = open(80);
            let _cut_off = socket.write_all(&[preface(), flood].concat());
            last_words(socket);
        }
        assert!(pod.request_count() < 2000, "{}", pod.request_count());
    });
}

#[test]
fn an_http2_connection_has_only_so_many_streams() {
    withstands(json!({"http2-max-concurrent-streams": "10"}), |_, pod| {
        pod.on_request(|call| if call.head.target() == "/" { call.echo() } else { Ok(()) });
        let mut socket = open(80);
        let requests = (0..50).flat_map(|index| get(2 * index + 1, HOST, "/hang", &[]));
        socket.write_all(&[preface(), requests.collect()].concat()).unwrap();
        // Every stream after the tenth is refused, up to the last.
        let mut received = Vec::new();
        for index in 10..50 {
            let refusal = frame(RESET, 0, 2 * index + 1, &REFUSED_STREAM.to_be_bytes());
            while !received.ends_with(&refusal) {
                let mut byte = [0];
                socket.read_exact(&mut byte).unwrap();
                received.extend(byte);
            }
        }
        becomes(10, || pod.request_count());
    });
}

#[test]
fn a_new_udp_client_takes_the_place_of_the_longest_silent() {
    withstands(json!({"proxy-stream-responses": "0"}), |lab, pod| {
        lab.flags(&["--udp-services-configmap=edge/udp"]);
        let server = UdpSocket::bind((&*pod.ip, 53)).unwrap();
        server.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
        let ports = json!([{"port": 53, "protocol": "UDP"}]);
        lab.object("v1", "Service", "dns", json!({"spec": {"ports": ports}}));
        let slice = json!({"metadata": {"labels": {"kubernetes.io/service-name": "dns"}}, "addressType": "IPv4", "ports": ports, "endpoints": [{"addresses": [pod.ip]}]});
        lab.object("discovery.k8s.io/v1", "EndpointSlice", "dns", slice);
        lab.config_map("edge/udp", json!({"5353": "shop/dns:53"}));
        lab.narthex();
        for port in 10_000..14_500 {
            UdpSocket::bind((CLIENT, port)).unwrap().send_to(b"?", (NODE, 5353)).unwrap();
            server.recv(&mut [0]).unwrap();
        }
        assert!((4096..4200).contains(&lab.narthex().descriptors()));
    });
}

#[test]
fn a_pattern_that_backtracks_gives_up_and_does_not_fall_through() {
    withstands(json!({}), |lab, _| {
        lab.ingress(&["/(?!b)(a+)+(?=c)\\1$ ImplementationSpecific picky"])
            .annotations(&[("use-regex", "true")])
            .apply();
        assert_eq!(lab.get(&format!("/{}", "a".repeat(60))).status(), 500);
    });
}

#[test]
fn a_slow_password_hash_holds_up_no_other_request() {
    withstands(json!({}), |lab, _| {
        // With this cost it outlasts the test by far.
        lab.secret("users", json!({"auth": format!("ann:$2y$25${}", ".".repeat(53))}));
        lab.ingress(&["/private Prefix web"])
            .annotations(&[("auth-type", "basic"), ("auth-secret", "users")])
            .apply();
        let request = lab.get("/private").header("Authorization", "Basic YW5uOng=");
        let _waiting = [(); 8].map(|()| request.begin());
        let status = Request::new("/nginx_status").host("localhost").from("127.0.0.1");
        eventually("all eight are in flight, beside this request", || {
            status.send().text().contains("Writing: 9 ")
        });
        assert!(lab.narthex().statistic("Threads") < 16);
    });
}

#[test]
fn clients_cannot_make_up_metric_series() {
    in_cluster(|lab| {
        lab.flags(&["--enable-metrics"]);
        lab.web(&[]);
        for index in 0..100 {
            lab.get(&format!("/{index}")).method(&format!("M{index}")).send();
            lab.get("/").host(&format!("h{index}.test")).send();
        }
        let page = lab.get("/metrics").port(10254).send();
        let series = page.text().lines().filter(|line| {
            line.starts_with("nginx_ingress_controller_requests{") && !line.contains("marker")
        });
        assert_eq!(series.count(), 1);
    });
}

#[test]
fn where_they_may_make_up_series_those_have_a_limit() {
    in_cluster(|lab| {
        let histograms = "request_duration_seconds,connect_duration_seconds,header_duration_seconds,\
            response_duration_seconds,request_size,response_size,bytes_sent";
        let all = histograms.split(',').map(|name| format!("nginx_ingress_controller_{name}"));
        let exclude = format!("--exclude-socket-metrics={}", Vec::from_iter(all).join(","));
        lab.flags(&["--enable-metrics", "--metrics-per-undefined-host", &exclude]);
        lab.settings(json!({"worker-processes": "1", "keep-alive-requests": "1000000", "disable-access-log": "true"}));
        lab.ingress(&["/ Prefix web"])
            .annotations(&[("permanent-redirect", "https://example.com")])
            .host("*.many.test")
            .apply();
        let mut connection = lab.get("/").connect();
        for hundred in 0..1_010 {
            let request =
                |index| Request::new("/").host(&format!("h{hundred}-{index}.many.test")).bytes();
            connection.write(Vec::from_iter((0..100).flat_map(request)));
            (0..100).for_each(|_| assert_eq!(connection.response().status, 301));
        }
        let page = lab.get("/metrics").port(10254).send();
        assert_eq!(page.text().matches("nginx_ingress_controller_requests{").count(), 100_000);
    });
}
