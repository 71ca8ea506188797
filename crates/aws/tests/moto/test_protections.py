"""WAF, Shield, sign-in, dualstack and a frontend NLB."""

from urllib.parse import parse_qs

from lab import becomes, eventually

CERTIFICATE = {"certificate-arn": "arn:aws:iam::123456789012:server-certificate/own"}
PROVIDER = {
    "issuer": "https://id.example.com",
    "authorizationEndpoint": "https://id.example.com/authorize",
    "tokenEndpoint": "https://id.example.com/token",
    "userInfoEndpoint": "https://id.example.com/user",
    "secretName": "client",
}


def test_waf_and_shield_come_before_any_listener_and_go_when_told_to(lab):
    cloud = lab.cloud
    quiet = {"SampledRequestsEnabled": False, "CloudWatchMetricsEnabled": False, "MetricName": "m"}
    lab.service("web", 11)
    lab.ingress("shop", {"/": "web"}, {"wafv2-acl-name": "edge", "shield-advanced-protection": "true"})
    lab.start()
    assert 'no web ACL "edge"' in lab.cluster.warning("shop", "AwsResourceNotFound")
    assert cloud.balancers() == []

    cloud.waf.create_web_acl(Name="edge", Scope="REGIONAL", DefaultAction={"Allow": {}}, VisibilityConfig=quiet)
    eventually(lambda: lab.cluster.address("Ingress", "shop"))
    lab.settle()
    arn, writes = cloud.balancer("default/shop")["LoadBalancerArn"], lab.writes()
    assert max(writes.index("AssociateWebACL"), writes.index("CreateProtection")) < writes.index("CreateListener")

    def protections():
        acl = cloud.waf.get_web_acl_for_resource(ResourceArn=arn).get("WebACL")
        return acl and acl["Name"], [it["ResourceArn"] for it in cloud.shield.list_protections()["Protections"]]

    assert protections() == ("edge", [arn])
    lab.ingress("shop", {"/other": "web"})
    lab.settle()
    assert protections() == ("edge", [arn])
    lab.ingress("shop", {"/": "web"}, {"wafv2-acl-arn": "none", "shield-advanced-protection": "false"})
    becomes(protections, (None, []))


def test_sign_in_follows_its_secret_which_is_shown_nowhere(lab):
    def secrets_sent():
        sent = [parse_qs(call.body).get("Actions.member.1.AuthenticateOidcConfig.ClientSecret") for call in lab.calls]
        return [it[0] for it in sent if it]

    pool = {"userPoolARN": "arn:aws:cognito-idp:eu-west-1:1:userpool/a", "userPoolClientID": "c", "userPoolDomain": "d"}
    site = CERTIFICATE | {"group.name": "site"}
    lab.service("web", 11)
    lab.secret("client", {"clientID": b"shop\n", "clientSecret": b"first-secret\n"})
    lab.ingress("a", {"/a": "web"}, site | {"auth-type": "oidc", "auth-idp-oidc": PROVIDER})
    lab.ingress("b", {"/b": "web"}, site | {"auth-type": "cognito", "auth-idp-cognito": pool})
    lab.start("--log-level=debug")
    assert "aws.secretNamespaces" in lab.cluster.warning("a", "ProvisioningFailed")
    lab.cluster.install("aws.secretNamespaces={default}")
    routes = ["/a|/a/* -> authenticate-oidc, then default/a-web:80"]
    routes += ["/b|/b/* -> authenticate-cognito, then default/b-web:80", "404"]
    becomes(lambda: lab.cloud.routes("site", 443), routes)
    lab.settle()

    lab.secret("client", {"clientID": b"shop", "clientSecret": b"second-secret"})
    plan = lab.plan().stdout
    lab.settle()
    assert secrets_sent() == ["first-secret", "second-secret"]
    assert not [text for text in (plan, lab.log()) if "first-secret" in text or "second-secret" in text]

    lab.cluster.delete("Secret", "client")
    lab.ingress("a", {"/open": "web"}, site | {"auth-type": "oidc", "auth-idp-oidc": PROVIDER})
    lab.cluster.warning("a", "SecretNotFound")
    assert lab.cloud.routes("site", 443) == routes
    assert "lacks the label" not in lab.plan().stdout
    lab.secret("client", {"clientID": b"shop", "clientSecret": b"third"})
    assert "lacks the label" in lab.plan("--required-secrets-label=for=aws").stdout


def test_a_frontend_nlb_comes_and_goes(lab):
    cloud = lab.cloud

    def addresses():
        entries = lab.cluster.get("Ingress", "shop")["status"]["loadBalancer"]["ingress"]
        return [it["hostname"] for it in entries]

    lab.service("web", 11)
    lab.ingress("shop", {"/": "web"}, {"enable-frontend-nlb": "true", "frontend-nlb-listener-port-mapping": "8000=80"})
    lab.start()
    lab.settle()
    alb, nlb = sorted(cloud.balancers(), key=lambda it: it["Type"])
    assert nlb["LoadBalancerName"] == alb["LoadBalancerName"][:28] + "-nlb"
    assert addresses() == [alb["DNSName"], nlb["DNSName"]]
    group = cloud.target_group("FrontendNlb-tg-TCP-8000")
    assert (group["TargetType"], cloud.targets(group["TargetGroupArn"])) == ("alb", [f"{alb['LoadBalancerArn']}:80"])

    lab.ingress("shop", {"/": "web"})
    becomes(addresses, [alb["DNSName"]])
    assert [key for key, _ in cloud.target_groups()] == ["default/shop-web:80"] and len(cloud.balancers()) == 1
