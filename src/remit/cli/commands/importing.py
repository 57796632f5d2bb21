"""`remit import`, which makes drafts of another scheduler's jobs and reports what did not carry over."""

import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from remit.app import open_session
from remit.cli.exit_codes import BAD_INPUT
from remit.cli.guidance import suggest_approving_all
from remit.cli.options import Json, Yes
from remit.cli.progress import progress_bar
from remit.cli.terminal import Terminal
from remit.control import importing
from remit.control.importing import ImportedJob, ImportReport
from remit.importers import FORMATS, ImportFormat, ImportNote, find_format
from remit.manifest.writer import to_yaml
from remit.model.advice import Command, next_step

_LEARN_ALL = Command("learn", options="--all --next")


def import_jobs(
    kind: Annotated[str, typer.Argument(metavar="FORMAT", help=f"One of: {', '.join(FORMATS)}.")],
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE", help="The jobs, or - for standard input. For systemd, timers or their folders."),
    ],
    system: Annotated[bool, typer.Option("--system", help="The crontab has a user column.")] = False,
    only_print: Annotated[bool, typer.Option("--print", help="Print a manifest, and store nothing.")] = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """It lists what could not be carried over. Nothing is approved, and the old scheduler is left as it is."""
    import_format = find_format(kind, system=system)
    parsed = import_format.read(*(None if file == "-" else Path(file) for file in files))
    with progress_bar("Importing") as progress:
        origin = import_format.name.split()[0]
        report = importing.import_jobs(open_session(), origin, parsed, store=not only_print, progress=progress)
    out = Terminal(as_json, stderr=only_print)
    if as_json:
        out.print_json(report.manifest if only_print else _build_document(import_format, report, parsed.notes))
    elif only_print:
        sys.stdout.buffer.write(to_yaml(report.manifest).encode())
        sys.stdout.flush()
    else:
        rows = [
            ((imported.name or "-", "bold"), imported.change, imported.job.place, _summarize_requests(imported))
            for imported in report.jobs
        ]
        out.print_table(("name", "change", "from", "asks for"), rows)
    if only_print or not as_json:
        _print_notes(out, report, parsed.notes)
        _print_advice(out, import_format, report, is_stored=not only_print)
    if all(imported.change == "left out" for imported in report.jobs):
        raise typer.Exit(BAD_INPUT)


def _build_document(import_format: ImportFormat, report: ImportReport, notes: list[ImportNote]) -> dict[str, Any]:
    jobs = [
        {
            "name": imported.name,
            "change": imported.change,
            "place": imported.job.place,
            "held": bool(imported.job.hold_reasons),
            "notes": [vars(note) for note in imported.job.notes],
        }
        for imported in report.jobs
    ]
    advice = [import_format.differences, _describe_old_scheduler(import_format, report)]
    if _has_unconfined_commands(report):
        advice.append(next_step("Once they are approved, to learn the permissions that they need", _LEARN_ALL))
    return {"jobs": jobs, "notes": [vars(note) for note in notes], "secrets": report.secrets, "advice": advice}


def _summarize_requests(imported: ImportedJob) -> str:
    """Summarize what is notable in an imported job's draft, for the table's "asks for" column."""
    if not imported.proposal or imported.change == "kept":
        return ""
    traits = {
        "by hand only": not imported.keys.keys() & {"schedule", "after"},
        "unconfined": imported.keys["permissions"].get("unconfined"),
        "no time limit": imported.keys["timeout"] == "none",
        "secrets": imported.secrets,
    }
    return ", ".join(label for label, applies in traits.items() if applies)


def _print_notes(out: Terminal, report: ImportReport, file_notes: list[ImportNote]) -> None:
    """Print why jobs were left out, and what changed in the rest. A note that jobs share is printed once."""

    def print_section(title: str, notes: Iterable[ImportNote], names: dict[ImportNote, str | None], style: str) -> None:
        if distinct := dict.fromkeys(notes):
            out.print_heading(title)
            for note in distinct:
                name = f" ({names[note]})" if names.get(note) else ""
                out.print_paragraph(f"{note.place}{name}: " + note.message, style)

    left_out = [imported for imported in report.jobs if imported.change == "left out"]
    names: dict[ImportNote, str | None] = {
        note: imported.job.name for imported in left_out for note in imported.job.notes
    }
    print_section("Left out", names, names, "red")
    job_notes = [
        (note, imported.name)
        for imported in report.jobs
        if imported.change != "left out"
        for note in imported.job.notes
    ]
    note_counts = Counter(note for note, _ in job_notes)
    names = {note: name for note, name in job_notes if note_counts[note] == 1}
    print_section("Not carried over as it was", [*file_notes, *note_counts], names, "yellow")


def _print_advice(out: Terminal, import_format: ImportFormat, report: ImportReport, *, is_stored: bool) -> None:
    """Print the counts, the secrets that were found, and what to do about the old scheduler."""
    changes = Counter(imported.change for imported in report.jobs)
    out.print_line()
    if changes["left out"] == len(report.jobs):
        return out.print_paragraph("No job could be carried over.", "bold red")
    if is_stored:
        out.print_line(", ".join(f"{count:,} {change}" for change, count in changes.items()).capitalize() + ".")
    if report.secrets and is_stored:
        out.print_paragraph(f"Credentials are now kept as the secrets {', '.join(report.secrets)}.")
    elif report.secrets:
        out.print_warning(f"Nothing was stored, so these secrets are not set: {', '.join(report.secrets)}.")
    out.print_paragraph(import_format.differences)
    out.print_paragraph(_describe_old_scheduler(import_format, report), "bold yellow")
    if is_stored and (changes["created"] or changes["changed"]):
        suggest_approving_all(out)
    if is_stored and _has_unconfined_commands(report):
        out.print_suggestion("Then have Remit watch their next runs, and propose permissions", _LEARN_ALL)
    return None


def _has_unconfined_commands(report: ImportReport) -> bool:
    stored = (imported.keys for imported in report.jobs if imported.change in ("created", "changed", "unchanged"))
    return any("shell" in keys and keys["permissions"].get("unconfined") for keys in stored)


def _describe_old_scheduler(import_format: ImportFormat, report: ImportReport) -> str:
    """Word the warning that the old scheduler still runs the jobs, with how to switch them off there."""
    some_stay = any(imported.change == "left out" or imported.job.hold_reasons for imported in report.jobs)
    stay = "Those that are left out, or run only by hand, still need it. " if some_stay else ""
    twice = "The old scheduler still holds these jobs, so one that you enable here runs twice."
    return f"{twice} {stay}{import_format.switch_off}"
