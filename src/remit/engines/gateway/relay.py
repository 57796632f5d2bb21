"""Sends the gateway's checked requests on, waiting out a provider's failures or turning to a fallback model."""

import threading
import time
from dataclasses import replace
from functools import partial

from remit.engines.failover import Failover
from remit.engines.gateway.budget import BudgetGuard, MeteredRequest
from remit.engines.gateway.checks import CheckedRequest
from remit.engines.gateway.exchange import HeldFailure, ProviderExchange
from remit.engines.gateway.http_connection import HttpConnection
from remit.engines.gateway.sanitize import limit_reply
from remit.engines.gateway.upstream import ProviderConnection, ProviderPool
from remit.engines.gateway.usage_parser import UsageParser
from remit.engines.model_errors import ProviderFailure, describe_connect_timeout, describe_unusable
from remit.model.outcome import Reason
from remit.model.request import Endpoint
from remit.model.secrets.masking import Mask

_POLL_SECONDS = 0.2


class Relay:
    """Relays requests within the budget, and remembers the last failure of the task's own models.

    The agent knows only the first of them. Its request is held while a provider fails, so it sees just a slow reply.
    """

    def __init__(self, budget_guard: BudgetGuard, failover: Failover, mask: Mask) -> None:
        """Raises AttemptEnded if one of the providers cannot be used."""
        self._first = failover.endpoints[0]
        self._budget_guard = budget_guard
        self._failover = failover
        self._mask = mask
        self._pools: dict[str, ProviderPool] = {}
        for endpoint in failover.endpoints:
            try:
                self._pools[endpoint.provider] = self._pools.get(endpoint.provider) or ProviderPool(endpoint)
            except ValueError as error:
                raise describe_unusable(endpoint, error) from error
        self._closed = threading.Event()
        self._has_sent = False
        self.request_count = 0
        """How many requests the agent has made of its own model."""
        self.failure: ProviderFailure | None = None
        """Why the last of those requests failed, or is waiting."""
        self.outage: ProviderFailure | None = None
        """The error while the task's own model is unavailable, and no request is with it."""
        self.lasting_outage: ProviderFailure | None = None
        """The error once it is clear that no model will be back in time."""

    def relay_request(self, request: CheckedRequest, client: HttpConnection) -> None:
        """Send a request, and pass its reply or its failure to the client."""
        if request.model != self._first.model:  # agents do without helpers and token counts, so those do not wait
            held = self._send(replace(self._first, model=request.model), request, client, is_own=False)
        elif not request.route.is_paid:
            held = self._send(self._failover.current, request, client, is_own=False)
        else:
            held = self._send_until_answered(request, client)
        if held:
            held.send(client)

    def close(self) -> None:
        self._closed.set()
        for pool in self._pools.values():
            pool.close()

    def _send_until_answered(self, request: CheckedRequest, client: HttpConnection) -> HeldFailure | None:
        self.request_count += 1
        failed: dict[Endpoint, ProviderFailure] = {}
        held = None
        while True:
            try:
                endpoint, seconds = self._failover.choose(failed)
            except ProviderFailure as error:
                self.failure = error
                self.lasting_outage = error if error.reason is Reason.UNAVAILABLE else None
                return held or HeldFailure.in_own_words(error, self._first.api)
            self._wait(seconds, client)
            if not (held := self._send(endpoint, request, client, is_own=True)):
                return None
            failed[endpoint] = held.error

    def _wait(self, seconds: float, client: HttpConnection) -> None:
        """Wait, unless the agent hangs up. If it asks again, it is held for what is left."""
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            if self._closed.wait(min(left, _POLL_SECONDS)) or not client.is_connected():
                raise ConnectionAbortedError

    def _send(
        self, endpoint: Endpoint, request: CheckedRequest, client: HttpConnection, *, is_own: bool
    ) -> HeldFailure | None:
        """Wait for the budget to admit a request, and try it once."""
        request = request.copy_for_model(endpoint.model)
        connections: list[ProviderConnection] = []

        def drop_if_abandoned() -> None:
            # A provider stops writing when a stream is dropped. Any other reply is paid for, so it is worth its usage.
            if connections and request.is_streamed and not client.is_connected():
                connections[0].cut()

        def on_sending() -> None:
            self._budget_guard.mark_sent(metered)
            if is_own:
                self._has_sent, self.outage = True, None

        def on_result(failure: ProviderFailure | None) -> None:
            if is_own:
                self._record_result(endpoint, failure, has_reached_agent=exchange.has_started)
            elif failure and metered.is_paid:
                self._budget_guard.notes.add(f"A request to the helper model {endpoint.model} failed. {failure}")
            self._budget_guard.count_usage(metered)

        parser = UsageParser(endpoint.api)
        metered = MeteredRequest(endpoint, request.route.is_paid, request.size, parser, drop_if_abandoned)
        exchange = ProviderExchange(request, metered, client, self._mask, on_result)
        self._budget_guard.admit(metered, client.is_connected, partial(limit_reply, request.body))
        if is_own and not self._has_sent:
            self.outage = self.outage or describe_connect_timeout(endpoint)
        try:
            with self._pools[endpoint.provider].connection() as connection:
                connections.append(connection)
                try:
                    return exchange.run(connection, on_sending)
                finally:
                    self._budget_guard.count_usage(metered)  # before the connection is free for another request
        finally:
            self._budget_guard.count_usage(metered)

    def _record_result(self, endpoint: Endpoint, failure: ProviderFailure | None, *, has_reached_agent: bool) -> None:
        if failure:
            self._failover.record_failure(endpoint, failure)
        else:
            self._failover.record_reply(endpoint)
        self.outage = failure if failure and failure.reason is Reason.UNAVAILABLE else None
        if not failure or self.outage or has_reached_agent:  # a fallback may yet make up for any other
            self.failure = failure
