//! Finding the real client behind a load balancer, and where it is.

use std::fs::File;

use maxminddb_writer::Database;
use maxminddb_writer::paths::IpAddrWithMask;

use crate::lab::*;

const SIGNATURE: &[u8] = b"\r\n\r\n\0\r\nQUIT\n";

fn client(request: Request) -> Option<String> {
    let response = request.try_send().ok().filter(|response| response.status == 200)?;
    response.seen().header("X-Real-IP").map(Into::into)
}

#[test]
fn forwarded_headers_count_only_from_trusted_proxies() {
    from_files(|lab| {
        lab.web(&[]);
        let through = |proxy| {
            client(lab.get("/").from(proxy).header("X-Forwarded-For", "192.0.2.9, 192.0.2.1"))
                .unwrap()
        };
        assert_eq!(through(CLIENT), CLIENT);
        lab.settings(
            json!({"use-forwarded-headers": "true", "proxy-real-ip-cidr": "10.242.0.0/16"}),
        );
        assert_eq!([CLIENT, "10.243.0.1"].map(through), ["192.0.2.1", "10.243.0.1"]);
    });
}

#[test]
fn the_proxy_protocol_names_the_client() {
    from_files(|lab| {
        lab.web(&[]);
        let request = lab.get("/");
        lab.settings(json!({"use-proxy-protocol": "true"}));
        let after = |preamble: &[u8]| request.clone().preamble(preamble);
        let text = b"PROXY TCP4 192.0.2.1 10.240.0.1 5000 80\r\n";
        becomes(Some("192.0.2.1".to_owned()), || client(after(text)));
        assert_eq!(client(after(text).https()).unwrap(), "192.0.2.1");

        let addresses = [192, 0, 2, 2, 10, 240, 0, 1, 19, 136, 0, 80];
        let with_tlv =
            [SIGNATURE, &[0x21, 0x11, 0, 17], &addresses, &[0xea, 0, 2, 1, b'x']].concat();
        assert_eq!(client(after(&with_tlv)).unwrap(), "192.0.2.2");
        assert_eq!(client(after(&[SIGNATURE, &[0x20, 0, 0, 0]].concat())).unwrap(), CLIENT);
        assert_eq!(client(after(b"")), None);
    });
}

#[test]
fn the_health_port_takes_the_proxy_protocol_without_needing_it() {
    in_cluster(|lab| {
        let check = lab.get("/healthz").port(10254);
        assert_eq!(check.status(), 200);
        assert_eq!(check.preamble([SIGNATURE, &[0x20, 0, 0, 0]].concat()).status(), 200);
    });
}

#[test]
fn geoip_variables_come_from_a_database() {
    from_files(|lab| {
        let mut database = Database::default();
        database.metadata.binary_format_major_version = 2;
        let place = database.insert_value(json!({"country": {"iso_code": "NZ"}})).unwrap();
        database.insert_node("10.242.0.0/16".parse::<IpAddrWithMask>().unwrap(), place);
        database.write_to(File::create(lab.file("GeoLite2-City.mmdb")).unwrap()).unwrap();
        lab.flags(&[
            &format!("--geoip-dir={}", lab.file("").display()),
            "--maxmind-edition-ids=GeoLite2-City",
        ]);
        lab.settings(json!({"use-geoip2": "true", "proxy-set-headers": "edge/in"}));
        lab.config_map("edge/in", json!({"X-Country": "$geoip2_city_country_code"}));
        lab.web(&[]);
        assert_eq!(lab.get("/").send().seen().header("X-Country"), Some("NZ"));
        assert_eq!(lab.get("/").from("10.243.0.1").send().seen().header("X-Country"), None);
    });
}

#[test]
fn a_local_proxy_header_is_taken_whatever_it_says_of_addresses() {
    from_files(|lab| {
        lab.web(&[]);
        let request = lab.get("/").preamble(*b"\r\n\r\n\0\r\nQUIT\n\x20\x11\0\0");
        lab.settings(json!({"use-proxy-protocol": "true"}));
        becomes(Some(200), || request.try_send().ok().map(|response| response.status));
    });
}
