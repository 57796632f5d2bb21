"""Finds a secret in a run's commits that was not in the repository before."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from remit.model.secrets.masking import Mask
from remit.repository.git import Git


class SecretMasks(NamedTuple):
    """The masks that find secrets. `all` finds every one."""

    all: Mask
    granted: Sequence[Mask]
    """One mask for each secret that the run was granted. Its value may be an ordinary word that a file already held."""
    others: Mask
    """Finds the tokens and keys that the run was never meant to have."""


class GitObject(NamedTuple):
    """A git object: its `kind` is blob, tree or commit."""

    id: str
    kind: str
    size: int
    path: str


def look_up_objects(git: Git, names: Sequence[str], paths: Sequence[str]) -> list[GitObject]:
    """Return the objects that git knows by these names, each with its path. Those that do not exist are left out."""
    request = "".join(f"{name}\n" for name in names).encode()
    lines = git("cat-file", "--batch-check", stdin=request).split("\n")
    found = ((line.split(" "), path) for line, path in zip(lines, paths, strict=False))
    return [GitObject(fields[0], fields[1], int(fields[2]), path) for fields, path in found if fields[-1].isdecimal()]


def find_leak(git: Git, new: Sequence[GitObject], base: str, commit: str, secrets: SecretMasks) -> str | None:
    """Describe where the new objects hold a secret, or return None if they hold none.

    Every file, name and message of every commit is searched, which is more than the patch shows.
    """
    if not (suspects := _find_objects_with_secret(git, new, secrets.all)):
        return None
    fields = git("diff-tree", "-r", "-M", "--diff-filter=R", "--name-status", "-z", base, commit).split("\0")
    old_names = dict(zip(fields[2::3], fields[1::3], strict=False))
    paths = [item.path for item in suspects if item.kind != "commit" and "\n" not in old_names.get(item.path, "")]
    before = look_up_objects(git, [f"{base}:{old_names.get(path, path)}" for path in paths], paths)

    def iter_leaks() -> Iterator[GitObject]:
        yield from _find_objects_with_secret(git, suspects, secrets.others)
        for secret in secrets.granted:
            already_there = {(item.kind, item.path) for item in _find_objects_with_secret(git, before, secret)}
            yield from (
                item
                for item in _find_objects_with_secret(git, suspects, secret)
                if (item.kind, item.path) not in already_there
            )

    if not (leak := next(iter_leaks(), None)):
        return None
    return {"blob": leak.path, "tree": f"a file's name in {leak.path or 'the top folder'}"}.get(
        leak.kind, f"the commit {leak.id[:12]}'s message or author"
    )


def _find_objects_with_secret(git: Git, objects: Sequence[GitObject], mask: Mask) -> list[GitObject]:
    """Return the objects in which the mask finds a secret.

    Git sends them all in one stream, each as its kind, a newline, its contents and another newline.
    """
    found: list[GitObject] = []
    pending, stream, bytes_read = list(reversed(objects)), mask.stream(), 0

    def scan(chunk: bytes) -> None:
        nonlocal stream, bytes_read
        while chunk:
            start, size = len(pending[-1].kind) + 1, pending[-1].size
            part, chunk = chunk[: start + size + 1 - bytes_read], chunk[start + size + 1 - bytes_read :]
            stream.add(part[max(0, start - bytes_read) :])
            if (bytes_read := bytes_read + len(part)) > start + size:
                stream.end()
                found.extend([pending.pop()] * stream.has_masked)
                stream, bytes_read = mask.stream(), 0

    git.stream(scan, "cat-file", "--batch=%(objecttype)", stdin="".join(f"{item.id}\n" for item in objects).encode())
    return found
