//! TCP and UDP services, and TLS that is passed through.

use std::net::{TcpStream, UdpSocket};
use std::thread;
use std::time::Duration;

use crate::lab::*;

#[test]
fn a_tcp_port_opens_and_closes_with_its_entry() {
    from_files(|lab| {
        lab.flags(&["--tcp-services-configmap=edge/tcp"]);
        lab.service::<1>("db");
        lab.config_map("edge/tcp", json!({"5432": "shop/db:80"}));
        let request = lab.get("/").port(5432);
        let mut connection = request.connect();
        assert_eq!(connection.send(&request).seen().head.names(), ["Host"]);

        lab.config_map("edge/tcp", json!({}));
        eventually("the port is closed", || TcpStream::connect((NODE, 5432)).is_err());
        assert_eq!(connection.send(&request).served(), "db");
    });
}

#[test]
fn a_tcp_service_names_a_port_and_never_a_target() {
    from_files(|lab| {
        lab.flags(&["--tcp-services-configmap=edge/tcp"]);
        lab.service::<1>("db");
        lab.config_map("edge/tcp", json!({"5432": "shop/db:8080"}));
        lab.narthex().line_with("ServicePortNotFound");
    });
}

/// Starts a pod that answers datagrams to its port 53 in capitals, and returns its address.
pub(crate) fn shouting_pod() -> String {
    let ip = Pod::next_ip();
    let pod = UdpSocket::bind((&*ip, 53)).unwrap();
    thread::spawn(move || {
        let mut datagram = [0; 64];
        while let Ok((length, peer)) = pod.recv_from(&mut datagram) {
            pod.send_to(&datagram[..length].to_ascii_uppercase(), peer).unwrap();
        }
    });
    ip
}

/// Makes a Service whose port 53 leads to such a pod.
pub(crate) fn udp_service(lab: &Lab, name: &str) {
    let ip = shouting_pod();
    let ports = json!([{"port": 53, "protocol": "UDP"}]);
    lab.object("v1", "Service", name, json!({"spec": {"ports": ports}}));
    let metadata = json!({"labels": {"kubernetes.io/service-name": name}});
    let slice = json!({"metadata": metadata, "addressType": "IPv4", "ports": ports, "endpoints": [{"addresses": [ip]}]});
    lab.object("discovery.k8s.io/v1", "EndpointSlice", name, slice);
}

pub(crate) fn assert_shouts_back(port: u16) {
    let client = UdpSocket::bind((CLIENT, 0)).unwrap();
    client.connect((NODE, port)).unwrap();
    client.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    for _ in 0..2 {
        let mut answer = [0; 4];
        client.send(b"ping").unwrap();
        client.recv(&mut answer).unwrap();
        assert_eq!(&answer, b"PING");
    }
}

#[test]
fn a_udp_service_answers_through_its_port() {
    from_files(|lab| {
        udp_service(lab, "dns");
        lab.flags(&["--udp-services-configmap=edge/udp"]);
        lab.config_map("edge/udp", json!({"5353": "shop/dns:53"}));
        lab.narthex();

        assert_shouts_back(5353);
    });
}

#[test]
fn passthrough_leaves_the_handshake_to_the_pod() {
    from_files(|lab| {
        let pods = Certificate::new(HOST);
        let own = Certificate::new("other.test");
        lab.flags(&["--enable-ssl-passthrough"]);
        lab.service::<1>("web")[0].use_tls(pods.server_config("http/1.1"));
        lab.web(&[("ssl-passthrough", "true"), ("server-alias", "alias.test")]);
        lab.ingress(&["/ Prefix other"]).host("other.test").tls(&own).apply();
        let is_passed =
            |host| lab.get("/").https().host(host).send().certificate.unwrap() == pods.der;
        assert_eq!([HOST, "alias.test"].map(is_passed), [true, false]);
        let other = lab.get("/").https().host("other.test").send();
        assert_eq!(other.seen().header("X-Real-IP"), Some(CLIENT));
        assert_eq!(other.certificate, Some(own.der));
    });
}
