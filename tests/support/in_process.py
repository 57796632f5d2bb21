"""The real commands in this process, which spares each call the start of a Python."""

import json

import typer

from remit.cli.main import build_app


def commands(capsys):
    """Gives all that a command prints, or its JSON. An error is raised, and not printed."""
    command = typer.main.get_command(build_app())

    def run(line, expect=0):
        capsys.readouterr()
        assert (command(line.split(), "remit", standalone_mode=False) or 0) == expect
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in line else printed.out + printed.err

    return run
