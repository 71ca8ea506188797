//! Responses with a status of 1xx.

use std::thread::sleep;
use std::time::Duration;

use crate::lab::*;

#[test]
fn early_hints_reach_http2_clients_and_navigating_browsers() {
    from_files(|lab| {
        lab.service::<1>("web")[0].on_request(|call| {
            call.write("HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\nServer: secret\r\n\r\n")?;
            call.reply(200, &[], "done")
        });
        lab.web(&[]);
        assert_eq!(lab.get("/").status(), 200);
        let mut browser = lab.get("/").header("Sec-Fetch-Mode", "navigate").begin();
        let hint = browser.response();
        assert_eq!((hint.status, hint.head.names()), (103, vec!["Link"]));
        assert_eq!(browser.response().text(), "done");
        let answer = curl("-i https://shop.test/");
        assert!(answer.starts_with("HTTP/2 103 \r\nlink: </a.css>\r\n\r\nHTTP/2 200"), "{answer}");
    });
}

#[test]
fn a_pod_that_says_that_it_is_processing_does_not_time_out() {
    from_files(|lab| {
        lab.service::<1>("web")[0].on_request(|call| {
            for _ in 0..30 {
                call.write("HTTP/1.1 102 Processing\r\n\r\n")?;
                sleep(Duration::from_millis(100));
            }
            if call.head.target() == "/" { call.echo() } else { Ok(()) }
        });
        lab.web(&[("proxy-read-timeout", "2"), ("proxy-next-upstream", "off")]);
        assert_eq!(lab.served(["/", "/then-silent"]), ["web", "504"]);
    });
}
