"""Looks up the agent that a task names, and checks that it can work with the task's model and tools."""

import re
import tomllib
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from remit.agents.settings import AgentSettings
from remit.model.access.permissions import AGENT_TOOLS, WEB_SEARCH
from remit.model.agents import BUILTIN, AgentProgram
from remit.model.engines import CODING_AGENT, NAMED_ENGINES, find_engine
from remit.model.errors import BadInput
from remit.model.providers import get_known_provider
from remit.model.request import Endpoint
from remit.model.text.spelling import did_you_mean

_IRREMOVABLE_TOOLS = tuple(tool for tool in AGENT_TOOLS if tool != "ask")


@cache
def load_presets() -> dict[str, AgentSettings]:
    """Load the settings of the coding agents that Remit knows without any config, by name."""
    tables = tomllib.loads(Path(__file__).with_name("presets.toml").read_text("utf-8"))["agents"]
    return {name: AgentSettings.model_validate(table) for name, table in tables.items()}


def list_agent_names(configured: Mapping[str, AgentSettings]) -> list[str]:
    """Return each name that a task may give as its `agent`."""
    return list(dict.fromkeys([BUILTIN, *load_presets(), *map(str.lower, configured), *NAMED_ENGINES]))


def resolve_agent_name(written: str, configured: Mapping[str, AgentSettings]) -> str:
    """Return the agent's name as it is stored. Raises BadInput if no engine, preset or config entry has it."""
    name = written.strip().lower()
    return name if name in NAMED_ENGINES else find_agent_program(written, configured).name


def find_agent_program(written: str, configured: Mapping[str, AgentSettings]) -> AgentProgram:
    """Return how to run the coding agent of this name, or raise BadInput. The config overrides a preset."""
    known = load_presets() | {name.lower(): settings for name, settings in configured.items()}
    if (name := written.strip().lower()) not in known:
        names = list_agent_names(configured)
        fallback_hint = f"Use one of {', '.join(names)}, or add it under [agents] in config.toml."
        raise BadInput(f"there is no agent {written[:80]!r}. {did_you_mean(name, names, fallback_hint)}")
    return known[name].program(name)


def check_models(agent: str, configured: Mapping[str, AgentSettings], endpoints: Sequence[Endpoint]) -> None:
    """Raise BadInput if a coding agent cannot work with a model, or with one of its fallbacks."""
    if find_engine(agent) is not CODING_AGENT:
        return
    if problem := explain_mismatch(find_agent_program(agent, configured), endpoints):
        raise BadInput(f"{problem} Choose another model, or another agent.")


def explain_mismatch(program: AgentProgram, endpoints: Sequence[Endpoint]) -> str | None:
    """Say why a coding agent cannot work with a model and its fallbacks, or return None if it can."""
    first, *fallbacks = endpoints
    if problem := program.explain_model_mismatch(first.api, first.model):
        return problem + _suggest_other_api(first, program.apis)
    for fallback in fallbacks:
        if fallback.api != first.api:
            return (
                f"{program.name} cannot fall back to {fallback.name}: its conversation is in the {first.api} API, and "
                f"that provider speaks {fallback.api}. Only the built-in agent can change API."
            ) + _suggest_other_api(fallback, [first.api])
        if problem := program.explain_model_mismatch(fallback.api, fallback.model):
            return problem
    return None


def _suggest_other_api(endpoint: Endpoint, apis: Sequence[str]) -> str:
    offered = get_known_provider(endpoint.service).other_urls
    api = next((api for api in apis if api in offered), None)
    return f' It also speaks {api}, if [providers.{endpoint.provider}] has `api = "{api}"`.' if api else ""


def check_web_search(agent: str, endpoints: Iterable[Endpoint]) -> None:
    """Raise BadInput unless each of a task's models can have its provider search the web."""
    for endpoint in endpoints:
        has_search = endpoint.service != "bedrock" and (
            endpoint.api != "openai-chat" or endpoint.service == "openrouter"
        )
        # These take search only in a request with no other tool, which is how the coding agents ask for it.
        is_early_gemini = agent == BUILTIN and re.match(r"(models/)?gemini-[12]\.", endpoint.model)
        if is_early_gemini or not has_search:
            raise BadInput(
                f"{WEB_SEARCH} is carried out by the provider, and {endpoint.provider}:{endpoint.model} cannot search. "
                "Use Anthropic, OpenAI's Responses API, Gemini 3 or later, or OpenRouter, or grant an MCP server's "
                "search tool instead."
            )


def add_irremovable_tools(agent: str, tools: Collection[str]) -> tuple[str, ...]:
    """Return a task's tools, with a coding agent's own if the task names only what it adds to those."""
    only_adds = set(tools).isdisjoint(_IRREMOVABLE_TOOLS) and not set(tools) <= set(AGENT_TOOLS)
    return (*tools, *_IRREMOVABLE_TOOLS) if only_adds and find_engine(agent) is CODING_AGENT else tuple(tools)


def check_tools(agent: str, configured: Mapping[str, AgentSettings], tools: tuple[str, ...]) -> None:
    """Raise BadInput if a coding agent cannot be held to exactly these tools.

    Such an agent has tools of its own, and does not always ask before it uses one.
    """
    if find_engine(agent) is not CODING_AGENT:
        return
    if omitted := [tool for tool in _IRREMOVABLE_TOOLS if tool not in tools]:
        raise BadInput(
            f"{agent} has tools of its own, which cannot be taken away: only `ask` can be left out, not "
            f"{', '.join(omitted)}. Narrow its paths and hosts instead, or use the built-in agent."
        )
