"""The JSON for what a run asked for on GitHub."""

from typing import Annotated, TypedDict

from remit.model.github.actions import ActionKind
from remit.model.rules.action_reports import ActionReport, ActionStatus


class LineCommentDocument(TypedDict):
    path: str
    line: int
    start_line: Annotated[int | None, "The first line, if it is about several."]
    side: str
    body: str


class GitHubActionDocument(TypedDict):
    """One thing that a run asked for on GitHub, with its text as it is posted."""

    action: ActionKind
    number: Annotated[int | None, "The issue or pull request that it is about. Null for a new issue."]
    title: str | None
    body: str | None
    labels: list[str]
    comments: list[LineCommentDocument]
    reason: Annotated[str | None, "Why it closes an issue."]
    status: Annotated[ActionStatus, "`waiting` is for a person to confirm it."]
    note: str | None
    link: str | None


def github_action(report: ActionReport) -> GitHubActionDocument:
    action = report.action
    return {
        "action": action.kind,
        "number": action.number,
        "title": action.title or None,
        "body": action.body or None,
        "labels": list(action.labels),
        "comments": [
            {"path": each.path, "line": each.line, "start_line": each.start_line, "side": each.side, "body": each.body}
            for each in action.comments
        ],
        "reason": action.reason,
        "status": report.status,
        "note": report.note,
        "link": report.link,
    }
