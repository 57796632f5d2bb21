"""Git bundles: a run's branch as one file that can go to another machine, holding only what the run added."""

import os
import shlex
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from remit.model.advice import Command
from remit.model.ids import shorten_id
from remit.model.outcome import CloneResult
from remit.repository.git import Git, Sink
from remit.repository.mirror import init_on_mirror


def bundle_name(run_id: str) -> str:
    return f"{run_id}.bundle"


def make_bundle(git: Git, work: CloneResult, sink: Sink) -> None:
    """Send a bundle of the run's branch to `sink`. `git` must be in the repository that has the branch."""
    git.stream(sink, "bundle", "create", "--quiet", "-", f"refs/heads/{work.branch}", f"^{work.base_commit}")


def format_fetch_command(run_id: str, work: CloneResult) -> str:
    """Return a shell command that fetches the run's branch into a checkout, and leaves no file behind there."""
    create_branch = shlex.join(["git", "branch", work.branch or "", work.commit or ""])
    print_bundle = Command("artifact", shorten_id(run_id), bundle_name(run_id))
    return f"{print_bundle} | git bundle unbundle /dev/stdin && {create_branch}"


def unpack_bundle(git: Git, bundle: BinaryIO, mirror: Path, fetch: Callable[[list[str]], None]) -> None:
    """Create `git`'s repository from a bundle.

    The commits that the bundle builds on come from the mirror, or else from `fetch`.
    """
    init_on_mirror(git, mirror)
    with open(path := f"{git.folder}/kept.bundle", "w+b") as file:
        shutil.copyfileobj(bundle, file)
        file.seek(0)
        header = iter(lambda: file.readline().strip(), b"")
        needed = [line[1:].split()[0] for line in header if line.startswith(b"-")]
    answers = git("cat-file", "--batch-check", stdin=b"\n".join(needed)).splitlines()
    if missing := [line.split()[0] for line in answers if line.endswith(" missing")]:
        fetch(missing)
    git("bundle", "unbundle", path)
    os.unlink(path)
