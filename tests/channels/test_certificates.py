"""Every kind of channel trusts the same authorities, and says so when a certificate is at fault."""

import subprocess
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest
import trustme

from remit.channels.apprise_send import send_parts
from remit.channels.port import Sent
from tests.channels.sending import message, send_to
from tests.support.receivers import Hook, Mailbox

KINDS = ("webhook", "apprise", "starttls", "ssl")


@pytest.fixture
def authority(tmp_path):
    (made := trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
    return made


@pytest.fixture
def destination():
    """Gives a function that sends to it, and the list of what has arrived."""

    def start(kind, certificate):
        if kind in ("starttls", "ssl"):
            mailbox = stack.enter_context(Mailbox(certificate=certificate, mode=kind))
            return lambda: send_parts(mailbox.url, message(), 0, lambda _: None), mailbox.messages
        hook = stack.enter_context(Hook(certificate=certificate))
        if kind == "webhook":
            return lambda: send_to(webhook=hook.url), hook.requests
        return lambda: send_parts(hook.url.replace("https", "jsons"), message(), 0, lambda _: None), hook.requests

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize("kind", KINDS)
def test_an_authority_is_trusted_by_either_variable(kind, destination, authority, tmp_path, monkeypatch):
    send, arrived = destination(kind, authority.issue_cert("127.0.0.1"))
    assert "certificate is not trusted. To trust its authority, set SSL_CERT_FILE" in send().why
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "typo.pem"))
    assert "typo.pem, from which no certificate can be read" in send().why
    assert not arrived

    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert send() == Sent()

    subprocess.run(["openssl", "rehash", tmp_path], check=True)
    trustme.CA().cert_pem.write_to_path(tmp_path / "other")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "other"))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    assert (send(), len(arrived)) == (Sent(), 2)


@pytest.mark.parametrize("kind", KINDS[:3])
def test_a_trusted_authority_does_not_excuse_a_bad_certificate(kind, destination, authority, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    for certificate, words in (
        (authority.issue_cert("other.example"), "certificate is for another host"),
        (authority.issue_cert("127.0.0.1", not_after=datetime(2020, 1, 1, tzinfo=UTC)), "certificate has expired"),
    ):
        send, arrived = destination(kind, certificate)
        assert words in send().why
        assert not arrived


def test_the_variable_reaches_the_process_that_runs_apprise(authority, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with Hook(certificate=authority.issue_cert("127.0.0.1")) as hook:
        assert send_to(url=hook.url.replace("https", "jsons")) == Sent()
    assert hook.requests[0].json["title"] == "backup failed"
