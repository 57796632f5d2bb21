"""Dollars bound a run where they can, and the default number of tokens where they cannot."""

import json

import pytest

from remit.control.approval.approve import GrantTerms, make_offers
from remit.control.approval.review import build_reviews
from remit.model.definition import Budget
from remit.model.outcome import Outcome, Reason, Usage
from remit.model.request import Price
from remit.model.rules.retries import schedule_retry
from tests.support.model_server import call, finish, reply

SONNET = {"api": "anthropic", "provider": "anthropic", "model": "claude-sonnet-5-5"}
CACHED = reply(call("shell", command=":"), tokens=(800_000, 10), cached=799_000)


def test_cache_reads_do_not_stop_a_run_that_has_dollars_left(agent):
    outcome = agent.attempt(CACHED, CACHED, CACHED, CACHED, finish(), budget=Budget(run=10), **SONNET)
    assert (outcome.reason, outcome.usage.input_tokens) == (None, 3_200_100)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (SONNET, "of a budget of $1"),
        (SONNET | {"budget": Budget(run=10, tokens=3_000_000)}, "tokens of a budget of 3,000,000"),
        ({}, "tokens of a budget of 2,000,000"),
        ({"price": Price(0, 0)}, "tokens of a budget of 2,000,000"),
    ],
    ids=["priced", "tokens named", "no price", "free"],
)
def test_every_run_is_bounded(agent, options, words):
    outcome = agent.attempt(CACHED, **options)
    assert outcome.reason is Reason.BUDGET and words in outcome.detail


@pytest.mark.parametrize(("cost", "is_retried"), [(0.45, True), (1.0, False), (0.0, False), (None, False)])
def test_a_retry_has_the_same_limit(world, cost, is_retried):
    task = world.approved(prompt="Look.", model="ollama:any", retries=1)
    world.fire()
    [claim] = world.claim()
    outcome = Outcome(Reason.AGENT_FAILED, usage=Usage(3_000_000, 10, cost))
    assert bool(schedule_retry(claim.run, task.definition, outcome, world.now)) is is_retried


@pytest.mark.parametrize(
    ("keys", "limit"),
    [
        ({"model": "anthropic:claude-sonnet-5-5"}, "$1.00 a run, with no limit on tokens;"),
        ({"model": "anthropic:claude-sonnet-5-5", "budget": {"tokens": 500}}, "$1.00 and 500 tokens a run;"),
        ({"model": "ollama:any"}, "$1.00 and 2,000,000 tokens a run;"),
    ],
)
def test_review_names_the_limit_and_the_digested_text_is_the_same_for_any_price(world, keys, limit):
    world.apply(job={"prompt": "Look.", **keys})
    [offer] = make_offers(world.session, ["job"], GrantTerms())
    [review] = build_reviews(world.session, [offer])
    assert review.policies["budget"].startswith(limit)
    stored = json.loads(offer.task.revision.text)["budget"]
    assert stored == {"run": 1.0, "day": 10.0, "tokens": 2_000_000} | keys.get("budget", {})
