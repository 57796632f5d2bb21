"""Describes how a coding agent's program is started, or where a remote agent is reached, as a grant pins it."""

import re
from collections.abc import Mapping
from dataclasses import field
from pathlib import PurePosixPath
from typing import Any, Self, TypedDict

from remit.model.fast_dataclass import frozen

BUILTIN = "builtin"
"""The name of Remit's own agent."""
EXAMPLE_MODEL = "anthropic:claude-sonnet-5-5"
"""The model that messages and templates give as an example."""

PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
PLACEHOLDERS = ("url", "key", "model", "api", "home", "real_home", "workspace", "folders", "web_search", "port")
_SHARED_FOLDERS = (".config", ".local/share", ".local/state", ".cache")
"""The folders in a home in which many programs each have an entry."""
_IN_HOME = re.compile(r"\{\{\s*home\s*\}\}([\w./-]*)")
_RUNTIMES = re.compile(r"(?:python|node|npx|bunx?|deno|uvx?|pipx|java|ruby|go|cargo|docker|env|(?:ba|z)?sh)[\d.]*")
"""Programs that only launch an agent. Their settings folders are not the agent's."""


class EquipmentPlaces(TypedDict):
    """Where a coding agent keeps one kind of equipment. Instructions are files, and the rest are folders."""

    in_home: str | None
    """The path within `{{home}}` that it loads them from."""
    in_workspace: list[str]
    """The paths at which a repository has them, but for any that the agent loads by itself."""


@frozen
class AgentProgram:
    """A coding agent's command and settings, or a remote agent's gateway.

    The command, variables, files and session may hold placeholders such as `{{url}}`. Grants store these fields under
    their names.
    """

    name: str
    command: tuple[str, ...]
    apis: tuple[str, ...]
    """The model APIs that the agent speaks."""
    install: str | None = None
    """The command that installs the agent, for messages."""
    helper_models: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    """The other programs that some of its tools need, for review to look for."""
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    """The text of each settings file, by its path within `{{home}}`, the agent's private settings folder."""
    session: str = "{}"
    """The `_meta` of the agent's ACP session, as JSON text."""
    patience: float = 20
    """The seconds for which the agent can be trusted to wait for a tool's answer."""
    listens: bool = False
    """Whether the agent's processes talk to each other through a loopback port."""
    equipment: Mapping[str, EquipmentPlaces] = field(default_factory=dict)
    """Where its `skills`, `subagents`, `commands` and `instructions` are, for each of those that it has."""
    isolated_env: Mapping[str, str] = field(default_factory=dict)
    """The further variables that keep it from loading anything of the workspace's by itself."""
    takes_mentions: bool = False
    """Whether `$name` in a prompt makes it load the workspace's skill of that name, whatever its settings are."""
    web_search: Mapping[str, str] | None = None
    """What `{{web_search}}` stands for, `on` and `off`, in an agent that can have its provider search."""
    gateway: str | None = None
    """A remote agent's address and the name of its secret. Such an agent has no command."""

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        sequences = {name: tuple(data.get(name, ())) for name in ("command", "apis", "helper_models", "needs")}
        return cls(**{**data, **sequences})

    def get_place_in_home(self, kind: str) -> str | None:
        """Return the path within `{{home}}` from which the agent loads this kind of equipment, if it has one."""
        return self.equipment[kind]["in_home"] if kind in self.equipment else None

    def get_sources(self, kind: str) -> list[str]:
        """Return the paths within the workspace from which Remit takes this kind of equipment."""
        return self.equipment[kind]["in_workspace"] if kind in self.equipment else []

    @property
    def is_told_its_port(self) -> bool:
        """Whether the agent's command, variables, files or session hold `{{port}}`."""
        texts = (*self.command, *self.env.values(), *self.files.values(), self.session)
        return any("port" in PLACEHOLDER.findall(text) for text in texts)

    @property
    def files_in_home(self) -> tuple[str, ...]:
        """The settings files that the agent finds through $HOME, as nothing gives it their place in `{{home}}`."""
        given = self._given_places
        return tuple(
            path for path in self.files if not any(PurePosixPath(path).is_relative_to(place) for place in given)
        )

    @property
    def places_in_home(self) -> tuple[str, ...]:
        """The files and folders under $HOME in which the agent is assumed to keep its settings and state."""
        places = [_find_outermost_place(path) for path in self.files_in_home]
        names = [PurePosixPath(place).name.lstrip(".") for place in places]
        if self.command and (places or not self._given_folders):
            program = PurePosixPath(self.command[0]).name
            names += [name for name in (self.name, program) if not _RUNTIMES.fullmatch(name)]
            names += [PurePosixPath(_find_outermost_place(path)).name.lstrip(".") for path in self.files]
        places += [
            place for name in names for place in (f".{name}", *(f"{folder}/{name}" for folder in _SHARED_FOLDERS))
        ]
        return tuple(dict.fromkeys(places))

    @property
    def _given_places(self) -> list[str]:
        """The paths within `{{home}}` that the agent's command, variables and session name. "" is `{{home}}` itself."""
        texts = (*self.command, *self.env.values(), self.session)
        return [found.strip("/") for text in texts for found in _IN_HOME.findall(text)]

    @property
    def _given_folders(self) -> list[str]:
        return [place for place in self._given_places if place not in self.files]

    @property
    def missing_message(self) -> str:
        """The message for when the agent's program cannot be found."""
        hint = f" Install it with `{self.install}`." if self.install else ""
        return f"The agent {self.name} is missing: there is no program {self.command[0]} that its runs can start.{hint}"

    def explain_model_mismatch(self, api: str, model: str) -> str | None:
        """Say why the agent cannot work with this model, or return None if it can."""
        if api not in self.apis:
            return f"{self.name} speaks the {' or '.join(self.apis)} API, and this model's provider speaks {api}."
        if not re.fullmatch(r"\w[\w.:/@+-]*", model):  # it goes into settings files, and onto command lines
            return f"for {self.name}, a model's name can hold only letters, digits and `_.:/@+-`."
        return None


def _find_outermost_place(path: str) -> str:
    """Return the entry of the home folder, or of a shared folder in it, that holds an agent's file."""
    path = str(PurePosixPath(path))
    shared = next((f"{folder}/" for folder in _SHARED_FOLDERS if path.startswith(f"{folder}/")), "")
    return shared + path.removeprefix(shared).partition("/")[0]
