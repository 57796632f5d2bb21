"""Builds the review of an offer: all that a person should know before they approve a task, in plain words."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from remit.channels.directory import ChannelDirectory
from remit.control.approval import (
    alerts,
    carried_rights,
    coding_agents,
    destinations,
    repositories,
    script_review,
    server_tools,
)
from remit.control.approval.credentials import find_credential_warnings
from remit.control.approval.offer import Offer, describe_excess
from remit.control.approval.parameter_warnings import find_parameter_warnings
from remit.control.approval.policy_text import describe_policies
from remit.control.approval.script_pins import make_script_mask
from remit.control.approval.script_review import ScriptReview
from remit.control.approval.setup_warnings import find_setup_warnings
from remit.control.approval.socket_warnings import find_socket_warnings
from remit.control.approval.tampering import TamperingCheck
from remit.control.approval.warnings import (
    contains_home,
    find_agent_warnings,
    find_git_warnings,
    find_schedule_warnings,
    find_secret_warnings,
    find_wide_grant_warnings,
    find_worker_warnings,
)
from remit.control.session import Session, needs
from remit.engines.pipelines import has_pipeline
from remit.engines.scripts.read import ScriptReader
from remit.manifest.writer import to_yaml
from remit.model.access.actor import Scope
from remit.model.access.github_rights import describe_github_terms, may_act
from remit.model.access.hosts import ANY
from remit.model.access.permission_kind import ValueType
from remit.model.access.permissions import PERMISSION_KINDS, Permissions, Right, can_be_created, is_pattern
from remit.model.access.request_rules import describe_entry
from remit.model.confinement import Confinement
from remit.model.definition import Definition
from remit.model.errors import RemitError
from remit.model.grants.grant import Grant
from remit.model.limits import TEMP_DAYS
from remit.model.outcome import AttemptEnded
from remit.model.revision import Revision
from remit.model.skills.skill import diff_skills
from remit.model.text.diffs import BoundedDiffer
from remit.runfiles.task_temp import TaskTemp
from remit.sandbox.choose import choose_sandbox
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.system import TEMP
from remit.sandbox.port import private_temp_mounts
from remit.schedule import Preview, preview
from remit.schedule.due import schedule_of

_ALWAYS_FORBIDDEN = (
    "change any task, grant or schedule, or touch Remit's store or code",
    "leave its paths by a link or ..",
)


@dataclass(frozen=True)
class Review:
    """What a person is shown before they approve an offer."""

    offer: Offer
    preview: Preview | None
    """The next times of the task's schedule, if it has one."""
    policies: dict[str, str]
    """How the task is run, by label, such as "timeout"."""
    allowed: dict[str, list[str]]
    """What a run may do, as lines under a label, such as "read"."""
    added: list[Right]
    """The rights that the offer grants beyond the task's request."""
    withheld: list[Right]
    """The requested rights that the offer does not grant."""
    never: tuple[str, ...]
    """What a run cannot do. Empty if nothing can be promised."""
    warnings: list[str]
    grave_warnings: list[str]
    """The warnings that are shown in red, since the task would have all of its owner's rights."""
    sandbox: str | None
    """The name of the sandbox: "none" for an unconfined task, and None if it cannot be set up."""
    has_own_temp: bool
    """Whether that sandbox gives the task a /tmp of its own."""
    last_grant: Grant | None
    approved: Revision | None
    """The revision that the last grant was for."""
    scripts: list[ScriptReview]
    """The local scripts that its commands name."""
    channels: ChannelDirectory
    """The channels that its owner's tasks may name."""

    @property
    def last_approved(self) -> int | None:
        """The number of the revision that was last approved."""
        return self.approved.number if self.approved else None

    @cached_property
    def toolchain_lines(self) -> list[str]:
        """The lines of `allowed` that name toolchains. They are much the same for every task, so a page folds them."""
        return _describe_toolchains(self.offer.authority.toolchains)

    @cached_property
    def diff(self) -> list[str]:
        """The changes to the definition since that revision."""
        return diff_definitions(self.approved.definition, self.offer.task.definition) if self.approved else []


@needs(Scope.READ)
def build_reviews(session: Session, offers: Sequence[Offer]) -> Iterator[Review]:
    """Build the review of each offer, one at a time as they are iterated over."""
    if not offers:
        return iter(())
    with session.store.read() as tx:
        tasks = tx.tasks.list_for_owner(session.actor.owner)
    tampering = TamperingCheck(tasks, offers, ScriptReader(session.person, str(session.home.root)))
    hide_secrets = make_script_mask(session)
    channels, is_first = session.read_channels(), alerts.is_first_unattended(tasks)
    return (_build_review(session, offer, tampering, hide_secrets, channels, is_first) for offer in offers)


def diff_definitions(old: Definition, new: Definition) -> list[str]:
    """Return the hunks of a unified diff between two definitions, written as YAML, and their skills."""
    before, after = (to_yaml(definition.to_brief_json()).splitlines() for definition in (old, new))
    return [*BoundedDiffer().hunks(before, after, context=2, end=""), *diff_skills(old.skills, new.skills)]


def _build_review(
    session: Session,
    offer: Offer,
    tampering: TamperingCheck,
    hide_secrets: Callable[[str], str],
    channels: ChannelDirectory,
    is_first: bool,
) -> Review:
    task, definition = offer.task, offer.task.definition
    with session.store.read() as tx:
        last_grant = tx.grants.get_latest(task.id)
        approved = tx.tasks.get_revision(task.id, last_grant.revision) if last_grant else None
    schedule = schedule_of(definition)
    sandbox, caveats, has_own_temp = _inspect_sandbox(session, offer)
    permissions = offer.authority.permissions
    # A member is not told what lies behind a socket that is beyond their bounds.
    sockets = find_socket_warnings(
        filter(session.person.may_grant_socket, permissions.sockets), offer.authority.user_home
    )
    scripts = script_review.review_scripts(session, offer, last_grant, hide_secrets)
    warnings = [
        *filter(None, [describe_excess(session.person, offer)]),
        *sockets.grave,
        *find_wide_grant_warnings(offer),
        *find_setup_warnings(offer),
        *sockets.plain,
        *(carried_rights.find_warnings(last_grant, offer, tx.now) if last_grant else ()),
        *(destinations.find_warnings(last_grant.authority, offer) if last_grant else ()),
        *script_review.find_warnings(offer, scripts),
        *tampering.find_warnings(offer),
        *server_tools.find_warnings(offer.authority),
        *caveats,
        *find_git_warnings(offer),
        *find_parameter_warnings(definition),
        *_find_pipeline_warnings(offer),
        *find_secret_warnings(session, offer),
        *find_credential_warnings(session, offer),
        *coding_agents.find_warnings(session, offer),
        *repositories.find_warnings(session, offer),
        *find_agent_warnings(session, task),
        *find_worker_warnings(session, definition),
        *find_schedule_warnings(definition, tx.now),
        *alerts.find_warnings(offer, channels, is_first=is_first and not last_grant),
    ]
    added, withheld = carried_rights.compare_with_request(offer)
    policies, allowed, never = describe_terms(session, offer, channels, has_own_temp=has_own_temp)
    return Review(
        offer=offer,
        preview=preview(schedule, tx.now) if schedule else None,
        policies=policies,
        allowed=allowed,
        added=added,
        withheld=withheld,
        never=() if sockets.grave else never,
        warnings=warnings,
        grave_warnings=warnings if permissions.unconfined else sockets.grave,
        sandbox=sandbox,
        has_own_temp=has_own_temp,
        last_grant=last_grant,
        approved=approved,
        scripts=scripts,
        channels=channels,
    )


def describe_terms(
    session: Session, offer: Offer, channels: ChannelDirectory, *, has_own_temp: bool
) -> tuple[dict[str, str], dict[str, list[str]], tuple[str, ...]]:
    """Return the `policies`, `allowed` and `never` of an offer's review."""
    definition = offer.task.definition
    policies = (
        repositories.describe_policies(session, offer)
        | dict(describe_policies(definition, session.config, session.store.clock()))
        | alerts.describe_policies(offer, channels)
        | _describe_pipelines(offer)
        | script_review.describe_policies(offer)
        | destinations.describe_policies(offer)
        | coding_agents.describe_policies(offer)
    )
    never = _list_forbidden(offer.authority.permissions, definition)
    return policies, _list_allowed(offer, has_own_temp=has_own_temp), never


def _inspect_sandbox(session: Session, offer: Offer) -> tuple[str | None, list[str], bool]:
    """Return the sandbox's name, its caveats, and whether it gives this task a /tmp of its own."""
    if offer.authority.permissions.unconfined:
        return "none", [], False
    try:
        sandbox = choose_sandbox(session.config.sandbox.use)
        task_temp = TaskTemp(session.home.task_temp(offer.task.id))
        confinement = Confinement.from_definition(offer.task.definition, offer.authority, str(session.home.root))
        temp_mounts = private_temp_mounts(sandbox, task_temp.temp, task_temp.shared_memory)
        rules = PathRules(replace(confinement, own_temp=temp_mounts))
        return sandbox.name, sandbox.caveats(rules), os.path.realpath(TEMP) in rules.view.mounted
    except RemitError as error:
        return None, [error.message], False
    except AttemptEnded as error:
        return None, [error.detail or str(error)], False


def _list_allowed(offer: Offer, *, has_own_temp: bool) -> dict[str, list[str]]:
    """List what a run may read, write, reach and use, by label."""
    authority, definition = offer.authority, offer.task.definition
    permissions = authority.permissions
    built_in = [tool for tool in permissions.tools or () if tool not in permissions.server_tools]
    tool_lines = [", ".join((*built_in, "finish")), *server_tools.describe_tools(authority)]
    tools = {} if permissions.tools is None else {"tools": tool_lines}
    secrets = {"secrets": [", ".join(permissions.secrets)]} if permissions.secrets else {}
    others = _describe_from_table(permissions)
    if permissions.unconfined:
        return {"everything": ["all that you can read, change, delete and reach"], **others, **secrets, **tools}
    workspace = [] if contains_home(definition.workspace, offer) else [f"{definition.workspace} (the workspace)"]
    toolchains = _describe_toolchains(authority.toolchains)
    lifetime = "for one run, since it takes forks" if definition.takes_forks else "between its runs"
    aging = "" if definition.takes_forks else f"; a file goes after {TEMP_DAYS} days untouched"
    own_temp = [f"its own /tmp, not the machine's, which lasts {lifetime}{aging}"] if has_own_temp else []
    clone = ["its own clone, deleting included"] if definition.repository else []
    deleting = ", deleting included" if permissions.delete or not definition.is_agent else ""
    return {
        "read": [*workspace, *map(_describe_read_path, permissions.read), "the system's folders", *toolchains],
        "write": [
            *clone,
            *(f"{_describe_write_path(path)}{deleting}" for path in permissions.write),
            "its own temp ($TMPDIR), artifacts and notes folders",
            f"its own cache for tools, which lasts {lifetime}",
            *own_temp,
        ],
        "network": ["any host"] if permissions.any_host else list(map(describe_entry, permissions.network)) or ["none"],
        **others,
        **secrets,
        **tools,
    }


def _describe_from_table(permissions: Permissions) -> dict[str, list[str]]:
    """Return the lines for each kind of permission that is held and that the table has a `review_line` for."""
    lines = defaultdict(list)
    for kind in PERMISSION_KINDS:
        if kind.review_line is None:
            continue
        for entry in permissions.get_entries(kind):
            is_socket_folder = kind.value_type is ValueType.SOCKETS and os.path.isabs(entry) and os.path.isdir(entry)
            note = " (every socket in it)" if is_socket_folder else ""
            lines[kind.key.replace("_", " ")].append(kind.review_line.format(kind.describe_entry(entry)) + note)
    if may_act(permissions.github):
        lines["github"] += describe_github_terms(permissions.github)
    return lines


def _describe_read_path(path: str) -> str:
    return f"{path} (every entry of that folder that matches when a run starts)" if is_pattern(path) else path


def _describe_write_path(path: str) -> str:
    if is_pattern(path):
        return f"{path} (every entry of that folder that matches, present or to come)"
    if os.path.exists(path):
        return path
    what = (
        "a folder that will be made, or a file if it makes one" if can_be_created(path) else "a file that it may make"
    )
    return f"{path} ({what})"


def _describe_toolchains(paths: tuple[str, ...]) -> list[str]:
    return [f"{group} (on your PATH)" for group in _group_by_folder(paths)]


def _group_by_folder(paths: tuple[str, ...]) -> list[str]:
    """Join the paths that share a folder as a shell's braces would, such as /opt/{go,node}."""
    groups = defaultdict(list)
    for folder, name in map(os.path.split, sorted(paths)):
        groups[folder].append(name)
    return [
        os.path.join(folder, f"{{{','.join(names)}}}" if names[1:] else names[0]) for folder, names in groups.items()
    ]


def _list_forbidden(permissions: Permissions, definition: Definition) -> tuple[str, ...]:
    """List what the sandbox keeps a run with these permissions from doing."""
    if permissions.unconfined:
        return ()
    # Another run may put a secret on a command line.
    seeing = (
        "see another run's files, or the variables of another process"
        if permissions.processes
        else "see another run's files or secrets, or the variables of the process that starts it"
    )
    sockets = f"reach local services through Unix sockets{' that are not named above' if permissions.sockets else ''}"
    hosts = (
        () if permissions.any_host or ANY in permissions.setup_network else ("reach a host that is not named above",)
    )
    where = (", outside its clone" if definition.repository else "") + (
        ", except in its setup" if definition.setup else ""
    )
    deleting = (
        () if permissions.tools is None or permissions.delete else (f"delete a file that it did not make{where}",)
    )
    return (*_ALWAYS_FORBIDDEN, seeing, sockets, *hosts, *deleting)


def _describe_pipelines(offer: Offer) -> dict[str, str]:
    if not (shell := offer.authority.pipeline_shell) or not _has_pipeline(offer.task.definition):
        return {}
    return {
        "pipelines": f"run by {shell[0]}; any stage that fails makes the pipeline fail, unless it only lost its reader"
    }


def _find_pipeline_warnings(offer: Offer) -> list[str]:
    if offer.authority.pipeline_shell or not _has_pipeline(offer.task.definition):
        return []
    return [
        "Only the last stage of a pipeline counts, so the run may succeed though an earlier one failed: this grant has "
        "no shell with `pipefail`. Approve it where bash is installed, or have each stage write to a file."
    ]


def _has_pipeline(definition: Definition) -> bool:
    return any(map(has_pipeline, definition.commands.values()))
