"""A task's definition: complete, checked, and with every default filled in."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import PurePosixPath
from typing import Any, Self

from remit.model.durations import format_duration, parse_duration
from remit.model.errors import BadInput
from remit.model.hosts import ANY
from remit.model.limits import GIB
from remit.model.sizes import format_size, parse_size
from remit.model.spelling import did_you_mean

AGENT_TOOLS = ("read_file", "write_file", "edit_file", "list_files", "search", "shell", "fetch")
"""The tools that `permissions.tools` can narrow. `finish` is always there."""


def parse_tool(written: str) -> str:
    """A built-in tool, in any letter case, or an MCP server's as `server.tool`."""
    if written.lower() in (*AGENT_TOOLS, "finish"):
        return written.lower()
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}\.[A-Za-z0-9_./-]{1,128}", written):
        known = f"The tools are {', '.join(AGENT_TOOLS)}, and each of an MCP server's as server.tool."
        raise BadInput(f"{written[:80]!r} is not a tool. {did_you_mean(written, AGENT_TOOLS, known)}")
    return written


def in_tool_order(tools: Iterable[str]) -> tuple[str, ...]:
    named = set(tools)
    return (*(tool for tool in AGENT_TOOLS if tool in named), *sorted(tool for tool in named if "." in tool))


def can_be_made(write_path: str) -> bool:
    """A missing write path is made, as a folder, when a run starts; but not one that is named like a file."""
    return not PurePosixPath(write_path).suffix


@dataclass(frozen=True)
class Permissions:
    """Paths are absolute, with links resolved."""

    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    network: tuple[str, ...] = ()
    """Hosts, or `any` alone."""
    tools: tuple[str, ...] | None = None
    """None for a shell task."""
    unconfined: bool = False
    secrets: tuple[str, ...] = ()
    delete: bool = False
    """Whether an agent may delete files that it did not make."""

    @property
    def any_host(self) -> bool:
        return self.unconfined or ANY in self.network

    @property
    def server_tools(self) -> tuple[str, ...]:
        """Those of MCP servers, as `server.tool`."""
        return tuple(tool for tool in self.tools or () if "." in tool)

    def to_json(self) -> dict[str, Any]:
        tools = {} if self.tools is None else {"tools": list(self.tools)}
        if self.unconfined:
            return {**tools, "secrets": list(self.secrets), "unconfined": True}
        return {
            "read": list(self.read),
            "write": list(self.write),
            "network": ANY if self.any_host else list(self.network),
            **tools,
            "secrets": list(self.secrets),
            **({} if self.tools is None else {"delete": self.delete}),
            "unconfined": False,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(
            read=tuple(data.get("read", ())),
            write=tuple(data.get("write", ())),
            network=(ANY,) if data.get("network") == ANY else tuple(data.get("network", ())),
            tools=tuple(data["tools"]) if "tools" in data else None,
            unconfined=data["unconfined"],
            secrets=tuple(data["secrets"]),
            delete=data.get("delete", False),
        )


@dataclass(frozen=True)
class Limits:
    """What all of a run's processes may use together. None: there is no limit."""

    memory: int | None = None
    processes: int | None = None
    temp: int | None = None

    def to_json(self) -> dict[str, Any]:
        memory, temp = (format_size(size) if size else "none" for size in (self.memory, self.temp))
        return {"memory": memory, "processes": self.processes or "none", "temp": temp}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        memory, temp = (None if data[key] == "none" else parse_size(data[key]) for key in ("memory", "temp"))
        return cls(memory, None if data["processes"] == "none" else data["processes"], temp)


CONFINED_LIMITS = Limits(memory=8 * GIB, processes=4096, temp=16 * GIB)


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
    limits: Limits = Limits()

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
            "limits": self.limits.to_json(),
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
            limits=Limits.from_json(data["limits"]),
        )
