"""Review warns when an agent could leave a hook for its owner's git to run."""

import pytest

from remit.control.approval.approve import GrantTerms, make_offers
from remit.control.approval.warnings import find_wide_grant_warnings


@pytest.mark.parametrize(
    ("work", "write", "named"),
    [
        ("prompt", "shop", "shop/.git"),
        ("prompt", ".", "shop/.git"),
        ("prompt", "shop/.git/hooks", "shop/.git/hooks"),
        ("prompt", "shop/src", None),
        ("shell", "shop", None),
    ],
)
def test_a_checkout_that_an_agent_may_write_to(world, model, work, write, named):
    for folder in ("shop/.git/hooks", "shop/src"):
        (world.work / folder).mkdir(parents=True)
    agent = {"model": "scripted:any"} if work == "prompt" else {}
    world.apply(job={work: "true", "permissions": {"write": [write]}, **agent})
    warnings = [
        each
        for each in find_wide_grant_warnings(make_offers(world.session, ["job"], GrantTerms())[0])
        if "`repository:`" in each
    ]
    assert [each.partition(",")[0] for each in warnings] == ([f"It may write to {world.work / named}"] if named else [])
