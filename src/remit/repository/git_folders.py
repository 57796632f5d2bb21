"""Which folders belong to a local source. A run that may write there can make its metadata name any other."""

import os
from contextlib import suppress

from remit.model.limits import KIB
from remit.repository.errors import Unreachable
from remit.repository.git import Check, Git, GitFailed
from remit.sandbox.policy.paths import within, within_any


def folders_of(source: str, check: Check) -> tuple[str, ...]:
    """The source and its git folders, as real paths. One that lies outside it counts only if it points back."""
    entry = f"{source}/.git"
    own = _named_in(entry, source, "gitdir: ") or (os.path.realpath(entry) if os.path.isdir(entry) else source)
    common = _named_in(f"{own}/commondir", own) or own
    if not within(own, source):
        is_worktree = os.path.dirname(own) == f"{common}/worktrees" and _named_in(f"{own}/gitdir", own) == entry
        if not (is_worktree or (common == own and _is_submodules(own, source, check))):
            raise Unreachable(
                f"The .git of {source} leads to a git folder that does not point back at it. If it is a worktree "
                "that was moved, run `git worktree repair` there. Otherwise make that git folder the source."
            )
    elif not within(common, source):
        raise Unreachable(
            f"{own}/commondir leads to another repository, as git never has it do there. Delete that file."
        )
    folders = tuple(dict.fromkeys((source, own, common)))
    for line in _text_of(alternates := f"{common}/objects/info/alternates").split("\n"):
        if line and not line.startswith("#") and not within_any(_resolved(line, f"{common}/objects"), folders):
            raise Unreachable(
                f"{source} borrows objects from another repository, which is not read. "
                f"If you meant it to, run `git repack -a -d` there. Then delete {alternates}."
            )
    return folders


def _is_submodules(folder: str, source: str, check: Check) -> bool:
    for name in ("config.worktree", "config"):
        if os.path.isfile(path := f"{folder}/{name}"):
            with suppress(GitFailed):
                return _resolved(Git(check)("config", "--file", path, "--get", "core.worktree"), folder) == source
    return False


def _named_in(path: str, start: str, prefix: str = "") -> str | None:
    text = _text_of(path).rstrip("\r\n")
    return _resolved(text.removeprefix(prefix), start) if text and text.startswith(prefix) else None


def _resolved(path: str, start: str) -> str:
    return os.path.realpath(os.path.join(start, path))


def _text_of(path: str) -> str:
    if os.path.isfile(path):
        with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            return os.fsdecode((file.read(64 * KIB) or b"").partition(b"\0")[0])
    return ""
