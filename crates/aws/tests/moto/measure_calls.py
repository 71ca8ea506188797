"""The figures for the manual. It takes an hour, so only scripts/aws-calls runs it."""

import os

from calls import by_action, count


def test_calls(lab):
    balancers = int(os.environ["BALANCERS"])
    phases = count(lab, balancers, int(os.environ["IDLE_SECONDS"]))
    for phase, calls in phases.items():
        print(f"\n{balancers} load balancers, {phase}: {len(calls)} calls: {by_action(calls)}")
    assert not [call for call in phases["start"] + phases["idle"] if call.is_write]
    (lab.folder / "narthex.log").write_text("")
