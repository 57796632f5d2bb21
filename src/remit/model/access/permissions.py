"""What a revision requests and a grant allows: the table of the kinds of permission, and the limits on resources.

To add a kind, give it a row in `PERMISSION_KINDS`, a field in `PermissionFields`, and its flags in `cli/commands`.
"""

import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any, NamedTuple, Self

from remit.model.access.credential_hosts import (
    covers_credential,
    describe_credential,
    flatten_credentials,
    format_credentials,
    group_credentials,
    parse_credentials,
)
from remit.model.access.github_rights import (
    covers_github_right,
    describe_github_right,
    flatten_github_rights,
    format_github_rights,
    parse_github_right,
    sort_github_rights,
)
from remit.model.access.hosts import ANY
from remit.model.access.permission_kind import PermissionKind, ValueType
from remit.model.access.request_rules import covers_entry, get_rule, parse_network
from remit.model.access.sockets import covers_socket, describe_port, parse_ports
from remit.model.errors import BadInput
from remit.model.fast_dataclass import fast_construct, frozen
from remit.model.limits import GIB
from remit.model.secrets.secret import check_secret_name
from remit.model.text.sizes import format_size, parse_size
from remit.model.text.spelling import did_you_mean

AGENT_TOOLS = ("read_file", "write_file", "edit_file", "list_files", "search", "shell", "fetch", "ask")
"""The tools that `permissions.tools` can narrow. `finish` is always there."""
WEB_SEARCH = "web_search"
"""The tool that the model's provider carries out. A task has it only by naming it."""
_KNOWN_TOOLS = (*AGENT_TOOLS, WEB_SEARCH)


def parse_tool(written: str) -> str:
    """Parse the name of a built-in tool, in any letter case, or of an MCP server's as `server.tool`.

    Raises BadInput.
    """
    if written.lower() in (*_KNOWN_TOOLS, "finish"):
        return written.lower()
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}\.[A-Za-z0-9_./-]{1,128}", written):
        known = f"The tools are {', '.join(_KNOWN_TOOLS)}, and each of an MCP server's as server.tool."
        raise BadInput(f"{written[:80]!r} is not a tool. {did_you_mean(written, _KNOWN_TOOLS, known)}")
    return written


def sort_tools(tools: Iterable[str]) -> tuple[str, ...]:
    """Return the tools without repeats: the built-in ones in their usual order, and then MCP servers' by name."""
    named = set(tools)
    return (*(tool for tool in _KNOWN_TOOLS if tool in named), *sorted(tool for tool in named if "." in tool))


def can_be_created(write_path: str) -> bool:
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


SETUP_HOST = "setup-host"

PERMISSION_KINDS = (
    PermissionKind(
        key="read",
        name="read",
        value_type=ValueType.PATHS,
        covers=covers_path,
        implied_by="write",
        is_sandbox_limit=True,
        is_stored_when_empty=True,
        beyond_bounds="reading {}",
        risk=None,
        description="Files and folders that it may read, besides its workspace.",
        tool_description="Further existing paths that it needs to read.",
        review_line=None,
        label="Read",
        add_label="Also read a path",
        plural="read paths",
    ),
    PermissionKind(
        key="write",
        name="write",
        value_type=ValueType.PATHS,
        covers=covers_path,
        is_sandbox_limit=True,
        is_stored_when_empty=True,
        beyond_bounds="writing to {}",
        risk="write paths",
        description="Files and folders that it may read and change. A `*` in the last name stands for any text.",
        tool_description="Paths that it needs to write to. It has none otherwise.",
        review_line=None,
        label="Write to",
        add_label="Also write to a path",
        verb="write to",
        plural="write paths",
    ),
    PermissionKind(
        key="network",
        name="host",
        argument_name="hosts",
        value_type=ValueType.HOSTS,
        normalize=parse_network,
        covers=covers_entry,
        is_sandbox_limit=True,
        is_stored_when_empty=True,
        beyond_bounds="reaching {}",
        risk="hosts",
        description=(
            "The hosts that it may reach, or `any`, or `none` (the default). An entry like `GET "
            "shop.example/orders/*` allows only some requests to a host."
        ),
        tool_description="Hosts that it needs to reach. It has no network otherwise.",
        review_line=None,
        label="Reach",
        add_label="Also reach a host",
        verb="reach",
        plural="hosts",
    ),
    PermissionKind(
        key="sockets",
        name="socket",
        value_type=ValueType.SOCKETS,
        covers=covers_socket,
        is_sandbox_limit=True,
        beyond_bounds="connecting to {}",
        risk="sockets",
        description="Unix sockets that it may connect to: a socket's path, a folder of them, or '@name'.",
        api_note="Unix sockets, folders of them, or `@name` for an abstract one.",
        tool_description="Unix sockets that it needs, such as a local database's.",
        review_line="{}",
        label="Connect to",
        add_label="Also connect to a socket",
        verb="connect to",
        plural="socket paths",
    ),
    PermissionKind(
        key="listen",
        name="listen",
        value_type=ValueType.PORTS,
        normalize=parse_ports,
        is_sandbox_limit=True,
        beyond_bounds="listening on {}",
        risk="ports to listen on",
        description=(
            "Ports of this machine's 127.0.0.1 that it may listen on, where other programs can reach it. `0` is any "
            "free port."
        ),
        api_note="Ports of the server's 127.0.0.1, where `0` is any free one. An answer gives them as text.",
        tool_description="Ports of 127.0.0.1 on which other programs must reach it.",
        review_line="on {} of 127.0.0.1, where other programs can reach it",
        label="Listen on port",
        add_label="Also listen on a port",
        verb="listen on",
        plural="ports",
        describe_entry=describe_port,
    ),
    PermissionKind(
        key="processes",
        name="processes",
        value_type=ValueType.SWITCH,
        is_sandbox_limit=True,
        beyond_bounds="seeing other processes",
        risk="a view of other processes",
        description=(
            "With `true`, it may see other processes and their command lines, but not signal them. How many it may "
            "start is `limits.processes`."
        ),
        tool_description="True if it needs to see other processes, as pgrep does.",
        review_line="see the others, with their command lines, but not signal them",
        label="See other processes",
        add_label="See other processes",
        verb="see other",
    ),
    PermissionKind(
        key="tools",
        name="tool",
        value_type=ValueType.NAMES,
        parse_entry=parse_tool,
        normalize=sort_tools,
        is_sandbox_limit=False,
        agents_only="this task has no tools that Remit can allow or deny.",
        is_stored_when_empty=True,
        beyond_bounds=None,  # but `Person.list_beyond_bounds` keeps the tools of MCP servers for admins
        risk="MCP tools",
        description=(
            "The tools that an agent may use. Write an MCP server's tool as `server.tool`. The default is every "
            "built-in tool but `web_search`."
        ),
        review_line=None,
        label="Tool",
        add_label="Also use a tool",
        verb="use the tool",
        plural="tools",
    ),
    PermissionKind(
        key="secrets",
        name="secret",
        value_type=ValueType.NAMES,
        parse_entry=check_secret_name,
        is_sandbox_limit=False,
        is_stored_when_empty=True,
        beyond_bounds=None,
        risk="secrets",
        description="The names of the secrets that it gets as variables.",
        review_line=None,
        label="Secret",
        add_label="Also have a secret",
        plural="secrets",
    ),
    PermissionKind(
        key="credentials",
        name="credential",
        value_type=ValueType.CREDENTIALS,
        normalize=parse_credentials,
        covers=covers_credential,
        is_sandbox_limit=True,
        beyond_bounds=None,  # the secret is the owner's own, and `network` bounds the host
        risk="credentials",
        description=(
            "Secrets that it uses without holding them, each with the hosts that Remit sends it to, as in "
            "`{SHOP_TOKEN: shop.example}`."
        ),
        review_line="{}; it holds a placeholder",
        label="Credential",
        add_label="Also use a credential, as NAME=host",
        plural="credentials",
        describe_entry=describe_credential,
    ),
    PermissionKind(
        key="delete",
        name="delete",
        value_type=ValueType.SWITCH,
        is_sandbox_limit=True,
        agents_only="`delete` is for agents: a shell task may delete within its write paths.",
        is_stored_when_empty=True,
        beyond_bounds=None,
        risk=None,
        description="With `true`, an agent may delete existing files in its write paths. A shell task always may.",
        tool_description="With `prompt`: true if it needs to delete files that are already in its `write` paths.",
        review_line=None,
        label="Delete existing files",
        add_label="Delete existing files",
    ),
    PermissionKind(
        key="pull_request",
        name="pull-request",
        value_type=ValueType.SWITCH,
        is_sandbox_limit=False,
        beyond_bounds=None,
        risk="pull requests",
        description="With `true`, Remit opens a draft pull request for what a successful run changed.",
        tool_description="With a github: `repository`, true to have a draft pull request opened for a run's changes.",
        review_line=None,
        label="Open draft pull requests",
        add_label=None,
    ),
    PermissionKind(
        key="github",
        name="github",
        value_type=ValueType.GITHUB,
        parse_entry=parse_github_right,
        normalize=sort_github_rights,
        covers=covers_github_right,
        is_sandbox_limit=False,
        beyond_bounds=None,  # it is done with the owner's own access to the repository
        risk=None,
        description="What Remit may read and do for it in its github: `repository`. The run never holds the token.",
        tool_description="With a github: `repository`, what a run may do there.",
        review_line="{}",
        label="On GitHub",
        add_label="Also allow on GitHub, as comment=1 or label=bug",
        plural="rights on GitHub",
        describe_entry=describe_github_right,
    ),
    PermissionKind(
        key="setup_network",
        name=SETUP_HOST,
        setup_key="network",
        value_type=ValueType.HOSTS,
        normalize=parse_network,
        covers=covers_entry,
        is_sandbox_limit=True,
        beyond_bounds="reaching {} in its setup",
        risk=None,
        description="Hosts that the setup may reach, `any`, or `none` (the default). It has none of the work's.",
        review_line="{}, only while its setup runs",
        label="In setup, reach",
        add_label="Also let its setup reach a host",
        verb="reach",
        plural="setup's hosts",
    ),
    PermissionKind(
        key="setup_secrets",
        name="setup-secret",
        setup_key="secrets",
        value_type=ValueType.NAMES,
        parse_entry=check_secret_name,
        is_sandbox_limit=False,
        beyond_bounds=None,
        risk=None,
        description="The names of the secrets that the setup gets as variables. It has none of the work's.",
        review_line="{}, only while its setup runs",
        label="In setup, secret",
        add_label="Also give its setup a secret",
        plural="setup's secrets",
    ),
    PermissionKind(
        key="setup_credentials",
        name="setup-credential",
        setup_key="credentials",
        value_type=ValueType.CREDENTIALS,
        normalize=parse_credentials,
        covers=covers_credential,
        is_sandbox_limit=True,
        beyond_bounds=None,
        risk=None,
        description="Secrets that the setup uses without holding them, each with its hosts. It has none of the work's.",
        review_line="{} while its setup runs; it holds a placeholder",
        label="In setup, credential",
        add_label="Also let its setup use a credential, as NAME=host",
        plural="setup's credentials",
        describe_entry=describe_credential,
    ),
)
SETUP_KINDS = {kind.setup_key: kind for kind in PERMISSION_KINDS if kind.setup_key}
"""The kinds that a manifest has under `setup`, by their keys there."""
WORK_KINDS = tuple(kind for kind in PERMISSION_KINDS if not kind.setup_key)
"""The kinds that a manifest has under `permissions`."""
KINDS_BY_KEY = {kind.key: kind for kind in PERMISSION_KINDS}
KINDS_BY_NAME = {kind.name: kind for kind in PERMISSION_KINDS}
BOUNDED_KINDS = tuple(kind for kind in WORK_KINDS if kind.beyond_bounds)
"""The kinds that make up a person's bounds."""


def order_kinds(*first_keys: str) -> tuple[PermissionKind, ...]:
    """Return every kind: those with these keys first, and then the rest in the table's order."""
    return tuple(KINDS_BY_KEY[key] for key in dict.fromkeys([*first_keys, *KINDS_BY_KEY]))


_SUMMARY_ORDER = order_kinds(
    "read", "write", "delete", "pull_request", "network", "sockets", "listen", "processes", "secrets"
)


class Right(NamedTuple):
    """One thing that a grant can allow, such as reading one path."""

    kind: str
    """The `name` of a kind of permission."""
    target: str = ""
    """One entry of that kind. A switch has none."""

    def as_option(self, verb: str) -> str:
        """Return the option of `remit approve` that allows or denies this right, such as `--allow-read /data`."""
        return f"--{verb}-{self.kind} {shlex.quote(self.target)}" if self.target else f"--{verb}-{self.kind}"


@frozen
class PermissionFields:
    """A typed field for each kind of permission, shared by `Permissions` and `Rights`, which each add `tools`."""

    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    network: tuple[str, ...] = ()
    """Hosts and then rules, as `request_rules.py` has them, or `any` alone."""
    sockets: tuple[str, ...] = ()
    """The Unix sockets that a run may connect to, or folders of them. An abstract one starts with `@`."""
    listen: tuple[str, ...] = ()
    """The ports of the machine's loopback that a run may listen on. `0` is any that the kernel chooses."""
    processes: bool = False
    """Whether a run may see other processes."""
    secrets: tuple[str, ...] = ()
    credentials: tuple[str, ...] = ()
    """The secrets that the egress proxy sends for a run, each as `NAME=host`."""
    delete: bool = False
    """Whether an agent may delete files that it did not make."""
    pull_request: bool = False
    """Whether Remit pushes a run's branch, and opens a draft pull request for it."""
    github: tuple[str, ...] = ()
    """What Remit reads and does on GitHub for a run, as `github_rights.py` has it."""
    setup_network: tuple[str, ...] = ()
    setup_secrets: tuple[str, ...] = ()
    setup_credentials: tuple[str, ...] = ()

    def get_entries(self, kind: PermissionKind) -> tuple[str, ...]:
        """Return the entries of one kind. A switch that is on counts as one empty entry, as it does in a `Right`."""
        value = getattr(self, kind.key)
        return ("",) if value is True else value or ()


@frozen
class Permissions(PermissionFields):
    """All that a revision requests, or that a grant allows. Paths are absolute, with links resolved."""

    tools: tuple[str, ...] | None = None
    """The agent's tools. A shell task has None, and so has a remote agent."""
    unconfined: bool = False

    @property
    def any_host(self) -> bool:
        return self.unconfined or ANY in self.network

    @property
    def may_search(self) -> bool:
        return WEB_SEARCH in (self.tools or ())

    @property
    def server_tools(self) -> tuple[str, ...]:
        """The tools of MCP servers among `tools`, each as `server.tool`."""
        return tuple(tool for tool in self.tools or () if "." in tool)

    @property
    def all_secrets(self) -> tuple[str, ...]:
        """The secrets of the work and those of the setup, whether a run holds them or they are credentials."""
        return tuple(dict.fromkeys((*self.secrets, *self.setup_secrets, *self.credential_names)))

    @property
    def credential_names(self) -> tuple[str, ...]:
        """The secrets that are credentials of the work or of the setup."""
        return tuple(group_credentials((*self.credentials, *self.setup_credentials)))

    @property
    def has_inspected_hosts(self) -> bool:
        """Whether the proxy must read some of the work's requests, to add a credential or to hold them to a rule."""
        return bool(self.credentials) or any(map(get_rule, self.network))

    def for_setup(self) -> Self:
        """Return the permissions in force while the task's setup runs: its hosts and secrets, and the work's paths."""
        return replace(
            self, tools=None, network=self.setup_network, secrets=self.setup_secrets, credentials=self.setup_credentials
        )

    def can_hold(self, kind: PermissionKind) -> bool:
        """Whether this kind means anything for the task that has these permissions."""
        return not (self.unconfined and kind.is_sandbox_limit) and not (kind.agents_only and self.tools is None)

    def covers(self, kind: PermissionKind, entry: str) -> bool:
        """Whether one of the entries here, of this kind or of a wider one, gives all that `entry` does."""
        wider = self.get_entries(KINDS_BY_KEY[kind.implied_by]) if kind.implied_by else ()
        return any(kind.covers(held, entry) for held in (*self.get_entries(kind), *wider))

    def in_words(self) -> list[str]:
        """Summarise what goes beyond the workspace and the run's own folders, in short phrases."""
        phrases = ["everything: unconfined"] if self.unconfined else []
        for kind in _SUMMARY_ORDER:
            entries = self.get_entries(kind)
            if kind.is_path:
                phrases += (f"{kind.name} {path}" for path in entries)
            elif entries:
                phrases.append(" ".join((kind.key.replace("_", " "), *filter(None, entries))))
        return [*phrases, "tools none"] if self.tools == () else phrases

    def to_json(self) -> dict[str, Any]:
        stored: dict[str, Any] = {}
        for kind in PERMISSION_KINDS:
            value = getattr(self, kind.key)
            if (value or kind.is_stored_when_empty) and self.can_hold(kind):
                stored[kind.key] = list(value) if isinstance(value, tuple) else value
                if kind.value_type is ValueType.CREDENTIALS:
                    stored[kind.key] = format_credentials(value)
                elif kind.value_type is ValueType.GITHUB:
                    stored[kind.key] = format_github_rights(value)
        if self.any_host and not self.unconfined:
            stored["network"] = ANY
        return stored | {"unconfined": self.unconfined}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        fields = {key: tuple(value) if isinstance(value, list) else value for key, value in data.items()}
        for key in fields.keys() & {"credentials", "setup_credentials"}:
            fields[key] = flatten_credentials(data[key])
        if "github" in data:
            fields["github"] = flatten_github_rights(data["github"])
        return fast_construct(cls, fields | {"network": (ANY,)} if data.get("network") == ANY else fields)


@frozen
class Limits:
    """The most that all of a run's processes may use together. None means no limit."""

    memory: int | None = None
    processes: int | None = None
    temp: int | None = None

    def to_json(self) -> dict[str, Any]:
        memory, temp = (format_size(size) if size else "none" for size in (self.memory, self.temp))
        return {"memory": memory, "processes": self.processes or "none", "temp": temp}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        limits = {
            key: value if key == "processes" else parse_size(value) for key, value in data.items() if value != "none"
        }
        return fast_construct(cls, limits)


CONFINED_LIMITS = Limits(memory=8 * GIB, processes=4096, temp=16 * GIB)
