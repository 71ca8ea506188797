//! Services that ask for a network load balancer.

use std::io::{BufReader, Read, Write};
use std::net::{TcpListener, UdpSocket};
use std::thread;
use std::time::Duration;

use super::*;

const CLASS: &str = "service.k8s.aws/nlb";

/// A name without a dot at its start gets `aws-load-balancer-` before it.
pub(super) fn nlb(lab: &Lab, name: &str, mut spec: Value, annotations: &[(&str, &str)]) -> Value {
    let full = |name: &str| match name.strip_prefix('.') {
        Some(bare) => format!("service.beta.kubernetes.io/{bare}"),
        None => format!("service.beta.kubernetes.io/aws-load-balancer-{name}"),
    };
    let annotations = Value::from_iter(
        [("nlb-target-type", "ip")]
            .iter()
            .chain(annotations)
            .map(|(name, value)| (full(name), *value)),
    );
    let usual = json!({"type": "LoadBalancer", "loadBalancerClass": CLASS, "ports": [{"name": "http", "port": 80, "targetPort": 8080}]});
    for (field, value) in usual.as_object().unwrap() {
        spec.as_object_mut().unwrap().entry(field).or_insert(value.clone());
    }
    lab.object(
        "v1",
        "Service",
        name,
        json!({"metadata": {"annotations": annotations}, "spec": spec}),
    )
}

fn web(lab: &Lab, annotations: &[(&str, &str)]) -> Request {
    nlb(lab, "web", json!({}), annotations);
    get(lab, "/")
}

#[test]
fn a_service_is_claimed_by_its_class_or_by_the_older_annotations() {
    alone(|lab| {
        lab.service::<1>("web");
        for (class, annotations, is_claimed) in [
            (json!(CLASS), &[][..], true),
            (json!("other.test/lb"), &[("type", "nlb-ip")], false),
            (Value::Null, &[("type", "external")], true),
            (Value::Null, &[("type", "nlb")], false),
            (Value::Null, &[("type", "nlb-ip"), ("nlb-target-type", "")], true),
            (Value::Null, &[("type", "external"), ("nlb-target-type", "")], false),
        ] {
            nlb(lab, "web", json!({"loadBalancerClass": class}), annotations);
            assert_eq!(get(lab, "/").try_send().is_ok(), is_claimed, "{annotations:?}");
        }
    });
}

#[test]
fn source_ranges_and_security_groups_shut_clients_out() {
    alone(|lab| {
        lab.service::<1>("web");
        let reach = |request: Request| {
            [CLIENT, "10.242.1.1"].map(|client| request.clone().from(client).try_send().is_ok())
        };
        let ranges = [(".load-balancer-source-ranges", "10.242.1.0/24")];
        assert_eq!(reach(web(lab, &ranges)), [false, true]);
        nlb(lab, "web", json!({"loadBalancerSourceRanges": ["10.242.0.0/24"]}), &ranges);
        assert_eq!(reach(get(lab, "/")), [true, false]);
        assert_eq!(reach(web(lab, &[("security-groups", "sg-1")])), [false, false]);
        lab.narthex().line_with("UnsupportedAnnotation on Service shop/web");
        for unusable in [("security-group-prefix-lists", "pl-1"), (ranges[0].0, "10.242.0.0/33")] {
            assert_eq!(reach(web(lab, &[unusable])), [false, false], "{unusable:?}");
        }
        lab.flags(&[POOL, "--ignore-unsupported=aws-load-balancer-security-groups"]);
        assert_eq!(reach(web(lab, &[("security-groups", "sg-1"), ranges[0]])), [false, true]);
    });
}

#[test]
fn targets_get_a_proxy_header_where_it_is_asked_for() {
    alone(|lab| {
        let ip = Pod::next_ip();
        let pod = TcpListener::bind((&*ip, 8080)).unwrap();
        thread::spawn(move || {
            for mut socket in pod.incoming().flatten() {
                let mut start = [0; 28];
                let read = socket.read(&mut start).unwrap_or(0);
                let header =
                    ppp::v2::Header::try_from(&start[..read]).map(|header| header.addresses);
                let _ = write!(
                    socket,
                    "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nSeen: {header:?}\r\n\r\n"
                );
                let _ = std::io::copy(&mut BufReader::new(socket), &mut std::io::sink());
            }
        });
        lab.service_of("web", &[&ip]);
        let on = ("target-group-attributes", "proxy_protocol_v2.enabled=true");
        for (annotations, is_sent) in [
            (&[][..], false),
            (&[on], true),
            (&[on, ("target-group-attributes.80", "proxy_protocol_v2.enabled=false")], false),
            (&[on, ("proxy-protocol-per-target-group", "443")], false),
            (&[("proxy-protocol-per-target-group", "443,80")], true),
            (&[("proxy-protocol", "*"), ("proxy-protocol-per-target-group", "443")], true),
        ] {
            let response = web(lab, annotations).send();
            let seen = response.header("Seen").unwrap();
            assert_eq!(
                seen.contains(CLIENT)
                    && seen.contains(&format!("{BALANCER}, destination_port: 80")),
                is_sent,
                "{annotations:?}: {seen}"
            );
        }
    });
}

#[test]
fn a_port_can_end_tls_and_begin_it_anew() {
    alone(|lab| {
        let [pod] = lab.service("web");
        let certificate = Certificate::new(HOST);
        lab.flags(&[POOL, "--certificate-arn=arn:1=shop/tls"]);
        lab.tls_secret("tls", &certificate);
        let ports = json!([{"name": "http", "port": 80, "targetPort": 8080}, {"name": "https", "port": 443, "targetPort": 8080}]);
        let tls = |more: &[(&str, &str)]| {
            nlb(
                lab,
                "web",
                json!({"ports": ports}),
                &[&[("ssl-cert", "arn:1"), ("ssl-ports", "https")], more].concat(),
            );
            get(lab, "/").https().try_send().ok().map(|response| response.certificate.unwrap())
        };
        assert_eq!((tls(&[]), get(lab, "/").status()), (Some(certificate.der.clone()), 200));
        assert_eq!(tls(&[("alpn-policy", "HTTP2Only")]), None);
        tls(&[("ssl-negotiation-policy", "ELBSecurityPolicy-TLS13-1-3-2021-06")]).unwrap();
        assert!(try_curl(&at_balancer("--tls-max 1.2 https://shop.test/")).is_err());
        pod.use_tls(Certificate::new("pod").server_config("http/1.1"));
        assert_eq!([tls(&[]), tls(&[("backend-protocol", "ssl")])], [None, Some(certificate.der)]);
    });
}

#[test]
fn one_port_can_be_tcp_and_udp() {
    alone(|lab| {
        let [pod] = lab.service("web");
        let echo = UdpSocket::bind((&*pod.ip, 8080)).unwrap();
        thread::spawn(move || {
            let mut datagram = [0; 64];
            while let Ok((length, peer)) = echo.recv_from(&mut datagram) {
                echo.send_to(&datagram[..length], peer).unwrap();
            }
        });
        let udp = json!({"name": "udp", "port": 80, "targetPort": 8080, "protocol": "UDP"});
        let slice = json!({
            "metadata": {"labels": {"kubernetes.io/service-name": "web"}}, "addressType": "IPv4",
            "ports": [{"name": "udp", "port": 8080, "protocol": "UDP"}], "endpoints": [{"addresses": [pod.ip]}],
        });
        lab.object("discovery.k8s.io/v1", "EndpointSlice", "udp", slice);
        for is_on in [false, true] {
            let ports = json!([{"name": "http", "port": 80, "targetPort": 8080}, udp]);
            nlb(
                lab,
                "web",
                json!({"ports": ports}),
                &[("enable-tcp-udp-listener", &is_on.to_string())],
            );
            assert_eq!(served(lab, ["/"]), ["web"]);
            let client = UdpSocket::bind((CLIENT, 0)).unwrap();
            client.connect((BALANCER, 80)).unwrap();
            client.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
            client.send(b"ping").unwrap();
            assert_eq!(client.recv(&mut [0; 8]).ok(), is_on.then_some(4));
        }
    });
}

#[test]
fn connections_are_divided_by_weight_or_kept_by_source() {
    alone(|lab| {
        let [a, b] = lab.service("web");
        let [next] = lab.service("next");
        let split = |base, weight| {
            let groups = json!([{"serviceName": "next", "servicePort": "http", "weight": weight}]);
            let action = json!({"type": "forward", "forwardConfig": {"baseServiceWeight": base, "targetGroups": groups}});
            web(lab, &[(".actions.TCP-80", &action.to_string())])
        };
        assert_eq!(split(0, 1).pods(), ips([&next]));
        becomes(ips([&a, &b, &next]), || split(2, 1).pods());
        let sticky = web(
            lab,
            &[("target-group-attributes", "stickiness.enabled=true,stickiness.type=source_ip")],
        );
        let by_client =
            Vec::from_iter((1..16).map(|n| sticky.clone().from(&format!("10.242.{n}.{n}")).pods()));
        assert!(
            by_client.iter().all(|pods| pods.len() == 1)
                && by_client.iter().any(|pods| *pods != by_client[0])
        );
    });
}

#[test]
fn a_target_that_turns_unhealthy_loses_its_connections() {
    alone(|lab| {
        let pods: [_; 2] = lab.service("web");
        let check = [
            ("healthcheck-protocol", "http"),
            ("healthcheck-path", "/ready"),
            ("healthcheck-success-codes", "200"),
            ("healthcheck-interval", "5"),
            ("healthcheck-timeout", "2"),
            ("healthcheck-unhealthy-threshold", "2"),
            ("healthcheck-healthy-threshold", "2"),
        ];
        let request = web(lab, &check);
        becomes(2, || request.pods().len());
        let mut connection: Connection = request.connect();
        let ip = connection.send(&request).pod();
        let sick = pods.iter().find(|pod| pod.ip == ip).unwrap();
        sick.answer_checks(302);
        assert_eq!(connection.rest(), "");
        assert!(!request.pods().contains(&ip));
        assert_eq!(Vec::from_iter(sick.checks().iter().map(|check| check.target())), ["/ready"; 3]);
        sick.answer_checks(200);
        becomes(2, || request.pods().len());
    });
}

#[test]
fn with_a_local_traffic_policy_nodes_are_asked_whether_they_have_pods() {
    alone(|lab| {
        let [a, b] = lab.service("web");
        for (name, pod, status) in [("one", &a, 200), ("two", &b, 503)] {
            Pod::start_at("kube-proxy", &lab.node(name, 30080, &[pod]), 30999)
                .answer_checks(status);
        }
        let ports = json!([{"name": "http", "port": 80, "targetPort": 8080, "nodePort": 30080}]);
        let spec =
            json!({"ports": ports, "externalTrafficPolicy": "Local", "healthCheckNodePort": 30999});
        nlb(lab, "web", spec, &[("nlb-target-type", "instance")]);
        assert_eq!(get(lab, "/").pods(), ips([&a]));
    });
}

#[test]
fn a_replica_stays_in_its_zone_unless_told_to_cross() {
    in_cluster(|lab| {
        lab.cluster().allow_alb();
        lab.flags(&[POOL]);
        lab.object(
            "v1",
            "Node",
            "/one",
            json!({"metadata": {"labels": {"topology.kubernetes.io/zone": "a"}}}),
        );
        lab.object(
            "v1",
            "Pod",
            "edge/narthex-0",
            json!({"spec": {"nodeName": "one", "containers": [{"name": "a", "image": "a"}]}}),
        );
        let [near, far] = lab.service("web");
        let slice = json!({
            "metadata": {"labels": {"kubernetes.io/service-name": "web"}}, "addressType": "IPv4", "ports": [{"name": "http", "port": 8080}],
            "endpoints": [{"addresses": [near.ip], "zone": "a"}, {"addresses": [far.ip], "zone": "b"}],
        });
        lab.object("discovery.k8s.io/v1", "EndpointSlice", "web", slice);
        let attribute = ("attributes", "load_balancing.cross_zone.enabled=true");
        for (annotations, wanted) in [
            (&[][..], ips([&near])),
            (&[attribute], ips([&near, &far])),
            (&[attribute, ("cross-zone-load-balancing-enabled", "false")], ips([&near])),
        ] {
            let request = web(lab, annotations);
            becomes(wanted, || request.pods());
        }
    });
}
