"""A task with a repository on GitHub finds its events by polling, each once."""

import json
import sqlite3
import time
from contextlib import closing

import pytest

from remit.control import lifecycle, secrets
from remit.control.queries.why import explain_task
from remit.github_events import lists
from remit.operations.doctor.findings import Installation
from remit.operations.doctor.polls import check_polls
from remit.scheduler import github_poller
from remit.transitions import receive_events
from tests.control.webhooks.sending import Sender
from tests.repository.checkouts import make_checkout
from tests.repository.github.watching import deliver, origins, payloads, watching
from tests.support.github import GitHub


def ago(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - seconds))


def lists_read(github):
    return [call for call in github.calls if call.rest]


@pytest.mark.parametrize("signed_in", ["by_token", "by_app"])
def test_a_new_issue_runs_once_and_an_old_one_never(world, github, request, signed_in):
    request.getfixturevalue(signed_in)
    github.add_issue("Old", created_at=ago(600))
    watching(world, "issue.opened", task={"shell": 'grep -o "It leaks" "$REMIT_INPUT"'})
    github.add_issue("It leaks")
    for _ in range(3):  # each is a new scheduler
        world.minute()
    [run] = world.runs()
    assert (run["origin"], world.output(run)) == ("stranger (issue.opened acme/shop#2)", "It leaks\n")
    assert ["if-none-match" in call.headers for call in lists_read(github)] == [False, True, True]
    assert "It last polled GitHub" in " ".join(explain_task(world.session, "job").next)


def test_every_kind_of_event_is_found(world, by_token):
    github = by_token
    watching(world, "pull_request", "pull_request.labeled", "pull_request.closed", "pull_request.merged", name="pulls")
    watching(world, "issues", name="issues")
    watching(world, "push", "check.failed", name="code")
    github.add_pull("fix", draft=False)
    github.add_issue("It leaks")
    world.minute()
    github.add_label(1, "bug")
    github.add_label(2, "question", by="bert")
    github.add_push("fix", by="bert")
    github.add_workflow_run("fix")
    github.add_workflow_run("fix", "success")
    github.add_suite("fix")
    world.minute()
    github.set_state(1, "closed")
    github.set_state(1, "open", by="bert")
    world.minute()
    github.merge(1)
    world.minute()
    world.minute()
    assert [
        origin.removesuffix(" acme/shop#1)").replace("(pull_request.", "") for origin in origins(world, "pulls")
    ] == [*("anna opened", "bert updated", "anna labeled", "anna closed", "bert opened", "anna merged")]
    assert origins(world, "issues") == ["stranger (issue.opened acme/shop#2)", "bert (issue.labeled acme/shop#2)"]
    assert origins(world, "code") == [
        *("bert (push acme/shop@fix)", "anna (check.failed acme/shop@fix)", "bert (check.failed acme/shop@fix)")
    ]
    assert payloads(world, "code")[0]["commits"][0]["message"] == "Mend the lid"


def test_a_webhook_and_a_poll_make_one_run_whichever_is_first(http, world, by_token):
    watching(world, "issues", poll=True)
    sender, first = Sender(http), by_token.add_issue("By the webhook first")
    assert not deliver(sender, by_token, "issues", "opened", "stranger", issue=first)["duplicate"]
    second = by_token.add_issue("By the poll first")
    by_token.add_label(2, "bug")
    world.minute()
    assert deliver(sender, by_token, "issues", "opened", "stranger", issue=second)["duplicate"]
    assert deliver(sender, by_token, "issues", "labeled", "anna", issue=second, label={"name": "bug"})["duplicate"]
    assert len(world.runs()) == 3


@pytest.mark.parametrize("keys", [{"poll": False}, {}])
def test_it_does_not_poll_when_told_not_to_or_with_a_secret(http, world, by_token, keys):
    watching(world, "issues", **keys)
    if not keys:
        Sender(http)
    by_token.add_issue("It leaks")
    world.minute()
    assert (world.runs(), by_token.calls) == ([], [])


def test_a_position_that_was_not_stored_repeats_nothing(world, by_token, monkeypatch):
    watching(world, "issues")
    by_token.add_issue("It leaks")
    with monkeypatch.context() as crash:
        crash.setattr(github_poller, "record_poll", lambda *_, **__: False)
        world.minute()
    by_token.add_issue("It rattles")
    world.minute()
    assert [payload["issue"]["title"] for payload in payloads(world)] == ["It leaks", "It rattles"]


def test_events_wait_through_an_outage_and_a_full_queue(world, by_token, monkeypatch):
    monkeypatch.setattr(lists, "PAGE_SIZE", 2)
    watching(world, "issues")
    titles = [by_token.add_issue(f"Fault {number}")["title"] for number in range(5)]
    by_token.before["GET .*/issues$"] = lambda: (502, {"message": "Bad gateway"})
    world.minute()
    assert world.runs() == [] == world.notices()
    with monkeypatch.context() as full:
        full.setattr(receive_events, "EVENTS_A_DAY", 2)
        world.minute()
    assert len(world.runs()) == 2
    world.minute()
    assert [payload["issue"]["title"] for payload in payloads(world)] == titles


def test_more_events_than_are_read_are_reported(world, by_token, monkeypatch):
    monkeypatch.setattr(lists, "PAGE_SIZE", 1)
    monkeypatch.setattr(lists, "MOST_PAGES", 2)
    watching(world, "issues")
    for number in range(3):
        by_token.add_issue(f"Fault {number}")
    world.minute()
    assert len(world.runs()) == 2 and any("The oldest start no run" in message for message in world.messages())


def test_it_leaves_a_part_of_the_rate_limit_to_runs(world, by_token):
    watching(world, "issue.opened")
    limit = {"X-RateLimit-Limit": 5000, "X-RateLimit-Remaining": 900, "X-RateLimit-Reset": int(time.time()) + 600}
    by_token.after["GET .*/issues$"] = lambda: (200, [], limit)
    world.minute()
    world.advance(minutes=8)
    world.tick()
    assert len(lists_read(by_token)) == 1
    world.advance(minutes=3)
    world.tick()
    assert len(lists_read(by_token)) == 2


def test_a_lasting_fault_is_told_once_and_loses_nothing(world, github):
    watching(world, "issues")
    github.add_issue("It leaks")
    for _ in range(2):
        world.advance(minutes=10)
        world.tick()
    [message] = world.messages()
    assert "cannot poll GitHub" in message and "remit secret set GITHUB_TOKEN" in message and not github.calls
    [finding] = check_polls(Installation(world.home, opened_session=world.session))
    assert "job cannot poll" in finding.message
    secrets.put(world.session, "GITHUB_TOKEN", github.token_of("anna"))
    world.advance(minutes=10)
    world.tick()
    assert (len(world.runs()), world.notices()) == (1, ["approval"])


def test_what_happens_during_a_pause_is_passed_over(world, by_token):
    watching(world, "issues")
    world.minute()
    lifecycle.pause(world.session, "job")
    by_token.add_issue("During", created_at=ago(120))
    world.advance(hours=1)
    world.tick()
    lifecycle.resume(world.session, "job")
    by_token.add_issue("After")
    world.minute()
    assert [payload["issue"]["title"] for payload in payloads(world)] == ["After"]


def test_remits_own_actions_start_nothing(world, by_token):
    """It acts with the token of a person whose own comments and labels do start the task."""
    github, events = by_token, ("issues", "comment", "pull_request", "pull_request.closed", "push", "review")
    github.add_issue("Old", created_at=ago(600))
    github.add_pull("fix", draft=False, created_at=ago(600))
    watching(world, *events, name="watcher", drafts=True)
    requests = (
        {"action": "comment", "number": 1, "body": "It leaks."},
        {"action": "label", "number": 1, "labels": ["bug"]},
        {"action": "issue", "title": "Another", "labels": ["question"]},
        {"action": "review", "number": 2, "body": "Hm.", "comments": [{"path": "lid.txt", "line": 1, "body": "Why?"}]},
        {"action": "close", "number": 2},
    )
    rights = {"comment": 1, "labels": ["bug", "question"], "review": "comment", "issue": 1, "close": 1}
    run = world.ran(
        repository="github:acme/shop",
        shell='echo "$ASKED" > "$REMIT_GITHUB"; echo new > lid.txt',
        env={"ASKED": json.dumps(requests)},
        permissions={"github": rights, "pull_request": True},
    )
    assert [action["status"] for action in run["github"]] == ["delivered"] * 5 and run["pull_request"]
    github.add_activity(github.pulls[-1]["head"]["ref"], "0" * 40, "anna")
    world.minute()
    assert origins(world, "watcher") == []
    github.add_label(1, "question")
    github.add_comment(1, "Quite.", by="anna")
    world.minute()
    assert origins(world, "watcher") == ["anna (issue.labeled acme/shop#1)", "anna (issue.commented acme/shop#1)"]


@pytest.mark.sqlite
def test_a_server_that_is_killed_in_a_poll_repeats_nothing_and_loses_nothing(remit, tmp_path):
    with GitHub(make_checkout(tmp_path / "shop") / ".git") as github:
        remit.configure(f'[github]\nurl = "{github.url}"')
        remit("secret", "set", "GITHUB_TOKEN", stdin=None, input=github.token_of("anna"))
        remit.approved(enable=True, shell="true", github="comment", repository="github:acme/shop", approval="required")
        for number in (1, 2):
            github.add_issue("It leaks")
            github.add_comment(number, "Go", by="anna")
        github.before["/issues/2$"] = lambda: server.kill()
        server = remit.start("serve", "--port", "0")
        server.wait(60)
        assert len(remit.runs()) == 1
        with closing(sqlite3.connect(remit.home / "remit.db")) as store, store:
            store.execute("UPDATE polls SET due_at = 0")  # as it is a minute later
        remit("tick")
        assert sorted(run["origin"][-3:] for run in remit.runs()) == ["#1)", "#2)"]
        assert "It last polled GitHub" in remit("why", "job").stdout
        assert "does not poll GitHub" in remit("webhook", "job").stdout
