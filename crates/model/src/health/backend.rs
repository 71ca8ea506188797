use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Instant;

use super::{Checks, HealthCheck, Target};

/// What the checks of one backend have found. A target is absent until its first has ended.
#[derive(Clone, Debug, Default)]
pub struct BackendHealth {
    pub targets: BTreeMap<SocketAddr, Health>,
    pub hidden: BTreeMap<SocketAddr, Health>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Health {
    pub state: State,
    /// Why the last check failed, unless it is healthy.
    pub fault: Option<String>,
    /// When it joined others that were serving already.
    pub warming_since: Option<Instant>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum State {
    /// It has never passed, and has not failed often enough to be called unhealthy.
    #[default]
    Initial,
    Healthy,
    Unhealthy,
}

impl HealthCheck {
    /// The state after this many passes, or failures, in a row.
    pub fn next_state(&self, state: State, passed: bool, in_a_row: u32) -> State {
        match (state, passed) {
            (State::Initial, true) => State::Healthy,
            (_, true) if in_a_row >= self.healthy_after => State::Healthy,
            (_, false) if in_a_row >= self.unhealthy_after => State::Unhealthy,
            _ => state,
        }
    }
}

impl BackendHealth {
    pub fn is(&self, address: &SocketAddr, state: State) -> bool {
        self.targets.get(address).is_some_and(|health| health.state == state)
    }
}

impl Checks {
    /// The endpoints that get traffic. None while a first check may still find a healthy one.
    pub fn in_service(&self, backend: &BackendHealth) -> Vec<SocketAddr> {
        let those = |keep: &dyn Fn(&Target) -> bool| {
            Vec::from_iter(self.targets.iter().filter(|t| keep(t)).map(|target| target.address))
        };
        let is_healthy = |target: &Target| backend.is(&target.address, State::Healthy);
        let healthy = those(&is_healthy);
        let checked = those(&|target| backend.targets.contains_key(&target.address));
        let by_share = (self.targets.len() * self.policy.least_healthy_percent).div_ceil(100);
        if healthy.len() >= self.policy.least_healthy.max(by_share).max(1) {
            let near = those(&|target| target.is_near && is_healthy(target));
            if near.is_empty() { healthy } else { near }
        } else if checked.len() < self.targets.len() && !self.has_unhealthy(backend) {
            healthy
        } else {
            checked
        }
    }

    fn has_unhealthy(&self, backend: &BackendHealth) -> bool {
        self.targets.iter().any(|target| backend.is(&target.address, State::Unhealthy))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::State::{Healthy, Initial, Unhealthy};
    use super::*;
    use crate::{Probe, TargetPolicy};

    const CHECK: HealthCheck = HealthCheck {
        probe: Probe::Connect,
        tls: false,
        sends_proxy_header: false,
        interval: Duration::ZERO,
        timeout: Duration::ZERO,
        healthy_after: 3,
        unhealthy_after: 2,
    };

    /// A target's port is its index. Only the last is near.
    fn serving(states: &[Option<State>], policy: TargetPolicy, has_near: bool) -> Vec<u16> {
        let address = |port| SocketAddr::from(([10, 0, 0, 1], port as u16));
        let target = |at| Target {
            address: address(at),
            check_port: 0,
            name: None,
            is_near: has_near && at + 1 == states.len(),
        };
        let checks = Checks {
            check: CHECK,
            targets: (0..states.len()).map(target).collect(),
            hidden: None,
            policy,
            owners: Vec::new(),
            how_to_adjust: "",
            how_to_uncover: "",
        };
        let known = states.iter().enumerate().filter_map(|(at, state)| {
            Some((address(at), Health { state: (*state)?, ..Health::default() }))
        });
        let backend = BackendHealth { targets: known.collect(), ..BackendHealth::default() };
        checks.in_service(&backend).iter().map(SocketAddr::port).collect()
    }

    #[test]
    fn thresholds_count_outcomes_in_a_row() {
        assert_eq!(CHECK.next_state(Initial, true, 1), Healthy);
        assert_eq!([1, 2].map(|n| CHECK.next_state(Initial, false, n)), [Initial, Unhealthy]);
        assert_eq!([1, 2].map(|n| CHECK.next_state(Healthy, false, n)), [Healthy, Unhealthy]);
        assert_eq!([2, 3].map(|n| CHECK.next_state(Unhealthy, true, n)), [Unhealthy, Healthy]);
    }

    #[test]
    fn all_serve_when_none_is_healthy_but_not_before_they_are_checked() {
        let plain = |states: &[_]| serving(states, TargetPolicy::default(), false);
        assert_eq!(plain(&[Some(Healthy), Some(Initial), Some(Unhealthy), None]), [0]);
        assert_eq!(plain(&[Some(Initial), None]), [0; 0]);
        assert_eq!(plain(&[Some(Initial), Some(Initial)]), [0, 1]);
        assert_eq!(plain(&[Some(Unhealthy), None]), [0]);
    }

    #[test]
    fn the_policy_moves_that_threshold() {
        let states = [Some(Healthy), Some(Unhealthy), Some(Unhealthy)];
        let least = |least_healthy, least_healthy_percent| {
            let policy =
                TargetPolicy { least_healthy, least_healthy_percent, ..Default::default() };
            serving(&states, policy, false).len()
        };
        assert_eq!([least(1, 33), least(2, 0), least(1, 34)], [1, 3, 3]);
    }

    #[test]
    fn far_targets_serve_only_while_no_near_one_is_healthy() {
        let with_near = |near| serving(&[Some(Healthy), Some(near)], Default::default(), true);
        assert_eq!([with_near(Healthy), with_near(Unhealthy)], [[1], [0]]);
    }
}
