"""The HTTP client of the OpenClaw gateway."""

import json
import socket
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import httpx2
from pydantic import ValidationError

from remit.engines.model_errors import extract_error_message
from remit.engines.openclaw import errors
from remit.engines.openclaw.replies import StreamEvent, TurnReply
from remit.http_client import RequestCanceller
from remit.model.limits import KIB
from remit.model.request import Endpoint

CONNECT_SECONDS = 10.0
EVENT_BYTES = 4096 * KIB
_ERROR_BYTES = 16 * KIB
_DEAD_END_SECONDS = 2.0


class OpenClawClient:
    """Makes one request to the OpenClaw gateway, on a connection of its own that another thread can hang up.

    A request that fails raises `OpenClawError`.
    """

    def __init__(self, gateway: Endpoint, mask: Callable[[str], str] = str) -> None:
        self._gateway = gateway
        self._mask = mask
        self._canceller = RequestCanceller()
        self.was_sent = False

    def turn(self, conversation: str, body: Mapping[str, Any], on_text: Callable[[str], None]) -> TurnReply:
        """Run one turn of a conversation, giving each piece of its text to `on_text`, and return its reply."""
        # The model is for this request alone: the gateway keeps it neither as a default nor for the conversation.
        model = {"x-openclaw-model": self._gateway.model} if self._gateway.model else {}
        headers = {"x-openclaw-session-key": conversation, **model}
        with self._post(headers, {"model": "openclaw", "stream": True, **body}, None) as response:
            if response.status_code != 200 or "text/event-stream" not in response.headers.get("content-type", ""):
                raise self._status_error(response)
            for server_event in httpx2.EventSource(response, EVENT_BYTES):
                try:
                    event = StreamEvent.model_validate_json(server_event.data)
                except ValidationError:
                    continue
                if event.type == "response.output_text.delta":
                    on_text(event.delta)
                elif event.is_last and event.response:
                    return event.response
        raise errors.lost_error(self._gateway, "its reply has no end")

    def check_access(self, seconds: float) -> None:
        """Check that the endpoint is on and the token is good, by an empty request, which starts no turn.

        The gateway calls that request invalid only if both hold.
        """
        with self._post({}, {}, seconds) as response:
            if response.status_code != 400:
                raise self._status_error(response)

    def hang_up(self) -> None:
        """Have the gateway abort the turn, by closing only our half of the connection, to hear it close its own."""
        self._canceller.cut(socket.SHUT_WR)

    def cut(self) -> None:
        """Close both halves of the connection."""
        self._canceller.cut()

    @contextmanager
    def _post(
        self, headers: Mapping[str, str], body: Mapping[str, Any], seconds: float | None
    ) -> Iterator[httpx2.Response]:
        token, url = self._gateway.key or "", f"{self._gateway.url}/v1/responses"
        if not (token and token.isascii() and token.isprintable()):
            raise errors.unusable_token_error(self._gateway)
        headers = {"authorization": f"Bearer {token}", "content-type": "application/json", **headers}
        timeout = httpx2.Timeout(seconds, connect=seconds or CONNECT_SECONDS)
        extensions = self._canceller.extensions(self._note_sent)
        has_answered = False
        try:
            # Certificates are slow to load, and a context that has none trusts nobody.
            trust = httpx2.create_ssl_context() if url.startswith("https") else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            # With no proxy from the environment, which would see the token and hide a hang-up.
            with (
                httpx2.Client(headers={"user-agent": "Remit"}, verify=trust, trust_env=False, timeout=timeout) as http,
                http.stream("POST", url, headers=headers, content=json.dumps(body), extensions=extensions) as response,
            ):
                has_answered = True
                yield response
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            may_have_begun = (
                self.was_sent and body and (has_answered or self._canceller.is_cut or not _is_dead_end(url))
            )
            fault = errors.lost_error if may_have_begun else errors.unreachable_error
            raise fault(self._gateway, self._mask(str(error))) from error

    def _note_sent(self) -> None:
        self.was_sent = True

    def _status_error(self, response: httpx2.Response) -> errors.OpenClawError:
        try:
            message = extract_error_message(json.loads(next(response.iter_bytes(_ERROR_BYTES), b"")))
        except (ValueError, RecursionError, httpx2.HTTPError):
            message = ""
        return errors.http_status_error(self._gateway, response.status_code, self._mask(message))


def _is_dead_end(url: str) -> bool:
    """Whether the address hangs up on a silent caller, as a tunnel or a published port with no gateway does.

    A gateway waits for a request, and answers one before it begins the turn.
    """
    address = httpx2.URL(url)
    port = address.port or (443 if address.scheme == "https" else 80)
    try:
        with socket.create_connection((address.host, port), _DEAD_END_SECONDS) as connection:
            return not connection.recv(1)
    except OSError as error:
        return isinstance(error, ConnectionResetError)
