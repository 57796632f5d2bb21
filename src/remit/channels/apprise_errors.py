"""Finds out why an Apprise plugin failed, by watching the libraries below it. A plugin itself only returns False."""

import re
import smtplib
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from requests import Response, Session

from remit.channels.certificates import certificate_failure
from remit.channels.patching import wrap_method
from remit.channels.port import Rejected, TryLater
from remit.channels.reasons import ANSWER_BYTES, read_reason
from remit.channels.responses import connection_failure, http_failure, smtp_failure

_NOT_OK = re.compile(rb'"ok"\s*:\s*false')  # Slack's API refuses with HTTP 200


class Throttled(Exception):
    """Stops a plugin that would sleep and try again by itself."""


@contextmanager
def capture_failures() -> Iterator[list[TryLater | Rejected]]:
    """Collect the HTTP, SMTP and TLS failures that occur inside the block.

    This changes those libraries for the whole process, so use it only in the child process that runs Apprise.
    """
    failures: list[TryLater | Rejected] = []

    def send(original: Any, session: Session, request: Any, **options: Any) -> Response:
        try:
            response: Response = original(session, request, **options)
        except OSError as error:
            failures.extend(filter(None, [connection_failure(error)]))
            raise
        answer = response.content[:ANSWER_BYTES]
        if response.status_code >= 300:
            failures.append(http_failure(response.status_code, response.headers.get("retry-after"), answer))
        elif _NOT_OK.search(answer):
            failures.append(TryLater("it did not take the message.", reason=read_reason(answer)))
        if response.status_code == 429:
            raise Throttled
        return response

    def getreply(original: Any, connection: smtplib.SMTP) -> tuple[int, bytes]:
        code, text = original(connection)
        if code >= 400:
            failures.append(smtp_failure(code, text))
        return code, text

    def do_handshake(original: Any, *arguments: Any, **options: Any) -> None:
        try:
            original(*arguments, **options)
        except ssl.SSLCertVerificationError as error:
            failures.append(certificate_failure(error))
            raise

    with (
        wrap_method(Session, "send", send),
        wrap_method(smtplib.SMTP, "getreply", getreply),
        wrap_method(ssl.SSLSocket, "do_handshake", do_handshake),
        wrap_method(ssl.SSLObject, "do_handshake", do_handshake),
    ):
        yield failures
