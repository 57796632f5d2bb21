"""Builds a task's definition from its keys and its manifest's defaults, and checks the rules that span keys.

Throughout, `own` is the keys that the task itself gives, and `keys` is those merged over the defaults. A key that does
not apply to the task is refused if it is the task's own, and dropped if it is only a default.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from remit.agents.choice import add_irremovable_tools, check_models, check_tools, check_web_search, resolve_agent_name
from remit.config import Config
from remit.manifest.errors import KeyFault, at_key
from remit.manifest.github import fit_trigger_to_repository
from remit.manifest.github_rights import fit_github_rights
from remit.manifest.keys import BudgetKeys, LimitKeys, PermissionKeys, TaskKeys
from remit.manifest.parameters import build_parameters
from remit.manifest.paths import PathResolver
from remit.manifest.pinned_files import PinnedFileReader
from remit.manifest.prompt_file import refuse_file_name_as_prompt, substitute_prompt_file
from remit.manifest.run_options import RunOptionsBuilder, build_budget, build_next_run
from remit.manifest.setup import build_setup
from remit.manifest.skills import SkillBuilder
from remit.model.access.credential_hosts import add_credential_hosts, check_not_held
from remit.model.access.github_rights import flatten_github_rights
from remit.model.access.hosts import ANY
from remit.model.access.permission_kind import PermissionKind, ValueType
from remit.model.access.permissions import (
    AGENT_TOOLS,
    CONFINED_LIMITS,
    WORK_KINDS,
    Limits,
    Permissions,
    sort_tools,
)
from remit.model.access.sockets import ABSTRACT
from remit.model.advice import Advice, Command, linked_step
from remit.model.agents import BUILTIN, EXAMPLE_MODEL
from remit.model.definition import UNMETERED, AgentWork, Definition, ShellWork
from remit.model.errors import BadInput
from remit.model.github.filters import EVENTS_WITH_BRANCH, GitHubTrigger
from remit.model.people import NO_WORKSPACE
from remit.model.repository import Repository, is_path, parse_address
from remit.model.secrets.credentials import find_credential, is_credential_variable
from remit.model.secrets.secret import check_no_clash
from remit.model.skills.skill import Skill
from remit.schedule import local_timezone, parse_schedule
from remit.schedule.once import OnceSchedule
from remit.schedule.words import normalize_spacing
from remit.validation import Location, Section

S = TypeVar("S", bound=Section)

_STORED_KEYS = [each.name for each in fields(Definition) if each.name in TaskKeys.model_fields]


@dataclass
class DefinitionBuilder:
    """Builds the definitions of the tasks whose manifests are in one folder."""

    folder: Path
    """The folder that a relative workspace starts from."""
    paths: PathResolver
    config: Config
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    """What a relative schedule, such as `in 20 minutes`, counts from."""
    is_edit: bool = False
    """Whether the author was shown the task's fixed schedule, so that a relative one in its place is meant anew."""
    reads_files: bool = True
    """Whether a key may name a file to be read, which is only for an author who is on this machine."""

    @cached_property
    def files(self) -> PinnedFileReader:
        return PinnedFileReader(self.folder, self.paths, is_allowed=self.reads_files)

    def build(self, own: TaskKeys, defaults: TaskKeys, earlier: Definition | None) -> Definition:
        """Build one task's definition, or raise KeyFault for its first fault.

        `earlier` is the task's current definition, if it exists. The task keeps that time zone and model until the
        manifest names others, whoever applies it and where.
        """
        with substitute_prompt_file(own, defaults, self.files, earlier) as with_prompt:
            definition = self._build_definition(with_prompt, defaults, earlier)
            refuse_file_name_as_prompt(definition, self.folder, self.paths, earlier, reads_files=self.reads_files)
        return definition

    def _build_definition(self, own: TaskKeys, defaults: TaskKeys, earlier: Definition | None) -> Definition:
        keys = _merge_defaults(own, defaults)
        _refuse_credentials(keys)
        remote = keys.engine.remote if keys.prompt and not own.shell else None
        if remote:
            keys = remote.restrict_keys(own, defaults, keys)
        timezone = keys.timezone or (earlier.timezone if earlier else self._local_timezone)
        schedule = None if (keys.schedule or "none").lower() in ("none", "manual") else keys.schedule
        takes_events = bool(keys.webhook or (keys.github and keys.github.events))
        phrase, is_once = None, False
        if schedule:
            with at_key("schedule"):
                schedule, phrase = self._build_schedule(schedule, timezone, earlier)
                is_once = isinstance(parse_schedule(schedule, timezone), OnceSchedule)
            if is_once and takes_events:
                raise KeyFault(("schedule",), "a task that runs once is then completed, so it cannot also take events.")
        jitter = keys.jitter if schedule and keys.jitter != "none" else None
        if own.jitter not in (None, "none") and not schedule:
            raise KeyFault(("jitter",), "applies only to a task with a schedule.")
        can_be_late = bool(schedule or keys.after or takes_events or keys.retries or keys.approval == "required")
        if own.grace and not can_be_late:
            raise KeyFault(("grace",), "applies only to a task with a schedule, a parent, events, retries or approval.")
        parameters = build_parameters(
            keys.parameters or {}, starts_by_itself=bool(schedule or keys.after or takes_events)
        )
        work = self._build_work(own, keys, earlier)
        run_options = self._run_options.build_fields(own, keys, is_agent=isinstance(work, AgentWork))
        repository = _build_repository(own, keys, run_options["github"], self.paths, self.folder)
        with at_key("workspace"):
            workspace = NO_WORKSPACE if repository else self.paths.resolve_workspace(keys.workspace or ".", self.folder)
        base = None if repository else Path(workspace)
        permissions = self._build_permissions(own, keys, base, is_agent=isinstance(work, AgentWork))
        if permissions.pull_request and not (repository and repository.on_github):
            permissions = replace(permissions, pull_request=False)  # it may be a default, meant for other tasks
            if own.permissions and own.permissions.pull_request:
                raise KeyFault(
                    ("permissions", "pull_request"), "needs a `repository` that is written as github:owner/name."
                )
        permissions = fit_github_rights(own, repository, permissions)
        run_options["github"] = fit_trigger_to_repository(
            run_options["github"], own.github, repository, opens_pull_requests=permissions.pull_request
        )
        if remote:
            permissions = replace(permissions, tools=None)
        elif isinstance(work, AgentWork):
            with at_key("permissions", "tools"):
                check_tools(work.agent, self.config.agents, permissions.tools or ())
                if permissions.may_search:
                    check_web_search(work.agent, self.config.endpoints(work.models))
        setup, permissions = build_setup(own, keys, permissions)
        derived = {
            "setup": setup,
            "work": work,
            "skills": self._build_skills(own, keys, work, earlier),
            "workspace": workspace,
            "timezone": timezone,
            "schedule": schedule,
            "schedule_phrase": phrase,
            "jitter": jitter,
            "next_run": build_next_run(own, keys, repeats=bool(schedule) and not is_once),
            "description": keys.description or None,
            "permissions": permissions,
            "limits": _build_limits(keys.limits or LimitKeys(), permissions),
            "timeout": None if keys.timeout == "none" else keys.timeout or Definition.timeout,
            "grace": keys.grace if can_be_late else None,
            "repository": repository,
            "parameters": parameters,
            **run_options,
        }
        return Definition(**_copy_keys(keys) | derived)

    @cached_property
    def _skills(self) -> SkillBuilder:
        return SkillBuilder(self.files)

    def _build_skills(
        self, own: TaskKeys, keys: TaskKeys, work: ShellWork | AgentWork, earlier: Definition | None
    ) -> tuple[Skill, ...]:
        if isinstance(work, AgentWork) and not work.engine.remote:
            return self._skills.build(keys.skills or (), earlier.skills if earlier else ())
        if own.skills and isinstance(work, AgentWork):
            raise KeyFault(("skills",), f"cannot be given to {work.agent}, which has its own. Install them there.")
        if own.skills:
            raise KeyFault(("skills",), "applies only to a task with a `prompt`.")
        return ()

    @cached_property
    def _run_options(self) -> RunOptionsBuilder:
        return RunOptionsBuilder(self.config)

    @cached_property
    def _local_timezone(self) -> str:
        with at_key("timezone"):
            return local_timezone()

    def _build_schedule(self, written: str, timezone: str, earlier: Definition | None) -> tuple[str, str | None]:
        """Return the schedule to store, and the phrase that it was fixed from, if it was.

        A schedule is fixed once. It stays while it is written as the same phrase or, as in an export, its fixed form.
        """
        phrase = normalize_spacing(written)
        if earlier and earlier.schedule:
            is_same_phrase = phrase == earlier.schedule_phrase and not self.is_edit
            if earlier.schedule_phrase and (is_same_phrase or written == earlier.schedule):
                return earlier.schedule, earlier.schedule_phrase
        with suppress(BadInput):
            parse_schedule(written, timezone)
            return written, None
        return self._fix_schedule(written, timezone, earlier.schedule if earlier else None), phrase

    def _fix_schedule(self, written: str, timezone: str, earlier: str | None) -> str:
        from remit.schedule.fixing import fix_schedule

        return fix_schedule(written, timezone, self.now, earlier)

    def _build_work(self, own: TaskKeys, keys: TaskKeys, earlier: Definition | None) -> ShellWork | AgentWork:
        """Build what the task does: a shell command, or an agent's prompt with its model and budget."""
        work_keys = own if own.shell or own.prompt else keys
        if work_keys.shell and work_keys.prompt:
            raise KeyFault(("prompt",), "a task has `shell` or `prompt`, not both.")
        if work_keys.shell:
            for key in ("agent", "model", "budget"):
                if getattr(own, key) is not None:
                    raise KeyFault((key,), "applies only to a task with a `prompt`.")
            return ShellWork(work_keys.shell)
        if not work_keys.prompt:
            raise KeyFault(
                (), "needs `shell`, a command to run, or `prompt`, a task for an agent.", missing_key="shell"
            )
        if keys.timeout == "none":
            raise KeyFault(("timeout",), "an agent task must have a timeout.")
        if keys.engine.remote:
            return AgentWork(work_keys.prompt, str(keys.model or ""), keys.engine.name, UNMETERED)
        with at_key("agent"):
            agent = resolve_agent_name(keys.agent or BUILTIN, self.config.agents)
        earlier_work = earlier.work if earlier and not earlier.engine.remote else None
        earlier_model = earlier_work.models if isinstance(earlier_work, AgentWork) else None
        model = keys.model or earlier_model or self.config.agent.model
        if not model:
            problem = f"needs a `model`, such as {EXAMPLE_MODEL}, or a default in config.toml."
            raise KeyFault(("prompt",), problem, missing_key="model")
        with at_key("model"):
            endpoints = self.config.endpoints(model)
            check_models(agent, self.config.agents, endpoints)
        variables = keys.env or {}
        texts = [work_keys.prompt, keys.description or "", *variables.values()]
        for endpoint in endpoints:
            if endpoint.key_variable in variables or any(endpoint.holds_key(text) for text in texts):
                problem = "the model's key must not be in a task, where it would be stored and reach the sandbox. "
                advice = _advise_secret("Keep it", endpoint.key_variable or "")
                raise KeyFault(("env",) if variables else ("prompt",), problem + advice)
        budget = build_budget(keys.budget or BudgetKeys())
        first, *fallbacks = (endpoint.name for endpoint in endpoints)
        return AgentWork(work_keys.prompt, first, agent, budget, tuple(fallbacks))

    def _build_permissions(
        self, own: TaskKeys, keys: TaskKeys, workspace: Path | None, *, is_agent: bool
    ) -> Permissions:
        own_permissions, merged = own.permissions or PermissionKeys(), keys.permissions or PermissionKeys()
        if own_permissions.tools is not None and not is_agent:
            raise KeyFault(("permissions", "tools"), "applies only to a task with a `prompt`.")
        if own_permissions.delete is False and not is_agent:
            raise KeyFault(
                ("permissions", "delete"), "holds only an agent: a shell task may delete in its write paths."
            )
        named = (
            AGENT_TOOLS
            if merged.tools is None
            else add_irremovable_tools((keys.agent or BUILTIN).lower(), merged.tools)
        )
        tools = sort_tools(named) if is_agent else None
        with at_key("permissions", "tools"):
            self.config.tool_servers(tools or ())
        with at_key("permissions", "secrets"):
            check_no_clash(sorted(set(merged.secrets or ())), keys.env or {})
        if merged.unconfined and own_permissions.credentials:
            raise KeyFault(("permissions", "credentials"), "need the sandbox's proxy. Confine it, or use `secrets`.")
        if merged.unconfined and any(_needs_sandbox(kind, getattr(own_permissions, kind.key)) for kind in WORK_KINDS):
            raise KeyFault(("permissions", "unconfined"), "lifts every limit, so the others here would not hold.")
        empty = Permissions(tools=tools, unconfined=bool(merged.unconfined))
        requested = {
            kind.key: self._read_permission(kind, written, workspace)
            for kind in WORK_KINDS
            if kind.key != "tools" and (written := getattr(merged, kind.key)) and empty.can_hold(kind)
        }
        permissions = replace(empty, **requested) if requested else empty
        if not permissions.credentials:
            return permissions
        with at_key("permissions", "credentials"):
            check_no_clash(permissions.credential_names, keys.env or {})
            check_not_held(permissions.credentials, permissions.secrets)
        return replace(permissions, network=add_credential_hosts(permissions.network, permissions.credentials))

    def _read_permission(self, kind: PermissionKind, written: Any, workspace: Path | None) -> Any:
        """Return the value of one kind of permission as it is stored. A task with a repository has no `workspace`."""
        if kind.is_switch:
            return written
        if kind.value_type is ValueType.GITHUB:
            return flatten_github_rights(vars(written))
        if not kind.is_path:
            return kind.normalize(written)
        paths = []
        for index, path in enumerate(written):
            with at_key("permissions", kind.key, index):
                if workspace is None:
                    _require_full_path(kind, path)
                paths.append(self.paths.resolve_entry(kind, path, workspace or self.folder))
        return kind.normalize(paths)


def _merge_defaults(own: S, defaults: S) -> S:
    """Merge a task's keys over the defaults. Maps are merged key by key, and any other value replaces its default."""
    changes: dict[str, Any] = {}
    for key in own.model_fields_set:
        value, default = getattr(own, key), getattr(defaults, key)
        if isinstance(value, Section) and default:
            value = _merge_defaults(value, default)
        elif isinstance(value, dict) and default:
            value = default | {
                name: _merge_defaults(item, default[name]) if isinstance(item, Section) and name in default else item
                for name, item in value.items()
            }
        changes[key] = value
    return defaults.model_copy(update=changes)


def _copy_keys(keys: TaskKeys) -> dict[str, Any]:
    """Return the keys that were given and that `Definition` has a field for, with each list as a tuple."""
    given = ((name, value) for name in _STORED_KEYS if (value := getattr(keys, name)) is not None)
    return {name: tuple(value) if isinstance(value, list) else value for name, value in given}


def _build_repository(
    own: TaskKeys, keys: TaskKeys, github: GitHubTrigger | None, paths: PathResolver, folder: Path
) -> Repository | None:
    """Build the repository that each run clones, or return None if the task has a workspace instead.

    A task's own `workspace` overrides a default `repository`, and the other way round.
    """
    if keys.repository is None or (own.workspace and not own.repository):
        return None
    if own.workspace or (keys.workspace and not own.repository):
        raise KeyFault(("repository",), "a task has `workspace` or `repository`, not both: it works in the clone.")
    if not (written := keys.repository.source):
        raise KeyFault(("repository",), "needs a `source`: a folder, a git URL or github:owner/name.")
    if written.lower().startswith("file:///"):
        written = written[len("file://") :]
    with at_key("repository"):
        source = paths.resolve_repository(written, folder) if is_path(written) else parse_address(written)
    has_branches = github is not None and not set(github.events).isdisjoint(EVENTS_WITH_BRANCH)
    wants_event_branch = bool(own.repository and own.repository.event_branch)
    given = keys.repository
    repository = Repository(
        source,
        given.branch,
        event_branch=bool(given.event_branch) and has_branches,
        from_parent=bool(given.from_parent and keys.after),
        when_open=given.when_open or "update",
        submodules=given.submodules is not False,
        lfs=given.lfs is not False,
    )
    if own.repository and own.repository.from_parent and not keys.after:
        raise KeyFault(("repository", "from_parent"), "needs `after`, which names the parent.")
    if own.repository and own.repository.when_open and not repository.on_github:
        raise KeyFault(("repository", "when_open"), "needs a `source` that is written as github:owner/name.")
    if wants_event_branch and not has_branches:
        raise KeyFault(
            ("repository", "event_branch"), f"needs one of these `github` events: {', '.join(EVENTS_WITH_BRANCH)}."
        )
    if repository.event_branch and not repository.on_github:
        raise KeyFault(("repository", "event_branch"), "needs a `source` that is written as github:owner/name.")
    return repository


def _build_limits(keys: LimitKeys, permissions: Permissions) -> Limits:
    given = {key: None if value == "none" else value for key, value in vars(keys).items() if value}
    return replace(Limits() if permissions.unconfined else CONFINED_LIMITS, **given)


def _needs_sandbox(kind: PermissionKind, written: Any) -> bool:
    """Whether the value that a task gives this permission sets a limit, which would not hold if it ran unconfined."""
    if not kind.is_sandbox_limit or written is None:
        return False
    if kind.value_type is ValueType.HOSTS:
        return bool(written != (ANY,))
    return not written if kind.is_switch else bool(written)


def _require_full_path(kind: PermissionKind, path: str) -> None:
    if kind.value_type is ValueType.SOCKETS:
        if not path.startswith(("/", "~", ABSTRACT)):
            raise BadInput("with a `repository`, give a socket by its full path.")
    elif not path.startswith(("/", "~")):
        raise BadInput("a run may read and change all of its clone already. Give any other place by its full path.")


def _refuse_credentials(keys: TaskKeys) -> None:
    """Raise KeyFault if any text in a task seems to hold a credential."""

    def make_fault(location: Location, what: str) -> KeyFault:
        name = location[1] if location[0] == "env" else "NAME"
        where = "setup" if location[0] == "setup" else "permissions"
        advice = _advise_secret(f"Name it in `{where}.secrets`, use it as ${name}, and keep it", str(name))
        return KeyFault(location, f"{what}, and a task is stored and shown as plain text. " + advice)

    for location, text in _walk_texts(vars(keys) | {"skills": None}, ()):  # those are checked as they are built
        if credential := find_credential(text):
            where = f"its line {credential.line}" if "\n" in text.strip() else "this"
            raise make_fault(location, f"{where} seems to hold {credential.kind}")
    for variable, value in (keys.env or {}).items():
        if is_credential_variable(variable, value):
            raise make_fault(("env", variable), "this seems to be a credential")


def _walk_texts(value: object, location: Location) -> Iterator[tuple[Location, str]]:
    """Yield each string within a value, however deeply nested, with its location."""
    if isinstance(value, str):
        yield location, value
    elif isinstance(value, Section | dict | list | tuple):
        children = vars(value) if isinstance(value, Section) else value
        for key, item in children.items() if isinstance(children, dict) else enumerate(children):
            if item:
                yield from _walk_texts(item, (*location, key))


def _advise_secret(instruction: str, name: str) -> Advice:
    return linked_step(f"{instruction} with", Command("secret set", name), on_page=f"{instruction} as a secret")
