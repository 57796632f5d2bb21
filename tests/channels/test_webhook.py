import hmac
import logging
import socket
from base64 import b64decode, b64encode
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme
from standardwebhooks import Webhook

from remit.channels.port import Rejected, Sent, TryLater
from remit.channels.send import ping
from tests.channels.sending import KEY, message, send_to
from tests.support.receivers import Hook


def test_the_payload_is_signed(hook):
    assert send_to(message("é 🙂\r\n\ud800", task="backup", id="other"), webhook=hook.url) == Sent()
    [request] = hook.requests
    assert Webhook(KEY).verify(request.body, request.headers) == {
        "type": "remit.failure",
        "timestamp": "2026-03-01T09:00:00Z",
        "data": {"id": "dlv_1", "title": "backup failed", "body": "é 🙂\r\n\ufffd", "task": "backup"},
    }
    signed = f"dlv_1.{request.headers['webhook-timestamp']}.".encode() + request.body
    digest = hmac.digest(b64decode(KEY.removeprefix("whsec_")), signed, "sha256")
    assert request.headers["webhook-signature"] == "v1," + b64encode(digest).decode()


@pytest.mark.parametrize(("secret", "key"), [("any text é\n", "any text é".encode()), ("whsec_YWJjZA", b"abcd")])
def test_an_owners_secret_signs_instead(hook, secret, key):
    assert send_to(webhook="${HOOK}", secret="KEY", secrets={"KEY": secret, "HOOK": hook.url}) == Sent()
    assert Webhook(key).verify(hook.requests[0].body, hook.requests[0].headers)


def test_a_retry_has_the_same_id_and_body(hook):
    hook.statuses = [502, 204]
    assert send_to(webhook=hook.url) == TryLater("webhook at 127.0.0.1: it answered HTTP 502.")
    assert send_to(webhook=hook.url) == Sent()
    first, second = hook.requests
    assert (first.headers["webhook-id"], first.body) == (second.headers["webhook-id"], second.body)


@pytest.mark.parametrize(
    ("status", "kind"), [(307, Rejected), (400, Rejected), (410, Rejected), (404, TryLater), (408, TryLater)]
)
def test_statuses(hook, status, kind, caplog):
    caplog.set_level(logging.DEBUG)
    hook.statuses = [(status, {"Location": hook.url})]
    result = send_to(webhook=hook.url + "/t0ken")
    assert isinstance(result, kind) and len(hook.requests) == 1
    assert "t0ken" not in result.why + caplog.text


@pytest.mark.parametrize(
    ("header", "after"),
    [("7", 7), ("1e99", 3600), ("Fri, 01 Jan 2100 00:00:00 GMT", 3600), ("soon", None), ("nan", None), ("-1", None)],
)
def test_retry_after(hook, header, after):
    hook.statuses = [(429, {"Retry-After": header})]
    assert send_to(webhook=hook.url).after == after


@pytest.mark.parametrize("answer", [Hook.HANG, Hook.TRICKLE])
def test_the_deadline_covers_the_whole_answer(hook, monkeypatch, answer):
    monkeypatch.setattr("remit.channels.send.WEBHOOK_SECONDS", 1)
    hook.statuses = [answer]
    assert send_to(webhook=hook.url) == TryLater("webhook at 127.0.0.1: it did not answer within 1 s.")
    assert answer == Hook.HANG or hook.hung_up.wait(30)


def test_an_endless_body_is_not_read(hook):
    hook.statuses = [Hook.FLOOD]
    assert send_to(webhook=hook.url) == Sent()
    assert hook.hung_up.wait(30)


def test_a_closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        result = send_to(webhook=f"http://127.0.0.1:{held.getsockname()[1]}/t0ken")
    assert result == TryLater("webhook at 127.0.0.1: it refused the connection.")


def test_certificates_are_checked(tmp_path, monkeypatch):
    authority = trustme.CA()
    with Hook(certificate=authority.issue_cert("127.0.0.1")) as hook:
        assert "certificate is not trusted" in send_to(webhook=hook.url).why
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert send_to(webhook=hook.url) == Sent()


def test_nothing_goes_out_without_its_secrets(hook):
    assert "remit secret set KEY" in send_to(webhook=hook.url, secret="KEY").why
    result = send_to(webhook="${HOOK}", secrets={"HOOK": "t0ken"})
    assert isinstance(result, Rejected) and "t0ken" not in result.why
    assert hook.requests == []


def test_several_threads_at_once(hook):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda body: send_to(message(body), webhook=hook.url), "abcd"))
    assert results == [Sent()] * 4
    assert sorted(each.json["data"]["body"] for each in hook.requests) == list("abcd")


def test_ping(hook):
    hook.statuses = [200, 503]
    assert ping(hook.url) is None
    assert ping(hook.url) == "it answered HTTP 503."
    assert "http://" in ping("t0ken")
    assert [each.method for each in hook.requests] == ["GET", "GET"]
