"""The way into the sandbox for a command, and the way out for its connections."""

import os
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from remit.model.outcome import AttemptEnded, Reason
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.connections import Acceptor
from remit.sandbox.egress.proxy import Proxy
from remit.sandbox.policy.variables import LOOPBACK, PROXY_URL, PROXY_VARIABLES
from remit.sandbox.processes.child import Child, Launch

Serve = Callable[[socket.socket], None]

_ENTERED = "remit: inside"
_LONGEST_COMPLAINT = 16 * 1024


def launcher(launch: Launch, port: int, *, any_host: bool) -> tuple[str, dict[str, str]]:
    """A script that becomes the command, once inside, and the variables that it takes the command from.

    Under these names, the task's variables act on none of the programs on the way, and show in no process listing.
    """
    env = {**dict.fromkeys(PROXY_VARIABLES if any_host else (), PROXY_URL), **launch.env}
    env |= {name: f"http://{LOOPBACK}:{port}" for name in PROXY_VARIABLES if env.get(name) == PROXY_URL}
    # `env` would take such a program for one more variable.
    argv = ("/bin/sh", "-c", 'exec "$0" "$@"', *launch.argv) if "=" in launch.argv[0] else launch.argv
    settings = {f"V{number}": f"{name}={value}" for number, (name, value) in enumerate(env.items())}
    words = {f"A{number}": word for number, word in enumerate(argv)}
    script = (
        f'cd "$FOLDER" && echo "{_ENTERED}" >&2 && exec 2>&{launch.output} {launch.output}>&- && '
        f"exec /usr/bin/env -S '-i -- {' '.join(f'${{{name}}}' for name in settings)}' "
        + " ".join(f'"${name}"' for name in words)
    )
    return 'eval "$SCRIPT"', {"PATH": os.defpath, "SCRIPT": script, "FOLDER": launch.cwd, **settings, **words}


class Wrapped(Child):
    """The sandbox's own complaints come through a pipe of their own, which is also told when the command starts."""

    def __init__(
        self,
        launch: Launch,
        argv: Sequence[str],
        variables: Mapping[str, str],
        cleanup: ExitStack,
        spawn: Callable[[Launch], int],
    ) -> None:
        self._complaints, writer = os.pipe()
        cleanup.callback(os.close, self._complaints)
        os.set_blocking(self._complaints, False)
        outer = launch._replace(program=argv[0], argv=argv, env=variables, cwd="/")
        try:
            super().__init__(spawn(outer._replace(output=writer, own_stdout=launch.stdout)))
        finally:
            os.close(writer)
        self._cleanup = cleanup.pop_all()

    def confirm(self) -> None:
        said = ""
        with suppress(BlockingIOError):
            said = os.read(self._complaints, _LONGEST_COMPLAINT).decode(errors="replace")
        if _ENTERED not in said.splitlines():
            raise AttemptEnded(Reason.SANDBOX_UNAVAILABLE, said.strip() or "srt ended before it ran the command.")

    def close(self) -> None:
        self._cleanup.close()


class ProxyListener:
    """Hands each connection to Remit's own proxy, the one place that the sandbox lets a command connect to."""

    def __init__(self, witness: AccessRecorder, cleanup: ExitStack) -> None:
        self.witness = witness
        self.any_host = witness.permissions.any_host
        self._proxy = Proxy(witness.permissions.network, witness.refuse)
        self._cleanup = cleanup
        cleanup.callback(self._proxy.close)

    def open(
        self, listener: socket.socket, on_use: Callable[[], None] = lambda: None, serve: Serve | None = None
    ) -> Any:
        """Take over a listening socket, and give its address. `serve` takes the proxy's place."""
        self._cleanup.enter_context(listener)

        def take_connection(connection: socket.socket) -> None:
            (serve or self._proxy.serve)(connection)
            on_use()

        self._cleanup.callback(Acceptor(listener, take_connection).close)
        return listener.getsockname()
