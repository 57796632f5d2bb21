"""One task's keys and the manifest's defaults, made into a definition."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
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
from remit.model.access.permissions import AGENT_TOOLS, CONFINED_LIMITS, Limits, Permissions, in_tool_order
from remit.model.access.sockets import ABSTRACT
from remit.model.agents import BUILTIN, EXAMPLE_MODEL
from remit.model.definition import UNMETERED, AgentWork, Definition, ShellWork
from remit.model.github.filters import CHECK_FAILED, PULL_EVENTS, PUSH, GitHub
from remit.model.people import NO_WORKSPACE
from remit.model.repository import Repository, is_path, parse_address
from remit.model.secrets.credentials import find_credential, is_credential_variable
from remit.model.secrets.secret import check_no_clash
from remit.schedule import local_timezone, parse_schedule
from remit.schedule.once import Once
from remit.validation import Location, Section

S = TypeVar("S", bound=Section)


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
                is_once = isinstance(parse_schedule(schedule, timezone), Once)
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
        if repository and repository.on_github:
            permissions = replace(permissions, pull_request=bool(keys.permissions and keys.permissions.pull_request))
        elif own.permissions and own.permissions.pull_request:
            raise Fault(("permissions", "pull_request"), "needs a `repository` that is written as github:owner/name.")
        if remote:
            permissions = replace(permissions, tools=None)
        elif isinstance(work, AgentWork):
            with at("permissions", "tools"):
                check_tools(work.agent, self.config.agents, permissions.tools or ())
        return Definition(
            work=work,
            workspace=workspace,
            timezone=timezone,
            schedule=schedule,
            description=keys.description or None,
            env=keys.env or {},
            permissions=permissions,
            limits=_limits(keys.limits or LimitKeys(), permissions),
            timeout=None if keys.timeout == "none" else keys.timeout or Definition.timeout,
            grace=keys.grace if can_be_late else None,
            pause_after=keys.pause_after or Definition.pause_after,
            artifacts=tuple(keys.artifacts or ()),
            repository=repository,
            **flow,
        )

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
                f"the model's key must not be in a task, where it would be stored and reach the sandbox. "
                f"Keep it with: remit secret set {endpoint.key_variable}",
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
        secrets = tuple(sorted(set(merged.secrets or ())))
        with at("permissions", "secrets"):
            check_no_clash(secrets, keys.env or {})
        if merged.unconfined:
            names_some = asked.read or asked.write or asked.sockets or asked.listen
            if names_some or asked.network not in (None, (ANY,)) or False in (asked.delete, asked.processes):
                raise Fault(("permissions", "unconfined"), "lifts every limit, so the others here would not hold.")
            return Permissions(tools=tools, secrets=secrets, unconfined=True)
        return Permissions(
            read=self._paths("read", merged.read or [], workspace),
            write=self._paths("write", merged.write or [], workspace),
            network=merged.network or (),
            tools=tools,
            secrets=secrets,
            delete=is_agent and bool(merged.delete),
            sockets=self._sockets(merged.sockets or [], workspace),
            listen=merged.listen or (),
            processes=bool(merged.processes),
        )

    def _sockets(self, written: list[str], workspace: Path | None) -> tuple[str, ...]:
        sockets = set()
        for index, each in enumerate(written):
            if workspace is None and not each.startswith(("/", "~", ABSTRACT)):
                raise Fault(("permissions", "sockets", index), "with a `repository`, give a socket by its full path.")
            with at("permissions", "sockets", index):
                sockets.add(self.paths.socket(each, workspace or self.folder))
        return tuple(sorted(sockets))

    def _paths(self, kind: str, written: list[str], workspace: Path | None) -> tuple[str, ...]:
        paths = set()
        for index, each in enumerate(written):
            if workspace is None and not each.startswith(("/", "~")):
                why = "a run may read and change all of its clone already. Give any other place by its full path."
                raise Fault(("permissions", kind, index), why)
            with at("permissions", kind, index):
                paths.add(self.paths.granted(each, workspace or self.folder, write=kind == "write"))
        return tuple(sorted(paths))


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
        advice = f"Name it in `permissions.secrets`, use it as ${name}, and keep it with: remit secret set {name}"
        return Fault(location, f"{what}, and a task is stored and shown as plain text. {advice}")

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
