"""A loopback proxy that can be cut as a cable is: nothing passes, and neither end is told."""

import socket
import threading
from contextlib import suppress


class CuttableProxy:
    """A TCP proxy to a loopback port, whose traffic a test can stop without closing the connections."""

    def __init__(self, port):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port, self._far_port = self._listener.getsockname()[1], port
        self._is_whole = threading.Event()
        self.cut, self.mend = self._is_whole.clear, self._is_whole.set
        self.mend()
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self.mend()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._join, args=self._listener.accept()[:1], daemon=True).start()

    def _join(self, near):
        with near, suppress(OSError), socket.create_connection(("127.0.0.1", self._far_port)) as far:
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._pass_on, args=(far, near), daemon=True).start()
            self._pass_on(near, far)

    def _pass_on(self, source, target):
        with suppress(OSError):
            while self._is_whole.wait() and (data := source.recv(65536)) and self._is_whole.wait():
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
