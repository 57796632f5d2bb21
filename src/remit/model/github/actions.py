"""What a run asks Remit to do on GitHub, and the rule that holds it to its grant."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from typing import Any, Literal, Self

from remit.model.access.github_rights import MOST_ACTIONS, get_bound, list_labels
from remit.model.fast_dataclass import frozen

ActionKind = Literal["comment", "label", "review", "issue", "close"]

BODY_CHARS = 65_000
"""GitHub takes 65,536, and Remit's mark needs a few."""
TITLE_CHARS = 256
MOST_LINE_COMMENTS = 50
RUN_CHARS = 500_000
"""The most text in all of one run's requests."""
_CLOSED_AS = {"not_planned": " as not planned", "duplicate": " as a duplicate"}


@frozen
class LineComment:
    """A review's comment on one or more lines of a diff. The `side` is RIGHT, or LEFT for a line that was removed."""

    path: str
    line: int
    side: str
    body: str
    start_line: int | None = None
    """The first of several lines, of which `line` is the last."""

    @property
    def place(self) -> str:
        lines = f"{self.start_line}-{self.line}" if self.start_line else self.line
        return f"{self.path}:{lines}{' (removed)' * (self.side == 'LEFT')}"


@frozen
class GitHubAction:
    """One checked request of a run, with its text as it will be posted. Its fields are stored under their names."""

    kind: ActionKind
    number: int | None = None
    """The issue or pull request that it is about. None for a new issue."""
    title: str = ""
    body: str = ""
    labels: tuple[str, ...] = ()
    comments: tuple[LineComment, ...] = ()
    reason: str | None = None
    """Why an issue is closed: `completed`, `not_planned` or `duplicate`."""
    commit: str | None = None
    """The commit that a review is of."""
    asked_at: str = ""
    """When the run asked, by GitHub's clock and in its format. Nothing older there can be this action."""

    @property
    def chars(self) -> int:
        return len(self.body) + sum(len(comment.body) for comment in self.comments)

    @property
    def headline(self) -> str:
        """What it does, in a few words that hold none of the run's own text."""
        labels = ", ".join(self.labels)
        return {
            "comment": f"Comment on #{self.number}",
            "label": f"Label #{self.number} as {labels}",
            "review": f"Review #{self.number}",
            "issue": "Open an issue" + (f" labelled {labels}" if labels else ""),
            "close": f"Close #{self.number}" + _CLOSED_AS.get(self.reason or "", ""),
        }[self.kind]

    @property
    def texts(self) -> list[tuple[str, str]]:
        """Each text that will be posted, with words for where it goes. A body has none."""
        lines = ((each.place, each.body) for each in self.comments)
        return [(place, text) for place, text in (("Title", self.title), ("", self.body), *lines) if text]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        comments = tuple(LineComment(**comment) for comment in data["comments"])
        return cls(**{**data, "labels": tuple(data["labels"]), "comments": comments})


def explain_excess(action: GitHubAction, earlier: Sequence[GitHubAction], rights: Collection[str]) -> str | None:
    """Say how an action, made after the `earlier` ones of its run, goes beyond the rights. None if it does not."""
    if not (bound := get_bound(rights, action.kind)):
        return f"The task's grant allows no `{action.kind}` on GitHub."
    if sum(other.kind == action.kind for other in earlier) >= bound:
        return f"The task's grant allows {bound} `{action.kind}` a run, and this would be one more."
    allowed = list_labels(rights)
    for label in action.labels:
        if label.lower() not in map(str.lower, allowed):
            named = ", ".join(allowed) or "none"
            return f"The task's grant does not allow the label {label[:60]!r}. It allows: {named}."
    if len(earlier) >= MOST_ACTIONS or sum(each.chars for each in (*earlier, action)) > RUN_CHARS:
        return f"A run may make {MOST_ACTIONS} requests, with {RUN_CHARS:,} characters in all."
    return None
