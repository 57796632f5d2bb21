"""What a person added to a grant, or took from it, holds for later revisions."""

from dataclasses import replace

import pytest
from ruamel.yaml import YAML

from remit.control import lifecycle
from remit.control.accounts import people
from remit.control.approval.approve import GrantTerms, approve, make_offers
from remit.control.approval.review import build_reviews
from remit.control.tasks import propose
from remit.model.errors import BadInput
from remit.model.grants.grant import Rights
from tests.support.served import member

A, B, C = "a.example", "b.example", "c.example"


def revised(world, keys=None, **permissions):
    """The warnings of the review of a new revision, which is then approved along with any others."""
    world.advance(seconds=1)
    world.apply(job={"shell": f"echo {world.now}", "permissions": permissions} | (keys or {}))
    [review] = build_reviews(world.session, offered := make_offers(world.session, None, GrantTerms()))
    approve(world.session, offered, enable=False)
    return "\n".join(review.warnings)


def held(world, key="network"):
    return world.task()["grant"]["permissions"][key]


@pytest.fixture
def changed(world):
    """It requests A and B, and was granted B and C."""
    revised(world, network=[A, B])
    world.approve(allow=Rights(network=(C,)), deny=Rights(network=(A,)), ignore=("d.example",))
    return world


def test_a_repair_still_works_after_several_edits(world):
    (world.work / "out").mkdir()
    world.repair(world.ran(shell="echo 1 > out/a"))
    world.apply(job={"shell": "echo 2 > out/a"})
    assert f"keeps write {world.work}/out" in revised(world, {"shell": "echo 3 > out/a"})
    assert (world.run()["status"], (world.work / "out/a").read_text()) == ("succeeded", "3\n")


def test_each_change_is_carried_and_named_with_the_way_to_undo_it(changed):
    said = revised(changed, network=[A, B])
    assert (held(changed), changed.task()["grant"]["ignored"]) == ([B, C], ["d.example"])
    assert all(way in said for way in (f"--deny-host {C}", f"--allow-host {A}", "--no-ignore d.example"))
    changed.approve(allow=Rights(network=(A,)), deny=Rights(network=(C,)), no_ignore=("d.example",))
    assert (revised(changed, network=[A, B]), held(changed)) == ("", [A, B])


def test_all_can_be_dropped_at_once(changed):
    changed.approve(as_requested=True)
    assert (revised(changed, network=[A, B]), held(changed), changed.task()["grant"]["ignored"]) == ("", [A, B], [])


def test_an_addition_that_a_revision_takes_over_goes_when_another_drops_it(changed):
    assert "widened" not in revised(changed, network=[B, C])
    revised(changed, network=[B])
    assert held(changed) == [B]


@pytest.mark.parametrize("asked", [[A, B], [f"{A}:443", B], ["*.example"], "any"])
def test_a_refused_host_does_not_come_back_later_or_in_another_form(changed, asked):
    revised(changed, network=[B])
    assert "leaves out host" in revised(changed, network=asked)
    assert held(changed) == [B, C]


def test_what_was_too_wide_does_not_bar_its_parts(world):
    revised(world, network="any")
    world.approve(deny=Rights(network=("any",)), allow=Rights(network=(A,)))
    lifecycle.revoke(world.session, "job")
    revised(world, network="any")
    assert held(world) == [A]
    revised(world, network=[A, B])
    assert held(world) == [A, B]


def test_a_refused_folder_does_not_come_back_in_a_wider_or_stronger_right(world):
    (keys := world.root / "data/keys").mkdir(parents=True)
    revised(world, read=[str(keys)])
    world.approve(deny=Rights(read=(str(keys),)))
    for asked in ({"read": [str(keys.parent)]}, {"write": [str(keys)]}):
        revised(world, **asked)
        assert held(world, "read") == held(world, "write") == []
    assert "which this one gives back: it is unconfined" in revised(world, unconfined=True)


def test_a_revocation_ends_what_was_added_but_not_what_was_taken(changed):
    lifecycle.revoke(changed.session, "job")
    assert f"widened by host {C}, and this one is not: that grant was revoked" in revised(changed, network=[A, B])
    assert held(changed) == [B]


def test_another_workspace_gets_the_refusals_and_nothing_of_the_old_folder(world):
    for name in ("next", "shared"):
        (world.root / name).mkdir()
    revised(world, write=["logs", "tmp"])
    added = (str(world.work / "out"), shared := str(world.root / "shared"))
    world.approve(allow=Rights(write=added), deny=Rights(write=(str(world.work / "logs"),)))
    assert "no longer the workspace" in revised(world, {"workspace": "../next"}, write=["logs", "tmp"])
    assert held(world, "write") == [str(world.root / "next/tmp"), shared]


def test_what_can_no_longer_be_granted_is_named_and_stops_no_approval(world, model):
    (link := world.root / "link").mkdir()
    revised(world, {"shell": None, "prompt": "Go.", "model": "scripted:any"}, tools=["read_file"])
    world.approve(allow=Rights(write=(str(link),), tools=("fetch",), secrets=("MODE",), delete=True, network=(A,)))
    link.rmdir()
    link.symlink_to(world.work)
    assert revised(world, {"env": {"MODE": "x"}}).count("and this one is not") == 4
    assert (held(world, "write"), held(world, "secrets"), held(world)) == ([], [], [A])


def test_an_addition_stays_within_a_members_bounds(world):
    session = member(world, hosts=[A, B])
    propose.add_task(session, "job", {"shell": "true"})
    approve(session, make_offers(session, ["job"], GrantTerms(Rights(network=(A, B)))), enable=False)
    propose.revise_task(session, "job", {"shell": "date"}, 1)
    people.change(world.session, "second", deny=Rights(network=(A,)))
    session = replace(session)
    [task] = approve(session, make_offers(session, None, GrantTerms()), enable=False)
    assert task.grant.authority.permissions.network == (B,)


def test_a_grant_that_records_no_denials_is_compared_with_its_request(changed):
    changed.execute("UPDATE grants SET authority = json_remove(authority, '$.denied', '$.provider', '$.github')")
    revised(changed, network=[A, B])
    assert held(changed) == [B, C]


def test_a_copy_requests_what_the_original_was_granted(changed):
    assert propose.duplicate_task(changed.session, "job", None, None).definition.permissions.network == (B, C)


def test_a_manifest_can_ignore_and_stop_ignoring(world):
    revised(world, {"ignore": [A, B]})
    world.approve(no_ignore=(A,), ignore=(C,))
    revised(world, {"ignore": [A]})
    assert world.task()["grant"]["ignored"] == [C]
    with pytest.raises(BadInput, match="give a path in full"):
        revised(world, {"ignore": ["~/.history"]})


def test_an_export_has_the_changes_and_applying_it_stops_nothing(remit):
    remit.approved(enable=True, shell="true", schedule="every 1h", permissions={"network": [A, B]})
    changes = ("--deny-host", A, "--allow-write", "out", "--ignore", "d.example", "--expires", "9d")
    before = remit.json("approve", "job", "--yes", *changes)
    (path := remit.work / "exported.yaml").write_text(remit("export").stdout)
    keys = YAML().load(path)["tasks"]["job"]
    assert (keys["permissions"], keys["ignore"]) == (before["grant"]["permissions"], ["d.example"])

    [after] = remit.json("apply", path)
    assert (after["state"], after["next_run_at"]) == ("enabled", before["next_run_at"])
    assert all(after["grant"][key] == before["grant"][key] for key in ("permissions", "ignored", "expires_at"))
    path.write_text(path.read_text().replace(B, C))
    assert remit.json("apply", path)[0]["state"] == "draft"
