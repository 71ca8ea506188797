//! etcd and kube-apiserver, and an administrator's client for them.

use std::cell::RefCell;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::SigningKey;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Certificate, NODE, ROOT, Request, Response, eventually, output_of};

const TOKENS: &str = "admin,admin,1,system:masters\nnarthex,narthex,2\n";

pub(crate) struct Cluster {
    folder: TempDir,
    /// The server takes it in place of narthex's token.
    pub(crate) client: Certificate,
    etcd: Child,
    api: RefCell<Option<Child>>,
}

impl Cluster {
    pub(super) fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let certificate = Certificate::new("localhost");
        let client = version_1_certificate("narthex");
        let kubeconfig = |user: &str| {
            json!({
                "current-context": "lab",
                "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user}}],
                "users": [{"name": user, "user": {"token": user}}],
                "clusters": [{"name": "lab", "cluster": {
                    "server": "https://127.0.0.1:6443",
                    "tls-server-name": "localhost",
                    "certificate-authority": "tls.crt",
                }}],
            })
        };
        for (name, text) in [
            ("tls.crt", certificate.pem.as_str()),
            ("tls.key", &certificate.key_pem),
            ("tokens.csv", TOKENS),
            ("clients.crt", &client.pem),
            ("kubeconfig", &kubeconfig("narthex").to_string()),
            ("admin-kubeconfig", &kubeconfig("admin").to_string()),
        ] {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let etcd = spawn(&folder, "etcd --unsafe-no-fsync");
        let cluster = Self { folder, client, etcd, api: RefCell::default() };
        cluster.start_api();
        for object in serde_saphyr::from_multiple(include_str!("rbac.yaml")).unwrap() {
            cluster.apply(&object);
        }
        cluster
    }

    pub(crate) fn allow_alb(&self) {
        for object in serde_saphyr::from_multiple(include_str!("alb.yaml")).unwrap() {
            self.apply(&object);
        }
    }

    pub(crate) fn start_api(&self) {
        let command = format!(
            "kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1 \
             --advertise-address={NODE} --service-cluster-ip-range=10.248.0.0/16 --cert-dir=. \
             --tls-cert-file=tls.crt --tls-private-key-file=tls.key --token-auth-file=tokens.csv \
             --client-ca-file=clients.crt \
             --authorization-mode=RBAC --disable-admission-plugins=ServiceAccount \
             --service-account-issuer=https://lab --service-account-key-file=tls.crt \
             --service-account-signing-key-file=tls.key"
        );
        self.api.replace(Some(spawn(&self.folder, &command)));
        eventually("the API server is ready", || {
            let exit = self.api.borrow_mut().as_mut().unwrap().try_wait().unwrap();
            assert_eq!(exit, None, "{:?}", fs::read_to_string(self.folder.path().join("log")));
            request("/readyz").try_send().is_ok_and(|response| response.status == 200)
        });
    }

    pub(crate) fn signal_api(&self, signal: Signal) {
        kill_process(Pid::from_child(self.api.borrow().as_ref().unwrap()), signal).unwrap();
    }

    pub(crate) fn kill_api(&self) {
        if let Some(mut api) = self.api.take() {
            api.kill().unwrap();
            api.wait().unwrap();
        }
    }

    pub(crate) fn kubeconfig(&self) -> PathBuf {
        self.folder.path().join("kubeconfig")
    }

    pub(crate) fn admin_kubeconfig(&self) -> PathBuf {
        self.folder.path().join("admin-kubeconfig")
    }

    /// Runs it as an administrator, and gives its output or else its error.
    pub(crate) fn kubectl(&self, arguments: &[&str]) -> Result<String, String> {
        output_of(self.as_admin("kubectl").args(arguments))
    }

    /// Likewise, from the top of the repository.
    pub(crate) fn helm(&self, arguments: &[&str]) -> Result<String, String> {
        output_of(self.as_admin("helm").current_dir(ROOT).args(arguments))
    }

    /// Every test's server has the same address, so they cannot share a cache of its kinds.
    fn as_admin(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("KUBECONFIG", self.admin_kubeconfig());
        command.env("KUBECACHEDIR", self.folder.path().join("cache"));
        command
    }

    pub(super) fn apply(&self, object: &Value) {
        let url = format!("{}?fieldManager=test&force=true", url(object));
        call("PATCH", &url, "apply-patch+yaml", object);
    }

    /// Fails unless the server would take it, with every field.
    pub(crate) fn try_out(&self, object: &Value) {
        call(
            "PATCH",
            &format!("{}?fieldManager=test&force=true&dryRun=All", url(object)),
            "apply-patch+yaml",
            object,
        );
    }

    /// Why the server would not take it. Fails if it would.
    #[track_caller]
    pub(crate) fn refusal(&self, object: &Value) -> String {
        let request = request(&format!("{}?fieldManager=test&dryRun=All", url(object)));
        let request = request.header("Content-Type", "application/apply-patch+yaml");
        let response = request.body(object.to_string()).method("PATCH").send();
        assert!(response.status >= 400, "the server takes {object}");
        let status: Value = serde_json::from_slice(&response.body).unwrap();
        status["message"].as_str().unwrap().to_owned()
    }

    /// Whether a client can both discover and list a kind.
    pub(super) fn serves(&self, api: &str, plural: &str) -> bool {
        request(&format!("{api}/{plural}")).send().status == 200
            && request(api).send().text().contains(&format!("\"{plural}\""))
    }

    pub(crate) fn delete(&self, object: &Value) {
        call("DELETE", &url(object), "json", &json!({"gracePeriodSeconds": 0}));
    }

    pub(crate) fn get(&self, url: &str) -> Value {
        serde_json::from_slice(&request(url).send().body).unwrap()
    }

    pub(crate) fn read(&self, object: &Value) -> Value {
        self.get(&url(object))
    }

    pub(crate) fn post(&self, url: &str, object: &Value) -> Value {
        serde_json::from_slice(&call("POST", url, "json", object).body).unwrap()
    }

    pub(crate) fn patch(&self, url: &str, change: Value) {
        call("PATCH", url, "merge-patch+json", &change);
    }

    pub(crate) fn set_status(&self, object: &Value, status: Value) {
        self.patch(&format!("{}/status", url(object)), json!({"status": status}));
    }

    /// What an Ingress's status holds.
    pub(crate) fn addresses(&self, ingress: &Value) -> Vec<String> {
        let entries = self.read(ingress)["status"]["loadBalancer"]["ingress"].take();
        let address =
            |entry: &Value| entry["ip"].as_str().or(entry["hostname"].as_str()).unwrap().into();
        entries.as_array().into_iter().flatten().map(address).collect()
    }

    /// `Reason: message` for each of narthex's Warning Events that `kubectl describe` would show.
    pub(crate) fn warnings(&self, object: &Value) -> Vec<String> {
        let uid = self.read(object)["metadata"]["uid"].as_str().unwrap().to_owned();
        let own = format!("source=narthex,type=Warning,involvedObject.uid={uid}");
        let events = self.get(&format!("/api/v1/events?fieldSelector={own}"));
        let text = |event: &Value| {
            format!("{}: {}", event["reason"].as_str().unwrap(), event["message"].as_str().unwrap())
        };
        events["items"].as_array().unwrap().iter().map(text).collect()
    }

    #[track_caller]
    pub(crate) fn warning(&self, object: &Value, reason: &str) -> String {
        let find = || self.warnings(object).into_iter().find(|text| text.starts_with(reason));
        eventually(&format!("there is a {reason} Event"), || find().is_some());
        find().unwrap()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.kill_api();
        self.etcd.kill().unwrap();
        self.etcd.wait().unwrap();
    }
}

/// A self-signed X.509 v1 certificate, which neither rcgen nor a recent `openssl x509` makes.
fn version_1_certificate(user: &str) -> Certificate {
    let element = |tag: u8, content: &[u8]| match content.len() {
        short @ ..128 => [&[tag, short as u8], content].concat(),
        long @ ..256 => [&[tag, 0x81, long as u8], content].concat(),
        long => [&[tag, 0x82][..], &(long as u16).to_be_bytes(), content].concat(),
    };
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let mut params = rcgen::CertificateParams::default();
    params.distinguished_name.push(rcgen::DnType::CommonName, user);
    let version_3 = params.self_signed(&key).unwrap();
    let (_, parsed) = x509_parser::parse_x509_certificate(version_3.der()).unwrap();
    // It has no extensions, so leaving out its version is enough.
    let whole = parsed.tbs_certificate.as_ref();
    let version = whole.windows(5).position(|it| it == [0xa0, 3, 2, 1, 2]).unwrap();
    let signed = element(0x30, &whole[version + 5..]);
    let ecdsa_with_sha256 = element(0x30, &element(6, &[0x2a, 0x86, 0x48, 0xce, 0x3d, 4, 3, 2]));
    let signature = element(3, &[vec![0], key.sign(&signed).unwrap()].concat());
    let der = element(0x30, &[signed, ecdsa_with_sha256, signature].concat());
    let text = BASE64_STANDARD.encode(&der);
    let pem = format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n");
    Certificate { der: der.into(), pem, key_pem: key.serialize_pem() }
}

fn spawn(folder: &TempDir, line: &str) -> Child {
    let log = || File::options().create(true).append(true).open(folder.path().join("log")).unwrap();
    let (program, arguments) = line.split_once(' ').unwrap();
    let mut command = Command::new(program);
    command.args(arguments.split_whitespace()).current_dir(folder).stdout(log()).stderr(log());
    command.spawn().unwrap_or_else(|error| panic!("cannot start {program}: {error}"))
}

fn request(url: &str) -> Request {
    let request = Request::new(url).https().address("127.0.0.1").port(6443).host("localhost");
    request.header("Authorization", "Bearer admin")
}

#[track_caller]
fn call(method: &str, url: &str, format: &str, body: &Value) -> Response {
    let request = request(url).header("Content-Type", &format!("application/{format}"));
    let response = request.body(body.to_string()).method(method).send();
    assert!(response.status < 300, "{method} {url}: {}", response.text());
    response
}

fn url(object: &Value) -> String {
    let version = object["apiVersion"].as_str().unwrap();
    let kind = object["kind"].as_str().unwrap();
    let root = if version == "v1" { "api" } else { "apis" };
    let metadata = &object["metadata"];
    let namespace = metadata["namespace"]
        .as_str()
        .map(|name| format!("/namespaces/{name}"))
        .unwrap_or_default();
    let plural = plural(&kind.to_lowercase());
    format!("/{root}/{version}{namespace}/{plural}/{}", metadata["name"].as_str().unwrap())
}

fn plural(kind: &str) -> String {
    if let Some(stem) = kind.strip_suffix("policy") {
        format!("{stem}policies")
    } else if kind.ends_with("ss") {
        format!("{kind}es")
    } else if kind.ends_with('s') {
        kind.to_owned()
    } else {
        format!("{kind}s")
    }
}
