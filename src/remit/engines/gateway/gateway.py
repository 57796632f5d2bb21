"""One attempt's gateway: a thread for each connection that it is given."""

import secrets
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from remit.engines.gateway import apis, checks, limits
from remit.engines.gateway.budget import Ledger
from remit.engines.gateway.http_connection import BodyQuota, HttpConnection, HttpRefusal, HttpRequest
from remit.engines.gateway.sanitize import Sanitizer, encode
from remit.engines.gateway.warnings import Notes
from remit.engines.model_errors import unusable
from remit.model.definition import Budget
from remit.model.loose_json import Json
from remit.model.outcome import AttemptEnded, Usage
from remit.model.request import Endpoint
from remit.model.secrets.masking import Mask
from remit.sandbox.connections import ConnectionServer

if TYPE_CHECKING:
    from remit.engines.gateway.relay import Relay


class Gateway:
    def __init__(
        self,
        endpoint: Endpoint,
        budget: Budget,
        earlier_usage: Usage,
        helper_models: Sequence[str] = (),
        on_usage: Callable[[Usage], None] = lambda _: None,
    ) -> None:
        """`on_usage` is given each new total, in order, on any thread. Other requests wait until it returns."""
        self.key = f"remit-{secrets.token_hex(24)}"
        self._endpoint = endpoint
        self._models = tuple(dict.fromkeys((endpoint.model, *helper_models)))
        self._notes = Notes(Mask(endpoint.hidden))
        self._vet = Sanitizer(endpoint.api, self._notes.add)
        self._ledger = Ledger(endpoint, budget, earlier_usage, self._notes, on_usage)
        self._room = BodyQuota()
        self._server = ConnectionServer(self._handle_connection, limit=limits.CONNECTIONS, thread_name="gateway")
        self._relay: Relay | None = None
        self._unusable: AttemptEnded | None = None
        self._preparing = threading.Thread(target=self._prepare, name="gateway", daemon=True)
        self._preparing.start()

    @property
    def total(self) -> Usage:
        return self._ledger.total

    def excess(self) -> str | None:
        return self._ledger.excess()

    @property
    def stopped(self) -> AttemptEnded | None:
        """Set once the budget is passed. The reply that passed it is still delivered, and no other request goes out."""
        return self._ledger.stopped

    @property
    def failure(self) -> AttemptEnded | None:
        """Why the last request to the task's own model failed."""
        return self._relay.failure if self._relay else self._unusable

    @property
    def outage(self) -> AttemptEnded | None:
        """Set while the task's own model is unavailable, and no request is with it."""
        return self._relay.outage if self._relay else None

    @property
    def notes(self) -> tuple[str, ...]:
        return self._notes.said

    def serve(self, connection: socket.socket) -> None:
        """Take over a connected socket, and return at once."""
        self._server.serve(connection)

    def close(self) -> None:
        """End every connection and request. `total` is then final, and counts what was cut off."""
        self._preparing.join()
        self._server.close()
        if self._relay:
            self._relay.close()
        self._ledger.close()

    def _prepare(self) -> None:
        """Load what is slow to load while the agent is starting."""
        from remit.engines.gateway.relay import Relay

        try:
            self._relay = Relay(self._endpoint, self._ledger)
        except ValueError as error:
            self._unusable = unusable(self._endpoint, error)
        _ = self.total  # the prices

    def _handle_connection(self, connection: socket.socket) -> None:
        with closing(HttpConnection(connection, self._room)) as client:
            while self._take_request(client) and client.go_on():
                pass

    def _take_request(self, client: HttpConnection) -> bool:
        asked = None
        try:
            if not (asked := client.receive()):
                return False
            self._answer(asked, client)
        except HttpRefusal as refused:
            if not (asked and asked.method == "HEAD"):  # that is an agent seeing whether anyone is there
                self._notes.add(f"The gateway refused a request: {refused}.")
            self._say(client, refused.status, f"Remit refused this request: {refused}.")
        return True

    def _answer(self, asked: HttpRequest, client: HttpConnection) -> None:
        api = self._endpoint.api
        checks.check_key(asked, self.key)
        if asked.method == "GET" and (listed := apis.models_at(api, asked.path, self._models)):
            self._send(client, 200, listed)
            return
        request = checks.outgoing(asked, api, self._models, self._vet)
        self._preparing.join()
        if self._relay:
            self._relay.carry(request, client)
        else:
            self._say(client, 400, str(self._unusable))

    def _say(self, client: HttpConnection, status: int, error: str) -> None:
        self._send(client, status, apis.error_body(self._endpoint.api, status, error))

    def _send(self, client: HttpConnection, status: int, body: Json) -> None:
        client.answer(status, [("content-type", "application/json")], encode(body))
