"""A VPC in moto, and what boto3 finds there."""

import urllib.request

import boto3

MOTO_PORT = 5000
REGION = "eu-west-1"
CLUSTER_TAG = "elbv2.k8s.aws/cluster"


def reset():
    return urllib.request.urlopen(f"http://127.0.0.1:{MOTO_PORT}/moto-api/reset", b"").status == 200


def tags(pairs):
    return [{"Key": key, "Value": value} for key, value in pairs.items()]


def pairs(entries):
    return {entry["Key"]: entry["Value"] for entry in entries}


class Cloud:
    def __init__(self):
        options = {"region_name": REGION, "endpoint_url": f"http://127.0.0.1:{MOTO_PORT}"}
        self.ec2, self.elb, self.acm = (boto3.client(name, **options) for name in ("ec2", "elbv2", "acm"))
        self.waf, self.route53 = (boto3.client(name, **options) for name in ("wafv2", "route53"))
        self.shield = boto3.client("shield", **options | {"region_name": "us-east-1"})
        self.vpc = self.ec2.create_vpc(CidrBlock="10.240.0.0/16")["Vpc"]["VpcId"]
        self.private = [self.subnet(at, zone, "internal-elb") for at, zone in enumerate("ab")]
        self.public = [self.subnet(at + 2, zone, "elb") for at, zone in enumerate("ab")]
        self.nodes_group = self.security_group("nodes", {"kubernetes.io/cluster/shop": "owned"})
        self.pods = set()

    def subnet(self, number, zone, role):
        made = self.ec2.create_subnet(VpcId=self.vpc, CidrBlock=f"10.240.{number}.0/24", AvailabilityZone=REGION + zone)
        self.ec2.create_tags(Resources=[made["Subnet"]["SubnetId"]], Tags=tags({f"kubernetes.io/role/{role}": "1"}))
        return made["Subnet"]["SubnetId"]

    def security_group(self, name, own):
        made = self.ec2.create_security_group(VpcId=self.vpc, GroupName=name, Description=name)["GroupId"]
        self.ec2.create_tags(Resources=[made], Tags=tags(own))
        return made

    def instance(self):
        where = {"SubnetId": self.private[1], "SecurityGroupIds": [self.nodes_group]}
        return self.ec2.run_instances(ImageId="ami-1", MinCount=1, MaxCount=1, **where)["Instances"][0]["InstanceId"]

    def pod(self, address):
        if address not in self.pods:
            self.pods.add(address)
            self.ec2.create_network_interface(
                SubnetId=self.private[0], PrivateIpAddress=address, Groups=[self.nodes_group]
            )

    def tags(self, arn):
        return pairs(self.elb.describe_tags(ResourceArns=[arn])["TagDescriptions"][0]["Tags"])

    def balancers(self):
        return self.elb.describe_load_balancers()["LoadBalancers"]

    def balancer(self, stack):
        (only,) = [it for it in self.balancers() if stack in self.tags(it["LoadBalancerArn"]).values()]
        return only

    def listeners(self, stack):
        found = self.elb.describe_listeners(LoadBalancerArn=self.balancer(stack)["LoadBalancerArn"])["Listeners"]
        assert len({it["Port"] for it in found}) == len(found)
        return {it["Port"]: it for it in found}

    def target_groups(self):
        """By the tag that says which of its stack's resources each is."""
        return [(self.resource(it["TargetGroupArn"]), it) for it in self.elb.describe_target_groups()["TargetGroups"]]

    def target_group(self, key):
        (only,) = [group for own, group in self.target_groups() if own == key]
        return only

    def resource(self, arn):
        return next((value for key, value in self.tags(arn).items() if key.endswith("/resource")), arn)

    def targets(self, arn):
        found = self.elb.describe_target_health(TargetGroupArn=arn)["TargetHealthDescriptions"]
        return sorted(f"{it['Target']['Id']}:{it['Target']['Port']}" for it in found)

    def routes(self, stack, port=80):
        """Each rule as a line, in the order in which they are tried, and then the default."""
        listener = self.listeners(stack)[port]
        rules = self.elb.describe_rules(ListenerArn=listener["ListenerArn"]).get("Rules", [])
        rules = sorted((it for it in rules if not it["IsDefault"]), key=lambda it: int(it["Priority"]))
        lines = [f"{conditions(rule)} -> {self.actions(rule['Actions'])}" for rule in rules]
        return [*lines, self.actions(listener["DefaultActions"])]

    def actions(self, actions):
        *guards, last = actions
        return ", then ".join([*(it["Type"] for it in guards), self.action(last)])

    def action(self, action):
        if action["Type"] == "fixed-response":
            return action["FixedResponseConfig"]["StatusCode"]
        if action["Type"] == "redirect":
            return "{StatusCode} {Protocol} {Port}".format(**action["RedirectConfig"])
        shares = action["ForwardConfig"]["TargetGroups"]
        weighted = [f"{self.resource(it['TargetGroupArn'])} x{it.get('Weight')}" for it in shares]
        return ", ".join(sorted(weighted)) if len(shares) > 1 else self.resource(shares[0]["TargetGroupArn"])

    def security_groups(self):
        return self.ec2.describe_security_groups(Filters=[{"Name": "vpc-id", "Values": [self.vpc]}])["SecurityGroups"]

    def admitted(self, *ids):
        """A group that is a source is shown by its name, without the hash."""
        groups = {group["GroupId"]: group for group in self.security_groups()}
        lines = []
        for rule in (rule for id in ids for rule in groups[id]["IpPermissions"]):
            sources = [it["CidrIp"] for it in rule["IpRanges"]]
            sources += [it["CidrIpv6"] for it in rule["Ipv6Ranges"]]
            sources += [groups[it["GroupId"]]["GroupName"][:-11] for it in rule["UserIdGroupPairs"]]
            lines += [f"{rule['IpProtocol']} {rule['FromPort']}-{rule['ToPort']} {source}" for source in sources]
        return sorted(lines)

    def inventory(self):
        """All that narthex-aws can make, without what differs from run to run."""
        stacks = []
        for balancer in self.balancers():
            own = self.tags(balancer["LoadBalancerArn"])
            stack = own.get("ingress.k8s.aws/stack") or own["service.k8s.aws/stack"]
            routes = {port: self.routes(stack, port) for port in self.listeners(stack)}
            stacks.append((stack, balancer["Type"], routes, self.admitted(*balancer["SecurityGroups"])))
        made = [group for group in self.security_groups() if group["GroupName"] not in ("default", "nodes")]
        return {
            "balancers": sorted(stacks),
            "target groups": sorted((key, self.targets(it["TargetGroupArn"])) for key, it in self.target_groups()),
            "security groups": sorted(group["GroupName"][:-11] for group in made),
            "nodes admit": self.admitted(self.nodes_group),
        }


def conditions(rule):
    def values(condition):
        (config,) = [value for key, value in condition.items() if key.endswith("Config")]
        return "|".join(sorted(it if isinstance(it, str) else "{Key}={Value}".format(**it) for it in config["Values"]))

    return " ".join(values(it) for it in sorted(rule["Conditions"], key=lambda it: it["Field"]))


NOTHING = {"balancers": [], "target groups": [], "security groups": [], "nodes admit": []}
