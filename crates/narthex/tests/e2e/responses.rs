//! What is done to a response on its way: CORS, headers and compression.

use std::io::read_to_string;

use crate::lab::*;

#[test]
fn cors_answers_preflights_and_marks_responses() {
    from_files(|lab| {
        lab.web(&[
            ("enable-cors", "true"),
            ("cors-allow-origin", "https://*.app.test"),
            ("cors-allow-methods", "GET, PUT"),
            ("cors-allow-headers", "X-Token"),
            ("cors-expose-headers", "X-Total"),
            ("cors-allow-credentials", "false"),
            ("cors-max-age", "60"),
        ]);
        let from = |origin| lab.get("/").header("Origin", origin);
        let preflight = from("https://a.app.test").method("OPTIONS").send();
        let names = [
            "Allow-Origin",
            "Allow-Methods",
            "Allow-Headers",
            "Expose-Headers",
            "Max-Age",
            "Allow-Credentials",
        ];
        let values =
            names.map(|name| preflight.header(&format!("Access-Control-{name}")).unwrap_or("none"));
        assert_eq!(
            (preflight.status, values),
            (204, ["https://a.app.test", "GET, PUT", "X-Token", "X-Total", "60", "none"])
        );
        let allowed = |origin| from(origin).send().header("Access-Control-Allow-Origin").is_some();
        assert_eq!(
            ["https://a.app.test", "https://a.app.test.other.test"].map(allowed),
            [true, false]
        );
    });
}

#[test]
fn a_pods_redirects_and_cookies_are_rewritten() {
    from_files(|lab| {
        let headers =
            ["Location: http://web:8080/in", "Set-Cookie: a=b; Domain=web; Path=/inner/x"];
        lab.service::<1>("web")[0].on_request(move |call| call.reply(302, &headers, ""));
        lab.web(&[
            ("proxy-redirect-from", "http://web:8080/"),
            ("proxy-redirect-to", "https://shop.test/"),
            ("proxy-cookie-domain", "web shop.test"),
            ("proxy-cookie-path", "/inner/ /"),
        ]);
        let response = lab.get("/").send();
        assert_eq!(response.redirect(), "302 https://shop.test/in");
        assert_eq!(response.header("Set-Cookie"), Some("a=b; Domain=shop.test; Path=/x"));
    });
}

#[test]
fn header_maps_are_followed_as_they_change() {
    from_files(|lab| {
        lab.settings(json!({
            "proxy-set-headers": "edge/in",
            "add-headers": "edge/out",
            "hide-headers": "X-Service-Version",
            "global-allowed-response-headers": "X-Team",
        }));
        lab.config_map("edge/in", json!({"X-Where": "$host:$uri"}));
        lab.config_map("edge/out", json!({"X-Frame-Options": "DENY"}));
        lab.web(&[("custom-headers", "shop/team")]);
        for team in ["red", "blue"] {
            lab.config_map("team", json!({"X-Team": team}));
            let response = lab.get("/a").send();
            assert_eq!(
                [response.header("X-Frame-Options"), response.header("X-Team")],
                [Some("DENY"), Some(team)]
            );
            assert_eq!(response.seen().header("X-Where"), Some("shop.test:/a"));
        }
        assert_eq!(lab.get("/%0d%0aX-Forged:%201").send().seen().header("X-Forged"), None);
    });
}

#[test]
fn the_request_line_and_its_host_can_be_chosen() {
    from_files(|lab| {
        lab.web(&[
            ("upstream-vhost", "web.internal"),
            ("proxy-http-version", "1.0"),
            ("connection-proxy-header", "keep-alive"),
        ]);
        let seen = lab.get("/").send().seen();
        assert_eq!(seen.head.line, "GET / HTTP/1.0");
        assert_eq!(
            [seen.header("Host"), seen.header("Connection")],
            [Some("web.internal"), Some("keep-alive")]
        );
    });
}

#[test]
fn text_is_compressed_in_a_way_that_the_client_accepts() {
    from_files(|lab| {
        let text = "All the way through. ".repeat(10_000);
        let sent = text.clone();
        lab.service::<1>("web")[0].on_request(move |call| {
            let kind = format!("Content-Type: {}", &call.head.target()[1..]);
            call.reply(200, &[&kind], &sent)
        });
        lab.web(&[]);
        lab.settings(json!({"use-gzip": "true", "enable-brotli": "true"}));
        let get = |kind, accepted| lab.get(kind).header("Accept-Encoding", accepted).send();
        assert!(
            read_to_string(flate2::read::GzDecoder::new(&*get("/text/css", "gzip").body)).unwrap()
                == text
        );
        assert!(
            read_to_string(brotli::Decompressor::new(&*get("/text/css", "gzip, br").body, 4096))
                .unwrap()
                == text
        );
        assert!(
            get("/text/css", "gzip;q=0").text() == text && get("/image/png", "gzip").text() == text
        );
    });
}
