"""Rewrites the messages of a run's commits that would close issues once they are merged."""

import re
from collections.abc import Collection

from remit.model.github.closing import disarm_closing
from remit.repository.git import Git

_SIGNATURE = re.compile(r"\ngpgsig(?:-sha256)? .*(?:\n .*)*")


def disarm_commit_messages(git: Git, head: str, known: Collection[str], own_issue: int | None) -> str:
    """Return `head`, or a commit with the same files and history whose messages close no issue but `own_issue`.

    The commits that `known` lead to are left alone, and so is any that has nothing to change in or before it.
    """
    span = "".join([f"{head}\n", *(f"^{commit}\n" for commit in known)]).encode()
    listing = ("rev-list", "--reverse", "--topo-order", "--ignore-missing", "--stdin")
    messages = git(*listing, "--format=%B", stdin=span)
    if disarm_closing(messages, own_issue) == messages:
        return head
    rewritten: dict[str, str] = {}
    for commit in git(*listing, stdin=span).split():
        stored = bytearray()
        git.stream(stored.extend, "cat-file", "commit", commit)
        headers, _, message = stored.decode(errors="surrogateescape").partition("\n\n")
        new_headers = re.sub(r"(?m)(?<=^parent )\w+$", lambda found: rewritten.get(found[0], found[0]), headers)
        new_message = disarm_closing(message, own_issue)
        if (new_headers, new_message) != (headers, message):
            content = f"{_SIGNATURE.sub('', new_headers)}\n\n{new_message}".encode(errors="surrogateescape")
            rewritten[commit] = git("hash-object", "-t", "commit", "-w", "--stdin", stdin=content)
    return rewritten.get(head, head)
