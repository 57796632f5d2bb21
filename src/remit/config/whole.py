"""All of the config, and what can be looked up in it."""

import os
from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import AfterValidator, Field

from remit.agents.settings import AgentSettings
from remit.channels.settings import ChannelSettings, check
from remit.config.file import read
from remit.config.openclaw import OpenClaw
from remit.config.providers import Provider, endpoint_of, url_variable_of
from remit.config.sections import Agent, Api, Budget, Log, Retention, Sandbox, Scheduler
from remit.config.servers import Servers, server_named
from remit.home import Home
from remit.model.definition import AgentWork
from remit.model.engines import REMOTE_AGENTS
from remit.model.errors import BadInput
from remit.model.mcp_servers import McpServer, server_of
from remit.model.request import Endpoint
from remit.model.text.spelling import did_you_mean
from remit.model.worker import parse_label
from remit.repository.settings import GitHubSettings
from remit.validation import Section


def _refuse_taken_names(agents: dict[str, AgentSettings]) -> dict[str, AgentSettings]:
    for name in map(str.lower, agents):
        if name in REMOTE_AGENTS:
            raise ValueError(f"the name {name} is taken. Give its gateway under [{name}], or choose another name.")
    return agents


def _in_lower_case(pools: dict[str, int]) -> dict[str, int]:
    return {name.lower(): size for name, size in pools.items()}


_Pools = Annotated[dict[str, Annotated[int, Field(ge=1)]], AfterValidator(_in_lower_case)]


class Config(Section):
    scheduler: Scheduler = Field(default_factory=Scheduler.model_construct)
    api: Api = Field(default_factory=Api.model_construct)
    retention: Retention = Field(default_factory=Retention.model_construct)
    log: Log = Log()
    sandbox: Sandbox = Sandbox()
    agent: Agent = Agent()
    budget: Budget = Field(default_factory=Budget.model_construct)
    pools: _Pools = Field(default_factory=dict)
    providers: dict[str, Provider] = Field(default_factory=dict)
    agents: Annotated[dict[str, AgentSettings], AfterValidator(_refuse_taken_names)] = Field(default_factory=dict)
    openclaw: OpenClaw = Field(default_factory=OpenClaw.model_construct)
    channels: dict[str, ChannelSettings] = Field(default_factory=dict)
    github: GitHubSettings = Field(default_factory=GitHubSettings.model_construct)
    servers: Servers = Field(default_factory=dict)

    @classmethod
    def load(cls, home: Home) -> Self:
        return read(home.config, cls)

    def for_worker(self, labels: Iterable[str], workers: int | None) -> Self:
        """With the labels added, and `workers` if that is given."""
        given = self.scheduler
        if not (workers or given.workers):
            raise BadInput("`workers` is 0 in config.toml. Say how many runs to take at a time: --workers 8")
        changes: dict[str, object] = {"labels": sorted({*given.labels, *map(parse_label, labels)})}
        changes |= {"workers": workers} if workers else {}
        return self.model_copy(update={"scheduler": given.model_copy(update=changes)})

    def pool_size(self, name: str) -> int:
        return self.pools.get(name, 1)

    def channel_name(self, written: str) -> str:
        """As the config spells it."""
        alike = (name for name in self.channels if name.casefold() == written.casefold())
        if (name := written if written in self.channels else next(alike, None)) is None:
            hint = did_you_mean(written, self.channels, f"Add it as [channels.{written[:80]}].")
            raise BadInput(f"there is no channel {written[:80]!r} in config.toml. {hint}")
        return name

    def check_channel(self, name: str) -> None:
        try:
            check(self.channels[name])
        except BadInput as error:
            raise BadInput(f"the channel {name} in config.toml cannot be used: " + error.message) from error

    def tool_servers(self, tools: Iterable[str]) -> tuple[McpServer, ...]:
        """The servers of the `server.tool` names among these, without the values of their secrets."""
        names = sorted({server_of(tool) for tool in tools if "." in tool})
        return tuple(server_named(name, self.servers) for name in names)

    def endpoint_for(self, work: AgentWork) -> Endpoint:
        """Return where a task's prompt is sent: to its model's provider, or to a remote agent's gateway."""
        if not work.engine.remote:
            return self.endpoint(work.model)
        gateway: Endpoint = getattr(self, work.engine.name).endpoint(work.model)
        return gateway

    def endpoint(self, model: str) -> Endpoint:
        return endpoint_of(model, self.providers)

    def has_url_from_environment(self, endpoint: Endpoint) -> bool:
        """If so another process, such as a service, would reach its provider somewhere else."""
        given = self.providers.get(endpoint.provider)
        return not (given and given.url) and bool(os.environ.get(url_variable_of(endpoint.provider)))
