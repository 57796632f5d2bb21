"""The filters under a task's `github` key, which decide which of GitHub's events start the task."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from remit.model.errors import BadInput
from remit.model.text.patterns import compile_pattern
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
"""The events that a kind's bare name stands for, as in a GitHub workflow that names no activity."""


def parse_event_name(written: str) -> tuple[str, ...]:
    """Turn an event's name, in Remit's spelling or GitHub's, into the events that it stands for. Raises BadInput."""
    name = re.sub(r"[\s.:/_-]+", "_", written.lower())
    for spelling, replacement in _SPELLINGS.items():
        name = re.sub(spelling, replacement, name)
    if name not in (*EVENTS, *_FAMILIES):
        hint = did_you_mean(name, EVENTS, f"The events are {', '.join(EVENTS)}.")
        raise BadInput(f"{written[:80]!r} is not an event that Remit takes. {hint}")
    return _FAMILIES.get(name, (name,))


@dataclass(frozen=True)
class GitHubEvent:
    """What the filters need to know of one event from GitHub. None stands for what its payload does not tell."""

    event: str
    place: str
    """The repository, with the number or branch: `acme/shop#12` or `acme/shop@main`."""
    sender: str | None
    is_by_bot: bool | None
    branch: str | None = None
    labels: tuple[str, ...] = ()
    is_draft: bool | None = False
    is_fork: bool | None = False
    suite: int | None = None
    """The id of a check's suite, which GitHub reports on in up to three ways."""


@dataclass(frozen=True)
class GitHubTrigger:
    """A task's GitHub trigger: the events that start it, and the filters that each must pass."""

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

    def events_filtered_by(self, filter_: str) -> list[str]:
        """Return those of the task's events that this filter applies to."""
        return [event for event in self.events if event in APPLIES_TO[filter_]]

    @property
    def accepts_text_from_anyone(self) -> bool:
        """Whether a stranger can put text before the task, by an issue or from a fork."""
        return not self.senders and (self.forks or any(event in ISSUE_EVENTS for event in self.events))

    def explain_mismatch(self, event: GitHubEvent) -> str | None:
        """Say why an event does not start the task, or return None if it does."""
        if event.event not in self.events:
            return f"{event.event} is not among the task's `events`."
        if self.senders and not _has_any_of(self.senders, event.sender or ""):
            return "Its sender is not among the task's `senders`."
        for key, is_allowed, applies, what in (
            ("bots", self.bots or self.senders, event.is_by_bot, "comes from a bot"),
            ("forks", self.forks, event.is_fork, "comes from a fork"),
            ("drafts", self.drafts, event.is_draft, "is of a draft"),
        ):
            if not is_allowed and applies is not False:
                return f"{'It' if applies else 'GitHub does not say whether it'} {what}, and `{key}` is off."
        if self.branches and event.event in APPLIES_TO["branches"] and not self._is_branch_wanted(event.branch):
            return "Its branch is not among the task's `branches`."
        if self.labels and event.event in APPLIES_TO["labels"] and not _has_any_of(self.labels, *event.labels):
            return "Its label is not among the task's `labels`."
        return None

    def _is_branch_wanted(self, branch: str | None) -> bool:
        """Whether `branches` lets this branch through. The last pattern that matches decides."""
        branch = None if len(branch or "") > _LONGEST_BRANCH else branch
        matching = [glob for glob in self.branches if branch and _matches_glob(glob.removeprefix("!"), branch)]
        return bool(matching) and not matching[-1].startswith("!")


def _has_any_of(wanted: tuple[str, ...], *names: str) -> bool:
    return not {name.casefold() for name in wanted}.isdisjoint(name.casefold() for name in names)


def _matches_glob(glob: str, branch: str) -> bool:
    wild = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}
    parts = re.split(r"(\*\*/|\*\*|\*)", glob)
    return bool(compile_pattern("".join(wild.get(part) or re.escape(part) for part in parts)).fullmatch(branch))
