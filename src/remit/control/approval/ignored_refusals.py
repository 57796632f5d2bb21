"""Resolves the targets of --ignore and --no-ignore: the paths and hosts whose refusal does not count against a run."""

import os
from collections.abc import Sequence

from remit.control.session import Session
from remit.manifest.paths import real_path
from remit.model.access.sockets import ABSTRACT
from remit.model.errors import BadInput
from remit.model.limits import IGNORED_TARGET_CHARS, IGNORED_TARGETS
from remit.model.outcome import Refusal
from remit.model.refusals import is_ignored_by
from remit.model.task import Task
from remit.model.text.storable import is_storable
from remit.store import Transaction


def update_ignored_targets(
    session: Session, tx: Transaction, task: Task, held: Sequence[str], ignore: Sequence[str], no_ignore: Sequence[str]
) -> tuple[str, ...]:
    """Return the targets that a grant ignores once `ignore` is added to `held` and `no_ignore` is taken out."""
    refusals = [
        refusal for run in tx.runs.list_recent_executed(task.id, 1) if run.outcome for refusal in run.outcome.refusals
    ]
    targets = {*held, *(_resolve_added(session, task, typed, refusals) for typed in ignore)}
    targets -= {_resolve_dropped(session, task, typed, sorted(targets)) for typed in no_ignore}
    if len(targets) > IGNORED_TARGETS:
        raise BadInput(f"a grant can ignore at most {IGNORED_TARGETS} targets. Name a folder in place of its files.")
    return tuple(sorted(targets))


def _resolve_added(session: Session, task: Task, typed: str, refusals: Sequence[Refusal]) -> str:
    """Resolve a typed target to the first candidate that covers one of the refusals, or else to the likeliest."""
    if any(typed == refusal.target for refusal in refusals):
        return _check_target(typed)
    candidates = _list_candidates(session, task, typed)
    covering = (candidate for candidate in candidates if any(is_ignored_by(candidate, refusal) for refusal in refusals))
    return _check_target(next(covering, candidates[0]))


def _resolve_dropped(session: Session, task: Task, typed: str, held: Sequence[str]) -> str:
    """Resolve a typed target to one of those that are ignored already, or raise BadInput."""
    if typed in held:
        return typed
    if target := next((candidate for candidate in _list_candidates(session, task, typed) if candidate in held), None):
        return target
    raise BadInput(f"{typed[:200]} is not among the ignored targets ({', '.join(held) or 'there are none'}).")


def _list_candidates(session: Session, task: Task, typed: str) -> list[str]:
    """List what a typed target may stand for, likeliest first. A bare word may be a host, or the name of a file."""
    if _check_target(typed).startswith(ABSTRACT):
        return [typed]
    is_path = "/" in typed or typed.startswith("~") or typed in (".", "..")
    if not is_path and session.is_remote and task.definition.repository:
        return [typed, typed.lower()]
    resolved = real_path(typed, base := session.get_base_folder(typed, task))
    unresolved = os.path.normpath(base / os.path.expanduser(typed))
    # Where a link outside their bounds leads is not for a member to learn.
    may_know = session.person.may_grant_path(resolved, write=False) or session.person.may_grant_socket(resolved)
    paths = [resolved, unresolved] if may_know else [unresolved]
    return paths if is_path else [typed, typed.lower(), *paths]


def _check_target(target: str) -> str:
    if not target.strip():
        raise BadInput("a target to ignore cannot be empty. Give it as the run's receipt does.")
    if not is_storable(target):
        raise BadInput("a target to ignore cannot hold a NUL, or bytes that are not UTF-8.")
    if len(target) > IGNORED_TARGET_CHARS:
        raise BadInput(f"a target to ignore is {len(target):,} characters long; the limit is {IGNORED_TARGET_CHARS:,}.")
    return target
