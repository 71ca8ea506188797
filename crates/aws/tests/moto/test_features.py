"""Each part of the scope is made, changed and removed."""

import socket
import time

from lab import becomes, eventually
from lab.cloud import pairs
from lab.cluster import certificate
from lab.tap import error

NLB = "service.beta.kubernetes.io/aws-load-balancer-"


def imported(lab, host):
    (folder := lab.folder / host).mkdir()
    chain, key = certificate(folder, host)
    return lab.cloud.acm.import_certificate(Certificate=chain, PrivateKey=key)["CertificateArn"]


def test_https_actions_conditions_and_attributes(lab):
    cloud, wildcard, other = lab.cloud, imported(lab, "*.example.com"), imported(lab, "other.example.org")
    lab.service("web", 11)
    lab.service("canary", 12)
    shares = [{"serviceName": "web", "servicePort": 80, "weight": 9}]
    shares += [{"serviceName": "canary", "servicePort": 80, "weight": 1}]
    settings = {
        "listen-ports": [{"HTTP": 80}, {"HTTPS": 443}],
        "ssl-redirect": "443",
        "inbound-cidrs": "192.0.2.0/24",
        "tags": "team=shop,gone=soon",
        "healthcheck-path": "/ready",
        "load-balancer-attributes": "idle_timeout.timeout_seconds=120",
        "target-group-attributes": "deregistration_delay.timeout_seconds=30",
        "actions.split": {"type": "forward", "forwardConfig": {"targetGroups": shares}},
        "actions.deny": {"type": "fixed-response", "fixedResponseConfig": {"statusCode": "403", "messageBody": "no"}},
        "conditions.deny": [
            {"field": "http-request-method", "httpRequestMethodConfig": {"values": ["POST"]}},
            {"field": "query-string", "queryStringConfig": {"values": [{"key": "a", "value": "b"}]}},
        ],
    }
    lab.ingress("shop", {"/admin": "@deny", "/": "@split"}, settings, host="shop.example.com")
    lab.start()
    deny = "shop.example.com POST /admin|/admin/* a=b -> 403"
    split = "shop.example.com /* -> default/shop-canary:80 x1, default/shop-web:80 x9"
    becomes(lambda: cloud.routes("default/shop", 443), [deny, split, "404"])
    lab.settle()
    assert cloud.routes("default/shop") == ["HTTP_301 HTTPS 443"]
    balancer, secure = cloud.balancer("default/shop"), cloud.listeners("default/shop")[443]
    assert [it["CertificateArn"] for it in secure["Certificates"]] == [wildcard]
    assert {zone["SubnetId"] for zone in balancer["AvailabilityZones"]} == set(cloud.private)
    assert cloud.admitted(*balancer["SecurityGroups"]) == ["tcp 443-443 192.0.2.0/24", "tcp 80-80 192.0.2.0/24"]
    attributes = cloud.elb.describe_load_balancer_attributes(LoadBalancerArn=balancer["LoadBalancerArn"])
    assert pairs(attributes["Attributes"])["idle_timeout.timeout_seconds"] == "120"
    group = cloud.target_group("default/shop-web:80")
    attributes = cloud.elb.describe_target_group_attributes(TargetGroupArn=group["TargetGroupArn"])
    assert pairs(attributes["Attributes"])["deregistration_delay.timeout_seconds"] == "30"
    assert group["HealthCheckPath"] == "/ready"

    settings |= {"certificate-arn": f"{wildcard},{other}", "inbound-cidrs": "198.51.100.0/24", "tags": "team=cart"}
    settings |= {"healthcheck-path": "/up", "listen-ports": [{"HTTPS": 443}]}
    lab.ingress("shop", {"/admin": "@deny", "/admin/login": "web", "/": "web"}, settings, host="shop.example.com")
    web = "shop.example.com {} -> default/shop-web:80".format
    becomes(lambda: cloud.routes("default/shop", 443), [web("/admin/login|/admin/login/*"), deny, web("/*"), "404"])
    lab.settle()
    assert list(cloud.listeners("default/shop")) == [443]
    assert cloud.admitted(*balancer["SecurityGroups"]) == ["tcp 443-443 198.51.100.0/24"]
    listed = cloud.elb.describe_listener_certificates(ListenerArn=secure["ListenerArn"])["Certificates"]
    assert other in [it["CertificateArn"] for it in listed]
    tags = cloud.tags(balancer["LoadBalancerArn"])
    assert (tags["team"], "gone" in tags) == ("cart", False)
    assert [(key, it["HealthCheckPath"]) for key, it in cloud.target_groups()] == [("default/shop-web:80", "/up")]


def test_without_acm_only_those_wait_whose_certificates_have_to_be_found(lab):
    arn, https = imported(lab, "*.example.com"), {"listen-ports": [{"HTTPS": 443}]}
    lab.interfere = lambda call: call.action == "ListCertificates" and (503, b"{}")
    lab.service("web", 11)
    lab.ingress("plain", {"/": "web"})
    lab.ingress("named", {"/": "web"}, {"certificate-arn": arn})
    lab.ingress("found", {"/": "web"}, https, host="shop.example.com")
    lab.start("--aws-max-retries=0")
    eventually(lambda: lab.cluster.address("Ingress", "plain") and lab.cluster.address("Ingress", "named"))
    assert "ACM" in lab.cluster.warning("found", "ProvisioningFailed")
    assert lab.plan("--aws-max-retries=0").returncode == 2

    lab.interfere = lambda call: None
    eventually(lambda: lab.cluster.address("Ingress", "found"))
    lab.ingress("found", {"/": "web"}, {"certificate-arn": arn}, host="shop.example.com")
    lab.settle()
    lab.stop()
    lab.calls.clear()
    assert lab.plan().returncode == 0
    assert "ListCertificates" not in [call.action for call in lab.calls]

    lab.ingress("named", {"/": "web"}, {"certificate-arn": arn + "0"})
    assert "ACM has no certificate" in lab.plan().stdout


def test_an_acm_that_never_answers_is_not_waited_for(lab):
    lab.service("web", 11)
    lab.ingress("named", {"/": "web"}, {"certificate-arn": imported(lab, "*.example.com")})
    with socket.create_server(("127.0.0.1", 0)) as silent:
        others = f"Elastic Load Balancing v2={lab.aws.url},EC2={lab.aws.url}"
        start = time.monotonic()
        plan = lab.plan(f"--aws-api-endpoints={others},ACM=http://127.0.0.1:{silent.getsockname()[1]}")
    assert "create listener HTTPS 443" in plan.stdout, plan
    assert 10 < time.monotonic() - start < 60


def test_tcp_udp_and_tls_on_the_nodes_that_are_ready_and_selected(lab):
    cloud, edge = lab.cloud, lab.node("edge", {"role": "edge"})
    late = lab.node("late", {"role": "edge"}, ready="False")
    ports = [{"name": "db", "port": 5432}, {"name": "dns", "port": 53, "protocol": "UDP"}, {"name": "tls", "port": 443}]
    own = {"ssl-cert": imported(lab, "db.example.com"), "ssl-ports": "443", "target-node-labels": "role=edge"}
    kind = {"type": "LoadBalancer", "loadBalancerClass": "service.k8s.aws/nlb"}
    annotations = {NLB + key: value for key, value in own.items()}
    lab.service("db", annotations=annotations, ports=ports, loadBalancerSourceRanges=["10.0.0.0/8"], **kind)
    lab.start()
    protocols = {53: "UDP", 443: "TLS", 5432: "TCP"}
    becomes(lambda: {port: it["Protocol"] for port, it in cloud.listeners("default/db").items()}, protocols)
    lab.settle()
    groups = {key: it["Protocol"] for key, it in cloud.target_groups()}
    assert groups == {"default/db:53": "UDP", "default/db:443": "TCP", "default/db:5432": "TCP"}
    admitted = [f"{what} 10.0.0.0/8" for what in ("tcp 443-443", "tcp 5432-5432", "udp 53-53")]
    assert cloud.admitted(*cloud.balancer("default/db")["SecurityGroups"]) == admitted
    arn, port = cloud.target_group("default/db:5432")["TargetGroupArn"], lab.ports("db")[0]["nodePort"]
    assert cloud.targets(arn) == [f"{edge}:{port}"]

    lab.cluster.patch("Node", "late/status", status={"conditions": [{"type": "Ready", "status": "True"}]})
    lab.cluster.delete("Node", "edge")
    becomes(lambda: cloud.targets(arn), [f"{late}:{port}"])


def test_class_parameters_win_over_annotations(lab):
    spec = {"scheme": "internet-facing", "group": {"name": "all"}, "inboundCIDRs": ["192.0.2.0/24"]}
    lab.cluster.apply("IngressClassParams", {"name": "public"}, spec=spec)
    parameters = {"apiGroup": "elbv2.k8s.aws", "kind": "IngressClassParams", "name": "public"}
    lab.cluster.patch("IngressClass", "alb", spec={"parameters": parameters})
    lab.service("web", 11)
    lab.ingress("shop", {"/": "web"}, {"scheme": "internal", "inbound-cidrs": "0.0.0.0/0"})
    lab.start()
    balancer = eventually(lambda: lab.cloud.balancer("all"))
    assert balancer["Scheme"] == "internet-facing"
    assert lab.cloud.admitted(*balancer["SecurityGroups"]) == ["tcp 80-80 192.0.2.0/24"]
    claims = lab.cluster.get("IngressClass", "alb")["metadata"]["annotations"]["narthex.io/claimed-by-aws"]
    assert claims == "alb,service.k8s.aws/nlb"


def bind(lab, name, **spec):
    made = lab.cloud.elb.create_target_group(Name=name, Protocol="HTTP", Port=80, VpcId=lab.cloud.vpc, TargetType="ip")
    arn = made["TargetGroups"][0]["TargetGroupArn"]
    spec = {"targetGroupARN": arn, "targetType": "ip", "serviceRef": {"name": "web", "port": 80}, **spec}
    lab.cluster.apply("TargetGroupBinding", {"name": name}, spec=spec)
    return arn


def test_a_binding_fills_a_group_that_is_not_ours_and_leaves_it_empty(lab):
    cloud = lab.cloud
    lab.service("web", 11, 12)
    opening = {"from": [{"ipBlock": {"cidr": "10.240.2.0/24"}}], "ports": [{"protocol": "TCP", "port": 8080}]}
    arn, shared = (
        bind(lab, "theirs", networking={"ingress": [opening]}),
        bind(lab, "shared", multiClusterTargetGroup=True),
    )
    cloud.elb.register_targets(TargetGroupArn=shared, Targets=[{"Id": "10.240.9.9", "Port": 80}])
    bind(lab, "typo", networking={"ingress": [{"from": [{"ipBlock": {"cidr": "10.240.2/24"}}]}]})
    lab.start()
    becomes(lambda: cloud.targets(arn), ["10.240.0.11:8080", "10.240.0.12:8080"])
    becomes(lambda: cloud.admitted(cloud.nodes_group), ["tcp 8080-8080 10.240.2.0/24"])
    assert "10.240.2/24" in lab.cluster.warning("typo", "ProvisioningFailed")
    lab.interfere = lambda call: call.action == "RegisterTargets" and error(400, "TooManyTargets", "full")
    lab.pods("web", 12, 13)
    becomes(lambda: cloud.targets(arn), ["10.240.0.12:8080"])
    lab.interfere = lambda call: None
    becomes(lambda: cloud.targets(arn), ["10.240.0.12:8080", "10.240.0.13:8080"])
    assert "spec.multiClusterTargetGroup" in lab.cluster.warning("shared", "UnsupportedBackend")

    for name in ("theirs", "shared", "typo"):
        lab.cluster.delete("TargetGroupBinding", name)
    becomes(lambda: lab.cluster.all("TargetGroupBinding"), [])
    becomes(lambda: cloud.admitted(cloud.nodes_group), [])
    assert (cloud.targets(arn), cloud.targets(shared)) == ([], ["10.240.9.9:80"])


def test_a_new_pod_gets_a_gate_that_opens_once_aws_calls_it_healthy(lab):
    cluster = lab.cluster
    failing = (
        b"<State>unhealthy</State><Reason>Target.ResponseCodeMismatch</Reason>"
        b"<Description>Health checks failed with these codes: [403]</Description>"
    )
    # In moto every target is healthy at once.
    lab.rewrite = lambda _, answer: (answer[0], answer[1].replace(b"<State>healthy</State>", failing))
    lab.service("web")
    lab.ingress("shop", {"/": "web"})
    lab.route_webhooks()
    cluster.patch("Namespace", "default", metadata={"labels": {"elbv2.k8s.aws/pod-readiness-gate-inject": "enabled"}})
    lab.start("--webhook-name=narthex-aws")
    (binding,) = eventually(lambda: cluster.all("TargetGroupBinding"))
    gate = "target-health.elbv2.k8s.aws/" + binding["metadata"]["name"]

    def gates_of_new_pod():
        cluster.call("DELETE", "/api/v1/namespaces/default/pods/web-11")
        spec = {"containers": [{"name": "web", "image": "web"}]}
        return cluster.apply("Pod", {"name": "web-11", "labels": {"app": "web"}}, spec=spec)["spec"]["readinessGates"]

    def condition():
        (own,) = [it for it in cluster.get("Pod", "web-11")["status"]["conditions"] if it["type"] == gate]
        return own["status"], own.get("reason")

    becomes(gates_of_new_pod, [{"conditionType": gate}])
    cluster.patch("Pod", "web-11/status", status={"conditions": [{"type": "ContainersReady", "status": "True"}]})
    lab.pods("web", 11, ready=False)
    becomes(condition, ("False", "Target.ResponseCodeMismatch"))
    message = cluster.warning("shop", "TargetUnhealthy")
    assert "default/web-11 at 10.240.0.11:8080" in message and "[403]" in message
    lab.rewrite = lambda _, answer: answer
    becomes(condition, ("True", None))
    name = binding["metadata"]["name"]
    becomes(lambda: lab.metrics()[f'awslbc_readiness_gate_ready_seconds_count{{name="{name}",namespace="default"}}'], 1)


def test_only_the_holder_of_the_lease_writes(lab):
    lease = {"name": "aws-load-balancer-controller-leader"}
    lab.cluster.apply("Lease", lease, spec={"holderIdentity": "the old controller", "leaseDurationSeconds": 3600})
    lab.service("web", 11)
    lab.ingress("shop", {"/": "web"})
    lab.start()
    eventually(lambda: sum("/leases" in call.action for call in lab.calls) > 1)
    assert lab.writes() == []
    lab.cluster.patch("Lease", lease["name"], spec={"holderIdentity": ""})
    eventually(lambda: lab.cluster.address("Ingress", "shop"))
    lab.stop()
    assert lab.cluster.get("Lease", lease["name"])["spec"]["holderIdentity"] == ""
