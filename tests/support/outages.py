"""Addresses on loopback that fail as a network does."""

import socket
import struct
import threading
from contextlib import ExitStack, contextmanager, suppress

OUTAGES = ("refused", "reset", "closed")


@contextmanager
def unreachable(how):
    """Gives `host:port`. Beside the OUTAGES there is `silent`, where a connection is neither made nor refused."""
    with ExitStack() as stack:
        listener = stack.enter_context(socket.socket())
        listener.bind(("127.0.0.1", 0))
        if how == "silent":
            listener.listen(0)  # once its queue is full, the kernel ignores further connections
            stack.enter_context(socket.create_connection(listener.getsockname()))
        elif how != "refused":
            listener.listen()
            threading.Thread(target=_hang_up_on_all, args=(listener, how == "reset"), daemon=True).start()
            stack.callback(listener.shutdown, socket.SHUT_RDWR)
        yield f"127.0.0.1:{listener.getsockname()[1]}"


def _hang_up_on_all(listener, resets):
    with suppress(OSError):
        while True:
            with listener.accept()[0] as connection:
                if resets:
                    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
