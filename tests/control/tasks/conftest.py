"""Fixtures that write manifests and run commands on them."""

import json

import pytest

from remit.cli.commands import check, define, tasks
from tests.support.in_process import commands


@pytest.fixture
def write(world):
    """Writes a manifest: text as it is, or tasks by name, each of which runs `true` unless it says otherwise."""

    def written(name, text=None, /, **named):
        path = world.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        document = {"tasks": {task: {"shell": "true"} | keys for task, keys in named.items()}}
        path.write_text(json.dumps(document, indent=1) if text is None else text)
        return path

    return written


@pytest.fixture
def cli(world, monkeypatch, capsys):
    """The real commands in this process, on the world's session."""
    monkeypatch.chdir(world.work)
    for module in (check, define, tasks):
        monkeypatch.setattr(module, "open_session", lambda: world.session)
    return commands(capsys)
