"""The session that every use case takes, and the `needs` decorator that checks the actor's scopes."""

import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from remit.home import Home
from remit.model.access.actor import Actor, Scope
from remit.model.advice import Command, linked_step, next_step
from remit.model.errors import BadInput, Forbidden, NotFound, Refused, Unauthenticated
from remit.model.ids import is_id
from remit.model.notices import ACTIONS_FOR_ADMINS, ACTIONS_FOR_EVERYONE, AuditEntry
from remit.model.people import NO_WORKSPACE, Person
from remit.model.run import Run
from remit.model.task import State, Task
from remit.model.text.spelling import did_you_mean
from remit.model.text.storable import make_storable
from remit.model.worker import Role
from remit.store import Store, Transaction
from remit.worker_wakeup import is_present

if TYPE_CHECKING:
    from remit.channels.directory import ChannelDirectory
    from remit.config import Config

T = TypeVar("T")
P = ParamSpec("P")

_SCOPES: dict[Callable[..., Any], Scope] = {}
"""The scope that each use case needs."""


@dataclass
class Session:
    """The context of a use case: who is asking (the actor), and the store and home that they act on.

    Its lookups find only the tasks and runs of the actor's owner.
    """

    store: Store
    home: Home
    actor: Actor
    server_config: "Callable[[], Config] | None" = None
    """Gives the server's last valid config, in a session that answers a request. If None, config.toml is read."""

    @cached_property
    def config(self) -> "Config":
        """The config, read on first use so that a fault in it never stands in the way of pausing or revoking."""
        from remit.config import Config

        config = self.server_config() if self.server_config else Config.load(self.home)
        return config.with_stored_channels(self._list_stored_channels)

    def _list_stored_channels(self) -> list[str]:
        with self.store.read() as tx:
            return [channel.name for channel in tx.channels.list_usable(self.actor.owner)]

    def read_channels(self) -> "ChannelDirectory":
        """Return the channels that the owner's tasks may name, as they are now."""
        from remit.channels.directory import ChannelDirectory

        with self.store.read() as tx:
            records = tx.channels.read_records(self.actor.owner)
        return ChannelDirectory(self.config.channels, records)

    @property
    def is_remote(self) -> bool:
        """Whether the actor came over HTTP, so that this process's current folder means nothing to them."""
        return self.server_config is not None

    @property
    def may_read(self) -> bool:
        return self.actor.has_scope(Scope.READ)

    @cached_property
    def person(self) -> Person:
        with self.store.read() as tx:
            return tx.owners.get_by_name(self.actor.owner)

    @property
    def default_workspace(self) -> Path:
        """The workspace of a new task that names none: an admin's current folder, or a member's first allowed one."""
        allowed = (*self.person.bounds.write, *self.person.bounds.read, NO_WORKSPACE)
        return Path.cwd() if self.person.is_admin else Path(allowed[0])

    def get_base_folder(self, path: str, task: Task | None) -> Path:
        """Return the folder that a typed path is relative to: the default workspace, or over HTTP the task's own."""
        if os.path.isabs(os.path.expanduser(make_storable(path))):
            return Path("/")
        if self.is_remote and task and not task.definition.repository:
            return Path(task.definition.workspace)
        if self.is_remote and (task or self.person.is_admin):
            raise BadInput(f"there is no workspace for {path[:200]!r} to start from. Give its full path.")
        return self.default_workspace

    @property
    def has_workers(self) -> bool:
        """Whether the config lets anything run. In a shared store, `workers = 0` only keeps runs off this machine."""
        return self.config.scheduler.workers > 0 or self.store.is_shared

    def require_workers(self) -> None:
        if not self.has_workers:
            raise Refused("Nothing can run, since `workers` is 0 in config.toml.", code="workers-off")

    def require(self, scope: Scope) -> None:
        require_scope(self.actor, scope)

    @contextmanager
    def begin_change(self) -> Iterator[Transaction]:
        """Open a write transaction for a change. This checks the actor's token first, and wakes the workers after."""
        with self.store.write() as tx:
            self._recheck_token(tx)
            yield tx
            tx.should_wake_workers = True

    def _recheck_token(self, tx: Transaction) -> None:
        """Refuse a request that was already on its way when its token was revoked or its owner was demoted.

        Disabling a person revokes their tokens, so that case is covered too.
        """
        if not self.actor.token_id:
            return
        if not (token := tx.tokens.find_by_id(self.actor.token_id)) or token.status(tx.now) != "live":
            raise Unauthenticated("That token has expired, or been revoked.")
        if not self.actor.scopes <= tx.owners.get_by_name(self.actor.owner).scopes:
            raise Forbidden(f"{self.actor.owner} is no longer an admin.")

    def audit_task_change(self, tx: Transaction, task: Task, action: str, **detail: Any) -> None:
        """Add a change to a task to the audit trail."""
        tx.audit.add([AuditEntry.for_task(task, self.actor.name, action, tx.now, **detail)])

    def audit_change(self, tx: Transaction, action: str, *, also_for: str | None = None, **detail: Any) -> None:
        """Add a change that concerns no one task to the audit trail.

        `also_for` names the person to whom or for whom it was done, who gets the entry in their own trail too.
        So does every admin then, and for a change to the installation. A halt is in everyone's trail.
        """
        change = AuditEntry.for_owner(self.actor, action, tx.now, **detail)
        others = {also_for or change.owner} - {change.owner}
        if others or action in ACTIONS_FOR_ADMINS | ACTIONS_FOR_EVERYONE:
            others |= {each.name for each in tx.owners.list_all() if each.is_admin or action in ACTIONS_FOR_EVERYONE}
        tx.audit.add([change, *(replace(change, owner=name) for name in sorted(others - {change.owner}))])

    def is_abandoned(self, tx: Transaction, run: Run) -> bool:
        """Whether the run needs a worker, and no worker that would take it is alive."""
        if not run.status.is_live or run.awaits_approval:
            return False
        workers = tx.workers.list_all()
        holder = tx.attempts.list_for_runs([run.id])[-1].worker if run.is_executing else None
        # Only the worker that holds a run can pass an answer on to it.
        candidates = [
            worker
            for worker in workers
            if worker.id in (holder, run.reserved_for) or not (worker.role is Role.RUN or run.awaits_answer)
        ]
        return not any(is_present(self.home, worker) for worker in candidates)

    def find_task(self, tx: Transaction, name_or_id: str) -> Task:
        """Find one of the owner's tasks by name or id. A deleted task is found too, unless another has its name."""
        owner, wanted = self.actor.owner, make_storable(name_or_id)
        task = (tx.tasks.get_by_ids([wanted]) if is_id(wanted) else tx.tasks.get_by_names(owner, [wanted])).get(wanted)
        task = task if task and task.owner == owner else self._find_deleted_task(tx, wanted)
        if task is None:
            hint = did_you_mean(
                wanted,
                tx.tasks.list_names(owner) if self.may_read else [],
                linked_step("See them all", Command("list")),
            )
            raise NotFound(f"There is no task named {wanted[:80]!r}. " + hint)
        return task

    def _find_deleted_task(self, tx: Transaction, name: str) -> Task | None:
        """Find the deleted task that last had a name. Raises NotFound if the last to have it was renamed instead."""
        deleted = tx.tasks.find_last_deleted(self.actor.owner, name)
        former = tx.renames.find_latest(self.actor.owner, name)
        if not former or (deleted and deleted.created_at >= former.renamed_at):
            return deleted
        if not self.may_read:
            raise NotFound(f"There is no task named {name!r}.")
        see_it = linked_step("See it", Command("show", former.present_name))
        raise NotFound(f"{name} has been renamed to {former.present_name}. " + see_it)

    def find_task_to_change(self, tx: Transaction, name_or_id: str, revision: int | None = None) -> Task:
        """Find a task, and refuse if it is deleted or is not at the expected `revision`."""
        task = self.find_task(tx, name_or_id)
        require_applied(task)
        if task.state is State.DELETED:
            raise Refused(f"{task.name} has been deleted.", code="deleted")
        expect_revision(task, revision)
        return task

    def find_tasks_to_change(self, tx: Transaction, ids: Sequence[str]) -> list[Task]:
        """Find several tasks by id in one query. A missing or deleted one is refused as by `find_task_to_change`."""
        stored = (task for task in tx.tasks.get_by_ids(ids).values() if task.owner == self.actor.owner)
        found = {task.id: task for task in stored if task.state is not State.DELETED}
        return [found.get(task_id) or self.find_task_to_change(tx, task_id) for task_id in ids]

    def find_run(self, tx: Transaction, prefix: str) -> Run:
        """Find a run by the start of its id. A task's name stands for that task's live run, or else its latest."""
        owner, prefix = self.actor.owner, make_storable(prefix)
        if task := tx.tasks.get_by_names(owner, [prefix]).get(prefix) or self._find_deleted_task(tx, prefix):
            if not (runs := tx.runs.list_live_for_task(task.id) or tx.runs.list_newest(owner, 1, task.id)):
                raise NotFound(f"{task.name} has no runs yet.")
            return runs[0]
        return find_by_prefix(prefix, lambda start: tx.runs.list_by_prefix(owner, start, 2), "run", Command("runs"))


def require_applied(task: Task) -> Task:
    """Return the task, or raise NotFound if it has only been tried."""
    if task.is_only_tried:
        keep = " " + next_step("To keep it", Command("apply", shlex.quote(task.source))) if task.source else ""
        raise NotFound(f"There is no task named {task.name!r}: it has only been tried." + keep)
    return task


def require_scope(actor: Actor, scope: Scope) -> None:
    if not actor.has_scope(scope):
        raise Forbidden(f"This needs the scope {scope}, which {actor.name} does not hold.")


def needs(scope: Scope) -> Callable[[Callable[Concatenate[Session, P], T]], Callable[Concatenate[Session, P], T]]:
    """Decorate a use case so that it refuses an actor who does not hold the scope."""

    def guard(use_case: Callable[Concatenate[Session, P], T]) -> Callable[Concatenate[Session, P], T]:
        @wraps(use_case)
        def guarded(session: Session, /, *arguments: P.args, **options: P.kwargs) -> T:
            session.require(scope)
            return use_case(session, *arguments, **options)

        _SCOPES[guarded] = scope
        return guarded

    return guard


def scope_of(use_case: Callable[..., Any]) -> Scope:
    """Return the scope that a use case needs, so that a surface can document it, and refuse a request unread."""
    return _SCOPES[use_case]


def find_by_prefix(prefix: str, starting_with: Callable[[str], Sequence[T]], noun: str, listed_by: Command) -> T:
    """Return the one item whose id starts with `prefix`, and raise if there are none or several.

    `starting_with` looks the items up, and need return no more than two. `noun` and `listed_by` are for the errors.
    """
    matches = starting_with(prefix.lower()) if prefix.isascii() and prefix.isalnum() else []
    if len(matches) > 1:
        raise BadInput(f"More than one {noun} starts with {prefix!r}. Give more of its id.")
    if not matches:
        raise NotFound(f"There is no {noun} {prefix[:80]!r}. " + linked_step("See their ids", listed_by))
    return matches[0]


def expect_revision(task: Task, revision: int | None) -> None:
    """Refuse if a revision is given and the task is at another one."""
    if revision is not None and revision != task.revision.number:
        raise Refused(
            f"{task.name} is at revision {task.revision.number}, not {revision}, so nothing was done. "
            + linked_step("Look at it again", Command("review", task.name)),
            code="stale-revision",
        )
