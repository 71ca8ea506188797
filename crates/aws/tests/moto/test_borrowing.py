"""An ALB that is somebody else's, and certificates that are made in ACM."""

from lab import becomes, eventually
from lab.cloud import NOTHING, pairs, tags
from lab.cluster import certificate

LENT = {"narthex.io/cluster/shop": "default/other default/shop"}
IMPORTS = {"narthex.io/import-certificates": "true"}


def answering(status):
    config = {"StatusCode": status, "ContentType": "text/plain"}
    return [{"Type": "fixed-response", "FixedResponseConfig": config}]


def test_a_borrowed_alb_gets_rules_and_loses_only_those(lab):
    cloud, elb = lab.cloud, lab.cloud.elb
    group = cloud.security_group("terraform-0123456789", {"by": "terraform"})
    made = elb.create_load_balancer(
        Name="theirs", Subnets=cloud.private, SecurityGroups=[group], Tags=tags({"a": "it"})
    )
    arn = made["LoadBalancers"][0]["LoadBalancerArn"]
    made = elb.create_listener(LoadBalancerArn=arn, Protocol="HTTP", Port=80, DefaultActions=answering("418"))
    listener = made["Listeners"][0]["ListenerArn"]
    for priority in (10, 20_001, 45_000):
        path = [{"Field": "path-pattern", "PathPatternConfig": {"Values": [f"/{priority}"]}}]
        elb.create_rule(ListenerArn=listener, Priority=priority, Conditions=path, Actions=answering("200"))
    theirs = cloud.routes("it")

    lab.service("web", 11)
    lab.ingress("shop", {"/a": "web"}, {"narthex.io/load-balancer": "theirs"})
    lab.start()
    assert "the tag narthex.io/cluster/shop" in lab.cluster.warning("shop", "AwsResourceNotFound")
    for lent in (arn, listener):
        elb.add_tags(ResourceArns=[lent], Tags=tags(LENT))
    own = "/{0}|/{0}/* -> default/shop-web:80".format
    becomes(lambda: cloud.routes("it"), [*theirs[:2], own("a"), *theirs[2:]])
    becomes(lambda: lab.cluster.address("Ingress", "shop"), cloud.balancer("it")["DNSName"])
    becomes(lambda: cloud.admitted(cloud.nodes_group), ["tcp 8080-8080 terraform"])
    lab.ingress("shop", {"/a": "web", "/longer": "web"}, {"narthex.io/load-balancer": arn})
    becomes(lambda: cloud.routes("it"), [*theirs[:2], own("longer"), own("a"), *theirs[2:]])

    lab.cluster.delete("Ingress", "shop")
    becomes(lambda: lab.cluster.all("Ingress") + cloud.target_groups() + cloud.admitted(cloud.nodes_group), [])
    assert cloud.routes("it") == theirs
    assert not [it for it in lab.writes() if "Listener" in it or "LoadBalancer" in it or "Tags" in it]


def test_a_secret_is_imported_renewed_under_its_arn_and_deleted_last(lab, tmp_path_factory):
    cloud = lab.cloud

    def put_secret(key="rsa:2048"):
        chain, private = certificate(tmp_path_factory.mktemp("secret"), "shop.example.com", key)
        lab.secret("shop", {"tls.crt": b"# ours\r\n" + chain.replace(b"\n", b"\r\n"), "tls.key": private})
        return chain.decode().strip()

    def served():
        (own,) = cloud.listeners("default/shop")[443]["Certificates"]
        return own["CertificateArn"], cloud.acm.get_certificate(**own)["Certificate"].strip()

    def imported():
        kinds = {"keyTypes": ["RSA_2048", "RSA_3072"]}
        return cloud.acm.list_certificates(Includes=kinds)["CertificateSummaryList"]

    lab.cluster.install("aws.secretNamespaces={*}")
    lab.service("web", 11)
    lab.secret("shop", {"tls.crt": b"", "tls.key": b""})
    lab.ingress("shop", {"/": "web"}, IMPORTS, tls=[{"secretName": "shop"}])
    lab.ingress("thief", {"/": "web"}, {"listen-ports": [{"HTTPS": 443}]}, host="shop.example.com")
    lab.start()
    assert "has no certificate" in lab.cluster.warning("shop", "CertificateUnusable")
    first = put_secret()
    becomes(lambda: served()[1], first)
    arn = served()[0]
    assert "no issued certificate for shop.example.com" in lab.plan().stdout
    lab.cluster.delete("Ingress", "thief")

    lab.settle()
    lab.stop()
    second = put_secret()
    own = cloud.acm.list_tags_for_certificate(CertificateArn=arn)["Tags"]

    def keep_tags(call, answer):
        """ACM keeps the tags of a certificate that is imported again, and moto does not."""
        if call.action == "ImportCertificate" and arn in call.body:
            cloud.acm.add_tags_to_certificate(CertificateArn=arn, Tags=own)
        return answer

    lab.rewrite = keep_tags
    lab.ingress("shop", {"/": "web"}, IMPORTS | {"healthcheck-interval-seconds": "often"}, tls=[{"secretName": "shop"}])
    lab.start()
    becomes(served, (arn, second))
    lab.settle()
    assert len(imported()) == 1 and "PRIVATE KEY" not in lab.log()

    lab.ingress("shop", {"/": "web"}, IMPORTS, tls=[{"secretName": "shop"}])
    third = put_secret("rsa:3072")
    becomes(lambda: served()[1], third)
    becomes(lambda: [it["CertificateArn"] == arn for it in imported()], [False])
    lab.stop()
    lab.cluster.delete("Ingress", "shop")
    lab.start()
    becomes(lambda: (lab.cluster.all("Ingress"), imported(), cloud.inventory()), ([], [], NOTHING))


def test_a_certificate_is_requested_once_and_proved_in_route_53(lab):
    cloud, gate = lab.cloud, "--feature-gates=EnableCertificateManagement=true"
    lab.service("web", 11)
    lab.ingress("shop", {"/": "web"}, {"create-acm-cert": "true"}, host="shop.example.com")
    assert "create listener HTTPS 443" in lab.plan(gate).stdout
    zone = cloud.route53.create_hosted_zone(Name="example.com.", CallerReference="1")["HostedZone"]["Id"]
    lab.start(gate)

    def proofs():
        records = cloud.route53.list_resource_record_sets(HostedZoneId=zone)["ResourceRecordSets"]
        return [it["Name"] for it in records if it["Type"] == "CNAME"]

    assert eventually(proofs)[0].endswith(".shop.example.com.") and cloud.balancers() == []
    # In moto a certificate is issued only after a minute.
    lab.rewrite = lambda _, answer: (answer[0], answer[1].replace(b"PENDING_VALIDATION", b"ISSUED"))
    (own,) = eventually(lambda: cloud.listeners("default/shop")[443]["Certificates"])
    key = pairs(cloud.acm.list_tags_for_certificate(**own)["Tags"])["ingress.k8s.aws/resource"]
    assert key.startswith("amazon_issued/shop.example.com-") and lab.writes().count("RequestCertificate") == 1
