"""The gateway holds an agent's request while a provider fails, or sends it to a fallback."""

import time

import pytest

from remit.engines import failover
from remit.engines.gateway.faults import find_retry_delay
from remit.model.outcome import ModelUsage, Reason
from remit.model.request import Endpoint, Price
from tests.engines.gateway.listener import KEY, both_ways, eventually, every_api
from tests.support.model_server import CutOff, Hang, HttpError, ModelServer

OTHER_KEY = "other-9a8b7c6d5e4f30211203f4e5d6c7b8a9"


@pytest.fixture(autouse=True)
def _short_delays(monkeypatch):
    monkeypatch.setattr(failover, "FIRST_DELAY", 0.001)


@every_api
@both_ways
def test_the_agent_sees_nothing_of_an_outage(server, open_listener, api, stream):
    hung_up = Hang()
    hung_up.release.set()
    server.play(HttpError(529), hung_up, HttpError(429), HttpError(503), "At last.")
    listener = open_listener(api, seconds=60)
    assert (listener.ask(stream=stream), len(server.requests), listener.gateway.failure) == ("At last.", 5, None)
    assert listener.gateway.total.input_tokens == 100 and "overloaded" in listener.gateway.notes[0]


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after": "7"}, "", 7),
        ({"retry-after": "7", "retry-after-ms": "6500"}, "", 6.5),
        ({"retry-after": "soon"}, '{"details": [{"retryDelay": "12.5s"}]}', 12.5),
        ({"retry-after": "Fri, 31 Dec 9999 23:59:59 GMT"}, "", 1e9),
        ({"retry-after": "-1", "retry-after-ms": "nan"}, "", None),
    ],
)
def test_each_way_of_asking_for_a_wait_is_read(headers, body, seconds):
    assert find_retry_delay(headers, body) == seconds


def test_an_agent_that_hangs_up_and_asks_again_still_waits_as_google_asked(server, open_listener):
    server.play(HttpError(429, retry_delay="0.6s"), "At last.")
    listener, began = open_listener("google", seconds=60), time.monotonic()
    impatient = listener.send()
    eventually(lambda: listener.gateway.outage)
    impatient.close()
    assert listener.post()[0] == 200 and time.monotonic() - began >= 0.6


def test_a_wait_that_is_too_long_ends_the_attempt_at_once(server, open_listener):
    server.play(HttpError(429, headers=(("retry-after", "90"),)))
    listener = open_listener(seconds=60)
    assert listener.post()[0] == 429
    assert (
        listener.gateway.lasting_outage.reason is Reason.UNAVAILABLE
        and "90 s" in listener.gateway.lasting_outage.detail
    )


@every_api
def test_a_fallback_gets_its_own_name_and_key_and_is_counted_at_its_own_price(server, open_listener, api):
    server.play("First.", HttpError(401))
    with ModelServer(f"Second, {KEY} {OTHER_KEY}.") as other:
        fallback = Endpoint("other", api, "spare", other.url(api), "OTHER_KEY", OTHER_KEY, Price(10, 20))
        listener = open_listener(api, fallbacks=[fallback], seconds=60, price=Price(1, 2))
        said = [listener.post()[1] for _ in range(3)]
    assert "First." in said[0] and "Second, [secret hidden] [secret hidden]." in said[2]
    assert (len(server.requests), [(each.model, each.key) for each in other.requests]) == (
        2,
        [("spare", OTHER_KEY)] * 2,
    )
    assert listener.gateway.total.models == (
        ModelUsage("scripted:small", 100, 10, 0.00012),
        ModelUsage("other:spare", 200, 20, 0.0024),
    )
    assert listener.gateway.failure is None and "did not accept the key" in listener.gateway.warnings[0]


def test_an_error_that_opens_a_stream_is_hidden_and_a_later_one_counts_towards_a_fallback(server, open_listener):
    fallback = Endpoint("scripted", "google", "spare", server.url("google"))
    listener = open_listener("google", fallbacks=[fallback], seconds=60)
    late = CutOff("Some words that come before it.", HttpError(503))
    server.play(CutOff("", HttpError(503), pieces=0), late, late, "Whole.")
    assert ["Scripted error" in listener.post(stream=True)[1] for _ in range(3)] == [True, True, False]
    assert [request.model for request in server.requests] == ["small"] * 3 + ["spare"]
