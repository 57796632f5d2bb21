"""The filters under a task's `github` key, which decide which of GitHub's events start the task."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Self

from remit.model.errors import BadInput
from remit.model.fast_dataclass import frozen
from remit.model.text.patterns import compile_pattern
from remit.model.text.spelling import did_you_mean

PULL_EVENTS = ("pull_request.opened", "pull_request.labeled", "pull_request.updated")
ISSUE_EVENTS = ("issue.opened", "issue.labeled")
CHECK_FAILED, PUSH = "check.failed", "push"
CLOSED, MERGED = "pull_request.closed", "pull_request.merged"
ISSUE_COMMENTED, PULL_COMMENTED, REVIEWED = "issue.commented", "pull_request.commented", "pull_request.reviewed"
REPLY = "reply"
"""A comment or a review on a pull request that the task itself has opened."""
COMMENT_EVENTS = (ISSUE_COMMENTED, PULL_COMMENTED, REVIEWED, REPLY)
EVENTS = (*PULL_EVENTS, *ISSUE_EVENTS, CHECK_FAILED, PUSH, CLOSED, MERGED, *COMMENT_EVENTS)
EVENTS_WITH_BRANCH = (*PULL_EVENTS, CHECK_FAILED, PUSH, CLOSED, MERGED, PULL_COMMENTED, REVIEWED)

APPLIES_TO = {
    "command": COMMENT_EVENTS,
    "branches": (*EVENTS_WITH_BRANCH, REPLY),
    "labels": (*PULL_EVENTS, *ISSUE_EVENTS, CLOSED, MERGED, *COMMENT_EVENTS),
    "senders": EVENTS,
    "bots": EVENTS,
    "drafts": PULL_EVENTS,  # no check says whether its pull request is a draft
    "forks": (*PULL_EVENTS, CHECK_FAILED, CLOSED, PULL_COMMENTED, REVIEWED),  # what is merged is the repository's own
}
"""Each filter, and the events that it says anything about."""

_LONGEST_BRANCH = 255  # GitHub has none longer

_SPELLINGS = {
    r"^(issue_)?comments?(_created)?$": "comment",
    r"^(pull_request_)?review_comments?(_created)?$": "pull_request_commented",
    r"^(pull_request_)?reviews?(_submitted)?$": "pull_request_reviewed",
    r"^replies$": "reply",
    r"^(pull_requests?|pr)(?=_|$)_?": "pull_request.",
    r"^issues?(?=_|$)_?": "issue.",
    r"^(check_run|check_suite|workflow_run|checks?)_": "check.",
    r"\.labelled$": ".labeled",
    r"\.synchroni[sz]ed?$": ".updated",
    r"\.failure$": ".failed",
    r"\.comment$": ".commented",
}
_FAMILIES = {
    "pull_request.": ("pull_request.opened", "pull_request.updated"),
    "issue.": ISSUE_EVENTS,
    "comment": (ISSUE_COMMENTED, PULL_COMMENTED),
}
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


@frozen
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
    repository: str = ""
    number: int | None = None
    """The number of its issue or pull request."""
    commit: str | None = None
    """The commit that was pushed or checked, or that the pull request was at."""
    first_words: tuple[str, ...] = ()
    """The words that a comment, or a review and its comments on lines, begin with."""
    review: int | None = None
    """The id of the review that it is, or is a part of."""
    has_own_mark: bool = False
    """Whether it is the posting of a text that Remit has marked as its own."""
    subject_mark: str | None = None
    """The key with which its issue is marked, if Remit opened that."""
    pushed_branch: str | None = None
    """The branch that has moved, if it is a push or the update of a pull request."""
    identity: str | None = None
    """A key that matches a webhook's event with the same one from a poll. GitHub gives most no common id."""
    happened_at: datetime | None = None
    """When it happened, if the same `identity` can happen again, as a label can be added twice."""

    @property
    def subject(self) -> str | None:
        return f"{self.repository}#{self.number}" if self.number else None

    @property
    def lacks_fork_commit(self) -> bool:
        return self.is_fork is not False and not self.commit


@frozen
class GitHubTrigger:
    """A task's GitHub trigger: the events that start it, and the filters that each must pass."""

    events: tuple[str, ...]
    branches: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    senders: tuple[str, ...] = ()
    bots: bool = False
    drafts: bool = False
    forks: bool = False
    command: tuple[str, ...] = ()
    """The words of which a comment must begin with one."""
    poll: bool | None = None
    """Whether Remit asks GitHub for the events. With None, it does so while the task has no webhook secret."""

    def to_json(self) -> dict[str, Any]:
        keys = {key: list(value) if isinstance(value, tuple) else value for key, value in vars(self).items() if value}
        return keys | ({"poll": False} if self.poll is False else {})

    def is_polled(self, *, has_secret: bool) -> bool:
        """Whether a task that has a repository on GitHub polls it."""
        return not has_secret if self.poll is None else self.poll

    @property
    def takes_comments(self) -> bool:
        return not set(self.events).isdisjoint(COMMENT_EVENTS)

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
        """Say why an event does not pass the task's filters, or return None if it does."""
        if event.event not in self.events:
            return f"{event.event} is not among the task's `events`."
        if why := self.explain_unwanted_sender(event) or self.explain_no_command(event):
            return why
        for key, is_allowed, applies, what in (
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

    def explain_unwanted_sender(self, event: GitHubEvent) -> str | None:
        """Say why an event does not pass `senders` or `bots`, or return None if it does."""
        if self.senders and not _has_any_of(self.senders, event.sender or ""):
            return "Its sender is not among the task's `senders`."
        if not (self.bots or self.senders) and event.is_by_bot is not False:
            return (
                f"{'It' if event.is_by_bot else 'GitHub does not say whether it'} comes from a bot, and `bots` is off."
            )
        return None

    def explain_no_command(self, event: GitHubEvent) -> str | None:
        if self.command and event.event in COMMENT_EVENTS and not _has_any_of(self.command, *event.first_words):
            return "It does not begin with the task's `command`."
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
