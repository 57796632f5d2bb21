"""A failed `verify` goes back to the agent, and a retry is told what became of the last attempt."""

import pytest

from remit.control import secrets
from remit.model.errors import BadInput
from tests.repository.checkouts import make_checkout, sh
from tests.support.model_server import call, finish, reply
from tests.support.programs import need_program

TASK = {"prompt": "Mend the lid.", "model": "scripted:small"}


def shell(command):
    return call("shell", command=command)


@pytest.fixture
def shop(world):
    need_program("git")
    return make_checkout(world.root / "shop")


def test_the_agent_goes_on_in_its_conversation_and_what_the_check_wrote_is_not_its_work(world, model, shop):
    secrets.put(world.session, "TOKEN", "dummy-of-the-owner")
    verify = (
        'echo x > report; echo x >> old.txt; rm .gitignore; grep -x three lid.txt || { echo "Not $TOKEN"; exit 4; }'
    )
    first, mend = shell("echo two > lid.txt; echo a > new; echo Began"), shell("cat lid.txt new; echo three > lid.txt")
    model.play(first, finish(summary="Early."), mend, finish(summary="Mended."))
    run = world.ran(**TASK, repository=str(shop), verify=verify, permissions={"secrets": ["TOKEN"]})
    assert (run["status"], run["summary"], run["times_sent_back"]) == ("succeeded", "Mended.", 1)
    assert model.requests[-1].results == ["Began\n", "Finished.", "two\na\n"]
    assert "status 4" in model.requests[2].text and "Not [secret hidden]" in model.requests[2].text
    assert sh(shop, f"{run['work']['fetch']}; git diff --name-only main {run['work']['branch']}") == "lid.txt\nnew"
    assert (len(run["attempts"]), run["usage"]["input_tokens"]) == (1, 400)


@pytest.mark.parametrize(
    ("keys", "steps", "reason", "requests"),
    [
        ({}, [finish()], "verify-failed", 3),
        ({"verify_retries": 0}, [finish()], "verify-failed", 1),
        ({"budget": {"tokens": 1_000}}, [reply(finish(), tokens=(600, 10))], "verify-failed", 2),
        ({}, [finish(), finish("failure")], "agent-failed", 2),
    ],
)
def test_it_is_sent_back_only_so_often_and_within_the_budget(world, model, keys, steps, reason, requests):
    model.play(*steps)
    world.approved(**TASK, verify="echo Cracked; false", **keys)
    run = world.run()
    assert (run["reason"], len(model.requests), run["times_sent_back"]) == (reason, requests, requests - 1)
    assert 'It ended with "Cracked"' in " ".join([run["message"], *run["warnings"]])


def test_verify_retries_needs_an_agent_and_a_verify(world):
    with pytest.raises(BadInput, match="applies only to a task with a `prompt` and a `verify`"):
        world.apply(job={"shell": "true", "verify": "true", "verify_retries": 1})


def test_a_retry_is_told_what_is_gone_and_what_is_still_there(world, model, shop):
    work = shell(f"echo two > lid.txt; git commit -qam Lid; echo a > {world.work}/log; touch $REMIT_ARTIFACTS/a")
    look = shell(f"cat lid.txt {world.work}/log; ls $REMIT_ARTIFACTS")
    model.play(work, finish("failure", "The hinge is stuck."), look, finish())
    keys = {"repository": str(shop), "retries": 1, "retry_delay": "1h", "permissions": {"write": [str(world.work)]}}
    world.ran(**TASK, **keys)
    world.advance(hours=1)
    world.tick()
    told = model.requests[2].text
    assert model.requests[3].results == ["one\na\n"]
    for fact in ("attempt 2", "clone was discarded", f"added {world.work}/log", "The hinge is stuck.", "is gone"):
        assert fact in told


def test_the_receipt_counts_the_times_sent_back_in_every_attempt(world, model):
    model.play(finish())
    world.approved(**TASK, verify="false", verify_retries=1, retries=1, retry_delay="1h")
    world.run()
    world.advance(hours=1)
    world.tick()
    [run] = world.runs()
    assert (len(run["attempts"]), run["times_sent_back"]) == (2, 2)
