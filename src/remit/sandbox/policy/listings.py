"""Reads from a job's code whether it lists a folder itself, and which patterns or modules it looks for there."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from remit.sandbox.policy.incidental import CallingProcess, is_python
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.paths import is_within

_MAX_SCRIPT_LENGTH = 256 * 1024
_MOST_REMEMBERED = 1000
_HOME_SPELLINGS = ("~", "$HOME", "${HOME}")
_PYTHON_HOME_SPELLINGS = ("Path.home(", "pathlib.Path.home(")
_CALL_THAT_LISTS = re.compile(r"\b(?:[ir]?glob|listdir|scandir|iterdir|f?walk|readdir|opendir)(?:Sync)?\(")
_JAVA_CALL_THAT_LISTS = re.compile(r"\.(?:list|listFiles|walk|walkFileTree|newDirectoryStream)\(")
_IMPORT = re.compile(r"(?:^|[;:])[ \t]*(?:from +([\w.]+) +import\b|import +([\w., ]+))|^-m\n([\w.]+)", re.MULTILINE)
_IMPORT_THAT_SEARCHES = re.compile(r"\bimport\s+(?!(?:(?:os|sys|stat)(?:\.path)?[, ]*)+(?:[;#\r]|$))", re.MULTILINE)
"""An import of anything but the modules that Python has loaded as it starts."""


class ScriptListings:
    """Tells the listings that a Python, Node or Java script makes from those that are made for its imports."""

    def __init__(self, path_rules: PathRules) -> None:
        self._path_rules = path_rules
        self._searched: set[tuple[object, ...]] = set()

    def is_by_script(self, folder: str, caller: CallingProcess, job_text: str = "") -> bool:
        """Whether the caller's own code is opening this folder to list it. Ask once for each listing.

        Python lists a folder for its imports only once, until the folder changes.
        """
        if not (is_python(caller) or caller.program() in ("node", "java")):
            return False
        call_that_lists = _JAVA_CALL_THAT_LISTS if caller.program() == "java" else _CALL_THAT_LISTS
        if not call_that_lists.search(code := _read_code(caller, self._path_rules, job_text)):
            return False
        if not (is_python(caller) and _IMPORT_THAT_SEARCHES.search(code)):
            return True
        search = (caller.thread, *caller.command_line(), folder, os.stat(folder).st_mtime_ns)
        is_repeated = search in self._searched
        if len(self._searched) < _MOST_REMEMBERED:
            self._searched.add(search)
        return is_repeated


def find_imported_modules(folder: str, caller: CallingProcess, path_rules: PathRules, job_text: str) -> list[str]:
    """Return the modules and packages in a folder that the code of a Python program imports."""
    code = _read_code(caller, path_rules, job_text)
    names = [name.split()[0] for found in _IMPORT.findall(code) for name in "".join(found).split(",") if name.strip()]
    return find_modules(folder, names)


def find_modules(folder: str, names: Iterable[str]) -> list[str]:
    """Return the entries of a folder from which Python would import these names."""
    return [
        f"{folder}/{entry}"
        for name in sorted({name.partition(".")[0] for name in names} - {""})
        for entry, source in ((f"{name}.py", f"{name}.py"), (name, f"{name}/__init__.py"))
        if os.path.isfile(f"{folder}/{source}")
    ]


def list_spellings(folder: str, caller: CallingProcess, path_rules: PathRules) -> list[str]:
    """Return the ways in which the caller's code may write a folder. '' stands for the current one."""
    spellings = [folder, *(_PYTHON_HOME_SPELLINGS if folder in path_rules.homes else ())]
    for home in path_rules.homes:
        if is_within(folder, home):
            spellings += (start + folder.removeprefix(home) for start in _HOME_SPELLINGS)
    return [*spellings, ".", ""] if folder == caller.working_folder() else spellings


def find_glob_patterns(
    folder: str, caller: CallingProcess, path_rules: PathRules, spellings: Sequence[str], job_text: str = ""
) -> list[str]:
    """Return the glob patterns for the folder's entries that are in the caller's code, or follow `find -name`.

    `job_text` is more of the job to search.
    """
    if folder in caller.argument_paths():
        words = caller.command_line()[1:]
        return [f"{folder}/{word}" for word in words if "*" in word and "/" not in word and word.strip("*.")]
    text = re.sub("[\"']", "", _read_code(caller, path_rules, job_text))
    # The second is as in Python's Path("/tmp").glob("x-*").
    starts = "|".join(rf"{re.escape(each)}(?:/|\)\.glob\()" if each else r"(?<=[\s(])" for each in spellings)
    names = re.findall(rf"(?<![\w/.])(?:{starts})([^\s;,|&<>()/]*\*[^\s;,|&<>()/]*)", text)
    patterns = (re.sub(r"(?:\$\{?\w+\}?|[*?])+", "*", name) for name in names)
    return [f"{folder}/{pattern}" for pattern in patterns if pattern.strip("*.")]


def _read_code(caller: CallingProcess, path_rules: PathRules, job_text: str) -> str:
    """Return the caller's arguments, the start of each file that they name and it may read, and `job_text`."""
    return "\n".join([*caller.command_line()[1:], read_scripts(caller.argument_paths(), path_rules), job_text])


def read_scripts(paths: Iterable[str], path_rules: PathRules) -> str:
    """Return the start of each of these files that the run may read."""
    parts = []
    for path in paths:
        if os.path.isfile(script := path_rules.view.host_path(path)) and path_rules.may_read(path):
            with suppress(OSError), open(script, errors="replace") as file:
                parts.append(file.read(_MAX_SCRIPT_LENGTH))
    return "\n".join(parts)
