"""Finds where a run's commits hold a secret that was not there before."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from remit.model.secrets.masking import Mask
from remit.repository.git import Git


class Secrets(NamedTuple):
    all: Mask
    granted: Sequence[Mask]
    """One for each. Its value may be an ordinary word, which a file held long before."""
    others: Mask
    """Tokens and keys that the run was never meant to have."""


class Object(NamedTuple):
    id: str
    kind: str
    size: int
    path: str


def objects_named(git: Git, names: Sequence[str], paths: Sequence[str]) -> list[Object]:
    """Leaves out those that do not exist."""
    given = "".join(f"{name}\n" for name in names).encode()
    lines = git("cat-file", "--batch-check", given=given).split("\n")
    found = ((line.split(" "), path) for line, path in zip(lines, paths, strict=False))
    return [Object(each[0], each[1], int(each[2]), path) for each, path in found if each[-1].isdecimal()]


def leak_in(git: Git, new: Sequence[Object], base: str, commit: str, secrets: Secrets) -> str | None:
    """In words. It looks in every file, name and message of every commit, which is more than the patch shows."""
    if not (suspects := _holding(git, new, secrets.all)):
        return None
    fields = git("diff-tree", "-r", "-M", "--diff-filter=R", "--name-status", "-z", base, commit).split("\0")
    old_names = dict(zip(fields[2::3], fields[1::3], strict=False))
    paths = [each.path for each in suspects if each.kind != "commit" and "\n" not in old_names.get(each.path, "")]
    before = objects_named(git, [f"{base}:{old_names.get(path, path)}" for path in paths], paths)

    def leaks() -> Iterator[Object]:
        yield from _holding(git, suspects, secrets.others)
        for secret in secrets.granted:
            had_it = {(each.kind, each.path) for each in _holding(git, before, secret)}
            yield from (each for each in _holding(git, suspects, secret) if (each.kind, each.path) not in had_it)

    if not (leak := next(leaks(), None)):
        return None
    return {"blob": leak.path, "tree": f"a file's name in {leak.path or 'the top folder'}"}.get(
        leak.kind, f"the commit {leak.id[:12]}'s message or author"
    )


def _holding(git: Git, objects: Sequence[Object], mask: Mask) -> list[Object]:
    """All in one stream, where each is its kind, a line end, its contents and another line end."""
    found: list[Object] = []
    waiting, stream, read = list(reversed(objects)), mask.stream(), 0

    def take(chunk: bytes) -> None:
        nonlocal stream, read
        while chunk:
            start, size = len(waiting[-1].kind) + 1, waiting[-1].size
            part, chunk = chunk[: start + size + 1 - read], chunk[start + size + 1 - read :]
            stream.add(part[max(0, start - read) :])
            if (read := read + len(part)) > start + size:
                stream.end()
                found.extend([waiting.pop()] * stream.has_masked)
                stream, read = mask.stream(), 0

    git.stream(take, "cat-file", "--batch=%(objecttype)", given="".join(f"{each.id}\n" for each in objects).encode())
    return found
