"""Review's general warnings: of a grant that is wide, costly, or unlikely to do what its author meant.

Warnings on one subject, such as sockets or repositories, are in that subject's module.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

from remit.control.approval.model_retirement import describe_model_retirement
from remit.control.approval.offer import Offer
from remit.control.secrets import reveal
from remit.control.session import Session
from remit.engines.sdk_check import explain_missing_sdk
from remit.model.access.permissions import WEB_SEARCH, Permissions, covers_path, is_pattern, order_kinds
from remit.model.definition import AgentWork, Definition
from remit.model.errors import RemitError
from remit.model.task import Task
from remit.model.text.durations import format_duration
from remit.model.text.formats import format_dollars
from remit.sandbox.policy.paths import expand_pattern, list_entries
from remit.sandbox.policy.system import home_folders
from remit.schedule import preview
from remit.schedule.due import schedule_of
from remit.transitions.late_runs import explain_lack_of_worker

_SLOTS_COMPARED = 50
_NAMES_SHOWN = 5
_RISK_ORDER = order_kinds("secrets", "network", "sockets", "listen", "processes")


def find_wide_grant_warnings(offer: Offer) -> list[str]:
    """Warn of permissions that give a task more than they may seem to."""
    return [
        *_warn_of_wide_rights(offer),
        *_warn_of_hidden_matches(offer),
        *_warn_of_writable_checkouts(offer),
        *_warn_of_web_search(offer),
        *_warn_of_public_events(offer),
        *_warn_of_forks(offer),
    ]


def find_git_warnings(offer: Offer) -> Iterator[str]:
    """Warn if the task uses git from a subfolder of a repository that the sandbox would hide from it."""
    permissions, work = offer.authority.permissions, offer.task.definition.work
    if permissions.unconfined:
        return
    text = work.prompt if isinstance(work, AgentWork) else " ".join(work.argv)
    workspace = Path(offer.task.definition.workspace)
    checkouts = (folder for folder in (workspace, *workspace.parents) if os.path.exists(folder / ".git"))
    repository = next(checkouts, workspace)
    if re.search(r"\bgit\b", text) and repository != workspace and not _can_read(permissions, str(repository)):
        yield f"git cannot see the repository from its subfolder. Add {repository} to `read`, or make it the workspace."


def find_secret_warnings(session: Session, offer: Offer) -> Iterator[str]:
    """Warn of secrets that the task could leak or misuse, and of any that it needs and that cannot be read."""
    permissions, keys = offer.authority.permissions, offer.model_keys
    if permissions.secrets and permissions.any_host:
        verb = "Confine it, and name" if permissions.unconfined else "Name"
        yield f"It may send {', '.join(permissions.secrets)} to any host. {verb} the hosts that it needs in `network`."
    for name in (key.variable for key in keys if key.variable in permissions.all_secrets):
        yield f"It is given {name}, the model's key, which its commands could spend outside the budget."
    faults = [key.warning for key in keys if key.warning]
    for name in permissions.all_secrets:
        try:
            reveal(session, [] if any(key.value_to_save and key.variable == name for key in keys) else [name])
        except RemitError as error:
            faults.append(error.message)
    yield from dict.fromkeys(faults)


def find_agent_warnings(session: Session, task: Task) -> list[str]:
    """Warn of an agent's model that is retired, unusable or of unknown cost, and of a budget that cannot be met."""
    if not isinstance(work := task.definition.work, AgentWork):
        return []
    today = session.store.clock().date()
    retired = (describe_model_retirement(session.config, work.agent, model, today) for model in work.models)
    warnings = list(filter(None, retired))
    if remote := work.engine.remote:
        return [*warnings, *remote.review_warnings(session)]
    warnings += dict.fromkeys(warning for model in work.models for warning in _find_model_warnings(session, model))
    if work.budget.run > (daily_budget := session.config.budget.day):
        warnings.append(
            f"It can never start: a run may cost more than {format_dollars(daily_budget)}, the [budget] for all tasks."
        )
    return warnings


def find_worker_warnings(session: Session, definition: Definition) -> list[str]:
    """Warn if no worker would take the runs of a task that has a `runs_on` label."""
    if not definition.runs_on:
        return []
    with session.store.read() as tx:
        diagnosis = explain_lack_of_worker(tx, tx.workers.list_all(), definition.runs_on)
    return ["Its runs would wait. " + diagnosis] if diagnosis else []


def find_schedule_warnings(definition: Definition, now: datetime) -> Iterator[str]:
    """Warn of a schedule that is too frequent for `daily_cap`, or too sparse for `expect_success_within`."""
    cap = definition.daily_cap
    if cap and (daily := _count_daily_slots(definition, now)) > cap and not definition.precheck:
        yield f"Its schedule has {daily:,} slots a day, and its `daily_cap` is {cap:,}. The rest will be skipped."
    if (within := definition.expect_success_within) and (schedule := schedule_of(definition)):
        times = preview(schedule, now, _SLOTS_COMPARED).times
        if (gap := max((later - earlier for earlier, later in pairwise(times)), default=timedelta(0))) >= within:
            yield f"Its slots can be {format_duration(gap)} apart, so `expect_success_within` will raise false alarms."
        elif (bounds := definition.next_run) and bounds.max >= within:
            wait = format_duration(bounds.max)
            yield f"A run may have it wait {wait}, and `expect_success_within` would then raise a false alarm."


def contains_home(path: str, offer: Offer) -> bool:
    """Whether the path is the approver's home folder, or a folder above it."""
    return Path(offer.authority.user_home).is_relative_to(path)


def _warn_of_wide_rights(offer: Offer) -> list[str]:
    """Warn of no sandbox, access to the whole home folder or any host, and write access to a folder on PATH."""
    permissions, definition = offer.authority.permissions, offer.task.definition
    if permissions.unconfined:
        return ["UNCONFINED: there is no sandbox. It has all of your rights, over Remit's own store and keys too."]
    wide = [("read", path) for path in permissions.read if covers_path(path, offer.authority.user_home)]
    wide += [("write to", path) for path in permissions.write if covers_path(path, offer.authority.user_home)]
    warnings = [
        f"It may {verb} {path}, which takes in all of your home folder but its hidden entries." for verb, path in wide
    ]
    path_folders = [os.path.realpath(folder) for folder in offer.authority.path.split(os.pathsep)]
    for path in permissions.write:
        writable = (
            path_folder
            for path_folder in path_folders
            if covers_path(path, path_folder) or (is_pattern(path) and os.path.dirname(path) == path_folder)
        )
        if ("write to", path) not in wide and (folder := next(writable, None)):
            warnings.append(f"It may write to {folder}, which is on your PATH, and so change programs that you run.")
    if permissions.any_host:
        warnings.append("It may reach any host, on your own network too, and send there whatever it can read.")
    is_too_wide = contains_home(definition.workspace, offer) and not (permissions.read or permissions.write)
    if is_too_wide and not definition.repository:
        warnings.append(f"Its workspace, {definition.workspace}, is too wide to be granted. Give it `read` paths.")
    return warnings


def _warn_of_hidden_matches(offer: Offer) -> Iterator[str]:
    """Warn of patterns that match hidden entries of the home folder."""
    homes, permissions = home_folders(offer.authority.user_home), offer.authority.permissions
    for pattern in filter(is_pattern, (*permissions.read, *permissions.write)):
        verb = "read and change" if pattern in permissions.write else "read"
        names = map(os.path.basename, _expand_path(pattern)) if os.path.dirname(pattern) in homes else ()
        if hidden := [name for name in names if name.startswith(".")]:
            more = f" and {len(hidden) - _NAMES_SHOWN:,} more" if hidden[_NAMES_SHOWN:] else ""
            yield (
                f"{pattern} matches hidden entries of your home folder, where keys and settings are kept. "
                f"It may {verb} {', '.join(hidden[:_NAMES_SHOWN])}{more}."
            )


def _warn_of_writable_checkouts(offer: Offer) -> Iterator[str]:
    """Warn of git checkouts whose hooks or settings an agent may write to.

    It finds a checkout that a write path is, holds directly or lies in the .git of, and the one around the workspace.
    """
    permissions, definition = offer.authority.permissions, offer.task.definition
    if not definition.is_agent or permissions.unconfined:
        return
    workspace, home_git_dir = Path(definition.workspace), Path(offer.authority.user_home, ".git")
    for path in (Path(match) for written in permissions.write for match in _expand_path(written)):
        folders = [path, workspace, *workspace.parents, *(Path(entry) for entry in list_entries(str(path)))]
        nearby = (folder / ".git" for folder in folders)
        writable = (
            git_dir
            for git_dir in nearby
            if git_dir.is_relative_to(path) and git_dir != home_git_dir and os.path.exists(git_dir)
        )
        is_hooks_or_config = path.name in ("hooks", "config") and path.parent.name == ".git"
        if exposed := path if is_hooks_or_config or path.name == ".git" else next(writable, None):
            yield (
                f"It may write to {exposed}, and so set hooks or settings that your next git command there runs with "
                "no sandbox. The safe way is `repository:`, which gives it a clone of its own."
            )


def _warn_of_web_search(offer: Offer) -> Iterator[str]:
    permissions = offer.authority.permissions
    if permissions.may_search and not permissions.any_host:
        yield (
            f"With {WEB_SEARCH}, its model's provider reaches any site for it, whatever its hosts are. A page may "
            "steer the agent, and a search can carry out what the agent has read."
        )


def _warn_of_public_events(offer: Offer) -> Iterator[str]:
    """Warn of risky permissions in an agent that anyone's text on GitHub can reach."""
    permissions, definition = offer.authority.permissions, offer.task.definition
    if not (definition.is_agent and definition.github and definition.github.accepts_text_from_anyone):
        return
    risky = replace(permissions, tools=permissions.server_tools)  # the built-in tools reach nothing by themselves
    risks = ["all of your rights"] if permissions.unconfined else []
    risks += (kind.risk for kind in _RISK_ORDER if kind.risk and risky.get_entries(kind))
    risks += ["web search"] if permissions.may_search else []
    if risks:
        yield (
            f"On a public repository, anyone's text reaches this agent and may steer it. It has {', '.join(risks)}. "
            "Name the people whom you trust in `github.senders`."
        )


def _warn_of_forks(offer: Offer) -> Iterator[str]:
    """Warn if a task that takes forks would not get their code."""
    definition = offer.task.definition
    if not (definition.takes_forks and definition.repository):
        return
    if not definition.is_on_github:
        yield "Its clone will not have a fork's code. For that, write its `repository` as github:owner/name."
    elif offer.authority.permissions.unconfined:
        yield "A fork's code never runs unconfined, so each run for a fork will end before it begins."


def _expand_path(granted: str) -> list[str]:
    """Return the granted path itself or, for a pattern, the entries that it matches now."""
    return expand_pattern(granted) if is_pattern(granted) else [granted]


def _can_read(permissions: Permissions, path: str) -> bool:
    return any(covers_path(granted, path) for granted in (*permissions.read, *permissions.write))


def _count_daily_slots(definition: Definition, now: datetime) -> int:
    schedule = schedule_of(definition)
    first = schedule.next_after(now) if schedule else None
    return schedule.slots_between(first, first + timedelta(days=1, seconds=-1)).count if schedule and first else 0


def _find_model_warnings(session: Session, model: str) -> Iterator[str]:
    from remit.engines.prices import has_price

    try:
        endpoint = session.config.endpoint(model)
    except RemitError as error:
        yield f"The model {model} cannot be used: " + error.message
        return
    if missing := explain_missing_sdk(endpoint):
        yield f"The model {model} cannot be used here: {missing}."
    if not has_price(endpoint):
        yield f"The cost of {model} is unknown, so only the token budget holds it. Check its name."
    if endpoint.key_variable and session.config.has_url_from_environment(endpoint):
        yield (
            f"The address of {endpoint.provider} comes from your environment. Where that is not set, as in a service, "
            f"its runs are stopped. Put `url` under [providers.{endpoint.provider}] in config.toml."
        )
