//! The tests of guards and limits, with their requests sent over HTTP/3. Those that are about plain
//! HTTP, or about passthrough, are left out.

use super::*;

#[test]
fn addresses_passwords_and_limits() {
    let limits = ["limits::a_burst", "limits::requests_in_flight", "global_limits::each_key"];
    again_over_http3(&[&["access::"], &limits[..]].concat(), &[]);
}

#[test]
fn auth_servers_and_sign_in() {
    again_over_http3(&["external_auth::", "sign_in::tokens::"], &["a_stranger_is_sent"]);
}

#[test]
fn client_certificates() {
    again_over_http3(&["certificates::"], &[]);
}

#[test]
fn ways_past_a_guard() {
    let except = ["plain_http_is_refused", "passthrough", "left_in_doubt", "spares_a_challenge"];
    again_over_http3(
        &["security::bypasses::", "security::guards::", "security::refusals::"],
        &except,
    );
}

#[test]
fn the_firewall() {
    again_over_http3(&["firewall::bodies::"], &[]);
}
