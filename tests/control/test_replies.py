"""A reply continues an agent's finished run, with its conversation and its work."""

import json
import re
from dataclasses import replace

import pytest

from remit.control import halt, lifecycle, secrets
from remit.control.runs.reply import reply_to_run
from remit.control.runs.undo import undo_run
from remit.model.access.actor import Scope
from remit.model.errors import BadInput, Forbidden, RemitError
from remit.model.limits import CONVERSATION_BYTES
from remit.runfiles import run_dirs
from remit.runfiles.transcript import TranscriptWriter
from tests.repository.checkouts import sh
from tests.repository.conftest import by_token, github, shop  # noqa: F401
from tests.support.model_server import ModelServer, call, finish, reply
from tests.support.replies import replied

TASK = {"prompt": "Mend the lid.", "model": "scripted:small"}


def shell(command):
    return call("shell", command=command)


def test_the_command_continues_the_conversation_with_its_input_and_artifacts(remit):
    with ModelServer() as model:
        remit.configure(model.provider(api="anthropic"))
        once = "test ! -e seen && touch seen && echo It rattles"
        keys = {"precheck": once, "parameters": {"jar": {"default": "small"}}, "permissions": {"write": ["."]}}
        remit.approved(**TASK, **keys)
        draft = shell('echo Draft > "$REMIT_ARTIFACTS/report"; echo "Saved in $REMIT_ARTIFACTS"')
        model.play(reply("I will look.", draft), finish(summary="It is loose."))
        first = remit.json("run", "job", "--param", "jar=tall")

        def read_remembered_path(request):
            return shell(f'cat {request.results[0].split()[-1]}/report "$REMIT_INPUT"')

        model.play(read_remembered_path, finish(summary="Since Monday."))
        done = remit("reply", first["id"][:8], "Since when?")
        assert "Since when?" in done.stdout and "Since Monday." in done.stdout and "remit reply" in done.stderr
        assert model.requests[1].results[1:] == ["Finished.", "Draft\nIt rattles\n"]

        model.play(finish())
        assert "Put -- before it" in remit("reply", "job", "- Thanks.", expect=2).stderr
        third = json.loads(remit("reply", "--json", "job", "--", "- Thanks.").stdout)
    second = remit.json("receipt", third["parent"])
    assert (second["trigger"], second["parent"], second["reply"]) == ("reply", first["id"], "Since when?")
    assert [each["name"] for each in third["artifacts"]] == ["report"]
    [request] = model.requests
    said = "Mend the lid.", "jar: tall", "It rattles", "I will look.", "loose", "Since when?", "Monday", "Thanks."
    assert re.search(".*".join(said), json.dumps(request.body["messages"]))
    assert [message["role"] for message in request.body["messages"]] == ["user", "assistant"] * 4 + ["user"]
    assert "was a reply to run" in remit("why", "job").stdout


def test_it_starts_from_the_runs_commits_and_adds_only_what_is_new(model, world, shop, by_token):  # noqa: F811
    model.play(shell("echo two > lid.txt; git commit -qam Lid; echo a > uncommitted"), finish())
    first = world.ran(**TASK, repository="github:acme/shop", permissions={"pull_request": True})
    sh(shop, "echo later > old.txt; git commit -qam Later; git push -q ../../on-github main")
    model.play(shell("cat lid.txt uncommitted old.txt; git status --short"), finish())
    question = replied(world, first, "What did you change?")
    assert model.requests[-1].results[-1] == "two\na\nold\n"
    assert (question["work"]["base_commit"], question["work"]["commit"]) == (first["work"]["commit"], None)
    assert (len(by_token.pulls), by_token.comments) == (1, [])

    run_dirs.remove(run_dirs.folder_of(world.home, first["id"]))
    model.play(shell("echo three > lid.txt; git commit -qam Again"), finish())
    last = replied(world, question, "Make it three.")
    assert (last["work"]["base_commit"], len(by_token.pulls)) == (first["work"]["commit"], 1)
    subjects = by_token.git("log", "--format=%s", first["work"]["branch"]).splitlines()
    assert subjects == ["Again", "Keep what the run left uncommitted", "Lid", "First"]

    model.play(shell("echo four > lid.txt; git commit -qam Unsent"), finish())
    world.approved("private", **TASK, repository="github:acme/shop", confined=True)
    unsent = world.run("private")
    sh(shop, "git checkout -q --orphan new; git commit -qm Anew; git push -qf ../../on-github new:main new:fix")
    for branch in by_token.git("for-each-ref", "--format=%(refname)", "refs/heads/remit").split():
        by_token.git("update-ref", "-d", branch)
    by_token.set_state(1, "closed")  # as GitHub does when the branch goes
    model.play(finish())
    assert replied(world, last, "Once more.")["status"] == "succeeded"
    assert "no longer fit the branch" in model.requests[0].text
    assert "no longer has the commit" in replied(world, unsent, "Once more.")["message"]


def test_a_long_conversation_is_cut_to_fit_and_is_masked_and_an_undo_is_told(world, model):
    model.play(call("write_file", path="lid", content="x"), finish())
    first = world.ran(**TASK, permissions={"write": ["."]})
    undo_run(world.session, first["id"])
    transcript = TranscriptWriter(world.home.transcript(first["id"]))
    for number in range(90):
        transcript.add("tool_call", json.dumps({"path": "lid", "content": "x" * 9_000}), "write_file")
        transcript.add("tool_result", f"Result {number}. " + "y" * 9_000, "write_file")
    transcript.close()
    secrets.put(world.session, "TOKEN", "dummy-of-the-owner")
    model.play(finish())
    run = replied(world, first, "\ufeffUse dummy-of-the-owner.\r\nPlease.\r\n")
    [request] = model.requests
    assert run["reply"] == "Use [secret hidden].\nPlease." and run["reply"] in request.text
    assert len(request.text) < 1.2 * CONVERSATION_BYTES and "entries of this conversation are left out" in request.text
    assert request.results[-1] == "Result 89. " + "y" * 9_000
    assert "The owner has undone" in request.text


def test_what_cannot_be_replied_to_starts_nothing(world, model):
    def refusal(run, text="Go on.", session=world.session):
        before = world.execute("SELECT count(*) FROM runs")
        with pytest.raises(RemitError) as raised:
            reply_to_run(session, run, text)
        assert world.execute("SELECT count(*) FROM runs") == before
        return raised.value

    model.play(finish())
    world.approved(**TASK, approval="none")
    run = world.run()["id"]
    world.approved("command")
    world.approved("idle", **TASK, precheck="false")
    assert "runs a command" in refusal(world.run("command")["id"]).message
    assert "before its agent began" in refusal(world.run("idle")["id"]).message
    assert refusal(world.fire("idle").id).code == "live"
    assert "Retention removes" in refusal("abcdef12").message
    assert isinstance(refusal(run, " \n"), BadInput) and isinstance(refusal(run, "x" * 100_001), BadInput)
    narrow = replace(world.session.actor, scopes=frozenset({Scope.READ, Scope.START}))
    assert isinstance(refusal(run, session=replace(world.session, actor=narrow)), Forbidden)
    halt.halt(world.session)
    assert refusal(run).code == "halted"
    lifecycle.revoke(world.session, "job")
    assert refusal(run).code == "not-approved"
    run_dirs.remove_transcript_and_artifacts(world.home, run)
    assert refusal(run).code == "pruned"
    world.approved(**TASK, timeout="1m")
    assert refusal(run).code == "stale-revision"
