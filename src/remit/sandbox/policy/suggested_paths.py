"""Suggests the narrowest path that a grant could name to allow a refused read or write, now and in later runs."""

import os
import re
from collections.abc import Iterable

from remit.model.access.permissions import can_be_created
from remit.model.outcome import Refusal
from remit.model.refusals import STAMP
from remit.sandbox.policy.path_rules import PathRules, why_ungrantable
from remit.sandbox.policy.paths import entry_towards, is_within, list_entries, matches_pattern, parents

_NUMBER = re.compile(r"\d+")
_FIXED_START = re.compile(r"tmp(?=[a-z\d_]{8})|(?:\.?[A-Za-z]+[._-]|\.?[A-Za-z]{1,3})(?=.{6})|\.?[A-Za-z]{1,3}")
"""Matches the start of a temporary file's name, which is unlikely to be random.

Python's have eight random characters, and most others six.
"""


def read_refusal(path_rules: PathRules, path: str, *, incidental: bool = False) -> Refusal:
    """Build the refusal of a read, with the read path that would allow it."""
    return Refusal(
        "read", path, suggest_read_path(path_rules, path), False, incidental, path_rules.is_hidden_in_home(path)
    )


def suggest_read_path(path_rules: PathRules, path: str) -> str | None:
    """Return the read path that would allow reading `path`, or None if no grant can."""
    if "\0" in path or why_ungrantable(path := os.path.realpath(path), path_rules.remit_home, write=False):
        return None
    if path == "/" or not os.path.exists(path):
        return None
    return _enclosing_repository(path_rules, path, write=False) or path


def suggest_write_path(
    path_rules: PathRules,
    path: str,
    *,
    changes_entry: bool = False,
    is_folder: bool = False,
    is_symlink: bool = False,
    has_random_name: bool = False,
) -> str | None:
    """Return the write path or pattern that would allow writing `path`, or None if no grant can.

    `changes_entry` means that the path is to be removed or renamed. The other flags describe what is being created.
    """
    if "\0" in path or why_ungrantable(path, path_rules.remit_home, write=True):
        return None
    if repository := _enclosing_repository(path_rules, path, write=True):
        return repository
    lineage = (path, *parents(path))
    missing_levels = next(depth for depth, ancestor in enumerate(lineage) if os.path.lexists(ancestor))
    if not (missing_levels or changes_entry):
        return None if path == "/" or path_rules.is_too_broad(path) else _stable_name(path_rules, path, has_random_name)
    folder = lineage[max(missing_levels, 1)]
    entry = entry_towards(path, folder)
    is_new_folder = bool(missing_levels) and (missing_levels > 1 or is_folder) and can_be_created(entry)
    if is_new_folder and not (has_random_name or _is_numbered(path_rules, entry)):
        return entry
    if not path_rules.is_too_broad(folder):
        return folder
    if folder == "/":
        return None
    searched = (pattern for pattern in path_rules.read_patterns if changes_entry and matches_pattern(entry, pattern))
    if pattern := next(searched, None):  # the job is working through the matches
        return pattern
    if (name := _stable_name(path_rules, entry, has_random_name)) != entry:
        return name
    # Granted by its plain name, a folder could not be removed, and a symlink would grant its target. So use a pattern.
    if is_symlink or os.path.isdir(entry) or os.path.islink(entry):
        others = (
            other for other in list_entries(folder) if other.path != entry and matches_pattern(other.path, f"{entry}*")
        )
        return None if path_rules.is_hidden_in_home(entry) and next(others, None) else f"{entry}*"
    return entry


def suggest_whole_folder(
    path_rules: PathRules, refusal: Refusal, argument_paths: Iterable[str], earlier: Iterable[Refusal]
) -> str | None:
    """Return a folder that the command names, if the job has already needed another path inside it.

    The job is then working through the folder, and would be refused one part after another.
    """
    containing = [path for path in argument_paths if path != refusal.allow and is_within(refusal.allow or "", path)]
    if (
        not containing
        or path_rules.is_too_broad(folder := max(containing, key=len))
        or any(is_within(home, folder) for home in path_rules.homes)
    ):
        return None
    permissions = path_rules.confinement.authority.permissions
    granted = permissions.write if refusal.kind == "write" else permissions.read
    parts = (*granted, *(other.allow for other in earlier if other.kind == refusal.kind and not other.incidental))
    return folder if any(part and part != refusal.allow and is_within(part, folder) for part in parts) else None


def _enclosing_repository(path_rules: PathRules, path: str, *, write: bool) -> str | None:
    """Return the git repository whose .git holds the path. git needs all of it, and would be refused file by file."""
    for folder in (ancestor for ancestor in (path, *parents(path)) if ancestor.endswith(".git")):
        if os.path.isdir(f"{folder}/objects") and not path_rules.is_too_broad(folder):
            checkout, name = os.path.split(folder)
            return checkout if name == ".git" and not (write or path_rules.is_too_broad(checkout)) else folder
    return None


def _stable_name(path_rules: PathRules, path: str, has_random_name: bool) -> str | None:
    """Return the path, or a pattern for it if its name will differ next time and its folder is too broad to grant."""
    folder, name = os.path.split(path)
    if not path_rules.is_too_broad(folder):
        return path
    if has_random_name:
        start = _FIXED_START.match(name)
        pattern = f"{start[0]}*" if start else ""
    else:
        pattern = _find_series(path_rules, path) or STAMP.sub("*", name)
    return os.path.join(folder, pattern) if pattern.strip("*.") else None


def _is_numbered(path_rules: PathRules, path: str) -> bool:
    return bool(STAMP.search(os.path.basename(path)) or _find_series(path_rules, path))


def _find_series(path_rules: PathRules, path: str) -> str | None:
    """Return a pattern for a numbered name, if its folder or the grant has the same name with another number."""
    folder, name = os.path.split(path)
    if STAMP.search(name) or (pattern := _NUMBER.sub("*", name)) == name:
        return None
    granted = path_rules.confinement.authority.permissions.write
    others = (*granted, *(entry.path for entry in list_entries(folder)))
    siblings = (os.path.basename(other) for other in others if other != path and os.path.dirname(other) == folder)
    return pattern if any(_NUMBER.sub("*", sibling) == pattern for sibling in siblings) else None
