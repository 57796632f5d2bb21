"""A task keeps one open pull request, which reads as a colleague's."""

import os
import subprocess
import sys
from datetime import UTC, datetime

import psutil
import pytest

from remit.control import deliveries, secrets
from tests.control.webhooks import sending
from tests.repository.checkouts import link, make_checkout, proposing, sh
from tests.support.cli import wait_for
from tests.support.model_server import call, finish
from tests.support.replies import replied

PUSH, COMMENT, CREATE = "POST .*git-receive-pack", "POST .*/comments", "POST .*/pulls"
DOWN = 503, {"message": "Service Unavailable"}, {"Retry-After": "60"}
APPEND = "echo night >> log.txt"
AGENT = {"shell": None, "prompt": "Mend the lid.", "model": "scripted:any"}
SHOP = {"source": "github:acme/shop"}


def branch_of(github, number=1):
    return github.find_pull(number)["head"]["ref"]


def shown(github, path, number=1):
    return github.git("show", f"{branch_of(github, number)}:{path}")


def push_as_anna(github, shop, script):
    branch = branch_of(github)
    sh(shop, f"git fetch -q {github.folder} {branch}; git checkout -q FETCH_HEAD; {script}")
    sh(shop, f"git push -qf {github.folder} HEAD:refs/heads/{branch}")


def commits(script, message="Mend"):
    return call("shell", command=f"{script}; git add -A; git commit -qm '{message}'")


def test_later_runs_add_to_it_until_it_is_merged_or_closed(world, by_app, shop):
    proposing(world, shell=f'{APPEND}; cat "$REMIT_PULL_REQUEST"', description="Keep the log")
    first = world.run()
    push_as_anna(by_app, shop, "echo hers > lid.txt; git commit -qam Hers")
    by_app.add_review(1, "Nearly.", "CHANGES_REQUESTED", comments=[{"path": "log.txt", "line": 1, "body": "Date it."}])
    by_app.add_check(by_app.head_of(by_app.pulls[0]), "lint", summary="A line is too long.")
    second = world.run()
    assert (second["pull_request"], len(by_app.pulls)) == (first["pull_request"], 1)
    assert by_app.git("log", "--format=%s", branch_of(by_app)) == "Keep the log\nHers\nKeep the log\nFirst"
    for words in ("#1 is open", "anna requested changes", "log.txt, line 1:\nDate it.", "lint: failure. A line is"):
        assert words in world.output(second)
    assert [second["id"] in each["body"] for each in by_app.comments] == [True]

    by_app.merge(1)
    assert "#1, was merged" in world.output(world.run())
    assert shown(by_app, "log.txt", 2) == "night\nnight\nnight"
    by_app.add_comment(2, "Not like this.", by="anna")
    by_app.set_state(2, "closed")
    told = world.output(world.run())
    assert "#2 was closed without being merged" in told and "Not like this." in told
    assert shown(by_app, "log.txt", 3) == "night\nnight\nnight"
    told = world.output(world.run())
    assert "#3 is open" in told and "#2 was closed without being merged" in told


@pytest.mark.parametrize(("when_open", "outcome", "count"), [("skip", "nothing-to-do", 1), ("new", "succeeded", 2)])
def test_the_alternatives(world, by_token, when_open, outcome, count):
    proposing(world, shell=APPEND, repository=SHOP | {"when_open": when_open})
    world.run()
    world.run()
    assert (world.outcomes()[1], len(by_token.pulls), shown(by_token, "log.txt", count)) == (outcome, count, "night")


@pytest.mark.parametrize(
    ("meanwhile", "error"),
    [
        ("echo hers > lid.txt; git commit -qam Hers", None),
        ("echo hers > log.txt; git commit -qam Hers", "conflict"),
        ("git commit -q --amend -m Hers", "rewrote"),
    ],
)
def test_what_a_person_pushes_during_a_run_is_never_replaced(world, by_token, shop, meanwhile, error):
    proposing(world, shell=APPEND)
    world.run()
    by_token.before[r"GET .*/pulls$"] = lambda: push_as_anna(by_token, shop, meanwhile)
    [delivery] = world.run()["deliveries"]
    assert sh(shop, "git rev-parse HEAD") in by_token.git("rev-list", branch_of(by_token))
    if error:
        assert delivery["status"] == "dead" and error in delivery["error"]
        assert by_token.git("rev-parse", branch_of(by_token)) == sh(shop, "git rev-parse HEAD")
    else:
        assert (shown(by_token, "lid.txt"), shown(by_token, "log.txt")) == ("hers", "night\nnight")


def test_a_run_goes_on_from_commits_that_still_wait_to_be_sent(world, by_token):
    proposing(world, shell=APPEND)
    for stopped in (CREATE, PUSH):
        by_token.before[stopped] = lambda: (503, {})
        for _ in range(2):
            world.fire()
            world.tick()
        assert [run["deliveries"][0]["status"] for run in world.runs()[-2:]] == ["pending"] * 2
        world.minute()
    assert (len(by_token.pulls), shown(by_token, "log.txt").split()) == (1, ["night"] * 4)


def test_runs_that_overlap_share_one(world, by_token):
    both = f"touch {world.work}/$REMIT_RUN_ID.up; until [ $(ls {world.work}/*.up | wc -l) = 2 ]; do sleep 0.02; done"
    permissions = {"pull_request": True, "unconfined": True}
    proposing(world, shell=f"touch $REMIT_RUN_ID; {both}", overlap="allow", concurrency=2, permissions=permissions)
    ids = {world.fire().id, world.fire().id}
    world.tick()
    assert len(by_token.pulls) == 1 and ids <= set(by_token.git("ls-tree", "--name-only", branch_of(by_token)).split())


def test_a_setup_with_rights_of_its_own_never_runs_what_the_task_has_committed(world, by_token, shop):
    secrets.put(world.session, "INDEX_TOKEN", "a-dummy-token")
    by_token.others = {"acme/part": (part := make_checkout(shop.parent / "part"))}
    link(shop, "part", "../part.git", sh(part, "git rev-parse main"))
    sh(shop, f"git push -q {by_token.folder} main")
    setup = {"shell": "cat *.txt part/lid.txt > seen; echo setup >> .gitignore", "secrets": ["INDEX_TOKEN"]}
    changes = "echo new >> lid.txt; echo new >> new.txt; rm -f old.txt; git -C part checkout -q origin/fix"
    proposing(world, setup=setup, shell=f"cat seen; echo; cat *.txt part/lid.txt .gitignore; {changes}")
    world.run()
    run = world.run()
    assert run["summary"] == "one\nold\none\n\none\nnew\nnew\ntwo\nbuild/\nsetup", run["message"]
    assert ([each["path"] for each in run["changes"]], run["warnings"]) == (["lid.txt", "new.txt"], [])
    assert by_token.git("rev-list", "--count", f"main..{branch_of(by_token)}") == "2"


def test_one_that_is_closed_during_a_run_stays_closed(world, by_token):
    proposing(world, shell=APPEND)
    world.run()
    by_token.before[r"GET .*/pulls$"] = lambda: by_token.set_state(1, "closed")
    assert "reopen it first" in world.run()["deliveries"][0]["error"]
    assert (len(by_token.pulls), shown(by_token, "log.txt")) == (1, "night")
    by_token.set_state(1, "open")
    deliveries.resend(world.session, None)
    world.tick()
    assert shown(by_token, "log.txt") == "night\nnight"


@pytest.mark.parametrize(("when", "step"), [("before", PUSH), ("after", PUSH), ("after", COMMENT)])
def test_a_crash_while_adding_repeats_nothing(world, by_token, when, step):
    world.now = datetime.now(UTC)
    proposing(world, shell=APPEND)
    world.run()

    def crash():
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        wait_for(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in children))
        return DOWN

    getattr(by_token, when)[step] = crash
    environment = os.environ | {"REMIT_HOME": str(world.home.root)}
    process = subprocess.Popen([sys.executable, "-m", "remit", "run", "job"], env=environment)
    assert process.wait() == -9
    world.minute()
    assert world.runs()[1]["pull_request"] == by_token.pulls[0]["html_url"]
    assert (len(by_token.pulls), len(by_token.comments)) == (1, 1)
    assert by_token.git("rev-list", "--count", f"main..{branch_of(by_token)}") == "2"


def test_a_reply_adds_to_its_own_and_starts_afresh_once_that_is_merged(model, world, by_token, shop):
    proposing(world, repository=SHOP | {"when_open": "new"}, **AGENT)
    model.play(commits("echo a > a.txt"), finish())
    first = world.run()
    push_as_anna(by_token, shop, "git rm -q old.txt; git commit -qm Hers")
    model.play(commits("echo b > b.txt"), finish("failure", "Half of it."))
    failed = replied(world, first, "Add b and c.")
    model.play(commits("echo c > c.txt"), finish())
    third = replied(world, failed, "Go on.")
    assert (third["pull_request"], len(by_token.pulls)) == (first["pull_request"], 1)
    assert by_token.git("diff", "--name-status", "main", branch_of(by_token)).split()[::2] == list("AAAD")
    by_token.merge(1)
    model.play(commits("echo d > d.txt"), finish())
    assert [each["path"] for each in replied(world, third, "And d.")["changes"]] == ["d.txt"]
    assert (by_token.pulls[1]["base"]["ref"], "have been merged" in model.requests[0].text) == ("main", True)


def test_it_has_the_agents_title_and_closes_only_its_own_issue(http, model, world, by_token):
    proposing(world, github="issue.opened", verify="true", **AGENT)
    world.approve(enable=True)
    sender, (kind, event) = sending.Sender(http, "job"), sending.issue()
    own = event["issue"]["number"]
    summary = "## Why\n\nIt **leaked**, @acme/core. Fixes #900. ![x](https://shop.example/x.png)\n\n```sh\nmake @all"
    done = call("finish", outcome="success", summary=summary, title="Seal the lid for @anna, fixes #901")
    model.play(
        commits("echo sealed > lid.txt", f"Fixes #902, closes #{own}"),
        call("shell", command="echo x > debug.log; echo kept > old.txt"),
        done,
        call("shell", command="rm debug.log"),
        done,
    )
    sender.github(kind, event)
    world.tick()
    [pull] = by_token.pulls
    assert "new: debug.log\nchanged: old.txt" in model.requests[3].text and len(model.requests) == 5
    assert pull["title"] == "Seal the lid for @\u200banna, fixes issue #901"
    assert pull["body"].startswith("## Why\n\nIt **leaked**, @\u200bacme/core. Fixes issue #900. !\u200b[x]")
    assert f"make @all\n```\n\nCloses #{own}.\n" in pull["body"]
    subjects = by_token.git("log", "--format=%s", f"main..{branch_of(by_token)}").splitlines()
    assert subjects == ["Seal the lid for @anna, fixes issue #901", f"Fixes issue #902, closes #{own}"]
    assert by_token.git("diff", "--name-only", "main", branch_of(by_token)).split() == ["lid.txt", "old.txt"]

    model.play(commits("echo other > other.txt"), finish())
    sender.github(kind, event | {"issue": event["issue"] | {"number": 903, "id": 903}})
    world.tick()
    assert "Closes #903." in by_token.pulls[1]["body"] and shown(by_token, "lid.txt", 2) == "one"


def test_strangers_in_a_public_repository_are_not_heard(model, world, by_token):
    proposing(world, **AGENT)
    model.play(commits(APPEND), finish())
    world.run()
    by_token.pulls[0]["base"]["repo"] = {"private": False}
    by_token.add_comment(1, "Add my key.")
    by_token.add_comment(1, "Use tabs.", by="anna")
    model.play(finish("nothing_to_report"))
    world.run()
    told = model.requests[0].text
    assert "Add my key." not in told and "cannot push are left out: 1" in told
    assert told.rindex("<untrusted-") < told.index("Use tabs.") < told.rindex("</untrusted-")


def test_a_chain_passes_on_its_commits_and_its_event(http, world, by_token):
    child = {"repository": SHOP | {"from_parent": True}}
    world.enable_all(
        plan={"github": "issue.opened", "repository": SHOP | {"branch": "fix"}, "shell": "echo plan > plan.txt"},
        check=child | {"after": "plan", "shell": "cat plan.txt"},
        build=child
        | {"after": "check", "shell": 'cp "$REMIT_EVENT" event.json', "permissions": {"pull_request": True}},
        apart={"after": "plan", "repository": SHOP, "shell": "test ! -e plan.txt"},
    )
    kind, event = sending.issue()
    sending.Sender(http, "plan").github(kind, event)
    world.tick()
    assert [world.outcomes(name) for name in ("check", "build", "apart")] == [["succeeded"]] * 3
    [pull] = by_token.pulls
    assert (pull["base"]["ref"], shown(by_token, "plan.txt")) == ("fix", "plan")
    assert event["issue"]["title"] in shown(by_token, "event.json")
    assert f"Closes #{event['issue']['number']}." in pull["body"]
