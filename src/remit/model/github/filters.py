"""Which of GitHub's events start a task."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from remit.model.errors import BadInput
from remit.model.text.patterns import pattern
from remit.model.text.spelling import did_you_mean

PULL_EVENTS = ("pull_request.opened", "pull_request.labeled", "pull_request.updated")
ISSUE_EVENTS = ("issue.opened", "issue.labeled")
CHECK_FAILED, PUSH = "check.failed", "push"
EVENTS = (*PULL_EVENTS, *ISSUE_EVENTS, CHECK_FAILED, PUSH)

APPLIES_TO = {
    "branches": (*PULL_EVENTS, CHECK_FAILED, PUSH),
    "labels": (*PULL_EVENTS, *ISSUE_EVENTS),
    "senders": EVENTS,
    "bots": EVENTS,
    "drafts": PULL_EVENTS,  # no check says whether its pull request is a draft
    "forks": (*PULL_EVENTS, CHECK_FAILED),
}
"""Each filter, and the events that it says anything about."""

_LONGEST_BRANCH = 255  # GitHub has none longer

_SPELLINGS = {
    r"^(pull_requests?|pr)(?=_|$)_?": "pull_request.",
    r"^issues?(?=_|$)_?": "issue.",
    r"^(check_run|check_suite|workflow_run|checks?)_": "check.",
    r"\.labelled$": ".labeled",
    r"\.synchroni[sz]ed?$": ".updated",
    r"\.failure$": ".failed",
}
_FAMILIES = {"pull_request.": ("pull_request.opened", "pull_request.updated"), "issue.": ISSUE_EVENTS}
"""As in a GitHub workflow that names no activity."""


def parse_events(written: str) -> tuple[str, ...]:
    name = re.sub(r"[\s.:/_-]+", "_", written.lower())
    for spelling, ours in _SPELLINGS.items():
        name = re.sub(spelling, ours, name)
    if name not in (*EVENTS, *_FAMILIES):
        hint = did_you_mean(name, EVENTS, f"The events are {', '.join(EVENTS)}.")
        raise BadInput(f"{written[:80]!r} is not an event that Remit takes. {hint}")
    return _FAMILIES.get(name, (name,))


@dataclass(frozen=True)
class Happening:
    """One event, as far as its payload tells. None stands for what cannot be told."""

    event: str
    place: str
    """Its repository, with its number or branch."""
    sender: str | None
    is_by_bot: bool | None
    branch: str | None = None
    labels: tuple[str, ...] = ()
    is_draft: bool | None = False
    is_fork: bool | None = False
    suite: int | None = None
    """A check's suite, which GitHub reports on in up to three ways."""


@dataclass(frozen=True)
class GitHub:
    events: tuple[str, ...]
    branches: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    senders: tuple[str, ...] = ()
    bots: bool = False
    drafts: bool = False
    forks: bool = False

    def to_json(self) -> dict[str, Any]:
        return {key: list(value) if isinstance(value, tuple) else value for key, value in vars(self).items() if value}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        keys: dict[str, Any] = {key: tuple(value) if isinstance(value, list) else value for key, value in data.items()}
        return cls(**keys)

    def events_under(self, filter_: str) -> list[str]:
        return [event for event in self.events if event in APPLIES_TO[filter_]]

    @property
    def carries_anyones_text(self) -> bool:
        return not self.senders and (self.forks or any(event in ISSUE_EVENTS for event in self.events))

    def why_not(self, found: Happening) -> str | None:
        """None if it starts the task."""
        if found.event not in self.events:
            return f"{found.event} is not among the task's `events`."
        if self.senders and not _any_among(self.senders, found.sender or ""):
            return "Its sender is not among the task's `senders`."
        for key, is_let_in, is_so, what in (
            ("bots", self.bots or self.senders, found.is_by_bot, "comes from a bot"),
            ("forks", self.forks, found.is_fork, "comes from a fork"),
            ("drafts", self.drafts, found.is_draft, "is of a draft"),
        ):
            if not is_let_in and is_so is not False:
                return f"{'It' if is_so else 'GitHub does not say whether it'} {what}, and `{key}` is off."
        if self.branches and found.event in APPLIES_TO["branches"] and not self._takes_branch(found.branch):
            return "Its branch is not among the task's `branches`."
        if self.labels and found.event in APPLIES_TO["labels"] and not _any_among(self.labels, *found.labels):
            return "Its label is not among the task's `labels`."
        return None

    def _takes_branch(self, branch: str | None) -> bool:
        """The last pattern that matches decides."""
        branch = None if len(branch or "") > _LONGEST_BRANCH else branch
        matching = [each for each in self.branches if branch and _matches(each.removeprefix("!"), branch)]
        return bool(matching) and not matching[-1].startswith("!")


def _any_among(wanted: tuple[str, ...], *names: str) -> bool:
    return not {each.casefold() for each in wanted}.isdisjoint(name.casefold() for name in names)


def _matches(glob: str, branch: str) -> bool:
    wild = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}
    parts = re.split(r"(\*\*/|\*\*|\*)", glob)
    return bool(pattern("".join(wild.get(part) or re.escape(part) for part in parts)).fullmatch(branch))
