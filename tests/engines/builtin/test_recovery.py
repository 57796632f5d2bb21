"""The built-in agent waits out a provider's failures, or goes on with a fallback, in the same conversation."""

import os
import time
from dataclasses import replace

import pytest

from remit.engines import failover
from remit.model.definition import Budget
from remit.model.outcome import ModelUsage, Reason
from remit.model.request import Endpoint, Price
from tests.support.model_server import APIS, CutOff, Hang, HttpError, ModelServer, call, finish, reply

TOUCH = call("shell", command="echo x >> touched")
OTHER_KEY = "other-9a8b7c6d5e4f30211203f4e5d6c7b8a9"


@pytest.fixture(autouse=True)
def _short_delays(monkeypatch):
    monkeypatch.setattr(failover, "FIRST_DELAY", 0.001)


@pytest.fixture
def other(agent):
    with ModelServer() as server:

        def add(api="anthropic", **options):
            fallback = Endpoint("other", api, "spare", server.url(api), "OTHER_KEY", OTHER_KEY, **options)
            agent.amend = lambda request: replace(request, fallbacks=(fallback,))

        server.add_as_fallback = add
        yield server


@pytest.mark.parametrize("api", APIS)
def test_overloads_and_lost_connections_are_waited_out_and_no_work_is_repeated(agent, api):
    hung_up = Hang()
    hung_up.release.set()
    outcome = agent.attempt(TOUCH, *[HttpError(529)] * 3, hung_up, HttpError(429), CutOff(finish()), finish(), api=api)
    assert (outcome.reason, agent.touches, len(agent.server.requests)) == (None, 1, 8)
    assert agent.server.requests[1].body == agent.server.requests[-1].body
    # Only the reply that was cut off may have been charged for.
    assert outcome.usage.output_tokens == 30
    assert "overloaded" in agent.recorded("note")[0] and "cut off" in agent.recorded("note")[-1]


@pytest.mark.parametrize(
    ("api", "error"),
    [
        ("anthropic", HttpError(429, headers=(("retry-after-ms", "300"),))),
        ("google", HttpError(429, retry_delay="0.3s")),
    ],
)
def test_it_waits_as_the_provider_asks(agent, api, error):
    times = []
    steps = [lambda _, step=step: times.append(time.monotonic()) or step for step in (error, finish())]
    assert agent.attempt(*steps, api=api).reason is None
    assert times[1] - times[0] >= 0.3


def test_a_cancel_ends_a_wait(agent, cancel_pipe, monkeypatch):
    monkeypatch.setattr(failover.Failover, "_note_choice", lambda _, __, wait: wait and os.write(cancel_pipe[1], b"x"))
    outcome = agent.attempt(HttpError(429, headers=(("retry-after", "3000"),)), timeout=7200)
    assert (outcome.reason, len(agent.server.requests)) == (Reason.REQUESTED, 1)


def test_replies_that_keep_breaking_off_are_held_by_the_budget(agent):
    assert agent.attempt(CutOff(finish()), budget=Budget(tokens=5_000)).reason is Reason.BUDGET


def test_a_provider_that_says_not_to_try_again_is_not(agent):
    outcome = agent.attempt(HttpError(500, headers=(("x-should-retry", "false"),)))
    assert (outcome.reason, len(agent.server.requests)) == (Reason.UNAVAILABLE, 1)


@pytest.mark.parametrize(("first", "second"), list(zip(APIS, (*APIS[1:], APIS[0]), strict=True)))
def test_a_fallback_takes_the_conversation_over_in_its_own_api_at_its_own_price(agent, other, first, second):
    other.add_as_fallback(second, price=Price(10, 20))
    other.play(call("shell", command=f"echo {OTHER_KEY}"), finish())
    outcome = agent.attempt(call("shell", command="echo found it"), HttpError(529), api=first, price=Price(1, 2))
    assert (outcome.reason, len(agent.server.requests)) == (None, 4)
    assert other.requests[1].results == ["found it\n", "[secret hidden]\n"]
    assert {(request.key, request.model) for request in other.requests} == {(OTHER_KEY, "spare")}
    assert outcome.usage.models == (
        ModelUsage("scripted:small", 100, 10, 0.00012),
        ModelUsage("other:spare", 200, 20, 0.0024),
    )
    assert outcome.usage.cost == 0.00252
    assert "other:spare answered in place of scripted:small" in outcome.warnings[0] and "529" in outcome.warnings[0]


@pytest.mark.parametrize(("first_price", "second_price"), [(Price(1, 0), None), (None, Price(1, 0))])
def test_dollars_hold_the_priced_model_and_tokens_the_other(agent, other, first_price, second_price):
    other.add_as_fallback(price=second_price)
    other.play(step := reply(TOUCH, tokens=(900_000, 1)))
    outcome = agent.attempt(step, HttpError(402), price=first_price)
    assert (outcome.reason, len(other.requests)) == (Reason.BUDGET, 2 if second_price else 3)
    assert ("spent $1.80" if second_price else "used 2,700,003 tokens") in outcome.detail
    assert (outcome.usage.cost, outcome.usage.known_cost) == (None, 1.8 if second_price else 0.9)


def test_when_all_fail_the_receipt_has_each_reason(agent, other):
    other.add_as_fallback()
    other.play(HttpError(401))
    outcome = agent.attempt(HttpError(404))
    assert outcome.reason is Reason.MODEL
    assert "does not know the model small" in outcome.detail and "the key in OTHER_KEY" in outcome.detail
