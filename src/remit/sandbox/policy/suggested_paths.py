"""Finds the narrowest path that a grant could name to allow a refused read or write, tonight and on later nights."""

import os
import re
from collections.abc import Iterable

from remit.model.access.permissions import can_be_made
from remit.model.outcome import Refusal
from remit.model.refusals import STAMP
from remit.sandbox.policy.path_rules import PathRules, ungrantable
from remit.sandbox.policy.paths import entries, entry_towards, matches, parents, within

_FIXED_START = re.compile(r"\.?[A-Za-z]+[._-]|\.?[A-Za-z]{1,3}")
"""Of a temporary file's name, the part that is unlikely to be random."""


def read_refusal(reach: PathRules, path: str, *, incidental: bool = False) -> Refusal:
    return Refusal("read", path, read_allowance(reach, path), False, incidental, reach.is_hidden_in_home(path))


def read_allowance(reach: PathRules, path: str) -> str | None:
    if "\0" in path or ungrantable(path := os.path.realpath(path), reach.remit_home, write=False):
        return None
    if path == "/" or not os.path.exists(path):
        return None
    return _repository_around(reach, path, write=False) or path


def write_allowance(
    reach: PathRules,
    path: str,
    *,
    changes_entry: bool = False,
    is_folder: bool = False,
    is_link: bool = False,
    made_up: bool = False,
) -> str | None:
    """None when no grant can allow it. `changes_entry`: it is to be removed or renamed. The others say what is made."""
    if "\0" in path or ungrantable(path, reach.remit_home, write=True):
        return None
    if repository := _repository_around(reach, path, write=True):
        return repository
    lineage = (path, *parents(path))
    missing = next(depth for depth, each in enumerate(lineage) if os.path.lexists(each))
    if not (missing or changes_entry):
        return None if path == "/" or reach.is_wide(path) else _lasting_name(reach, path, made_up)
    folder = lineage[max(missing, 1)]
    entry = entry_towards(path, folder)
    is_new_folder = bool(missing) and (missing > 1 or is_folder) and can_be_made(entry)
    if is_new_folder and not made_up and not STAMP.search(os.path.basename(entry)):
        return entry
    if not reach.is_wide(folder):
        return folder
    if folder == "/":
        return None
    if (name := _lasting_name(reach, entry, made_up)) != entry:
        return name
    # By its plain name a folder would stay in place, and a link would grant what it leads to.
    if is_link or os.path.isdir(entry) or os.path.islink(entry):
        others = (each for each in entries(folder) if each.path != entry and matches(each.path, f"{entry}*"))
        return None if reach.is_hidden_in_home(entry) and next(others, None) else f"{entry}*"
    return entry


def whole_folder(reach: PathRules, refusal: Refusal, named: Iterable[str], earlier: Iterable[Refusal]) -> str | None:
    """A folder that the command names, once it is plain that the job works through it and not on one part."""
    holders = [path for path in named if path != refusal.allow and within(refusal.allow or "", path)]
    if not holders or reach.is_wide(folder := max(holders, key=len)) or any(within(h, folder) for h in reach.homes):
        return None
    permissions = reach.confinement.authority.permissions
    granted = permissions.write if refusal.kind == "write" else permissions.read
    parts = (*granted, *(each.allow for each in earlier if each.kind == refusal.kind and not each.incidental))
    return folder if any(part and part != refusal.allow and within(part, folder) for part in parts) else None


def _repository_around(reach: PathRules, path: str, *, write: bool) -> str | None:
    """git needs all of a repository, and would be refused one file after another."""
    for folder in (each for each in (path, *parents(path)) if each.endswith(".git")):
        if os.path.isdir(f"{folder}/objects") and not reach.is_wide(folder):
            checkout, name = os.path.split(folder)
            return checkout if name == ".git" and not (write or reach.is_wide(checkout)) else folder
    return None


def _lasting_name(reach: PathRules, path: str, made_up: bool) -> str | None:
    """The path or, in a wide folder where its name will differ next time, a pattern for it."""
    folder, name = os.path.split(path)
    if not reach.is_wide(folder):
        return path
    if made_up:
        start = _FIXED_START.match(name)
        pattern = f"{start[0]}*" if start else ""
    else:
        pattern = STAMP.sub("*", name)
    return os.path.join(folder, pattern) if pattern.strip("*.") else None
