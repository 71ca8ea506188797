//! Exact counts, in Redis or Valkey. While the server fails, no request waits for it.

use std::convert::Infallible;
use std::future::pending;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use narthex_model::{Sharing, Store};
use redis::aio::MultiplexedConnection;
use redis::{Client, IntoConnectionInfo, RedisResult, Script};
use tokio::sync::watch::Receiver;
use tokio::time::{sleep, timeout};

use super::Replicas;
use super::counts::CountKey;
use crate::io::lock;

/// The longest that a request waits.
const PATIENCE: Duration = Duration::from_millis(100);
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// The same sliding window as that of the replicas, by the server's clock.
const ADMIT: &str = "
    local limit, window = tonumber(ARGV[1]), tonumber(ARGV[2])
    local time = redis.call('TIME')
    local now = (time[1] + time[2] / 1e6) / window
    local index = math.floor(now)
    local held = redis.call('HMGET', KEYS[1], 'index', 'count', 'before')
    local count, before = 0, 0
    if tonumber(held[1]) == index then
        count, before = tonumber(held[2]), tonumber(held[3])
    elseif tonumber(held[1]) == index - 1 then
        before = tonumber(held[2])
    end
    if before * (1 - (now - index)) + count >= limit then
        return 0
    end
    redis.call('HSET', KEYS[1], 'index', index, 'count', count + 1, 'before', before)
    redis.call('EXPIRE', KEYS[1], 2 * window)
    return 1
";

pub(super) struct StoreLink {
    /// `None` while there is no server, or it fails.
    connection: Mutex<Option<MultiplexedConnection>>,
    script: Script,
}

impl StoreLink {
    pub(super) fn new() -> Self {
        Self { connection: Mutex::default(), script: Script::new(ADMIT) }
    }

    pub(super) fn connection(&self) -> Option<MultiplexedConnection> {
        lock(&self.connection).clone()
    }

    /// `None` if the server has not said. It is then left alone until it has passed a check.
    pub(super) async fn admit(
        &self,
        mut connection: MultiplexedConnection,
        key: CountKey,
        limit: u32,
    ) -> Option<bool> {
        let answer = timeout(PATIENCE, self.ask(&mut connection, key, limit)).await;
        let answer = answer.ok().and_then(Result::ok);
        if answer.is_none() {
            lock(&self.connection).take();
        }
        answer
    }

    async fn ask(
        &self,
        connection: &mut MultiplexedConnection,
        key: CountKey,
        limit: u32,
    ) -> RedisResult<bool> {
        let name = format!("narthex:limit:{:016x}:{}", key.hash, key.window);
        self.script.key(name).arg(limit).arg(key.window).invoke_async(connection).await
    }
}

pub(super) async fn run(replicas: &Replicas, mut settings: Receiver<Arc<Sharing>>) {
    loop {
        let store = settings.borrow_and_update().store.clone();
        let keep = async {
            let Some(store) = &store else { return pending().await };
            loop {
                let Err(problem) = stay_connected(replicas, store).await;
                lock(&replicas.store.connection).take();
                lock(&replicas.faults).store = Some(problem);
                sleep(CHECK_INTERVAL).await;
            }
        };
        tokio::select! {
            () = keep => {}
            changed = settings.wait_for(|new| new.store != store) => if changed.is_err() { return },
        }
        lock(&replicas.store.connection).take();
        lock(&replicas.faults).store = None;
    }
}

/// Checks with the script itself, as a server that is full or read-only still answers a ping.
async fn stay_connected(replicas: &Replicas, store: &Store) -> Result<Infallible, String> {
    let link = &replicas.store;
    let mut connection = connect(store).await.map_err(|error| error.to_string())?;
    loop {
        let check = link.ask(&mut connection, CountKey { hash: 0, window: 1 }, u32::MAX);
        let answer = timeout(PATIENCE, check).await;
        let answer = answer.map_err(|_| format!("it takes more than {PATIENCE:?} to answer"))?;
        answer.map_err(|error| error.to_string())?;
        *lock(&link.connection) = Some(connection.clone());
        lock(&replicas.faults).store = None;
        sleep(CHECK_INTERVAL).await;
    }
}

async fn connect(Store { url, password }: &Store) -> RedisResult<MultiplexedConnection> {
    let mut server = url.as_str().into_connection_info()?;
    if let Some(password) = password {
        let settings = server.redis_settings().clone().set_password(password);
        server = server.set_redis_settings(settings);
    }
    Client::open(server)?.get_multiplexed_async_connection().await
}
