//! Steady requests, over connections that are kept and over new ones.

use std::io::Read;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::ensure;

use crate::client::{Client, Identity};

const PAUSE: Duration = Duration::from_millis(25);
const MAX_DURATION: Duration = Duration::from_secs(600);

static IS_OVER: AtomicBool = AtomicBool::new(false);

#[derive(clap::Args)]
pub(crate) struct Arguments {
    address: SocketAddr,
    host: String,
    /// Make half of the clients use HTTPS, on port 443, and trust the certificate in this folder
    #[arg(long)]
    tls: Option<PathBuf>,
    /// Make half of the clients send POSTs
    #[arg(long)]
    posts: bool,
}

pub(crate) fn run(Arguments { address, host, tls, posts }: &Arguments) -> anyhow::Result<()> {
    let identity = tls.as_deref().map(Identity::read).transpose()?;
    thread::spawn(|| {
        let _closed = std::io::stdin().read(&mut [0]);
        IS_OVER.store(true, Relaxed);
    });
    let sent = AtomicU64::new(0);
    let failed = AtomicU64::new(0);
    let began = Instant::now();
    let send = |persistence: &str, tls: Option<&Identity>, is_post: bool| {
        let port = if tls.is_some() { 443 } else { address.port() };
        let mut client = Client::new((address.ip(), port).into(), tls);
        let method = if is_post { "POST" } else { "GET" };
        let get = format!("GET / HTTP/1.1\r\nHost: {host}\r\nConnection: {persistence}\r\n\r\n");
        while !IS_OVER.load(Relaxed) && began.elapsed() < MAX_DURATION {
            sent.fetch_add(1, Relaxed);
            let response = if is_post {
                client.post(host, "/", persistence)
            } else {
                client.send(get.as_bytes())
            };
            let outcome = response.map(|response| (response.status, response.body));
            if !matches!(outcome, Ok((200, _))) && failed.fetch_add(1, Relaxed) < 10 {
                let time = began.elapsed();
                eprintln!(
                    "after {time:.1?}, a {method} to port {port} with {persistence}: {outcome:?}"
                );
            }
            thread::sleep(PAUSE);
        }
    };
    thread::scope(|scope| {
        for persistence in ["keep-alive", "close"] {
            for tls in [None, identity.as_ref()] {
                for is_post in [false, *posts] {
                    scope.spawn(move || send(persistence, tls, is_post));
                }
            }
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
