"""A renamed task is the same task: to its children, its manifest, its runs and a restore."""

from datetime import timedelta

import pytest

from remit.control import lifecycle
from remit.control.model_tools import dispatch
from remit.control.proposals.decide import allow_proposal
from remit.control.queries import inspect
from remit.control.queries.why import explain_task
from remit.control.runs import decide
from remit.control.tasks import drift, propose
from remit.control.tasks.rename import rename_task
from remit.model.errors import BadInput, Forbidden, NotFound, Refused
from remit.operations.backups.create import back_up
from tests.operations.backups.test_backups import file, put_back  # noqa: F401

FREE = {"permissions": {"unconfined": True}}
PARENT = FREE | {"shell": 'echo "$REMIT_TASK"', "schedule": "every 1m"}


def child_of(parent, **keys):
    return FREE | {"shell": "true", "after": parent} | keys


def get(world, name):
    return inspect.get_task(world.session, name).task


def drift_of(world, name):
    found = drift.find_drift(world.session, get(world, name))
    return found and found.kind


@pytest.fixture
def chain(world):
    world.enable_all(old=PARENT, child=child_of("old"))
    return world


def test_it_keeps_everything_and_its_child_follows(chain):
    chain.minute()
    before = chain.task("old")
    rename_task(chain.session, "old", "new")
    assert chain.task("new") == before | {"name": "new", "last_run": before["last_run"] | {"task": "new"}}
    chain.minute()
    assert [run["summary"].strip() for run in chain.runs("new")] == ["old", "new"]
    assert chain.outcomes("child") == ["succeeded"] * 2 and chain.messages() == []
    entry = inspect.list_changes(chain.session, "new", 1)[0]
    assert (entry.action, entry.detail) == ("renamed", {"from": "old", "to": "new"})
    for find in (inspect.get_task, inspect.get_receipt):
        with pytest.raises(NotFound, match="old has been renamed to new"):
            find(chain.session, "old")


def test_children_gain_nothing_and_lose_nothing(world):
    names = ("paused", "revoked", "expired")
    world.enable_all(old=PARENT, **dict.fromkeys(names, child_of("old")))
    lifecycle.pause(world.session, "paused")
    lifecycle.revoke(world.session, "revoked")
    world.approve("expired", expires=timedelta(seconds=5))
    world.advance(seconds=10)
    before = [get(world, name) for name in names]
    rename_task(world.session, "old", "new")
    for earlier, later in zip(before, (get(world, name) for name in names), strict=True):
        assert (later.state, later.state_reason) == (earlier.state, earlier.state_reason)
        assert (later.grant and (later.grant.authority, later.grant.expires_at)) == (
            earlier.grant and (earlier.grant.authority, earlier.grant.expires_at)
        )
        assert later.definition.after.task == "new"


def test_a_childs_waiting_run_and_proposal_go_on(world):
    world.enable_all(old=PARENT, child=child_of("old", approval="required"))
    world.minute()
    change = {"schedule_id": get(world, "child").id, "expected_revision": 1, "description": "Proposed"}
    proposed = dispatch.call_tool(
        dispatch.make_model_session(world.session, "mcp"), "schedule_update", change, can_ask=False
    )
    rename_task(world.session, "old", "new")
    decide.allow(world.session, world.runs("child")[0]["id"])
    world.tick()
    assert world.outcomes("child") == ["succeeded"]
    child = allow_proposal(world.session, proposed.proposal_id).task
    assert (child.state, child.definition.description, child.definition.after.task) == ("enabled", "Proposed", "new")


@pytest.mark.parametrize("shell", [PARENT["shell"], "echo edited"])
def test_a_manifest_with_the_old_name_is_not_applied(chain, shell):
    rename_task(chain.session, "old", "new")
    assert drift_of(chain, "new") == "renamed"
    with pytest.raises(BadInput, match="old: this task has been renamed to new"):
        chain.apply(old=PARENT | {"shell": shell}, child=child_of("old"))
    with pytest.raises(BadInput, match="renamed to new"):
        propose.plan_apply(chain.session, propose.load_manifests(chain.session, [chain.work]), prune=True)
    with pytest.raises(BadInput, match=r"after.*old has been renamed to new"):
        chain.apply(new=PARENT, child=child_of("old"))
    assert [each.change for each in chain.apply(new=PARENT, child=child_of("new"))] == ["unchanged"] * 2
    assert drift_of(chain, "new") is drift_of(chain, "child") is None
    assert chain.apply(old=FREE | {"shell": "echo another"})[0].change == "created"


def test_swapped_names_are_not_swapped_back_by_a_manifest(world):
    world.apply(a={"shell": "echo a"}, b={"shell": "echo b"})
    for names in (("a", "spare"), ("b", "a"), ("spare", "b")):
        rename_task(world.session, *names)
    with pytest.raises(BadInput, match="renamed"):
        world.apply(a={"shell": "echo a"}, b={"shell": "echo b"})
    assert {each.change for each in world.apply(b={"shell": "echo a"}, a={"shell": "echo b"})} == {"unchanged"}


def test_renaming_back_suits_the_manifest_again(chain):
    rename_task(chain.session, "old", "new")
    rename_task(chain.session, "new", "old")
    assert {each.change for each in chain.apply(old=PARENT, child=child_of("old"))} == {"unchanged"}


def test_the_new_name_must_be_free(world):
    world.enable_all(job=PARENT, gone=PARENT, orphan=child_of("gone", schedule="every 1h"))
    lifecycle.delete(world.session, "gone")
    for name, problem in (("orphan", "already a task"), ("job", "already"), ("gone", "orphan still runs after")):
        with pytest.raises(Refused, match=problem):
            rename_task(world.session, "job", name)
    with pytest.raises(BadInput):
        rename_task(world.session, "job", "two words")
    lifecycle.delete(world.session, "orphan")
    assert rename_task(world.session, "job", "gone").task.id == get(world, "gone").id


def test_advice_follows_the_name(world):
    world.enabled("old", shell="head -c 17000000 /dev/zero > $REMIT_NOTES/large")
    world.minute()
    rename_task(world.session, "old", "new")
    for message in (world.runs("new")[0]["message"], explain_task(world.session, "new").last[0], world.messages()[0]):
        assert "remit notes new" in message


def test_a_model_can_neither_rename_nor_take_the_old_name(chain):
    model = dispatch.make_model_session(chain.session, "mcp")
    with pytest.raises(Forbidden):
        rename_task(model, "old", "new")
    rename_task(chain.session, "old", "new")
    keys = {"shell": "true", "workspace": str(chain.work)}
    with pytest.raises(Refused, match="used to be named old"):
        propose.add_task(model, "old", keys)
    assert propose.add_task(chain.session, "old", keys).name == "old"


def test_a_restore_brings_back_the_name_and_stops_no_child(chain, file):  # noqa: F811
    back_up(chain.session, file)
    rename_task(chain.session, "old", "new")
    chain.apply(new=PARENT, child=child_of("new"))
    put_back(chain, file)
    assert (chain.state("old")[0], chain.state("child")[0]) == ("enabled", "enabled")
    with pytest.raises(BadInput, match="new: this task has been renamed to old"):
        chain.apply(new=PARENT, child=child_of("new"))
