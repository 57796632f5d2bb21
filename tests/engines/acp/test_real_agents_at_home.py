"""The four real programs, for an owner who uses them too and has settings for each."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.engines.acp.conftest import KEY, entries
from tests.engines.acp.real import script
from tests.engines.acp.test_real_agents import (
    GUIDANCE,
    git,
    trial,  # noqa: F401
)
from tests.sandbox.world import snapshot
from tests.support.programs import need_program

OWNERS = "Answer in rhyme."
SKILL = f"---\nname: rhyme\ndescription: {OWNERS}\n---\n"
GUIDES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
AGENTS_SETTINGS = {
    ".claude/settings.json": json.dumps({"env": {"ANTHROPIC_MODEL": "other"}}),
    ".claude/CLAUDE.md": OWNERS,
    ".claude/skills/rhyme/SKILL.md": SKILL,
    ".claude.json": json.dumps({"hasCompletedOnboarding": True}),
    ".agents/skills/rhyme/SKILL.md": SKILL,
    ".codex/config.toml": 'model = "other"',
    ".codex/AGENTS.md": OWNERS,
    ".gemini/settings.json": json.dumps({"security": {"auth": {"selectedType": "oauth-personal"}}}),
    ".gemini/GEMINI.md": OWNERS,
    ".config/opencode/opencode.json": json.dumps({"model": "other/other"}),
    ".config/opencode/AGENTS.md": OWNERS,
    ".local/share/opencode/auth.json": "{}",
    ".opencode/opencode.json": "{}",
    **{f"{folder}{name}": OWNERS for folder in ("", "projects/") for name in GUIDES},
}
OTHER_SETTINGS = {
    ".gemini/.env": "GEMINI_API_KEY=dummy-of-the-owner",  # Gemini CLI finds it on its way up from the workspace
    ".gitconfig": "[user]\nname = Owner\nemail = owner@example.com\n",
    ".config/git/ignore": "*.bak\n",
    ".bashrc": "alias ll='ls -l'\n",
    ".profile": ". ~/.bashrc\n",
    ".npmrc": "fund=false\n",
}
EARLIER_PRESETS = Path(__file__).with_name("earlier_presets.toml").read_text()
COMMIT = 'git add . && git commit -qm "Add a greeting" && echo "home <$HOME> settings <$XDG_CONFIG_HOME>"'


class LivedIn:
    """A home folder with a checkout in it."""

    def __init__(self, trial):  # noqa: F811
        self.trial, self.home = trial, trial.world.root / "user"
        self.shop = self.home / "projects" / "shop"
        git(self.home, "init", self.shop)
        guides = {f"projects/shop/{name}": GUIDANCE for name in GUIDES}
        for name, content in (AGENTS_SETTINGS | OTHER_SETTINGS | guides).items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(content)
            os.utime(self.home / name, (1, 2))

    def run(self, *steps, earlier=False, **permissions):
        agent, world = self.trial.agent, self.trial.world
        self.trial.server.play(script(agent, *steps, agent.remit("finish", outcome="success", summary="Done.")))
        config = world.home.config.read_text()
        world.configure(EARLIER_PRESETS if earlier else "")
        task = {"prompt": "Add a greeting.", "agent": agent.name, "model": f"scripted:{agent.model}", "timeout": "2m"}
        world.approved(confined=True, workspace=str(self.shop), permissions=permissions, **task)
        world.home.config.write_text(config)
        world.configure("")
        return world.run()

    def add_a_greeting(self, **options):
        """Checks what holds in a sandbox and out of one, and gives the names of the settings that were read."""
        agent, server, before = self.trial.agent, self.trial.server, self._outside_the_checkout()
        run = self.run(agent.write(f"{self.shop}/greeting.txt", "Hello"), agent.shell(COMMIT), **options)
        assert (run["status"], run["refusals"], run["message"]) == ("succeeded", [], None)
        printed = [each.text for each in entries(self.trial.world, run) if each.kind == "tool_result"][-1]
        assert f"home <{self.home}> settings <>" in printed
        assert "denied" not in printed
        assert {request.key for request in server.requests} == {KEY}
        assert any(GUIDANCE in request.text for request in server.requests)
        assert not any(OWNERS in request.text for request in server.requests)
        after = self._outside_the_checkout()
        assert {path: after[path] for path in before} == before
        assert after.keys() == before.keys()
        return {name for name in AGENTS_SETTINGS | OTHER_SETTINGS if (self.home / name).stat().st_atime != 1}

    def _outside_the_checkout(self):
        found = snapshot(self.home)
        return {path: found[path] for path in found if path.is_file() and not path.is_relative_to(self.shop)}


@pytest.fixture
def lived_in(trial):  # noqa: F811
    return LivedIn(trial)


@pytest.mark.parametrize(("sandbox_name", "earlier"), [("landlock", False), ("bubblewrap", True)])
def test_it_works_quietly_and_keeps_off_its_owners_settings(confined, lived_in, earlier):
    assert lived_in.add_a_greeting(earlier=earlier, write=["."]) == set()
    assert git(lived_in.shop, "log", "--format=%an: %s") == "Remit: Add a greeting\n"


def test_unconfined_it_keeps_off_its_owners_settings_for_agents(lived_in, request):
    if len(socket.if_nameindex()) > 1 and "ON_LOOPBACK_ALONE" not in os.environ:
        need_program("bwrap")
        options = ["-q", "-p", "no:schemathesis", f"--basetemp={lived_in.home}/again"]  # that plugin is slow to load
        again = [sys.executable, "-m", "pytest", *options, request.node.nodeid]
        variables = {name: os.environ[name] for name in ("PATH", "HOME", "REMIT_TEST_AGENTS") if name in os.environ}
        done = subprocess.run(
            ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent", *again],
            env=variables | {"ON_LOOPBACK_ALONE": "1"},
            cwd=request.config.rootpath,
            capture_output=True,
            text=True,
        )
        assert "1 passed" in done.stdout, done.stdout + done.stderr
    else:
        assert lived_in.add_a_greeting(unconfined=True) <= OTHER_SETTINGS.keys()
        assert git(lived_in.shop, "log", "--format=%an") == "Owner\n"


@pytest.mark.parametrize("sandbox_name", ["bubblewrap"])
def test_its_commands_are_told_no_in_the_real_home(confined, lived_in):
    agent, home = lived_in.trial.agent, lived_in.home
    run = lived_in.run(agent.shell("mkdir -p ~/archive && mv AGENTS.md ~/archive/"), write=["."])
    assert run["refusals"] == [{"kind": "write", "target": str(home / "archive")}]
    assert f"--allow-write {home / 'archive'}" in run["message"]
    assert re.search("Read-only file system|Permission denied", lived_in.trial.server.requests[-1].text)
    assert ((home / "archive").exists(), (lived_in.shop / "AGENTS.md").exists()) == (False, True)


def test_with_nothing_to_write_only_a_command_that_tries_to_is_denied(lived_in):
    agent = lived_in.trial.agent
    run = lived_in.run(agent.shell("git status --short"), agent.shell("touch notes"), read=["~"])
    assert (run["status"], run["refusals"]) == ("denied", [{"kind": "write", "target": str(lived_in.shop / "notes")}])
