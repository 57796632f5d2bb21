"""The script files that a task's commands name: what a grant records of each, and how one has changed since."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any, Self

from remit.model.fast_dataclass import frozen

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


@frozen
class NamedScript:
    """A file that a task's commands run, as they name it."""

    name: str
    """A full path, in which links are not resolved, or a program's name."""
    search_path: tuple[str, ...] = ()
    """The folders in which a program's name is looked up."""
    steps: tuple[str, ...] = ()
    """Which of `setup`, `precheck`, `shell` and `verify` run it."""


@frozen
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
        return self.sha256 or self.stamp or self.kind.value

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        named = NamedScript(data["named"]["name"], tuple(data["named"]["search_path"]), tuple(data["named"]["steps"]))
        return cls(**{**data, "named": named, "kind": ScriptKind(data["kind"])})


@frozen
class ScriptChange:
    """How a script that a run found differs from the approved one. Receipts store these fields under their names."""

    path: str
    identity: str
    """A key that is the same for each run that finds this same change."""
    sha256: str | None
    note: str | None
    """What the diff does not show, such as that the file is gone."""
    diff: str


def digest_scripts(scripts: Iterable[Script]) -> str:
    """Return one digest of these scripts' names and contents."""
    import hashlib  # which a runner does not otherwise need

    versions = [(script.named.name, script.version) for script in scripts]
    return hashlib.sha256(ascii(versions).encode()).hexdigest()[:32]
