"""Which of GitHub's payloads start a task."""

import copy

import pytest

from remit.model.errors import BadInput
from remit.model.github.filters import EVENTS, GitHubTrigger
from remit.model.github.payloads import CHECKS, read_event
from remit.model.github.summary import summarise_payload
from remit.model.loose_json import LooseJson
from tests.control.webhooks.sending import BOT, FORK, REPOSITORY, check, comment, issue, named, pull, pulls_into, push

APP = {"login": "some-ci[bot]", "type": "Bot"}
ANY_CHECK = {"forks": True}


def verdict(event, **filters):
    """The event's name if it starts the task, or else why not."""
    found = read_event(event[0], LooseJson(event[1]))
    return (
        found
        if isinstance(found, str)
        else GitHubTrigger(**{"events": EVENTS} | filters).explain_mismatch(found) or found.event
    )


@pytest.mark.parametrize(
    ("event", "filters", "words"),
    [
        (pull(), {}, "pull_request.opened"),
        (pull("reopened"), {}, "pull_request.opened"),
        (pull("ready_for_review"), {}, "pull_request.opened"),
        (pull("synchronize"), {}, "pull_request.updated"),
        (pull("edited"), {}, "this action"),
        (pull("closed"), {}, "pull_request.closed"),
        (pull("closed", merged=True, repo=FORK), {}, "pull_request.merged"),
        (comment("\ufeff /Fix, please\r\n"), {"command": ("/fix",)}, "issue.commented"),
        (comment("/fixed it"), {"command": ("/fix",)}, "`command`"),
        (comment("> /fix"), {"command": ("/fix",)}, "`command`"),
        (comment("Say /fix"), {"command": ("/fix",)}, "`command`"),
        (comment("/fix", action="edited"), {}, "this action"),
        (comment("Why?", pull_request={"url": "u"}), {}, "pull_request.commented"),
        (pull(), {"events": ("push",)}, "not among the task's `events`"),
        (pull(draft=True), {}, "`drafts` is off"),
        (pull(draft=None), {}, "does not say"),
        (pull(draft=True), {"drafts": True}, "pull_request.opened"),
        (pull(repo=FORK), {}, "`forks` is off"),
        (pull(repo=None), {}, "`forks` is off"),
        (pull(repo=None), {"forks": True}, "pull_request.opened"),
        (pull(repo=REPOSITORY | {"fork": True}), {}, "pull_request.opened"),
        (pull(base="dev"), {"branches": ("main", "fix")}, "`branches`"),
        (pull("labeled", label="Ship It"), {"labels": ("ship it",)}, "pull_request.labeled"),
        (issue("labeled", label="docs", labels=named("bug", "docs")), {"labels": ("bug",)}, "`labels`"),
        (issue(labels=named("BUG")), {"labels": ("bug",), "branches": ("main",)}, "issue.opened"),
        (issue(), {"labels": ("bug",)}, "`labels`"),
        (issue(), {"senders": ("octocat",)}, "issue.opened"),
        (issue(), {"senders": ("another",)}, "`senders`"),
        (issue(sender=BOT), {}, "`bots` is off"),
        (issue(sender=None), {}, "`bots` is off"),
        (issue(sender=BOT), {"bots": True}, "issue.opened"),
        (issue(sender=BOT), {"senders": ("dependabot[bot]",)}, "issue.opened"),
        (push("refs/tags/v1"), {}, "a tag"),
        (push(deleted=True), {}, "deletion"),
        (("star", {}), {}, "kind of event"),
        (check("workflow_run"), {"branches": ("main",)}, "check.failed"),
        (check("workflow_run", conclusion="timed_out"), {}, "check.failed"),
        (check("workflow_run", conclusion="cancelled"), {}, "has not failed"),
        (check("workflow_run", sender=BOT), {}, "`bots` is off"),
        (check("workflow_run", repo=FORK), {}, "`forks` is off"),
        (check("workflow_run", repo=FORK), ANY_CHECK, "check.failed"),
        (check("workflow_run", repo=FORK), ANY_CHECK | {"branches": ("main",)}, "`branches`"),
        (check("workflow_run", pull_requests=pulls_into(REPOSITORY)), {}, "check.failed"),
        (check("workflow_run", pull_requests=pulls_into(FORK)), {}, "check.failed"),
        (check("check_run"), {}, "does not say whether it comes from a fork"),
        (check("check_run", pull_requests=pulls_into(REPOSITORY)), {}, "check.failed"),
        (check("check_run", app="some-ci"), {}, "check.failed"),
        (check("check_suite", app="some-ci", branch=None), {}, "`forks` is off"),
        (check("check_suite", app="some-ci", sender=APP), {}, "check.failed"),
        (check("check_suite", app="some-ci", sender=APP, author="renovate[bot]"), {}, "`bots` is off"),
    ],
)
def test_what_starts_a_task(event, filters, words):
    assert verdict(event, **filters) == words if words in EVENTS else words in verdict(event, **filters)


def test_branch_patterns():
    def taken(*patterns):
        branches = ("main", "Main", "v1.2", "v1x2", "fix/a", "fix/a/b", "été-1")
        return [each for each in branches if verdict(push(f"refs/heads/{each}"), branches=patterns) == "push"]

    assert taken("main", "v1.2", "été-*") == ["main", "v1.2", "été-1"]
    assert (taken("fix/*"), taken("fix/**"), taken("**/b")) == (["fix/a"], ["fix/a", "fix/a/b"], ["fix/a/b"])
    assert taken("**", "!*", "!fix/**", "fix/a") == ["fix/a"]


def damaged(value):
    """It with each of its parts in turn replaced by each wrong thing."""
    yield from (None, True, 5, 1.5, "\ud800\0", [], [None, [{}]], {}, {"id": {}})
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for part in damaged(value[key]):
            changed = copy.copy(value)
            changed[key] = part
            yield changed


def test_no_shape_of_payload_is_a_fault():
    checks = [check(kind, pull_requests=pulls_into(REPOSITORY)) for kind in CHECKS]
    for kind, whole in (pull(labels=named("a")), issue("labeled", label="a"), push(), comment("/a"), *checks):
        for payload in damaged(whole):
            assert "\0" not in summarise_payload(LooseJson(payload)).encode().decode()
            try:
                assert verdict((kind, payload), branches=("*",), labels=("a",), **ANY_CHECK)
            except BadInput as error:
                assert "The payload has no" in error.message
