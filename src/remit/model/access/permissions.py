"""What a revision requests, and a grant allows: paths, hosts, tools, secrets, and a share of the machine."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any, Self

from remit.model.access.hosts import ANY
from remit.model.errors import BadInput
from remit.model.fast_dataclass import assembled
from remit.model.limits import GIB
from remit.model.text.sizes import format_size, parse_size
from remit.model.text.spelling import did_you_mean

AGENT_TOOLS = ("read_file", "write_file", "edit_file", "list_files", "search", "shell", "fetch", "ask")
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
    """Whether a missing write path is made as a folder when a run uses it as one. Not if it is named like a file."""
    return not PurePosixPath(write_path).suffix and not is_pattern(write_path)


def is_pattern(granted: str) -> bool:
    """Whether the path's last name has a `*`, which stands for any text."""
    return "*" in granted.rpartition("/")[2]


def covers_path(granted: str, path: str) -> bool:
    """Whether `path` is the granted path, or an entry that its pattern matches, or lies inside either."""
    if not is_pattern(granted):
        return path == granted or path.startswith(granted.rstrip("/") + "/")
    folder, _, pattern = granted.rpartition("/")
    name = path.removeprefix(f"{folder}/").partition("/")[0]
    if name.startswith(".") and not pattern.startswith("."):  # as in a shell
        return False
    return path.startswith(f"{folder}/") and fnmatchcase(name, re.sub(r"[?[]", r"[\g<0>]", pattern))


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
    pull_request: bool = False
    """Whether Remit pushes a run's branch, and opens a draft pull request for it."""
    sockets: tuple[str, ...] = ()
    """The Unix sockets that it may connect to, or folders of them. An abstract one starts with `@`."""
    listen: tuple[str, ...] = ()
    """The ports of the machine's loopback that it may listen on. `0` is any that the kernel chooses."""
    processes: bool = False
    """Whether it may see other processes."""

    @property
    def any_host(self) -> bool:
        return self.unconfined or ANY in self.network

    @property
    def server_tools(self) -> tuple[str, ...]:
        """Those of MCP servers, as `server.tool`."""
        return tuple(tool for tool in self.tools or () if "." in tool)

    def in_words(self) -> list[str]:
        """What goes beyond the workspace and the run's own folders."""
        return [
            *(["everything: unconfined"] if self.unconfined else []),
            *(f"read {path}" for path in self.read),
            *(f"write {path}" for path in self.write),
            *(["delete"] if self.delete else []),
            *(["pull request"] if self.pull_request else []),
            *([f"network {' '.join(self.network)}"] if self.network else []),
            *(f"socket {path}" for path in self.sockets),
            *([f"listen {' '.join(self.listen)}"] if self.listen else []),
            *(["processes"] if self.processes else []),
            *([f"secrets {' '.join(self.secrets)}"] if self.secrets else []),
            *([f"tools {' '.join(self.tools) or 'none'}"] if self.tools is not None else []),
        ]

    def to_json(self) -> dict[str, Any]:
        tools = {} if self.tools is None else {"tools": list(self.tools)}
        publishing = {"pull_request": True} if self.pull_request else {}
        if self.unconfined:
            return {**tools, "secrets": list(self.secrets), **publishing, "unconfined": True}
        return {
            "read": list(self.read),
            "write": list(self.write),
            "network": ANY if self.any_host else list(self.network),
            # Left out when empty, so that a definition which has none of these keeps its digest.
            **({"sockets": list(self.sockets)} if self.sockets else {}),
            **({"listen": list(self.listen)} if self.listen else {}),
            **({"processes": True} if self.processes else {}),
            **tools,
            "secrets": list(self.secrets),
            **({} if self.tools is None else {"delete": self.delete}),
            **publishing,
            "unconfined": False,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        fields = {key: tuple(value) if isinstance(value, list) else value for key, value in data.items()}
        return assembled(cls, fields | {"network": (ANY,)} if data.get("network") == ANY else fields)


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
        limits = {key: each if key == "processes" else parse_size(each) for key, each in data.items() if each != "none"}
        return assembled(cls, limits)


CONFINED_LIMITS = Limits(memory=8 * GIB, processes=4096, temp=16 * GIB)
