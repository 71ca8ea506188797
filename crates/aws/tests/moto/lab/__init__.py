"""A cluster, a VPC, and narthex-aws between them. It has the rights that the chart gives it."""

import base64
import http.client
import json
import os
import subprocess
import threading
import urllib.request
from contextlib import ExitStack

from .cloud import MOTO_PORT, REGION, Cloud
from .cluster import NODE, ROOT, Cluster
from .tap import Tap
from .waiting import becomes, eventually

__all__ = ["Lab", "becomes", "eventually"]

ALB = "alb.ingress.kubernetes.io/"
SERVICES = ("Elastic Load Balancing v2", "EC2", "ACM", "WAFV2", "WAF Regional", "Shield", "Route 53")
METRICS = "127.0.0.1:8080"


class Lab(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.calls, self.one_at_a_time = folder, [], threading.Lock()
        self.interfere = lambda call: None
        self.rewrite = lambda call, answer: answer

    def __enter__(self):
        try:
            self.cluster, self.cloud = Cluster(self.folder, self.spawn), Cloud()
        except BaseException:
            self.close()
            raise
        self.callback(lambda: print(self.log()))
        kube = self.enter_context(Tap(self.cluster.connect, self, {"Authorization": "Bearer narthex"}))
        self.aws = self.enter_context(Tap(lambda: http.client.HTTPConnection("127.0.0.1", MOTO_PORT), self, {}))
        config = {
            "current-context": "lab",
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
            "users": [{"name": "lab", "user": {}}],
            "clusters": [{"name": "lab", "cluster": {"server": kube.url}}],
        }
        (self.folder / "kubeconfig").write_text(json.dumps(config))
        (self.folder / "narthex.log").touch()
        self.instance = self.node("one")
        return self

    def before(self, call):
        self.calls.append(call)
        return self.interfere(call)

    def after(self, call, answer):
        return self.rewrite(call, answer)

    def spawn(self, command, log="cluster.log", **options):
        with open(self.folder / log, "a") as file:
            process = subprocess.Popen(command, cwd=self.folder, stdout=file, stderr=file, **options)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def command(self, *more):
        endpoints = ",".join(f"{name}={self.aws.url}" for name in SERVICES)
        own = ["--cluster-name=shop", f"--aws-region={REGION}", f"--aws-api-endpoints={endpoints}"]
        return [os.environ["NARTHEX_AWS"], *own, "--kubeconfig=kubeconfig", *more]

    def start(self, *flags, pod="narthex-aws"):
        quick = ["--targetgroupbinding-requeue-duration=500ms", "--health-probe-bind-addr=127.0.0.1:0"]
        quick += ["--secret-check-period=500ms", f"--metrics-bind-addr={METRICS}"]
        self.process = self.spawn(self.command(*quick, *flags), "narthex.log", env={**os.environ, "POD_NAME": pod})
        return self.process

    def stop(self):
        self.process.terminate()
        assert self.process.wait() == 0

    def log(self):
        return (self.folder / "narthex.log").read_text()

    def plan(self, *flags):
        return subprocess.run(self.command(*flags, "plan"), cwd=self.folder, capture_output=True, text=True)

    def settle(self, *flags):
        """Waits until there is nothing left to do."""
        becomes(lambda: (plan := self.plan(*flags)).returncode and plan.stdout + plan.stderr, 0)

    def writes(self):
        return [call.action for call in self.calls if call.is_write]

    def metrics(self):
        lines = urllib.request.urlopen(f"http://{METRICS}/metrics").read().decode().splitlines()
        return {line.rsplit(" ", 1)[0]: float(line.rsplit(" ", 1)[1]) for line in lines if not line.startswith("#")}

    def secret(self, name, data):
        self.cluster.apply(
            "Secret", {"name": name}, data={key: base64.b64encode(it).decode() for key, it in data.items()}
        )

    def route_webhooks(self):
        endpoints = {"ports": [{"name": "https-webhook", "port": 9443}], "endpoints": [{"addresses": [NODE]}]}
        labels = {"kubernetes.io/service-name": "narthex-aws"}
        self.cluster.apply("EndpointSlice", {"name": "webhook", "labels": labels}, addressType="IPv4", **endpoints)

    def story(self, name):
        return self.cluster.load((ROOT / f"crates/narthex/tests/stories/{name}.yaml").read_text())

    def node(self, name, labels=None, ready="True"):
        instance = self.cloud.instance()
        self.cluster.apply("Node", {"name": name, "labels": labels}, spec={"providerID": f"aws:///zone/{instance}"})
        address = NODE[:-1] + str(len(self.cluster.all("Node")))
        status = {"conditions": [{"type": "Ready", "status": ready}]}
        status["addresses"] = [{"type": "InternalIP", "address": address}]
        self.cluster.patch("Node", f"{name}/status", status=status)
        return instance

    def pods(self, service, *numbers, port=8080, ready=True, node=None):
        """Pod N is at 10.240.0.N."""
        endpoints = []
        for number in numbers:
            self.cloud.pod(f"10.240.0.{number}")
            pod = {"kind": "Pod", "namespace": "default", "name": f"{service}-{number}"}
            state = {"conditions": {"ready": ready}, "targetRef": pod, "nodeName": node}
            endpoints.append({"addresses": [f"10.240.0.{number}"], **state})
        metadata = {"name": service, "labels": {"kubernetes.io/service-name": service}}
        ports = [{"name": it.get("name", ""), "protocol": it["protocol"], "port": port} for it in self.ports(service)]
        self.cluster.apply("EndpointSlice", metadata, addressType="IPv4", ports=ports, endpoints=endpoints)

    def ports(self, service):
        return self.cluster.get("Service", service)["spec"]["ports"]

    def service(self, name, *pods, annotations=None, **spec):
        spec = {"selector": {"app": name}, "ports": [{"port": 80, "targetPort": 8080}], **spec}
        self.cluster.apply("Service", {"name": name, "annotations": annotations}, spec=spec)
        self.pods(name, *pods)

    def ingress(self, name, paths, annotations=None, host=None, **spec):
        """paths leads from each prefix to a Service, or to an action if that begins with @."""

        def path(prefix, to):
            port = {"name": "use-annotation"} if to.startswith("@") else {"number": 80}
            return {
                "path": prefix,
                "pathType": "Prefix",
                "backend": {"service": {"name": to.lstrip("@"), "port": port}},
            }

        given = {"target-type": "ip", **(annotations or {})}.items()
        given = {(key if "/" in key else ALB + key): it if isinstance(it, str) else json.dumps(it) for key, it in given}
        rules = [{"host": host, "http": {"paths": [path(*it) for it in paths.items()]}}]
        spec = {"ingressClassName": "alb", "rules": rules, **spec}
        self.cluster.apply("Ingress", {"name": name, "annotations": given}, spec=spec)
