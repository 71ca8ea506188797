//! The signals that stop the process.

use tokio::signal::unix::{Signal, SignalKind, signal};

pub(crate) struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stop {
    /// SIGTERM comes from Kubernetes, which may send it twice.
    Terminate,
    /// SIGINT comes from a person, who does not want to wait.
    Interrupt,
}

impl Signals {
    pub(crate) fn listen() -> std::io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    pub(crate) async fn next(&mut self) -> Stop {
        tokio::select! {
            _ = self.terminate.recv() => Stop::Terminate,
            _ = self.interrupt.recv() => Stop::Interrupt,
        }
    }

    pub(super) async fn interrupted(&mut self) {
        self.interrupt.recv().await;
    }
}
