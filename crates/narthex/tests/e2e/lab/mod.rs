//! What a test needs: objects, pods behind them, narthex in front, and clients.

mod browser;
mod certificate;
mod chart;
mod client;
mod cluster;
mod collector;
mod dns;
mod gateway_api;
mod http3;
mod isolate;
mod objects;
mod pod;
mod process;
mod provider;
mod tools;

use std::cell::{Cell, RefCell, RefMut};
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, thread};

pub(crate) use browser::Browser;
pub(crate) use certificate::Certificate;
pub(crate) use chart::render_chart;
pub(crate) use client::{Connection, Request, Response, trusting_tls};
pub(crate) use cluster::Cluster;
pub(crate) use collector::collector;
pub(crate) use dns::Dns;
pub(crate) use gateway_api::Crds;
pub(crate) use http3::{Http3, again_over_http3, quic_connection};
pub(crate) use objects::Ingress;
pub(crate) use pod::{Call, Head, Pod, Seen, ips};
pub(crate) use process::Narthex;
pub(crate) use provider::{ISSUER, Provider, jwt};
pub(crate) use serde_json::{Value, json};
use tempfile::TempDir;
pub(crate) use tools::{Pki, curl, run as output_of, try_curl};

/// The top of the repository.
pub(crate) const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// Where narthex listens.
pub(crate) const NODE: &str = "10.240.0.1";
pub(crate) const CLIENT: &str = "10.242.0.1";
pub(crate) const HOST: &str = "shop.test";
/// How long a test waits for something that has to happen.
const WAIT_TIMEOUT: Duration = Duration::from_secs(30);

/// Runs a test against `narthex serve`, which starts much faster than an API server.
pub(crate) fn from_files(test: impl FnOnce(&Lab)) {
    isolate::isolated(false, || test(&Lab::new(None)));
}

/// Like [`from_files`], with the programs of `scripts/test-tools` on the PATH.
pub(crate) fn with_tools(test: impl FnOnce(&Lab)) {
    isolate::isolated(true, || test(&Lab::new(None)));
}

/// Runs a test against the controller, with an API server of its own.
pub(crate) fn in_cluster(test: impl FnOnce(&Lab)) {
    isolate::isolated(true, || test(&Lab::new(Some(Cluster::start()))));
}

/// The folder for `--modsecurity-root`, in a test that has the tools.
pub(crate) fn core_rules() -> String {
    std::env::var(isolate::CORE_RULES).unwrap()
}

pub(crate) struct Lab {
    cluster: Option<Cluster>,
    folder: TempDir,
    flags: RefCell<Vec<String>>,
    narthex: RefCell<Option<Narthex>>,
    services: RefCell<BTreeMap<String, Vec<Pod>>>,
    is_settled: Cell<bool>,
    serial: Cell<u32>,
}

impl Lab {
    fn new(cluster: Option<Cluster>) -> Self {
        Self {
            cluster,
            folder: TempDir::new().unwrap(),
            flags: RefCell::default(),
            narthex: RefCell::default(),
            services: RefCell::default(),
            is_settled: Cell::new(false),
            serial: Cell::new(0),
        }
    }

    pub(crate) fn cluster(&self) -> &Cluster {
        self.cluster.as_ref().unwrap()
    }

    /// A place among the manifests that `narthex serve` reads.
    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The flag that points `check` and `explain` at the objects.
    pub(crate) fn source(&self) -> String {
        match &self.cluster {
            Some(cluster) => format!("--kubeconfig={}", cluster.kubeconfig().display()),
            None => format!("--filename={}", self.folder.path().display()),
        }
    }

    /// Stops narthex. It starts again with these flags when it is next needed.
    pub(crate) fn flags(&self, flags: &[&str]) {
        self.narthex.take();
        self.flags.replace(flags.iter().map(ToString::to_string).collect());
        self.is_settled.set(false);
    }

    /// Creates or replaces an object.
    pub(crate) fn apply(&self, object: Value) -> Value {
        self.is_settled.set(false);
        match &self.cluster {
            Some(cluster) => cluster.apply(&object),
            None => {
                fs::write(self.file(".new"), object.to_string()).unwrap();
                fs::rename(self.file(".new"), self.file_of(&object)).unwrap();
            }
        }
        object
    }

    pub(crate) fn delete(&self, object: &Value) {
        self.is_settled.set(false);
        match &self.cluster {
            Some(cluster) => cluster.delete(object),
            None => fs::remove_file(self.file_of(object)).unwrap(),
        }
    }

    /// The running narthex, once it serves all that has been applied.
    pub(crate) fn narthex(&self) -> RefMut<'_, Narthex> {
        if !self.is_settled.get() {
            // A route that was made after everything else shows that the rest has arrived.
            let marker = format!("marker-{}.test", self.next_serial());
            let ingress = self.ingress(&["/marker Exact marker"]).host(&marker).name("marker");
            ingress.annotations(&[("enable-global-auth", "false")]).apply();
            self.narthex.borrow_mut().get_or_insert_with(|| self.start("narthex-0", &[]));
            eventually("the marker's route is served", || {
                self.narthex.borrow_mut().as_mut().unwrap().assert_running();
                let request = Request::new("/marker").host(&marker);
                request
                    .try_send_over_tcp()
                    .is_ok_and(|response| response.service() == Some("marker"))
            });
            if self.cluster.is_some() {
                // The marker proves only that Ingresses have arrived. Other kinds have watches of their
                // own, and narthex shows nothing of a Secret or ConfigMap that no route uses.
                thread::sleep(Duration::from_millis(200));
            }
            self.is_settled.set(true);
        }
        RefMut::map(self.narthex.borrow_mut(), |narthex| narthex.as_mut().unwrap())
    }

    /// Waits until narthex also serves what another client has applied.
    pub(crate) fn catch_up(&self) {
        self.is_settled.set(false);
        self.narthex();
    }

    /// Starts a replica, and does not wait for it.
    pub(crate) fn start(&self, pod: &str, more_flags: &[&str]) -> Narthex {
        let source = match &self.cluster {
            Some(cluster) => {
                format!("--kubeconfig={} --election-id=leader", cluster.kubeconfig().display())
            }
            None => {
                let folder = self.folder.path().display();
                format!("serve -f {folder} --listen={NODE} --http-port=80 --https-port=443")
            }
        };
        let flags = self.flags.borrow();
        let own = flags.iter().map(String::as_str).chain(more_flags.iter().copied());
        let own = own.chain(if http3::is_forced() { Some("--enable-http3") } else { None });
        Narthex::start(source.split(' ').chain(["--configmap=edge/settings"]).chain(own), pod)
    }

    /// Starts a replica of `narthex serve` at another address, and waits until it serves.
    pub(crate) fn replica(&self, address: &str) -> Narthex {
        let line = format!(
            "serve -f {} --listen={address} --http-port=80 --https-port=443 --configmap=edge/settings --status-port=0",
            self.folder.path().display()
        );
        let flags = self.flags.borrow();
        let replica =
            Narthex::start(line.split(' ').chain(flags.iter().map(String::as_str)), address);
        eventually("it serves", || {
            Request::new("/").host("other.test").address(address).try_send().is_ok()
        });
        replica
    }

    /// Makes peers of the replicas at these addresses. Call it before the first starts, and again for a change.
    pub(crate) fn peers(&self, addresses: &[&str]) {
        self.secret("peers", json!({"key": "what only the replicas know"}));
        self.service_of("peers", addresses);
        let mut flags = self.flags.borrow_mut();
        for flag in ["--peer-service=shop/peers", "--peer-secret=shop/peers"].map(String::from) {
            if !flags.contains(&flag) {
                flags.push(flag);
            }
        }
    }

    /// Waits for an object's address.
    pub(crate) fn address_of(&self, object: &Value) -> String {
        self.narthex();
        eventually("it has an address", || !self.cluster().addresses(object).is_empty());
        self.cluster().addresses(object).remove(0)
    }

    pub(crate) fn get(&self, target: &str) -> Request {
        self.narthex();
        Request::new(target)
    }

    /// For each target, the Service that answered, or else the status.
    pub(crate) fn served<const N: usize>(&self, targets: [&str; N]) -> [String; N] {
        targets.map(|target| self.get(target).send().served())
    }

    fn file_of(&self, object: &Value) -> PathBuf {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let parts =
            [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]];
        self.file(&format!("{}.json", parts.map(text).join("-")))
    }

    fn next_serial(&self) -> u32 {
        self.serial.update(|serial| serial + 1);
        self.serial.get()
    }
}

#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < WAIT_TIMEOUT, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(25));
    }
}

#[track_caller]
pub(crate) fn becomes<T: Debug + PartialEq<U>, U: Debug>(
    expected: U,
    mut observe: impl FnMut() -> T,
) {
    let began = Instant::now();
    let mut seen = observe();
    while seen != expected && began.elapsed() < WAIT_TIMEOUT {
        thread::sleep(Duration::from_millis(25));
        seen = observe();
    }
    assert_eq!(seen, expected);
}

pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}
