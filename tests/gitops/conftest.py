import json

import pytest
import typer

from remit.cli.commands import check, define, tasks
from remit.cli.main import build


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
    """The real commands in this process, on the world's session. Gives all that they print, or their JSON."""
    monkeypatch.chdir(world.work)
    for module in (check, define, tasks):
        monkeypatch.setattr(module, "open_session", lambda: world.session)
    command = typer.main.get_command(build())

    def run(line, expect=0):
        capsys.readouterr()
        assert (command(line.split(), "remit", standalone_mode=False) or 0) == expect
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in line else printed.out + printed.err

    return run
