"""Sets up which TLS certificates channels trust, and explains why one was not trusted."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from remit.channels.patching import wrap_method
from remit.channels.port import TryLater

_OUT_OF_DATE = (9, 10)
_FOR_ANOTHER_HOST = (62, 64)
"""OpenSSL's verification codes. Its messages are not quoted, as they may repeat the address."""


def certificate_failure(error: ssl.SSLCertVerificationError) -> TryLater:
    if error.verify_code in _OUT_OF_DATE:
        return TryLater("its TLS certificate has expired, or is not valid yet.")
    if error.verify_code in _FOR_ANOTHER_HOST:
        return TryLater("its TLS certificate is for another host name.")
    fix = _check_certificate_file() or "To trust its authority, set SSL_CERT_FILE or SSL_CERT_DIR where Remit runs."
    return TryLater(f"its TLS certificate is not trusted. {fix}")


def make_client_context() -> ssl.SSLContext | None:
    """Make a TLS context from SSL_CERT_FILE and SSL_CERT_DIR, or return None if neither is set.

    Left to itself, httpx would read only one of the two.
    """
    return ssl.create_default_context() if os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR") else None


@contextmanager
def trust_system_authorities() -> Iterator[None]:
    """Adds the system's authorities, or those of `SSL_CERT_FILE` and `SSL_CERT_DIR`, to every TLS connection.

    Apprise's plugins each make their own context, mostly from certifi alone. This changes `ssl` for the whole process,
    so use it only in the child process that runs Apprise.
    """

    def wrap(original: Any, context: ssl.SSLContext, *arguments: Any, **options: Any) -> Any:
        context.set_default_verify_paths()
        return original(context, *arguments, **options)

    with wrap_method(ssl.SSLContext, "wrap_socket", wrap), wrap_method(ssl.SSLContext, "wrap_bio", wrap):
        yield


def _check_certificate_file() -> str | None:
    """Explain that SSL_CERT_FILE is unusable, if it is. OpenSSL ignores such a file silently."""
    try:
        if path := os.environ.get("SSL_CERT_FILE"):
            ssl.create_default_context(cafile=path)
    except OSError:
        return f"SSL_CERT_FILE names {path}, from which no certificate can be read."
    return None
