"""A coding agent or an OpenClaw gateway, as a grant pins it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

BUILTIN = "builtin"
PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
PLACEHOLDERS = ("url", "key", "model", "api", "home", "workspace", "folders")
_SHARED_FOLDERS = (".config", ".local/share", ".local/state", ".cache")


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
    """For OpenClaw, which has no command: where its turns go, and with which secret."""

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        sequences = {name: tuple(data[name]) for name in ("command", "apis", "helper_models")}
        return cls(**{**data, **sequences})

    @property
    def places_in_home(self) -> tuple[str, ...]:
        """Where under $HOME it looks for its `files` and keeps its state, if nothing tells it of `{{home}}`."""
        if any("home" in PLACEHOLDER.findall(text) for text in (*self.command, *self.env.values(), self.session)):
            return ()
        places = []
        for path in self.files:
            shared = next((each for each in _SHARED_FOLDERS if path.startswith(f"{each}/")), "")
            tool = path.removeprefix(shared).lstrip("/").partition("/")[0]
            places += [f"{shared}/{tool}".lstrip("/"), *(f"{each}/{tool.lstrip('.')}" for each in _SHARED_FOLDERS)]
        return tuple(dict.fromkeys(places))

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
