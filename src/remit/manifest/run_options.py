"""Builds the parts of a definition that say when a run starts, how many go at once, and who is notified."""

from typing import Any

from remit.config import Config
from remit.manifest.errors import KeyFault, at_key
from remit.manifest.github import build_github_trigger
from remit.manifest.keys import BudgetKeys, TaskKeys
from remit.model.access.sockets import ABSTRACT
from remit.model.definition import Budget, Definition, ShellWork
from remit.model.limits import ATTACHMENT_FILES, IGNORED_TARGET_CHARS, IGNORED_TARGETS
from remit.model.task_options import After, NextRun, Notify

_AGENT_DAILY_CAP = 100
_DEFAULT_ALLOW_CONCURRENCY = 4


class RunOptionsBuilder:
    """Builds a definition's run options. It checks each channel once, however many tasks name it."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._channel_names: dict[str, str] = {}

    def build_fields(self, own: TaskKeys, keys: TaskKeys, *, is_agent: bool) -> dict[str, Any]:
        """Return the fields of the definition that follow from these keys. `own` has none of the defaults."""
        if own.approval_timeout and keys.approval != "required" and not is_agent:
            raise KeyFault(("approval_timeout",), "applies only to a task with `approval: required`, or to an agent.")
        daily_cap = keys.daily_cap or (_AGENT_DAILY_CAP if is_agent else "none")
        github = build_github_trigger(own.github, keys.github)
        return {
            **_build_overlap(own, keys, takes_events=bool(keys.webhook or github)),
            "github": github,
            "after": _build_after(keys),
            "precheck": ShellWork(keys.precheck) if keys.precheck else None,
            "verify": ShellWork(keys.verify) if keys.verify else None,
            "verify_retries": _choose_verify_retries(own, keys, is_agent=is_agent),
            "daily_cap": None if daily_cap == "none" else daily_cap,
            "approval": keys.approval == "required",
            "approval_timeout": ((keys.approval == "required" or is_agent) and keys.approval_timeout)
            or Definition.approval_timeout,
            "notify": self._build_notify(keys, is_agent),
            "ignore": _check_ignored_targets(keys.ignore or []),
        }

    def _build_notify(self, keys: TaskKeys, is_agent: bool) -> Notify | None:
        if not (notify := keys.notify):
            return None
        for index, written in enumerate(notify.to or ()):
            with at_key("notify", "to", index):
                if written not in self._channel_names:
                    self._channel_names[written] = self._config.check_channel(written)
        names = tuple(sorted({self._channel_names[written] for written in notify.to or ()}))
        when = notify.when or ("report" if is_agent or notify.attach else "failure")
        return Notify(names, when, notify.after or 1, _check_attachments(notify.attach or []))


def build_budget(keys: BudgetKeys) -> Budget:
    """Build an agent's budget. A run must fit in a day, so the default for either adjusts to the one that is given."""
    if keys.run and keys.day and keys.run > keys.day:
        raise KeyFault(("budget", "day"), "is less than `run`, so no run could ever start.")
    run = keys.run or min(Budget.run, keys.day or Budget.run)
    return Budget(run, keys.tokens or Budget.tokens, keys.day or max(Budget.day, run))


def build_next_run(own: TaskKeys, keys: TaskKeys, *, repeats: bool) -> NextRun | None:
    """Build the bounds of a run's choice of the next start. `repeats` says whether the task's schedule does."""
    if own.next_run and not repeats:
        raise KeyFault(("next_run",), "needs a `schedule` that repeats, to fall back on when a run chooses nothing.")
    if not (repeats and (bounds := keys.next_run)):
        return None
    if not (bounds.min and bounds.max):
        raise KeyFault(("next_run",), "needs both `min` and `max`, as in {min: 5m, max: 1d}.")
    if bounds.min > bounds.max:
        raise KeyFault(("next_run", "max"), "is less than `min`.")
    return NextRun(bounds.min, bounds.max)


def _choose_verify_retries(own: TaskKeys, keys: TaskKeys, *, is_agent: bool) -> int:
    if is_agent and keys.verify and keys.verify_retries is not None:
        return keys.verify_retries
    if own.verify_retries is not None:
        raise KeyFault(("verify_retries",), "applies only to a task with a `prompt` and a `verify`.")
    return Definition.verify_retries


def _build_overlap(own: TaskKeys, keys: TaskKeys, *, takes_events: bool) -> dict[str, Any]:
    # A slot that is skipped comes round again. An event does not.
    default = "queue" if takes_events else "allow" if (keys.concurrency or 1) > 1 else Definition.overlap
    overlap = keys.overlap or default
    if overlap != "skip":
        return {
            "overlap": overlap,
            "concurrency": keys.concurrency or (_DEFAULT_ALLOW_CONCURRENCY if overlap == "allow" else 1),
        }
    if (own.concurrency or 1) > 1:
        raise KeyFault(("concurrency",), "needs `overlap: allow` or `overlap: queue`.")
    return {"overlap": overlap, "concurrency": 1}  # whatever the defaults say


def _check_attachments(patterns: list[str]) -> tuple[str, ...]:
    if len(set(patterns)) > ATTACHMENT_FILES:
        raise KeyFault(("notify", "attach"), f"may have at most {ATTACHMENT_FILES} names. Use a pattern, as in *.pdf.")
    for index, pattern in enumerate(patterns):
        if pattern.startswith(("/", "~", "$")) or ".." in pattern.split("/"):
            problem = "is the name of a file that the run saves in $REMIT_ARTIFACTS, as in report.pdf, and not a path."
            raise KeyFault(("notify", "attach", index), problem)
    return tuple(sorted(set(patterns)))


def _check_ignored_targets(targets: list[str]) -> tuple[str, ...]:
    if len(set(targets)) > IGNORED_TARGETS:
        raise KeyFault(("ignore",), f"may have at most {IGNORED_TARGETS} targets. Name a folder in place of its files.")
    for index, target in enumerate(targets):
        if len(target) > IGNORED_TARGET_CHARS:
            raise KeyFault(("ignore", index), f"may be at most {IGNORED_TARGET_CHARS:,} characters long.")
        if target.startswith("~") or ("/" in target and not target.startswith(("/", ABSTRACT))):
            raise KeyFault(("ignore", index), "give a path in full, as the run's receipt does.")
    return tuple(sorted(set(targets)))


def _build_after(keys: TaskKeys) -> After | None:
    if not (after := keys.after):
        return None
    if not after.task:
        raise KeyFault(("after",), "needs `task`, the one to follow.")
    if after.each and after.on != "failure":
        raise KeyFault(("after", "each"), "applies only with `on: failure`.")
    return After(after.task, after.on or After.on, after.contains, after.matches, after.delay, bool(after.each))
