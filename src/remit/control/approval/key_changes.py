"""Finds which keys differ between two revisions, in a form by which one task's change can be matched with another's."""

import json
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from remit.manifest.writer import to_yaml
from remit.model.definition import REMEMBERED_FIELDS
from remit.model.revision import Revision
from remit.model.skills.skill import Skill, diff_skills
from remit.model.text.diffs import BoundedDiffer

_KEYS_WITH_SETS = ("permissions", "notify", "ignore", "artifacts")
"""The keys whose lists have no order that matters."""


@dataclass(frozen=True)
class KeyChange:
    """The change to one key of a definition."""

    effect: Hashable
    """What was done: the value that was set, or the entries or lines that were added and removed."""
    diff: tuple[str, ...]
    """The change as a person is shown it. Two with one effect differ here if the key had different values before."""


class KeyChangeFinder:
    """Compares any number of revisions, and works out each distinct change only once."""

    def __init__(self) -> None:
        self._differ = BoundedDiffer()
        self._known: dict[str, KeyChange] = {}

    def compare(self, old: Revision, new: Revision) -> list[KeyChange]:
        before, after = (dict(_flatten(json.loads(revision.text))) for revision in (old, new))
        return [
            self._describe(key, before.get(key), after.get(key))
            for key in sorted(before | after)
            if before.get(key) != after.get(key) and key not in REMEMBERED_FIELDS
        ]

    def _describe(self, key: str, old: Any, new: Any) -> KeyChange:
        describe = self._describe_skills if key == "skills" else self._describe_value
        if key.partition(".")[0] in _KEYS_WITH_SETS and all(isinstance(side, list | None) for side in (old, new)):
            removed, added = _subtract(old or [], new or []), _subtract(new or [], old or [])
            if removed or added:
                describe, old, new = self._describe_entries, removed, added
        if (name := json.dumps([key, old, new, describe.__name__])) not in self._known:
            self._known[name] = describe(key, old, new)
        return self._known[name]

    def _describe_value(self, key: str, old: Any, new: Any) -> KeyChange:
        before, after = ([] if value is None else to_yaml({key: value}).splitlines() for value in (old, new))
        hunks = tuple(self._differ.hunks(before, after, context=2, end=""))
        starts_with_key = hunks[1][1:] in (*before[:1], *after[:1])
        diff = hunks[1:] if starts_with_key else (f" {key}:", *hunks)
        is_text_edited = isinstance(old, str) and isinstance(new, str) and before[1:] and after[1:]
        edits = tuple(line for line in hunks if line[0] in "+-")
        return KeyChange((key, edits if is_text_edited else json.dumps(new)), diff)

    def _describe_skills(self, key: str, old: Any, new: Any) -> KeyChange:
        before, after = (list(map(Skill.from_json, skills or ())) for skills in (old, new))
        diff = (f" {key}:", *diff_skills(before, after))
        return KeyChange(diff, diff)

    def _describe_entries(self, key: str, old: Any, new: Any) -> KeyChange:
        """Describe the `old` entries that have left a list, and the `new` ones that have joined it."""
        removed, added = (to_yaml({key: entries}).splitlines()[1:] for entries in (old, new))
        diff = (f" {key}:", *(f"-{line}" for line in removed), *(f"+{line}" for line in added))
        return KeyChange(diff, diff)


def _subtract(entries: list[str], others: list[str]) -> list[str]:
    return [entry for entry in entries if entry not in others]


def _flatten(keys: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value that is not a map of further keys, under a dotted name such as `budget.run`."""
    for key, value in keys.items():
        if isinstance(value, dict) and value:
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
