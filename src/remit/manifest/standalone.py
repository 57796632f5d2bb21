"""Builds tasks for `remit check --standalone`, on a machine that they will not run on.

Whatever only the real machine knows, such as its paths and its config, is assumed to be there. The names that are
assumed of the config are recorded, so that the check can list them.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import PrivateAttr

from remit.agents.choice import load_presets, resolve_agent_name
from remit.config import Config
from remit.config.providers import ProviderSection, resolve_endpoint
from remit.config.sections import AgentSection
from remit.home import Home
from remit.manifest.builder import DefinitionBuilder
from remit.manifest.keys import SkillKeys, TaskKeys
from remit.manifest.paths import PathResolver, real_path, real_socket
from remit.model.agents import BUILTIN
from remit.model.definition import Definition
from remit.model.errors import BadInput
from remit.model.mcp_servers import McpServer, get_server_name
from remit.model.people import Person
from remit.model.request import Endpoint
from remit.model.skills.skill import SKILL_FILE
from remit.sandbox.policy.path_rules import code_paths
from remit.sandbox.policy.paths import is_within_any

_DEFAULT_MODEL = "default:model"


class _PermissivePathResolver(PathResolver):
    """Resolves paths without requiring them to exist."""

    def resolve_workspace(self, written: str, base: Path) -> str:
        return self._check_grantable(real_path(written, base), write=False)

    def resolve_repository(self, written: str, base: Path) -> str:
        return self.resolve_workspace(written, base)

    def resolve_file(self, written: str, base: Path, *, write: bool) -> str:
        path = real_path(written, base)
        # Where Remit's code lies here says nothing of the other machine.
        return self._check_grantable(path, write=write and not is_within_any(path, code_paths()))

    def resolve_socket(self, written: str, base: Path) -> str:
        return self._check_grantable_socket(real_socket(written, base))


class PermissiveConfig(Config):
    """A config that pretends to have every channel, MCP server and provider that it is asked for."""

    agent: AgentSection = AgentSection(model=_DEFAULT_MODEL)
    _assumed_names: dict[str, set[str]] = PrivateAttr(default_factory=lambda: defaultdict[str, set[str]](set))

    @property
    def assumed_names(self) -> dict[str, set[str]]:
        """The names that the real config must have, by their kind."""
        return self._assumed_names

    def check_channel(self, written: str) -> str:
        self.assumed_names["channels"].add(written)
        return written

    def tool_servers(self, tools: Iterable[str]) -> tuple[McpServer, ...]:
        for server in (get_server_name(tool) for tool in tools if "." in tool):
            self.assumed_names["MCP servers"].add(server)
        return ()

    def knows_models(self, written: str | Sequence[str]) -> bool:
        """Whether each model's provider is a well-known one, which needs no config."""
        try:
            for model in self.list_models(written):
                super().endpoint(model)
        except BadInput:
            return False
        return True

    def endpoint(self, model: str) -> Endpoint:
        if self.knows_models([model]):
            return super().endpoint(model)
        name = model.partition(":")[0]
        endpoint = resolve_endpoint(model, {name: ProviderSection.model_construct(url="unknown")})
        if model == _DEFAULT_MODEL:
            self.assumed_names["setting"].add("agent.model")
        else:
            self.assumed_names["providers"].add(name)
        return endpoint


@dataclass
class StandaloneBuilder(DefinitionBuilder):
    """A builder that needs neither a Remit home nor the real config."""

    config: PermissiveConfig

    @classmethod
    def in_folder(cls, folder: Path, config: PermissiveConfig) -> "StandaloneBuilder":
        # No path lies under a device, so none is taken for a part of Remit's home.
        return cls(
            folder, _PermissivePathResolver(Home(Path("/dev/null/remit")), Person("anyone", is_admin=True)), config
        )

    def build(self, own: TaskKeys, defaults: TaskKeys, earlier: Definition | None) -> Definition:
        model = own.model if "model" in own.model_fields_set else defaults.model
        knows_model = bool(model and self.config.knows_models(model))
        own, defaults = (
            self._substitute_agent(_assume_skills(_assume_prompt_file(keys)), knows_model) for keys in (own, defaults)
        )
        return super().build(own, defaults, earlier)

    @cached_property
    def _local_timezone(self) -> str:
        return "UTC"

    def _fix_schedule(self, written: str, timezone: str, earlier: str | None) -> str:
        """Fix a relative schedule, and accept one that is unclear only today: it may have been applied already."""
        from remit.schedule.fixing import UnclearDate

        try:
            return super()._fix_schedule(written, timezone, earlier)
        except UnclearDate as unclear:
            return unclear.choices[0]

    def _substitute_agent(self, keys: TaskKeys, knows_model: bool) -> TaskKeys:
        """Put the built-in agent in place of one that cannot be checked here.

        That is an agent which only the real config may define, or a preset whose fit with its model is unknown.
        """
        if not keys.agent:
            return keys
        try:
            if resolve_agent_name(keys.agent, {}) not in load_presets() or knows_model:
                return keys
        except BadInput:
            self.config.assumed_names["agents"].add(keys.agent)
        return keys.model_copy(update={"agent": BUILTIN})


def _assume_skills(keys: TaskKeys) -> TaskKeys:
    """Put some skill in place of each that only the real machine may have: one with a full path, or only a name."""
    if not keys.skills:
        return keys
    assumed = SkillKeys(name="assumed-to-be-there", files={SKILL_FILE: "---\ndescription: Any.\n---\n"})
    skills = [
        assumed if not each.files and (each.folder or "/").startswith(("/", "~")) else each for each in keys.skills
    ]
    return keys.model_copy(update={"skills": skills})


def _assume_prompt_file(keys: TaskKeys) -> TaskKeys:
    """Put some prompt in place of a `prompt_file` with a full path, which only the real machine may have."""
    if keys.shell or keys.prompt or not (keys.prompt_file or "").startswith(("/", "~")):
        return keys
    return keys.model_copy(update={"prompt": "What the file says.", "prompt_file": None})
