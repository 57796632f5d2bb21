"""Secrets in real runs: who gets them, and that nothing written down holds them."""

import pickle
from pathlib import Path

import pytest

from remit.control import secrets
from remit.model.grants.grant import Rights
from remit.model.secrets.masking import MASK
from remit.runfiles.artifacts import verified_artifact_path
from remit.runner.job import Job
from remit.scheduler.runners import Runner
from tests.support.model_server import HttpError, ModelServer, call, finish, reply

VALUE, KEY = "hunter2!blue", "dummy-0f1e2d3c4b5a69788796a5b4c3d2e1f0"
GRANTED = {"secrets": ["TOKEN"]}


@pytest.fixture(autouse=True)
def nothing_is_written_down(world):
    secrets.put(world.session, "TOKEN", VALUE)
    yield
    for path in world.home.root.rglob("*"):
        written = bytes(path) + (path.read_bytes() if path.is_file() else b"")
        assert VALUE.encode() not in written, path
        assert KEY.encode() not in written, path


@pytest.fixture
def server(world, monkeypatch):
    with ModelServer() as server:
        world.configure(server.provider(key_variable="SCRIPTED_KEY"))
        monkeypatch.delenv("SCRIPTED_KEY", raising=False)
        yield server


@pytest.mark.parametrize("is_agent", [False, True])
def test_a_runner_is_sent_nothing_sealed_and_no_value_that_it_does_not_need(world, server, monkeypatch, is_agent):
    secrets.put(world.session, "OTHER", "not-for-this-run")
    secrets.put(world.session, "SCRIPTED_KEY", KEY)
    jobs, send = [], Runner.send

    def record(runner, message):
        if isinstance(message, Job):
            jobs.append(pickle.dumps(message))
        send(runner, message)

    monkeypatch.setattr(Runner, "send", record)
    server.play(finish("success", "Done."))
    world.approved(permissions=GRANTED, **({"prompt": "Go.", "model": "scripted:any"} if is_agent else {}))
    assert world.run()["status"] == "succeeded"

    [job] = jobs
    with world.store.read() as tx:
        sealed = [secret.sealed for secret in tx.secrets.get_for_owner("owner").values()]
    assert len(sealed) == 3 and not [value for value in (*sealed, "not-for-this-run") if value.encode() in job]
    assert (VALUE.encode() in job, KEY.encode() in job) == (True, is_agent)


def test_a_run_gets_only_what_its_grant_names_and_it_is_masked(world, monkeypatch, sandbox_name):
    monkeypatch.setenv("REMIT_SANDBOX", sandbox_name)
    secrets.put(world.session, "OTHER", "not-for-this-run")
    script = f"""
        echo "${{#TOKEN}} ${{OTHER:-unset}}"
        cat {world.home.root}/secrets.key 2>/dev/null || true
        printf %.5s "$TOKEN"; sleep 0.2; echo "$TOKEN" | cut -c 6- >&2
        cd "$REMIT_ARTIFACTS"
        echo "is $TOKEN" > "log-$TOKEN"; printf '\\0%s' "$TOKEN" > core; printf '\\0' > plain
    """
    world.approved(shell=script, permissions=GRANTED)
    run = world.run()
    assert (run["status"], run["sandbox"]) == ("succeeded", sandbox_name), run["message"]
    assert world.output(run) == f"{len(VALUE)} unset\n{MASK}\n" == run["summary"] + "\n"
    assert [each["name"] for each in run["artifacts"]] == [f"log-{MASK}", "plain"]
    with world.store.read() as tx:
        log = world.session.find_run(tx, run["id"]).outcome.artifacts[0]
    assert verified_artifact_path(world.home.artifacts(run["id"]), log).read_text() == f"is {MASK}\n"
    assert not Path(world.home.artifacts(run["id"]), "core").exists()
    assert "core was not kept: it holds a secret" in str(run["warnings"])
    assert f"log-{MASK} held a secret" in str(run["warnings"])


def test_a_summary_is_masked_before_it_is_cut(world):
    world.approved(shell='for _ in $(seq 9000); do printf %s "$TOKEN"; done', permissions=GRANTED)
    assert set(world.run()["summary"]) <= set(f"…{MASK}")


def test_a_denied_secret_is_not_given_and_a_missing_one_fails_the_start(world):
    world.approved(shell='echo "${TOKEN:-unset}"', permissions={"secrets": ["TOKEN", "ABSENT"]})
    run = world.run()
    assert (run["reason"], world.output(run)) == ("secret-missing", "")
    assert "remit secret set ABSENT" in run["message"]
    world.approve(deny=Rights(secrets=("TOKEN", "ABSENT")))
    assert world.run()["summary"] == "unset"


@pytest.mark.parametrize(("named", "runners"), [([], 1), (["TOKEN"], 2)])
def test_a_runner_that_held_a_secret_is_not_used_again(world, named, runners):
    world.configure("[scheduler]\nworkers = 1\n")
    for name in "ab":
        world.enabled(name, shell="echo $PPID", permissions={"secrets": named, "unconfined": True})
    world.advance(minutes=1)
    world.tick()
    assert len({int(world.runs(name)[0]["summary"]) for name in "ab"}) == runners


def test_an_agent_uses_the_kept_key_and_is_shown_no_secret(world, server, monkeypatch):
    monkeypatch.setenv("SCRIPTED_KEY", KEY)
    world.approved(prompt="Look.", model="scripted:small", permissions=GRANTED)
    monkeypatch.setenv("SCRIPTED_KEY", "the-workers-own-key")
    server.play(reply(call("shell", command='echo "$TOKEN ${SCRIPTED_KEY:-unset}"')), finish("success", VALUE))
    assert world.run()["summary"] == MASK
    assert server.requests[0].key == KEY
    assert server.requests[1].results == [f"{MASK} unset\n"]


def test_a_rejected_key_that_is_stored_says_how_to_replace_it(world, server):
    secrets.put(world.session, "SCRIPTED_KEY", KEY)
    world.approved(prompt="Look.", model="scripted:small")
    server.play(HttpError(401, f"Bad key: {KEY}"))
    assert "remit secret set SCRIPTED_KEY" in world.run()["message"]


def test_without_a_secret_the_key_comes_from_the_worker(world, server, monkeypatch):
    world.approved(prompt="Look.", model="scripted:small")
    assert "remit secret set SCRIPTED_KEY" in world.run()["message"]
    monkeypatch.setenv("SCRIPTED_KEY", KEY)
    server.play(finish("success", "Done."))
    assert (world.run()["status"], server.requests[0].key) == ("succeeded", KEY)
