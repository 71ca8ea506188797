//! Runs the tests in `moto/`: the real binary between a real API server and moto, with boto3 to read
//! back what it made. They get namespaces of their own, from which nothing leads out.

use std::process::Command;

#[test]
fn the_binary_provisions_moto() {
    let script =
        r#"PATH=$(scripts/test-tools aws) && exec scripts/isolated pytest crates/aws/tests/moto"#;
    let status = Command::new("sh")
        .args(["-c", script])
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
        .env("NARTHEX_AWS", env!("CARGO_BIN_EXE_narthex-aws"))
        .env("PYTHONDONTWRITEBYTECODE", "1")
        .status();
    assert!(status.unwrap().success());
}
