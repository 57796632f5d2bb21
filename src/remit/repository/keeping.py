"""Checks a run's work, and keeps it as a patch and as a branch in a small repository that rests on the mirror."""

import os
import shlex
import shutil
from contextlib import suppress
from pathlib import Path
from typing import IO

from remit.model.limits import CHANGES_LISTED, DIFF_CHARS, PATCH_BYTES, WORK_BYTES
from remit.model.masking import Mask
from remit.model.outcome import FileChange, Work
from remit.repository.clone import Clone
from remit.repository.gathering import Gathered
from remit.repository.git import Git, GitFailed, TooLarge, bounded

_DIFF = ("diff-tree", "-r", "--no-ext-diff", "--no-textconv")
_KINDS = {"A": "added", "D": "deleted"}


def keep(git: Git, clone: Clone, found: Gathered, pack: IO[bytes], branch: str, patch: Path, mask: Mask) -> Work:
    """`git` names the repository to make. If the work holds a secret, only the patch is left, for masking."""
    assert git.folder
    folder, git = git.folder, git.at(draft := f"{git.folder}.new")
    try:
        _make_repository(git, Path(draft), Path(clone.mirror))
        git("index-pack", "--stdin", "--strict", given=pack)
        commit = _commit(git, clone, found, branch)
        is_clean = not _holds_a_secret(git, _new_objects(git, clone, commit), mask)
        _write_patch(git, clone, commit, patch, binary=is_clean)
        (files, count), diff = _files(git, clone, commit), _diff(git, clone, commit, mask)
        if not is_clean:
            return Work(clone.branch, clone.commit, files, count, diff)
        git("update-ref", f"refs/heads/{branch}", commit)
        shutil.rmtree(folder, ignore_errors=True)  # an earlier attempt's
        os.rename(draft, folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    fetch = shlex.join(["git", "fetch", folder, f"{branch}:{branch}"])
    return Work(clone.branch, clone.commit, files, count, diff, branch, commit, fetch)


def _make_repository(git: Git, folder: Path, mirror: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    git("init", "--quiet", "--bare", "--template=")
    # Relative, so that Remit's home can be moved.
    (folder / "objects/info/alternates").write_text(os.path.relpath(mirror / "objects", folder / "objects") + "\n")
    with suppress(FileNotFoundError):
        shutil.copyfile(mirror / "shallow", folder / "shallow")


def _commit(git: Git, clone: Clone, found: Gathered, branch: str) -> str:
    """The run's last commit, or one more with its leftovers. It always descends from where the run began."""
    head, tree = git("rev-parse", f"{found.head}^{{commit}}", f"{found.head}^{{tree}}").split()
    try:
        git("merge-base", "--is-ancestor", clone.commit, head)
    except GitFailed:
        parents, message = ["-p", clone.commit, "-p", head], f"Join the run's own history to {clone.branch}"
    else:
        if tree == found.tree:
            return head
        parents, message = ["-p", head], "Keep what the run left uncommitted"
    return git("commit-tree", *parents, "-m", message, "-m", branch, found.tree)


def _new_objects(git: Git, clone: Clone, commit: str) -> bytes:
    """Listing them proves that none is missing."""
    names = f"{git('rev-list', '--objects', '--no-object-names', commit, f'^{clone.commit}')}\n".encode()
    if sum(map(int, git("cat-file", "--batch-check=%(objectsize)", given=names).split())) > WORK_BYTES:
        raise TooLarge
    return names


def _holds_a_secret(git: Git, objects: bytes, mask: Mask) -> bool:
    """In any file, name or message of any commit, which is more than the patch shows."""
    stream = mask.stream()
    git.stream(stream.add, "cat-file", "--batch", given=objects)
    stream.end()
    return stream.has_masked


def _write_patch(git: Git, clone: Clone, commit: str, patch: Path, *, binary: bool) -> None:
    """A binary file's contents are encoded, where no secret could be masked."""
    try:
        with patch.open("xb") as file:
            style = "--binary" if binary else "--patch"
            git.stream(bounded(file.write, PATCH_BYTES), *_DIFF, "--find-renames", style, clone.commit, commit)
    except TooLarge:
        patch.unlink()


def _files(git: Git, clone: Clone, commit: str) -> tuple[tuple[FileChange, ...], int]:
    fields = git(*_DIFF, "--name-status", "-z", clone.commit, commit).split("\0")[:-1]
    listed = zip(fields[: 2 * CHANGES_LISTED : 2], fields[1::2], strict=False)
    return tuple(FileChange(path, _KINDS.get(letter, "changed")) for letter, path in listed), len(fields) // 2


def _diff(git: Git, clone: Clone, commit: str, mask: Mask) -> str:
    start = bytearray()
    try:
        git.stream(bounded(start.extend, DIFF_CHARS), *_DIFF, "--find-renames", "--patch", clone.commit, commit)
    except TooLarge:
        return f"{mask.excerpt(bytes(start), cut_after=True).decode(errors='replace')}\n[The patch has the rest.]\n"
    return start.decode(errors="replace")
