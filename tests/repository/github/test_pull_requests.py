"""Remit pushes a run's branch and opens one draft, with a token that the run never has."""

import json
import os
import subprocess
import sys
import threading
import time
from base64 import b64encode
from datetime import UTC, datetime

import psutil
import pytest

from remit.control import deliveries, halt, lifecycle, secrets
from remit.model.grants.grant import Rights
from tests.repository.checkouts import become_member, contents, proposing, sh
from tests.support.cli import wait_for
from tests.support.model_server import call as tool_call
from tests.support.model_server import finish

PUSH, CREATE, LIST = "POST .*git-receive-pack", "POST .*/pulls", "GET .*/pulls"
DOWN = 503, {"message": "Service Unavailable"}, {"Retry-After": "60"}
SEES_PROCESSES = {"pull_request": True, "processes": True}


def sent(world):
    [delivery] = world.runs()[-1]["deliveries"]
    return delivery


def pushed(github):
    return github.git("for-each-ref", "--format=%(refname:short)", "refs/heads/remit").split()


def test_the_app_opens_a_draft_with_tokens_that_are_narrow_and_that_no_run_sees(confined, by_app):
    looks = """env; cat /proc/$PPID/environ /proc/$PPID/cmdline 2>&1 || true
        grep -rI '' .. --exclude-dir=objects; echo 'Fixes #1, @anna ```'"""
    proposing(confined, shell=f"echo new > lid.txt; git tag v9; git branch other; {looks}", permissions=SEES_PROCESSES)
    seen = []
    by_app.before[PUSH] = lambda: seen.extend(each.as_dict(["cmdline"]) for each in psutil.Process().children(True))
    refs = by_app.git("show-ref")
    run = confined.run()

    [pull], branch = by_app.pulls, f"remit/job/{run['id']}"
    assert (run["status"], run["pull_request"], sent(confined)["status"]) == (
        "succeeded",
        pull["html_url"],
        "delivered",
    )
    assert (pull["draft"], pull["head"]["ref"], pull["base"]["ref"]) == (True, branch, "main")
    assert "Fixes issue #1, @anna ```\n````\n" in pull["body"]
    assert set(by_app.git("show-ref").splitlines()) == {
        *refs.splitlines(),
        f"{run['work']['commit']} refs/heads/{branch}",
    }
    assert [json.loads(each.body) for each in by_app.calls if each.path.endswith("/access_tokens")] == [
        {"repositories": ["shop"], "permissions": {"contents": "read", "metadata": "read"}},
        {"repositories": ["shop"], "permissions": {"contents": "write", "metadata": "read", "pull_requests": "write"}},
    ]
    assert "push" in str(seen)
    assert f"url = {by_app.url}/acme/shop.git" in confined.output(run)
    everything = b"".join([*contents(confined.home.root).values(), str(seen).encode()])
    for token in by_app.tokens:
        assert token.encode() not in everything
        assert b64encode(f"x-access-token:{token}".encode()) not in everything


def test_a_members_pull_request_is_made_with_their_own_token(world, by_token):
    become_member(world)
    secrets.put(world.session, "GITHUB_TOKEN", token := by_token.token_of("mia"))
    proposing(world, repository={"source": "github:Acme/Shop.git", "branch": "fix"}, shell="env > lid.txt")
    run = world.run()
    assert (run["pull_request"], by_token.pulls[0]["base"]["ref"]) == (by_token.pulls[0]["html_url"], "fix")
    assert {each.headers["authorization"] for each in by_token.calls if "/api/" in each.path} == {f"Bearer {token}"}
    assert run["warnings"] == []


@pytest.mark.parametrize(
    "keys",
    [
        {"shell": "echo new > lid.txt; false"},
        {"shell": "git commit -q --allow-empty -m Nothing"},
        {"permissions": {}},
    ],
    ids=["failed", "changed nothing", "not granted"],
)
def test_other_runs_push_nothing(world, by_token, keys):
    proposing(world, **keys)
    run = world.run()
    assert run["work"]["base"] == "main"
    assert (run["deliveries"], run["pull_request"], pushed(by_token)) == ([], None, [])


def test_a_secret_stops_it_only_where_the_base_did_not_have_it(world, by_token, shop):
    sh(shop, "echo for production | tee lid.txt production.txt; seq 99 >> lid.txt; git add .; git commit -qm More")
    sh(shop, f"git push -q {world.root}/on-github main")
    secrets.put(world.session, "STAGE", "production")
    secrets.put(world.session, "KEY", "k3y-of-the-Sh0p")
    permissions = {"pull_request": True, "secrets": ["STAGE", "KEY"]}
    again = 'test ! -e "$REMIT_NOTES/ran" || echo $KEY >> top.txt; touch "$REMIT_NOTES/ran"'
    script, repository = (
        f"mv lid.txt top.txt; echo more >> top.txt; {again}",
        {"source": "github:acme/shop", "when_open": "new"},
    )
    proposing(world, repository=repository, shell=script, permissions=permissions)
    assert world.run()["pull_request"] == by_token.pulls[0]["html_url"]
    run = world.run()
    assert (run["reason"], run["deliveries"], len(pushed(by_token))) == ("work-not-kept", [], 1)
    assert "holds a secret, in top.txt" in run["message"]
    assert "+more" in run["diff"]


def test_an_agent_with_nothing_to_report_opens_none(model, world, by_token):
    model.play(tool_call("write_file", path="scratch.log", content="x"), finish("nothing_to_report", "All is well."))
    proposing(world, shell=None, prompt="Look.", model="scripted:any")
    run = world.run()
    assert (run["status"], run["deliveries"], len(run["changes"])) == ("succeeded", [], 1)


@pytest.mark.parametrize(("when", "call"), [("before", PUSH), ("after", PUSH), ("after", CREATE)])
def test_a_crash_at_any_point_makes_one_pull_request(world, by_token, when, call):
    world.now = datetime.now(UTC)
    proposing(world)

    def crash():
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        wait_for(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in children))
        return DOWN

    getattr(by_token, when)[call] = crash
    environment = os.environ | {"REMIT_HOME": str(world.home.root)}
    process = subprocess.Popen([sys.executable, "-m", "remit", "run", "job"], env=environment)
    assert process.wait() == -9
    assert (sent(world)["status"], len(pushed(by_token))) == ("pending", when == "after")
    if by_token.pulls:  # Someone closes it and deletes its branch. Neither may come back.
        by_token.pulls[0]["state"] = "closed"
        by_token.git("branch", "-D", *pushed(by_token))
    world.advance(minutes=1)
    world.tick()
    [pull] = by_token.pulls
    assert (world.runs()[0]["pull_request"], len(pushed(by_token))) == (pull["html_url"], call == PUSH)


def test_a_duplicate_is_found_on_any_page(world, by_token):
    by_token.filters_by_head = False
    for number in range(150):
        by_token.add_pull(f"other-{number}")
    by_token.before[CREATE] = lambda: by_token.add_pull(pushed(by_token)[0]) and None
    proposing(world)
    assert world.run()["pull_request"].endswith("/pull/151")
    assert len(by_token.pulls) == 151


def test_a_rate_limit_puts_it_off_for_as_long_as_github_asks(world, by_token):
    limit = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": int(time.time()) + 900}
    by_token.before[CREATE] = lambda: (403, {"message": "API rate limit exceeded"}, limit)
    proposing(world)
    assert (world.run()["status"], sent(world)["status"]) == ("succeeded", "pending")
    assert 800 < (datetime.fromisoformat(sent(world)["next_try_at"]) - world.now).total_seconds() <= 900


@pytest.mark.parametrize("change", ["revoke", "edit and revoke", "delete", "narrow", "halt"])
def test_it_is_not_opened_once_a_person_has_said_no(world, by_token, change):
    reached, released = threading.Event(), threading.Event()
    by_token.before[LIST] = lambda: reached.set() or (released.wait(60) and None)
    proposing(world)
    with world.serving():
        world.fire()
        assert reached.wait(60)
        {
            "revoke": lambda: lifecycle.revoke(world.session, "job"),
            "edit and revoke": lambda: (world.apply(job={"shell": "true"}), lifecycle.revoke(world.session, "job")),
            "delete": lambda: lifecycle.delete(world.session, "job"),
            "narrow": lambda: world.approve(deny=Rights(pull_request=True)),
            "halt": lambda: halt.halt(world.session),
        }[change]()
        wait_for(lambda: sent(world)["error"])
        released.set()
    world.minute()
    assert (by_token.pulls, pushed(by_token)) == ([], [])
    assert sent(world)["status"] == ("pending" if change == "halt" else "dead")
    if change == "halt":
        halt.lift(world.session)
        world.minute()
        assert len(by_token.pulls) == 1


def test_with_no_drafts_it_is_a_dead_letter_that_can_be_resent(world, by_token):
    by_token.has_drafts = False
    proposing(world)
    run = world.run()
    assert (run["pull_request"], sent(world)["status"], by_token.pulls) == (None, "dead", [])
    assert "has no draft pull requests" in world.messages()[-1]
    assert f"/acme/shop/compare/main...{run['work']['branch']}" in world.messages()[-1]
    by_token.has_drafts = True
    deliveries.resend(world.session, None)
    world.tick()
    assert world.runs()[0]["pull_request"] == by_token.pulls[0]["html_url"]


def test_a_branch_that_someone_else_has_taken_is_never_forced(world, by_token):
    by_token.before[LIST] = lambda: by_token.git("branch", world.runs()[0]["work"]["branch"], "fix") and None
    proposing(world)
    branch = world.run()["work"]["branch"]
    assert (sent(world)["status"], by_token.git("rev-parse", branch)) == ("dead", by_token.git("rev-parse", "fix"))


def test_the_owners_access_is_checked_again_before_the_push(world, by_app):
    by_app.after["POST .*git-upload-pack"] = lambda: by_app.collaborators.update(anna="read")
    proposing(world)
    assert (world.run()["status"], sent(world)["status"], pushed(by_app)) == ("succeeded", "dead", [])
    assert "anna, may not push" in sent(world)["error"]


def test_a_renamed_repository_is_followed_and_expired_tokens_are_replaced(world, by_app):
    by_app.rename("acme/store")
    by_app.before = {"GET .*/info/refs": by_app.expire_tokens, CREATE: by_app.expire_tokens}
    proposing(world)
    assert world.run()["pull_request"] == f"{by_app.url}/acme/store/pull/1"
    assert len(by_app.tokens) == 4
