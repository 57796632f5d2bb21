"""What is checked before a run starts, and whose rights a clone is made with."""

import os
import threading
import time
from itertools import product

import psutil
import pytest

from remit.control import secrets
from remit.control.accounts import people
from remit.control.runs import run_actions
from remit.model.errors import Forbidden
from remit.model.grants.grant import Rights
from remit.repository.git import Git, GitFailed
from tests.repository.checkouts import become_member, make_checkout, proposing, sh
from tests.support.cli import wait_for
from tests.support.outages import OUTAGES, unreachable


def refused(world, reason, words):
    run = world.run()
    assert (run["status"], run["reason"], world.output(run)) == ("failed", reason, "")
    assert words in run["message"]


@pytest.mark.parametrize(
    ("script", "branch", "reason", "words"),
    [
        ("rm -rf .git", None, "no-repository", "There is no repository at"),
        ("rm -rf .git; git init -q", None, "no-repository", "no commits yet"),
        ("true", "gone", "no-repository", "no branch gone"),
        ("git checkout -q --detach", None, "no-repository", "must name a `branch`"),
        ("cd ..; mv shop moved; ln -s moved shop", None, "repository-unreachable", "through a link"),
    ],
)
def test_a_folder_that_is_not_as_it_was(world, shop, script, branch, reason, words):
    world.approved(repository={"source": str(shop), "branch": branch}, precheck="echo ran")
    sh(shop, script)
    refused(world, reason, words)


def test_three_refusals_in_a_row_pause_the_task_with_no_model_called(model, world, github):
    proposing(world, shell=None, prompt="Mend it.", model="scripted:any", schedule="every 1m", enable=True)
    for _ in range(3):
        world.minute()
    assert (world.outcomes(), world.state()) == (["github-sign-in"] * 3, ("paused", "failures"))
    assert "remit secret set GITHUB_TOKEN" in world.runs()[0]["message"]
    assert (model.requests, github.calls) == ([], [])


def test_the_owners_token_must_be_live_and_have_the_rights(world, by_token):
    proposing(world)
    by_token.collaborators["anna"] = "read"
    refused(world, "repository-unreachable", "Your token may not push to acme/shop")
    by_token.collaborators.clear()
    refused(world, "repository-unreachable", "does not exist, or your token may not see it")
    by_token.expire_tokens()
    refused(world, "github-sign-in", "may have expired")


def test_a_narrow_token_of_a_user_who_may_push_is_found_out_before_the_model_is_asked(model, world, github):
    secrets.put(world.session, "GITHUB_TOKEN", github.token_of("anna", contents="read"))
    proposing(world, shell=None, prompt="Mend it.", model="scripted:any")
    refused(world, "repository-unreachable", "Your token may not push to acme/shop")
    assert model.requests == []
    proposing(world, permissions={})
    assert world.run()["status"] == "succeeded"


def test_the_rehearsal_of_a_push_sends_nothing_and_an_outage_in_it_passes(world, by_token):
    refs = by_token.git("for-each-ref")
    by_token.after["POST .*git-upload-pack"] = lambda: by_token.after.update({"info/refs": lambda: (503, b"")})
    proposing(world, shell="true")
    world.fire()
    world.tick()
    world.minute()
    assert [each["reason"] for each in world.runs()[0]["attempts"]] == ["unavailable", None]
    assert (by_token.git("for-each-ref"), [each for each in by_token.calls if "receive" in each.path]) == (refs, [])


@pytest.mark.parametrize(("scheme", "outage"), [*product(("http", "https"), OUTAGES), ("git", "refused")])
def test_a_source_that_cannot_be_reached_is_unavailable(scheme, outage):
    with unreachable(outage) as address, pytest.raises(GitFailed) as failed:
        Git(lambda: None, settings={"http.proxy": ""}, as_account=scheme == "git")(
            "ls-remote", f"{scheme}://{address}/shop.git"
        )
    assert failed.value.is_transient, failed.value.stderr


def test_a_source_that_is_down_pauses_nothing(world):
    with unreachable("refused") as address:
        world.approved(repository=f"http://{address}/shop.git", schedule="@daily", enable=True, pause_after=1)
        world.fire()
        world.tick()
        world.minute()
    assert (world.outcomes(), world.state()[0]) == (["unavailable"], "enabled")


def test_the_app_must_be_set_up(world, by_app):
    proposing(world)
    by_app.app_permissions["pull_requests"] = "read"
    refused(world, "repository-unreachable", "needs write access to Contents and Pull requests")
    by_app.app_permissions = None
    refused(world, "repository-unreachable", "not installed on acme/shop")
    secrets.put(world.session, "GITHUB_APP_KEY", "not a key at all")
    refused(world, "github-sign-in", "not the .pem file")


def test_the_app_is_lent_only_to_an_owner_with_access_of_their_own(world, by_app):
    by_app.collaborators.clear()
    proposing(world, permissions={})
    refused(world, "repository-unreachable", "anna, may not read acme/shop")
    become_member(world)
    proposing(world, permissions={})
    refused(world, "github-sign-in", "[github.logins]")
    secrets.put(world.session, "GITHUB_TOKEN", by_app.token_of("mia", "none"))
    refused(world, "repository-unreachable", "your token may not see it")
    by_app.collaborators["mia"] = "read"
    assert world.run()["status"] == "succeeded"


def test_a_short_rate_limit_is_waited_out(world, by_token):
    by_token.before["GET .*/shop$"] = lambda: (403, {"message": "A secondary rate limit"}, {"Retry-After": "1"})
    proposing(world, permissions={})
    assert world.run()["status"] == "succeeded"
    assert by_token.calls[1].at - by_token.calls[0].at >= 1


@pytest.mark.parametrize(
    ("answer", "calls"),
    [
        ((403, {}, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": int(time.time()) + 3000}), 1),
        ((403, {"message": "You have exceeded a secondary rate limit."}), 1),
        ((502, b"<html>"), 2),
    ],
)
def test_a_passing_fault_is_unavailable_and_a_limit_is_kept_by_the_retry_too(world, by_token, answer, calls):
    by_token.before = {"GET": lambda: answer, "shop": lambda: answer}
    proposing(world, timeout="1m", retry_delay="1s", schedule="@daily", enable=True, pause_after=1)
    world.fire()
    world.tick()
    world.minute()
    assert [each["reason"] for each in world.runs()[0]["attempts"]] == ["unavailable"] * 2
    assert (len(by_token.calls), world.state()[0]) == (calls, "enabled")


def test_a_token_does_not_follow_a_redirect_out_of_the_api(world, by_token):
    by_token.before["GET"] = lambda: (301, {}, {"Location": f"{by_token.url}/elsewhere"})
    proposing(world)
    refused(world, "repository-unreachable", "led away from its API")
    assert len(by_token.calls) == 1


@pytest.mark.parametrize("call", ["GET /api", "POST .*git-upload-pack"])
def test_cloning_can_be_cancelled_and_the_mirror_serves_the_next_run(world, by_token, call):
    reached, released = threading.Event(), threading.Event()
    by_token.before[call] = lambda: reached.set() or (released.wait(60) and None)
    proposing(world, permissions={})
    with world.serving():
        fired = world.fire()
        assert reached.wait(60)
        gits = [each for each in psutil.Process().children(recursive=True) if each.name().startswith("git")]
        run_actions.cancel(world.session, fired.id)
        wait_for(lambda: world.outcomes() == ["requested"])
        wait_for(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in gits))
        released.set()
    assert world.run()["status"] == "succeeded"


def test_cloning_counts_against_the_timeout(world, github):
    released = threading.Event()
    github.before["GET"] = lambda: released.wait(60) and None
    world.approved(repository=f"{github.url}/acme/shop.git", timeout="1s")
    refused(world, "timeout", "while it was cloning")
    released.set()


def test_runs_share_a_mirror_that_a_crash_has_left_locked_or_damaged(world, shop):
    world.enable_all(**{name: {"repository": str(shop), "schedule": "every 1m"} for name in "ab"})
    world.minute()
    [mirror] = (each for each in world.home.mirrors.iterdir() if each.is_dir())
    for damage in ("touch in-use refs/heads/main.lock config.lock", "rm -rf objects/?? objects/pack/*"):
        sh(shop, "git commit -q --allow-empty -m More")
        sh(mirror, damage)
        world.minute()
    assert world.outcomes("a") == world.outcomes("b") == ["succeeded"] * 3


def test_only_an_admin_fetches_with_the_accounts_credentials(world, github):
    token, home, url = github.token_of("anna"), world.root / "user", f"{github.url}/acme/shop.git"
    (home / ".gitconfig").write_text(f'[credential]\nhelper = "!echo username=anna; echo password={token}; :"')
    (home / ".netrc").write_text(f"default login anna password {token}")
    assert world.ran(repository=url)["status"] == "succeeded"
    become_member(world, network=[f"localhost:{github.port}"])
    world.approved(confined=True, repository=url.replace("127.0.0.1", "localhost"))
    github.calls.clear()
    refused(world, "repository-unreachable", "could not be fetched")
    github.is_public = True
    assert world.run()["status"] == "succeeded"
    assert not any("authorization" in each.headers for each in github.calls)


@pytest.mark.parametrize("source", ["https://git.example/shop.git", "git@forge.example:shop.git"])
def test_a_member_cannot_approve_another_host_or_ssh(world, source):
    become_member(world, network=["forge.example"])
    with pytest.raises(Forbidden, match="cloning"):
        world.approved(confined=True, repository=source)


def test_a_members_folder_is_fetched_as_it_changes_and_only_while_it_is_theirs(confined, shop):
    admin = become_member(confined, read=[shop.parent])
    confined.approved(confined=True, repository=str(shop), shell="cat lid.txt; git branch -r; echo new > lid.txt")
    assert confined.output(confined.run()).startswith("one\n")
    sh(shop, "echo three > lid.txt; git commit -qam Third; git branch -qD fix")
    run = confined.run()
    assert ("-three\n+new" in run["diff"], "origin/fix" in confined.output(run)) == (True, False)
    people.change(admin, "mia", deny=Rights(read=(str(shop.parent),)))
    assert confined.state()[0] == "draft" or confined.run()["reason"] == "repository-unreachable"


@pytest.mark.parametrize(
    "script",
    [
        "rm -rf .git; echo 'gitdir: {other}/.git' > .git",
        "rm -rf .git; ln -s {other}/.git .git",
        "echo {other}/.git/objects > .git/objects/info/alternates; echo {commit} > .git/refs/heads/main",
    ],
)
def test_a_members_folder_does_not_lead_out(confined, shop, script):
    other = make_checkout(confined.outside / "other")
    commit = sh(other, "echo confidential > lid.txt; git commit -qam Hide; git rev-parse HEAD")
    sh(shop, script.format(other=other, commit=commit))
    become_member(confined, read=[shop.parent])
    run = confined.ran(repository=str(shop), shell="cat lid.txt")
    assert (run["reason"] in ("no-repository", "repository-unreachable"), confined.output(run)) == (True, "")
    assert not os.listdir(confined.home.root / "scratch")


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("echo {other}/.git > .git/commondir", "commondir leads to another repository"),
        ("rm -rf .git; echo 'gitdir: {other}/.git' > .git", "does not point back"),
        ("echo {other}/.git/objects > .git/objects/info/alternates", "git repack"),
        ("cd .git; rm -rf objects refs; ln -s {other}/.git/objects {other}/.git/refs .", "change `repository`"),
    ],
)
def test_an_admins_folder_does_not_lead_out_even_for_an_unconfined_task(confined, shop, script, words):
    other = make_checkout(confined.outside / "other")
    confined.approved(repository=str(shop), shell="cat lid.txt", permissions={"unconfined": True})
    sh(shop, script.format(other=other))
    run = confined.run()
    assert (run["status"], confined.output(run)) == ("failed", "")
    assert words in run["message"]
