"""An Apprise plugin says only whether it succeeded. Why it failed is overheard in the libraries below it."""

import smtplib
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from requests import Response, Session

from remit.channels.certificates import untrusted
from remit.channels.port import Rejected, TryLater
from remit.channels.responses import http_failure, smtp_failure


class Throttled(Exception):
    """Stops a plugin that would sleep and try again by itself."""


@contextmanager
def overheard_failures() -> Iterator[list[TryLater | Rejected]]:
    """This changes those libraries for the whole process, so it is for the courier's alone."""
    failures: list[TryLater | Rejected] = []
    http_send, smtp_reply = Session.send, smtplib.SMTP.getreply

    def send(session: Session, request: Any, **options: Any) -> Response:
        response = http_send(session, request, **options)
        if response.status_code >= 300:
            failures.append(http_failure(response.status_code, response.headers.get("retry-after")))
        if response.status_code == 429:
            raise Throttled
        return response

    def getreply(connection: smtplib.SMTP) -> tuple[int, bytes]:
        code, words = smtp_reply(connection)
        if code >= 400:
            failures.append(smtp_failure(code))
        return code, words

    def overheard(handshake: Any) -> Any:
        def do_handshake(*arguments: Any, **options: Any) -> None:
            try:
                handshake(*arguments, **options)
            except ssl.SSLCertVerificationError as error:
                failures.append(untrusted(error))
                raise

        return do_handshake

    with (
        patch.object(Session, "send", send),
        patch.object(smtplib.SMTP, "getreply", getreply),
        patch.object(ssl.SSLSocket, "do_handshake", overheard(ssl.SSLSocket.do_handshake)),
        patch.object(ssl.SSLObject, "do_handshake", overheard(ssl.SSLObject.do_handshake)),
    ):
        yield failures
