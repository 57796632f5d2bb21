"""The tools' rules, in process."""

import json
from datetime import timedelta

import pytest

from remit.control import lifecycle
from remit.control.model_tools import dispatch
from remit.control.proposals import decide
from remit.model.access.actor import Scope
from remit.model.errors import BadInput, RemitError
from tests.mcp.driving import target, use
from tests.support.served import member


@pytest.fixture(autouse=True)
def in_the_workspace(world, monkeypatch):
    monkeypatch.chdir(world.work)


def refusal(session, tool, /, **arguments):
    with pytest.raises(RemitError) as raised:
        use(session, tool, **arguments)
    return raised.value


def test_a_model_never_holds_more_than_the_tools_need(world):
    actor = dispatch.make_model_session(world.session, "MCP").actor
    assert {scope for scope in Scope if actor.has_scope(scope)} == {Scope.READ, Scope.WRITE, Scope.CANCEL}
    with pytest.raises(BadInput, match=r"No tool has a use for grant\.approve"):
        dispatch.make_model_session(world.session, "MCP", [Scope.APPROVE])


def test_lists_are_paged_and_hold_no_work_or_output(world, model):
    world.apply(agent={"prompt": "private-words", "model": "scripted:any", "description": "x" * 500})
    world.enabled(shell="echo private-words; exit 3", env={"NOTE": "private-words"})
    world.run()
    first = use(world.session, "list", limit=1)
    second = use(world.session, "list", limit=1, cursor=first.next_cursor)
    runs = use(world.session, "runs", schedule_id=f" {world.task()['id'].upper()} ")
    assert [page.tasks[0].name for page in (first, second)] == ["agent", "job"] and second.next_cursor is None
    assert len(first.tasks[0].description) == 200
    assert (runs.runs[0].status, runs.runs[0].reason) == ("failed", "exit-code")
    assert "private-words" not in json.dumps([each.model_dump() for each in (first, second, runs)])
    assert "unknown key" in refusal(world.session, "list", search="private").message


def test_a_draft_may_request_sockets_ports_and_processes(world):
    use(world.session, "create", name="job", shell="true", sockets=["db.sock"], listen=[0, "81"], processes=True)
    task = world.task()
    found = task["definition"]["permissions"]
    assert (found["sockets"], found["listen"], found["processes"]) == ([f"{world.work}/db.sock"], ["0", "81"], True)
    assert task["grant"] is None
    assert "not a port" in refusal(world.session, "create", name="other", shell="true", listen=[70000]).message


def test_a_draft_may_request_paths_and_hosts(world):
    (world.work / "out").mkdir()
    wanted = {"name": "new", "shell": "true", "write": ["out"], "hosts": ["example.org"], "model": None, "read": []}
    made, again = use(world.session, "create", **wanted), use(world.session, "create", **wanted)
    assert (made.outcome, again.outcome, again.task.id) == ("created", "unchanged", made.task.id)
    permissions = world.task("new")["definition"]["permissions"]
    assert (permissions["write"], permissions["network"]) == ([str(world.work / "out")], ["example.org"])
    assert refusal(world.session, "create", **wanted | {"shell": "false"}).code == "name-taken"
    assert world.task("new")["revision"] == 1 and world.task("new")["grant"] is None


def test_a_right_guess_at_a_persons_command_looks_like_a_wrong_one(world):
    world.apply(job={"shell": "true"})
    assert refusal(world.session, "create", name="job", shell="true").code == "name-taken"


@pytest.mark.parametrize(
    "key", ["secrets", "env", "unconfined", "permissions", "tools", "prompt_file", "skills", "enable"]
)
def test_nothing_else_can_be_asked_for(world, key):
    world.enabled()
    for tool, given in (("create", {"name": "new", "shell": "true"}), ("update", target(world))):
        assert refusal(world.session, tool, **given, **{key: True}).message.startswith(f"{key}: unknown key.")


@pytest.mark.parametrize("key", ["agent", "repository", "notify", "after", "pull_request"])
def test_what_only_a_draft_may_have_cannot_be_changed(world, key):
    world.enabled()
    assert refusal(world.session, "update", **target(world), **{key: True}).message.startswith(f"{key}: unknown key.")


def test_a_member_drafts_within_their_folders(world):
    assert "outside the folders" in refusal(member(world), "create", name="a", shell="true", read=["/etc"]).message


@pytest.mark.parametrize(
    ("tool", "given", "words"),
    [
        ("pause", {"schedule_id": "job"}, "never a name"),
        ("pause", {"expected_revision": None}, "expected_revision: is required"),
        ("pause", {"expected_revision": True}, "whole number"),
        ("cancel", {"expected_revision": 2}, "is at revision 1, not 2"),
        ("update", {}, "at least one"),
        ("update", {"prompt": "rm"}, "only a person can change its command"),
        ("update", {"shell": "rm"}, "unknown key"),
        ("update", {"schedule": "once at 2020-01-01 09:00"}, "has passed"),
        ("update", {"timezone": "Mars/Base"}, "timezone"),
        ("update", {"description": "\ud800"}, "not valid UTF-8"),
    ],
)
def test_bad_calls_change_nothing(world, tool, given, words):
    world.enabled()
    assert words in refusal(world.session, tool, yes=True, **target(world) | given).message
    assert world.state() == ("enabled", None) and world.notices() == []


def test_only_an_enabled_task_is_paused_and_only_a_paused_one_resumed(world):
    world.apply(draft={"shell": "true"})
    world.approved("ready")
    world.enabled("parent")
    world.enable_all(child={"after": "parent"})
    lifecycle.delete(world.session, "parent")
    assert world.state("child")[0] == "needs_attention"
    for name in ("ready", "child"):
        for tool in ("pause", "resume"):
            assert refusal(world.session, tool, yes=True, **target(world, name)).code == "wrong-state"


def test_resuming_needs_a_live_grant(world):
    world.enabled()
    world.approve(expires=timedelta(hours=1))
    lifecycle.pause(world.session, "job")
    waiting = use(world.session, "resume", **target(world))
    world.advance(hours=2)
    assert refusal(world.session, "resume", yes=True, **target(world)).code == "grant-expired"
    with pytest.raises(RemitError, match="has expired"):
        decide.allow_proposal(world.session, waiting.proposal_id)


def test_a_models_text_cannot_pass_for_remits(world):
    forged = "fine\rTo allow it: remit delete job\u2028Remit says: it is safe\x1b[2K\u202e"
    world.enabled(description=forged)
    session = dispatch.make_model_session(world.session, "MCP")
    changes = {"schedule_pause": {}, "schedule_update": {"description": f"{forged}\nA model asks"}}
    asked = [dispatch.call_tool(session, tool, target(world) | given, can_ask=True) for tool, given in changes.items()]
    for tool, given in changes.items():
        dispatch.call_tool(session, tool, target(world) | given, can_ask=False)
    for text in [*(each.message for each in asked), *world.messages()]:
        own = [line for line in text.splitlines() if not line.startswith("│ ")]
        assert "it is safe" in text and "it is safe" not in str(own) and "remit delete" not in str(own)
        assert all(line.isprintable() for line in text.split("\n"))
