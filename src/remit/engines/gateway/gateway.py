"""The gateway's server, which takes a coding agent's requests to its model."""

import secrets
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from remit.engines.failover import Failover
from remit.engines.gateway import apis, checks, limits
from remit.engines.gateway.budget import BudgetGuard
from remit.engines.gateway.http_connection import BodyQuota, HttpConnection, HttpRefusal, HttpRequest
from remit.engines.gateway.notes import GatewayNotes
from remit.engines.gateway.sanitize import Sanitizer, encode_body
from remit.model.definition import Budget
from remit.model.loose_json import Json
from remit.model.outcome import AttemptEnded, Usage
from remit.model.request import Endpoint, list_keys_to_mask
from remit.model.secrets.masking import Mask
from remit.sandbox.connections import ConnectionServer

if TYPE_CHECKING:
    from remit.engines.gateway.relay import Relay


class Gateway:
    """An HTTP server that stands between one attempt's coding agent and the model's provider.

    The agent is given `key`, which is good only here. The gateway checks each request, sends it on with the real key,
    and counts its tokens against the budget. It has no listener: it is handed each connection.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        budget: Budget,
        earlier_usage: Usage,
        helper_models: Sequence[str] = (),
        on_usage: Callable[[Usage], None] = lambda _: None,
        *,
        fallbacks: Sequence[Endpoint] = (),
        time_left: Callable[[], float | None] = lambda: 0,
        may_search: bool = False,
    ) -> None:
        """`on_usage` is given each new total, in order, on any thread. Other requests wait until it returns.

        `fallbacks` must speak the endpoint's API. `time_left` gives the seconds for which an outage can be waited out.
        """
        self.key = f"remit-{secrets.token_hex(24)}"
        self._endpoint = endpoint
        self._models = tuple(dict.fromkeys((endpoint.model, *helper_models)))
        self._mask = Mask(list_keys_to_mask(endpoints := (endpoint, *fallbacks)))
        self._notes = GatewayNotes(self._mask)
        self._failover = Failover(endpoints, time_left, self._notes.add)
        self._sanitize = Sanitizer(endpoint.api, self._notes.add, may_search=may_search)
        self._budget_guard = BudgetGuard(endpoints, budget, earlier_usage, self._notes, on_usage)
        self._quota = BodyQuota()
        self._server = ConnectionServer(self._handle_connection, limit=limits.CONNECTIONS, thread_name="gateway")
        self._relay: Relay | None = None
        self._unusable: AttemptEnded | None = None
        self._preparing = threading.Thread(target=self._prepare, name="gateway", daemon=True)
        self._preparing.start()

    @property
    def total(self) -> Usage:
        return self._budget_guard.total

    def excess(self) -> str | None:
        """Say how the budget has been passed, as the end of a sentence. None while the budget holds."""
        return self._budget_guard.excess()

    @property
    def stopped(self) -> AttemptEnded | None:
        """The error for a passed budget. The reply that passed it is still delivered, and no other request goes out."""
        return self._budget_guard.stopped

    @property
    def failure(self) -> AttemptEnded | None:
        """Why the last request to the task's own model failed."""
        return self._relay.failure if self._relay else self._unusable

    @property
    def outage(self) -> AttemptEnded | None:
        """The error while the task's own model is unavailable, and no request is with it."""
        return self._relay.outage if self._relay else None

    @property
    def lasting_outage(self) -> AttemptEnded | None:
        """The error once it is clear that none of the task's models will be back in time."""
        return self._relay.lasting_outage if self._relay else None

    @property
    def request_count(self) -> int:
        """How many requests the agent has made of the task's own model."""
        return self._relay.request_count if self._relay else 0

    @property
    def warnings(self) -> tuple[str, ...]:
        """A sentence for each fallback that has answered, for the receipt."""
        return self._failover.warnings

    @property
    def notes(self) -> tuple[str, ...]:
        """What the gateway has left out, refused, waited for or estimated so far, for the transcript."""
        return self._notes.texts

    def serve(self, connection: socket.socket) -> None:
        """Take over a connected socket, and return at once."""
        self._server.serve(connection)

    def close(self) -> None:
        """End every connection and request. `total` is then final, and counts what was cut off."""
        self._preparing.join()
        self._server.close()
        if self._relay:
            self._relay.close()
        self._budget_guard.close()

    def _prepare(self) -> None:
        """Load what is slow to load while the agent is starting."""
        from remit.engines.gateway.relay import Relay

        try:
            self._relay = Relay(self._budget_guard, self._failover, self._mask)
        except AttemptEnded as error:
            self._unusable = error
        _ = self.total  # the prices

    def _handle_connection(self, connection: socket.socket) -> None:
        with closing(HttpConnection(connection, self._quota)) as client:
            while self._handle_request(client) and client.prepare_for_next():
                pass

    def _handle_request(self, client: HttpConnection) -> bool:
        """Read and answer one request. False if the agent has no more."""
        incoming = None
        try:
            if not (incoming := client.receive()):
                return False
            self._route_request(incoming, client)
        except HttpRefusal as refusal:
            if not (incoming and incoming.method == "HEAD"):  # that is an agent seeing whether anyone is there
                self._notes.add(f"The gateway refused a request: {refusal}.")
            self._send_error(client, refusal.status, f"Remit refused this request: {refusal}.")
        return True

    def _route_request(self, incoming: HttpRequest, client: HttpConnection) -> None:
        api = self._endpoint.api
        checks.check_key(incoming, self.key)
        if incoming.method == "GET" and (listed := apis.answer_models_query(api, incoming.path, self._models)):
            self._send_json(client, 200, listed)
            return
        request = checks.check_request(incoming, api, self._models, self._sanitize)
        self._preparing.join()
        if self._relay:
            self._relay.relay_request(request, client)
        else:
            self._send_error(client, 400, str(self._unusable))

    def _send_error(self, client: HttpConnection, status: int, error: str) -> None:
        self._send_json(client, status, apis.build_error_body(self._endpoint.api, status, error))

    def _send_json(self, client: HttpConnection, status: int, body: Json) -> None:
        client.answer(status, [("content-type", "application/json")], encode_body(body))
