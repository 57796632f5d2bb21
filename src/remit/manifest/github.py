"""Builds a task's GitHub trigger, its events and filters, from the `github` key."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from remit.manifest.errors import KeyFault, at_key
from remit.manifest.keys import GitHubKeys
from remit.model.errors import BadInput
from remit.model.github.filters import APPLIES_TO, EVENTS, REPLY, GitHubTrigger, parse_event_name
from remit.model.repository import Repository


def build_github_trigger(own: GitHubKeys | None, merged: GitHubKeys | None) -> GitHubTrigger | None:
    """Build the trigger, or return None if the task takes no GitHub events.

    A filter that applies to none of the events is refused if it is the task's `own`, and dropped if it is a default.
    """
    if merged is None or not merged.events:
        if own:
            raise KeyFault(("github",), f"needs `events`, one or more of: {', '.join(EVENTS)}.")
        return None
    chosen_events: set[str] = set()
    for index, written in enumerate(merged.events):
        with at_key("github", "events", index):
            chosen_events.update(parse_event_name(written))
    filters: dict[str, Any] = {}
    for key, events in APPLIES_TO.items():
        if not chosen_events.isdisjoint(events):
            value = getattr(merged, key)
            filters[key] = _parse_filter(key, value) if key in _FILTER_PARSERS else bool(value)
        elif getattr(own, key, None):
            raise KeyFault(("github", key), f"applies to none of these events, but only to {', '.join(events)}.")
    if (branches := filters.get("branches")) and all(branch.startswith("!") for branch in branches):
        raise KeyFault(("github", "branches"), "only leaves branches out. To take all the others, put '**' first.")
    return GitHubTrigger(tuple(event for event in EVENTS if event in chosen_events), poll=merged.poll, **filters)


def fit_trigger_to_repository(
    trigger: GitHubTrigger | None, own: GitHubKeys | None, repository: Repository | None, *, opens_pull_requests: bool
) -> GitHubTrigger | None:
    """Refuse what a trigger cannot do without a repository on GitHub. A `poll` that is only a default is dropped."""
    if trigger is None:
        return None
    if REPLY in trigger.events and not opens_pull_requests:
        problem = "`reply` is a comment on the task's own pull request, so it needs `permissions.pull_request`."
        raise KeyFault(("github", "events"), problem)
    if repository and repository.on_github:
        return trigger
    if own and own.poll:
        raise KeyFault(("github", "poll"), "needs a `repository` that is written as github:owner/name.")
    if trigger.takes_comments and not trigger.senders:
        problem = "takes comments, so it needs `senders`, or a `github:` repository whose writers may comment."
        raise KeyFault(("github",), problem)
    return replace(trigger, poll=None)


def _parse_filter(key: str, written: list[str] | None) -> tuple[str, ...]:
    if written == []:
        raise KeyFault(("github", key), "is empty, so nothing would pass. To take any, leave it out.")
    names = []
    for index, entry in enumerate(written or ()):
        with at_key("github", key, index):
            names.append(_FILTER_PARSERS[key](entry))
    return tuple(names)


def _parse_branch_glob(written: str) -> str:
    glob = re.sub(r"^(!?)refs/heads/", r"\1", written)
    if not re.fullmatch(r"!?(?!refs/)[^\s!~^:?\[\\][^\s~^:?\[\\]{0,254}", glob):
        raise BadInput(f"{written[:80]!r} matches no branch. Write it like main, release/*, fix/** or !main.")
    return glob


def _parse_command(written: str) -> str:
    if not re.fullmatch(r"[/@!.]?\w([\w/-]{0,98}\w)?", word := written.strip().lower()):
        raise BadInput(f"{written[:80]!r} is not one word. Write it like /review.")
    return word


def _parse_login(written: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,99}(\[bot\])?", login := written.removeprefix("@").lower()):
        raise BadInput(f"{written[:80]!r} is not a GitHub login. Write it like octocat or 'dependabot[bot]'.")
    return login


_FILTER_PARSERS: dict[str, Callable[[str], str]] = {
    "branches": _parse_branch_glob,
    "command": _parse_command,
    "labels": str.strip,
    "senders": _parse_login,
}
