"""The examples on repositories, and the branch that an event may choose."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from remit.control import secrets
from remit.model.loose_json import LooseJson
from remit.model.outcome import AttemptEnded
from remit.model.repository import Repository
from remit.repository.event_branch import find_event_branch
from tests.control.webhooks import sending
from tests.repository.checkouts import sh
from tests.support.model_server import call, finish
from tests.support.programs import need_program

EXAMPLES = Path(__file__).parents[2] / "examples"
MAKEFILE = "update:\n\techo newer > lock.txt\ntest:\n\t! grep two lid.txt\n"


@pytest.fixture
def example(model, world, shop, by_token):
    need_program("make")
    (shop / "Makefile").write_text(MAKEFILE)
    sh(shop, "echo old > lock.txt; git add .; git commit -qm Make; git checkout -q fix; git merge -q --no-edit main")
    sh(shop, f"git push -q --all {by_token.folder}")
    world.configure(model.provider("anthropic", "anthropic"))
    secrets.put(world.session, "ANTHROPIC_API_KEY", "a-dummy-key")

    def enable(name):
        [applied] = world.apply_text((EXAMPLES / name).read_text().replace("notify: {to: [ops]}", ""))
        return world.approve(applied.task.name, enable=True).name

    return enable


def test_the_nightly_fix_is_ten_lines_at_most(world):
    text = (EXAMPLES / "flaky-test.yaml").read_text()
    world.apply_text(text)
    definition = world.task("flaky-test")["definition"]
    assert len(text.splitlines()) <= 10
    assert (definition["agent"], definition["budget"]["run"]) == ("claude-code", 2)
    assert definition["permissions"]["pull_request"]


def test_the_dependency_update(world, by_token, example):
    run = world.run(example("dependencies.yaml"))
    [pull] = by_token.pulls
    assert (run["pull_request"], pull["title"]) == (pull["html_url"], "dependencies: Update the dependencies")
    assert by_token.git("show", f"{pull['head']['ref']}:lock.txt") == "newer"


def test_the_issue_triage(http, world, model, by_token, example):
    model.play(call("shell", command="git log --format=%s"), finish("success", "It came with First."))
    sending.Sender(http, example("issue-triage.yaml")).github(*sending.issue())
    world.tick()
    assert (world.outcomes("issue-triage"), by_token.pulls) == (["succeeded"], [])
    assert "Make\nFirst" in model.requests[1].results[0]


def test_the_failed_check_is_fixed_on_its_own_branch(http, world, model, by_token, example):
    model.play(call("shell", command="echo three > lid.txt"), finish("success", "Closes #7 for @anna.\n\nIt leaked."))
    sender = sending.Sender(http, example("failed-check.yaml"))
    for suite, branch in enumerate(("fix", "main", "deleted"), 1):
        sender.github(*sending.check("workflow_run", branch=branch, check_suite_id=suite))
    world.tick()
    assert world.outcomes("fix-check") == ["succeeded", "nothing-to-do", "nothing-to-do"]
    [pull] = by_token.pulls
    assert (pull["base"]["ref"], pull["title"]) == ("fix", "fix-check: Closes issue #7 for @\u200banna.")


DEFINITION = SimpleNamespace(repository=Repository("github:acme/shop", event_branch=True), takes_forks=False)


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        (sending.pull(), "fix"),
        (sending.push("refs/heads/next"), "next"),
        (sending.check("check_run", app="ci", branch="a/b"), "a/b"),
        (sending.issue(), None),
        (sending.pull(repo=sending.FORK), "no-repository"),
        (sending.check("workflow_run", repo=sending.FORK), "no-repository"),
        (sending.check("check_suite"), "no-repository"),
        (("push", sending.push()[1] | {"repository": sending.FORK}), "no-repository"),
        (sending.check("workflow_run", branch="--upload-pack=id"), "no-repository"),
        (sending.check("workflow_run", branch="remit/job/1"), "nothing-to-do"),
    ],
)
def test_an_event_chooses_only_a_branch_of_the_tasks_own_repository(event, expected):
    try:
        found = find_event_branch(LooseJson(event[1]), ["Acme/Shop"], "job", DEFINITION)
    except AttemptEnded as refusal:
        found = refusal.reason
    assert found == expected
