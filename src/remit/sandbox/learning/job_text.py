"""The text of a job's commands and scripts, which tells the names that its owner wrote from those made at run time."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from remit.model.definition import Definition

_MOST_SCRIPTS = 20
_MOST_SCRIPT_BYTES = 128 * 1024
_MOST_PATHS = 200
_PATH = re.compile(r"(?<![\w./:)}-])(~|\$HOME|\$\{HOME\})?((?:/[\w.+-]+)+)")
_RENAMES_A_FILE = re.compile(r"\b(?:mv|rename(?:Sync)?|os\.replace|shutil\.move|savelog)\b")
_WORD = re.compile(r"[\w.+-]+")


class SpeltOutWrites(NamedTuple):
    """The paths that a job's shell code would write, in any of its branches."""

    redirections: Sequence[str]
    """The files to which the task's own commands redirect."""
    others: Sequence[str]
    """The rest, which are less sure to be needed, since a script may serve other tasks too."""


def _list_commands(definition: Definition) -> list[str]:
    return [step.text for step in definition.commands.values()]


def _read_script(path: str) -> str:
    """Return the start of a text file, or nothing for any other kind of file."""
    with suppress(OSError, ValueError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                content = file.read(_MOST_SCRIPT_BYTES)
            return "" if b"\0" in content else os.fsdecode(content)
    return ""


class JobText:
    """A task's commands and variables, and the scripts that its run has been seen to use."""

    def __init__(self, definition: Definition) -> None:
        self.text = ""
        self._words: set[str] = set()
        self._scripts: set[str] = set()
        self._variables = "\n".join(definition.env.values())
        self._add("\n".join([self._variables, *_list_commands(definition)]))

    def add_script(self, path: str) -> None:
        if path not in self._scripts and len(self._scripts) < _MOST_SCRIPTS and (script := _read_script(path)):
            self._scripts.add(path)
            self._add(script)

    def mentions(self, name: str) -> bool:
        """Whether the name of a file or a host is written out in full."""
        if name.isdigit():  # which `exit 1` or `2>&1` would seem to mention
            return f"/{name}" in self._words
        return name in self._words if _WORD.fullmatch(name) else name in self.text

    def renames_a_file(self) -> bool:
        return bool(_RENAMES_A_FILE.search(self.text))

    def list_paths(self, home: str) -> list[str]:
        """Return the first of the absolute paths that are written out, outside comments and variables."""
        code = re.sub(r"(?m)(?:^|\s)#.*", "", self.text.removeprefix(self._variables))
        return [(home if start else "") + rest for start, rest in _PATH.findall(code)[:_MOST_PATHS]]

    def _add(self, text: str) -> None:
        self.text += f"{text}\n"
        self._words.update(_WORD.findall(text), re.findall(r"/\d+(?![\w.+-])", text))
