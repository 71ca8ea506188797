//! A release of the stand-in for ingress-nginx's chart, in the namespace `edge`.

use crate::lab::*;

const OLD_CHART: &str = "crates/rig/old-chart";
pub(super) const NAME: &str = "--set=nameOverride=ingress-nginx";
pub(super) const CLOUD: &str = "--values=crates/narthex/tests/values/cloud.yaml";
pub(super) const COMPANY: &str = "--values=crates/narthex/tests/values/company.yaml";
pub(super) const HOME_LAB: &str = "--values=crates/narthex/tests/values/home-lab.yaml";

fn helm(lab: &Lab, command: [&str; 2], flags: &[&str]) -> Result<String, String> {
    let [verb, target] = command;
    lab.cluster().helm(&[&[verb, "ingress-nginx", target, "--namespace=edge"], flags].concat())
}

pub(super) fn install(lab: &Lab, flags: &[&str]) {
    lab.cluster().kubectl(&["delete", "ingressclass", "nginx", "--ignore-not-found"]).unwrap();
    helm(lab, ["install", OLD_CHART], flags).unwrap();
}

/// No kubelet would run the gate's Job, so it is left out.
pub(super) fn upgrade(lab: &Lab, flags: &[&str]) -> Result<String, String> {
    helm(lab, ["upgrade", "deploy/chart"], &[flags, &["--no-hooks"]].concat())
}

pub(super) fn roll_back(lab: &Lab) {
    helm(lab, ["rollback", "1"], &[]).unwrap();
}

pub(super) fn uninstall(lab: &Lab) {
    helm(lab, ["uninstall", "--no-hooks"], &[]).unwrap();
}

/// The objects of the gate.
pub(super) fn hooks(lab: &Lab, flags: &[&str]) -> Vec<Value> {
    let only = [NAME, "--show-only=templates/check.yaml"];
    let manifests = helm(lab, ["template", "deploy/chart"], &[flags, &only].concat()).unwrap();
    serde_saphyr::from_multiple(&manifests).unwrap()
}

/// Gives narthex the roles of that name, in place of the lab's.
pub(super) fn take_rights_of(lab: &Lab, name: &str, kinds: &[&str]) {
    let kubectl = |command: String| {
        lab.cluster().kubectl(&Vec::from_iter(command.split(' '))).unwrap();
    };
    kubectl("-n edge delete clusterrolebinding,rolebinding narthex --ignore-not-found".into());
    for kind in kinds {
        kubectl(format!("-n edge create {kind}binding narthex --{kind}={name} --user=narthex"));
    }
}
