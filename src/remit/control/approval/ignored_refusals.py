"""Reads the targets of --ignore and --no-ignore, whose refusals a grant is to accept."""

import os
from collections.abc import Sequence

from remit.control.session import Session
from remit.manifest.paths import real_path
from remit.model.access.sockets import ABSTRACT
from remit.model.errors import BadInput
from remit.model.limits import IGNORED_TARGET_CHARS, IGNORED_TARGETS
from remit.model.outcome import Refusal
from remit.model.refusals import is_named_by
from remit.model.task import Task
from remit.model.text.storable import is_storable
from remit.store import Transaction


def ignored_after(
    session: Session, tx: Transaction, task: Task, held: Sequence[str], ignore: Sequence[str], no_ignore: Sequence[str]
) -> tuple[str, ...]:
    """The `held` targets, with the typed ones added and dropped."""
    refusals = [each for run in tx.runs.list_recent_worked(task.id, 1) if run.outcome for each in run.outcome.refusals]
    targets = {*held, *(_to_add(session, task, typed, refusals) for typed in ignore)}
    targets -= {_to_drop(session, task, typed, sorted(targets)) for typed in no_ignore}
    if len(targets) > IGNORED_TARGETS:
        raise BadInput(f"a grant can ignore at most {IGNORED_TARGETS} targets. Name a folder in place of its files.")
    return tuple(sorted(targets))


def _to_add(session: Session, task: Task, typed: str, refusals: Sequence[Refusal]) -> str:
    """The first reading that covers a refusal of the latest run, or else the likeliest."""
    if any(typed == each.target for each in refusals):
        return _checked(typed)
    readings = _readings(session, task, typed)
    covering = (reading for reading in readings if any(is_named_by(reading, each) for each in refusals))
    return _checked(next(covering, readings[0]))


def _to_drop(session: Session, task: Task, typed: str, held: Sequence[str]) -> str:
    if typed in held:
        return typed
    if found := next((each for each in _readings(session, task, typed) if each in held), None):
        return found
    raise BadInput(f"{typed[:200]} is not among the ignored targets ({', '.join(held) or 'there are none'}).")


def _readings(session: Session, task: Task, typed: str) -> list[str]:
    """What it may stand for, likeliest first. A bare word may be a host, or the name of a file."""
    if _checked(typed).startswith(ABSTRACT):
        return [typed]
    is_path = "/" in typed or typed.startswith("~") or typed in (".", "..")
    if not is_path and session.is_remote and task.definition.repository:
        return [typed, typed.lower()]
    resolved = real_path(typed, base := session.base_of(typed, task))
    unresolved = os.path.normpath(base / os.path.expanduser(typed))
    # Where a link outside their bounds leads is not for a member to learn.
    may_know = session.person.may_grant_path(resolved, write=False) or session.person.may_grant_socket(resolved)
    paths = [resolved, unresolved] if may_know else [unresolved]
    return paths if is_path else [typed, typed.lower(), *paths]


def _checked(target: str) -> str:
    if not target.strip():
        raise BadInput("a target to ignore cannot be empty. Give it as the run's receipt does.")
    if not is_storable(target):
        raise BadInput("a target to ignore cannot hold a NUL, or bytes that are not UTF-8.")
    if len(target) > IGNORED_TARGET_CHARS:
        raise BadInput(f"a target to ignore is {len(target):,} characters long; the limit is {IGNORED_TARGET_CHARS:,}.")
    return target
