"""One of an owner's skills, with the contents of its files as a revision pins them."""

from base64 import b64decode
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from typing import Any, Self

from remit.model.fast_dataclass import frozen
from remit.model.skills.front_matter import read_key
from remit.model.stored_form import decode_fields, encode_fields
from remit.model.text.diffs import BoundedDiffer

SKILL_FILE = "SKILL.md"


@frozen
class Skill:
    """A skill's name and files. Each file is named by its path within the skill's folder."""

    name: str
    files: Mapping[str, str] = field(default_factory=dict)
    """The text files, among which is `SKILL_FILE`."""
    binary: Mapping[str, str] = field(default_factory=dict)
    """The other files, in base64."""
    executable: tuple[str, ...] = ()

    @property
    def description(self) -> str:
        """What the skill is for, by which a model decides to load it."""
        return read_key(self.files[SKILL_FILE], "description")

    @property
    def other_paths(self) -> list[str]:
        """The paths of all its files but `SKILL_FILE`."""
        return sorted({*self.files, *self.binary} - {SKILL_FILE})

    def decode_files(self) -> dict[str, bytes]:
        texts = {path: text.encode() for path, text in self.files.items()}
        return texts | {path: b64decode(encoded) for path, encoded in self.binary.items()}

    def to_json(self) -> dict[str, Any]:
        return encode_fields(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(**decode_fields(cls, data))


def diff_skills(old: Sequence[Skill], new: Sequence[Skill]) -> Iterator[str]:
    """Yield the lines of a unified diff of each file that differs between two sets of skills."""
    if old == new:
        return
    before, after, differ = _list_lines(old), _list_lines(new), BoundedDiffer()
    for path in sorted(before | after):
        if before.get(path) != after.get(path):
            change = " (added)" if path not in before else " (removed)" if path not in after else ""
            yield f"@@ skill {path}{change} @@"
            if path in after:
                yield from differ.hunks(before.get(path, []), after[path], context=2, end="")


def _list_lines(skills: Sequence[Skill]) -> dict[str, list[str]]:
    """Return the lines that stand for each file in a diff, by its skill's name and its path."""
    from hashlib import sha256  # every runner imports this module

    listed = {}
    for skill in skills:
        for path, content in skill.decode_files().items():
            if path in skill.files:
                lines = skill.files[path].split("\n")
            else:
                lines = [f"[{len(content):,} bytes that are not text, with the SHA-256 {sha256(content).hexdigest()}]"]
            listed[f"{skill.name}/{path}"] = ["[executable]"] * (path in skill.executable) + lines
    return listed
