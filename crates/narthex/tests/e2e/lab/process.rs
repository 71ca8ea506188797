use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, prlimit};
use tempfile::NamedTempFile;

use super::eventually;

/// The binary under test. It is killed when dropped, and a failing test shows its log.
pub(crate) struct Narthex {
    child: Child,
    log: NamedTempFile,
}

impl Narthex {
    pub(crate) fn start<'a>(arguments: impl IntoIterator<Item = &'a str>, pod: &str) -> Self {
        Self::start_with(arguments, pod, &[])
    }

    pub(crate) fn start_with<'a>(
        arguments: impl IntoIterator<Item = &'a str>,
        pod: &str,
        environment: &[(&str, &str)],
    ) -> Self {
        let log = NamedTempFile::new().unwrap();
        let output = || File::options().append(true).open(log.path()).unwrap();
        let child = Command::new(env!("CARGO_BIN_EXE_narthex"))
            .args(arguments)
            .envs([("POD_NAMESPACE", "edge"), ("POD_NAME", pod), ("KUBECONFIG", "/nonexistent")])
            .envs(environment.iter().copied())
            .stdout(output())
            .stderr(output())
            .spawn()
            .unwrap();
        Self { child, log }
    }

    /// Standard output and standard error.
    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    pub(crate) fn log_path(&self) -> &Path {
        self.log.path()
    }

    /// Waits for a line with this text in it.
    #[track_caller]
    pub(crate) fn line_with(&self, text: &str) -> String {
        eventually(&format!("the log has {text:?}"), || self.log().contains(text));
        self.log().lines().find(|line| line.contains(text)).unwrap().to_owned()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub(crate) fn wait(&mut self) -> ExitStatus {
        eventually("narthex has exited", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }

    pub(crate) fn assert_running(&mut self) {
        assert_eq!(self.child.try_wait().unwrap(), None);
    }

    pub(crate) fn descriptors(&self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.child.id())).unwrap().count()
    }

    /// The open files that have no name.
    pub(crate) fn temp_files(&self) -> usize {
        let descriptors = fs::read_dir(format!("/proc/{}/fd", self.child.id())).unwrap();
        let files = descriptors.flatten().flat_map(|entry| fs::read_link(entry.path()));
        files.filter(|file| file.to_string_lossy().ends_with("(deleted)")).count()
    }

    pub(crate) fn limit(&self, resource: Resource, most: u64) {
        prlimit(
            Some(Pid::from_child(&self.child)),
            resource,
            Rlimit { current: Some(most), maximum: Some(most) },
        )
        .unwrap();
    }

    pub(crate) fn workers(&self) -> usize {
        let threads = fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap();
        let names =
            threads.flatten().flat_map(|thread| fs::read_to_string(thread.path().join("comm")));
        names.filter(|name| name.trim() == "worker").count()
    }

    /// A number from `/proc/PID/status`.
    pub(crate) fn statistic(&self, name: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse().unwrap()
    }
}

impl Drop for Narthex {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        let log = self.log();
        if std::thread::panicking() {
            for line in log.lines().skip(log.lines().count().saturating_sub(30)) {
                eprintln!("narthex: {line:.300}");
            }
        } else {
            assert!(!log.contains("panicked"), "{log}");
        }
    }
}
