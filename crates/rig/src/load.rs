//! Steady requests, over connections that are kept and over new ones.

use std::io::Read;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::ensure;

use crate::client::Client;

const CLIENTS: usize = 8;
const PAUSE: Duration = Duration::from_millis(25);
const MAX_DURATION: Duration = Duration::from_secs(600);

static IS_OVER: AtomicBool = AtomicBool::new(false);

#[derive(clap::Args)]
pub(crate) struct Arguments {
    address: SocketAddr,
    host: String,
}

pub(crate) fn run(Arguments { address, host }: &Arguments) -> anyhow::Result<()> {
    thread::spawn(|| {
        let _closed = std::io::stdin().read(&mut [0]);
        IS_OVER.store(true, Relaxed);
    });
    let sent = AtomicU64::new(0);
    let failed = AtomicU64::new(0);
    let began = Instant::now();
    let send = |persistence: &str| {
        let mut client = Client::new(*address, None);
        let request =
            format!("GET / HTTP/1.1\r\nHost: {host}\r\nConnection: {persistence}\r\n\r\n");
        while !IS_OVER.load(Relaxed) && began.elapsed() < MAX_DURATION {
            sent.fetch_add(1, Relaxed);
            let outcome =
                client.send(request.as_bytes()).map(|response| (response.status, response.body));
            if !matches!(outcome, Ok((200, _))) && failed.fetch_add(1, Relaxed) < 10 {
                eprintln!("after {:.1?}, with {persistence}: {outcome:?}", began.elapsed());
            }
            thread::sleep(PAUSE);
        }
    };
    thread::scope(|scope| {
        for persistence in ["keep-alive", "close"].iter().cycle().take(CLIENTS) {
            scope.spawn(|| send(persistence));
        }
    });
    let sent = sent.into_inner();
    let failed = failed.into_inner();
    println!("{failed} of {sent} requests failed");
    ensure!(
        sent > 0 && failed == 0 && began.elapsed() < MAX_DURATION,
        "the load did not get through"
    );
    Ok(())
}
