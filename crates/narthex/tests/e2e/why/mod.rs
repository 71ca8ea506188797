//! How narthex says why: reasons, diagnoses, `check`, `explain` and the status page.

mod check;
mod cluster_check;
mod explain;
mod fleet;
mod live;
mod old_versions;
mod on_call;
mod pods;
mod reasons;
mod replay;
mod routes;
mod status;
mod stories;

use std::io::Write;
use std::process::{Command, Stdio};

use crate::lab::*;

/// Of a command that has ended.
pub(crate) struct Ran {
    pub(crate) status: i32,
    /// Standard output, then standard error.
    pub(crate) text: String,
}

pub(crate) fn run<'a>(
    arguments: impl IntoIterator<Item = &'a str>,
    input: impl AsRef<[u8]>,
) -> Ran {
    let mut command = Command::new(env!("CARGO_BIN_EXE_narthex"));
    command.args(arguments).env("KUBECONFIG", "/nonexistent").env_remove("CLICOLOR_FORCE");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let _need_not_be_read = child.stdin.take().unwrap().write_all(input.as_ref());
    let output = child.wait_with_output().unwrap();
    Ran {
        status: output.status.code().unwrap(),
        text: String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    }
}

/// Runs a command on the lab's objects, wherever those are.
pub(crate) fn run_on(lab: &Lab, arguments: &[&str]) -> Ran {
    run(arguments.iter().copied().chain([&*lab.source()]), "")
}

impl Ran {
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.text).expect(&self.text)
    }

    /// Of the findings that are more than notes.
    #[track_caller]
    pub(crate) fn reasons(&self) -> Vec<String> {
        let findings = self.json()["findings"].as_array().unwrap().clone();
        let serious = findings.iter().filter(|finding| finding["severity"] != "note");
        serious.map(|finding| finding["reason"].as_str().unwrap().into()).collect()
    }
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

fn status_page(lab: &Lab, target: &str) -> Request {
    lab.get(target).address("127.0.0.1").port(10246).host("localhost:10246")
}

pub(crate) fn status_json(lab: &Lab, query: &str) -> Value {
    serde_json::from_slice(&status_page(lab, &format!("/api/status?{query}")).send().body).unwrap()
}

/// The names of the diagnoses that are open on narthex or on an object other than the marker.
fn open(lab: &Lab) -> Vec<String> {
    let status = status_json(lab, "");
    let all = status["diagnoses"]["items"].as_array().unwrap().iter();
    all.filter(|it| it["object"] != "shop/marker")
        .map(|it| it["reason"].as_str().unwrap().into())
        .collect()
}

#[test]
fn completions_are_offered_for_commands_and_flags() {
    let script = run(["completions", "bash"], "").text;
    let ask = "COMP_WORDS=(narthex check --pr); COMP_CWORD=2; _narthex narthex --pr check; echo ${COMPREPLY[@]}";
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("{script}\n{ask}")).unwrap();
    assert_eq!(Command::new("bash").arg(file.path()).output().unwrap().stdout, b"--probe\n");
    for shell in ["zsh", "fish", "powershell"] {
        assert_has(&run(["completions", shell], "").text, &["client-ip"]);
    }
}
