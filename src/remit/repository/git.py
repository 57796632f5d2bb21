"""Git on the host. It works only in repositories that Remit made, with settings that Remit gives it."""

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
from remit.model.text.safe_text import printable
from remit.repository.errors import Unreachable
from remit.sandbox.processes.kill_on_exit import ended_with_us

Check = Callable[[], None]
"""Called often during anything slow. It raises to end that."""
Sink = Callable[[bytes], object]

IDENTITY = {"user.name": "Remit", "user.email": "remit@localhost"}
NO_SETTINGS = {
    "HOME": os.devnull,
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
}
"""Variables that keep git from the account's and the system's settings, helpers and .netrc."""
PLAIN = {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1"}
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
_ANSWER_BYTES = 64 * MIB
_SAID_BYTES = 8 * KIB
_MEMORY_BYTES = 4 * GIB
_PASSING = re.compile(
    r"returned error: (429|5\d\d)|HTTP (429|5\d\d)|timed out|too slow|early EOF|Connection reset|unexpected disconnect"
    r"|Empty reply|Temporary failure|Could not resolve|Failed to connect|Could(n't| not) connect|unable to connect"
    r"|unable to look up|Connection (refused|closed by)|Network is (unreachable|down)|No route to host|Host is down"
    r"|(Recv|Send) failure|Broken pipe|CONNECT (aborted|tunnel failed, response 5)|HTTP code 5\d\d from proxy"
    r"|non-properly terminated|Error in the (pull|push) function|SSL_ERROR_SYSCALL|unexpected eof",
    re.IGNORECASE,
)


class GitFailed(Exception):
    def __init__(self, said: str, code: int | None = None) -> None:
        super().__init__(said)
        self.said, self.code = said, code

    @property
    def is_passing(self) -> bool:
        return bool(_PASSING.search(self.said)) or self.code == -signal.SIGPIPE  # the server hung up

    @property
    def quoted(self) -> str:
        """Its first words that tell anything, as a sentence."""
        lines = [line.strip() for line in printable(self.said.replace("\r", "\n")).splitlines()]
        telling = [line for line in lines if line and not line.startswith(("hint:", "To ", "Warning:", "warning:"))]
        return f'Git said: "{" ".join(telling[:2])[:400] or f"exit status {self.code}"}"'


def as_sentence(error: Exception) -> str:
    return error.quoted if isinstance(error, GitFailed) else f"{str(error).rstrip('.')}."


class TooLarge(Exception):
    pass


def bounded(sink: Sink, most: int) -> Callable[[bytes], None]:
    def take(chunk: bytes) -> None:
        nonlocal most
        sink(chunk[:most])
        if (most := most - len(chunk)) < 0:
            raise TooLarge

    return take


@dataclass(frozen=True)
class Git:
    check: Check
    folder: str | None = None
    """The repository's own, with no working tree."""
    settings: Mapping[str, str] = field(default_factory=dict, repr=False)
    """They go by the environment, so that a token is on no command line and in no file."""
    as_account: bool = False
    """With the account's own settings, credential helpers and SSH keys."""
    largest_file: int | None = None

    def at(self, folder: str) -> Self:
        return replace(self, folder=folder)

    def __call__(self, *arguments: str, given: bytes | IO[bytes] = b"") -> str:
        answer = bytearray()
        self.stream(bounded(answer.extend, _ANSWER_BYTES), *arguments, given=given)
        return answer.decode(errors="replace").removesuffix("\n")

    def stream(self, sink: Sink, *arguments: str, given: bytes | IO[bytes] = b"") -> None:
        self.check()
        said = bytearray()

        def hear(chunk: bytes) -> None:
            said[:] = (said + chunk)[-_SAID_BYTES:]

        with _as_file(given) as stdin, self._started(arguments, stdin) as process:
            assert process.stdout and process.stderr
            self._pump(process, {process.stdout.fileno(): sink, process.stderr.fileno(): hear})
        if process.returncode:
            raise GitFailed(said.decode(errors="replace"), process.returncode)

    def _pump(self, process: subprocess.Popen[bytes], sinks: dict[int, Sink]) -> None:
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
    def _started(self, arguments: tuple[str, ...], stdin: IO[bytes]) -> Iterator[subprocess.Popen[bytes]]:
        environment = self._environment()
        if not (program := shutil.which("git", path=environment["PATH"])):
            raise Unreachable("A repository needs git, which is not installed.")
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
            ended_with_us(process.pid),
        ):
            yield process

    def _environment(self) -> dict[str, str]:
        ours, settings = os.environ, _SETTINGS | dict(self.settings)
        path = os.pathsep.join(filter(os.path.isabs, ours.get("PATH", os.defpath).split(os.pathsep)))
        account = {name: ours[name] for name in ("HOME", "XDG_RUNTIME_DIR") if name in ours}
        return {
            **{name: value for name, value in ours.items() if name.upper() in _PROXIES},
            **{theirs: ours[name] for name, theirs in _CERTIFICATES.items() if name in ours},
            **(account if self.as_account else NO_SETTINGS),
            **PLAIN,
            **({"GIT_DIR": self.folder} if self.folder else {}),
            **{f"GIT_CONFIG_KEY_{number}": key for number, key in enumerate(settings)},
            **{f"GIT_CONFIG_VALUE_{number}": value for number, value in enumerate(settings.values())},
            "GIT_CONFIG_COUNT": str(len(settings)),
            "GIT_ALLOW_PROTOCOL": "file:http:https:ssh:git" if self.as_account else "file:http:https",
            "PATH": path,
        }


@contextmanager
def _as_file(given: bytes | IO[bytes]) -> Iterator[IO[bytes]]:
    if not isinstance(given, bytes):
        yield given
        return
    with tempfile.TemporaryFile() if given else open(os.devnull, "r+b") as file:
        file.write(given)
        file.seek(0)
        yield file
