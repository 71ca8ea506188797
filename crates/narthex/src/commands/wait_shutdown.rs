//! `/wait-shutdown`, the preStop hook of ingress-nginx's pods. In the image it is a link to
//! narthex.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use rustix::process::{Pid, Signal, kill_process};

/// The controller's process names, as the kernel shortens them.
const CONTROLLER_NAMES: [&str; 2] = ["narthex", "nginx-ingress-c"];
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Whether the program was started under that name.
pub(crate) fn is_meant() -> bool {
    std::env::args_os().next().is_some_and(|program| Path::new(&program).ends_with("wait-shutdown"))
}

/// Returns once the workers have ended. If it waited for the process, it would be killed along with
/// the container, and the kubelet would report that as a failed hook.
pub(crate) async fn run() -> anyhow::Result<()> {
    let controller = controller().context("found no narthex in this container")?;
    kill_process(Pid::from_raw(controller).context("found no process")?, Signal::TERM)
        .context("cannot signal narthex")?;
    let has_workers =
        || ids(&format!("/proc/{controller}/task")).any(|thread| read(thread, "comm") == "worker");
    while has_workers() {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(())
}

/// Finds the first narthex in this container. A later one is somebody's `narthex check`.
fn controller() -> Option<i32> {
    let container = read("self", "cgroup");
    let is_ours = |id: &i32| {
        CONTROLLER_NAMES.contains(&&*read(id, "comm")) && read(id, "cgroup") == container
    };
    ids("/proc").filter(is_ours).min()
}

fn ids(folder: &str) -> impl Iterator<Item = i32> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

fn read(process: impl std::fmt::Display, file: &str) -> String {
    fs::read_to_string(format!("/proc/{process}/{file}")).unwrap_or_default().trim().into()
}
