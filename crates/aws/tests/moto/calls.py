"""Counts the calls to AWS for a start, for one changed rule, and for a time in which nothing changes."""

import time
from collections import Counter

from lab import eventually

# moto has no quota on calls, and AWS's would only make this take longer.
UNLIMITED = "--aws-api-throttle=Elastic Load Balancing v2:.*=1000:1000,EC2:.*=1000:1000"
USUAL = ("--targetgroupbinding-requeue-duration=15s", "--secret-check-period=1m")


def count(lab, balancers, idle_seconds):
    """Each load balancer has one rule and one pod. The start is of a process that finds them all made."""

    def calls_until(is_done):
        eventually(is_done, 60 + 10 * balancers)
        made, lab.calls = lab.calls, []
        return [call for call in made if "/" not in call.action]

    def passes(controller):
        return lab.metrics()[f'controller_runtime_reconcile_total{{controller="{controller}",result="success"}}']

    def has_rested():
        before = passes("ingress")
        time.sleep(3)
        return passes("ingress") == before >= balancers and passes("targetGroupBinding") >= balancers

    # moto's quota is 20 load balancers. A role that may not read quotas leaves them unchecked.
    lab.interfere = lambda call: call.action == "DescribeAccountLimits" and (403, b"")
    lab.service("web", 11)
    for number in range(balancers):
        lab.ingress(f"shop-{number}", {"/old": "web"})
    lab.start(UNLIMITED, *USUAL)
    calls_until(has_rested)
    lab.stop()
    calls_until(lambda: True)

    lab.start(UNLIMITED, *USUAL)
    start = calls_until(has_rested)
    lab.ingress("shop-0", {"/new": "web"})
    change = calls_until(lambda: "DeleteRule" in lab.writes() and has_rested())
    time.sleep(idle_seconds)
    return {"start": start, "change": change, "idle": calls_until(lambda: True)}


def by_action(calls):
    return dict(Counter(call.action for call in calls).most_common())
