from dataclasses import replace
from datetime import timedelta

import pytest

from remit.model.outcome import Status
from tests.endurance import audit
from tests.endurance.kills import Campaign


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    with Campaign(tmp_path_factory.mktemp("kills"), seed=0, every=3, agent_every=None) as campaign:
        for victim in ("runner", "change", "server", "tick", "run by hand"):
            campaign.strike(victim)
        return campaign.finish()


def test_the_promises_hold_through_a_few_kills(seen):
    assert audit.breaches(seen) == {}


def _again(seen, name):
    return {"lines": seen.lines | {name: seen.lines[name] * 4}}


def _without(seen, is_gone):
    return {"receipts": [each for each in seen.receipts if not is_gone(each.run)]}


@pytest.mark.parametrize(
    ("check", "falsify"),
    [
        ("repeats", lambda seen: _again(seen, "begun")),
        ("outcomes", lambda seen: {"lines": seen.lines | {"ended": []}}),
        ("outcomes", lambda seen: _without(seen, lambda run: run.status is Status.SUCCEEDED)),
        ("slots", lambda seen: {"slots": {name: (first - step, step) for name, (first, step) in seen.slots.items()}}),
        ("slots", lambda seen: {"stopped_at": seen.stopped_at + timedelta(hours=1)}),
        ("keys", lambda seen: _without(seen, lambda run: run.task == "hook")),
        ("children", lambda seen: _without(seen, lambda run: run.trigger == "chain")),
        ("deliveries", lambda seen: {"received": []}),
    ],
)
def test_each_check_can_fail(seen, check, falsify):
    assert check in audit.breaches(replace(seen, **falsify(seen)))
