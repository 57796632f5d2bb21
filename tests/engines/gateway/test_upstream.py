import select
import socket
import threading
from contextlib import closing, suppress
from http.client import IncompleteRead

import pytest
import trustme

from remit.engines.gateway import limits
from remit.engines.gateway.upstream import ProviderPool
from remit.model.outcome import Reason
from remit.model.request import Endpoint
from tests.engines.gateway.listener import KEY, GatewayListener, both_ways, eventually, every_api
from tests.support.model_server import CutOff, HttpError, ModelServer, Page, Pause, reply


@every_api
@pytest.mark.parametrize(
    ("step", "status", "reason", "words"),
    [
        (HttpError(401, f"Bad:\n{KEY}"), 401, Reason.MODEL, "key in SOME_KEY (HTTP 401): Bad: [secret hidden]."),
        (HttpError(404), 404, Reason.MODEL, "does not know the model small"),
        (HttpError(400), 400, Reason.MODEL, "rejected the request"),
        (HttpError(400, "prompt is too long: 9 tokens"), 400, Reason.CONTEXT_OVERFLOW, "too long for small"),
        (HttpError(429, code="insufficient_quota"), 429, Reason.MODEL, "quota or credit"),
        (Page(), 502, Reason.MODEL, "does not fit"),
        (HttpError(429), 429, Reason.UNAVAILABLE, "limiting the rate"),
        (HttpError(529), 529, Reason.UNAVAILABLE, "overloaded"),
    ],
    ids=["key", "model", "request", "context", "quota", "web-page", "429", "529"],
)
def test_a_failure_is_typed_costs_nothing_and_is_cleared_by_a_success(
    server, open_listener, api, step, status, reason, words
):
    server.play(step, "Better.")
    listener = open_listener(api)
    assert listener.post(stream=True)[0] == status
    assert (listener.gateway.failure.reason, listener.totals) == (reason, [])
    assert words in listener.gateway.failure.detail
    assert (listener.post()[0], listener.gateway.failure) == (200, None)


@every_api
def test_an_error_within_a_stream_is_a_failure(server, open_listener, api):
    server.play(CutOff(reply("Some words before it."), HttpError(429, f"Slow down, {KEY}.")))
    listener = open_listener(api)
    assert "Slow down, [secret hidden]." in listener.post(stream=True)[1]
    assert listener.gateway.failure.detail.endswith("limiting the rate of requests: Slow down, [secret hidden].")
    assert listener.gateway.total.output_tokens > 0


@every_api
@both_ways
def test_the_key_is_in_nothing_that_the_agent_sees(server, open_listener, api, stream):
    headers = (("x-request-id", KEY), ("x-echo", KEY), ("retry-after", "7"))
    server.play(HttpError(401, f"Incorrect key: {KEY}", headers=headers), f"{KEY}{'.' * 200}")
    listener = open_listener(api)
    seen = [listener.post(stream=stream)[1] for _ in range(2)]
    assert all("[secret hidden]" in each and KEY[-12:] not in each for each in seen)
    assert "retry-after: 7" in seen[0]


def test_a_redirect_is_not_followed(server, open_listener):
    with ModelServer("Elsewhere.") as other:
        server.play(HttpError(307, headers=(("location", f"{other.url()}/chat/completions"),)))
        listener = open_listener()
        status, said = listener.post()
    assert (status, other.connections, listener.gateway.failure.reason) == (502, [], Reason.MODEL)
    assert other.url() not in said


def test_a_server_that_is_not_there_is_unavailable_whether_or_not_it_has_answered(open_listener):
    with ModelServer("Hello.") as server:
        answered = open_listener(url=server.url())
        answered.post()
    eventually(lambda: server.connections[0].fileno() < 0)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        never = open_listener(url=f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert [never.post()[0], answered.post()[0]] == [502, 502]
    assert [never.gateway.failure.reason, answered.gateway.failure.reason] == [Reason.UNAVAILABLE] * 2
    assert "could not be reached at 127.0.0.1" in never.gateway.failure.detail
    assert (len(never.totals), len(answered.totals)) == (0, 1)


@pytest.mark.parametrize(("key", "words"), [(f"{KEY}\n{KEY}", "no key has"), (f"sk-ant-oat01-{KEY}", "an API key")])
def test_a_key_that_may_not_be_sent_is_named_and_not_shown(server, open_listener, key, words):
    listener = open_listener("anthropic", key=key)
    status, said = listener.post()
    assert (status, server.requests, listener.gateway.failure.reason) == (400, [], Reason.MODEL)
    assert "SOME_KEY" in said and words in said and KEY not in said


@both_ways
def test_a_reply_without_end_is_given_up(server, open_listener, monkeypatch, stream):
    monkeypatch.setattr(limits, "REPLY_BYTES", 100_000)
    server.play("x" * 4_000_000)
    listener = open_listener()
    with suppress(IncompleteRead):
        assert listener.post(stream=stream)[0] == 502
    assert listener.gateway.total.input_tokens > 0
    assert "does not fit" in listener.gateway.failure.detail


def test_a_silent_model_is_left_alone_until_the_attempt_ends():
    with (
        ModelServer("Hello.") as server,
        closing(ProviderPool(Endpoint("own", "openai-chat", "any", server.url()))) as pool,
        pool.connection() as connection,
        connection.post("/chat/completions", {}, {}, b'{"messages": []}', lambda: None) as reply,
    ):
        assert (reply.status_code, reply.request.extensions["timeout"]["read"]) == (200, None)


def proxy(listener, asked, port, tunnels):
    """Joins each connection to the test's server, whatever is asked."""
    with suppress(OSError):
        while True:
            tunnels.append(threading.Thread(target=tunnel, args=(listener.accept()[0], asked, port), daemon=True))
            tunnels[-1].start()


def tunnel(near, asked, port):
    with suppress(OSError), near, socket.create_connection(("127.0.0.1", port)) as far:
        asked.append(near.recv(65536))
        near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        while data := (ready := select.select([near, far], [], [])[0][0]).recv(65536):
            (far if ready is near else near).sendall(data)


@pytest.fixture
def secure(tmp_path, monkeypatch):
    """A server with TLS, and the file of the authority that vouches for it."""
    for name in ("no_proxy", "https_proxy", "all_proxy", "ssl_cert_file"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with ModelServer("Hello.", certificate=authority.issue_cert("127.0.0.1")) as server:
        yield server, str(tmp_path / "ca.pem")


def test_a_certificate_that_is_not_trusted_is_sent_no_key(secure, open_listener):
    server, _ = secure
    listener = open_listener(url=server.url())
    assert (listener.post()[0], server.requests) == (502, [])
    assert "CERTIFICATE_VERIFY_FAILED" in listener.gateway.failure.detail


def test_the_proxy_and_certificate_variables_are_honoured(secure, monkeypatch):
    (server, authority), asked, tunnels = secure, [], []
    server.play("Hello.", Pause("A long reply."))
    with socket.create_server(("127.0.0.1", 0)) as proxy_socket:
        threading.Thread(target=proxy, args=(proxy_socket, asked, server.port, tunnels), daemon=True).start()
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{proxy_socket.getsockname()[1]}")
        monkeypatch.setenv("SSL_CERT_FILE", authority)
        listener = GatewayListener(server, "openai-chat")
        assert listener.post()[0] == 200
        paused = listener.send(stream=True).getresponse()
        paused.readline()
        listener.close()
        proxy_socket.shutdown(socket.SHUT_RDWR)
    for each in tunnels:
        each.join(30)
        assert not each.is_alive()
    assert asked[0].startswith(b"CONNECT 127.0.0.1:") and KEY.encode() not in asked[0]
