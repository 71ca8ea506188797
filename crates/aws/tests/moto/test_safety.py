"""Nothing is lost: not to a takeover, a changed setting, a failed read or a broken neighbour."""

import json

from lab import becomes, eventually
from lab.cloud import CLUSTER_TAG, NOTHING, tags
from lab.tap import error

APPROVAL = "narthex.io/may-delete"


def deletions(lab):
    return [action for action in lab.writes() if action.startswith(("Delete", "DELETE", "Deregister", "Revoke"))]


def installed_by_the_aws_controller(lab, cluster="shop"):
    """With the calls that its source makes. The hashes in the names are not the right ones, as only tags count."""
    cloud, elb, shared = lab.cloud, lab.cloud.elb, "elbv2.k8s.aws/targetGroupBinding=shared"

    def own(resource):
        return {CLUSTER_TAG: cluster, "ingress.k8s.aws/stack": "default/shop", "ingress.k8s.aws/resource": resource}

    def admit(group, port, **source):
        rule = {"IpProtocol": "tcp", "FromPort": port, "ToPort": port, **source}
        cloud.ec2.authorize_security_group_ingress(GroupId=group, IpPermissions=[rule])

    front = cloud.security_group("k8s-default-shop-0123456789", own("ManagedLBSecurityGroup"))
    back = cloud.security_group(
        "k8s-traffic-shop-0123456789", {CLUSTER_TAG: cluster, "elbv2.k8s.aws/resource": "backend-sg"}
    )
    admit(front, 80, IpRanges=[{"CidrIp": "0.0.0.0/0"}])
    admit(cloud.nodes_group, 8080, UserIdGroupPairs=[{"GroupId": back, "Description": shared}])
    admit(cloud.nodes_group, 22, IpRanges=[{"CidrIp": "192.0.2.0/24", "Description": "by hand"}])
    group = elb.create_target_group(
        Name="k8s-default-web-0123456789",
        Protocol="HTTP",
        ProtocolVersion="HTTP1",
        Port=8080,
        VpcId=cloud.vpc,
        TargetType="ip",
        HealthCheckPort="traffic-port",
        HealthCheckProtocol="HTTP",
        HealthCheckPath="/",
        Matcher={"HttpCode": "200"},
        HealthCheckIntervalSeconds=15,
        HealthCheckTimeoutSeconds=5,
        HealthyThresholdCount=2,
        UnhealthyThresholdCount=2,
        Tags=tags(own("default/shop-web:80")),
    )["TargetGroups"][0]["TargetGroupArn"]
    elb.register_targets(TargetGroupArn=group, Targets=[{"Id": "10.240.0.11", "Port": 8080}])
    where = {"Subnets": cloud.private, "SecurityGroups": [front, back], "Scheme": "internal"}
    made = elb.create_load_balancer(Name="k8s-default-shop-0123456789", Tags=tags(own("LoadBalancer")), **where)
    (balancer,) = made["LoadBalancers"]
    missing = {"Type": "fixed-response", "FixedResponseConfig": {"StatusCode": "404", "ContentType": "text/plain"}}
    listener = elb.create_listener(
        LoadBalancerArn=balancer["LoadBalancerArn"],
        Protocol="HTTP",
        Port=80,
        DefaultActions=[missing],
        Tags=tags(own("80")),
    )["Listeners"][0]["ListenerArn"]
    elb.create_rule(
        ListenerArn=listener,
        Priority=1,
        Conditions=[{"Field": "path-pattern", "PathPatternConfig": {"Values": ["/cart", "/cart/*"]}}],
        Actions=[{"Type": "forward", "Order": 1, "ForwardConfig": {"TargetGroups": [{"TargetGroupArn": group}]}}],
        Tags=tags(own("80:1")),
    )
    return balancer, group, back


def test_taking_over_changes_nothing(lab):
    balancer, group, back = installed_by_the_aws_controller(lab)
    lab.service("web", 11)
    lab.ingress("shop", {"/cart": "web"})
    lab.cluster.patch("Ingress", "shop", metadata={"finalizers": ["ingress.k8s.aws/resources"]})
    lab.cluster.patch(
        "Ingress", "shop/status", status={"loadBalancer": {"ingress": [{"hostname": balancer["DNSName"]}]}}
    )
    labels = {"ingress.k8s.aws/stack-namespace": "default", "ingress.k8s.aws/stack-name": "shop"}
    metadata = {"name": "k8s-default-web-0123456789", "labels": labels, "finalizers": ["elbv2.k8s.aws/resources"]}
    opening = {"from": [{"securityGroup": {"groupID": back}}], "ports": [{"protocol": "TCP", "port": 8080}]}
    spec = {"targetGroupARN": group, "targetType": "ip", "serviceRef": {"name": "web", "port": 80}}
    lab.cluster.apply("TargetGroupBinding", metadata, spec=spec | {"networking": {"ingress": [opening]}})

    plan = lab.plan()
    assert (plan.returncode, plan.stdout.splitlines()[-1]) == (0, "No changes."), plan
    lab.calls.clear()
    lab.start("--sync-period=1s")
    eventually(lambda: [call.action for call in lab.calls].count("DescribeRules") > 2)
    assert lab.writes() == ["PATCH /apis/networking.k8s.io/v1/ingressclasses/alb"]

    lab.cluster.delete("Ingress", "shop")
    becomes(lab.cloud.inventory, NOTHING | {"nodes admit": ["tcp 22-22 192.0.2.0/24"]})


def test_what_is_another_clusters_or_has_lost_its_objects_stays(lab):
    installed_by_the_aws_controller(lab, cluster="other")
    before = lab.cloud.inventory()
    assert lab.plan().stdout.endswith("No changes.\n")
    as_theirs = lab.plan("--cluster-name=other").stdout
    assert "OrphanedResources" in as_theirs and "delete " not in as_theirs.replace("delete these yourself", "")

    lab.service("web", 11)
    lab.ingress("shop", {"/": "web"}, {"load-balancer-name": "k8s-default-shop-0123456789"})
    lab.start()
    assert "already, without the tags" in lab.cluster.warning("shop", "InvalidAnnotation")
    assert lab.cloud.inventory() == before


def test_a_load_balancer_goes_for_a_setting_only_with_approval(lab):
    lab.service("web", 11)
    lab.ingress("shop", {"/": "web"})
    lab.ingress("blog", {"/": "web"})
    lab.start()
    lab.settle()
    shop, blog = (lab.cluster.address("Ingress", name) for name in ("shop", "blog"))
    lab.ingress("shop", {"/": "web"}, {"scheme": "internet-facing"})
    lab.ingress("blog", {"/": "web"}, {"kubernetes.io/ingress.class": "nginx"}, ingressClassName=None)
    assert f"{APPROVAL}: {shop}" in lab.cluster.warning("shop", "ApprovalNeeded")
    assert f"{APPROVAL}: {blog}" in lab.cluster.warning("blog", "ApprovalNeeded")
    assert deletions(lab) == []

    for name, address in (("shop", shop), ("blog", blog)):
        lab.cluster.patch("Ingress", name, metadata={"annotations": {APPROVAL: address}})
    becomes(lambda: [it["Scheme"] for it in lab.cloud.balancers()], ["internet-facing"])
    lab.settle()
    assert lab.cloud.routes("default/shop") == ["/* -> default/shop-web:80", "404"]
    assert lab.cluster.address("Ingress", "shop") == lab.cloud.balancer("default/shop")["DNSName"]
    assert lab.cluster.address("Ingress", "blog") is None
    assert "finalizers" not in lab.cluster.get("Ingress", "blog")["metadata"]


def test_a_failed_read_or_a_missing_class_changes_nothing(lab):
    lab.service("web", 11)
    lab.ingress("shop", {"/": "web"})
    lab.start()
    lab.settle()
    lab.stop()
    reads = {call.action for call in lab.calls if not call.is_write and "/leases" not in call.action}
    denied = error(403, "AccessDenied", "no")
    for read in sorted(read for read in reads if read.startswith("Describe")):
        lab.calls.clear()
        lab.interfere = lambda call, read=read: call.action == read and denied
        lab.start("--sync-period=1s")
        eventually(lambda read=read: [call.action for call in lab.calls].count(read) > 1)
        lab.stop()
        assert lab.writes() == [], read

    for kind in ("services", "endpointslices", "ingresses", "ingressclasses", "targetgroupbindings", "nodes"):
        lab.calls.clear()
        lab.interfere = lambda call, kind=kind: call.action.endswith("/" + kind) and (500, b"{}")
        lab.start()
        eventually(lambda kind=kind: sum(call.action.endswith("/" + kind) for call in lab.calls) > 1)
        lab.stop()
        assert [call for call in lab.calls if not call.action.startswith("GET")] == [], kind

    lab.interfere = lambda call: None
    lab.cluster.delete("IngressClass", "alb")
    lab.start()
    lab.cluster.warning("shop", "IngressClassNotFound")
    assert lab.writes() == []


def test_a_broken_member_keeps_its_rules_and_holds_up_nobody(lab):
    site, route = {"group.name": "site"}, "/{0}|/{0}/* -> default/{1}-web:80".format
    lab.service("web", 11)
    for name in "abc":
        lab.ingress(name, {f"/{name}": "web"}, site)
    lab.start()
    lab.settle()

    rejection = error(400, "ValidationError", "AWS dislikes this path")
    lab.interfere = lambda call: call.action == "CreateRule" and "%2Fdisliked" in call.body and rejection
    oidc = {"issuer": "https://id.example.com", "secretName": "client"}
    lab.ingress("a", {"/private": "web"}, site | {"auth-type": "oidc", "auth-idp-oidc": json.dumps(oidc)})
    lab.ingress("b", {"/disliked": "web"}, site)
    lab.ingress("c", {"/new": "web"}, site)
    becomes(lambda: lab.cloud.routes("site"), [route("a", "a"), route("b", "b"), route("new", "c"), "404"])
    assert "auth-idp-oidc" in lab.cluster.warning("a", "InvalidAnnotation")
    assert "AWS dislikes this path" in lab.cluster.warning("b", "ProvisioningFailed")

    lab.cluster.delete("Ingress", "a")
    lab.interfere = lambda call: None
    becomes(lambda: lab.cloud.routes("site"), [route("disliked", "b"), route("new", "c"), "404"])


def test_a_call_for_several_members_holds_only_the_one_at_fault(lab):
    def member(name, path, **more):
        own = {"listen-ports": [{"HTTP": 8000 + ord(name)}], "inbound-cidrs": "192.0.2.0/24"}
        lab.ingress(name, {path: "web"}, {"group.name": "site"} | own | more)

    lab.service("web", 11)
    for name in "ab":
        member(name, "/old")
    lab.start()
    lab.settle()
    rejection = (400, b"<Response><Errors><Error><Code>InvalidPrefixListID.NotFound</Code></Error></Errors></Response>")
    lab.interfere = lambda call: call.is_write and "pl-typo" in call.body and rejection
    member("a", "/new", **{"security-group-prefix-lists": "pl-typo"})
    member("b", "/new")
    becomes(lambda: lab.cloud.routes("site", 8098), ["/new|/new/* -> default/b-web:80", "404"])
    assert lab.cloud.routes("site", 8097) == ["/old|/old/* -> default/a-web:80", "404"]
    assert "InvalidPrefixListID.NotFound" in lab.cluster.warning("a", "ProvisioningFailed")


def test_a_held_members_clients_are_applied_unless_aws_rejects_them(lab):
    cloud, site = lab.cloud, {"group.name": "site"}
    held = site | {"healthcheck-interval-seconds": "often"}
    rejection = (400, b"<Response><Errors><Error><Code>InvalidPrefixListID.NotFound</Code></Error></Errors></Response>")
    lab.interfere = lambda call: call.action.startswith("Authorize") and "pl-typo" in call.body and rejection
    lab.service("web", 11)
    lab.ingress("a", {"/a": "web"}, held | {"security-group-prefix-lists": "pl-typo"})
    lab.ingress("b", {"/b": "web"}, site)
    lab.start()
    assert "port 80 would lack its inbound-cidrs" in lab.cluster.warning("b", "InvalidAnnotation")
    assert cloud.balancers() == []

    lab.ingress("a", {"/a": "web"}, held | {"inbound-cidrs": "192.0.2.0/24"})
    becomes(lambda: cloud.routes("site"), ["/b|/b/* -> default/b-web:80", "404"])
    assert cloud.admitted(*cloud.balancer("site")["SecurityGroups"]) == ["tcp 80-80 192.0.2.0/24"]
    assert not [call for call in lab.calls if call.is_write and "0.0.0.0" in call.body]


def test_a_class_that_the_proxy_serves_is_left_to_it(lab):
    lab.service("web", 11)
    lab.ingress("shop", {"/": "web"}, {"narthex.io/address-of": "default/shop"})
    lab.ingress("blog", {"/": "web"})
    lab.start()
    assert "--leave-class=alb" in lab.cluster.warning("blog", "ClassConflict")
    assert lab.cloud.inventory() == NOTHING


def test_a_dualstack_group_keeps_its_ipv6_clients(lab):
    cloud, site = lab.cloud, {"group.name": "site"}
    office = {"listen-ports": [{"HTTP": 81}], "inbound-cidrs": "192.0.2.0/24,2001:db8::/32"}
    lab.service("web", 11)
    lab.ingress("a", {"/a": "web"}, site)
    lab.ingress("b", {"/b": "web"}, site)
    lab.ingress("c", {"/c": "web"}, site | office)
    lab.start()
    lab.settle()
    lab.stop()

    # This is how the AWS Load Balancer Controller leaves a group of which one member asks for dualstack.
    lab.ingress("a", {"/a": "web"}, site | {"ip-address-type": "dualstack"})
    cloud.elb.set_ip_address_type(LoadBalancerArn=cloud.balancer("site")["LoadBalancerArn"], IpAddressType="dualstack")
    (front,) = [it["GroupId"] for it in cloud.security_groups() if it["GroupName"].startswith("k8s-site")]
    for port, clients in ((80, "::/0"), (81, "2001:db8::/32")):
        rule = {"IpProtocol": "tcp", "FromPort": port, "ToPort": port, "Ipv6Ranges": [{"CidrIpv6": clients}]}
        cloud.ec2.authorize_security_group_ingress(GroupId=front, IpPermissions=[rule])
    plan = lab.plan()
    assert plan.stdout.endswith("No changes.\n"), plan.stdout

    lab.ingress("c", {"/c": "web"}, site | office | {"inbound-cidrs": "2001:db8:1::/48"})
    lab.start()
    becomes(lambda: cloud.admitted(front), ["tcp 80-80 0.0.0.0/0", "tcp 80-80 ::/0", "tcp 81-81 2001:db8:1::/48"])


def test_pods_on_nodes_of_unknown_state_stay_while_no_other_is_ready(lab):
    cloud, cluster = lab.cloud, lab.cluster

    def set_status(kind, name, **conditions):
        listed = [{"type": key, "status": status} for key, status in conditions.items()]
        cluster.patch(kind, f"{name}/status", status={"conditions": listed})

    lab.service("web", 11, 12)
    lab.ingress("shop", {"/": "web"})
    lab.start()
    lab.settle()
    arn = cloud.target_group("default/shop-web:80")["TargetGroupArn"]
    for name, containers in (("web-11", "True"), ("web-12", "False")):
        cluster.apply("Pod", {"name": name}, spec={"containers": [{"name": "web", "image": "web"}]})
        set_status("Pod", name, Ready="False", ContainersReady=containers)
    set_status("Node", "one", Ready="Unknown")
    lab.pods("web", 11, 12, ready=False, node="one")
    becomes(lambda: "10.240.0.12:8080" in cloud.targets(arn), False)
    assert cloud.targets(arn) == ["10.240.0.11:8080"]
    assert "deregister" in lab.plan("--feature-gates=EndpointsFailOpen=false").stdout

    set_status("Node", "one", Ready="False")
    becomes(lambda: cloud.targets(arn), [])
    set_status("Node", "one", Ready="Unknown")
    becomes(lambda: cloud.targets(arn), ["10.240.0.11:8080"])

    metadata = {"name": "more", "labels": {"kubernetes.io/service-name": "web"}}
    more = {"ports": [{"name": "", "port": 8080}], "endpoints": [{"addresses": ["10.240.0.13"]}]}
    cluster.apply("EndpointSlice", metadata, addressType="IPv4", **more)
    becomes(lambda: cloud.targets(arn), ["10.240.0.13:8080"])
