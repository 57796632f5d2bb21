"""check."""

from typing import Annotated, Any

import typer

from remit.app import open_session
from remit.cli.exit_codes import BAD_INPUT
from remit.cli.options import Json, Manifests
from remit.cli.progress import progress_bar
from remit.cli.render.applied import print_applied, warn_of_passed_over
from remit.cli.terminal import Terminal
from remit.control.tasks import checking
from remit.control.tasks.checking import Checked
from remit.manifest.errors import MOST_FAULTS
from remit.model.errors import BadInput
from remit.model.wording import counted

Standalone = Annotated[
    bool, typer.Option("--standalone", help="For CI: use no home, no config, and none of the tasks' folders.")
]


def check(paths: Manifests, standalone: Standalone = False, as_json: Json = False) -> None:
    """Each fault has its file and line. The exit status is 2 if there is any."""
    with progress_bar("Checking") as progress:
        found = (
            checking.check_standalone(paths, progress)
            if standalone
            else checking.check(open_session(), paths, progress)
        )
    out = Terminal(as_json)
    if as_json:
        out.document(_document(found))
    else:
        _print(out, found)
    if found.faults:
        raise typer.Exit(BAD_INPUT)


def _print(out: Terminal, found: Checked) -> None:
    errors = Terminal(as_json=False, stderr=True)
    for fault in found.faults:
        errors.say(fault.message.replace("\n", " "))
    if found.faults:
        errors.say((_count(found), "bold red"))
    else:
        tasks, files = counted(len(found.reading.places), "task"), counted(len(found.reading.manifests), "manifest")
        out.say(f"Valid: {tasks} in {files}.", " Applying would leave:" if found.results else "")
    if found.results:
        print_applied(out, found.results)
    warn_of_passed_over(out, found.reading.passed_over)
    for each in found.unchecked:
        out.warn(f"Not checked: {each}.")


def _count(found: Checked) -> str:
    more = " The search stopped there." if len(found.faults) >= MOST_FAULTS else ""
    return f"{counted(len(found.faults), 'fault')}.{more}"


def _document(found: Checked) -> dict[str, Any]:
    planned = {each.task.name: {"change": each.change, "stops": each.stopped} for each in found.results}
    document: dict[str, Any] = {
        "valid": not found.faults,
        "faults": [
            {"file": each.file, "line": each.line, "task": each.task, "key": each.key, "message": each.problem}
            for each in found.faults
        ],
        "tasks": [
            {"name": name, "file": str(place.path), **planned.get(name, {"change": None, "stops": None})}
            for name, place in found.reading.places.items()
        ],
        "unchecked": found.unchecked,
        "passed_over": list(map(str, found.reading.passed_over)),
    }
    if found.faults:
        document["error"] = {"code": BadInput.code, "message": f"{_count(found)} {found.faults[0].message}"}
    return document
