"""A task's definition: complete, checked, and with every default filled in."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import PurePosixPath
from typing import Any, Self

from remit.model.durations import format_duration, parse_duration

AGENT_TOOLS = ("read_file", "write_file", "edit_file", "list_files", "search", "shell")
"""The tools that `permissions.tools` can narrow. `finish` is always there."""


def can_be_made(write_path: str) -> bool:
    """A missing write path is made, as a folder, when a run starts; but not one that is named like a file."""
    return not PurePosixPath(write_path).suffix


@dataclass(frozen=True)
class Permissions:
    """Paths are absolute, with links resolved."""

    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    network: bool = False
    tools: tuple[str, ...] | None = None
    """None for a shell task."""
    unconfined: bool = False

    def to_json(self) -> dict[str, Any]:
        tools = {} if self.tools is None else {"tools": list(self.tools)}
        if self.unconfined:
            return {**tools, "unconfined": True}
        return {
            "read": list(self.read),
            "write": list(self.write),
            "network": "any" if self.network else [],
            **tools,
            "unconfined": False,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(
            read=tuple(data.get("read", ())),
            write=tuple(data.get("write", ())),
            network=data.get("network") == "any",
            tools=tuple(data["tools"]) if "tools" in data else None,
            unconfined=data["unconfined"],
        )


@dataclass(frozen=True)
class Budget:
    run: float = 1.0
    """Dollars."""
    tokens: int = 2_000_000


@dataclass(frozen=True)
class ShellWork:
    command: str | tuple[str, ...]

    @property
    def argv(self) -> tuple[str, ...]:
        return ("/bin/sh", "-ec", self.command) if isinstance(self.command, str) else self.command

    def to_json(self) -> dict[str, Any]:
        return {"shell": self.command if isinstance(self.command, str) else list(self.command)}


@dataclass(frozen=True)
class AgentWork:
    prompt: str
    model: str
    agent: str = "builtin"
    budget: Budget = Budget()

    def to_json(self) -> dict[str, Any]:
        budget = {"run": self.budget.run, "tokens": self.budget.tokens}
        return {"prompt": self.prompt, "agent": self.agent, "model": self.model, "budget": budget}


@dataclass(frozen=True)
class Definition:
    work: ShellWork | AgentWork
    workspace: str
    timezone: str
    schedule: str | None = None
    description: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    permissions: Permissions = Permissions()
    timeout: timedelta | None = timedelta(minutes=30)
    grace: timedelta | None = None
    """None: it follows from the schedule."""
    overlap: str = "skip"
    pause_after: int = 3
    artifacts: tuple[str, ...] = ()

    @property
    def is_agent(self) -> bool:
        return isinstance(self.work, AgentWork)

    def to_json(self) -> dict[str, Any]:
        """The definition under its manifest keys."""
        keys = {
            "description": self.description,
            "schedule": self.schedule,
            "timezone": self.timezone,
            **self.work.to_json(),
            "workspace": self.workspace,
            "env": dict(sorted(self.env.items())) or None,
            "permissions": self.permissions.to_json(),
            "timeout": format_duration(self.timeout) if self.timeout else "none",
            "grace": format_duration(self.grace) if self.grace else None,
            "overlap": self.overlap,
            "pause_after": self.pause_after,
            "artifacts": list(self.artifacts) or None,
        }
        return {key: value for key, value in keys.items() if value is not None}

    def to_text(self) -> str:
        """The form that is stored and digested."""
        return json.dumps(self.to_json(), ensure_ascii=False, separators=(",", ":"), sort_keys=True)

    @classmethod
    def from_text(cls, text: str) -> Self:
        data = json.loads(text)
        work: ShellWork | AgentWork
        if "shell" in data:
            work = ShellWork(data["shell"] if isinstance(data["shell"], str) else tuple(data["shell"]))
        else:
            work = AgentWork(data["prompt"], data["model"], data["agent"], Budget(**data["budget"]))
        return cls(
            work=work,
            workspace=data["workspace"],
            timezone=data["timezone"],
            schedule=data.get("schedule"),
            description=data.get("description"),
            env=data.get("env", {}),
            permissions=Permissions.from_json(data["permissions"]),
            timeout=None if data["timeout"] == "none" else parse_duration(data["timeout"]),
            grace=parse_duration(data["grace"]) if "grace" in data else None,
            overlap=data["overlap"],
            pause_after=data["pause_after"],
            artifacts=tuple(data.get("artifacts", ())),
        )
