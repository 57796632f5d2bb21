"""The script files that a task's commands name: what a grant records of each, and how one has changed since."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

SCRIPT_TEXT_BYTES = 256 * 1024
"""The largest script whose text is shown and kept."""
TASK_SCRIPT_TEXT_BYTES = 4 * SCRIPT_TEXT_BYTES
"""The same limit for all of one task's scripts together."""
SCRIPT_DIGEST_BYTES = 256 * 1024 * 1024
"""The largest file that is digested. A larger one is known by its size and times."""


# What was found where a script is named. A docstring would show in the API.
class ScriptKind(StrEnum):
    TEXT = "text"
    BINARY = "binary"
    MISSING = "missing"
    SPECIAL = "special"
    UNREADABLE = "unreadable"
    WITHHELD = "withheld"


@dataclass(frozen=True)
class NamedScript:
    """A file that a task's commands run, as they name it."""

    name: str
    """A full path, in which links are not resolved, or a program's name."""
    search_path: tuple[str, ...] = ()
    """The folders in which a program's name is looked up."""
    steps: tuple[str, ...] = ()
    """Which of `precheck`, `shell` and `verify` run it."""


@dataclass(frozen=True)
class Script:
    """What a script's name led to at one moment. Grants store these fields under their names."""

    named: NamedScript
    path: str
    """The file's real path. For one that is withheld or is not on the PATH, this is only its name."""
    kind: ScriptKind
    sha256: str | None = None
    size: int | None = None
    stamp: str | None = None
    """A large file's inode, size and times. While they stay the same, it need not be read again."""

    @property
    def version(self) -> str:
        """A text that differs whenever the script's contents do."""
        return self.sha256 or self.stamp or self.kind

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        named = NamedScript(data["named"]["name"], tuple(data["named"]["search_path"]), tuple(data["named"]["steps"]))
        return cls(**{**data, "named": named, "kind": ScriptKind(data["kind"])})


@dataclass(frozen=True)
class ScriptChange:
    """How a script that a run found differs from the approved one. Receipts store these fields under their names."""

    path: str
    version: str
    sha256: str | None
    note: str | None
    """What the diff does not show, such as that the file is gone."""
    diff: str

    @property
    def identity(self) -> str:
        """A key that is the same for each run that finds this same change."""
        return _digest([(self.path, self.version)])


@dataclass(frozen=True)
class ScriptQuery:
    """A runner's question to its worker about scripts that have changed, which only the store can answer."""

    scripts: tuple[tuple[Script, Script], ...]
    """Each script as it was approved, and as it is."""
    texts: Mapping[str, str]
    """What they hold now, by digest."""
    paths: tuple[str, ...]
    """The files and links that a task would have had to write in order to make these changes."""
    changed_at: tuple[float, ...]
    """When each of those was last changed, in seconds since the epoch."""
    has_begun: bool
    """Whether the attempt has run a command, and so could have made the changes itself."""


@dataclass(frozen=True)
class ScriptAnswer:
    """A worker's answer to a `ScriptQuery`."""

    texts: Mapping[str, str]
    """The approved and the present texts, by digest, with the owner's secrets masked."""
    reason_to_stop: str | None
    """Why the changes must be reviewed first, as the end of a sentence. None if the run may go on."""


def digest_scripts(scripts: Iterable[Script]) -> str:
    """Return one digest for all of a task's scripts, by which an approval says which ones were reviewed."""
    return _digest([(script.named.name, script.version) for script in scripts])


def _digest(versions: list[tuple[str, str]]) -> str:
    return hashlib.sha256(ascii([(name, str(version)) for name, version in versions]).encode()).hexdigest()[:32]
