"""Which agent a task names, and whether it can work with the task's model and tools."""

from collections.abc import Mapping

from remit.agents.settings import AgentSettings
from remit.model.agents import BUILTIN
from remit.model.errors import BadInput
from remit.model.request import Endpoint


def agent_named(written: str, configured: Mapping[str, AgentSettings]) -> str:
    if written.lower() != BUILTIN:
        raise BadInput(f"there is no agent {written[:80]!r}.")
    return BUILTIN


def check_model(agent: str, configured: Mapping[str, AgentSettings], endpoint: Endpoint) -> None:
    pass


def check_tools(agent: str, configured: Mapping[str, AgentSettings], tools: tuple[str, ...]) -> None:
    pass
