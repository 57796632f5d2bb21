"""Guesses from the end of a failed command's output which paths it lacked permission for.

This is for when Remit cannot tell that a refused call mattered.
"""

import os
import re
from dataclasses import replace

from remit.model.outcome import Outcome, Refusal
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.policy.listings import find_modules
from remit.sandbox.policy.path_rules import Access, PathRules
from remit.sandbox.policy.paths import is_within, outermost
from remit.sandbox.policy.suggested_paths import suggest_read_path, suggest_write_path
from remit.sandbox.printed_refusals import QUOTES

TAIL_BYTES = 16 * 1024

_MOST_HINTS = 5
_MISSING_MODULE = re.compile(r"No module named '?(\w+)")
_BARE_PATH = re.compile(rf"(?<![\w/.:~-])(?:/|\.\./)[^\s{QUOTES}:,;()<>\[\]{{}}]+")
_QUOTED_PATH = re.compile(rf"[{QUOTES}]((?:/|\.\./)[^{QUOTES}\n]+)[{QUOTES}]")
_PATH_BETWEEN_COLONS = re.compile(r"(?:^|: |open |to |create )((?:/|\.\./)[^:\n]+)(?::|$)", re.MULTILINE)


def add_hints(failure: Outcome, output: str, access_recorder: AccessRecorder) -> Outcome:
    """Add to a failure the databases that it could not write to, and the unreadable paths that its output names."""
    path_rules, refusals = access_recorder.path_rules, failure.refusals
    if "readonly database" in output or "unable to open database" in output:
        folders = {
            path: suggest_write_path(path_rules, path, changes_entry=True)
            for path in sorted(access_recorder.read_only_databases)
        }
        refusals += tuple(Refusal("write", path, folder) for path, folder in folders.items())
    # On its way to a refused write, a program can stumble on any folder above it.
    reads = [
        path
        for path in _find_paths(output, path_rules)
        if not any(is_within(refusal.target, path) for refusal in refusals)
    ]
    unreadable = (*_find_modules_in_home(output, path_rules), *_find_unreadable(reads, path_rules))
    return replace(failure, refusals=refusals, unreadable=unreadable)


def _find_modules_in_home(output: str, path_rules: PathRules) -> list[str]:
    """Return a pattern for each module that Python missed, and that lies in a home folder which it could not list.

    Unlike a plain path, a pattern lets Python list the folder.
    """
    names = _MISSING_MODULE.findall(output)
    closed = (home for home in path_rules.homes if not path_rules.may_list(home))
    return [f"{module}*" for home in closed for module in find_modules(home, names)][:_MOST_HINTS]


def _find_paths(output: str, path_rules: PathRules) -> set[str]:
    named = {found for pattern in (_BARE_PATH, _QUOTED_PATH, _PATH_BETWEEN_COLONS) for found in pattern.findall(output)}
    named |= {path.rstrip(".") for path in named if not path.endswith("/..")}
    return {
        os.path.normpath(os.path.join(path_rules.confinement.workspace, path)) for path in named if "\0" not in path
    }


def _find_unreadable(paths: list[str], path_rules: PathRules) -> tuple[str, ...]:
    """Return the read permissions to suggest for those paths that exist, and that this grant does not allow."""
    # The rest are too wide to be what was wanted, and too wide to suggest.
    narrow = [
        path for path in paths if path.count("/") > 1 and not any(is_within(home, path) for home in path_rules.homes)
    ]
    # Not as the run sees it: the machine's /tmp may be hidden behind the run's own.
    denied = [
        path for path in narrow if os.path.exists(path) and path_rules.access(os.path.realpath(path)) < Access.READ
    ]
    return outermost(filter(None, (suggest_read_path(path_rules, path) for path in denied if path != os.devnull)))[
        :_MOST_HINTS
    ]
