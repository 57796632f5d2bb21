"""Builds a task's GitHub trigger, its events and filters, from the `github` key."""

import re
from collections.abc import Callable
from typing import Any

from remit.manifest.errors import KeyFault, at_key
from remit.manifest.keys import GitHubKeys
from remit.model.errors import BadInput
from remit.model.github.filters import APPLIES_TO, EVENTS, GitHubTrigger, parse_event_name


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
    return GitHubTrigger(tuple(event for event in EVENTS if event in chosen_events), **filters)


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


def _parse_login(written: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,99}(\[bot\])?", login := written.removeprefix("@").lower()):
        raise BadInput(f"{written[:80]!r} is not a GitHub login. Write it like octocat or 'dependabot[bot]'.")
    return login


_FILTER_PARSERS: dict[str, Callable[[str], str]] = {
    "branches": _parse_branch_glob,
    "labels": str.strip,
    "senders": _parse_login,
}
