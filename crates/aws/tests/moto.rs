//! Runs the tests in `moto/`: the real binary between a real API server and moto, with boto3 to read
//! back what it made. Each file gets namespaces of its own, from which nothing leads out.

#![cfg(test)]

use std::process::Command;
use std::sync::LazyLock;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

static PATH: LazyLock<String> = LazyLock::new(|| {
    let output = Command::new(format!("{ROOT}/scripts/test-tools")).arg("aws").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
});

fn pytest(file: &str) {
    let output = Command::new(format!("{ROOT}/scripts/isolated"))
        .args(["pytest", &format!("{ROOT}/crates/aws/tests/moto/{file}")])
        .env("PATH", &*PATH)
        .env("NARTHEX_AWS", env!("CARGO_BIN_EXE_narthex-aws"))
        .env("PYTHONDONTWRITEBYTECODE", "1")
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
    );
}

#[test]
fn borrowing() {
    pytest("test_borrowing.py");
}

#[test]
fn features() {
    pytest("test_features.py");
}

#[test]
fn operation() {
    pytest("test_operation.py");
}

#[test]
fn policy() {
    pytest("test_policy.py");
}

#[test]
fn protections() {
    pytest("test_protections.py");
}

#[test]
fn safety() {
    pytest("test_safety.py");
}

#[test]
fn stories() {
    pytest("test_stories.py");
}
