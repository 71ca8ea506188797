//! Certificates that are requested from ACM, and which of ACM's are found by a host.

use super::*;
use crate::naming::FINGERPRINT_TAG;
use crate::resources::{Certificate, Proof, Zone};

const GATE: &str = "--feature-gates=EnableCertificateManagement=true";
const REQUESTS: Annotation = ("create-acm-cert", "true");
const HTTPS: Annotation = ("listen-ports", r#"[{"HTTPS": 443}]"#);

#[test]
fn a_member_waits_for_the_certificate_that_is_requested_for_it() {
    let mut lab = Lab::with_flags(&[GATE]);
    let pass = lab.with_host(Some("shop.test"), "a", &["/a"], &[REQUESTS]).pass();
    assert!(pass.steps.len() == 1 && pass.has("request a certificate"), "{:#?}", pass.steps);

    let own = &mut lab.found.certificates[0];
    own.id = "arn:aws:acm:own".into();
    own.hosts = ["shop.test".into()].into();
    own.proofs = vec![Proof { name: "_1.shop.test.".into(), value: "_2.aws.".into(), zone: None }];
    let zone = |name: &str| Zone { id: format!("zone of {name}"), name: name.into() };
    lab.lookups.zones = vec![zone("test."), zone("shop.test."), zone("hop.test.")];
    assert_eq!(lab.pass().steps, ["set the CNAME _1.shop.test. in zone of shop.test. to _2.aws."]);

    lab.found.certificates[0].proofs.clear();
    lab.found.certificates[0].status = "FAILED".into();
    lab.pass().assert_holds("a", Reason::AwsResourceNotFound);
    lab.found.certificates[0].status = "ISSUED".into();
    lab.pass().position(r#""arn:aws:acm:own": by default"#);

    // For another host, the old one serves until the new one is issued.
    let pass = lab.with_host(Some("store.test"), "a", &["/a"], &[REQUESTS]).pass();
    assert!(pass.steps.len() == 1 && lab.found.certificates.len() == 2, "{:#?}", pass.steps);
    let pass = lab.ingress("a", &["/a"], &[CERTIFICATE]).pass();
    assert!(pass.position("change listener") < pass.position("delete own"));
}

#[test]
fn nothing_is_requested_while_it_is_not_known_what_there_is() {
    for listed in [Err("AWS said no".into()), Ok(vec![Certificate::default()])] {
        let mut lab = Lab::with_flags(&[GATE]);
        lab.lookups.certificates = Some(listed);
        let pass = lab.with_host(Some("shop.test"), "a", &["/a"], &[REQUESTS]).pass();
        pass.assert_holds("a", Reason::ProvisioningFailed);
    }
}

#[test]
fn a_host_finds_no_certificate_of_a_secret_or_of_an_authority_that_is_not_allowed() {
    let certificate = |id: &str, tag: &str| Certificate {
        id: id.into(),
        names: vec!["*.test".into()],
        is_issued: true,
        authority: Some(format!("of-{id}")),
        tags: Some([(tag.into(), String::new())].into()),
    };
    let mut lab = Lab::with_flags(&["--allowed-certificate-authority-arns=of-a,of-c"]);
    let all =
        vec![certificate("a", FINGERPRINT_TAG), certificate("b", "team"), certificate("c", "team")];
    lab.lookups.certificates = Some(Ok(all));
    lab.with_host(Some("shop.test"), "a", &["/a"], &[HTTPS]).pass();
    assert_eq!(Vec::from_iter(lab.found.served_certificates()), ["c"]);
}
