"""Finds the git folders that belong to a local repository.

The repository's `.git` files are not trusted: a run with write access could point them at any folder.
"""

import os
from contextlib import suppress

from remit.model.limits import KIB
from remit.repository.errors import RepositoryUnreachable
from remit.repository.git import Git, GitFailed, StopCheck
from remit.sandbox.policy.paths import is_within, is_within_any


def find_git_folders(source: str, check: StopCheck) -> tuple[str, ...]:
    """Return the source and its git folders, as real paths.

    A git folder outside the source counts only if it points back at the source. Otherwise this raises.
    """
    dot_git = f"{source}/.git"
    git_dir = _read_path_file(dot_git, source, "gitdir: ") or (
        os.path.realpath(dot_git) if os.path.isdir(dot_git) else source
    )
    common_dir = _read_path_file(f"{git_dir}/commondir", git_dir) or git_dir
    if not is_within(git_dir, source):
        is_worktree = (
            os.path.dirname(git_dir) == f"{common_dir}/worktrees"
            and _read_path_file(f"{git_dir}/gitdir", git_dir) == dot_git
        )
        if not (is_worktree or (common_dir == git_dir and _is_submodule_git_dir(git_dir, source, check))):
            raise RepositoryUnreachable(
                f"The .git of {source} leads to a git folder that does not point back at it. If it is a worktree "
                "that was moved, run `git worktree repair` there. Otherwise make that git folder the source."
            )
    elif not is_within(common_dir, source):
        raise RepositoryUnreachable(
            f"{git_dir}/commondir leads to another repository, as git never has it do there. Delete that file."
        )
    folders = tuple(dict.fromkeys((source, git_dir, common_dir)))
    for line in _read_text(alternates := f"{common_dir}/objects/info/alternates").split("\n"):
        if line and not line.startswith("#") and not is_within_any(_resolve(line, f"{common_dir}/objects"), folders):
            raise RepositoryUnreachable(
                f"{source} borrows objects from another repository, which is not read. "
                f"If you meant it to, run `git repack -a -d` there. Then delete {alternates}."
            )
    return folders


def _is_submodule_git_dir(folder: str, source: str, check: StopCheck) -> bool:
    """Whether `folder` is a submodule's git folder, whose `core.worktree` points back at `source`."""
    for name in ("config.worktree", "config"):
        if os.path.isfile(path := f"{folder}/{name}"):
            with suppress(GitFailed):
                return _resolve(Git(check)("config", "--file", path, "--get", "core.worktree"), folder) == source
    return False


def _read_path_file(path: str, start: str, prefix: str = "") -> str | None:
    """Return the real path that the file at `path` names after `prefix`, taken relative to `start`."""
    text = _read_text(path).rstrip("\r\n")
    return _resolve(text.removeprefix(prefix), start) if text and text.startswith(prefix) else None


def _resolve(path: str, start: str) -> str:
    return os.path.realpath(os.path.join(start, path))


def _read_text(path: str) -> str:
    """Return the start of a regular file as text, or an empty string if it cannot be read."""
    if os.path.isfile(path):
        with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            return os.fsdecode((file.read(64 * KIB) or b"").partition(b"\0")[0])
    return ""
