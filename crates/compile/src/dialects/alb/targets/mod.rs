//! Target groups: one for each Ingress or NLB, Service, and port as it was written.

pub(super) mod checks;
mod resolve;
mod settings;

use narthex_model::{
    BackendId, Balance, FieldPath, HealthCheck, Stickiness, Subject, TargetPolicy,
};

use super::tables::TargetType;
use crate::shared::{BackendRef, CheckPort};

/// All that is known of a target group before its Service's endpoints are.
pub(super) struct TargetGroup {
    pub(super) id: BackendId,
    pub(super) backend: BackendRef,
    pub(super) is_udp: bool,
    /// With the field that names the backend.
    pub(super) owner: (Subject, FieldPath),
    kind: TargetType,
    /// cert-manager's solver has none.
    check: Option<(HealthCheck, CheckPort)>,
    balance: Balance,
    stickiness: Option<Stickiness>,
    policy: TargetPolicy,
    prefers_own_zone: bool,
}
