"""Listeners of the tests' own, which count whatever reaches them."""

import select
import socket
from contextlib import ExitStack


class Listeners(ExitStack):
    """A set of listening sockets that tells which of them were contacted."""

    def __init__(self, unix_path):
        super().__init__()
        self.tcp = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.udp = self.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self.udp.bind(("127.0.0.1", 0))
        self.unix = self.enter_context(socket.create_server(str(unix_path), family=socket.AF_UNIX))
        self.tcp_port, self.udp_port = self.tcp.getsockname()[1], self.udp.getsockname()[1]

    @property
    def reached(self):
        return select.select([self.tcp, self.udp, self.unix], [], [], 0)[0]
