"""The real HTTP server on a loopback port, in a thread, over a world's store and clock."""

import socket
import threading
from contextlib import ExitStack, contextmanager
from itertools import count

import httpx2

from remit.control.accounts import people, tokens
from remit.control.authenticate import authenticate
from remit.http.service import Service
from remit.model.grants.grant import Rights
from remit.server.listener import HttpServer


class Served:
    """A running HTTP server, which gives out tokens and clients."""

    def __init__(self, world, service, stack, thread):
        self.world, self.service, self.url = world, service, service.url
        self.thread = thread
        self._stack, self._numbers = stack, count(1)

    def token(self, *scopes, owner=None):
        return tokens.create(self.world.session, f"t{next(self._numbers)}", scopes or ["admin"], owner=owner).text

    def client(self, *scopes, owner=None):
        """With a new token: an admin's, unless scopes are named."""
        return self.anonymous(Authorization=f"Bearer {self.token(*scopes, owner=owner)}")

    def anonymous(self, **headers):
        client = httpx2.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False, verify=False)
        return self._stack.enter_context(client)


MEMBER_SCOPES = ("schedule.read", "schedule.write", "schedule.cancel", "run.start", "grant.approve")


def member(world, name="second", hosts=()):
    """The session of a new person who is not an admin, and has a folder of that name."""
    (folder := world.root / name).mkdir()
    people.add(world.session, name, allow=Rights(write=(str(folder),), network=tuple(hosts)))
    return authenticate(world.store, world.home, tokens.create(world.session, "own", MEMBER_SCOPES, owner=name).text)


@contextmanager
def served(world, **options):
    with socket.create_server(("127.0.0.1", 0)) as listening, ExitStack() as stack:
        service = Service(world.store, world.home, f"http://127.0.0.1:{listening.getsockname()[1]}")
        listener = HttpServer(service, **options)
        thread = threading.Thread(target=listener.run, args=([listening],))
        thread.start()
        stack.callback(thread.join)
        stack.callback(listener.stop)
        yield Served(world, service, stack, thread)
