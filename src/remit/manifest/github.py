"""The `github` key, made into a trigger."""

import re
from collections.abc import Callable
from typing import Any

from remit.manifest.errors import Fault, at
from remit.manifest.keys import GitHubKeys
from remit.model.errors import BadInput
from remit.model.github.filters import APPLIES_TO, EVENTS, GitHub, parse_event_name


def github_of(own: GitHubKeys | None, merged: GitHubKeys | None) -> GitHub | None:
    """A filter from the defaults is dropped where it could never apply. A task's own is refused."""
    if merged is None or not merged.events:
        if own:
            raise Fault(("github",), f"needs `events`, one or more of: {', '.join(EVENTS)}.")
        return None
    named: set[str] = set()
    for index, written in enumerate(merged.events):
        with at("github", "events", index):
            named.update(parse_event_name(written))
    filters: dict[str, Any] = {}
    for key, events in APPLIES_TO.items():
        if not named.isdisjoint(events):
            value = getattr(merged, key)
            filters[key] = _names(key, value) if key in _READERS else bool(value)
        elif getattr(own, key, None):
            raise Fault(("github", key), f"applies to none of these events, but only to {', '.join(events)}.")
    if (branches := filters.get("branches")) and all(each.startswith("!") for each in branches):
        raise Fault(("github", "branches"), "only leaves branches out. To take all the others, put '**' first.")
    return GitHub(tuple(event for event in EVENTS if event in named), **filters)


def _names(key: str, written: list[str] | None) -> tuple[str, ...]:
    if written == []:
        raise Fault(("github", key), "is empty, so nothing would pass. To take any, leave it out.")
    names = []
    for index, each in enumerate(written or ()):
        with at("github", key, index):
            names.append(_READERS[key](each))
    return tuple(names)


def _branch(written: str) -> str:
    glob = re.sub(r"^(!?)refs/heads/", r"\1", written)
    if not re.fullmatch(r"!?(?!refs/)[^\s!~^:?\[\\][^\s~^:?\[\\]{0,254}", glob):
        raise BadInput(f"{written[:80]!r} matches no branch. Write it like main, release/*, fix/** or !main.")
    return glob


def _login(written: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,99}(\[bot\])?", login := written.removeprefix("@").lower()):
        raise BadInput(f"{written[:80]!r} is not a GitHub login. Write it like octocat or 'dependabot[bot]'.")
    return login


_READERS: dict[str, Callable[[str], str]] = {"branches": _branch, "labels": str.strip, "senders": _login}
