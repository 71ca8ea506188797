//! What only one replica writes to the cluster. None of it is in traffic's way.

mod addresses;
mod gates;
mod lb_services;
mod lease;
mod status;
mod throttle;

use narthex_model::Subject;
use tokio::sync::watch::{Receiver, channel};

pub(crate) use self::addresses::Address;
use self::addresses::Lookup;
pub use self::lease::Lease;
use crate::Controller;
use crate::events::{self, Messages};
use crate::view::LeaderInput;

type Views = Receiver<Option<LeaderInput>>;

pub(crate) async fn run(controller: &Controller, views: Views, stop: impl Future<Output = ()>) {
    let options = &controller.options;
    if options.disable_leader_election {
        tracing::warn!(
            "--disable-leader-election is set, so no status, Service or readiness gate is written"
        );
        tokio::select! {
            () = lead(controller, views, false) => {}
            () = stop => {}
        }
        return;
    }
    let name = controller.pod.sibling(&options.election_id);
    let mut lease = Lease::new(&controller.replica(), &name, options.election_ttl);
    tokio::select! {
        () = campaign(controller, &mut lease, views.clone()) => {}
        () = stop => {}
    }
    if options.update_status && options.update_status_on_shutdown {
        status::clear_if_last(controller, &views).await;
    }
    lease.release().await;
}

async fn campaign(controller: &Controller, lease: &mut Lease, mut views: Views) {
    // A replica that is not ready has nothing to write, and would keep one that is from leading.
    if views.wait_for(Option::is_some).await.is_err() {
        return;
    }
    loop {
        lease.acquire().await;
        tracing::info!("this replica is now the leader");
        controller.vitals.set_leader(true);
        tokio::select! {
            () = lease.hold() => tracing::warn!("this replica is no longer the leader"),
            () = lead(controller, views.clone(), true) => return,
        }
        controller.vitals.set_leader(false);
    }
}

async fn lead(controller: &Controller, views: Views, is_elected: bool) {
    let writes_status = is_elected && controller.options.update_status;
    let (lookups, lookup) = channel(Lookup::default());
    tokio::select! {
        () = addresses::follow(controller, &lookups), if writes_status => {}
        () = status::run(controller, views.clone(), lookup.clone()), if writes_status => {}
        () = lb_services::run(controller, views.clone()), if is_elected && controller.serves_alb => {}
        () = gates::run(controller, views.clone()), if is_elected && controller.serves_alb => {}
        () = report(controller, views.clone(), lookup.clone()) => {}
    }
}

/// Writes the Events for what compiling has found.
async fn report(controller: &Controller, mut views: Views, mut lookups: Receiver<Lookup>) {
    views.mark_changed();
    let news = || {
        (views.has_changed().ok()? || lookups.has_changed().ok()?).then_some(())?;
        let view = views.borrow_and_update().clone()?;
        let lookup = lookups.borrow_and_update().clone();
        let served = view.facts.ingresses.keys().filter(|name| view.compiled.shares_address(name));
        let unpublished = Vec::from_iter(
            served.map_while(|name| lookup.diagnosis(Subject::ingress(name.clone()))),
        );
        Some(Messages::of(view.compiled.diagnoses().into_iter().chain(&unpublished), |subject| {
            view.facts.uid(subject)
        }))
    };
    events::run(&controller.replica(), news).await;
}
