"""The manifest's keys for events, and what review says of them."""

import json

import pytest

from remit.control.approval.approve import GrantTerms, make_offers
from remit.control.approval.review import build_reviews
from remit.control.runs import run_actions
from remit.control.tasks import propose
from remit.model.errors import BadInput


def defined(world, **keys):
    world.apply(job={"shell": "true"} | keys)
    return world.task()["definition"]


def reviewed(world, **keys):
    world.apply(job=keys)
    return next(build_reviews(world.session, make_offers(world.session, ["job"], GrantTerms())))


def test_the_spellings_that_people_type(world):
    for written, events in {
        "Issues.Opened": ["issue.opened"],
        "pull_request.synchronize": ["pull_request.updated"],
        "PR labelled": ["pull_request.labeled"],
        "pull_request": ["pull_request.opened", "pull_request.updated"],
        "issues": ["issue.opened", "issue.labeled"],
        "check_run.failed": ["check.failed"],
        "check-failed": ["check.failed"],
        " PUSH ": ["push"],
    }.items():
        assert defined(world, github=written)["github"] == {"events": events}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"github": "isue.opened"}, "Did you mean 'issue.opened'"),
        ({"github": "release"}, "The events are"),
        ({"github": {"branches": "main"}}, "needs `events`"),
        ({"github": {"events": "push", "lables": "x"}}, "Did you mean 'labels'"),
        ({"github": {"events": "push", "labels": "bug"}}, "github.labels: applies to none"),
        ({"github": {"events": "issues", "forks": True}}, "github.forks: applies to none"),
        ({"github": {"events": "push", "senders": []}}, "nothing would pass"),
        ({"github": {"events": "push", "senders": "a, b"}}, "not a GitHub login"),
        ({"github": {"events": "push", "branches": "refs/tags/*"}}, "matches no branch"),
        ({"github": {"events": "push", "branches": "!main"}}, "only leaves branches out"),
        ({"webhook": "https://hooks.example"}, "true or false"),
        ({"webhook": True, "schedule": "once at 2031-01-01 09:00"}, "cannot also take events"),
    ],
)
def test_what_cannot_work_is_refused(world, keys, words):
    with pytest.raises(BadInput, match=words):
        defined(world, **keys)


def test_a_definition_applies_back_unchanged_and_queues(world):
    github = {"events": ["push", "pr.opened"], "branches": ["refs/heads/main"], "senders": "@Octocat", "forks": True}
    definition = defined(world, webhook=True, github=github, grace="1d", concurrency=2)
    assert (definition["overlap"], definition["github"]["senders"]) == ("queue", ["octocat"])
    assert propose.revise_task(world.session, "job", definition, 1).task.revision.number == 1
    plain = defined(world, webhook=False)
    assert (plain["overlap"], plain.keys() & {"webhook", "github"}) == ("skip", set())


def test_a_default_filter_goes_only_where_it_applies(world):
    tasks = {"pushes": {"github": "push"}, "issues": {"github": "issues"}, "plain": {}}
    world.apply_text(json.dumps({"defaults": {"shell": "true", "github": {"branches": "main"}}, "tasks": tasks}))
    found = [world.task(name)["definition"].get("github") for name in tasks]
    assert [each and each.get("branches", "any") for each in found] == [["main"], "any", None]


def test_a_key_by_hand_cannot_pass_for_an_events(world):
    world.approved(webhook=True)
    for key in ("webhook:1", "github:1"):
        with pytest.raises(BadInput, match="starts with none of"):
            run_actions.start(world.session, "job", key=key)


def test_review_shows_the_filters(world):
    found = reviewed(world, shell="true", github={"events": ["push", "pr.opened"], "labels": "bug", "drafts": True})
    assert [found.policies[label] for label in ("github", "branches", "labels", "also takes", "leaves out")] == [
        *("pull_request.opened, push", "any", "bug (for pull_request.opened)", "drafts", "bots, forks")
    ]


def test_review_warns_when_anyones_text_reaches_an_agent_with_rights(world, model):
    def is_warned(github, **permissions):
        found = reviewed(world, prompt="Triage.", model="scripted:any", github=github, permissions=permissions)
        return any("anyone's text" in each for each in found.warnings)

    assert is_warned("issue.opened", write="out")
    assert is_warned({"events": "pull_request", "forks": True}, network="shop.example")
    assert not is_warned("issue.opened")
    assert not is_warned("pull_request", write="out")
    assert not is_warned({"events": "issue.labeled", "senders": "octocat"}, write="out")
