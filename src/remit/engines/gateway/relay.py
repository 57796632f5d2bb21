"""Sends the gateway's checked requests to the provider, and passes the replies back to the agent."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import httpx2

from remit.engines.gateway import limits
from remit.engines.gateway.apis import build_error_body
from remit.engines.gateway.budget import BudgetGuard, MeteredRequest
from remit.engines.gateway.checks import CheckedRequest
from remit.engines.gateway.http_connection import HttpConnection
from remit.engines.gateway.sanitize import encode_body, limit_reply
from remit.engines.gateway.upstream import ProviderConnection, ProviderPool
from remit.engines.gateway.usage_parser import UsageParser
from remit.engines.model_errors import (
    TOO_LONG_WORDS,
    ModelFault,
    describe_connect_timeout,
    describe_fault,
    extract_error_message,
)
from remit.http_client import read_at_most
from remit.model.limits import MIB
from remit.model.outcome import AttemptEnded, Reason
from remit.model.request import Endpoint
from remit.model.secrets.masking import Mask

_HEADERS = ("content-type", "request-id", "x-request-id", "retry-after", "x-should-retry", "anthropic-ratelimit-")
_UNREAD_SECONDS = 10
"""A connection that is dropped sooner, with no word of a reply, is taken not to have reached a model."""


class _ProviderError(Exception):
    def __init__(self, fault: ModelFault, message: object, status: int | None = None) -> None:
        super().__init__(str(message))
        self.fault = fault
        self.status = status


class Relay:
    """Relays requests to the provider within the budget, masks the key in replies, and remembers the last failure."""

    def __init__(self, endpoint: Endpoint, budget_guard: BudgetGuard) -> None:
        self._endpoint = endpoint
        self._budget_guard = budget_guard
        self._mask = Mask(endpoint.secrets_to_mask)
        self._pool = ProviderPool(endpoint)
        self._has_sent = False
        self.failure: AttemptEnded | None = None
        """Why the last request to the task's own model failed."""
        self.outage: AttemptEnded | None = None
        """The error while the task's own model is unavailable, and no request is with it."""

    def relay_request(self, request: CheckedRequest, client: HttpConnection) -> None:
        """Wait for the budget to admit a request, send it, and pass its reply or its failure to the client."""
        connections: list[ProviderConnection] = []

        def drop_if_abandoned() -> None:
            # A provider stops writing when a stream is dropped. Any other reply is paid for, so it is worth its usage.
            if connections and request.is_streamed and not client.is_connected():
                connections[0].cut()

        metered = MeteredRequest(
            request.model, request.route.is_paid, request.size, UsageParser(self._endpoint.api), drop_if_abandoned
        )
        self._budget_guard.admit(metered, client.is_connected, partial(limit_reply, request.body))
        try:
            with self._pool.connection() as connection:
                connections.append(connection)
                try:
                    self._exchange(request, client, metered, connection)
                finally:
                    self._budget_guard.count_usage(metered)  # before the connection is free for another request
        finally:
            self._budget_guard.count_usage(metered)

    def close(self) -> None:
        self._pool.close()

    def _exchange(
        self, request: CheckedRequest, client: HttpConnection, metered: MeteredRequest, connection: ProviderConnection
    ) -> None:
        def on_sending() -> None:
            self._budget_guard.mark_sent(metered)
            if self._is_for_own_model(metered):
                self._has_sent, self.outage = True, None

        if self._is_for_own_model(metered) and not self._has_sent:
            self.outage = self.outage or describe_connect_timeout(self._endpoint)
        has_answered = has_started = False
        try:
            path, content = request.route.path, encode_body(request.body)
            with connection.post(path, request.query, request.headers, content, on_sending) as reply:
                has_answered = True
                if not reply.is_success:
                    self._pass_error(reply, client, metered)
                elif "text/event-stream" in reply.headers.get("content-type", "").lower():
                    has_started = True
                    self._pass_stream(reply, client, metered)
                else:
                    self._pass_whole(reply, client, metered)
            return
        except httpx2.RequestError as error:
            if not (has_answered or connection.is_cut) and _was_dropped_unread(request, metered):
                metered.sent_at = None  # or an agent's retries would use up the budget during an outage
            failed = _ProviderError(
                ModelFault.BROKE_OFF if has_answered or metered.sent_at else ModelFault.UNREACHABLE, error
            )
        except _ProviderError as error:
            failed = error
        if connection.is_cut:  # not the provider's doing
            return
        if metered.parser.is_over and has_started:  # nothing was lost
            client.end()
            return
        ended = self._record_result(metered, failed)
        if not has_started:  # else the connection just closes, as the provider's did
            body = build_error_body(self._endpoint.api, 502, str(ended))
            client.answer(502, [("content-type", "application/json")], encode_body(body))

    def _pass_error(self, reply: httpx2.Response, client: HttpConnection, metered: MeteredRequest) -> None:
        metered.sent_at = None
        data = _read_whole(reply)
        body: object = (text := data.decode(errors="replace"))
        with suppress(ValueError, RecursionError):
            body = json.loads(text)
        if reply.status_code < 400:
            raise _ProviderError(
                ModelFault.REJECTED, "it redirects, and the key is sent to no other address", reply.status_code
            )
        self._record_result(
            metered,
            _ProviderError(classify_error(reply.status_code, text), extract_error_message(body), reply.status_code),
        )
        # In the provider's own words, by which agents tell what to do about it.
        client.answer(reply.status_code, self._allowed_headers(reply), self._mask.excerpt(data))

    def _pass_whole(self, reply: httpx2.Response, client: HttpConnection, metered: MeteredRequest) -> None:
        data = _read_whole(reply)
        try:
            metered.parser.add_whole(data)
        except (ValueError, RecursionError) as error:
            if data.lstrip()[:1] in (b"", b"{"):
                raise _ProviderError(ModelFault.BROKE_OFF, error) from error
            metered.sent_at = None  # no model wrote this, and the agent does not get it
            raise _ProviderError(ModelFault.MALFORMED_REPLY, "it is not JSON") from error
        self._record_result(metered, _find_error_in(metered.parser))
        client.answer(reply.status_code, self._allowed_headers(reply), self._mask.excerpt(data))

    def _pass_stream(self, reply: httpx2.Response, client: HttpConnection, metered: MeteredRequest) -> None:
        parser, masker = metered.parser, self._mask.stream()
        client.start(reply.status_code, self._allowed_headers(reply))
        for chunk in reply.iter_bytes():
            was_over = parser.is_over
            try:
                parser.add(chunk)
            except (ValueError, RecursionError) as error:
                raise _ProviderError(ModelFault.MALFORMED_REPLY, error) from error
            if parser.is_over and not was_over:  # before the agent can see the end, and ask again
                self._record_result(metered, _find_error_in(parser))
            client.write(masker.add(chunk))
        if not parser.is_over:
            parser.add(b"\n\n")  # some servers do not end their last event
            if not parser.is_whole:
                raise _ProviderError(ModelFault.BROKE_OFF, "")
            self._record_result(metered, _find_error_in(parser))
        client.write(masker.end())
        client.end()

    def _record_result(self, metered: MeteredRequest, failed: _ProviderError | None) -> AttemptEnded | None:
        """Record how a request ended, and count its usage. Returns its error, if it failed."""
        endpoint = replace(self._endpoint, model=metered.model)
        ended = describe_fault(failed.fault, endpoint, str(failed), failed.status) if failed else None
        if self._is_for_own_model(metered):
            self.failure = ended
            self.outage = ended if ended and ended.reason is Reason.UNAVAILABLE else None
        elif ended and metered.is_paid:
            self._budget_guard.notes.add(f"A request to the helper model {metered.model} failed. {ended}")
        self._budget_guard.count_usage(metered)
        return ended

    def _is_for_own_model(self, metered: MeteredRequest) -> bool:
        """Whether a request asks the task's own model to write. Agents do without helpers and token counts."""
        return metered.is_paid and metered.model == self._endpoint.model

    def _allowed_headers(self, reply: httpx2.Response) -> Iterator[tuple[str, str]]:
        for name, value in reply.headers.items():
            if name.startswith(_HEADERS) and value.isascii() and value.isprintable():
                yield name, self._mask(value)


def _was_dropped_unread(request: CheckedRequest, metered: MeteredRequest) -> bool:
    """Whether a request that got no reply at all is taken never to have reached a model.

    A provider begins a stream as it takes the request on, so a streamed request with no reply was not taken on.
    """
    return metered.sent_at is None or request.is_streamed or time.monotonic() - metered.sent_at < _UNREAD_SECONDS


def _read_whole(reply: httpx2.Response) -> bytes:
    if (data := read_at_most(limits.REPLY_BYTES, reply.iter_bytes())) is None:
        raise _ProviderError(ModelFault.MALFORMED_REPLY, f"it is longer than {limits.REPLY_BYTES // MIB} MiB")
    return data


def _find_error_in(parser: UsageParser) -> _ProviderError | None:
    if not (event := parser.error):
        return None
    return _ProviderError(classify_error(None, json.dumps(event.get("error") or event)), extract_error_message(event))


# Providers disagree on the status for these, and an error within a stream has none.
_FAULT_PATTERNS = {
    ModelFault.QUOTA: (
        "insufficient_quota|billing_hard_limit|billing_error|credit.balance|(spend|usage)_limit_(exceeded|reached)"
        "|enable billing|quotaId[^,]*PerDay"
    ),
    ModelFault.TOO_LONG: TOO_LONG_WORDS,
    ModelFault.KEY: "API_KEY_INVALID|invalid_api_key",
    ModelFault.NO_SUCH_MODEL: "model_not_found",
}
_STREAM_FAULT_PATTERNS = {
    ModelFault.RATE: "rate_limit|too_many_requests|RESOURCE_EXHAUSTED",
    ModelFault.REJECTED: "invalid_request|invalid_prompt|INVALID_ARGUMENT",
}
_STATUSES = {
    401: ModelFault.KEY,
    402: ModelFault.QUOTA,
    403: ModelFault.KEY,
    404: ModelFault.NO_SUCH_MODEL,
    408: ModelFault.BROKE_OFF,
    413: ModelFault.TOO_LONG,
    429: ModelFault.RATE,
}


def classify_error(status: int | None, body: str) -> ModelFault:
    """Tell the kind of a provider's error from its status and body. `status` is None for an error within a stream."""
    for fault, pattern in (_FAULT_PATTERNS if status else _FAULT_PATTERNS | _STREAM_FAULT_PATTERNS).items():
        if re.search(pattern, body[:10_000]):
            return fault
    if status is None or status >= 500:
        return ModelFault.OUT_OF_ORDER
    return _STATUSES.get(status, ModelFault.REJECTED)
