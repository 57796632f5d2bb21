"""import."""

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
from remit.control.importing import Imported, Report
from remit.importers import FORMATS, ImportFormat, ImportNote, find_format
from remit.manifest.writer import to_yaml


def import_jobs(
    kind: Annotated[str, typer.Argument(metavar="FORMAT", help=f"One of: {', '.join(FORMATS)}.")],
    file: Annotated[str, typer.Argument(metavar="FILE", help="The jobs, or - for standard input.")],
    system: Annotated[bool, typer.Option("--system", help="The crontab has a user column.")] = False,
    only_print: Annotated[bool, typer.Option("--print", help="Print a manifest, and store nothing.")] = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """It lists what could not be carried over. Nothing is approved, and the old scheduler is left as it is."""
    source = find_format(kind, system=system)
    found = source.read(None if file == "-" else Path(file))
    with progress_bar("Importing") as progress:
        origin = source.name.split()[0]
        report = importing.import_jobs(open_session(), origin, found, store=not only_print, progress=progress)
    out = Terminal(as_json, stderr=only_print)
    if as_json:
        out.document(report.manifest if only_print else _document(source, report, found.notes))
    elif only_print:
        sys.stdout.buffer.write(to_yaml(report.manifest).encode())
        sys.stdout.flush()
    else:
        rows = [((each.name or "-", "bold"), each.change, each.job.place, _asks(each)) for each in report.jobs]
        out.table(("name", "change", "from", "asks for"), rows)
    if only_print or not as_json:
        _print_notes(out, report, found.notes)
        _print_advice(out, source, report, is_stored=not only_print)
    if all(each.change == "left out" for each in report.jobs):
        raise typer.Exit(BAD_INPUT)


def _document(source: ImportFormat, report: Report, notes: list[ImportNote]) -> dict[str, Any]:
    jobs = [
        {"name": each.name, "change": each.change, "place": each.job.place, "held": bool(each.job.hold_reasons)}
        | {"notes": [vars(note) for note in each.job.notes]}
        for each in report.jobs
    ]
    advice = [source.differences, _still_there(source, report)]
    return {"jobs": jobs, "notes": [vars(note) for note in notes], "secrets": report.secrets, "advice": advice}


def _asks(each: Imported) -> str:
    if not each.proposal or each.change == "kept":
        return ""
    wants = {
        "by hand only": not each.keys.keys() & {"schedule", "after"},
        "unconfined": each.keys["permissions"].get("unconfined"),
        "no time limit": each.keys["timeout"] == "none",
        "secrets": each.secrets,
    }
    return ", ".join(words for words, is_wanted in wants.items() if is_wanted)


def _print_notes(out: Terminal, report: Report, general: list[ImportNote]) -> None:
    def section(title: str, notes: Iterable[ImportNote], names: dict[ImportNote, str | None], style: str) -> None:
        if listed := dict.fromkeys(notes):
            out.heading(title)
            for note in listed:
                name = f" ({names[note]})" if names.get(note) else ""
                out.tell((f"{note.place}{name}: " + note.message), style)

    left_out = [each for each in report.jobs if each.change == "left out"]
    names: dict[ImportNote, str | None] = {note: each.job.name for each in left_out for note in each.job.notes}
    section("Left out", names, names, "red")
    owned = [(note, each.name) for each in report.jobs if each.change != "left out" for note in each.job.notes]
    shared = Counter(note for note, _ in owned)
    names = {note: name for note, name in owned if shared[note] == 1}
    section("Not carried over as it was", [*general, *shared], names, "yellow")


def _print_advice(out: Terminal, source: ImportFormat, report: Report, *, is_stored: bool) -> None:
    changes = Counter(each.change for each in report.jobs)
    out.say()
    if changes["left out"] == len(report.jobs):
        return out.tell("No job could be carried over.", "bold red")
    if is_stored:
        out.say(", ".join(f"{count:,} {change}" for change, count in changes.items()).capitalize() + ".")
    if report.secrets and is_stored:
        out.tell(f"Credentials are now kept as the secrets {', '.join(report.secrets)}.")
    elif report.secrets:
        out.warn(f"Nothing was stored, so these secrets are not set: {', '.join(report.secrets)}.")
    out.tell(source.differences)
    out.tell(_still_there(source, report), "bold yellow")
    if is_stored and (changes["created"] or changes["changed"]):
        suggest_approving_all(out)
    return None


def _still_there(source: ImportFormat, report: Report) -> str:
    some_stay = any(each.change == "left out" or each.job.hold_reasons for each in report.jobs)
    stay = "Those that are left out, or run only by hand, still need it. " if some_stay else ""
    twice = "The old scheduler still holds these jobs, so one that you enable here runs twice."
    return f"{twice} {stay}{source.switch_off}"
