"""Naming an agent, in a manifest and in the config, and what review and the grant make of it."""

import json
import re
from pathlib import Path

import pytest

from remit.agents.choice import load_presets
from remit.control.approval.approve import GrantTerms, make_offers
from remit.control.approval.review import build_reviews
from remit.control.tasks import propose
from remit.model.errors import BadInput
from remit.model.grants.grant import Rights
from tests.support.served import member


def review(session, **terms):
    return next(build_reviews(session, make_offers(session, ["job"], GrantTerms(**terms))))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"agent": "claude_code"}, "Did you mean 'claude-code'"),
        ({"agent": "Codex"}, "codex speaks the openai-responses API, and this model's provider speaks openai-chat"),
        ({"model": 'scripted:a"b'}, "only letters, digits"),
        ({"permissions": {"tools": ["read_file", "search"]}}, "only `ask` can be left out, not write_file"),
        ({"permissions": {"tools": ["shell", "notes.add"]}}, "only `ask` can be left out, not read_file"),
    ],
)
def test_what_cannot_work_or_be_held_is_refused_at_apply(agent, world, keys, words):
    world.configure('[servers.notes]\ncommand = ["true"]')
    with pytest.raises(BadInput, match=re.escape(words)):
        world.apply(job=agent.task(**keys))


def test_an_approval_cannot_seem_to_take_a_tool_away(agent, world):
    world.apply(job=agent.task())
    with pytest.raises(BadInput, match="not shell"):
        review(world.session, deny=Rights(tools=("shell",)))
    assert "ask" not in review(world.session, deny=Rights(tools=("ask",))).allowed["tools"][0]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ('command = ["bin/agent"]', "a full path"),
        ('command = ["agent", "--key={{key}}"]', "by `env` or `files`"),
        ('command = ["agent"]\nenv = {A = "{{ modle }}"}', "Did you mean 'model'"),
        ('command = ["agent"]\nfiles = {"../x" = ""}', "from its home"),
        ('command = ["agent"]\nfiles = {"a" = "", "a/b" = ""}', "inside another"),
        ('command = ["agent"]\nhelpers = []', "unknown key"),
    ],
)
def test_a_fault_in_the_config_is_named(world, settings, words):
    world.configure(f'[agents.mine]\napis = ["Google"]\n{settings}')
    with pytest.raises(BadInput, match=f"agents.mine.*{words}"):
        _ = world.session.config


def test_the_grant_pins_what_review_showed(agent, world):
    agent.configure('helper_models = ["tiny"]')
    agent.approved('os.environ["MODEL"] = "tiny"; finish(think()[:1])')
    shown = review(world.session).policies
    assert (shown["agent runs"], shown["helper models"]) == (f"python3 -I {agent.program}", "tiny")
    agent.configure(command=["false"])
    assert world.run()["summary"] == "[200]"
    assert "changed since it was last approved" in "".join(review(world.session).warnings)


def test_a_missing_agent_is_named_with_its_install_command(agent, world):
    agent.configure(command=["no-such-agent"])
    agent.approved()
    assert "`pipx install mine`" in "".join(review(world.session).warnings)
    run = world.run()
    assert (run["reason"], "`pipx install mine`" in run["message"]) == ("tool-unavailable", True)


def test_a_program_in_the_accounts_own_folders_is_for_admins_only(agent, world):
    (program := world.root / "user" / "agent").write_text(f"#!/bin/sh\nexec python3 -I {agent.program}\n")
    program.chmod(0o755)
    agent.configure(command=["~/agent"])
    assert agent.ran()["status"] == "succeeded"
    second = member(world)
    propose.add_task(second, "job", agent.task())
    seen = review(second)
    assert "an admin must install" in "".join(seen.warnings)
    assert str(program) not in seen.offer.authority.toolchains


def test_the_presets_and_the_manual_name_the_versions_that_are_tested():
    pinned = json.loads(Path(__file__).with_name("package.json").read_text())["dependencies"]
    del pinned["@anthropic-ai/sandbox-runtime"]  # no agent
    commands = {f"npm install --global {name}@{version}" for name, version in pinned.items()}
    assert {preset.install for preset in load_presets().values()} == commands
    manual = (Path(__file__).parents[3] / "docs" / "coding-agents.md").read_text()
    assert all(command.split()[-1] in manual for command in commands)
