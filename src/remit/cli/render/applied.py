"""What applying manifests does."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from remit.cli.render import words
from remit.cli.terminal import Terminal
from remit.control.tasks.apply import Plan
from remit.control.tasks.drift import Kind
from remit.control.tasks.plan import Applied
from remit.manifest.writer import to_yaml
from remit.model.advice import Command, next_step
from remit.model.text.diffs import Differ

_NAMED = 10


def print_plan(out: Terminal, plan: Plan) -> None:
    print_applied(out, plan.results)
    changed = [each for each in plan.results if each.change == "changed"]
    for each in changed:
        out.heading(each.task.name)
        if (drift := plan.drifts.get(each.task.name)) and drift.kind is not Kind.FILE_EDITED:  # the usual case
            out.say((f"  {drift.message}", "dim"))
        out.diff(diff_of(each))
    if changed:
        out.say()
    counts: Counter[str] = Counter(each.change for each in plan.results)
    counts["stopped"] = sum(each.stopped for each in plan.results)
    kinds = ("created", "changed", "stopped", "unchanged", "pruned")
    out.say(", ".join(f"{counts[kind]:,} {kind}" for kind in kinds if counts[kind]) or "No tasks", ".")


def diff_of(applied: Applied) -> list[str]:
    """Of the keys that change."""
    if applied.change != "changed" or not applied.before:
        return []
    old, new = applied.before.definition.to_json(), applied.task.definition.to_json()
    keys = [key for key in new | old if old.get(key) != new.get(key)]
    return _diff(*(json.dumps({key: side[key] for key in keys if key in side}) for side in (old, new)))


@lru_cache(maxsize=16)  # a changed default gives every task the same one
def _diff(old: str, new: str) -> list[str]:
    before, after = (to_yaml(keys).splitlines() if (keys := json.loads(side)) else [] for side in (old, new))
    return list(Differ().hunks(before, after, context=2, end=""))[1:]


def print_applied(out: Terminal, results: Sequence[Applied]) -> None:
    out.table(
        ("name", "change", "revision", "state"),
        [
            ((each.task.name, "bold"), each.change, str(each.task.revision.number), words.state(each.task))
            for each in results
        ],
    )
    for each in results:
        if each.keeps_grant:
            out.say(f"{each.task.name} keeps its grant, since it now requests exactly what it had been granted.")
        if each.taken_from:
            out.warn(f"This replaces the {each.task.name} of {each.taken_from}. To keep both, give one another name.")


def warn_of_stopped(out: Terminal, results: Sequence[Applied]) -> None:
    for each in results:
        if each.stopped:
            out.tell(f"{each.task.name} has STOPPED: it changed, and will not run until approved again.", "bold red")


def warn_of_plan(out: Terminal, plan: Plan, *, is_done: bool) -> None:
    if is_done:
        warn_of_stopped(out, plan.results)
    elif stopped := [each.task.name for each in plan.results if each.stopped]:
        out.tell(f"Would be STOPPED until approved again: {_some(stopped)}.", "bold red")
    for task in plan.orphaned:
        out.warn(
            f"{task.name} runs after a task that is pruned. "
            + next_step("To give it another parent", Command("edit", task.name))
        )
    if plan.left:
        names = [f"{task.name} ({os.path.basename(task.source or '')})" for task in plan.left]
        out.warn(f"No longer in these manifests, but kept: {_some(names)}. To delete them, add --prune.")


def warn_of_passed_over(out: Terminal, files: Sequence[Path]) -> None:
    if files:
        out.warn(f"Passed over, for having no `tasks`: {_some(list(map(str, files)))}.")


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")
