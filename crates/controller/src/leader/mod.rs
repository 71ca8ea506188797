//! All that is written to the cluster. None of it is in traffic's way.

mod addresses;
mod events;
mod lease;
mod status;

use tokio::sync::watch::{Receiver, channel};

pub(crate) use self::addresses::Address;
use self::addresses::Lookup;
use self::lease::Lease;
use crate::Controller;
use crate::sync::View;

type Views = Receiver<Option<View>>;

pub(crate) async fn run(controller: &Controller, views: Views, stop: impl Future<Output = ()>) {
    let options = &controller.options;
    if options.disable_leader_election {
        tracing::warn!("--disable-leader-election is set, so no Ingress gets a status");
        tokio::select! {
            () = lead(controller, views, false) => {}
            () = stop => {}
        }
        return;
    }
    let mut lease = Lease::new(controller);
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
            () = lead(controller, views.clone(), controller.options.update_status) => return,
        }
        controller.vitals.set_leader(false);
    }
}

async fn lead(controller: &Controller, views: Views, writes_status: bool) {
    let (lookups, lookup) = channel(Lookup::default());
    tokio::select! {
        () = addresses::follow(controller, &lookups), if writes_status => {}
        () = status::run(&controller.client, views.clone(), lookup.clone()), if writes_status => {}
        () = events::run(controller, views, lookup.clone()) => {}
    }
}
