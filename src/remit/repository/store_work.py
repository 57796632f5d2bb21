"""Checks a run's work for secrets, and stores it as a patch and as a branch.

The branch is in a small repository of its own, which borrows the mirror's objects.
"""

import os
import shlex
import shutil
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple

from remit.model.limits import CHANGES_LISTED, DIFF_CHARS, PATCH_BYTES, WORK_BYTES
from remit.model.outcome import CloneResult, FileChange
from remit.model.secrets.masking import Mask
from remit.repository.clone import Clone
from remit.repository.commit_messages import disarm_commit_messages
from remit.repository.export_work import ExportedWork
from remit.repository.git import Git, GitFailed, SizeLimitExceeded, limit_sink
from remit.repository.leaks import GitObject, SecretMasks, find_leak, look_up_objects
from remit.repository.lfs import may_be_pointer, read_pointers
from remit.repository.mirror import init_on_mirror

_DIFF = ("diff-tree", "-r", "--no-ext-diff", "--no-textconv")
_CHANGE_KINDS = {"A": "added", "D": "deleted"}


class WorkTerms(NamedTuple):
    """How a run's work is to be stored."""

    branch: str
    no_work: CloneResult
    secrets: SecretMasks
    is_for_pull_request: bool
    subject: str | None
    """The subject of the commit that takes what was left uncommitted."""


class KeptWork(NamedTuple):
    """A run's work as it was stored."""

    work: CloneResult
    leak: str | None = None
    """Where it holds a secret. In that case only the patch is left."""
    lfs_files: tuple[str, ...] = ()
    """The new and changed Git LFS files, of which it has only the pointers."""


def store_work(
    git: Git, clone: Clone, exported: ExportedWork, pack: IO[bytes], patch: Path, terms: WorkTerms
) -> KeptWork:
    """Write the patch, and create the repository `git.folder` with the run's work on its branch."""
    branch, secrets = terms.branch, terms.secrets
    assert git.folder
    folder, git = git.folder, git.with_folder(draft := f"{git.folder}.new")
    try:
        shutil.rmtree(draft, ignore_errors=True)
        os.makedirs(draft)
        init_on_mirror(git, Path(clone.mirror))
        git("index-pack", "--stdin", "--strict", stdin=pack)
        commit = _make_final_commit(git, clone, exported, terms)
        if terms.is_for_pull_request:
            commit = disarm_commit_messages(git, commit, {clone.commit, *clone.tips}, terms.no_work.closes)
        new = _list_new_objects(git, clone, commit)
        leak = find_leak(git, new, clone.commit, commit, secrets)
        lfs_files = _list_new_lfs_files(git, clone, commit, new)
        _write_patch(git, clone, commit, patch, binary=not leak)
        (files, count), diff = (
            _list_changed_files(git, clone, commit),
            _read_diff_excerpt(git, clone, commit, secrets.all),
        )
        work = replace(terms.no_work, files=files, count=count, diff=diff)
        if leak:
            return KeptWork(work, leak, lfs_files)
        git("update-ref", f"refs/heads/{branch}", commit)
        shutil.rmtree(folder, ignore_errors=True)  # an earlier attempt's
        os.rename(draft, folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    fetch = shlex.join(["git", "fetch", folder, f"{branch}:{branch}"])
    return KeptWork(replace(work, branch=branch, commit=commit, fetch=fetch), None, lfs_files)


def _make_final_commit(git: Git, clone: Clone, exported: ExportedWork, terms: WorkTerms) -> str:
    """Return the run's last commit, or a new one with what it left uncommitted.

    The commit always descends from the one at which the run began.
    """
    head, tree = git("rev-parse", f"{exported.head}^{{commit}}", f"{exported.head}^{{tree}}").split()
    try:
        git("merge-base", "--is-ancestor", clone.commit, head)
    except GitFailed:
        parents, message = ["-p", clone.commit, "-p", head], f"Join the run's own history to {clone.branch}"
    else:
        if tree == exported.tree:
            return head
        parents, message = ["-p", head], terms.subject or "Keep what the run left uncommitted"
    return git("commit-tree", *parents, "-m", message, "-m", terms.branch, exported.tree)


def _list_new_objects(git: Git, clone: Clone, commit: str) -> list[GitObject]:
    """Return the objects that the run added. Listing them also proves that none is missing."""
    listed = [line.partition(" ") for line in git("rev-list", "--objects", commit, f"^{clone.commit}").split("\n")]
    objects = look_up_objects(git, [name for name, _, _ in listed], [path for _, _, path in listed])
    if sum(item.size for item in objects) > WORK_BYTES:
        raise SizeLimitExceeded
    return objects


def _list_new_lfs_files(git: Git, clone: Clone, commit: str, new: list[GitObject]) -> tuple[str, ...]:
    """Return the paths of the LFS pointers that the run made, leaving out those that it took from another branch."""
    if not (
        pointers := read_pointers(git, (item.id for item in new if item.kind == "blob" and may_be_pointer(item.size)))
    ):
        return ()
    span = "".join([f"{commit}\n", *(f"^{tip}\n^{tip}^{{tree}}\n" for tip in {clone.commit, *clone.tips})]).encode()
    listed = git("rev-list", "--objects", "--ignore-missing", "--stdin", stdin=span).split("\n")
    return tuple(dict.fromkeys(line[41:] for line in listed if line[:40] in pointers))


def _write_patch(git: Git, clone: Clone, commit: str, patch: Path, *, binary: bool) -> None:
    """Write the patch, unless it is too large. `binary` includes binary files, in which no secret could be masked."""
    try:
        with patch.open("xb") as file:
            style = "--binary" if binary else "--patch"
            git.stream(limit_sink(file.write, PATCH_BYTES), *_DIFF, "--find-renames", style, clone.commit, commit)
    except SizeLimitExceeded:
        patch.unlink()


def _list_changed_files(git: Git, clone: Clone, commit: str) -> tuple[tuple[FileChange, ...], int]:
    """Return the first of the changed files, and the number of them all."""
    fields = git(*_DIFF, "--name-status", "-z", clone.commit, commit).split("\0")[:-1]
    listed = zip(fields[: 2 * CHANGES_LISTED : 2], fields[1::2], strict=False)
    return tuple(FileChange(path, _CHANGE_KINDS.get(letter, "changed")) for letter, path in listed), len(fields) // 2


def _read_diff_excerpt(git: Git, clone: Clone, commit: str, mask: Mask) -> str:
    """Return the start of the diff, for display."""
    start = bytearray()
    try:
        git.stream(limit_sink(start.extend, DIFF_CHARS), *_DIFF, "--find-renames", "--patch", clone.commit, commit)
    except SizeLimitExceeded:
        return f"{mask.excerpt(bytes(start), cut_after=True).decode(errors='replace')}\n[The patch has the rest.]\n"
    return start.decode(errors="replace")
