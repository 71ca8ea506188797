use std::collections::BTreeMap;
use std::net::SocketAddr;

use super::{BackendHealth, Checks, Health, State, Target};
use crate::{Consequence, Diagnosis, Reason};

const NAMED_TARGETS: usize = 5;

impl Checks {
    pub fn diagnose(&self, backend: &BackendHealth) -> Vec<Diagnosis> {
        let findings = [self.unhealthy(backend), self.hidden_failure(backend)];
        let for_owners = |(reason, problem, fix): (Reason, String, String)| {
            self.owners.iter().map(move |(subject, field)| Diagnosis {
                subject: subject.clone(),
                reason,
                field: field.clone(),
                position: None,
                problem: problem.clone(),
                fix: fix.clone(),
                consequence: Consequence::Warns,
            })
        };
        findings.into_iter().flatten().flat_map(for_owners).collect()
    }

    fn unhealthy(&self, backend: &BackendHealth) -> Option<(Reason, String, String)> {
        let failing = failing(&self.targets, &backend.targets)?;
        let serves = |address: &SocketAddr| backend.is(address, State::Unhealthy);
        let outcome = if self.in_service(backend).iter().any(serves) {
            "Too few targets are healthy, so all of them get traffic"
        } else {
            "Only the healthy targets get traffic"
        };
        let fix = format!("Look at its log. If the check is what is wrong, {}", self.how_to_adjust);
        Some((Reason::TargetUnhealthy, format!("{failing}. {outcome}"), fix))
    }

    fn hidden_failure(&self, backend: &BackendHealth) -> Option<(Reason, String, String)> {
        let failing = failing(&self.hidden.as_ref()?.1, &backend.hidden)?;
        let problem = format!(
            "{failing}. Traffic goes through a NodePort, which does not know that and keeps \
             sending it requests"
        );
        let fix = format!("Give the pods a readinessProbe, or {}", self.how_to_uncover);
        Some((Reason::UnhealthyPodBehindNodePort, problem, fix))
    }
}

fn failing(targets: &[Target], found: &BTreeMap<SocketAddr, Health>) -> Option<String> {
    let mut all = targets.iter().filter_map(|target| {
        let health = found.get(&target.address).filter(|it| it.state == State::Unhealthy)?;
        let address = target.check_address();
        let fault = health.fault.as_deref()?;
        Some(match &target.name {
            Some(name) => format!("{name} at {address} fails its health check: {fault}"),
            None => format!("{address} fails its health check: {fault}"),
        })
    });
    let named = Vec::from_iter(all.by_ref().take(NAMED_TARGETS)).join("; ");
    match all.count() {
        0 => Some(named).filter(|named| !named.is_empty()),
        more => Some(format!("{named}; so do {more} more")),
    }
}
