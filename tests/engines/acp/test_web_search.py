"""Web search by each of the four real coding agents, through the gateway."""

import json
from dataclasses import replace

from tests.engines.acp.conftest import entries
from tests.engines.acp.real import script
from tests.engines.acp.test_real_agents import trial  # noqa: F401
from tests.support.model_replies import FOUND
from tests.support.model_server import call, reply

MODELS = {"codex": "gpt-6.1-sol", "opencode": "anthropic/claude-sonnet-5.5"}


def offers_search(request):
    tools = json.dumps(request.body.get("tools"))
    return any(name in tools for name in ('"type": "web_search', '"openrouter:web_search"', '"googleSearch"'))


def test_a_granted_search_reaches_the_provider_and_is_charged(trial):  # noqa: F811
    agent = replace(trial.agent, model=MODELS.get(trial.agent.name, trial.agent.model))
    world, server = trial.world, trial.server
    world.configure(server.provider("searching", agent.api, key_variable="SOME_KEY", price=(0, 0)))
    world.configure('type = "openrouter"' if agent.api == "openai-chat" else "")
    search = (
        call("WebSearch", query="ferries")
        if agent.name == "claude-code"
        else agent.remit("web_search", query="ferries")
    )
    steps = script(agent, search, agent.remit("finish", outcome="success", summary="Done."))
    server.play(lambda request: reply("They run.", searches=("ferries",)) if offers_search(request) else steps(request))
    task = {"prompt": "Look it up.", "agent": agent.name, "model": f"searching:{agent.model}", "timeout": "2m"}
    run = world.ran(**task, permissions={"tools": ["web_search"]})
    assert (run["status"], run["usage"]["cost"]) == ("succeeded", 0.014 if agent.api == "google" else 0.01)
    (asked,) = filter(offers_search, server.requests)
    last = [request for request in server.requests if request.model == agent.model][-1]
    assert "ferries" in asked.text and FOUND["url"] in last.text and "They run." in last.text
    assert any("ferries" in entry.text for entry in entries(world, run) if entry.kind == "tool_call")
