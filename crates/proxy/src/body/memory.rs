//! One limit, for the whole process, on the memory that bodies can do without.
//!
//! It is what makes a transfer quicker or smaller: a compressor, or a body that is kept off the disk.
//! A firewall cannot do without the bodies that it inspects, and refuses them when it is reached.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

const CGROUPS: &str = "/sys/fs/cgroup";
/// Routes, connections and the kernel's buffers need the rest.
const SHARE_OF_MEMORY: u64 = 4;

static LIMIT: LazyLock<usize> = LazyLock::new(|| {
    let machine = rustix::system::sysinfo();
    let machine = (machine.totalram as u64).saturating_mul(machine.mem_unit.into());
    let own = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let memory = cgroup_limit(Path::new(CGROUPS), &own).map_or(machine, |it| it.min(machine));
    usize::try_from(memory / SHARE_OF_MEMORY).unwrap_or(usize::MAX)
});
static USED: AtomicUsize = AtomicUsize::new(0);
static REFUSALS: AtomicU64 = AtomicU64::new(0);

/// So many bytes of the limit, until it is dropped.
pub(crate) struct Reservation(usize);

impl Reservation {
    /// `None` if the limit is reached.
    pub(crate) fn new(bytes: usize) -> Option<Self> {
        let grow = |used: usize| used.checked_add(bytes).filter(|used| *used <= *LIMIT);
        if USED.fetch_update(Relaxed, Relaxed, grow).is_err() {
            REFUSALS.fetch_add(1, Relaxed);
            return None;
        }
        Some(Self(bytes))
    }

    pub(crate) fn limit() -> usize {
        *LIMIT
    }

    /// How many were refused since the last call.
    pub(crate) fn take_refusals() -> u64 {
        REFUSALS.swap(0, Relaxed)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        USED.fetch_sub(self.0, Relaxed);
    }
}

/// The lowest limit of the cgroups in `own`, which is `/proc/self/cgroup`, and of those around them.
/// A container may have only its own mounted, at the root.
fn cgroup_limit(root: &Path, own: &str) -> Option<u64> {
    let mut limits = Vec::new();
    for line in own.lines() {
        let mut parts = line.splitn(3, ':').skip(1);
        let (mount, file) = match parts.next() {
            Some("") => ("", "memory.max"),
            Some("memory") => ("memory", "memory.limit_in_bytes"),
            _ => continue,
        };
        for group in Path::new(parts.next()?.trim_start_matches('/')).ancestors() {
            let text = fs::read_to_string(root.join(mount).join(group).join(file));
            limits.extend(text.unwrap_or_default().trim().parse::<u64>());
        }
    }
    limits.into_iter().min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit(own: &str, files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        cgroup_limit(root.path(), own)
    }

    #[test]
    fn the_lowest_limit_around_the_process_holds_in_either_version() {
        assert_eq!(limit("0::/\n", &[("memory.max", "1024\n")]), Some(1024));
        assert_eq!(limit("0::/\n", &[("memory.max", "max\n")]), None);
        let nested = [("pod/memory.max", "512\n"), ("pod/main/memory.max", "max\n")];
        assert_eq!(limit("0::/pod/main\n", &nested), Some(512));
        let old = [("memory/memory.limit_in_bytes", "2048\n")];
        assert_eq!(limit("5:cpu:/pod\n4:memory:/pod/main\n0::/\n", &old), Some(2048));
    }
}
