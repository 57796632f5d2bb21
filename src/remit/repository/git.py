"""Runs git on the host, outside the sandbox: only in repositories that Remit made, with settings that Remit gives."""

import os
import re
import select
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import IO, Self

from remit.model.limits import GIB, KIB, MIB
from remit.model.text.safe_text import make_printable
from remit.repository.errors import RepositoryUnreachable
from remit.sandbox.processes.kill_on_exit import kill_group_on_exit

StopCheck = Callable[[], None]
"""A function that is called often during anything slow, and raises to stop it."""
Sink = Callable[[bytes], object]

IDENTITY = {"user.name": "Remit", "user.email": "remit@localhost"}
ISOLATED_ENV = {
    "HOME": os.devnull,
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
}
"""Variables that keep git from reading the account's and the system's settings, helpers and .netrc."""
BASE_ENV = {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1"}
"""Variables for every git command: untranslated messages, no prompts, and no lazy fetches or replaced objects."""
POLL_SECONDS = 0.05

_SETTINGS = {
    **IDENTITY,
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.fsync": "committed",
    "gc.autoDetach": "false",
    "maintenance.autoDetach": "false",
    # The branches of earlier runs rest on commits that the source may since have dropped.
    "gc.pruneExpire": "never",
    "gc.cruftPacks": "true",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "120",
}
_PROXIES = {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"}
_CERTIFICATES = {"SSL_CERT_FILE": "GIT_SSL_CAINFO", "SSL_CERT_DIR": "GIT_SSL_CAPATH"}
_MAX_OUTPUT_BYTES = 64 * MIB
_MAX_STDERR_BYTES = 8 * KIB
_MEMORY_BYTES = 4 * GIB
_TRANSIENT_FAILURE = re.compile(
    r"returned error: (429|5\d\d)|HTTP (429|5\d\d)|timed out|too slow|early EOF|Connection reset|unexpected disconnect"
    r"|Empty reply|Temporary failure|Could not resolve|Failed to connect|Could(n't| not) connect|unable to connect"
    r"|unable to look up|Connection (refused|closed by)|Network is (unreachable|down)|No route to host|Host is down"
    r"|(Recv|Send) failure|Broken pipe|CONNECT (aborted|tunnel failed, response 5)|HTTP code 5\d\d from proxy"
    r"|non-properly terminated|Error in the (pull|push) function|SSL_ERROR_SYSCALL|unexpected eof",
    re.IGNORECASE,
)


class GitFailed(Exception):
    """A git command exited with an error."""

    def __init__(self, stderr: str, code: int | None = None) -> None:
        super().__init__(stderr)
        self.stderr, self.code = stderr, code

    @property
    def is_transient(self) -> bool:
        """Whether the failure looks like a network or server fault that may pass."""
        return bool(_TRANSIENT_FAILURE.search(self.stderr)) or self.code == -signal.SIGPIPE  # the server hung up

    @property
    def summary(self) -> str:
        """A sentence for the user, which quotes git's first two informative lines."""
        lines = [line.strip() for line in make_printable(self.stderr.replace("\r", "\n")).splitlines()]
        informative = [line for line in lines if line and not line.startswith(("hint:", "To ", "Warning:", "warning:"))]
        return f'Git said: "{" ".join(informative[:2])[:400] or f"exit status {self.code}"}"'


def describe_error(error: Exception) -> str:
    return error.summary if isinstance(error, GitFailed) else f"{str(error).rstrip('.')}."


class SizeLimitExceeded(Exception):
    """Git's output, or a run's work, is larger than its limit."""


def limit_sink(sink: Sink, max_bytes: int) -> Callable[[bytes], None]:
    """Wrap `sink` so that it takes at most `max_bytes`, and then raises `SizeLimitExceeded`."""

    def write(chunk: bytes) -> None:
        nonlocal max_bytes
        sink(chunk[:max_bytes])
        if (max_bytes := max_bytes - len(chunk)) < 0:
            raise SizeLimitExceeded

    return write


@dataclass(frozen=True)
class Git:
    """Runs git commands, as in `git("rev-parse", "HEAD")`. A command that fails raises GitFailed."""

    check: StopCheck
    folder: str | None = None
    """The git folder to work in. No working tree is used."""
    settings: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Extra git settings. They are passed in the environment, so a token is on no command line and in no file."""
    as_account: bool = False
    """Whether to use the account's own settings, credential helpers and SSH keys."""
    largest_file: int | None = None
    """The most bytes that git may write to one file."""

    def with_folder(self, folder: str) -> Self:
        return replace(self, folder=folder)

    def __call__(self, *arguments: str, stdin: bytes | IO[bytes] = b"") -> str:
        """Run a command, and return its output without the last newline."""
        output = bytearray()
        self.stream(limit_sink(output.extend, _MAX_OUTPUT_BYTES), *arguments, stdin=stdin)
        return output.decode(errors="replace").removesuffix("\n")

    def stream(self, sink: Sink, *arguments: str, stdin: bytes | IO[bytes] = b"") -> None:
        """Run a command, and send its output to `sink` as it comes."""
        self.check()
        stderr = bytearray()

        def collect_stderr(chunk: bytes) -> None:
            stderr[:] = (stderr + chunk)[-_MAX_STDERR_BYTES:]

        with _as_file(stdin) as stdin_file, self._spawn(arguments, stdin_file) as process:
            assert process.stdout and process.stderr
            self._pump(process, {process.stdout.fileno(): sink, process.stderr.fileno(): collect_stderr})
        if process.returncode:
            raise GitFailed(stderr.decode(errors="replace"), process.returncode)

    def _pump(self, process: subprocess.Popen[bytes], sinks: dict[int, Sink]) -> None:
        """Send what the process writes on each pipe to that pipe's sink, until it exits."""
        poll = select.poll()
        for descriptor in sinks:
            poll.register(descriptor, select.POLLIN)
        while sinks:
            self.check()
            has_exited = process.poll() is not None
            # A shared ssh connection outlives git, and holds its pipes open.
            if not (ready := poll.poll(0 if has_exited else POLL_SECONDS * 1000)) and has_exited:
                return
            for descriptor, _ in ready:
                if chunk := os.read(descriptor, 64 * KIB):
                    sinks[descriptor](chunk)
                else:
                    poll.unregister(descriptor)
                    del sinks[descriptor]
        process.wait()

    @contextmanager
    def _spawn(self, arguments: tuple[str, ...], stdin: IO[bytes]) -> Iterator[subprocess.Popen[bytes]]:
        environment = self._build_environment()
        if not (program := shutil.which("git", path=environment["PATH"])):
            raise RepositoryUnreachable("A repository needs git, which is not installed.")
        limits = f"ulimit -d {_MEMORY_BYTES // KIB} 2>/dev/null; "
        limits += f"ulimit -f {self.largest_file // 512 + 1} 2>/dev/null; " if self.largest_file else ""
        with (
            subprocess.Popen(
                ["/bin/sh", "-c", f'{limits}exec "$@"', "git", program, *arguments],
                cwd="/",
                env=environment,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            ) as process,
            kill_group_on_exit(process.pid),
        ):
            yield process

    def _build_environment(self) -> dict[str, str]:
        inherited, settings = os.environ, _SETTINGS | dict(self.settings)
        path = os.pathsep.join(filter(os.path.isabs, inherited.get("PATH", os.defpath).split(os.pathsep)))
        account = {name: inherited[name] for name in ("HOME", "XDG_RUNTIME_DIR") if name in inherited}
        return {
            **{name: value for name, value in inherited.items() if name.upper() in _PROXIES},
            **{git_name: inherited[name] for name, git_name in _CERTIFICATES.items() if name in inherited},
            **(account if self.as_account else ISOLATED_ENV),
            **BASE_ENV,
            **({"GIT_DIR": self.folder} if self.folder else {}),
            **{f"GIT_CONFIG_KEY_{number}": key for number, key in enumerate(settings)},
            **{f"GIT_CONFIG_VALUE_{number}": value for number, value in enumerate(settings.values())},
            "GIT_CONFIG_COUNT": str(len(settings)),
            "GIT_ALLOW_PROTOCOL": "file:http:https:ssh:git" if self.as_account else "file:http:https",
            "PATH": path,
        }


def is_ancestor(git: Git, earlier: str, later: str) -> bool:
    """Whether the commit `earlier` is `later`, or is in its history. False if git lacks either."""
    try:
        git("merge-base", "--is-ancestor", earlier, later)
    except GitFailed:
        return False
    return True


@contextmanager
def _as_file(stdin: bytes | IO[bytes]) -> Iterator[IO[bytes]]:
    if not isinstance(stdin, bytes):
        yield stdin
        return
    with tempfile.TemporaryFile() if stdin else open(os.devnull, "r+b") as file:
        file.write(stdin)
        file.seek(0)
        yield file
