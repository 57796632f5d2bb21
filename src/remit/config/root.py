"""The `Config` class, which holds every section of `config.toml`."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Self

from pydantic import AfterValidator, Field, PrivateAttr

from remit.agents.settings import AgentSettings
from remit.channels.bots.settings import BotServerSection
from remit.channels.directory import explain_unknown_channel
from remit.channels.settings import ChannelSettings, check_channel
from remit.config.file import read_config_file
from remit.config.openclaw import OpenClawSection
from remit.config.providers import (
    ProviderSection,
    get_url_variable,
    resolve_endpoint,
    resolve_granted_endpoint,
    split_models,
)
from remit.config.sections import (
    AgentSection,
    ApiSection,
    BudgetSection,
    LogSection,
    RetentionSection,
    SandboxSection,
    SchedulerSection,
)
from remit.config.servers import Servers, find_server
from remit.home import Home
from remit.model.access.destinations import Destination
from remit.model.definition import AgentWork
from remit.model.engines import REMOTE_AGENTS
from remit.model.errors import BadInput
from remit.model.mcp_servers import McpServer, get_server_name
from remit.model.providers import MODELS
from remit.model.request import Endpoint
from remit.model.worker import parse_label
from remit.repository.settings import GitHubSettings
from remit.validation import Section


def _refuse_taken_names(agents: dict[str, AgentSettings]) -> dict[str, AgentSettings]:
    for name in map(str.lower, agents):
        if name in REMOTE_AGENTS:
            raise ValueError(f"the name {name} is taken. Give its gateway under [{name}], or choose another name.")
    return agents


def _lower_case_names(pools: dict[str, int]) -> dict[str, int]:
    return {name.lower(): size for name, size in pools.items()}


_Pools = Annotated[dict[str, Annotated[int, Field(ge=1)]], AfterValidator(_lower_case_names)]


class Config(Section):
    """All of `config.toml`, validated, with lookups of channels, MCP servers and models."""

    scheduler: SchedulerSection = Field(default_factory=SchedulerSection.model_construct)
    api: ApiSection = Field(default_factory=ApiSection.model_construct)
    retention: RetentionSection = Field(default_factory=RetentionSection.model_construct)
    log: LogSection = Field(default_factory=LogSection.model_construct)
    sandbox: SandboxSection = Field(default_factory=SandboxSection.model_construct)
    agent: AgentSection = Field(default_factory=AgentSection.model_construct)
    budget: BudgetSection = Field(default_factory=BudgetSection.model_construct)
    pools: _Pools = Field(default_factory=dict)
    providers: dict[str, ProviderSection] = Field(default_factory=dict)
    agents: Annotated[dict[str, AgentSettings], AfterValidator(_refuse_taken_names)] = Field(default_factory=dict)
    openclaw: OpenClawSection = Field(default_factory=OpenClawSection.model_construct)
    channels: dict[str, ChannelSettings] = Field(default_factory=dict)
    telegram: BotServerSection = Field(default_factory=BotServerSection.model_construct)
    slack: BotServerSection = Field(default_factory=BotServerSection.model_construct)
    github: GitHubSettings = Field(default_factory=GitHubSettings.model_construct)
    servers: Servers = Field(default_factory=dict)
    _list_stored_channels: Callable[[], Sequence[str]] | None = PrivateAttr(default=None)

    @classmethod
    def load(cls, home: Home) -> Self:
        return read_config_file(home.config, cls)

    def for_worker(self, labels: Iterable[str], workers: int | None) -> Self:
        """Return a copy with a worker's command-line options: its labels added, and `workers` if that is given."""
        scheduler = self.scheduler
        if not (workers or scheduler.workers):
            raise BadInput("`workers` is 0 in config.toml. Say how many runs to take at a time: --workers 8")
        changes: dict[str, object] = {"labels": sorted({*scheduler.labels, *map(parse_label, labels)})}
        changes |= {"workers": workers} if workers else {}
        return self.model_copy(update={"scheduler": scheduler.model_copy(update=changes)})

    def pool_size(self, name: str) -> int:
        return self.pools.get(name, 1)

    def with_stored_channels(self, list_names: Callable[[], Sequence[str]]) -> Self:
        """Return a copy whose `check_channel` also takes the names of the channels that one person has in the store."""
        copy = self.model_copy()
        copy._list_stored_channels = list_names
        return copy

    def check_channel(self, written: str) -> str:
        """Return a channel's name as it is spelt, whatever its letter case. Raises BadInput if it cannot be used."""
        known = [*(self._list_stored_channels() if self._list_stored_channels else ()), *self.channels]
        matches = (name for name in known if name.casefold() == written.casefold())
        if (name := written if written in known else next(matches, None)) is None:
            raise explain_unknown_channel(written, known)
        try:
            if name in self.channels:
                check_channel(self.channels[name])
        except BadInput as error:
            raise BadInput(f"the channel {name} in config.toml cannot be used: " + error.message) from error
        return name

    def tool_servers(self, tools: Iterable[str]) -> tuple[McpServer, ...]:
        """Return the MCP servers of the tools that are named `server.tool`, without the values of their secrets."""
        names = sorted({get_server_name(tool) for tool in tools if "." in tool})
        return tuple(find_server(name, self.servers) for name in names)

    def endpoint_for(self, work: AgentWork) -> Endpoint:
        """Return where a task's prompt is sent: to its model's provider, or to a remote agent's gateway."""
        if not work.engine.remote:
            return self.endpoint(work.model)
        gateway: Endpoint = getattr(self, work.engine.name).endpoint(work.model)
        return gateway

    def endpoint(self, model: str) -> Endpoint:
        """Return where the model `provider:name` is reached, or raise BadInput."""
        return resolve_endpoint(model, self.providers)

    def granted_endpoint(self, model: str, pinned: Destination | None) -> Endpoint:
        """Return where a model is reached for a grant that has `pinned` it. The caller must still compare the two."""
        return resolve_granted_endpoint(model, self.providers, pinned)

    def list_models(self, written: str | Sequence[str]) -> list[str]:
        """Return a model and its fallbacks, from a list or from text with commas, or raise BadInput."""
        models = split_models(written, self.providers) if isinstance(written, str) else list(written)
        if len(models) > MODELS:
            raise BadInput(f"that is {len(models)} models; the limit is {MODELS}.")
        return models

    def endpoints(self, written: str | Sequence[str]) -> list[Endpoint]:
        """Return where a model and each of its fallbacks is reached, or raise BadInput."""
        endpoints = list(map(self.endpoint, self.list_models(written)))
        if repeated := next((endpoint for endpoint in endpoints if endpoints.count(endpoint) > 1), None):
            raise BadInput(f"{repeated.name} is listed twice. A model is tried again without that.")
        return endpoints

    def has_url_from_environment(self, endpoint: Endpoint) -> bool:
        """Whether the provider's address comes from this process's environment, which a service may not share."""
        section = self.providers.get(endpoint.provider)
        return not (section and section.url) and bool(os.environ.get(get_url_variable(endpoint)))
