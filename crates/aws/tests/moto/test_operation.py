"""The plan, the webhooks, the metrics, and what a change costs."""

import re
from collections import Counter

from calls import by_action, count
from lab import becomes, eventually
from lab.tap import error

NLB = {"type": "LoadBalancer", "ports": [{"port": 80}]}


def test_the_plan_has_a_line_for_each_write_of_the_run(lab):
    def check(ready):
        plan, upkeep = lab.plan().stdout.split("For its own upkeep")
        lab.calls.clear()
        before = len(lab.log())
        lab.start()
        eventually(ready)
        lab.settle()
        lab.stop()
        planned = [line.split()[0] for line in plan.splitlines() if line.startswith("  ")]
        done = re.findall(r"done: (\w+)", lab.log()[before:])
        assert ("IngressClass alb" in upkeep) == any("/ingressclasses/" in it for it in lab.writes())
        assert Counter(planned) == Counter(done), plan

    lab.service("web", 11, 12)
    by_pod = {"service.beta.kubernetes.io/aws-load-balancer-nlb-target-type": "ip"}
    lab.service("edge", 13, annotations=by_pod, loadBalancerClass="service.k8s.aws/nlb", type="LoadBalancer")
    lab.ingress("shop", {"/": "web"})
    check(lambda: lab.cluster.address("Ingress", "shop"))
    gate = "target-health.elbv2.k8s.aws/gone"
    spec = {"containers": [{"name": "web", "image": "web"}], "readinessGates": [{"conditionType": gate}]}
    lab.cluster.apply("Pod", {"name": "web-11"}, spec=spec)
    lab.pods("web", 11, 14)
    lab.ingress("shop", {"/new": "web"}, {"tags": "team=shop"})
    check(lambda: lab.cluster.get("Pod", "web-11")["status"]["conditions"])


def test_the_webhook_gives_a_plain_service_the_class_and_never_blocks_one(lab):
    cluster = lab.cluster

    def class_of_new(**spec):
        cluster.call("DELETE", "/api/v1/namespaces/default/services/edge")
        eventually(lambda: all(it["metadata"]["name"] != "edge" for it in cluster.all("Service")))
        return cluster.apply("Service", {"name": "edge"}, spec=NLB | spec)["spec"].get("loadBalancerClass")

    cluster.install("aws.enableServiceMutatorWebhook=true")
    assert class_of_new() is None
    cluster.apply("Service", {"name": "older"}, spec=NLB)
    lab.route_webhooks()
    lab.start("--webhook-name=narthex-aws", "--enable-pod-readiness-gate-inject=false")
    becomes(class_of_new, "service.k8s.aws/nlb")
    eventually(lambda: cluster.address("Service", "edge"))
    assert class_of_new(loadBalancerClass="other.example.com/lb") == "other.example.com/lb"
    assert class_of_new(type="NodePort") is None
    assert "loadBalancerClass" not in cluster.patch("Service", "older", metadata={"labels": {"a": "b"}})["spec"]

    lab.service("web")
    lab.ingress("shop", {"/": "web"})
    eventually(lambda: cluster.address("Ingress", "shop"))
    labels = {f"elbv2.k8s.aws/{name}-inject": "enabled" for name in ("pod-readiness-gate", "quic-server-id")}
    cluster.patch("Namespace", "default", metadata={"labels": labels})
    quic = {"service.beta.kubernetes.io/aws-load-balancer-quic-enabled-containers": "web"}

    def new_pod():
        cluster.call("DELETE", "/api/v1/namespaces/default/pods/web")
        metadata = {"name": "web", "labels": {"app": "web"}, "annotations": quic}
        spec = cluster.apply("Pod", metadata, spec={"containers": [{"name": "web", "image": "web"}]})["spec"]
        return [it["name"] for it in spec["containers"][0]["env"]], spec.get("readinessGates")

    becomes(new_pod, (["AWS_LBC_QUIC_SERVER_ID"], None))


def test_metrics_count_calls_and_what_aws_answered(lab):
    elb = 'operation="CreateRule",service="Elastic Load Balancing v2"'
    answers = [error(403, "AccessDenied", "no"), error(400, "Throttling", "later")]
    lab.interfere = lambda call: call.action == "CreateRule" and answers and answers.pop()
    lab.service("web", 11)
    lab.ingress("shop", {"/": "web"})
    lab.start("--aws-vpc-cache-ttl=1m")
    lab.settle()
    metrics = lab.metrics()
    expected = {
        f'aws_api_calls_total{{error_code="",{elb},status_code="200"}}': 1,
        f'aws_api_requests_total{{error_code="Throttling",{elb},status_code="400"}}': 1,
        f'aws_api_call_permission_errors_total{{error_code="AccessDenied",{elb},status_code="403"}}': 1,
        f"aws_api_call_retries_sum{{{elb}}}": 1,
        f"aws_api_call_duration_seconds_count{{{elb}}}": 2,
        'awslbc_controller_reconcile_errors_total{controller="ingress",error_category="ProvisioningFailed"}': 1,
        'leader_election_master_status{name="aws-load-balancer-controller-leader"}': 1,
    }
    assert {name: metrics.get(name) for name in expected} == expected
    assert [name for name in metrics if name.startswith('aws_target_group_info{namespace="default",service="web"')]
    assert "the flag --aws-vpc-cache-ttl has no effect" in lab.log()


def test_a_changed_rule_costs_calls_only_for_its_own_load_balancer(lab):
    calls = [call for call in count(lab, 4, 0)["change"] if call.action != "DescribeTargetHealth"]
    assert [call.action for call in calls if call.is_write] == ["CreateRule", "DeleteRule"]
    assert len(calls) <= 12, by_action(calls)
    assert not [call for call in calls if re.search("shop[123]", call.body) or not re.search("Arn|GroupId", call.body)]
