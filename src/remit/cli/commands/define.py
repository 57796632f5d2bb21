"""`remit apply`, `edit`, `duplicate`, `rename` and `export`, which define tasks and turn them into manifests."""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.guidance import print_task_state, report_change, suggest_approving_all, suggest_next_steps
from remit.cli.options import Json, Manifests, Name, Names, Revision, Yes
from remit.cli.progress import progress_bar
from remit.cli.render.applied import (
    diff_changed_keys,
    print_applied,
    print_plan,
    warn_of_passed_over,
    warn_of_plan,
    warn_of_stopped,
)
from remit.cli.terminal import Terminal
from remit.control import documents
from remit.control.approval import carried_rights
from remit.control.approval.offer import Offer
from remit.control.disclosure import disclose_document
from remit.control.queries import inspect
from remit.control.session import Session
from remit.control.tasks import propose
from remit.control.tasks.apply import ApplyPlan
from remit.control.tasks.plan import TaskChange
from remit.control.tasks.rename import rename_task
from remit.manifest.writer import build_manifest, to_yaml
from remit.model.access.actor import Scope
from remit.model.errors import BadInput, RemitError
from remit.model.messages.wording import format_count
from remit.model.task import State


def apply(
    paths: Manifests,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the plan, and change nothing.")] = False,
    prune: Annotated[bool, typer.Option("--prune", help="Delete the tasks that these manifests have lost.")] = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """All of it applies, or none. Applying never gives a right, even with --yes."""
    session, out = open_session(), Terminal(as_json)
    with progress_bar("Reading") as progress:
        reading = propose.load_manifests(session, paths, progress)
    warn_of_passed_over(out, reading.passed_over)
    if dry_run:
        plan = propose.plan_apply(session, reading, prune=prune)
        _report_plan(out, session, plan, is_done=False)
        if not as_json:
            out.print_line("This was a dry run, so nothing was changed.")
        return
    to_prune, must_confirm = None, False
    if prune:
        plan = propose.plan_apply(session, reading, prune=True)
        to_prune, must_confirm = plan.pruned, bool(plan.pruned) and not yes
        if must_confirm:
            print_plan(out, plan) if session.may_read else print_applied(out, plan.results)
            warn_of_plan(out, plan, is_done=False)
            out.require_yes(
                f"Apply this, and delete {format_count(len(to_prune), 'task')} for good?", "Nothing was changed."
            )
    applied_plan = propose.apply_manifests(session, reading, prune=to_prune)
    group = _find_one_change(session, applied_plan.results) if out.can_ask and not (yes or as_json) else []
    if must_confirm and not as_json:
        out.print_line("Applied.")
        warn_of_stopped(out, applied_plan.results)
    else:
        _report_plan(out, session, applied_plan, is_done=True, in_review={offer.task.id for offer in group})
    _offer_review(out, session, applied_plan.results, yes, group)


def edit(name: Name, revision: Revision = None, yes: Yes = False, as_json: Json = False) -> None:
    """Opens $VISUAL or $EDITOR. If the edit cannot be applied, the file is kept."""
    session, out = open_session(), Terminal(as_json)
    session.require(Scope.READ)
    task = inspect.get_task_to_change(session, name, revision)
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if not editor and not out.can_ask:
        raise BadInput("There is no terminal for an editor. Use `remit export` and `remit apply`.")
    with tempfile.NamedTemporaryFile(prefix=f"remit-{task.name}-", suffix=".yaml", delete=False) as file:
        file.write(to_yaml({"tasks": {task.name: task.definition.to_brief_json()}}).encode())
    try:
        if status := subprocess.call(f"{editor or 'vi'} {shlex.quote(file.name)}", shell=True):
            raise BadInput(f"The editor exited with status {status}.")
        applied = propose.edit_task(session, task, Path(file.name))
    except RemitError as error:
        error.message += f"\nNothing was changed. Your text is in {file.name}"
        raise
    os.unlink(file.name)
    if task.source and applied.change == "changed":
        out.print_warning(f"{task.source} is as it was, so applying it again would undo this edit.")
    _report_plan(out, session, ApplyPlan([applied], [], [], {}), is_done=True)
    _offer_review(out, session, [applied], yes)


def duplicate(
    name: Name,
    new_name: Annotated[str | None, typer.Argument(help="The copy's name; NAME-copy by default.")] = None,
    revision: Revision = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    session = open_session()
    report_change(Terminal(as_json), session, propose.duplicate_task(session, name, new_name, revision), "Created")


def rename(
    name: Name,
    new_name: Annotated[str, typer.Argument(metavar="NEW_NAME", help="The name that it is to have.")],
    revision: Revision = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Its id, notes, state and webhook stay too, and its children follow. Change the name in its manifest as well."""
    session, out = open_session(), Terminal(as_json)
    renamed = rename_task(session, name, new_name, revision)
    if as_json:
        report_change(out, session, renamed.task, "Renamed")
    else:
        print_task_state(out, renamed.task, f"Renamed {renamed.old_name} to")
    if not session.may_read:
        return
    if renamed.children and not as_json:
        out.print_paragraph(f"Now running after {new_name}: {', '.join(child.name for child in renamed.children)}.")
    for manifest in renamed.manifests:
        out.print_warning(f"Change {renamed.old_name} to {new_name} in {manifest} too, before you apply that again.")


def export(names: Names = None, as_json: Json = False) -> None:
    """All of them, unless some are named. Each requests what it has been granted, so applying the result stops none."""
    session = open_session()
    overviews = [inspect.get_task(session, name) for name in names] if names else inspect.list_tasks(session)
    manifest = build_manifest(carried_rights.export_definitions(session, [overview.task for overview in overviews]))
    if as_json:
        Terminal(as_json).print_json(manifest)
    else:
        sys.stdout.buffer.write(to_yaml(manifest).encode())


def _report_plan(
    out: Terminal, session: Session, plan: ApplyPlan, *, is_done: bool, in_review: Collection[str] = ()
) -> None:
    """Print a plan with its warnings. Someone who may not read tasks gets no diffs."""
    if out.as_json:
        overviews = inspect.make_overviews(session, [applied.task for applied in plan.results])
        pairs = zip(overviews, plan.results, strict=True)
        entries = (
            {**documents.task(overview), **_build_plan_keys(applied, plan, is_done)} for overview, applied in pairs
        )
        out.print_json([disclose_document(session, "task", entry) | {"change": entry["change"]} for entry in entries])
    elif session.may_read:
        print_plan(out, plan, in_review)
    else:
        print_applied(out, plan.results)
    warn_of_plan(out, plan, is_done=is_done)


def _build_plan_keys(applied: TaskChange, plan: ApplyPlan, is_done: bool) -> documents.Document:
    """Build the keys that a plan adds to a task's document. A task that a dry run would create has no id."""
    drift = plan.drifts.get(applied.task.name)
    return {
        "id": applied.task.id if is_done or applied.before else None,
        "change": applied.change,
        "stopped": applied.stopped,
        "diff": diff_changed_keys(applied),
        **({"drift": drift.to_json()} if drift else {}),
    }


def _make_offers_after_change(session: Session, results: Sequence[TaskChange]) -> list[Offer]:
    """Work out the grants of the tasks that a change has stopped, and of paused ones, which stay paused."""
    from remit.control.approval.approve import GrantTerms, make_offers

    ids = [applied.task.id for applied in results if applied.stopped or _has_lost_grant_while_paused(applied)]
    return make_offers(session, ids, GrantTerms(), in_bulk=True)


def _has_lost_grant_while_paused(applied: TaskChange) -> bool:
    return bool(applied.before and applied.before.state is State.PAUSED and applied.task.state is State.DRAFT)


def _find_one_change(session: Session, results: Sequence[TaskChange]) -> list[Offer]:
    """Return the offers of the tasks that were stopped, if they are many and one question covers them all."""
    if sum(applied.stopped for applied in results) < 2:
        return []
    from remit.control.approval.review_groups import group_reviews

    try:
        offers = _make_offers_after_change(session, results)
        return offers if len(group_reviews(session, offers)) == 1 else []
    except RemitError:
        return []  # The change is made, so it must be reported. The fault shows if a review is asked for.


def _offer_review(
    out: Terminal, session: Session, results: Sequence[TaskChange], yes: bool, group: Sequence[Offer] = ()
) -> None:
    """Offer to review the tasks that a change has stopped, and suggest approving the drafts that remain.

    A `group` with one change is shown at once, so that its question is the only one.
    """
    if out.as_json:
        return
    drafts = {applied.task.id: applied.task for applied in results if applied.task.state is State.DRAFT}
    has_stopped = any(applied.stopped for applied in results)
    if group or (has_stopped and out.can_ask and not yes and out.confirm("Review and enable again now?")):
        from remit.cli.reviewing import review_and_approve  # review is slow to import

        offers = group or _make_offers_after_change(session, results)
        for task in review_and_approve(out, session, offers, enable=True, yes=False):
            del drafts[task.id]
    if len(drafts) == 1:
        suggest_next_steps(out, *drafts.values())
    elif drafts:
        suggest_approving_all(out)
