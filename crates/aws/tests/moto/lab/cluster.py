"""etcd and kube-apiserver with the chart installed, and an administrator's client for them."""

import http.client
import json
import ssl
import subprocess
from pathlib import Path

import yaml

from .waiting import eventually

ROOT = Path(__file__).parents[5]
NODE = "10.240.0.1"
TOKENS = "admin,admin,1,system:masters\nnarthex,system:serviceaccount:default:narthex-aws,2\n"
API = f"""kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1 --advertise-address={NODE}
    --service-cluster-ip-range=10.248.0.0/16 --cert-dir=. --tls-cert-file=tls.crt --tls-private-key-file=tls.key
    --token-auth-file=tokens.csv --authorization-mode=RBAC --disable-admission-plugins=ServiceAccount
    --service-account-issuer=https://lab --service-account-key-file=tls.crt --service-account-signing-key-file=tls.key
    --enable-aggregator-routing"""
GROUPS = {
    "EndpointSlice": "discovery.k8s.io/v1",
    "Ingress": "networking.k8s.io/v1",
    "IngressClass": "networking.k8s.io/v1",
    "IngressClassParams": "elbv2.k8s.aws/v1beta1",
    "Lease": "coordination.k8s.io/v1",
    "MutatingWebhookConfiguration": "admissionregistration.k8s.io/v1",
    "TargetGroupBinding": "elbv2.k8s.aws/v1beta1",
}
GLOBAL = ("Cluster", "CustomResource", "IngressClass", "Mutating", "Namespace", "Node")


def certificate(folder, host, key="rsa:2048"):
    command = f"openssl req -x509 -newkey {key} -nodes -keyout tls.key -out tls.crt -subj /CN={host}"
    subprocess.run(
        [*command.split(), "-addext", f"subjectAltName=DNS:{host}"], cwd=folder, capture_output=True, check=True
    )
    return (folder / "tls.crt").read_bytes(), (folder / "tls.key").read_bytes()


def url(kind, name="", version=None):
    version = version or GROUPS.get(kind, "v1")
    plural = kind.lower() + ("es" if kind.endswith("ss") else "" if kind.endswith("s") else "s")
    scope = "" if kind.startswith(GLOBAL) else "/namespaces/default"
    return f"/{'api' if version == 'v1' else 'apis'}/{version}{scope}/{plural}/{name}".rstrip("/")


class Cluster:
    def __init__(self, folder, spawn):
        certificate(folder, "localhost")
        (folder / "tokens.csv").write_text(TOKENS)
        self.trust = ssl.create_default_context(cafile=folder / "tls.crt")
        spawn(["etcd", "--unsafe-no-fsync"])
        spawn(API.split())
        eventually(lambda: self.call("GET", "/readyz")[0] == 200 and self.get("Namespace", "default"))
        self.install()
        eventually(lambda: all(self.call("GET", url(kind))[0] == 200 for kind in GROUPS))

    def install(self, *more):
        values = ",".join(["controller.enabled=false,aws.enabled=true,aws.clusterName=shop", *more])
        self.load(subprocess.check_output(["helm", "template", "narthex", ROOT / "deploy/chart", "--set", values]))

    def connect(self):
        return http.client.HTTPSConnection("localhost", 6443, context=self.trust)

    def call(self, method, path, body=None, form="json"):
        connection = self.connect()
        headers = {"Authorization": "Bearer admin", "Content-Type": f"application/{form}"}
        connection.request(method, path, body and json.dumps(body), headers)
        answer = connection.getresponse()
        return answer.status, answer.read()

    def must(self, *request):
        status, body = self.call(*request)
        assert status < 300, body
        return json.loads(body)

    def load(self, text):
        return [self.apply(**document) for document in yaml.safe_load_all(text) if document]

    def apply(self, kind, metadata, **rest):
        body = {"apiVersion": GROUPS.get(kind, "v1"), "kind": kind, "metadata": metadata, **rest}
        path = url(kind, metadata["name"], body["apiVersion"])
        return self.must("PATCH", path + "?fieldManager=test&force=true", body, "apply-patch+yaml")

    def patch(self, kind, name, **change):
        return self.must("PATCH", url(kind, name), change, "merge-patch+json")

    def get(self, kind, name):
        return self.must("GET", url(kind, name))

    def all(self, kind):
        return self.must("GET", url(kind))["items"]

    def delete(self, kind, name):
        self.must("DELETE", url(kind, name))

    def address(self, kind, name):
        entries = self.get(kind, name)["status"]["loadBalancer"].get("ingress")
        return entries[0]["hostname"] if entries else None

    def warning(self, name, reason):
        def messages():
            own = [event for event in self.all("Event") if event["involvedObject"]["name"] == name]
            return "\n".join(event["message"] for event in own if event["reason"] == reason)

        return eventually(messages)
