import socket
from contextlib import ExitStack, closing

import pytest

from remit.sandbox.connections import ConnectionServer


def echo(connection):
    while data := connection.recv(100):
        connection.sendall(data)


@pytest.fixture
def connect():
    with ExitStack() as cleanup:

        def connect_to(server):
            client, served = socket.socketpair()
            client.settimeout(30)
            server.serve(served)
            return cleanup.enter_context(client)

        yield connect_to


def test_a_connection_past_the_limit_is_served_once_another_has_ended(connect):
    with closing(ConnectionServer(echo, limit=1, thread_name="echo")) as server:
        first, second = connect(server), connect(server)
        second.sendall(b"2")
        first.sendall(b"1")
        assert first.recv(1) == b"1"
        second.setblocking(False)
        with pytest.raises(BlockingIOError):
            second.recv(1)
        second.settimeout(30)
        first.close()
        assert second.recv(1) == b"2"


def test_closing_ends_active_waiting_and_later_connections(connect):
    server = ConnectionServer(echo, limit=1, thread_name="echo")
    active, waiting = connect(server), connect(server)
    active.sendall(b"1")
    assert active.recv(1) == b"1"
    server.close()
    assert [client.recv(1) for client in (active, waiting, connect(server))] == [b""] * 3


def test_a_handler_that_fails_gives_up_its_socket_and_its_place(connect):
    def fail(_):
        raise ConnectionResetError

    with closing(ConnectionServer(fail, limit=1, thread_name="fail")) as server:
        assert [client.recv(1) for client in (connect(server), connect(server))] == [b""] * 2
