//! The soak in short. It takes the narthex that `cargo test` has built for the whole workspace.

use std::path::Path;
use std::process::Command;

#[test]
fn twenty_seconds_of_traffic_changes_and_faults() {
    let mut soak = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/soak"));
    let output = soak
        .arg("20")
        .env("PROGRAMS", Path::new(env!("CARGO_BIN_EXE_rig")).parent().unwrap())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
}
