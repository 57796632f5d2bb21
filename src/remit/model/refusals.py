"""When a refusal makes a run `denied`, and the command that mends it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from remit.model.access.permissions import PERMISSION_KINDS, Right
from remit.model.advice import Command
from remit.model.fast_dataclass import fast_replace
from remit.model.outcome import Outcome, Reason, Refusal, Status
from remit.model.text.storable import storable

STAMP = re.compile(r"\d{4,}(?:[-_.:T]\d+)*")
"""A date or a process id in a name."""

_NOT_THE_RUNS_DOING = (Reason.UNAVAILABLE, Reason.TOOL_UNAVAILABLE, Reason.MODEL, Reason.INTERNAL_ERROR)
_VERBS = {kind.name: kind.verb for kind in PERMISSION_KINDS if kind.verb}
_SWITCHES = {kind.name for kind in PERMISSION_KINDS if kind.is_switch}
_MOST_IGNORES = 5


@dataclass(frozen=True)
class Accepted:
    """The refusals that do not count against a grant's runs."""

    met: Collection[str] = ()
    """The identities of those that its successful runs have met."""
    ignored: Collection[str] = ()
    """The targets that its owner named with --ignore."""

    def __contains__(self, refusal: Refusal) -> bool:
        return identity(refusal) in self.met or any(is_named_by(each, refusal) for each in self.ignored)


def identity(refusal: Refusal) -> str:
    """A text that is the same in every run, though the name holds a date, a process id or random letters."""
    if refusal.kind in ("host", "listen"):
        return f"{refusal.kind} {refusal.target}"
    target = f"{refusal.target.rpartition('/')[0]}/*" if refusal.made_up else refusal.target
    return f"{refusal.kind} {storable(STAMP.sub('#', target)[:500])}"


def is_named_by(ignored: str, refusal: Refusal) -> bool:
    """Whether a target given to --ignore covers the refusal. A folder covers what is in it, and a host its ports."""
    if not ignored.startswith("/"):
        return ignored in (refusal.target, refusal.target.rpartition(":")[0])
    if refusal.made_up and ignored.rpartition("/")[0] == refusal.target.rpartition("/")[0]:
        return True
    named, target = (STAMP.sub("#", each) for each in (ignored, refusal.target))
    return PurePosixPath(target).is_relative_to(named) or fnmatchcase(refusal.target, ignored)


def is_stamped(name: str) -> bool:
    """Whether the name seems to hold a date or a process id, and so to differ in the next run."""
    return bool(STAMP.search(name))


def judged(outcome: Outcome, accepted: Accepted) -> Outcome:
    """The outcome, made a denial if a refusal that is not accepted may have kept the run from its work."""
    new = [each for each in outcome.refusals if each not in accepted]
    # A precheck that was kept from looking has not found that there is nothing to do.
    has_failed = outcome.status is Status.FAILED or outcome.reason is Reason.NOTHING_TO_DO
    if outcome.status is Status.SUCCEEDED:
        blamed = [] if outcome.is_verified else [each for each in new if not each.incidental]
        happened = "The command exited with status 0." if outcome.exit_code == 0 else "The agent reported success."
    elif has_failed and outcome.reason not in _NOT_THE_RUNS_DOING:
        blamed = [each for each in new if not (each.incidental and each.kind in ("read", "processes"))]
        happened = outcome.detail or ""
    else:
        return outcome
    if not blamed:
        unwanted = [each for each in outcome.refusals if any(is_named_by(name, each) for name in accepted.ignored)]
        kept = (fast_replace(each, allow=None) if each in unwanted else each for each in outcome.refusals)
        return fast_replace(outcome, refusals=tuple(kept)) if unwanted and not has_failed else outcome
    needed = (each if each in new else fast_replace(each, allow=None, incidental=True) for each in outcome.refusals)
    return fast_replace(
        outcome,
        reason=Reason.PERMISSION,
        detail=f"{happened} It was not allowed to {in_words(blamed)}.".lstrip(),
        refusals=tuple(needed),
        nothing_to_report=False,
    )


def in_words(refusals: Sequence[Refusal]) -> str:
    first, more = refusals[0], len(refusals) - 1
    return f"{_VERBS.get(first.kind, first.kind)} {first.target}" + (f" (and {more:,} more)" if more else "")


def repair(outcome: Outcome, task: str) -> Command | None:
    """The command that grants what the run lacked."""
    options = [right.as_option("allow") for right in lacked(outcome)]
    return Command("approve", task, " ".join(options)) if options else None


def to_ignore(outcome: Outcome) -> list[str]:
    """The targets to accept, for a command that was denied only because of its refusals. Empty if they are many."""
    if outcome.reason is not Reason.PERMISSION or outcome.exit_code != 0:
        return []
    targets = list(dict.fromkeys(each.target for each in outcome.refusals if not each.incidental))
    return targets if len(targets) <= _MOST_IGNORES else []


def lacked(outcome: Outcome) -> list[Right]:
    """Return the rights that a run lacked: what it was refused, and what its failure seems to have wanted."""
    refused = [
        Right(refusal.kind, "" if refusal.kind in _SWITCHES else refusal.allow)
        for refusal in outcome.refusals
        if refusal.allow
    ]
    wanted = list(dict.fromkeys([*refused, *(Right("read", path) for path in outcome.unreadable)]))
    paths = {kind: {right.target for right in wanted if right.kind == kind} for kind in ("read", "write")}
    hidden = {each.allow for each in outcome.refusals if each.is_hidden_in_home}

    def is_covered(kind: str, what: str) -> bool:
        if kind not in paths:
            return False
        above = set(map(str, PurePosixPath(what).parents))
        if what in hidden:
            above = {each for each in above if "/." in each}
        return not above.isdisjoint(paths["write"] | paths[kind]) or (kind == "read" and what in paths["write"])

    return [right for right in wanted if not is_covered(right.kind, right.target)]
