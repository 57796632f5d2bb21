"""Takes a request that has been checked to the provider, and its reply back."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import httpx2

from remit.engines.gateway import limits
from remit.engines.gateway.apis import error_body
from remit.engines.gateway.budget import Entry, Ledger
from remit.engines.gateway.checks import Outgoing
from remit.engines.gateway.http_connection import HttpConnection
from remit.engines.gateway.sanitize import encode, limit_reply
from remit.engines.gateway.upstream import Line, Upstream
from remit.engines.gateway.usage_parser import UsageParser
from remit.engines.model_errors import Fault, failure, never_connected, words_in
from remit.http_client import at_most
from remit.model.limits import MIB
from remit.model.outcome import AttemptEnded, Reason
from remit.model.request import Endpoint
from remit.model.secrets.masking import Mask

_HEADERS = ("content-type", "request-id", "x-request-id", "retry-after", "x-should-retry", "anthropic-ratelimit-")
_UNREAD_SECONDS = 10
"""A connection that is dropped sooner, with no word of a reply, is taken not to have reached a model."""


class _Failed(Exception):
    def __init__(self, fault: Fault, said: object, status: int | None = None) -> None:
        super().__init__(str(said))
        self.fault = fault
        self.status = status


class Relay:
    def __init__(self, endpoint: Endpoint, ledger: Ledger) -> None:
        self._endpoint = endpoint
        self._ledger = ledger
        self._mask = Mask(endpoint.hidden)
        self._upstream = Upstream(endpoint)
        self._has_sent = False
        self.failure: AttemptEnded | None = None
        """Why the last request to the task's own model failed."""
        self.outage: AttemptEnded | None = None
        """Set while the task's own model is unavailable, and no request is with it."""

    def carry(self, request: Outgoing, client: HttpConnection) -> None:
        lines: list[Line] = []

        def drop_if_abandoned() -> None:
            # A provider stops writing when a stream is dropped. Any other reply is paid for, so it is worth its usage.
            if lines and request.streams and not client.is_there():
                lines[0].cut()

        entry = Entry(
            request.model, request.route.is_paid, request.size, UsageParser(self._endpoint.api), drop_if_abandoned
        )
        self._ledger.admit(entry, client.is_there, partial(limit_reply, request.body))
        try:
            with self._upstream.line() as line:
                lines.append(line)
                try:
                    self._exchange(request, client, entry, line)
                finally:
                    self._ledger.settle(entry)  # before the line is free for another request
        finally:
            self._ledger.settle(entry)

    def close(self) -> None:
        self._upstream.close()

    def _exchange(self, request: Outgoing, client: HttpConnection, entry: Entry, line: Line) -> None:
        def sending() -> None:
            self._ledger.sending(entry)
            if self._is_own(entry):
                self._has_sent, self.outage = True, None

        if self._is_own(entry) and not self._has_sent:
            self.outage = self.outage or never_connected(self._endpoint)
        has_answered = has_started = False
        try:
            with line.post(request.route.path, request.query, request.headers, encode(request.body), sending) as reply:
                has_answered = True
                if not reply.is_success:
                    self._pass_error(reply, client, entry)
                elif "text/event-stream" in reply.headers.get("content-type", "").lower():
                    has_started = True
                    self._pass_stream(reply, client, entry)
                else:
                    self._pass_whole(reply, client, entry)
            return
        except httpx2.RequestError as error:
            if not (has_answered or line.is_cut) and _was_dropped_unread(request, entry):
                entry.sent_at = None  # or an agent's retries would use up the budget during an outage
            failed = _Failed(Fault.BROKE_OFF if has_answered or entry.sent_at else Fault.UNREACHABLE, error)
        except _Failed as error:
            failed = error
        if line.is_cut:  # not the provider's doing
            return
        if entry.reading.is_over and has_started:  # nothing was lost
            client.end()
            return
        ended = self._conclude(entry, failed)
        if not has_started:  # else the connection just closes, as the provider's did
            body = error_body(self._endpoint.api, 502, str(ended))
            client.answer(502, [("content-type", "application/json")], encode(body))

    def _pass_error(self, reply: httpx2.Response, client: HttpConnection, entry: Entry) -> None:
        entry.sent_at = None
        data = _whole(reply)
        body: object = (text := data.decode(errors="replace"))
        with suppress(ValueError, RecursionError):
            body = json.loads(text)
        if reply.status_code < 400:
            raise _Failed(Fault.REJECTED, "it redirects, and the key is sent to no other address", reply.status_code)
        self._conclude(entry, _Failed(fault_of(reply.status_code, text), words_in(body), reply.status_code))
        # In the provider's own words, by which agents tell what to do about it.
        client.answer(reply.status_code, self._headers(reply), self._mask.excerpt(data))

    def _pass_whole(self, reply: httpx2.Response, client: HttpConnection, entry: Entry) -> None:
        data = _whole(reply)
        try:
            entry.reading.add_whole(data)
        except (ValueError, RecursionError) as error:
            if data.lstrip()[:1] in (b"", b"{"):
                raise _Failed(Fault.BROKE_OFF, error) from error
            entry.sent_at = None  # no model wrote this, and the agent does not get it
            raise _Failed(Fault.MISFIT, "it is not JSON") from error
        self._conclude(entry, _error_in(entry.reading))
        client.answer(reply.status_code, self._headers(reply), self._mask.excerpt(data))

    def _pass_stream(self, reply: httpx2.Response, client: HttpConnection, entry: Entry) -> None:
        reading, masked = entry.reading, self._mask.stream()
        client.start(reply.status_code, self._headers(reply))
        for chunk in reply.iter_bytes():
            was_over = reading.is_over
            try:
                reading.add(chunk)
            except (ValueError, RecursionError) as error:
                raise _Failed(Fault.MISFIT, error) from error
            if reading.is_over and not was_over:  # before the agent can see the end, and ask again
                self._conclude(entry, _error_in(reading))
            client.write(masked.add(chunk))
        if not reading.is_over:
            reading.add(b"\n\n")  # some servers do not end their last event
            if not reading.is_whole:
                raise _Failed(Fault.BROKE_OFF, "")
            self._conclude(entry, _error_in(reading))
        client.write(masked.end())
        client.end()

    def _conclude(self, entry: Entry, failed: _Failed | None) -> AttemptEnded | None:
        endpoint = replace(self._endpoint, model=entry.model)
        ended = failure(failed.fault, endpoint, str(failed), failed.status) if failed else None
        if self._is_own(entry):
            self.failure = ended
            self.outage = ended if ended and ended.reason is Reason.UNAVAILABLE else None
        elif ended and entry.is_paid:
            self._ledger.notes.add(f"A request to the helper model {entry.model} failed. {ended}")
        self._ledger.settle(entry)
        return ended

    def _is_own(self, entry: Entry) -> bool:
        """Whether it asks the task's own model to write. Agents do without their helpers, and without token counts."""
        return entry.is_paid and entry.model == self._endpoint.model

    def _headers(self, reply: httpx2.Response) -> Iterator[tuple[str, str]]:
        for name, value in reply.headers.items():
            if name.startswith(_HEADERS) and value.isascii() and value.isprintable():
                yield name, self._mask(value)


def _was_dropped_unread(request: Outgoing, entry: Entry) -> bool:
    """For a request with no reply at all. A provider begins a stream as it takes the request on."""
    return entry.sent_at is None or request.streams or time.monotonic() - entry.sent_at < _UNREAD_SECONDS


def _whole(reply: httpx2.Response) -> bytes:
    if (data := at_most(limits.REPLY_BYTES, reply.iter_bytes())) is None:
        raise _Failed(Fault.MISFIT, f"it is longer than {limits.REPLY_BYTES // MIB} MiB")
    return data


def _error_in(reading: UsageParser) -> _Failed | None:
    if not (event := reading.error):
        return None
    return _Failed(fault_of(None, json.dumps(event.get("error") or event)), words_in(event))


# Providers disagree on the status for these, and an error within a stream has none.
_WORDS = {
    Fault.QUOTA: (
        "insufficient_quota|billing_hard_limit|billing_error|credit.balance|(spend|usage)_limit_(exceeded|reached)"
        "|enable billing|quotaId[^,]*PerDay"
    ),
    Fault.TOO_LONG: "context_length_exceeded|max(imum)? context length|prompt is too long|number of tokens allowed",
    Fault.KEY: "API_KEY_INVALID|invalid_api_key",
    Fault.NO_SUCH_MODEL: "model_not_found",
}
_WORDS_IN_A_STREAM = {
    Fault.RATE: "rate_limit|too_many_requests|RESOURCE_EXHAUSTED",
    Fault.REJECTED: "invalid_request|invalid_prompt|INVALID_ARGUMENT",
}
_STATUSES = {
    401: Fault.KEY,
    402: Fault.QUOTA,
    403: Fault.KEY,
    404: Fault.NO_SUCH_MODEL,
    408: Fault.BROKE_OFF,
    429: Fault.RATE,
}


def fault_of(status: int | None, body: str) -> Fault:
    """`status` is None for an error within a stream."""
    for fault, words in (_WORDS if status else _WORDS | _WORDS_IN_A_STREAM).items():
        if re.search(words, body[:10_000]):
            return fault
    if status is None or status >= 500:
        return Fault.OUT_OF_ORDER
    return _STATUSES.get(status, Fault.REJECTED)
