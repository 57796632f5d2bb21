"""The sources from which a mirror is updated: a remote URL or a local folder.

Each is reached with no more than its owner's rights.
"""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Protocol

from remit.model.access.hosts import allows_address, format_host_port, parse_ip_address
from remit.model.limits import GIB, MIB
from remit.model.outcome import AttemptEnded, Reason
from remit.model.people import Person
from remit.model.repository import Repository
from remit.repository import lfs
from remit.repository.errors import RepositoryUnavailable, RepositoryUnreachable
from remit.repository.git import Git, StopCheck, limit_sink
from remit.repository.git_folders import find_git_folders
from remit.repository.mirror import REFSPECS, Mirror
from remit.repository.sandboxed_git import SandboxedGit
from remit.sandbox.processes.stop_signal import StopSignal

_FETCH = ("fetch", "--quiet", "--prune", "--update-shallow", "--no-recurse-submodules", "--no-write-fetch-head", "--")
_BUNDLE_SCRIPT = """
in_source() { git -c 'safe.directory=*' -C "$source" "$@"; }
source=$1
export GIT_CEILING_DIRECTORIES="${source%/*}"
in_source cat-file --batch-check='^%(objectname)' >known
in_source for-each-ref --format='%(objectname) %(refname)' refs/heads refs/tags >refs
in_source symbolic-ref --quiet HEAD || echo
shallow=$(in_source rev-parse --path-format=absolute --git-path shallow)
[ ! -f "$shallow" ] || tr '\\n' ' ' <"$shallow"
echo
cat refs
echo
{ cut -d' ' -f1 refs; grep '^^' known || true; } | in_source pack-objects --revs --stdout --quiet --delta-base-offset
"""
"""A script that exports a local repository.

It prints a line with the branch that is checked out, a line with the commits where a shallow history ends, and then a
bundle, less its first line, of what the mirror lacks.
"""
_PACK_SCRIPT = """git -c 'safe.directory=*' -C "$1" pack-objects --revs --stdout --quiet"""
_LFS_SCRIPT = """
cd "$(git -c 'safe.directory=*' -C "$1" rev-parse --path-format=absolute --git-common-dir)/lfs" && xargs cat ||
    { echo 'The folder lacks some of them. Run `git lfs fetch` there.' >"$TMPDIR/stderr"; exit 1; }
"""


class Source(Protocol):
    """A repository from which a mirror can be updated."""

    @property
    def url(self) -> str: ...

    def update(self, mirror: Mirror, *, needs_default: bool) -> str | None:
        """Bring the mirror up to date, and return the default branch, if there is one."""

    def fetch_commit(self, git: Git, commit: str) -> None:
        """Fetch a commit that is on no branch or tag into `git`'s repository. Raises GitFailed."""

    def fetch_lfs_objects(self, git: Git, store: Path, objects: Sequence[lfs.LfsObject]) -> None:
        """Add these Git LFS objects to a store."""


@dataclass(frozen=True)
class RemoteSource:
    """A repository that git fetches over the network."""

    url: str
    largest_file: int | None
    settings: Mapping[str, str] = field(default_factory=dict, repr=False)
    as_account: bool = False
    is_bounded: bool = False
    """Whether only the address itself may be reached, and none that its server names."""

    def update(self, mirror: Mirror, *, needs_default: bool) -> str | None:
        git = self._prepare(mirror.git)
        git(*_FETCH, self.url, *REFSPECS)
        if not needs_default:
            return None
        match = re.match(r"ref: refs/heads/(.+)\tHEAD", git("ls-remote", "--symref", "--", self.url, "HEAD"))
        return match[1] if match else None

    def fetch_commit(self, git: Git, commit: str) -> None:
        self._prepare(git)(*_FETCH, self.url, commit)

    def fetch_lfs_objects(self, git: Git, store: Path, objects: Sequence[lfs.LfsObject]) -> None:
        if self.is_bounded:
            raise RepositoryUnreachable("An LFS server can name any host, so a member's come only from GitHub.")
        lfs.download(self._prepare(git), self.url, store, objects)

    def _prepare(self, git: Git) -> Git:
        return replace(git, settings=self.settings, as_account=self.as_account, largest_file=self.largest_file)


@dataclass(frozen=True)
class LocalSource:
    """A repository on this machine.

    It is read in the sandbox, where no `.git` file, link or alternate can lead out of the `readable` paths.
    """

    url: str
    readable: tuple[str, ...]
    sandboxed_git: SandboxedGit
    stop_signal: StopSignal

    def update(self, mirror: Mirror, *, needs_default: bool) -> str | None:
        known = "".join(f"{tip}\n" for tip in set(mirror.list_refs().values())).encode()
        path, head_line, shallow_line = mirror.folder / "tmp_bundle", bytearray(), bytearray()
        try:
            with path.open("wb") as bundle:
                bundle.write(b"# v2 git bundle\n")  # so that git cannot take the file for anything but a bundle

                def write(chunk: bytes) -> None:
                    for line in (head_line, shallow_line):
                        if not line.endswith(b"\n"):
                            part, end, chunk = chunk.partition(b"\n")
                            line.extend(part[: max(0, MIB - len(line))] + end)
                    bundle.write(chunk)

                sink = limit_sink(write, self.sandboxed_git.limits.temp or 1024 * GIB)
                self.sandboxed_git.run(
                    _BUNDLE_SCRIPT,
                    [self.url],
                    sink,
                    self.stop_signal,
                    mirror.git.check,
                    read=self.readable,
                    stdin=known,
                )
            mirror.mark_shallow(re.findall(r"\b[0-9a-f]{40}\b", shallow_line.decode(errors="replace")))
            mirror.git(*_FETCH, str(path), *REFSPECS)
        finally:
            path.unlink(missing_ok=True)
        return head_line.decode(errors="replace").strip().removeprefix("refs/heads/") or None

    def fetch_commit(self, git: Git, commit: str) -> None:
        with self._export(_PACK_SCRIPT, f"{commit}\n", git.check) as pack:
            git("index-pack", "--stdin", stdin=pack)

    def fetch_lfs_objects(self, git: Git, store: Path, objects: Sequence[lfs.LfsObject]) -> None:
        with self._export(_LFS_SCRIPT, "".join(f"{each.path}\n" for each in objects), git.check) as contents:
            lfs.store_copies(contents, store, objects)

    @contextmanager
    def _export(self, script: str, stdin: str, check: StopCheck) -> Iterator[IO[bytes]]:
        """Run a script on the repository in the sandbox, and give a file with what it printed."""
        with tempfile.TemporaryFile(dir=os.path.dirname(self.sandboxed_git.scratch)) as file:
            sink = limit_sink(file.write, self.sandboxed_git.limits.temp or 1024 * GIB)
            self.sandboxed_git.run(
                script, [self.url], sink, self.stop_signal, check, read=self.readable, stdin=stdin.encode()
            )
            file.seek(0)
            yield file


def choose_source(
    repository: Repository, owner: Person, sandboxed_git: SandboxedGit, stop_signal: StopSignal, check: StopCheck
) -> Source:
    """Return the source for a repository that is not reached through GitHub's API."""
    url = repository.source
    if repository.is_local:
        if os.path.realpath(url) != url:
            raise RepositoryUnreachable(f"{url} now leads through a link, unlike at approval.")
        if not os.path.isdir(url):
            raise AttemptEnded(Reason.NO_REPOSITORY, f"The repository {url} is gone.")
        if owner.is_admin:
            return LocalSource(url, find_git_folders(url, check), sandboxed_git, stop_signal)
        allowed = (*owner.bounds.read, *owner.bounds.write)
        return LocalSource(
            url, tuple(path for path in allowed if os.path.realpath(path) == path), sandboxed_git, stop_signal
        )
    if owner.is_admin:
        return RemoteSource(url, sandboxed_git.limits.temp, as_account=True)
    settings = {"http.followRedirects": "false", **_pin_addresses(repository, owner)}
    return RemoteSource(url, sandboxed_git.limits.temp, settings, is_bounded=True)


def _pin_addresses(repository: Repository, member: Person) -> dict[str, str]:
    """Return git settings that pin the host to the addresses that this member may reach.

    As for a run's own connections, a name can be pointed anywhere, so git gets only addresses that were checked.
    """
    from remit.sandbox.egress.dial import look_up

    host, port = repository.address
    if parse_ip_address(host):
        return {}
    try:
        found = [address for address in map(parse_ip_address, look_up(host)) if address]
    except OSError as error:
        raise RepositoryUnavailable(f"The host {host} was not found.") from error
    allowed = [address for address in found if allows_address(member.bounds.network, host, address, port)]
    if not allowed:
        raise RepositoryUnreachable(
            f"{host} is at a private address, which is not among the hosts that an admin has given you."
        )
    return {
        "http.curloptResolve": f"{host}:{port}:{','.join(format_host_port(str(address), None) for address in allowed)}"
    }
