"""Finds in a failed command's last words what it may have lacked, for when Remit cannot tell that a call mattered."""

import os
import re
from dataclasses import replace

from remit.model.outcome import Outcome, Refusal
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.policy.path_rules import Access, PathRules
from remit.sandbox.policy.paths import outermost, within
from remit.sandbox.policy.suggested_paths import read_allowance, write_allowance
from remit.sandbox.printed_refusals import QUOTES

TAIL_BYTES = 16 * 1024

_MOST = 5
_BARE = re.compile(rf"(?<![\w/.:~-])(?:/|\.\./)[^\s{QUOTES}:,;()<>\[\]{{}}]+")
_QUOTED = re.compile(rf"[{QUOTES}]((?:/|\.\./)[^{QUOTES}\n]+)[{QUOTES}]")
_BETWEEN_COLONS = re.compile(r"(?:^|: |open |to |create )((?:/|\.\./)[^:\n]+)(?::|$)", re.MULTILINE)


def with_hints(failure: Outcome, output: str, witness: AccessRecorder) -> Outcome:
    """A failure, with the databases that it could not write to and the unreadable paths that it ends by naming."""
    reach, refusals = witness.reach, failure.refusals
    if "readonly database" in output or "unable to open database" in output:
        folders = {path: write_allowance(reach, path, changes_entry=True) for path in sorted(witness.databases)}
        refusals += tuple(Refusal("write", path, folder) for path, folder in folders.items())
    # On its way to a refused write, a program can stumble on any folder above it.
    reads = [path for path in _paths_in(output, reach) if not any(within(each.target, path) for each in refusals)]
    return replace(failure, refusals=refusals, unreadable=_unreadable(reads, reach))


def _paths_in(output: str, reach: PathRules) -> set[str]:
    named = {found for pattern in (_BARE, _QUOTED, _BETWEEN_COLONS) for found in pattern.findall(output)}
    named |= {each.rstrip(".") for each in named if not each.endswith("/..")}
    return {os.path.normpath(os.path.join(reach.confinement.workspace, each)) for each in named if "\0" not in each}


def _unreadable(paths: list[str], reach: PathRules) -> tuple[str, ...]:
    """Those that exist, and that a grant could allow and this one does not."""
    # The rest are too wide to be what was wanted, and too wide to suggest.
    narrow = [path for path in paths if path.count("/") > 1 and not any(within(home, path) for home in reach.homes)]
    # Not as the run sees it: the machine's /tmp may be hidden behind the run's own.
    closed = [path for path in narrow if os.path.exists(path) and reach.access(os.path.realpath(path)) < Access.READ]
    return outermost(filter(None, (read_allowance(reach, path) for path in closed if path != os.devnull)))[:_MOST]
