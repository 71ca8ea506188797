//! Programs in the background, and what they use.

use std::fs;
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};

/// A program in the background. It ends when this is dropped.
pub(crate) struct Process(Child);

impl Process {
    /// Its output goes to `NAME.log`.
    pub(crate) fn start(name: &str, line: &str) -> Result<Self> {
        Ok(Self(
            Command::new("bash").args(["-c", &format!("exec {line} >{name}.log 2>&1")]).spawn()?,
        ))
    }

    pub(crate) fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.0), signal)?)
    }

    /// Has it end in good order.
    pub(crate) fn stop(mut self) -> Result<()> {
        self.signal(Signal::TERM)?;
        let status = self.0.wait()?;
        ensure!(status.success(), "it ended with {status}");
        Ok(())
    }

    /// The time of all its threads, in the kernel too.
    pub(crate) fn cpu_time(&self) -> Result<Duration> {
        let threads = fs::read_dir(self.file("task"))?.flatten();
        let statistics =
            threads.flat_map(|thread| fs::read_to_string(thread.path().join("schedstat")));
        Ok(statistics
            .filter_map(|text| text.split(' ').next()?.parse().ok())
            .map(Duration::from_nanos)
            .sum())
    }

    /// Its resident memory, which includes the program's own pages.
    pub(crate) fn memory_mib(&self) -> Result<f64> {
        let status = fs::read_to_string(self.file("status"))?;
        let size =
            status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next());
        Ok(size.context("it has ended")?.parse::<f64>()? / 1024.0)
    }

    pub(crate) fn descriptors(&self) -> Result<usize> {
        Ok(fs::read_dir(self.file("fd"))?.count())
    }

    fn file(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.0.id())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ended = self.0.kill().and_then(|()| self.0.wait());
    }
}
