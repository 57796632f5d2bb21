"""Git LFS: puts the real files in a fresh clone, and finds the changes to them that a run's branch cannot hold."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple

from remit.repository.errors import RepositoryUnreachable
from remit.repository.git import Git, SizeLimitExceeded

FILTER_SETTINGS = {"filter.lfs.process": "git-lfs filter-process"}

_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\noid sha256:([0-9a-f]{64})\nsize (\d{1,15})\n")
_POINTER_SIZES = range(126, 141)


class LfsObject(NamedTuple):
    """The content of an LFS file, as its pointer names it."""

    id: str
    size: int

    @property
    def path(self) -> str:
        """Where it is in an LFS store."""
        return f"objects/{self.id[:2]}/{self.id[2:4]}/{self.id}"


def read_pointers(git: Git, blobs: Iterable[str]) -> dict[str, LfsObject]:
    """Return what each of these blobs points to, for those that are LFS pointers."""
    if not (asked := "".join(f"{blob}\n" for blob in blobs)):
        return {}
    listed = git("cat-file", "--batch-check=%(objectname) %(objectsize)", stdin=asked.encode()).split("\n")
    small = [
        (blob, int(size)) for blob, size in map(str.split, listed) if size.isdecimal() and may_be_pointer(int(size))
    ]
    contents, start, found = bytearray(), 0, {}
    git.stream(contents.extend, "cat-file", "--batch=", stdin="".join(f"{blob}\n" for blob, _ in small).encode())
    for blob, size in small:  # each is an empty line, its content and a newline
        if pointer := _POINTER.fullmatch(contents, start + 1, start + 1 + size):
            found[blob] = LfsObject(pointer[1].decode(), int(pointer[2]))
        start += size + 2
    return found


def may_be_pointer(size: int) -> bool:
    return size in _POINTER_SIZES


def list_lfs_files(git: Git, folder: str) -> dict[bytes, LfsObject]:
    """Return the LFS files that are checked out in `folder` as pointers, by path."""
    listed = bytearray()
    git.stream(listed.extend, "-C", folder, "ls-files", "--stage", "-z", "--", ":(attr:filter=lfs)")
    entries = (entry.partition(b"\t") for entry in bytes(listed).split(b"\0") if entry.startswith(b"100"))
    blobs = {path: about.split()[1].decode() for about, _, path in entries}
    pointers = read_pointers(git, set(blobs.values()))
    return {path: pointers[blob] for path, blob in blobs.items() if blob in pointers}


def list_missing(store: Path, wanted: Iterable[LfsObject], most_bytes: int | None) -> list[LfsObject]:
    """Return the objects that a store lacks. Raises SizeLimitExceeded if all of them together are too large."""
    objects = list(wanted)
    if most_bytes and sum(each.size for each in objects) > most_bytes:
        raise SizeLimitExceeded
    return [each for each in set(objects) if not (store / each.path).exists()]


def download(git: Git, url: str, store: Path, objects: Collection[LfsObject]) -> None:
    """Have git-lfs download objects from a repository's LFS server, with `git`'s settings. Raises GitFailed.

    It works in an empty repository, where no `.lfsconfig` can send it, or its token, to another server.
    """
    with tempfile.TemporaryDirectory(prefix="tmp_lfs", dir=store.parent) as folder:
        git = replace(
            git, folder=folder, settings={**git.settings, "remote.origin.url": url, "lfs.storage": str(store)}
        )
        git("init", "--quiet", "--bare", "--template=")
        files = (
            f"M 100644 inline {each.id}-{each.size}\ndata <<END\n"
            f"version https://git-lfs.github.com/spec/v1\noid sha256:{each.id}\nsize {each.size}\nEND\n"
            for each in objects
        )
        commit = "commit refs/heads/wanted\ncommitter Remit <remit@localhost> 0 +0000\ndata 0\n"
        git("fast-import", "--quiet", stdin=(commit + "".join(files)).encode())
        git("-C", folder, "lfs", "fetch", "origin", "wanted")


def store_copies(contents: IO[bytes], store: Path, objects: Iterable[LfsObject]) -> None:
    """Put objects in a store from a file that has their contents one after another, checking each."""
    for each in objects:
        (path := store / each.path).parent.mkdir(parents=True, exist_ok=True)
        digest, left = hashlib.sha256(), each.size
        with open(draft := store / "tmp_object", "wb") as file:
            while chunk := contents.read(min(left, 1 << 20)):
                digest.update(chunk)
                left -= file.write(chunk)
        if digest.hexdigest() != each.id:
            raise RepositoryUnreachable(f"The source's copy of the Git LFS object {each.id[:12]} is damaged.")
        draft.replace(path)


def keep_offline(git: Git, folder: str) -> None:
    """Make a clone its own LFS server, so that git-lfs leaves another commit's file as a pointer, with no network."""
    git("config", "lfs.url", f"file://{folder}/.git")
    git("config", "lfs.skipDownloadErrors", "true")


def check_out(git: Git, folder: str, store: Path, files: Mapping[bytes, LfsObject]) -> None:
    """Replace the pointers in `folder` with their contents, and set its git up to treat them as LFS files."""
    for each in set(files.values()):
        (copy := Path(folder, ".git/lfs", each.path)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(store / each.path, copy)  # not a link, through which a run could change the store
    for path in files:
        os.unlink(os.path.join(os.fsencode(folder), path))
    every_file = {"lfs.fetchexclude": "", "lfs.fetchinclude": "", "filter.lfs.required": "true"}
    for key, value in (FILTER_SETTINGS | every_file).items():
        git("config", key, value)
    git("-C", folder, "checkout-index", "--index", "--force", "-z", "--stdin", stdin=b"\0".join([*files, b""]))
