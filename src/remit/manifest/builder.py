"""One task's keys and the manifest's defaults, made into a definition."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from remit.agents.choice import agent_named, check_model, check_tools
from remit.config import Config
from remit.manifest.errors import Fault, at
from remit.manifest.keys import BudgetKeys, LimitKeys, PermissionKeys, TaskKeys
from remit.manifest.paths import Paths
from remit.manifest.run_options import Flow, budget_of
from remit.model.access.hosts import ANY
from remit.model.access.permission_kind import Holds, PermissionKind
from remit.model.access.permissions import (
    AGENT_TOOLS,
    CONFINED_LIMITS,
    PERMISSION_KINDS,
    Limits,
    Permissions,
    in_tool_order,
)
from remit.model.access.sockets import ABSTRACT
from remit.model.advice import Advice, Command, linked_step
from remit.model.agents import BUILTIN, EXAMPLE_MODEL
from remit.model.definition import UNMETERED, AgentWork, Definition, ShellWork
from remit.model.errors import BadInput
from remit.model.github.filters import CHECK_FAILED, PULL_EVENTS, PUSH, GitHub
from remit.model.people import NO_WORKSPACE
from remit.model.repository import Repository, is_path, parse_address
from remit.model.secrets.credentials import find_credential, is_credential_variable
from remit.model.secrets.secret import check_no_clash
from remit.schedule import local_timezone, parse_schedule
from remit.schedule.once import OnceSchedule
from remit.validation import Location, Section

S = TypeVar("S", bound=Section)

_STORED_KEYS = [field.name for field in fields(Definition) if field.name in TaskKeys.model_fields]


@dataclass
class Builder:
    folder: Path
    """What a relative workspace starts from."""
    paths: Paths
    config: Config

    def build(self, own: TaskKeys, defaults: TaskKeys, earlier: Definition | None) -> Definition:
        """A task keeps its `earlier` zone and model until the manifest names others, whoever applies it and where."""
        keys = _merged(own, defaults)
        refuse_credentials(keys)
        remote = keys.engine.remote if keys.prompt and not own.shell else None
        if remote:
            keys = remote.restrict_keys(own, defaults, keys)
        timezone = keys.timezone or (earlier.timezone if earlier else self._local_timezone)
        schedule = None if (keys.schedule or "none").lower() in ("none", "manual") else keys.schedule
        takes_events = bool(keys.webhook or (keys.github and keys.github.events))
        if schedule:
            with at("schedule"):
                is_once = isinstance(parse_schedule(schedule, timezone), OnceSchedule)
            if is_once and takes_events:
                raise Fault(("schedule",), "a task that runs once is then completed, so it cannot also take events.")
        can_be_late = bool(schedule or keys.after or takes_events or keys.retries or keys.approval == "required")
        if own.grace and not can_be_late:
            raise Fault(("grace",), "applies only to a task with a schedule, a parent, events, retries or approval.")
        work = self._work(own, keys, earlier)
        flow = self._flow.fields(own, keys, is_agent=isinstance(work, AgentWork))
        repository = repository_of(own, keys, flow["github"], self.paths, self.folder)
        with at("workspace"):
            workspace = NO_WORKSPACE if repository else self.paths.workspace(keys.workspace or ".", self.folder)
        base = None if repository else Path(workspace)
        permissions = self._permissions(own, keys, base, is_agent=isinstance(work, AgentWork))
        if permissions.pull_request and not (repository and repository.on_github):
            permissions = replace(permissions, pull_request=False)  # which may be a default, meant for other tasks
            if own.permissions and own.permissions.pull_request:
                raise Fault(
                    ("permissions", "pull_request"), "needs a `repository` that is written as github:owner/name."
                )
        if remote:
            permissions = replace(permissions, tools=None)
        elif isinstance(work, AgentWork):
            with at("permissions", "tools"):
                check_tools(work.agent, self.config.agents, permissions.tools or ())
        worked_out = {
            "work": work,
            "workspace": workspace,
            "timezone": timezone,
            "schedule": schedule,
            "description": keys.description or None,
            "permissions": permissions,
            "limits": _limits(keys.limits or LimitKeys(), permissions),
            "timeout": None if keys.timeout == "none" else keys.timeout or Definition.timeout,
            "grace": keys.grace if can_be_late else None,
            "repository": repository,
            **flow,
        }
        return Definition(**_copy_keys(keys) | worked_out)

    @cached_property
    def _flow(self) -> Flow:
        return Flow(self.config)

    @cached_property
    def _local_timezone(self) -> str:
        with at("timezone"):
            return local_timezone()

    def _work(self, own: TaskKeys, keys: TaskKeys, earlier: Definition | None) -> ShellWork | AgentWork:
        given = own if own.shell or own.prompt else keys
        if given.shell and given.prompt:
            raise Fault(("prompt",), "a task has `shell` or `prompt`, not both.")
        if given.shell:
            for key in ("agent", "model", "budget"):
                if getattr(own, key) is not None:
                    raise Fault((key,), "applies only to a task with a `prompt`.")
            return ShellWork(given.shell)
        if not given.prompt:
            raise Fault((), "needs `shell`, a command to run, or `prompt`, a task for an agent.", missing_key="shell")
        if keys.timeout == "none":
            raise Fault(("timeout",), "an agent task must have a timeout.")
        if keys.engine.remote:
            return AgentWork(given.prompt, keys.model or "", keys.engine.name, UNMETERED)
        with at("agent"):
            agent = agent_named(keys.agent or BUILTIN, self.config.agents)
        before = earlier.work if earlier and not earlier.engine.remote else None
        pinned = before.model if isinstance(before, AgentWork) else None
        model = keys.model or pinned or self.config.agent.model
        if not model:
            problem = f"needs a `model`, such as {EXAMPLE_MODEL}, or a default in config.toml."
            raise Fault(("prompt",), problem, missing_key="model")
        with at("model"):
            endpoint = self.config.endpoint(model)
            check_model(agent, self.config.agents, endpoint)
        variables = keys.env or {}
        written = [given.prompt, keys.description or "", *variables.values()]
        if endpoint.key_variable in variables or any(endpoint.holds_key(text) for text in written):
            raise Fault(
                ("env",) if variables else ("prompt",),
                (
                    "the model's key must not be in a task, where it would be stored and reach the sandbox. "
                    + _keep_as_secret("Keep it", endpoint.key_variable or "")
                ),
            )
        budget = budget_of(keys.budget or BudgetKeys())
        return AgentWork(given.prompt, f"{endpoint.provider}:{endpoint.model}", agent, budget)

    def _permissions(self, own: TaskKeys, keys: TaskKeys, workspace: Path | None, *, is_agent: bool) -> Permissions:
        asked, merged = own.permissions or PermissionKeys(), keys.permissions or PermissionKeys()
        if asked.tools is not None and not is_agent:
            raise Fault(("permissions", "tools"), "applies only to a task with a `prompt`.")
        if asked.delete is False and not is_agent:
            raise Fault(("permissions", "delete"), "holds only an agent: a shell task may delete in its write paths.")
        tools = in_tool_order(AGENT_TOOLS if merged.tools is None else merged.tools) if is_agent else None
        with at("permissions", "tools"):
            self.config.tool_servers(tools or ())
        with at("permissions", "secrets"):
            check_no_clash(sorted(set(merged.secrets or ())), keys.env or {})
        if merged.unconfined and any(_needs_sandbox(kind, getattr(asked, kind.key)) for kind in PERMISSION_KINDS):
            raise Fault(("permissions", "unconfined"), "lifts every limit, so the others here would not hold.")
        empty = Permissions(tools=tools, unconfined=bool(merged.unconfined))
        requested = {
            kind.key: self._read_permission(kind, written, workspace)
            for kind in PERMISSION_KINDS
            if (written := getattr(merged, kind.key)) and empty.can_hold(kind)
        }
        return replace(empty, **requested) if requested else empty

    def _read_permission(self, kind: PermissionKind, written: Any, workspace: Path | None) -> Any:
        """Return the value of one kind of permission as it is stored. A task with a repository has no `workspace`."""
        if kind.is_switch:
            return written
        if not kind.is_path:
            return kind.normalize(written)
        paths = []
        for index, path in enumerate(written):
            with at("permissions", kind.key, index):
                if workspace is None:
                    _require_full_path(kind, path)
                paths.append(self.paths.resolve_entry(kind, path, workspace or self.folder))
        return kind.normalize(paths)


def _copy_keys(keys: TaskKeys) -> dict[str, Any]:
    """Return the keys that were given and that `Definition` has a field for, with each list as a tuple."""
    given = ((name, value) for name in _STORED_KEYS if (value := getattr(keys, name)) is not None)
    return {name: tuple(value) if isinstance(value, list) else value for name, value in given}


def _needs_sandbox(kind: PermissionKind, written: Any) -> bool:
    """Whether the value that a task gives this permission sets a limit, which would not hold if it ran unconfined."""
    if not kind.is_sandbox_limit or written is None:
        return False
    if kind.holds is Holds.HOSTS:
        return bool(written != (ANY,))
    return not written if kind.is_switch else bool(written)


def _require_full_path(kind: PermissionKind, path: str) -> None:
    if kind.holds is Holds.SOCKETS:
        if not path.startswith(("/", "~", ABSTRACT)):
            raise BadInput("with a `repository`, give a socket by its full path.")
    elif not path.startswith(("/", "~")):
        raise BadInput("a run may read and change all of its clone already. Give any other place by its full path.")


def _limits(keys: LimitKeys, permissions: Permissions) -> Limits:
    given = {key: None if value == "none" else value for key, value in vars(keys).items() if value}
    return replace(Limits() if permissions.unconfined else CONFINED_LIMITS, **given)


def _merged(own: S, defaults: S) -> S:
    """A task's key takes the place of the default; within a map, key by key."""
    changes: dict[str, Any] = {}
    for key in own.model_fields_set:
        value, default = getattr(own, key), getattr(defaults, key)
        if isinstance(value, Section) and default:
            value = _merged(value, default)
        elif isinstance(value, dict) and default:
            value = default | value
        changes[key] = value
    return defaults.model_copy(update=changes)


def refuse_credentials(keys: TaskKeys) -> None:
    def fault(location: Location, what: str) -> Fault:
        name = location[1] if location[0] == "env" else "NAME"
        advice = _keep_as_secret(f"Name it in `permissions.secrets`, use it as ${name}, and keep it", str(name))
        return Fault(location, (f"{what}, and a task is stored and shown as plain text. " + advice))

    for location, text in _texts(keys, ()):
        if found := find_credential(text):
            where = f"its line {found.line}" if "\n" in text.strip() else "this"
            raise fault(location, f"{where} seems to hold {found.kind}")
    for variable, value in (keys.env or {}).items():
        if is_credential_variable(variable, value):
            raise fault(("env", variable), "this seems to be a credential")


def _texts(value: object, location: Location) -> Iterator[tuple[Location, str]]:
    if isinstance(value, str):
        yield location, value
    elif isinstance(value, Section | dict | list | tuple):
        named = vars(value) if isinstance(value, Section) else value
        for key, each in named.items() if isinstance(named, dict) else enumerate(named):
            if each:
                yield from _texts(each, (*location, key))


_HAVE_A_BRANCH = (*PULL_EVENTS, CHECK_FAILED, PUSH)


def repository_of(
    own: TaskKeys, keys: TaskKeys, github: GitHub | None, paths: Paths, folder: Path
) -> Repository | None:
    """A task's own `workspace` or `repository` sets the other's default aside."""
    if keys.repository is None or (own.workspace and not own.repository):
        return None
    if own.workspace or (keys.workspace and not own.repository):
        raise Fault(("repository",), "a task has `workspace` or `repository`, not both: it works in the clone.")
    if not (written := keys.repository.source):
        raise Fault(("repository",), "needs a `source`: a folder, a git URL or github:owner/name.")
    if written.lower().startswith("file:///"):
        written = written[len("file://") :]
    with at("repository"):
        source = paths.repository(written, folder) if is_path(written) else parse_address(written)
    has_branches = github is not None and not set(github.events).isdisjoint(_HAVE_A_BRANCH)
    is_asked = bool(own.repository and own.repository.event_branch)
    found = Repository(source, keys.repository.branch, bool(keys.repository.event_branch) and has_branches)
    if is_asked and not has_branches:
        raise Fault(("repository", "event_branch"), f"needs one of these `github` events: {', '.join(_HAVE_A_BRANCH)}.")
    if found.event_branch and not found.on_github:
        raise Fault(("repository", "event_branch"), "needs a `source` that is written as github:owner/name.")
    if found.event_branch and github and github.forks:
        raise Fault(("repository", "event_branch"), "never takes a fork's branch, so it cannot go with `github.forks`.")
    return found


def _keep_as_secret(instruction: str, name: str) -> Advice:
    return linked_step(f"{instruction} with", Command("secret set", name), on_page=f"{instruction} as a secret")
