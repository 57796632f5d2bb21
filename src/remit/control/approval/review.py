"""All that a person should know before they approve, in plain words."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from remit.control.approval import carried_rights, coding_agents, destinations, repositories, server_tools
from remit.control.approval.offer import Offer, beyond_bounds
from remit.control.approval.policy_text import policies
from remit.control.approval.socket_warnings import socket_warnings
from remit.control.approval.tampering import Neighbours
from remit.control.approval.warnings import (
    agent_warnings,
    holds_home,
    pace_warnings,
    secret_warnings,
    surprises,
    width_warnings,
    worker_warnings,
)
from remit.control.session import Session, needs
from remit.engines.pipelines import has_pipeline
from remit.manifest.writer import to_yaml
from remit.model.access.actor import Scope
from remit.model.access.hosts import described_entry
from remit.model.access.permission_kind import Holds
from remit.model.access.permissions import PERMISSION_KINDS, Permissions, Right, can_be_made, is_pattern
from remit.model.confinement import Confinement
from remit.model.definition import Definition, ShellWork
from remit.model.errors import RemitError
from remit.model.limits import TEMP_DAYS
from remit.model.outcome import AttemptEnded
from remit.model.text.diffs import Differ
from remit.runfiles.task_temp import TaskTemp
from remit.sandbox.choose import choose_sandbox
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.system import TEMP
from remit.sandbox.port import private_temp_mounts
from remit.schedule import Preview, preview
from remit.schedule.due import schedule_of

_NEVER = (
    "change any task, grant or schedule, or touch Remit's store or code",
    "leave its paths by a link or ..",
)


@dataclass(frozen=True)
class Review:
    offer: Offer
    preview: Preview | None
    policies: dict[str, str]
    allowed: dict[str, list[str]]
    added: list[Right]
    """What it grants beyond the request."""
    withheld: list[Right]
    """What of the request it does not grant."""
    never: tuple[str, ...]
    warnings: list[str]
    grave_warnings: list[str]
    """Those of the warnings that are shown in red, since the task would have all of its owner's rights."""
    sandbox: str | None
    last_approved: int | None
    diff: list[str]
    """From the last approved revision, if that is another."""


@needs(Scope.READ)
def reviews(session: Session, offers: Sequence[Offer]) -> Iterator[Review]:
    with session.store.read() as tx:
        neighbours = Neighbours(tx.tasks.list_for_owner(session.actor.owner), offers)
    return (_review(session, offer, neighbours) for offer in offers)


def _review(session: Session, offer: Offer, neighbours: Neighbours) -> Review:
    task, definition = offer.task, offer.task.definition
    with session.store.read() as tx:
        last = tx.grants.get_latest(task.id)
        approved = tx.tasks.get_revision(task.id, last.revision).definition if last else definition
    schedule = schedule_of(definition)
    sandbox, caveats, has_own_temp = _sandbox(session, offer)
    permissions = offer.authority.permissions
    # Of a socket that is beyond a member's bounds they are told only that.
    sockets = socket_warnings(filter(session.person.may_grant_socket, permissions.sockets), offer.authority.user_home)
    warnings = [
        *filter(None, [beyond_bounds(session.person, offer)]),
        *sockets.grave,
        *width_warnings(offer),
        *sockets.plain,
        *(carried_rights.warnings(last, offer, tx.now) if last else ()),
        *(destinations.warnings(last.authority, offer) if last else ()),
        *neighbours.warnings(offer),
        *server_tools.warnings(offer.authority),
        *caveats,
        *surprises(offer),
        *_pipeline_warnings(offer),
        *secret_warnings(session, offer),
        *coding_agents.warnings(session, offer),
        *repositories.warnings(session, offer),
        *agent_warnings(session, task),
        *worker_warnings(session, definition),
        *pace_warnings(definition, tx.now),
    ]
    added, withheld = carried_rights.differences(offer)
    return Review(
        offer=offer,
        preview=preview(schedule, tx.now) if schedule else None,
        policies=repositories.policies(session, offer)
        | dict(policies(definition, session.config, tx.now))
        | _pipeline_policies(offer)
        | destinations.policies(offer)
        | ({"model key": offer.model_key.source} if offer.model_key else {})
        | coding_agents.policies(offer),
        allowed=_allowed(offer, has_own_temp=has_own_temp),
        added=added,
        withheld=withheld,
        never=() if sockets.grave else _never(permissions, has_clone=bool(definition.repository)),
        warnings=warnings,
        grave_warnings=warnings if permissions.unconfined else sockets.grave,
        sandbox=sandbox,
        last_approved=last.revision if last else None,
        diff=diff(approved, definition),
    )


def _never(permissions: Permissions, *, has_clone: bool) -> tuple[str, ...]:
    if permissions.unconfined:
        return ()
    # Another run may put a secret on a command line.
    seeing = (
        "see another run's files, or the variables of another process"
        if permissions.processes
        else "see another run's files or secrets, or the variables of the process that starts it"
    )
    sockets = f"reach local services through Unix sockets{' that are not named above' if permissions.sockets else ''}"
    hosts = () if permissions.any_host else ("reach a host that is not named above",)
    where = ", outside its clone" if has_clone else ""
    deleting = (
        () if permissions.tools is None or permissions.delete else (f"delete a file that it did not make{where}",)
    )
    return (*_NEVER, seeing, sockets, *hosts, *deleting)


def diff(old: Definition, new: Definition) -> list[str]:
    before, after = (to_yaml(each.to_json()).splitlines() for each in (old, new))
    return list(Differ().hunks(before, after, context=2, end=""))


def _allowed(offer: Offer, *, has_own_temp: bool) -> dict[str, list[str]]:
    authority, definition = offer.authority, offer.task.definition
    permissions = authority.permissions
    built_in = [tool for tool in permissions.tools or () if tool not in permissions.server_tools]
    described = [", ".join((*built_in, "finish")), *server_tools.describe(authority)]
    tools = {} if permissions.tools is None else {"tools": described}
    secrets = {"secrets": [", ".join(permissions.secrets)]} if permissions.secrets else {}
    others = _describe_from_table(permissions)
    if permissions.unconfined:
        return {"everything": ["all that you can read, change, delete and reach"], **others, **secrets, **tools}
    workspace = [] if holds_home(definition.workspace, offer) else [f"{definition.workspace} (the workspace)"]
    toolchains = [f"{group} (on your PATH)" for group in _grouped(authority.toolchains)]
    lasts = "for one run, since it takes forks" if definition.takes_forks else "between its runs"
    ages = "" if definition.takes_forks else f"; a file goes after {TEMP_DAYS} days untouched"
    own_temp = [f"its own /tmp, not the machine's, which lasts {lasts}{ages}"] if has_own_temp else []
    clone = ["its own clone, deleting included"] if definition.repository else []
    deleting = ", deleting included" if permissions.delete or not definition.is_agent else ""
    return {
        "read": [*workspace, *map(_described_read, permissions.read), "the system's folders", *toolchains],
        "write": [
            *clone,
            *(f"{_described_write(path)}{deleting}" for path in permissions.write),
            "its own temp ($TMPDIR), artifacts and notes folders",
            f"its own cache for tools, which lasts {lasts}",
            *own_temp,
        ],
        "network": ["any host"]
        if permissions.any_host
        else list(map(described_entry, permissions.network)) or ["none"],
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
            is_socket_folder = kind.holds is Holds.SOCKETS and os.path.isabs(entry) and os.path.isdir(entry)
            note = " (every socket in it)" if is_socket_folder else ""
            lines[kind.key.replace("_", " ")].append(kind.review_line.format(kind.describe_entry(entry)) + note)
    return lines


def _described_read(path: str) -> str:
    return f"{path} (every entry of that folder that matches when a run starts)" if is_pattern(path) else path


def _described_write(path: str) -> str:
    if is_pattern(path):
        return f"{path} (every entry of that folder that matches, present or to come)"
    if os.path.exists(path):
        return path
    what = "a folder that will be made, or a file if it makes one" if can_be_made(path) else "a file that it may make"
    return f"{path} ({what})"


def _grouped(paths: tuple[str, ...]) -> list[str]:
    """Neighbours on one line, as a shell would write them."""
    groups = defaultdict(list)
    for folder, name in map(os.path.split, sorted(paths)):
        groups[folder].append(name)
    return [
        os.path.join(folder, f"{{{','.join(names)}}}" if names[1:] else names[0]) for folder, names in groups.items()
    ]


def _sandbox(session: Session, offer: Offer) -> tuple[str | None, list[str], bool]:
    """Its name, its caveats, and whether it gives this task a /tmp of its own."""
    if offer.authority.permissions.unconfined:
        return "none", [], False
    try:
        sandbox, own = choose_sandbox(session.config.sandbox.use), TaskTemp(session.home.task_temp(offer.task.id))
        confinement = Confinement.of(offer.task.definition, offer.authority, str(session.home.root))
        reach = PathRules(replace(confinement, own_temp=private_temp_mounts(sandbox, own.temp, own.shared_memory)))
        return sandbox.name, sandbox.caveats(reach), os.path.realpath(TEMP) in reach.view.mounted
    except (RemitError, AttemptEnded) as error:
        return None, [str(error)], False


def _pipeline_policies(offer: Offer) -> dict[str, str]:
    if not (shell := offer.authority.pipeline_shell) or not _has_pipeline(offer.task.definition):
        return {}
    return {
        "pipelines": f"run by {shell[0]}; any stage that fails makes the pipeline fail, unless it only lost its reader"
    }


def _pipeline_warnings(offer: Offer) -> list[str]:
    if offer.authority.pipeline_shell or not _has_pipeline(offer.task.definition):
        return []
    return [
        "Only the last stage of a pipeline counts, so the run may succeed though an earlier one failed: this grant has "
        "no shell with `pipefail`. Approve it where bash is installed, or have each stage write to a file."
    ]


def _has_pipeline(definition: Definition) -> bool:
    steps = (definition.precheck, definition.work, definition.verify)
    return any(has_pipeline(each) for each in steps if isinstance(each, ShellWork))
