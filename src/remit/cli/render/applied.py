"""Prints what applying manifests does or would do to each task, with diffs and warnings."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import Path

from remit.cli.render.formatting import format_state
from remit.cli.terminal import Terminal
from remit.control.tasks.apply import ApplyPlan
from remit.control.tasks.drift import DriftKind
from remit.control.tasks.plan import TaskChange
from remit.manifest.writer import to_yaml
from remit.model.advice import Command, next_step
from remit.model.skills.skill import diff_skills
from remit.model.text.diffs import BoundedDiffer

_MAX_NAMES = 10


def print_plan(out: Terminal, plan: ApplyPlan, in_review: Collection[str] = ()) -> None:
    """Print a table of the plan's tasks, each distinct diff with the tasks that have it, and the counts.

    `in_review` has the ids of tasks whose diff is about to be shown in a review.
    """
    print_applied(out, plan.results)
    changed = defaultdict(list)
    for applied in plan.results:
        if applied.change == "changed":
            drift = plan.drifts.get(applied.task.name)
            note = drift.message if drift and drift.kind is not DriftKind.FILE_EDITED else None  # the usual case
            if note or applied.task.id not in in_review:
                changed[note, tuple(diff_changed_keys(applied))].append(applied.task.name)
    for (note, diff), names in changed.items():
        out.print_heading(", ".join(names))
        if note:
            out.print_line((f"  {note}", "dim"))
        out.print_diff(diff)
    if changed:
        out.print_line()
    counts: Counter[str] = Counter(applied.change for applied in plan.results)
    counts["stopped"] = sum(applied.stopped for applied in plan.results)
    kinds = ("created", "changed", "stopped", "unchanged", "pruned")
    out.print_line(", ".join(f"{counts[kind]:,} {kind}" for kind in kinds if counts[kind]) or "No tasks", ".")


def diff_changed_keys(applied: TaskChange) -> list[str]:
    """Return the lines of a YAML diff of the keys that applying changes in a task."""
    if applied.change != "changed" or not applied.before:
        return []
    before, after = applied.before.definition, applied.task.definition
    old, new = before.to_brief_json(), after.to_brief_json()
    keys = [key for key in new | old if old.get(key) != new.get(key)]
    lines = _diff_as_yaml(*(json.dumps({key: side[key] for key in keys if key in side}) for side in (old, new)))
    return [*lines, *diff_skills(before.skills, after.skills)]


@lru_cache(maxsize=16)  # a changed default gives every task the same one
def _diff_as_yaml(old_json: str, new_json: str) -> list[str]:
    before, after = (to_yaml(keys).splitlines() if (keys := json.loads(side)) else [] for side in (old_json, new_json))
    return list(BoundedDiffer().hunks(before, after, context=2, end=""))[1:]


def print_applied(out: Terminal, results: Sequence[TaskChange]) -> None:
    """Print a table of what applying does to each task, with notes on kept grants and replaced tasks."""
    out.print_table(
        ("name", "change", "revision", "state"),
        [
            ((applied.task.name, "bold"), applied.change, str(applied.task.revision.number), format_state(applied.task))
            for applied in results
        ],
    )
    for applied in results:
        if applied.keeps_grant:
            out.print_line(
                f"{applied.task.name} keeps its grant, since it now requests exactly what it had been granted."
            )
        if applied.taken_from:
            out.print_warning(
                f"This replaces the {applied.task.name} of {applied.taken_from}. To keep both, give one another name."
            )


def warn_of_stopped(out: Terminal, results: Sequence[TaskChange]) -> None:
    if names := [applied.task.name for applied in results if applied.stopped]:
        stopped = "have STOPPED: they" if names[1:] else "has STOPPED: it"
        out.print_paragraph(f"{', '.join(names)} {stopped} changed, and will not run until approved again.", "bold red")


def warn_of_plan(out: Terminal, plan: ApplyPlan, *, is_done: bool) -> None:
    """Warn of the tasks that a plan stops, leaves without a parent, or keeps although no manifest has them."""
    if is_done:
        warn_of_stopped(out, plan.results)
    elif stopped := [applied.task.name for applied in plan.results if applied.stopped]:
        out.print_paragraph(f"Would be STOPPED until approved again: {_join_first_names(stopped)}.", "bold red")
    for task in plan.orphaned:
        out.print_warning(
            f"{task.name} runs after a task that is pruned. "
            + next_step("To give it another parent", Command("edit", task.name))
        )
    if plan.left_behind:
        names = [f"{task.name} ({os.path.basename(task.source or '')})" for task in plan.left_behind]
        out.print_warning(
            f"No longer in these manifests, but kept: {_join_first_names(names)}. To delete them, add --prune."
        )


def warn_of_passed_over(out: Terminal, files: Sequence[Path]) -> None:
    """Warn of the files that were not read as manifests."""
    if files:
        out.print_warning(f"Passed over, for having no `tasks`: {_join_first_names(list(map(str, files)))}.")


def _join_first_names(names: Sequence[str]) -> str:
    return ", ".join(names[:_MAX_NAMES]) + (f" and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else "")
