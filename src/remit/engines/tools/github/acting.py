"""The tools by which a run asks for a comment, labels, a review, a new issue or a close. They send nothing."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from remit.engines.arguments import ToolArguments
from remit.engines.tools.github.base import GitHubTool, ItemNumber, LabelNames
from remit.engines.tools.offered import ToolError
from remit.model.access.github_rights import UNCONFIRMED, get_bound, list_labels, may_act
from remit.model.github.actions import (
    BODY_CHARS,
    MOST_LINE_COMMENTS,
    TITLE_CHARS,
    ActionKind,
    GitHubAction,
    LineComment,
)
from remit.model.github.markdown import disarm_comment, disarm_mentions
from remit.model.request import Request
from remit.model.text.safe_text import make_printable

if TYPE_CHECKING:
    from remit.engines.tools.github.session import GitHubSession


class ActionTool(GitHubTool):
    """A tool whose call is a request, which Remit keeps until the run has succeeded."""

    kind: ClassVar[ActionKind]

    @abstractmethod
    def build(self, session: "GitHubSession") -> GitHubAction:
        """Return the action that the call asks for. Raises ToolError."""

    @classmethod
    def is_offered(cls, request: Request) -> bool:
        return get_bound(request.authority.permissions.github, cls.kind) > 0

    @classmethod
    def describe_limits(cls, session: "GitHubSession") -> list[str]:
        rights, own = session.request.authority.permissions.github, session.own
        facts = [*super().describe_limits(session), "Remit does it after this run has succeeded."]
        if cls.kind != "label":
            facts.append(f"You may ask for at most {get_bound(rights, cls.kind)}.")
        if cls.kind in ("label", "issue"):
            facts.append(f"The labels that you may use are: {', '.join(list_labels(rights)) or 'none'}.")
        if own and own.numbers and cls.kind != "issue":
            facts.append(f"You may act only on {' or '.join(f'#{number}' for number in own.numbers)}.")
        if session.request.attempt > 1:
            facts.append("What an earlier attempt asked for was dropped, so ask again.")
        return facts

    def use(self, session: "GitHubSession") -> str:
        key = session.add(action := self.build(session))
        confirmed = "" if UNCONFIRMED in session.request.authority.permissions.github else " and its owner has agreed"
        return f"Request {key} is accepted: {action.headline}. Remit sends it once this run has succeeded{confirmed}."


class GitHubComment(ActionTool):
    """Comment on an issue or a pull request on GitHub."""

    tool_name: ClassVar[str] = "github_comment"
    kind: ClassVar[ActionKind] = "comment"

    body: str = Field(description="Markdown.")
    number: ItemNumber = 0

    def build(self, session: "GitHubSession") -> GitHubAction:
        return GitHubAction("comment", session.choose_target(self.number), body=_prepare_body(session, self.body))


class GitHubLabel(ActionTool):
    """Add labels to an issue or a pull request on GitHub."""

    tool_name: ClassVar[str] = "github_label"
    kind: ClassVar[ActionKind] = "label"

    labels: LabelNames = Field(min_length=1)
    number: ItemNumber = 0

    def build(self, session: "GitHubSession") -> GitHubAction:
        return GitHubAction("label", session.choose_target(self.number), labels=_spell_labels(session, self.labels))


class LineCommentArguments(ToolArguments):
    path: str = Field(description="The file, from the top of the repository.")
    line: int = Field(description="A line that the diff shows, by its number in the new file.")
    start_line: int = Field(default=0, description="For a comment on several lines, the first. `line` is the last.")
    side: Annotated[Literal["RIGHT", "LEFT"], BeforeValidator(lambda given: str(given or "RIGHT").upper())] = Field(
        default="RIGHT", description="LEFT for a removed line, with its number in the old file."
    )
    body: str


class GitHubReview(ActionTool):
    """Review a pull request on GitHub, with all of your comments on its lines at once. It cannot approve."""

    tool_name: ClassVar[str] = "github_review"
    kind: ClassVar[ActionKind] = "review"

    body: str = Field(description="The review's summary, as Markdown.")
    comments: list[LineCommentArguments] = Field(default=[], max_length=MOST_LINE_COMMENTS)
    number: ItemNumber = 0

    @classmethod
    def describe(cls) -> tuple[str, dict[str, Any]]:
        description, schema = super().describe()
        schema["properties"]["comments"]["items"] = schema.pop("$defs").popitem()[1]  # not every model follows `$ref`
        return description, schema

    def build(self, session: "GitHubSession") -> GitHubAction:
        number, workspace = session.choose_target(self.number), session.request.definition.workspace
        comments = tuple(
            LineComment(
                each.path.removeprefix(f"{workspace}/").removeprefix("./"),
                each.line,
                each.side,
                _prepare_body(session, each.body),
                None if each.start_line in (0, each.line) else each.start_line,
            )
            for each in self.comments
        )
        return GitHubAction("review", number, body=_prepare_body(session, self.body), comments=comments)


class GitHubOpenIssue(ActionTool):
    """Open a new issue on GitHub."""

    tool_name: ClassVar[str] = "github_issue"
    kind: ClassVar[ActionKind] = "issue"

    title: str
    body: str = Field(default="", description="Markdown.")
    labels: LabelNames = Field(default=[])

    def build(self, session: "GitHubSession") -> GitHubAction:
        title = disarm_mentions(" ".join(_check_text(session, "title", self.title, TITLE_CHARS).split()))
        body = _prepare_body(session, self.body) if self.body.strip() else ""
        title = _check_text(session, "title", title, TITLE_CHARS)
        return GitHubAction("issue", title=title, body=body, labels=_spell_labels(session, self.labels))


def _spell_reason(given: object) -> str:
    """Take a reason as `gh` or GitHub's GraphQL spells it too: `not planned`, or `NOT_PLANNED`."""
    return str(given).strip().lower().replace(" ", "_").replace("-", "_")


class GitHubClose(ActionTool):
    """Close an issue or a pull request on GitHub."""

    tool_name: ClassVar[str] = "github_close"
    kind: ClassVar[ActionKind] = "close"

    reason: Annotated[Literal["completed", "not_planned", "duplicate"], BeforeValidator(_spell_reason)] = "completed"
    number: ItemNumber = 0

    def build(self, session: "GitHubSession") -> GitHubAction:
        return GitHubAction("close", session.choose_target(self.number), reason=self.reason)


class GitHubWithdraw(GitHubTool):
    """Take back a request to GitHub that you made in this run, so that you can make a better one."""

    tool_name: ClassVar[str] = "github_withdraw"

    request: int = Field(description="The number that the request was accepted under.")

    @classmethod
    def is_offered(cls, request: Request) -> bool:
        return may_act(request.authority.permissions.github)

    def use(self, session: "GitHubSession") -> str:
        if not (action := session.actions.pop(self.request, None)):
            raise ToolError(f"There is no such request. There are: {', '.join(map(str, session.actions)) or 'none'}.")
        return f"Request {self.request} is withdrawn: {action.headline}."


ACTION_TOOLS: tuple[type[ActionTool], ...] = (GitHubComment, GitHubLabel, GitHubReview, GitHubOpenIssue, GitHubClose)


def _prepare_body(session: "GitHubSession", text: str) -> str:
    """Return a body as it will be posted. Disarming lengthens it, so its size is checked before and after."""
    return _check_text(session, "body", disarm_comment(_check_text(session, "body", text, BODY_CHARS)), BODY_CHARS)


def _check_text(session: "GitHubSession", name: str, text: str, most_chars: int) -> str:
    if not text.strip():
        raise ToolError(f"The `{name}` is empty.")
    if len(text) > most_chars:
        raise ToolError(f"The `{name}` has {len(text):,} characters, and may have {most_chars:,}. Shorten it.")
    if session.request.mask(text) != text:
        raise ToolError(f"The `{name}` holds a secret. Leave it out.")
    return make_printable(text.replace("\r\n", "\n").replace("\r", "\n")).strip("\n")


def _spell_labels(session: "GitHubSession", given: list[str]) -> tuple[str, ...]:
    """Return the labels without repeats, and as the grant spells those that it has."""
    granted = {label.lower(): label for label in list_labels(session.request.authority.permissions.github)}
    return tuple(dict.fromkeys(granted.get(label.strip().lower(), label) for label in given))
