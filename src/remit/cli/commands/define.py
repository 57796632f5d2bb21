"""apply, check, edit, duplicate, export."""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.options import Json, Manifest, Name, Names, Revision, Yes
from remit.cli.render.applied import print_applied, warn_of_stopped
from remit.cli.render.tasks import next_step, report_change
from remit.cli.reviewing import review_and_approve
from remit.cli.terminal import Terminal
from remit.control import documents, inspect, propose
from remit.control.approve import Terms, offers
from remit.control.propose import Applied
from remit.control.session import Session
from remit.manifest.writer import manifest_of, to_yaml
from remit.model.errors import BadInput, RemitError
from remit.model.task import State


def apply(file: Manifest, yes: Yes = False, as_json: Json = False) -> None:
    """The file applies whole or not at all. Applying never approves anything, even with --yes."""
    session = open_session()
    _report(Terminal(as_json), session, propose.apply(session, file), yes)


def check(file: Manifest, as_json: Json = False) -> None:
    out, results = Terminal(as_json), propose.check(open_session(), file)
    if as_json:
        out.document([{"name": each.task.name, "change": each.change, "stops": each.stopped} for each in results])
    else:
        out.say(f"{file} is valid. Applying it would leave:")
        print_applied(out, results)


def edit(name: Name, revision: Revision = None, yes: Yes = False, as_json: Json = False) -> None:
    """Opens $VISUAL or $EDITOR. If the edit cannot be applied, the file is kept."""
    session, out = open_session(), Terminal(as_json)
    task = inspect.task_to_change(session, name, revision)
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if not editor and not out.can_ask:
        raise BadInput("There is no terminal for an editor. Use `remit export` and `remit apply`.")
    with tempfile.NamedTemporaryFile(prefix=f"remit-{task.name}-", suffix=".yaml", delete=False) as file:
        file.write(to_yaml(manifest_of({task.name: task.definition})).encode())
    try:
        if status := subprocess.call(f"{editor or 'vi'} {shlex.quote(file.name)}", shell=True):
            raise BadInput(f"The editor exited with status {status}.")
        applied = propose.edit(session, task, Path(file.name))
    except RemitError as error:
        error.message += f"\nNothing was changed. Your text is in {file.name}"
        raise
    os.unlink(file.name)
    if task.source and applied.change == "changed":
        out.warn(f"{task.source} is as it was, so applying it again would undo this edit.")
    _report(out, session, [applied], yes)


def duplicate(
    name: Name,
    new_name: Annotated[str | None, typer.Argument(help="The copy's name; NAME-copy by default.")] = None,
    revision: Revision = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    session = open_session()
    report_change(Terminal(as_json), session, propose.duplicate(session, name, new_name, revision), "Created")


def export(names: Names = None, as_json: Json = False) -> None:
    """All of them, unless some are named. Applying the result changes nothing."""
    session = open_session()
    found = [inspect.task(session, name) for name in names] if names else inspect.tasks(session)
    manifest = manifest_of({each.task.name: each.task.definition for each in found})
    if as_json:
        Terminal(as_json).document(manifest)
    else:
        sys.stdout.buffer.write(to_yaml(manifest).encode())


def _report(out: Terminal, session: Session, results: Sequence[Applied], yes: bool) -> None:
    if out.as_json:
        overviews = inspect.overviews(session, [each.task for each in results])
        pairs = zip(overviews, results, strict=True)
        out.document([documents.task(each) | {"change": one.change, "stopped": one.stopped} for each, one in pairs])
        warn_of_stopped(out, results)
        return
    print_applied(out, results)
    warn_of_stopped(out, results)
    drafts = {each.task.id: each.task for each in results if each.task.state is State.DRAFT}
    stopped = [each.task.id for each in results if each.stopped]
    if stopped and out.can_ask and not yes and out.confirm("Review and enable again now?"):
        for task in review_and_approve(out, session, offers(session, stopped, Terms()), enable=True, yes=False):
            del drafts[task.id]
    if len(drafts) == 1:
        next_step(out, *drafts.values())
    elif drafts:
        out.suggest("Review and approve the drafts", "remit approve --all --enable")
