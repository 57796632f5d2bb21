"""What srt needs on both systems: the script that starts a command in the sandbox, and the listener for its proxy."""

import os
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from remit.model.outcome import AttemptEnded, Reason
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.connections import Acceptor
from remit.sandbox.egress.proxy import EgressProxy
from remit.sandbox.policy.variables import LOOPBACK, PROXY_URL, PROXY_VARIABLES
from remit.sandbox.processes.child import ChildProcess, Launch

ConnectionHandler = Callable[[socket.socket], None]

_ENTERED_MESSAGE = "remit: inside"
_MAX_ERROR_BYTES = 16 * 1024


def build_launcher(launch: Launch, port: int, *, any_host: bool) -> tuple[str, dict[str, str]]:
    """Return a script that execs the command inside the sandbox, and the variables that carry the command to it.

    The task's variables travel under other names, so that they affect none of the programs on the way and show in no
    process listing.
    """
    env = {**dict.fromkeys(PROXY_VARIABLES if any_host else (), PROXY_URL), **launch.env}
    env |= {name: f"http://{LOOPBACK}:{port}" for name in PROXY_VARIABLES if env.get(name) == PROXY_URL}
    # `env` would take such a program for one more variable.
    argv = ("/bin/sh", "-c", 'exec "$0" "$@"', *launch.argv) if "=" in launch.argv[0] else launch.argv
    settings = {f"V{number}": f"{name}={value}" for number, (name, value) in enumerate(env.items())}
    words = {f"A{number}": word for number, word in enumerate(argv)}
    script = (
        f'cd "$FOLDER" && echo "{_ENTERED_MESSAGE}" >&2 && exec 2>&{launch.output} {launch.output}>&- && '
        f"exec /usr/bin/env -S '-i -- {' '.join(f'${{{name}}}' for name in settings)}' "
        + " ".join(f'"${name}"' for name in words)
    )
    return 'eval "$SCRIPT"', {"PATH": os.defpath, "SCRIPT": script, "FOLDER": launch.cwd, **settings, **words}


class WrappedProcess(ChildProcess):
    """A command that was started through srt's command line.

    The sandbox's own errors come through a separate pipe, to which the launcher also writes once it is inside.
    """

    def __init__(
        self,
        launch: Launch,
        argv: Sequence[str],
        variables: Mapping[str, str],
        cleanup: ExitStack,
        spawn: Callable[[Launch], int],
    ) -> None:
        self._error_pipe, writer = os.pipe()
        cleanup.callback(os.close, self._error_pipe)
        os.set_blocking(self._error_pipe, False)
        outer = launch._replace(program=argv[0], argv=argv, env=variables, cwd="/")
        try:
            super().__init__(spawn(outer._replace(output=writer, separate_stdout=launch.stdout)))
        finally:
            os.close(writer)
        self._cleanup = cleanup.pop_all()

    def raise_if_sandbox_failed(self) -> None:
        printed = ""
        with suppress(BlockingIOError):
            printed = os.read(self._error_pipe, _MAX_ERROR_BYTES).decode(errors="replace")
        if _ENTERED_MESSAGE not in printed.splitlines():
            raise AttemptEnded(Reason.SANDBOX_UNAVAILABLE, printed.strip() or "srt ended before it ran the command.")

    def close(self) -> None:
        self._cleanup.close()


class ProxyListener:
    """Hands each connection to Remit's own proxy, the one place that the sandbox lets a command connect to."""

    def __init__(self, recorder: AccessRecorder, cleanup: ExitStack) -> None:
        self.recorder = recorder
        self.any_host = recorder.permissions.any_host
        self._proxy = EgressProxy(
            recorder.permissions.network,
            recorder.record_refusal,
            inspector=recorder.inspector,
            warn=recorder.record_network_warning,
        )
        self._cleanup = cleanup
        cleanup.callback(self._proxy.close)

    def open(
        self, listener: socket.socket, on_use: Callable[[], None] = lambda: None, serve: ConnectionHandler | None = None
    ) -> Any:
        """Accept connections on a listening socket, in a thread, and return its address.

        Each goes to `serve`, or by default to the proxy, and then `on_use` is called.
        """
        self._cleanup.enter_context(listener)

        def take_connection(connection: socket.socket) -> None:
            (serve or self._proxy.serve)(connection)
            on_use()

        self._cleanup.callback(Acceptor(listener, take_connection).close)
        return listener.getsockname()
