"""`remit check`, which lists the faults of manifests and changes nothing."""

from typing import Annotated, Any

import typer

from remit.app import open_session
from remit.cli.exit_codes import BAD_INPUT
from remit.cli.options import Json, Manifests
from remit.cli.progress import progress_bar
from remit.cli.render.applied import print_applied, warn_of_passed_over
from remit.cli.terminal import Terminal
from remit.control.tasks import checking
from remit.control.tasks.checking import ManifestCheck
from remit.manifest.errors import MAX_FAULTS
from remit.model.errors import BadInput, error_document
from remit.model.messages.wording import format_count

Standalone = Annotated[
    bool, typer.Option("--standalone", help="For CI: use no home, no config, and none of the tasks' folders.")
]


def check(paths: Manifests, standalone: Standalone = False, as_json: Json = False) -> None:
    """Each fault has its file and line. The exit status is 2 if there is any."""
    with progress_bar("Checking") as progress:
        checked = (
            checking.check_standalone(paths, progress)
            if standalone
            else checking.check_manifests(open_session(), paths, progress)
        )
    out = Terminal(as_json)
    if as_json:
        out.print_json(_build_document(checked))
    else:
        _print_report(out, checked)
    if checked.faults:
        raise typer.Exit(BAD_INPUT)


def _print_report(out: Terminal, checked: ManifestCheck) -> None:
    stderr = Terminal(as_json=False, stderr=True)
    for fault in checked.faults:
        stderr.print_line(fault.message.replace("\n", " "))
    if checked.faults:
        stderr.print_line((_format_fault_count(checked), "bold red"))
    else:
        tasks, files = (
            format_count(len(checked.reading.places), "task"),
            format_count(len(checked.reading.manifests), "manifest"),
        )
        out.print_line(f"Valid: {tasks} in {files}.", " Applying would leave:" if checked.results else "")
    if checked.results:
        print_applied(out, checked.results)
    warn_of_passed_over(out, checked.reading.passed_over)
    for unchecked in checked.unchecked:
        out.print_warning(f"Not checked: {unchecked}.")


def _format_fault_count(checked: ManifestCheck) -> str:
    more = " The search stopped there." if len(checked.faults) >= MAX_FAULTS else ""
    return f"{format_count(len(checked.faults), 'fault')}.{more}"


def _build_document(checked: ManifestCheck) -> dict[str, Any]:
    planned = {applied.task.name: {"change": applied.change, "stops": applied.stopped} for applied in checked.results}
    document: dict[str, Any] = {
        "valid": not checked.faults,
        "faults": [
            {"file": fault.file, "line": fault.line, "task": fault.task, "key": fault.key, "message": fault.problem}
            for fault in checked.faults
        ],
        "tasks": [
            {"name": name, "file": str(place.path), **planned.get(name, {"change": None, "stops": None})}
            for name, place in checked.reading.places.items()
        ],
        "unchecked": checked.unchecked,
        "passed_over": list(map(str, checked.reading.passed_over)),
    }
    if checked.faults:
        document |= error_document(BadInput.code, f"{_format_fault_count(checked)} {checked.faults[0].message}")
    return document
