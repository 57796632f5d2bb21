"""What a failure's own words give away. A refused read is not seen, but the program usually names the path."""

import os
import re
from dataclasses import replace

from remit.model.outcome import Outcome, Refusal
from remit.sandbox.paths import links_on_the_way, outermost, within
from remit.sandbox.reach import Access, Reach
from remit.sandbox.witness import Witness

TAIL_BYTES = 16 * 1024

_MOST = 5
_NO_SHARED_MEMORY = (
    "It tried to write to /dev/shm, as Python's multiprocessing does, and Landlock has no private one to give it. "
    "If that is the cause, install bubblewrap, which has."
)
_QUOTES = "'\"`\u2018\u2019"
_BARE = re.compile(rf"(?<![\w/.:~-])(?:/|\.\./)[^\s{_QUOTES}:,;()<>\[\]{{}}]+")
_QUOTED = re.compile(rf"[{_QUOTES}]((?:/|\.\./)[^{_QUOTES}\n]+)[{_QUOTES}]")
_BETWEEN_COLONS = re.compile(r"(?:^|: |open |to |create )((?:/|\.\./)[^:\n]+)(?::|$)", re.MULTILINE)


def with_hints(failure: Outcome, output: str, witness: Witness, private_home: str) -> Outcome:
    reach, refusals = witness.reach, failure.refusals
    if "readonly database" in output:
        folders = {path: reach.allowance(os.path.dirname(path), write=True) for path in sorted(witness.databases)}
        refusals += tuple(Refusal("write", path, folder) for path, folder in folders.items())
    named = _paths_in(output, reach, private_home)
    # On its way to a refused write, a program can stumble on any folder above it.
    reads = [path for path in named if not any(within(each.target, path) for each in refusals if each.kind == "write")]
    notes = _unseen_links(named, reach) if failure.sandbox in ("bubblewrap", "srt") else []
    if failure.sandbox == "landlock" and witness.wanted_shared_memory:
        notes.append(_NO_SHARED_MEMORY)
    if private_home in output:
        notes += _folders_left_at_home(named, reach)
    return replace(
        failure, refusals=refusals, unreadable=_unreadable(reads, reach), warnings=(*failure.warnings, *notes)
    )


def _paths_in(output: str, reach: Reach, private_home: str) -> set[str]:
    confinement = reach.confinement
    named = {found for pattern in (_BARE, _QUOTED, _BETWEEN_COLONS) for found in pattern.findall(output)}
    named |= {each.rstrip(".") for each in named if not each.endswith("/..")}
    paths = {os.path.normpath(os.path.join(confinement.workspace, each)) for each in named if "\0" not in each}
    user_home = confinement.authority.user_home
    return {user_home + path.removeprefix(private_home) if within(path, private_home) else path for path in paths}


def _unreadable(paths: list[str], reach: Reach) -> tuple[str, ...]:
    """Those that exist, and that a grant could allow and this one does not."""
    # The rest are too wide to be what was wanted, and too wide to suggest.
    narrow = [path for path in paths if path.count("/") > 1 and not any(within(home, path) for home in reach.homes)]
    closed = [path for path in narrow if os.path.exists(path) and not reach.may_read(path)]
    return outermost(filter(None, (reach.allowance(path, write=False) for path in closed)))[:_MOST]


def _folders_left_at_home(paths: set[str], reach: Reach) -> list[str]:
    """A new file under `~` fails with no refusal, if its folder is only in the real home."""
    home = reach.confinement.authority.user_home
    folders = {os.path.dirname(path) for path in paths if not os.path.exists(path)} - {home}
    closed = (each for each in folders if within(each, home) and os.path.isdir(each) and not reach.may_read(each))
    return [
        f"In a run, ~ is a private home, which lacks {folder}. To write to yours, add it to `permissions.write`."
        for folder in sorted(each for each in closed if reach.allowance(each, write=True))[:_MOST]
    ]


def _unseen_links(paths: set[str], reach: Reach) -> list[str]:
    links = {link for path in paths for link in links_on_the_way(path)} - reach.system.links().keys()
    unseen = sorted(link for link in links if reach.access(link) is Access.NONE and reach.allowance(link, write=False))
    return [
        f"The link {link} lies outside the grant, so the run cannot see it. Use {os.path.realpath(link)}."
        for link in unseen[:_MOST]
    ]
