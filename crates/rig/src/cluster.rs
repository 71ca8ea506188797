//! etcd and kube-apiserver, and the objects that are put into them.

use std::fs;
use std::net::Ipv4Addr;
use std::path::Path;
use std::thread;

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};

use crate::client::{Client, HOST, Identity, Response};
use crate::process::Process;
use crate::shell::{sh, until};

/// Where proxies listen. `scripts/isolated` gives loopback all of 10.240.0.0/12.
pub(crate) const NODE: Ipv4Addr = Ipv4Addr::new(10, 240, 0, 1);
pub(crate) const GATEWAY_API: &str = "gateway.networking.k8s.io/v1";
const WRITERS: usize = 8;

pub(crate) struct Cluster<'a> {
    identity: &'a Identity,
    pub(crate) api: Process,
    _etcd: Process,
}

impl<'a> Cluster<'a> {
    /// Writes `kubeconfig`. A folder that has been used before brings its objects back.
    pub(crate) fn start(identity: &'a Identity, data: &Path) -> Result<Self> {
        let kubeconfig = json!({
            "current-context": "rig",
            "contexts": [{"name": "rig", "context": {"cluster": "rig", "user": "rig"}}],
            "users": [{"name": "rig", "user": {"token": "admin"}}],
            "clusters": [{"name": "rig", "cluster": {"server": "https://127.0.0.1:6443", "tls-server-name": HOST, "certificate-authority": "api.crt"}}],
        });
        for (name, text) in [
            ("api.crt", &*identity.certificate),
            ("api.key", &identity.key),
            ("tokens", "admin,admin,1,system:masters"),
            ("kubeconfig", &kubeconfig.to_string()),
        ] {
            fs::write(name, text)?;
        }
        let _etcd = Process::start(
            "etcd",
            &format!("etcd --unsafe-no-fsync --data-dir={}", data.display()),
        )?;
        let cluster = Self { identity, api: Self::start_api()?, _etcd };
        cluster.wait_until_ready()?;
        let class = object(
            "networking.k8s.io/v1",
            "IngressClass",
            "",
            "nginx",
            json!({"spec": {"controller": "k8s.io/ingress-nginx"}}),
        );
        cluster.apply(&[class])?;
        Ok(cluster)
    }

    pub(crate) fn start_api() -> Result<Process> {
        Process::start(
            "api",
            &format!(
                "kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1 --advertise-address={NODE} \
             --service-cluster-ip-range=10.248.0.0/16 --cert-dir=. --tls-cert-file=api.crt --tls-private-key-file=api.key \
             --token-auth-file=tokens --service-account-issuer=https://rig --service-account-key-file=api.crt \
             --service-account-signing-key-file=api.key"
            ),
        )
    }

    pub(crate) fn wait_until_ready(&self) -> Result<()> {
        until(
            "the API server is ready",
            || call(&mut self.client(), "GET", "/readyz", ""),
            |_| true,
        )
        .map(drop)
    }

    pub(crate) fn has(&self, object: &Value) -> bool {
        call(&mut self.client(), "GET", &path(object), "").is_ok()
    }

    /// The object as the API server has it.
    pub(crate) fn get(&self, object: &Value) -> Result<Value> {
        Ok(serde_json::from_str(&call(&mut self.client(), "GET", &path(object), "")?)?)
    }

    /// All objects of this one's kind and namespace.
    pub(crate) fn list(&self, like: &Value) -> Result<Vec<Value>> {
        let text = call(&mut self.client(), "GET", &collection(like), "")?;
        let mut list: Value = serde_json::from_str(&text)?;
        Ok(serde_json::from_value(list["items"].take())?)
    }

    pub(crate) fn create(&self, objects: &[Value]) -> Result<()> {
        self.write_each(objects, |client, object| {
            call(client, "POST", &collection(object), &object.to_string())
        })
    }

    pub(crate) fn apply(&self, objects: &[Value]) -> Result<()> {
        self.write_each(objects, |client, object| {
            let target = format!("{}?fieldManager=rig&force=true", path(object));
            call(client, "PATCH", &target, &object.to_string())
        })
    }

    /// Takes objects that were read from the API server. One that has changed since is left alone.
    pub(crate) fn update_statuses(&self, objects: &[Value]) -> Result<()> {
        self.write_each(objects, |client, object| {
            let target = format!("{}/status", path(object));
            let response = request(client, "PUT", &target, &object.to_string())?;
            ensure!(matches!(response.status, 200 | 409), "PUT {target}: {}", response.body);
            Ok(())
        })
    }

    pub(crate) fn delete(&self, object: &Value) -> Result<()> {
        call(&mut self.client(), "DELETE", &path(object), "").map(drop)
    }

    pub(crate) fn delete_all(&self, objects: &[Value]) -> Result<()> {
        self.write_each(objects, |client, object| call(client, "DELETE", &path(object), ""))
    }

    fn write_each<T>(
        &self,
        objects: &[Value],
        write: impl Fn(&mut Client, &Value) -> Result<T> + Sync,
    ) -> Result<()> {
        let write_part = |part: &[Value]| {
            let client = &mut self.client();
            part.iter().try_for_each(|object| write(client, object).map(drop))
        };
        let parts = objects.chunks(objects.len().div_ceil(WRITERS).max(1));
        thread::scope(|scope| {
            let writers = Vec::from_iter(parts.map(|part| scope.spawn(|| write_part(part))));
            writers
                .into_iter()
                .try_for_each(|writer| writer.join().map_err(|_| anyhow!("a writer panicked"))?)
        })
    }

    fn client(&self) -> Client {
        Client::new((Ipv4Addr::LOCALHOST, 6443).into(), Some(self.identity))
    }
}

fn call(client: &mut Client, method: &str, path: &str, body: &str) -> Result<String> {
    let response = request(client, method, path, body)?;
    ensure!(response.status < 300, "{method} {path}: {}", response.body);
    Ok(response.body)
}

fn request(client: &mut Client, method: &str, path: &str, body: &str) -> Result<Response> {
    let kind = if method == "PATCH" { "apply-patch+yaml" } else { "json" };
    let head = format!(
        "Host: {HOST}\r\nAuthorization: Bearer admin\r\nContent-Type: application/{kind}\r\nContent-Length: {}",
        body.len()
    );
    client.send(format!("{method} {path} HTTP/1.1\r\n{head}\r\n\r\n{body}").as_bytes())
}

fn path(object: &Value) -> String {
    format!("{}/{}", collection(object), object["metadata"]["name"].as_str().unwrap_or_default())
}

fn collection(object: &Value) -> String {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let version = text("/apiVersion");
    let kind = text("/kind").to_lowercase();
    let namespace = match text("/metadata/namespace") {
        "" => String::new(),
        name => format!("/namespaces/{name}"),
    };
    let root = if version == "v1" { "api" } else { "apis" };
    let ending = if kind.ends_with('s') { "es" } else { "s" };
    format!("/{root}/{version}{namespace}/{kind}{ending}")
}

pub(crate) fn object(
    version: &str,
    kind: &str,
    namespace: &str,
    name: &str,
    mut fields: Value,
) -> Value {
    fields["apiVersion"] = json!(version);
    fields["kind"] = json!(kind);
    fields["metadata"]["namespace"] = json!(namespace);
    fields["metadata"]["name"] = json!(name);
    fields
}

pub(crate) fn namespace(name: &str) -> Value {
    object("v1", "Namespace", "", name, json!({}))
}

pub(crate) fn ingress(namespace: &str, host: &str, service: &str, paths: &[String]) -> Value {
    let backend = json!({"service": {"name": service, "port": {"number": 80}}});
    let paths = Value::from_iter(
        paths.iter().map(|path| json!({"path": path, "pathType": "Prefix", "backend": backend})),
    );
    let spec =
        json!({"ingressClassName": "nginx", "rules": [{"host": host, "http": {"paths": paths}}]});
    object("networking.k8s.io/v1", "Ingress", namespace, host, json!({"spec": spec}))
}

/// Gives an Ingress a certificate, and returns its Secret.
pub(crate) fn secure(ingress: &mut Value, certificate: &str, key: &str) -> Value {
    let [namespace, host] = ["namespace", "name"]
        .map(|key| ingress["metadata"][key].as_str().unwrap_or_default().to_owned());
    ingress["spec"]["tls"] = json!([{"hosts": [host], "secretName": host}]);
    object(
        "v1",
        "Secret",
        &namespace,
        &host,
        json!({"type": "kubernetes.io/tls", "stringData": {"tls.crt": certificate, "tls.key": key}}),
    )
}

/// A Service and its EndpointSlice. The pods listen on 8080.
pub(crate) fn service(namespace: &str, name: &str, pods: &[&str]) -> [Value; 2] {
    let slice = json!({
        "metadata": {"labels": {"kubernetes.io/service-name": name}}, "addressType": "IPv4", "ports": [{"port": 8080}],
        "endpoints": Value::from_iter(pods.iter().map(|pod| json!({"addresses": [pod], "conditions": {"ready": true}}))),
    });
    [
        object(
            "v1",
            "Service",
            namespace,
            name,
            json!({"spec": {"clusterIP": "None", "ports": [{"port": 80, "targetPort": 8080}]}}),
        ),
        object("discovery.k8s.io/v1", "EndpointSlice", namespace, name, slice),
    ]
}

/// Installs the standard channel of Gateway API. `kubectl` is that command with its flags.
pub(crate) fn install_gateway_api(kubectl: &str) -> Result<()> {
    sh!("{kubectl} create -f \"$GATEWAY_API_CRDS/standard\"
        {kubectl} wait crds --all --for=condition=Established --timeout=2m")
    .map(drop)
}

pub(crate) fn gateway(namespace: &str, name: &str, class: &str, listeners: Value) -> Value {
    let spec = json!({"gatewayClassName": class, "listeners": listeners});
    object(GATEWAY_API, "Gateway", namespace, name, json!({"spec": spec}))
}

/// A route in its Gateway's namespace, with one rule.
pub(crate) fn http_route(
    gateway: &Value,
    name: &str,
    host: &str,
    path: &str,
    service: &str,
) -> Value {
    let spec = json!({
        "parentRefs": [{"name": gateway["metadata"]["name"]}],
        "hostnames": [host],
        "rules": [{
            "matches": [{"path": {"type": "PathPrefix", "value": path}}],
            "backendRefs": [{"name": service, "port": 80}],
        }],
    });
    let namespace = gateway["metadata"]["namespace"].as_str().unwrap_or_default();
    object(GATEWAY_API, "HTTPRoute", namespace, name, json!({"spec": spec}))
}
