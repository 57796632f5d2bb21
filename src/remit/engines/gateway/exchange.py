"""One try at one of the gateway's requests: sends it to a provider, and passes a good reply back to the agent."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import httpx2

from remit.engines.gateway import limits
from remit.engines.gateway.apis import build_error_body
from remit.engines.gateway.budget import MeteredRequest
from remit.engines.gateway.checks import CheckedRequest
from remit.engines.gateway.faults import classify_error, find_retry_delay
from remit.engines.gateway.http_connection import HttpConnection
from remit.engines.gateway.sanitize import encode_body
from remit.engines.gateway.upstream import ProviderConnection
from remit.engines.model_errors import (
    UNREAD_SECONDS,
    ModelFault,
    ProviderFailure,
    describe_fault,
    extract_error_message,
)
from remit.http_client import read_at_most
from remit.model.limits import MIB
from remit.model.request import Endpoint
from remit.model.secrets.masking import Mask

_HEADERS = ("content-type", "request-id", "x-request-id", "retry-after", "x-should-retry", "anthropic-ratelimit-")


@dataclass(frozen=True)
class HeldFailure:
    """A failure of which the agent has seen nothing, with the response that it gets if no other try follows."""

    error: ProviderFailure
    status: int
    headers: list[tuple[str, str]]
    body: bytes

    @classmethod
    def in_own_words(cls, error: ProviderFailure, api: str) -> "HeldFailure":
        body = encode_body(build_error_body(api, 502, str(error)))
        return cls(error, 502, [("content-type", "application/json")], body)

    def send(self, client: HttpConnection) -> None:
        client.answer(self.status, self.headers, self.body)


class ProviderExchange:
    """Sends a request once, and masks the key in what comes back.

    `on_result` is told how it ended before the agent can see that, and ask again. It is told nothing of a request that
    the gateway itself cut off.
    """

    def __init__(
        self,
        request: CheckedRequest,
        metered: MeteredRequest,
        client: HttpConnection,
        mask: Mask,
        on_result: Callable[[ProviderFailure | None], None],
    ) -> None:
        self._request = request
        self._metered = metered
        self._endpoint: Endpoint = metered.endpoint
        self._client = client
        self._mask = mask
        self._on_result = on_result
        self.has_started = False
        """Whether the agent has been sent the start of a stream."""

    def run(self, connection: ProviderConnection, on_sending: Callable[[], None]) -> HeldFailure | None:
        """Return the failure if the request can be tried again, as the agent has had no part of a response."""
        request, has_answered = self._request, False
        try:
            path, content = request.route.path, encode_body(request.body)
            with connection.post(path, request.query, request.headers, content, on_sending) as reply:
                has_answered = True
                if not reply.is_success:
                    return self._hold_error(reply)
                if "text/event-stream" in reply.headers.get("content-type", "").lower():
                    return self._pass_stream(reply)
                return self._pass_whole(reply)
        except httpx2.RequestError as error:
            if not (has_answered or connection.is_cut) and self._was_dropped_unread():
                self._metered.sent_at = None  # or the retries would use up the budget during an outage
            fault = ModelFault.BROKE_OFF if has_answered or self._metered.sent_at else ModelFault.UNREACHABLE
            failure = self._describe(fault, error)
        except ProviderFailure as error:
            failure = error
        if connection.is_cut:  # not the provider's doing
            return None
        if self._metered.parser.is_over and self.has_started:  # nothing was lost
            self._client.end()
            return None
        self._on_result(failure)
        # A stream that has started just closes, as the provider's did.
        return None if self.has_started else HeldFailure.in_own_words(failure, self._endpoint.api)

    def _hold_error(self, reply: httpx2.Response) -> HeldFailure:
        self._metered.sent_at = None
        data, status = self._read_whole(reply), reply.status_code
        body: object = (text := data.decode(errors="replace"))
        with suppress(ValueError, RecursionError):
            body = json.loads(text)
        if status < 400:
            raise self._describe(ModelFault.REJECTED, "it redirects, and the key is sent to no other address", status)
        failure = self._describe(classify_error(status, text), extract_error_message(body), status)
        failure.retry_after = find_retry_delay(reply.headers, text)
        failure.may_retry = reply.headers.get("x-should-retry", "").lower() != "false"
        self._on_result(failure)
        return self._hold(failure, reply, data)

    def _pass_whole(self, reply: httpx2.Response) -> HeldFailure | None:
        data = self._read_whole(reply)
        try:
            self._metered.parser.add_whole(data)
        except (ValueError, RecursionError) as error:
            if data.lstrip()[:1] in (b"", b"{"):
                raise self._describe(ModelFault.BROKE_OFF, error) from error
            self._metered.sent_at = None  # no model wrote this, and the agent does not get it
            raise self._describe(ModelFault.MALFORMED_REPLY, "it is not JSON") from error
        if failure := self._report_end():
            return self._hold(failure, reply, data)
        self._client.answer(reply.status_code, self._allowed_headers(reply), self._mask.excerpt(data))
        return None

    def _pass_stream(self, reply: httpx2.Response) -> HeldFailure | None:
        parser, masker = self._metered.parser, self._mask.stream()
        for chunk in reply.iter_bytes():
            was_over = parser.is_over
            try:
                parser.add(chunk)
            except (ValueError, RecursionError) as error:
                raise self._describe(ModelFault.MALFORMED_REPLY, error) from error
            if parser.is_over and not was_over and (failure := self._report_end()) and not self.has_started:
                return self._hold(failure, reply, chunk)
            if not self.has_started:
                self.has_started = True
                self._client.start(reply.status_code, self._allowed_headers(reply))
            self._client.write(masker.add(chunk))
        if not parser.is_over:
            parser.add(b"\n\n")  # some servers do not end their last event
            if not parser.is_whole:
                raise self._describe(ModelFault.BROKE_OFF, "")
            self._report_end()
        self._client.write(masker.end())
        self._client.end()
        return None

    def _report_end(self) -> ProviderFailure | None:
        """Report a reply that has come whole, and return the error in it, if it has one."""
        failure = None
        if event := self._metered.parser.error:
            text = json.dumps(event.get("error") or event)
            failure = self._describe(classify_error(None, text), extract_error_message(event))
            failure.retry_after = find_retry_delay({}, text)
        self._on_result(failure)
        return failure

    def _hold(self, failure: ProviderFailure, reply: httpx2.Response, data: bytes) -> HeldFailure:
        """Keep the provider's own words, by which agents tell what to do about a failure."""
        return HeldFailure(failure, reply.status_code, list(self._allowed_headers(reply)), self._mask.excerpt(data))

    def _describe(self, fault: ModelFault, message: object, status: int | None = None) -> ProviderFailure:
        return describe_fault(fault, self._endpoint, str(message), status)

    def _was_dropped_unread(self) -> bool:
        """Whether a request that got no reply at all is taken never to have reached a model.

        A provider begins a stream as it takes the request on, so a streamed request with no reply was not taken on.
        """
        sent_at = self._metered.sent_at
        return sent_at is None or self._request.is_streamed or time.monotonic() - sent_at < UNREAD_SECONDS

    def _read_whole(self, reply: httpx2.Response) -> bytes:
        if (data := read_at_most(limits.REPLY_BYTES, reply.iter_bytes())) is None:
            raise self._describe(ModelFault.MALFORMED_REPLY, f"it is longer than {limits.REPLY_BYTES // MIB} MiB")
        return data

    def _allowed_headers(self, reply: httpx2.Response) -> Iterator[tuple[str, str]]:
        for name, value in reply.headers.items():
            if name.startswith(_HEADERS) and value.isascii() and value.isprintable():
                yield name, self._mask(value)
