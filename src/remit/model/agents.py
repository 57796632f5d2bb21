"""A coding agent's program, or a remote agent's gateway, as a grant pins it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, Self

BUILTIN = "builtin"
PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
PLACEHOLDERS = ("url", "key", "model", "api", "home", "real_home", "workspace", "folders")
_SHARED_FOLDERS = (".config", ".local/share", ".local/state", ".cache")
_IN_HOME = re.compile(r"\{\{\s*home\s*\}\}([\w./-]*)")
_RUNTIMES = re.compile(r"(?:python|node|npx|bunx?|deno|uvx?|pipx|java|ruby|go|cargo|docker|env|(?:ba|z)?sh)[\d.]*")
"""Programs that start an agent, and whose own folders are none of its."""


@dataclass(frozen=True)
class AgentProgram:
    """Its arguments, variables, files and session may hold placeholders, as `{{url}}`."""

    name: str
    command: tuple[str, ...]
    apis: tuple[str, ...]
    install: str | None = None
    helper_models: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    """By path within `{{home}}`, the private folder for its settings."""
    session: str = "{}"
    """JSON: the `_meta` of its session."""
    patience: float = 20
    """The seconds for which it can be trusted to wait on a tool."""
    listens: bool = False
    """It talks to itself through a port."""
    gateway: str | None = None
    """A remote agent's address and the name of its secret. Such an agent has no command."""

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        sequences = {name: tuple(data[name]) for name in ("command", "apis", "helper_models")}
        return cls(**{**data, **sequences})

    @property
    def files_in_home(self) -> tuple[str, ...]:
        """Those of its `files` that it finds by $HOME, since nothing gives it their place in `{{home}}`."""
        told = self._told_places
        return tuple(path for path in self.files if not any(PurePosixPath(path).is_relative_to(each) for each in told))

    @property
    def places_in_home(self) -> tuple[str, ...]:
        """The files and folders under $HOME where it is taken to keep its settings and its state."""
        places = [_outermost_place(path) for path in self.files_in_home]
        names = [PurePosixPath(place).name.lstrip(".") for place in places]
        if self.command and (places or not self._told_folders):
            program = PurePosixPath(self.command[0]).name
            names += [name for name in (self.name, program) if not _RUNTIMES.fullmatch(name)]
            names += [PurePosixPath(_outermost_place(path)).name.lstrip(".") for path in self.files]
        places += [place for name in names for place in (f".{name}", *(f"{each}/{name}" for each in _SHARED_FOLDERS))]
        return tuple(dict.fromkeys(places))

    @property
    def _told_places(self) -> list[str]:
        """The paths within `{{home}}` that it is given. `{{home}}` itself is the empty one."""
        texts = (*self.command, *self.env.values(), self.session)
        return [found.strip("/") for text in texts for found in _IN_HOME.findall(text)]

    @property
    def _told_folders(self) -> list[str]:
        return [place for place in self._told_places if place not in self.files]

    @property
    def missing(self) -> str:
        """What to say if its program cannot be found."""
        how = f" Install it with `{self.install}`." if self.install else ""
        return f"The agent {self.name} is missing: there is no program {self.command[0]} that its runs can start.{how}"

    def misfit(self, api: str, model: str) -> str | None:
        """Why it cannot work with this model."""
        if api not in self.apis:
            return f"{self.name} speaks the {' or '.join(self.apis)} API, and this model's provider speaks {api}."
        if not re.fullmatch(r"\w[\w.:/@+-]*", model):  # it goes into settings files, and onto command lines
            return f"for {self.name}, a model's name can hold only letters, digits and `_.:/@+-`."
        return None


def _outermost_place(path: str) -> str:
    """The entry of the home folder, or of a folder that tools share there, that holds one of an agent's files."""
    path = str(PurePosixPath(path))
    shared = next((f"{each}/" for each in _SHARED_FOLDERS if path.startswith(f"{each}/")), "")
    return shared + path.removeprefix(shared).partition("/")[0]


EXAMPLE_MODEL = "anthropic:claude-sonnet-5-5"
