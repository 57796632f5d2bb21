"""Compares the path in an agent's call of a file tool with the grant, to name a refusal. The sandbox enforces."""

import os

from remit.model.outcome import Refusal
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.paths import entry_towards, is_within
from remit.sandbox.policy.suggested_paths import read_refusal, suggest_write_path


def resolve_path(path: str, path_rules: PathRules | None) -> str:
    """Return the path with no links in it, as the run sees it."""
    return (path_rules and path_rules.view.resolve(path)) or os.path.realpath(path)


def find_path_refusal(path: str, path_rules: PathRules, *, write: bool) -> Refusal | None:
    """Return the refusal of a read or a write at a resolved path, or None if the grant covers it."""
    if path_rules.may_write(path) if write else path_rules.may_read(path):
        if not _is_behind_own_temp(path, path_rules):
            return None
    elif not write and os.path.isdir(path) and path_rules.may_list(path):
        return None
    if not write:
        return read_refusal(path_rules, path)
    return Refusal(
        "write", path, suggest_write_path(path_rules, path), is_hidden_in_home=path_rules.is_hidden_in_home(path)
    )


def _is_behind_own_temp(path: str, path_rules: PathRules) -> bool:
    """Whether the path leads into an entry of the machine's /tmp, which the run's own /tmp lacks."""
    view = path_rules.view
    folder = next((mount for mount in view.mounted if path != mount and is_within(path, mount)), None)
    if not folder or view.is_redirected(path):
        return False
    entry = entry_towards(path, folder)
    return view.host_path(entry) != entry and not os.path.lexists(view.host_path(entry)) and os.access(entry, os.R_OK)
