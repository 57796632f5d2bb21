"""A kept branch as one file, which can go to another machine. It holds only what its run added."""

import os
import shlex
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from remit.model.ids import short
from remit.model.outcome import CloneResult
from remit.repository.git import Git, Sink
from remit.repository.mirror import init_on_mirror


def bundle_name(run_id: str) -> str:
    return f"{run_id}.bundle"


def make_bundle(git: Git, work: CloneResult, sink: Sink) -> None:
    """`git` is in the repository that keeps the branch."""
    git.stream(sink, "bundle", "create", "--quiet", "-", f"refs/heads/{work.branch}", f"^{work.base_commit}")


def fetch_hint(run_id: str, work: CloneResult) -> str:
    """It leaves no file behind in the checkout."""
    named = shlex.join(["git", "branch", work.branch or "", work.commit or ""])
    return f"remit artifact {short(run_id)} {bundle_name(run_id)} | git bundle unbundle /dev/stdin && {named}"


def unpack(git: Git, bundle: BinaryIO, mirror: Path, fetch: Callable[[list[str]], None]) -> None:
    """Make `git`'s repository. What the bundle rests on comes from the mirror, and failing that from `fetch`."""
    init_on_mirror(git, mirror)
    with open(path := f"{git.folder}/kept.bundle", "w+b") as file:
        shutil.copyfileobj(bundle, file)
        file.seek(0)
        header = iter(lambda: file.readline().strip(), b"")
        needed = [line[1:].split()[0] for line in header if line.startswith(b"-")]
    answers = git("cat-file", "--batch-check", given=b"\n".join(needed)).splitlines()
    if missing := [line.split()[0] for line in answers if line.endswith(" missing")]:
        fetch(missing)
    git("bundle", "unbundle", path)
    os.unlink(path)
