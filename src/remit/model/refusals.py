"""When a refusal is to blame for a failure, and the command that mends it."""

import re
import shlex
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from remit.model.outcome import Outcome, Reason, Refusal, Status
from remit.model.text import storable
from remit.model.values import replace

_STAMP = re.compile(r"\d{4,}(?:[-_.:T]\d+)*")
_NOT_THE_RUNS_DOING = (Reason.UNAVAILABLE, Reason.TOOL_UNAVAILABLE, Reason.MODEL, Reason.INTERNAL_ERROR)
_VERBS = {"tool": "use the tool", "host": "reach", "write": "write to"}


def identity(refusal: Refusal) -> str:
    """The same from one run to the next, though the name holds a date, a process id or random letters."""
    if refusal.kind == "host":
        return f"host {refusal.target}"
    target = f"{refusal.target.rpartition('/')[0]}/*" if refusal.made_up else refusal.target
    kind = "thrown-away" if refusal.thrown_away else refusal.kind
    return f"{kind} {storable(_STAMP.sub('#', target)[:500])}"


def is_stamped(name: str) -> bool:
    """Whether it seems to hold a date or a process id, and so to differ in the next run."""
    return bool(_STAMP.search(name))


def judged(outcome: Outcome, tolerated: Collection[str]) -> Outcome:
    """A failure is a denial if it met a refusal that no successful run of its grant has met."""
    new = [each for each in outcome.refusals if identity(each) not in tolerated and not each.thrown_away]
    # A precheck that was kept from looking has not found that there is nothing to do.
    has_failed = outcome.status is Status.FAILED or outcome.reason is Reason.NOTHING_TO_DO
    if not new or not has_failed or outcome.reason in _NOT_THE_RUNS_DOING:
        return outcome
    detail = f"{outcome.detail or ''} It was not allowed to {in_words(new)}.".lstrip()
    needed = tuple(each if each in new else replace(each, allow=None) for each in outcome.refusals)
    return replace(outcome, reason=Reason.PERMISSION, detail=detail, refusals=needed)


def in_words(refusals: Sequence[Refusal]) -> str:
    return f"{_VERBS.get(refusals[0].kind, refusals[0].kind)} {targets(refusals)}"


def targets(refusals: Sequence[Refusal]) -> str:
    more = len(refusals) - 1
    return refusals[0].target + (f" (and {more:,} more)" if more else "")


def repair(outcome: Outcome, task: str) -> str | None:
    """The command that grants what it lacked."""
    options = [
        "--allow-delete" if kind == "delete" else f"--allow-{kind} {shlex.quote(what)}"
        for kind, what in lacked(outcome)
    ]
    return f"remit approve {task} {' '.join(options)}" if options else None


def lacked(outcome: Outcome) -> list[tuple[str, str]]:
    """Each kind of right, and its object: what was refused, or what a failure seems to have wanted."""
    wanted = [(each.kind, each.allow) for each in outcome.refusals if each.allow]
    wanted = list(dict.fromkeys([*wanted, *(("read", path) for path in outcome.unreadable)]))
    folders = [PurePosixPath(what) for kind, what in wanted if kind == "write"]

    def is_covered(kind: str, what: str) -> bool:
        path = PurePosixPath(what)
        return kind in ("read", "write") and any(
            each in path.parents or (kind, each) == ("read", path) for each in folders
        )

    return [(kind, what) for kind, what in wanted if not is_covered(kind, what)]
