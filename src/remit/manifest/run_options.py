"""The keys that say when a run starts, how often, and who hears of it."""

from typing import Any

from remit.config import Config
from remit.manifest.errors import Fault, at
from remit.manifest.github import github_of
from remit.manifest.keys import BudgetKeys, TaskKeys
from remit.model.access.sockets import ABSTRACT
from remit.model.definition import Budget, Definition, ShellWork
from remit.model.limits import IGNORED_TARGET_CHARS, IGNORED_TARGETS
from remit.model.task_options import After, Notify

_AGENT_DAILY_CAP = 100
_ALLOWED_AT_ONCE = 4


class Flow:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._checked_channels: set[str] = set()

    def fields(self, own: TaskKeys, keys: TaskKeys, *, is_agent: bool) -> dict[str, Any]:
        """Return the fields of the definition that follow from these keys. `own` has none of the defaults."""
        if own.approval_timeout and keys.approval != "required" and not is_agent:
            raise Fault(("approval_timeout",), "applies only to a task with `approval: required`, or to an agent.")
        daily_cap = keys.daily_cap or (_AGENT_DAILY_CAP if is_agent else "none")
        github = github_of(own.github, keys.github)
        return {
            **_overlap(own, keys, takes_events=bool(keys.webhook or github)),
            "github": github,
            "after": _after(keys),
            "precheck": ShellWork(keys.precheck) if keys.precheck else None,
            "verify": ShellWork(keys.verify) if keys.verify else None,
            "daily_cap": None if daily_cap == "none" else daily_cap,
            "approval": keys.approval == "required",
            "approval_timeout": ((keys.approval == "required" or is_agent) and keys.approval_timeout)
            or Definition.approval_timeout,
            "notify": self._notify(keys, is_agent),
            "ignore": _ignore(keys.ignore or []),
        }

    def _notify(self, keys: TaskKeys, is_agent: bool) -> Notify | None:
        if not (given := keys.notify):
            return None
        names = []
        for index, written in enumerate(given.to or ()):
            with at("notify", "to", index):
                names.append(name := self._config.channel_name(written))
                if name not in self._checked_channels:
                    self._config.check_channel(name)
                    self._checked_channels.add(name)
        return Notify(tuple(sorted(set(names))), given.when or ("report" if is_agent else "failure"), given.after or 1)


def budget_of(given: BudgetKeys) -> Budget:
    """A run must fit in a day, so a default gives way to the one that is named."""
    if given.run and given.day and given.run > given.day:
        raise Fault(("budget", "day"), "is less than `run`, so no run could ever start.")
    run = given.run or min(Budget.run, given.day or Budget.run)
    return Budget(run, given.tokens or Budget.tokens, given.day or max(Budget.day, run))


def _overlap(own: TaskKeys, keys: TaskKeys, *, takes_events: bool) -> dict[str, Any]:
    # A slot that is skipped comes round again. An event does not.
    usual = "queue" if takes_events else "allow" if (keys.concurrency or 1) > 1 else Definition.overlap
    overlap = keys.overlap or usual
    if overlap != "skip":
        return {"overlap": overlap, "concurrency": keys.concurrency or (_ALLOWED_AT_ONCE if overlap == "allow" else 1)}
    if (own.concurrency or 1) > 1:
        raise Fault(("concurrency",), "needs `overlap: allow` or `overlap: queue`.")
    return {"overlap": overlap, "concurrency": 1}  # whatever the defaults say


def _ignore(targets: list[str]) -> tuple[str, ...]:
    if len(set(targets)) > IGNORED_TARGETS:
        raise Fault(("ignore",), f"may have at most {IGNORED_TARGETS} targets. Name a folder in place of its files.")
    for index, target in enumerate(targets):
        if len(target) > IGNORED_TARGET_CHARS:
            raise Fault(("ignore", index), f"may be at most {IGNORED_TARGET_CHARS:,} characters long.")
        if target.startswith("~") or ("/" in target and not target.startswith(("/", ABSTRACT))):
            raise Fault(("ignore", index), "give a path in full, as the run's receipt does.")
    return tuple(sorted(set(targets)))


def _after(keys: TaskKeys) -> After | None:
    if not (given := keys.after):
        return None
    if not given.task:
        raise Fault(("after",), "needs `task`, the one to follow.")
    if given.each and given.on != "failure":
        raise Fault(("after", "each"), "applies only with `on: failure`.")
    return After(given.task, given.on or After.on, given.contains, given.matches, given.delay, bool(given.each))
