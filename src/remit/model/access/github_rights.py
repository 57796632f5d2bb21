"""The entries of `permissions.github`, such as `comment=1` and `label=bug`, which a manifest has as a map.

`confirm: true` is the absence of the entry `unconfirmed`. So every entry widens a grant, and none narrows it.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from remit.model.errors import BadInput

READ, REVIEW, UNCONFIRMED = "read", "review=comment", "unconfirmed"
MOST_ACTIONS = 100
"""How many requests a run may make in all."""

_COUNTED = ("comment", "issue", "close")
_ORDER = ("read", "comment", "label", "review", "issue", "close", "unconfirmed")
_LABEL_CHARS = 50


def parse_label(written: str) -> str:
    """Check a label's name. Raises BadInput."""
    if not 0 < len(label := written.strip()) <= _LABEL_CHARS or re.search(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e]", label):
        raise BadInput(f"a label is one line of 1 to {_LABEL_CHARS} characters.")
    if label.endswith("*"):  # GitHub would create it. A * at the start is common in real labels.
        raise BadInput(f"{label!r} is a pattern, and labels are matched only by name. List each one.")
    return label


def parse_review(written: str) -> str:
    """Check the kind of review, which is `comment`, or `none` to take a default back. Raises BadInput."""
    if written.lower() not in ("comment", "none", "false"):
        raise BadInput("a review can only be `comment`. Remit never approves a pull request, or requests changes.")
    return "comment" if written.lower() == "comment" else "none"


def parse_github_right(written: str) -> str:
    """Parse one entry, as `--allow-github` takes it. Raises BadInput."""
    name, value = (part.strip() for part in (*re.split("[=:]", written, maxsplit=1), "")[:2])
    if (name := name.lower()) in (READ, UNCONFIRMED) and value.lower() in ("", "true"):
        return name
    if name in ("label", "labels"):
        return f"label={parse_label(value)}"
    if name == "review" and parse_review(value or "comment") == "comment":
        return REVIEW
    if name in _COUNTED and re.fullmatch("[0-9]{0,3}", value) and 0 < int(value or 1) <= MOST_ACTIONS:
        return f"{name}={int(value or 1)}"
    raise BadInput(
        f"{written[:80]!r} is not a right on GitHub. Write read, comment=N, label=NAME, review, issue=N, close=N or "
        f"unconfirmed, with N from 1 to {MOST_ACTIONS}."
    )


def covers_github_right(held: str, entry: str) -> bool:
    (name, value), (other_name, other) = _split(held), _split(entry)
    return name == other_name and (int(value) >= int(other) if name in _COUNTED else value.lower() == other.lower())


def sort_github_rights(entries: Iterable[str]) -> tuple[str, ...]:
    """Return the entries in order, without those that another covers."""
    kept: list[str] = []
    for entry in sorted(set(entries), key=lambda each: (_ORDER.index(_split(each)[0]), each)):
        if not any(covers_github_right(held, entry) for held in kept):
            kept = [*(held for held in kept if not covers_github_right(entry, held)), entry]
    return tuple(entry for entry in kept if entry != UNCONFIRMED or may_act(kept))


def may_act(entries: Collection[str]) -> bool:
    """Whether the entries let a run ask for any change."""
    return any(entry not in (READ, UNCONFIRMED) for entry in entries)


def may_post_unconfirmed(entries: Collection[str]) -> bool:
    """Whether the entries let a run have text of its own published that no person has seen."""
    return UNCONFIRMED in entries and any(get_bound(entries, kind) for kind in ("comment", "review", "issue"))


def get_bound(entries: Collection[str], kind: str) -> int:
    """Return how many requests of one kind a run may make."""
    values = [value for name, value in map(_split, entries) if name == kind]
    return 0 if not values else int(values[0]) if kind in _COUNTED else MOST_ACTIONS if kind == "label" else 1


def list_labels(entries: Collection[str]) -> list[str]:
    return [value for name, value in map(_split, entries) if name == "label"]


def flatten_github_rights(keys: Mapping[str, Any]) -> tuple[str, ...]:
    """Turn the map of a manifest, or of JSON, into entries."""
    entries = [f"{name}={keys[name]}" for name in _COUNTED if keys.get(name)]
    entries += (f"label={label}" for label in keys.get("labels") or ())
    entries += [READ] * bool(keys.get("read")) + [REVIEW] * (keys.get("review") == "comment")
    return sort_github_rights(entries if keys.get("confirm") else [*entries, UNCONFIRMED])


def format_github_rights(entries: Collection[str], *, with_empty: bool = False) -> dict[str, Any]:
    """Turn entries into the map that a manifest has. `with_empty` keeps the keys that allow nothing."""
    keys = {
        "read": READ in entries,
        "comment": get_bound(entries, "comment"),
        "labels": list_labels(entries),
        "review": "comment" if REVIEW in entries else "none",
        "issue": get_bound(entries, "issue"),
        "close": get_bound(entries, "close"),
        "confirm": may_act(entries) and UNCONFIRMED not in entries,
    }
    return {key: value for key, value in keys.items() if with_empty or (value and value != "none")}


def describe_github_right(entry: str) -> str:
    name, value = _split(entry)
    s = "" if value == "1" else "s"
    return {
        "read": "read its issues, pull requests, diffs, reviews and checks' logs",
        "comment": f"post {value} comment{s} a run",
        "label": f"add the label {value}",
        "review": "post 1 review a run, which only comments",
        "issue": f"open {value} issue{s} a run",
        "close": f"close {value} issue{s} or pull request{s} a run",
        "unconfirmed": "do so without asking you first",
    }[name]


def describe_github_terms(entries: Collection[str]) -> list[str]:
    """Return the conditions on which a run may act, for review to show below its rights."""
    confirmed = [] if UNCONFIRMED in entries else ["only once you have read and confirmed it"]
    has_target = any(get_bound(entries, kind) for kind in ("comment", "label", "review", "close"))
    where = "on the issue or pull request of its GitHub event or, with no such event, on any in its repository"
    return [*confirmed, *[where] * has_target]


def _split(entry: str) -> tuple[str, str]:
    name, _, value = entry.partition("=")
    return name, value
