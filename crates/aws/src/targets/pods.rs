//! Which pods are `ip` targets while the state of their nodes is unknown.

use std::collections::BTreeSet;

use narthex_compile::spec::Backend;
use narthex_model::Target as Endpoint;

use crate::cluster::Objects;
use crate::options::Options;

/// A node that the control plane cannot reach may well be serving, though its pods are marked as
/// not ready. So they are the last resort, if their containers were ready when it was last heard
/// from.
pub(super) fn chosen(
    backend: Backend,
    is_ipv6: bool,
    objects: &Objects,
    options: &Options,
) -> Vec<Endpoint> {
    let mut out_of_touch = Vec::new();
    for unready in backend.unready {
        if objects.nodes.get(&unready.node).is_some_and(|node| node.is_unknown) {
            out_of_touch.push(unready.pod);
        }
    }
    let addresses = BTreeSet::from_iter(out_of_touch.iter().map(|pod| pod.address));
    let mut ready = backend.pods;
    // A pod with a readiness gate looks as if it only waited for that.
    ready.retain(|pod| pod.address.is_ipv6() == is_ipv6 && !addresses.contains(&pod.address));
    if !ready.is_empty() || options.gate("EndpointsFailOpen") == Some(false) {
        return ready;
    }
    out_of_touch.retain(|pod| {
        let was_ready = pod.name.as_ref().is_some_and(|name| !objects.unready.contains_key(name));
        was_ready && pod.address.is_ipv6() == is_ipv6
    });
    out_of_touch
}
