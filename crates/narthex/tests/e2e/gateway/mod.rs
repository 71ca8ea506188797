//! What Gateway API's conformance suite leaves untested, with the rights that the chart gives.

mod backends;
mod grants;
mod guards;
mod installation;
mod objects;
mod rules;
mod settings;
mod shared_address;
mod status;
mod timing;

use self::objects::*;
use crate::lab::*;

const POOL: &str = "--gateway-address-pool=10.241.0.0/28";
/// Two addresses of that pool.
const OWN: &str = "10.241.0.1";
const OTHER: &str = "10.241.0.2";
const PUBLISH: &str = "--publish-status-address=192.0.2.1";
/// A client that is not [`CLIENT`].
const STRANGER: &str = "10.242.0.2";
const CLOSED: &str = "closed";
const LEAF: &str = "basicConstraints=CA:FALSE";

/// Runs a test with the CRDs, the rights and both classes, and with narthex serving.
fn with_gateways(flags: &[&str], test: impl FnOnce(&Lab)) {
    in_cluster(|lab| {
        install(lab, Crds::Experimental);
        lab.flags(&[&[POOL, PUBLISH], flags].concat());
        lab.narthex();
        test(lab);
    });
}

fn install(lab: &Lab, crds: Crds) {
    lab.install_gateway_api(crds);
    lab.allow_gateway_api();
    classes(lab);
}

/// A request to the shared address.
fn shared(target: &str) -> Request {
    Request::new(target)
}

/// A request to [`OWN`].
fn own(target: &str) -> Request {
    Request::new(target).address(OWN)
}

/// The Service that answers, or else the status, or else [`CLOSED`].
fn outcome(request: &Request) -> String {
    request.try_send().map_or(CLOSED.into(), |response| response.served())
}

/// Waits until each request has its outcome, all at once.
#[track_caller]
fn expect<const N: usize>(cases: [(Request, &str); N]) {
    let expected = cases.each_ref().map(|(_, expected)| *expected);
    becomes(expected, || cases.each_ref().map(|(request, _)| outcome(request)));
}

/// The status that curl gets over TLS from an address, or [`CLOSED`].
fn curl_status(address: &str, host: &str, arguments: &str) -> String {
    let line = format!(
        "-o /dev/null -w %{{http_code}} --connect-to ::{address}: https://{host}{arguments}"
    );
    try_curl(&line).unwrap_or(CLOSED.into())
}

/// `place` is a JSON pointer into the status, such as `/parents/0`.
fn condition(lab: &Lab, object: &Value, place: &str, kind: &str) -> Value {
    let status = lab.cluster().read(object)["status"].take();
    let all = status.pointer(&format!("{place}/conditions")).and_then(Value::as_array);
    all.into_iter().flatten().find(|it| it["type"] == kind).cloned().unwrap_or_default()
}

/// Waits until a condition is as `KIND STATUS REASON` says, and gives its message.
#[track_caller]
fn expect_condition(lab: &Lab, object: &Value, place: &str, expected: &str) -> String {
    let kind = expected.split(' ').next().unwrap();
    let text = |field: &Value| field.as_str().unwrap_or("none").to_owned();
    becomes(expected, || {
        let found = condition(lab, object, place, kind);
        format!("{kind} {} {}", text(&found["status"]), text(&found["reason"]))
    });
    text(&condition(lab, object, place, kind)["message"])
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

/// Returns once a new object would be younger. The API server counts whole seconds.
fn outlive(lab: &Lab, object: &Value) {
    let created = lab.cluster().read(object)["metadata"]["creationTimestamp"].take();
    let created: jiff::Timestamp = created.as_str().unwrap().parse().unwrap();
    eventually("a second has passed", || jiff::Timestamp::now().as_second() > created.as_second());
}
