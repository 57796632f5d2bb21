"""The built-in agent's web search, which its model's provider carries out."""

import json

import pytest

from remit.model.access.permissions import AGENT_TOOLS
from remit.model.definition import Budget
from remit.model.errors import BadInput
from remit.model.outcome import Reason
from remit.model.request import Price
from tests.support.model_replies import FOUND
from tests.support.model_server import ModelServer, call, finish, reply

SEARCHING = {"tools": ("shell", "web_search"), "price": Price(0, 0)}


def offers_search(request):
    return any(name in json.dumps(request.body["tools"]) for name in ("web_search", "googleSearch"))


@pytest.mark.parametrize(
    ("api", "model", "dollars"),
    [
        ("anthropic", "claude-sonnet-5-5", 0.02),
        ("openai-responses", "gpt-6.1-sol", 0.02),
        ("google", "gemini-3.8-flash", 0.028),
    ],
)
def test_searches_are_offered_only_if_granted_and_are_recorded_and_charged(agent, api, model, dollars):
    agent.attempt(finish(), api=api, model=model, tools=AGENT_TOOLS)
    assert not offers_search(agent.server.requests[0])
    searched = reply("They run.", call("shell", command="true"), searches=("ferries", "strike"))
    outcome = agent.attempt(searched, finish(), api=api, model=model, **SEARCHING)
    assert (outcome.reason, outcome.usage.cost) == (None, dollars) and all(map(offers_search, agent.server.requests))
    assert "ferries" in agent.recorded("tool_call")[0] and FOUND["url"] in agent.recorded("tool_result")[0]


def test_a_paused_search_goes_on_until_the_budget_is_spent(agent):
    paused = reply(searches=("ferries",), is_paused=True)
    outcome = agent.attempt(paused, api="anthropic", budget=Budget(run=0.025), **SEARCHING)
    assert (outcome.reason, len(agent.server.requests), len(agent.recorded("prompt"))) == (Reason.BUDGET, 3, 1)
    assert agent.server.requests[-1].text.count(FOUND["url"]) == 2


def test_openrouters_searches_are_charged(agent):
    searched = reply("They run.", finish(), searches=("ferries",))
    outcome = agent.attempt(searched, model="anthropic/claude-sonnet-5.5", type="openrouter", **SEARCHING)
    assert (outcome.reason, outcome.usage.cost) == (None, 0.01) and offers_search(agent.server.requests[0])


def test_a_provider_that_cannot_search_is_named_before_approval(world):
    with ModelServer() as server:
        world.configure(server.provider("local", "openai-chat"))
    with pytest.raises(BadInput, match="local:small cannot search"):
        world.apply(job={"prompt": "Look.", "model": "local:small", "permissions": {"tools": ["web_search"]}})
