//! What only one replica writes to the cluster. None of it is in traffic's way.

mod addresses;
mod custom_status;
mod gates;
mod lb_services;
mod lease;
mod status;
mod throttle;

use narthex_model::Subject;
use tokio::sync::watch::{Receiver, channel};

use self::addresses::Lookup;
pub use self::lease::Lease;
use crate::events::{self, Messages};
use crate::leader_input::LeaderInput;
use crate::state::ControllerState;

type Inputs = Receiver<Option<LeaderInput>>;

pub(crate) async fn run(state: &ControllerState, inputs: Inputs, stop: impl Future<Output = ()>) {
    let options = &state.options;
    if options.disable_leader_election {
        tracing::warn!(
            "--disable-leader-election is set, so no status, Service or readiness gate is written"
        );
        tokio::select! {
            () = lead(state, inputs, false) => {}
            () = stop => {}
        }
        return;
    }
    let name = state.pod.sibling(&options.election_id);
    let mut lease = Lease::new(&state.replica(), &name, options.election_ttl);
    tokio::select! {
        () = campaign(state, &mut lease, inputs.clone()) => {}
        () = stop => {}
    }
    if options.update_status && options.update_status_on_shutdown {
        status::clear_if_last(state, &inputs).await;
    }
    lease.release().await;
}

async fn campaign(state: &ControllerState, lease: &mut Lease, mut inputs: Inputs) {
    // A replica that serves nothing has nothing to write, and would keep one that does from leading.
    if inputs.wait_for(Option::is_some).await.is_err() {
        return;
    }
    loop {
        lease.acquire().await;
        tracing::info!("this replica is now the leader");
        state.metrics.set_leader(true);
        tokio::select! {
            () = lease.hold() => tracing::warn!("this replica is no longer the leader"),
            () = lead(state, inputs.clone(), true) => return,
        }
        state.metrics.set_leader(false);
    }
}

async fn lead(state: &ControllerState, inputs: Inputs, is_elected: bool) {
    let writes_status = is_elected && state.options.update_status;
    let (lookups, lookup) = channel(Lookup::default());
    tokio::select! {
        () = addresses::follow(state, &lookups), if writes_status => {}
        () = status::run(state, inputs.clone(), lookup.clone()), if writes_status => {}
        () = custom_status::run(state, inputs.clone(), lookup.clone()), if writes_status => {}
        () = lb_services::run(state, inputs.clone()), if is_elected => {}
        () = gates::run(state, inputs.clone()), if is_elected && state.serves_alb => {}
        () = report(state, inputs.clone(), lookup.clone()) => {}
    }
}

/// Writes the Events for what compiling has found.
async fn report(state: &ControllerState, mut inputs: Inputs, mut lookups: Receiver<Lookup>) {
    inputs.mark_changed();
    let news = || {
        if !inputs.has_changed().ok()? && !lookups.has_changed().ok()? {
            return None;
        }
        let input = inputs.borrow_and_update().clone()?;
        let lookup = lookups.borrow_and_update().clone();
        let served =
            input.statuses.ingresses.keys().filter(|name| input.compiled.shares_address(name));
        let unpublished = Vec::from_iter(
            served.map_while(|name| lookup.diagnosis(Subject::ingress(name.clone()))),
        );
        Some(Messages::of(input.compiled.diagnoses().into_iter().chain(&unpublished), |subject| {
            input.statuses.uid(subject)
        }))
    };
    events::run(&state.replica(), news).await;
}
