//! Short ways to write the objects that tests need.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::{io, thread};

use serde_json::{Value, json};

use super::{Certificate, HOST, Lab, Pod};

#[must_use]
pub(crate) struct Ingress<'a> {
    lab: &'a Lab,
    object: Value,
}

impl Lab {
    /// An object in the namespace `shop`, or in the one that `name` gives before a slash.
    pub(crate) fn object(&self, version: &str, kind: &str, name: &str, mut fields: Value) -> Value {
        let (namespace, name) = name.split_once('/').unwrap_or(("shop", name));
        fields["apiVersion"] = json!(version);
        fields["kind"] = json!(kind);
        fields["metadata"]["name"] = json!(name);
        if !namespace.is_empty() {
            fields["metadata"]["namespace"] = json!(namespace);
        }
        self.apply(fields)
    }

    /// Replaces the controller's ConfigMap.
    pub(crate) fn settings(&self, data: Value) {
        self.config_map("edge/settings", data);
    }

    pub(crate) fn config_map(&self, name: &str, data: Value) -> Value {
        self.object("v1", "ConfigMap", name, json!({"data": data}))
    }

    pub(crate) fn secret(&self, name: &str, data: Value) -> Value {
        self.object("v1", "Secret", name, json!({"stringData": data}))
    }

    pub(crate) fn tls_secret(&self, name: &str, certificate: &Certificate) -> Value {
        let data = json!({"tls.crt": certificate.pem, "tls.key": certificate.key_pem});
        self.object("v1", "Secret", name, json!({"type": "kubernetes.io/tls", "stringData": data}))
    }

    /// A Service whose port 80, named `http`, leads to port 8080 of `N` new pods.
    pub(crate) fn service<const N: usize>(&self, name: &str) -> [Pod; N] {
        let pods = std::array::from_fn(|_| Pod::start(name));
        self.service_of(name, &pods.each_ref().map(|pod| pod.ip.as_str()));
        self.services.borrow_mut().insert(name.to_owned(), pods.to_vec());
        pods
    }

    /// Like [`Lab::service`], for pods that are there already.
    pub(crate) fn service_of(&self, name: &str, ips: &[&str]) {
        let ports = json!([{"name": "http", "port": 80, "targetPort": 8080}]);
        self.object("v1", "Service", name, json!({"spec": {"ports": ports}}));
        self.services.borrow_mut().entry(name.to_owned()).or_default();
        self.endpoints(name, ips);
    }

    pub(crate) fn endpoints(&self, service: &str, ips: &[&str]) {
        let slice = json!({
            "metadata": {"labels": {"kubernetes.io/service-name": service.rsplit('/').next()}},
            "addressType": "IPv4",
            "ports": [{"name": "http", "port": 8080}],
            "endpoints": Value::from_iter(ips.iter().map(|ip| json!({"addresses": [ip], "conditions": {"ready": true}}))),
        });
        self.object("discovery.k8s.io/v1", "EndpointSlice", service, slice);
    }

    /// A ready node, with a stand-in for kube-proxy that passes connections on to `pods` in turn.
    pub(crate) fn node(&self, name: &str, node_port: u16, pods: &[&Pod]) -> String {
        let ip = Pod::next_ip();
        let status = json!({"addresses": [{"type": "InternalIP", "address": ip}], "conditions": [{"type": "Ready", "status": "True"}]});
        let node = self.object("v1", "Node", &format!("/{name}"), json!({"status": status}));
        if let Some(cluster) = &self.cluster {
            cluster.set_status(&node, status);
        }
        let listener = TcpListener::bind((&*ip, node_port)).unwrap();
        let pods = Vec::from_iter(pods.iter().map(|pod| pod.ip.clone()));
        thread::spawn(move || {
            for (client, pod) in listener.incoming().flatten().zip(pods.iter().cycle()) {
                let pod = TcpStream::connect((&**pod, 8080)).unwrap();
                for (mut from, mut to) in
                    [(client.try_clone().unwrap(), pod.try_clone().unwrap()), (pod, client)]
                {
                    thread::spawn(move || {
                        io::copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Write))
                    });
                }
            }
        });
        ip
    }

    /// Each path reads `PATH TYPE SERVICE[:PORT]`. A Service that has not been made gets one pod,
    /// unless its name begins with `no-` or has a port.
    pub(crate) fn ingress(&self, paths: &[&str]) -> Ingress<'_> {
        let paths = paths.iter().map(|line| {
            let [path, kind, service] = *line.split(' ').collect::<Vec<_>>() else {
                panic!("{line}")
            };
            json!({"path": path, "pathType": kind, "backend": self.backend(service)})
        });
        let paths = Value::from_iter(paths);
        let serial = self.next_serial();
        let mut object = json!({
            "metadata": {"name": format!("ingress-{serial}")},
            "spec": {"ingressClassName": "nginx", "rules": [{"host": HOST, "http": {"paths": paths}}]},
        });
        if self.cluster.is_none() {
            let created = format!("2026-01-01T00:{:02}:{:02}Z", serial / 60, serial % 60);
            object["metadata"]["creationTimestamp"] = json!(created);
        }
        Ingress { lab: self, object }
    }

    /// Like [`Lab::ingress`], of class `alb`, for any host, with `ip` targets, in the group `site`.
    pub(crate) fn alb(&self, paths: &[&str], annotations: &[(&str, &str)]) -> Ingress<'_> {
        let mut ingress = self
            .ingress(paths)
            .set("/spec/ingressClassName", json!("alb"))
            .set("/spec/rules/0/host", Value::Null);
        for (name, value) in
            [("target-type", "ip"), ("group.name", "site")].iter().chain(annotations)
        {
            ingress = ingress.annotations(&[(&format!("alb.ingress.kubernetes.io/{name}"), value)]);
        }
        ingress
    }

    /// Applies the Ingress `main`, which sends everything to the Service `web`, in place of the last.
    pub(crate) fn annotate(&self, annotations: &[(&str, &str)]) -> Value {
        self.ingress(&["/ Prefix web"]).name("main").annotations(annotations).apply()
    }

    /// Applies a new Ingress that sends everything to the Service `web`.
    pub(crate) fn web(&self, annotations: &[(&str, &str)]) -> Value {
        self.ingress(&["/ Prefix web"]).annotations(annotations).apply()
    }

    pub(crate) fn backend(&self, service: &str) -> Value {
        let (name, port) = service.split_once(':').unwrap_or((service, "80"));
        if name == service && !name.starts_with("no-") && !self.services.borrow().contains_key(name)
        {
            self.service::<1>(name);
        }
        let port =
            port.parse::<u16>().map_or(json!({"name": port}), |number| json!({"number": number}));
        json!({"service": {"name": name, "port": port}})
    }
}

impl Ingress<'_> {
    /// Sets any field, by its JSON pointer.
    pub(crate) fn set(mut self, pointer: &str, value: Value) -> Self {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        let parent = self.object.pointer_mut(parent).unwrap().as_object_mut().unwrap();
        match value {
            Value::Null => parent.remove(key),
            value => parent.insert(key.to_owned(), value),
        };
        self
    }

    pub(crate) fn name(self, name: &str) -> Self {
        self.set("/metadata/name", json!(name))
    }

    pub(crate) fn host(self, host: &str) -> Self {
        self.set("/spec/rules/0/host", json!(host))
    }

    /// A name without a prefix gets ingress-nginx's.
    pub(crate) fn annotations(mut self, annotations: &[(&str, &str)]) -> Self {
        for (name, value) in annotations {
            let prefix = if name.contains('/') { "" } else { "nginx.ingress.kubernetes.io/" };
            self.object["metadata"]["annotations"][format!("{prefix}{name}")] = json!(value);
        }
        self
    }

    pub(crate) fn tls_secret(self, secret: &str) -> Self {
        let host = self.object["spec"]["rules"][0]["host"].clone();
        self.set("/spec/tls", json!([{"hosts": [host], "secretName": secret}]))
    }

    pub(crate) fn tls(self, certificate: &Certificate) -> Self {
        let secret = format!("tls-{}", self.lab.next_serial());
        self.lab.tls_secret(&secret, certificate);
        self.tls_secret(&secret)
    }

    pub(crate) fn apply(self) -> Value {
        let name = self.object["metadata"]["name"].as_str().unwrap().to_owned();
        self.lab.object("networking.k8s.io/v1", "Ingress", &name, self.object)
    }
}
