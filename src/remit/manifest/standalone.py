"""Building tasks on a machine that they will not run on. What only that machine knows is taken on trust, and noted."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import PrivateAttr

from remit.agents.choice import agent_named, presets
from remit.config import Config
from remit.config.providers import Provider, endpoint_of
from remit.config.sections import Agent
from remit.home import Home
from remit.manifest.builder import Builder
from remit.manifest.keys import TaskKeys
from remit.manifest.paths import Paths, real_path, real_socket
from remit.model.agents import BUILTIN
from remit.model.definition import Definition
from remit.model.errors import BadInput
from remit.model.mcp_servers import McpServer, server_of
from remit.model.people import Person
from remit.model.request import Endpoint
from remit.sandbox.policy.path_rules import code_paths
from remit.sandbox.policy.paths import is_within_any

_DEFAULT_MODEL = "default:model"


class _AnyPaths(Paths):
    def workspace(self, written: str, base: Path) -> str:
        return self._grantable(real_path(written, base), write=False)

    def repository(self, written: str, base: Path) -> str:
        return self.workspace(written, base)

    def granted(self, written: str, base: Path, *, write: bool) -> str:
        path = real_path(written, base)
        # Where Remit's code lies here says nothing of the other machine.
        return self._grantable(path, write=write and not is_within_any(path, code_paths()))

    def socket(self, written: str, base: Path) -> str:
        return self._grantable_socket(real_socket(written, base))


class AnyConfig(Config):
    """Has whatever it is asked for."""

    agent: Agent = Agent(model=_DEFAULT_MODEL)
    _trusted: dict[str, set[str]] = PrivateAttr(default_factory=lambda: defaultdict[str, set[str]](set))

    @property
    def trusted(self) -> dict[str, set[str]]:
        """The names that the real config must have, by their kind."""
        return self._trusted

    def channel_name(self, written: str) -> str:
        self.trusted["channels"].add(written)
        return written

    def check_channel(self, name: str) -> None:
        """Its address is in the real config."""

    def tool_servers(self, tools: Iterable[str]) -> tuple[McpServer, ...]:
        for server in (server_of(tool) for tool in tools if "." in tool):
            self.trusted["MCP servers"].add(server)
        return ()

    def knows(self, model: str) -> bool:
        try:
            super().endpoint(model)
        except BadInput:
            return False
        return True

    def endpoint(self, model: str) -> Endpoint:
        if self.knows(model):
            return super().endpoint(model)
        name = model.partition(":")[0]
        endpoint = endpoint_of(model, {name: Provider.model_construct(url="unknown")})
        if model == _DEFAULT_MODEL:
            self.trusted["setting"].add("agent.model")
        else:
            self.trusted["providers"].add(name)
        return endpoint


@dataclass
class StandaloneBuilder(Builder):
    config: AnyConfig

    @classmethod
    def in_folder(cls, folder: Path, config: AnyConfig) -> "StandaloneBuilder":
        # No path lies under a device, so none is taken for a part of Remit's home.
        return cls(folder, _AnyPaths(Home(Path("/dev/null/remit")), Person("anyone", is_admin=True)), config)

    def build(self, own: TaskKeys, defaults: TaskKeys, earlier: Definition | None) -> Definition:
        model = own.model if "model" in own.model_fields_set else defaults.model
        knows_model = bool(model and self.config.knows(model))
        return super().build(self._judgeable(own, knows_model), self._judgeable(defaults, knows_model), earlier)

    @cached_property
    def _local_timezone(self) -> str:
        return "UTC"

    def _judgeable(self, keys: TaskKeys, knows_model: bool) -> TaskKeys:
        """The built-in agent stands in for one that the config may define, or whose fit with its model is unknown."""
        if not keys.agent:
            return keys
        try:
            if agent_named(keys.agent, {}) not in presets() or knows_model:
                return keys
        except BadInput:
            self.config.trusted["agents"].add(keys.agent)
        return keys.model_copy(update={"agent": BUILTIN})
