"""A home with the mixed load enabled, and the loopback servers that it talks to."""

import socket
from contextlib import ExitStack, closing

import httpx2

from remit.control.accounts import tokens
from remit.control.approval.approve import GrantTerms, approve, make_offers
from remit.control.session import Session
from remit.control.tasks import propose
from remit.control.webhooks import webhook_secrets
from remit.home import Home
from remit.model.access.actor import Actor
from remit.store import Store
from tests.endurance import load
from tests.support.cli import Remit
from tests.support.model_server import ModelServer
from tests.support.receivers import Hook


class Receiver(Hook):
    """Answers every seventh request with 502, but no message twice: the waits between tries soon grow to minutes."""

    def __init__(self):
        super().__init__()
        self.accepted, self.refused = [], set()

    def _record(self, request):
        if len(request.body) < int(request.headers.get("content-length", 1)):
            return 400  # to a sender that was killed half way
        super()._record(request)
        if len(self.requests) % 7 == 2 and request.headers["webhook-id"] not in self.refused:
            self.refused.add(request.headers["webhook-id"])
            return 502
        self.accepted.append(request)
        return 200


class Installation(ExitStack):
    """The home under test, with its tasks enabled and its loopback servers running."""

    def __init__(self, root, config, *, every, agent_every):
        super().__init__()
        self.remit = self.enter_context(closing(Remit(root)))
        self.receiver = self.enter_context(Receiver())
        model = self._model() if agent_every else ""
        (home := Home(self.remit.home)).create()
        self.remit.configure(
            f"{config}\n[api]\nport = {(port := self._own_port())}\n[pools]\npair = 2\n"
            f'[channels.receiver]\nwebhook = "{self.receiver.url}"\n{model}'
        )
        store = self.enter_context(closing(Store(home.database, "owner")))
        self.session = session = Session(store, home, Actor("tester", "owner"))
        self.tasks = load.tasks(self.remit.work, every=every, agent_every=agent_every)
        propose.apply_manifests(session, propose.load_manifests(session, [self.remit.manifest(**self.tasks)]))
        self.enabled = approve(session, make_offers(session, None, GrantTerms()), enable=True)
        self._hook = webhook_secrets.rotate(session, "hook")
        bearer = {"Authorization": f"Bearer {tokens.create(session, 'load', ['admin']).text}"}
        self.url = f"http://127.0.0.1:{port}"
        self.api = self.enter_context(httpx2.Client(base_url=self.url, headers=bearer, timeout=120, trust_env=False))

    def _model(self):
        server = self.enter_context(ModelServer(load.agents_step))
        server._http.handle_error = lambda *_: None  # half a request, from a runner that was killed
        return server.provider()

    def _own_port(self):
        """Bound, but not listening, so that the kernel gives it to nobody else between two servers."""
        holder = self.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return holder.getsockname()[1]

    def send_event(self, key):
        headers = {"Authorization": f"Bearer {self._hook.secret}", "Idempotency-Key": key}
        return self.api.post(self._hook.url, headers=headers, content=key)

    def start_by_hand(self, key):
        return self.api.post("/api/v1/tasks/by-hand/runs", headers={"Idempotency-Key": key})

    def lines(self, name):
        path = self.remit.work / name
        return path.read_text().splitlines() if path.exists() else []
