//! HTTP/3.

mod clients;
mod connections;
mod frames;
mod guards;
mod limits;
mod offers;

use crate::lab::*;

/// Runs a test with HTTP/3 on, and with the Ingress `main` sending everything to the pod.
fn with_http3(settings: Value, test: impl FnOnce(&Lab, &Pod)) {
    with_tools(|lab| {
        lab.flags(&["--enable-http3"]);
        lab.settings(settings);
        let [pod] = lab.service("web");
        lab.annotate(&[("proxy-body-size", "0")]);
        lab.narthex();
        test(lab, &pod);
    });
}

fn connect() -> Http3 {
    Http3::connect(&Request::new("/")).unwrap()
}
