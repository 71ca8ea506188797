import hashlib
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from lab import becomes, eventually
from lab.cloud import NOTHING, pairs

OPEN = ["tcp 80-80 0.0.0.0/0"]
FIRST = ["/blue|/blue/* -> default/first-blue:80", "/green|/green/* -> default/first-green:80"]
SECOND = ["/echo|/echo/* -> default/second-echo:80", "/red|/red/* -> default/second-red:80"]
GROUPS_AND_NLB = {
    "balancers": [
        ("default/echo-nlb", "network", {80: ["default/echo-nlb:80"]}, OPEN),
        ("default/first", "application", {80: [FIRST[1], FIRST[0], "404"]}, OPEN),
        ("site", "application", {80: [*SECOND, "404"]}, OPEN),
    ],
    "target groups": [
        ("default/echo-nlb:80", ["10.240.0.14:8080"]),
        ("default/first-blue:80", ["10.240.0.11:8080"]),
        ("default/first-green:80", ["10.240.0.12:8080"]),
        ("default/second-echo:80", ["10.240.0.14:8080"]),
        ("default/second-red:80", ["10.240.0.13:8080"]),
    ],
    "security groups": ["k8s-default-echonlb", "k8s-default-first", "k8s-site", "k8s-traffic-shop"],
    "nodes admit": ["tcp 8080-8080 k8s-traffic-shop"],
}


def groups_and_nlb(lab):
    lab.story("4-groups-and-nlb")
    for service, pod in {"blue": 11, "green": 12, "red": 13, "echo": 14, "echo-nlb": 14}.items():
        lab.pods(service, pod)


def delete_all(lab):
    for ingress in lab.cluster.all("Ingress"):
        lab.cluster.delete("Ingress", ingress["metadata"]["name"])
    for service in lab.cluster.all("Service"):
        if service["spec"]["type"] == "LoadBalancer":
            lab.cluster.delete("Service", service["metadata"]["name"])


def left_in_cluster(lab):
    kept = [it for it in lab.cluster.all("Service") if it["spec"]["type"] == "LoadBalancer"]
    return kept + lab.cluster.all("Ingress") + lab.cluster.all("TargetGroupBinding")


def leaves_nothing(lab):
    delete_all(lab)
    becomes(lab.cloud.inventory, NOTHING)
    becomes(lambda: left_in_cluster(lab), [])


def second_pass_writes_nothing(lab, stacks):
    lab.settle()
    lab.stop()
    lab.calls.clear()
    lab.start("--sync-period=1s")
    eventually(lambda: [call.action for call in lab.calls].count("DescribeListeners") > 2 * stacks)
    assert lab.writes() == []


def test_groups_and_nlb(lab):
    groups_and_nlb(lab)
    cloud, plan = lab.cloud, lab.plan()
    assert plan.returncode == 1 and lab.writes() == []
    assert plan.stdout.count("create security group k8s-traffic-shop") == 1
    assert 'if path "/red" or "/red/*", forward to k8s-default-red-' in plan.stdout

    lab.start()
    becomes(cloud.inventory, GROUPS_AND_NLB)
    site, nlb = cloud.balancer("site"), cloud.balancer("default/echo-nlb")
    becomes(lambda: lab.cluster.address("Ingress", "second"), site["DNSName"])
    becomes(lambda: lab.cluster.address("Service", "echo-nlb"), nlb["DNSName"])
    assert site["LoadBalancerName"] == "k8s-site-" + hashlib.sha256(b"shopsiteinternet-facing").hexdigest()[:10]
    assert {zone["SubnetId"] for zone in site["AvailabilityZones"]} == set(cloud.public)
    assert cloud.tags(site["LoadBalancerArn"]) == {
        "elbv2.k8s.aws/cluster": "shop",
        "ingress.k8s.aws/stack": "site",
        "ingress.k8s.aws/resource": "LoadBalancer",
    }
    attributes = cloud.elb.describe_load_balancer_attributes(LoadBalancerArn=nlb["LoadBalancerArn"])["Attributes"]
    assert pairs(attributes)["load_balancing.cross_zone.enabled"] == "true"
    group = cloud.target_group("default/echo-nlb:80")
    assert [group[key] for key in ("Protocol", "TargetType", "HealthCheckPort")] == ["TCP", "ip", "8080"]
    second_pass_writes_nothing(lab, stacks=3)

    lab.cluster.patch("Ingress", "first", metadata={"annotations": {"alb.ingress.kubernetes.io/group.name": "site"}})
    becomes(lambda: lab.cluster.address("Ingress", "first"), site["DNSName"])
    becomes(lambda: lab.cluster.get("Ingress", "first")["metadata"]["finalizers"], ["group.ingress.k8s.aws/site"])
    assert cloud.routes("site") == [FIRST[1], FIRST[0], *SECOND, "404"]
    assert (len(cloud.balancers()), len(cloud.target_groups())) == (2, 5)
    leaves_nothing(lab)


def test_hidden_pod(lab):
    sick = set()

    class Pod(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(403 if self.connection.getsockname()[0] in sick else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    pods = lab.enter_context(HTTPServer(("", 80), Pod))
    threading.Thread(target=pods.serve_forever).start()
    lab.callback(pods.shutdown)
    lab.story("2-hidden-pod")
    lab.pods("by-pod", 11, 12, port=80)
    lab.pods("by-node", 21, 22, port=80)
    node_port = lab.ports("by-node")[0]["nodePort"]
    lab.start()
    expected = {
        "balancers": [
            (f"default/{name}", "application", {80: [f"/* -> default/{name}-{name}:80", "404"]}, OPEN)
            for name in ("by-node", "by-pod")
        ],
        "target groups": [
            ("default/by-node-by-node:80", [f"{lab.instance}:{node_port}"]),
            ("default/by-pod-by-pod:80", ["10.240.0.11:80", "10.240.0.12:80"]),
        ],
        "security groups": ["k8s-default-bynode", "k8s-default-bypod", "k8s-traffic-shop"],
        "nodes admit": [f"tcp 80-{node_port} k8s-traffic-shop"],
    }
    becomes(lab.cloud.inventory, expected)
    second_pass_writes_nothing(lab, stacks=2)
    assert "UnhealthyPodBehindNodePort" not in lab.log()

    sick.add("10.240.0.22")
    message = lab.cluster.warning("by-node", "UnhealthyPodBehindNodePort")
    assert "default/by-node-22 at 10.240.0.22:80 fails its health check: GET / answered 403" in message
    assert "by-node-21" not in message
    leaves_nothing(lab)


def test_killed_at_every_call(lab):
    """Each life ends at its first write, or at the first read that no earlier life has ended at. The server has then
    done its part, and narthex-aws has not heard so."""
    fatal = set()

    def kill(call, answer):
        if lab.process.poll() is None and (call.is_write or call not in fatal):
            fatal.add(call)
            lab.process.kill()
            lab.process.wait()
        return answer

    def live_until(is_done):
        for _ in range(500):
            with lab.one_at_a_time:
                lab.start("--enable-leader-election=false")
            if eventually(lambda: "dead" if died_soon() else is_done()) is True:
                return lab.process.kill()
        raise AssertionError("it makes no progress")

    def died_soon():
        try:
            return lab.process.wait(2) == -9
        except subprocess.TimeoutExpired:
            return False

    groups_and_nlb(lab)
    lab.rewrite = kill
    live_until(lambda: lab.cloud.inventory() == GROUPS_AND_NLB and lab.cluster.address("Ingress", "second") is not None)
    assert len(lab.cluster.all("TargetGroupBinding")) == 5
    assert lab.writes().count("CreateLoadBalancer") == 3
    delete_all(lab)
    live_until(lambda: lab.cloud.inventory() == NOTHING and not left_in_cluster(lab))
    assert {"CreateRule", "DeleteTargetGroup", "RegisterTargets", "DescribeRules"} <= {call.action for call in fatal}
    print(f"killed at {len(fatal)} calls, of which {sum(call.is_write for call in fatal)} were writes")
