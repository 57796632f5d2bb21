"""Arguments and options that several commands share."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from remit.model.errors import BadInput, RemitError


def complete_task(incomplete: str) -> list[str]:
    """List the names of tasks that start with what has been typed, for the shell's completion."""
    from remit.app import open_session
    from remit.control.queries.inspect import list_task_names

    with suppress(RemitError):
        return [name for name in list_task_names(open_session()) if name.startswith(incomplete)]
    return []


def complete_run(incomplete: str) -> list[tuple[str, str]]:
    """List the ids of recent runs that start with what has been typed, each with its task and status."""
    from remit.app import open_session
    from remit.control.queries.inspect import list_runs
    from remit.model.ids import shorten_id

    with suppress(RemitError):
        recent = [receipt.run for receipt in list_runs(open_session(), None, 50)]
        return [(shorten_id(run.id), f"{run.task} {run.status}") for run in recent if run.id.startswith(incomplete)]
    return []


def split_parameters(typed: list[str] | None) -> list[tuple[str, str]]:
    """Split each `--param` into its name and its value."""
    if wrong := [text for text in typed or () if "=" not in text]:
        raise BadInput(f"--param takes NAME=VALUE, as in city=Rome, not {wrong[0][:80]!r}.", code="bad-parameter")
    return [(name, value) for name, _, value in (text.partition("=") for text in typed or ())]


_TASK = typer.Argument(metavar="NAME", help="A task's name or id.", autocompletion=complete_task)

Many = list[str] | None
"""An option that may be repeated."""

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing.")]
WriteManifest = Annotated[
    bool, typer.Option("--write-manifest", help="Write learned permissions into the task's manifest, without asking.")
]
Params = Annotated[
    Many, typer.Option("--param", "-p", metavar="NAME=VALUE", help="Give a parameter a value. Repeat it for more.")
]
Name = Annotated[str, _TASK]
OptionalName = Annotated[str | None, _TASK]
Names = Annotated[Many, typer.Argument(help="Tasks' names or ids.", autocompletion=complete_task)]
RunId = Annotated[
    str,
    typer.Argument(
        metavar="RUN", help="A run's id or its start, or a task's name for its latest run.", autocompletion=complete_run
    ),
]
Port = Annotated[int | None, typer.Option(metavar="N", min=0, max=65535, help="Listen here, and not on 7420.")]
EvenWithoutSandbox = Annotated[
    bool,
    typer.Option(
        "--even-without-sandbox", help="Take a shared store's runs though no sandbox works here. Confined ones fail."
    ),
]
Revision = Annotated[int | None, typer.Option(metavar="N", help="Fail unless the task is at this revision.")]
Limit = Annotated[int, typer.Option("--limit", "-n", metavar="N", min=1, max=10**9, help="Show at most this many.")]
Manifests = Annotated[
    list[Path], typer.Argument(metavar="PATH...", help="Manifests in YAML or JSON, or folders of them.", readable=False)
]
