"""Reads from a job's code whether it lists a folder itself, and which patterns or modules it looks for there."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress

from remit.sandbox.policy.incidental import CallingProcess, is_interpreter, is_python
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.paths import is_within, list_entries

_MAX_SCRIPT_LENGTH = 256 * 1024
_MOST_REMEMBERED = 1000
_HOME_SPELLINGS = ("~", "$HOME", "${HOME}")
_PYTHON_HOME_SPELLINGS = ("Path.home(", "pathlib.Path.home(")
_CALL_THAT_LISTS = re.compile(r"\b(?:[ir]?glob|listdir|scandir|iterdir|f?walk|readdir|opendir)(?:Sync)?\(")
_CALL_THAT_LISTS_BY_PROGRAM = {
    "node": _CALL_THAT_LISTS,
    "java": re.compile(r"\.(?:list|listFiles|walk|walkFileTree|newDirectoryStream)\("),
    "make": re.compile(r"\$[({]wildcard[^)}/]{0,200}\*"),
}
_COMPUTED_IMPORT = re.compile(r"\b(?:import_module|__import__)\(")
_IMPORT = re.compile(r"(?:^|[;:])[ \t]*(?:from +([\w.]+) +import\b|import +([\w., ]+))|^-m\n([\w.]+)", re.MULTILINE)
_IMPORT_THAT_SEARCHES = re.compile(r"\bimport\s+(?!(?:(?:os|sys|stat)(?:\.path)?[, ]*)+(?:[;#\r]|$))", re.MULTILINE)
"""An import of anything but the modules that Python has loaded as it starts."""


class ScriptListings:
    """Tells the listings that a script or a makefile asks for from those that its interpreter makes in passing."""

    def __init__(self, path_rules: PathRules) -> None:
        self._path_rules = path_rules
        self._searched: set[tuple[object, ...]] = set()

    def is_by_script(self, folder: str, caller: CallingProcess, job_text: str = "") -> bool:
        """Whether the caller's own code is opening this folder to list it. Ask once for each listing.

        Python lists a folder for its imports only once, until the folder changes.
        """
        lists = _CALL_THAT_LISTS if is_python(caller) else _CALL_THAT_LISTS_BY_PROGRAM.get(caller.program())
        if not (lists and lists.search(code := _read_code(caller, self._path_rules, job_text))):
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
    if _COMPUTED_IMPORT.search(code):  # any module may be meant whose name starts with one of the script's strings
        starts = tuple(re.findall(r"[\"'](\w{3,})", code))
        names += (entry.name for entry in list_entries(folder) if entry.name.startswith(starts))
    return find_modules(folder, names)


def find_modules(folder: str, names: Iterable[str]) -> list[str]:
    """Return the entries of a folder from which Python would import these names."""
    tops = sorted({name.partition(".")[0] for name in names} - {""})
    return [path for name in tops for path in (f"{folder}/{name}.py", f"{folder}/{name}") if _is_module(path)]


def _is_module(path: str) -> bool:
    if path.endswith(".py"):
        return os.path.isfile(path)
    names = [entry.name for entry in list_entries(path)]
    may_be_namespace = os.path.basename(path) not in sys.stdlib_module_names
    return "__init__.py" in names or (may_be_namespace and any(name.endswith(".py") for name in names))


def is_named_in_script(path: str, caller: CallingProcess, path_rules: PathRules, job_text: str) -> bool:
    """Whether a script that the caller runs spells out a file's name. An installed tool's code does not count."""
    if not is_interpreter(caller):
        return False
    own = (each for each in caller.argument_paths() if "/node_modules/" not in each and "-packages/" not in each)
    code = "\n".join([*caller.command_line()[1:], read_scripts(own, path_rules), job_text])
    return bool(re.search(rf"[\"'/]{re.escape(os.path.basename(path))}[\"']", code))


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
