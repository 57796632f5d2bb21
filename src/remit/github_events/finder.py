"""Finds a repository's new events in GitHub's lists, and writes each as the payload that its webhook would have.

GitHub's own list of a repository's events is not used: it can be hours late, and lacks checks and pull request updates.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, partial
from urllib.parse import quote

from remit.github_events.lists import ListReader
from remit.github_events.screening import fetch_if_there, list_line_comments
from remit.model.github.filters import (
    CHECK_FAILED,
    CLOSED,
    ISSUE_COMMENTED,
    MERGED,
    PULL_COMMENTED,
    PUSH,
    REPLY,
    REVIEWED,
)
from remit.model.github.payloads import FAILURES, read_commit, read_time
from remit.model.loose_json import Json, LooseJson

_NEWEST_FIRST = "sort=created&direction=desc"
_LONGEST_CHECK = timedelta(hours=12)
"""How long after a push, or after a workflow's start, a failure is looked for."""
_MOST_CHECKED_COMMITS = 10
_MOST_COMMITS = 20
_PULL_ACTIONS = {
    "labeled": "pull_request.labeled",
    "reopened": "pull_request.opened",
    "ready_for_review": "pull_request.opened",
    "closed": CLOSED,
    "merged": MERGED,
}


@dataclass(frozen=True)
class FoundEvent:
    """An event in one of GitHub's lists."""

    id: str
    at: datetime
    kind: str
    """The event's type, as a webhook's X-GitHub-Event header gives it."""
    fetch_payload: Callable[[], Json | None]
    """Gives None if what the event is about has gone."""


class EventFinder:
    """Finds the events of one poll, in only the lists that the task's `events` need."""

    def __init__(self, lists: ListReader, events: Collection[str], heads: Json | None, commits: Json) -> None:
        """`heads` and `commits` are the attributes of those names that the last poll ended with."""
        self._lists, self._events, self._repository = lists, set(events), lists.repository
        self.heads = None if heads is None else dict(heads)
        """The commit that each open pull request is at, by its number."""
        self.commits = dict(commits)
        """The activity that pushed each recent commit, whose checks may yet fail."""
        self._fetch = cache(partial(fetch_if_there, lists.repository))
        self._were_drafts: set[int] = set()

    def find(self) -> list[FoundEvent]:
        """Return the events, oldest first. Some may have been found by the last poll too. Raises AttemptEnded."""
        sources = (
            (self._find_opened_issues, {"issue.opened"}),
            (self._find_in_pulls, {"pull_request.opened", "pull_request.updated", PULL_COMMENTED, REVIEWED, REPLY}),
            (self._find_changes_of_state, {"issue.labeled", *_PULL_ACTIONS.values()}),
            (self._find_comments, {ISSUE_COMMENTED, PULL_COMMENTED, REPLY}),
            (self._find_pushes, {PUSH, CHECK_FAILED}),
            (self._find_failed_workflows, {CHECK_FAILED}),
            (self._find_failed_suites, {CHECK_FAILED}),
        )
        found = [event for find, events in sources if events & self._events for event in find()]
        return sorted(found, key=lambda event: event.at)

    def _event(
        self, name: str, when: LooseJson, kind: str, sender: LooseJson, parts: Json | Callable[[], Json | None]
    ) -> Iterator[FoundEvent]:
        """Yield the event if it is new. `parts` are the payload's own keys, or fetch them."""

        def fetch_payload() -> Json | None:
            own = parts() if callable(parts) else parts
            return own and {"repository": self._fetch(""), "sender": sender.value} | own

        if (at := read_time(when)) and at >= self._lists.earliest:
            yield FoundEvent(name, at, kind, fetch_payload)

    def _find_opened_issues(self) -> Iterator[FoundEvent]:
        for issue in reversed(self._lists.read(f"/issues?state=all&{_NEWEST_FIRST}", "created_at")):
            if not issue["pull_request"].value:
                parts = {"action": "opened", "issue": issue.value}
                yield from self._event(f"issue {_id(issue)}", issue["created_at"], "issues", issue["user"], parts)

    def _find_in_pulls(self) -> Iterator[FoundEvent]:
        changed = self._lists.read("/pulls?state=all&sort=updated&direction=desc", "updated_at")
        if self.heads is None and "pull_request.updated" in self._events:
            self.heads = {
                str(_number(pull)): pull["head.sha"].text for pull in self._repository.list_all("/pulls?state=open")
            }
        for pull in reversed(changed):
            if "pull_request.opened" in self._events:
                parts = partial(self._describe_opening, pull)
                yield from self._event(f"pull {_id(pull)}", pull["created_at"], "pull_request", pull["user"], parts)
            yield from self._find_new_head(pull)
            if self._events & {PULL_COMMENTED, REVIEWED, REPLY}:
                yield from self._find_reviews(pull)

    def _describe_opening(self, pull: LooseJson) -> Json:
        # One that has been marked ready since has an event of its own for that.
        was_draft = {"draft": True} if _number(pull) in self._were_drafts else {}
        return {"action": "opened", "number": _number(pull), "pull_request": pull.fields | was_draft}

    def _find_new_head(self, pull: LooseJson) -> Iterator[FoundEvent]:
        if self.heads is None:
            return
        before, after = self.heads.pop(str(_number(pull)), None), pull["head.sha"].text
        if pull["state"].text != "open":
            return
        self.heads[str(_number(pull))] = after
        if before and before != after:
            name, parts = f"head {_id(pull)} {before} {after}", partial(self._describe_update, pull, before)
            yield from self._event(name, pull["updated_at"], "pull_request", pull["user"], parts)

    def _describe_update(self, pull: LooseJson, before: str) -> Json:
        """Describe a push to a pull request. Who pushed to a fork is not known, so its author stands for them."""
        after = pull["head.sha"].text
        parts = {"action": "synchronize", "number": _number(pull), "before": before, "after": after}
        if pull["head.repo.full_name"].text.lower() == self._repository.name.lower():
            pushes = self._repository.call("GET", f"/activity?ref={quote(pull['head.ref'].text, safe='')}").body.objects
            parts |= next(({"sender": push["actor"].value} for push in pushes if push["after"].text == after), {})
        return parts | {"pull_request": pull.value}

    def _find_reviews(self, pull: LooseJson) -> Iterator[FoundEvent]:
        """Find reviews, and by them the comments on lines, whose own times are those of their drafts."""
        for review in self._repository.list_all(f"/pulls/{_number(pull)}/reviews"):
            when, shared = review["submitted_at"], {"pull_request": pull.value}
            if not (at := read_time(when)) or at < self._lists.earliest:
                continue
            if self._events & {REVIEWED, REPLY}:
                parts = {"action": "submitted", "review": review.fields | {"state": review["state"].text.lower()}}
                yield from self._event(
                    f"review {_id(review)}", when, "pull_request_review", review["user"], parts | shared
                )
            if PULL_COMMENTED in self._events and REVIEWED not in self._events:
                for comment in map(LooseJson, list_line_comments(self._repository, _number(pull), _id(review))):
                    parts = {"action": "created", "comment": comment.fields} | shared
                    kind = "pull_request_review_comment"
                    yield from self._event(f"line {_id(comment)}", when, kind, comment["user"], parts)

    def _find_changes_of_state(self) -> Iterator[FoundEvent]:
        for change in reversed(self._lists.read("/issues/events", "created_at")):
            action, is_pull = change["event"].text, bool(change["issue.pull_request"].value)
            if action == "ready_for_review":
                self._were_drafts.add(_number(change["issue"]))
            if (_PULL_ACTIONS.get(action) if is_pull else f"issue.{action}") in self._events:
                kind, parts = "pull_request" if is_pull else "issues", partial(self._describe_change, change)
                yield from self._event(f"change {_id(change)}", change["created_at"], kind, change["actor"], parts)

    def _describe_change(self, change: LooseJson) -> Json | None:
        action, number, when = change["event"].text, _number(change["issue"]), {"updated_at": change["created_at"].text}
        parts: Json = {"action": action} | ({"label": change["label"].value} if action == "labeled" else {})
        if not change["issue.pull_request"].value:
            return parts | {"issue": change["issue"].fields | when}
        if not (pull := self._fetch(f"/pulls/{number}")):
            return None
        merged_at, at = read_time(LooseJson(pull)["merged_at"]), read_time(change["created_at"])
        if action == "closed" and merged_at and at and at >= merged_at:
            return None  # a merge is listed as a close too
        if action in ("closed", "merged"):
            is_merged = action == "merged"
            parts["action"] = "closed"
            pull = pull | {"merged": is_merged} | ({} if is_merged else {"merged_at": None})
        return parts | {"number": number, "pull_request": pull | when}

    def _find_comments(self) -> Iterator[FoundEvent]:
        for comment in reversed(self._lists.read(f"/issues/comments?{_NEWEST_FIRST}", "created_at")):
            name, parts = f"comment {_id(comment)}", partial(self._describe_comment, comment)
            yield from self._event(name, comment["created_at"], "issue_comment", comment["user"], parts)

    def _describe_comment(self, comment: LooseJson) -> Json | None:
        number = comment["issue_url"].text.rpartition("/")[2]
        issue = self._fetch(f"/issues/{number}") if number.isdecimal() else None
        return issue and {"action": "created", "comment": comment.value, "issue": issue}

    def _find_pushes(self) -> Iterator[FoundEvent]:
        look_back = _LONGEST_CHECK if CHECK_FAILED in self._events else timedelta(0)
        for push in reversed(self._lists.read("/activity", "timestamp", look_back=look_back)):
            if push["activity_type"].text == "branch_deletion" or not (commit := read_commit(push["after"])):
                continue
            if CHECK_FAILED in self._events:
                actor = {name: push["actor"][name].text for name in ("login", "type")}
                self.commits[commit] = {"timestamp": push["timestamp"].text, "actor": actor}
            if PUSH in self._events:
                parts = partial(self._describe_push, push)
                yield from self._event(f"push {_id(push)}", push["timestamp"], "push", push["actor"], parts)

    def _describe_push(self, push: LooseJson) -> Json:
        kind, before = push["activity_type"].text, read_commit(push["before"])
        parts = {name: push[name].text for name in ("ref", "before", "after")}
        flags = {"created": kind == "branch_creation", "forced": kind == "force_push", "deleted": False}
        compared = LooseJson(None)
        if before and not flags["created"]:
            compared = self._repository.call(
                "GET", f"/compare/{before}...{parts['after']}?per_page={_MOST_COMMITS}"
            ).body
        commits = [
            {"id": each["sha"].text, "message": each["commit.message"].text, "author": each["commit.author"].value}
            for each in compared["commits"].objects
        ]
        return parts | flags | {"compare": compared["html_url"].text, "commits": commits}

    def _find_failed_workflows(self) -> Iterator[FoundEvent]:
        for status in ("failure", "timed_out"):
            path = f"/actions/runs?status={status}"
            for run in reversed(self._lists.read(path, "created_at", key="workflow_runs", look_back=_LONGEST_CHECK)):
                parts = {"action": "completed", "workflow_run": run.value}
                yield from self._event(f"workflow {_id(run)}", run["updated_at"], "workflow_run", run["actor"], parts)

    def _find_failed_suites(self) -> Iterator[FoundEvent]:
        """Find the failures of other apps' checks, which GitHub lists only by commit."""
        recent = [
            (at, commit)
            for commit, push in self.commits.items()
            if (at := read_time(LooseJson(push)["timestamp"])) and at >= self._lists.earliest - _LONGEST_CHECK
        ]
        self.commits = {commit: self.commits[commit] for _, commit in sorted(recent)[-_MOST_CHECKED_COMMITS:]}
        for commit, push in self.commits.items():
            # A fine-grained token cannot be given the right to read checks.
            for suite in self._lists.read(
                f"/commits/{commit}/check-suites", None, key="check_suites", is_optional=True
            ):
                if suite["conclusion"].text in FAILURES and suite["app.slug"].text != "github-actions":
                    parts, pusher = {"action": "completed", "check_suite": suite.value}, LooseJson(push)["actor"]
                    yield from self._event(f"suite {_id(suite)}", suite["updated_at"], "check_suite", pusher, parts)


def _id(member: LooseJson) -> int:
    return member["id"].of_type(int) or 0


def _number(issue: LooseJson) -> int:
    return issue["number"].of_type(int) or 0
