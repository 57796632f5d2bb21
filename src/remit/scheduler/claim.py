"""A worker's claim on one attempt of a run, with all that it reads from the store in order to start it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from remit.model.fast_dataclass import fast_construct, fast_replace
from remit.model.ids import new_id
from remit.model.outcome import Outcome
from remit.model.pushes import RunWork
from remit.model.reply import RepliedRun, Reply
from remit.model.repository import Repository
from remit.model.request import EarlierRun, Request
from remit.model.rules.forks import restrict_to_fork
from remit.model.rules.gate import compute_reservation
from remit.model.run import Attempt, Run, Trigger
from remit.model.secrets.secret import Secret
from remit.model.task import Task
from remit.model.worker import Worker
from remit.store import Transaction
from remit.transitions.first_event import add_first_event
from remit.transitions.pull_requests import list_pushes_with_work
from remit.transitions.replies import list_replied_runs

_RUNS_IN_HISTORY = 3


@dataclass(frozen=True)
class SealedSecrets:
    """Encrypted secrets, by name. They stay in the worker, which decrypts only those that the attempt needs."""

    owner_secrets: Mapping[str, Secret] = field(default_factory=dict, repr=False)
    """All the secrets of the task's owner."""
    instance_secrets: Mapping[str, Secret] = field(default_factory=dict, repr=False)
    """The secrets that config.toml refers to, such as the GitHub App's key. They belong to the first owner."""


_NO_SECRETS = SealedSecrets()


@dataclass(frozen=True)
class Claim:
    """An attempt that this worker has claimed and is about to start. Only its `request` goes to a runner."""

    run: Run
    attempt: Attempt
    request: Request
    sealed: SealedSecrets = _NO_SECRETS


def make_claim(tx: Transaction, run: Run, task: Task, worker: Worker) -> Claim:
    """Make the next attempt of a run that has passed the gate, and count it against the task's caps and budget.

    The caller stores the attempt.
    """
    definition = task.definition
    attempt = Attempt(new_id(), run.id, run.attempts, worker.id, tx.now, pool=definition.pool, node=worker.node)
    if definition.is_metered:
        tx.starts.add(attempt.lease, task.id, tx.now, compute_reservation(run, definition))
    request = _build_request(tx, run, task)
    return Claim(run, attempt, request, _read_sealed_secrets(tx, task) if request.may_need_secrets else _NO_SECRETS)


def _build_request(tx: Transaction, run: Run, task: Task) -> Request:
    """Build the engine's request, reading from the store only what this kind of task needs."""
    definition, authority = task.definition, task.require_grant(tx.now).authority
    # Fields at their defaults are left out, which also keeps them out of what is pickled for the runner.
    request = fast_construct(
        Request,
        {
            "run_id": run.id,
            "trigger": run.trigger.value,
            "due_at": run.due_at,
            "attempt": run.attempts,
            "task": task.name,
            "task_id": task.id,
            "definition": definition,
            "authority": authority,
            "parameters": run.extras.parameters or {},
            "secrets": {},
            "withheld_secrets": {},
            "credentials": {},
        },
    )
    if definition.takes_forks:
        request = fast_replace(request, loads_equipment=False)
    if run.extras.fork_commit:
        request = restrict_to_fork(request, run.extras.fork_commit)
    if run.is_learning and run.attempts == 1:
        request = fast_replace(request, is_learning=True)
    if not authority.permissions.unconfined and run.grant_id:
        history = tx.grants.get_watch_history(run.grant_id)
        is_watched = history.must_watch(definition, authority.permissions, by_hand=run.trigger.is_by_hand)
        tolerated = tx.grants.get_tolerated_refusals(run.grant_id)
        request = fast_replace(request, is_watched=is_watched, assists=history.assists, tolerated=tolerated)
    if definition.is_agent or not authority.permissions.unconfined:
        request = fast_replace(request, is_for_first_owner=tx.owners.get_by_name(task.owner).is_first)
    if definition.repository or authority.scripts:
        request = fast_replace(request, owner=tx.owners.get_by_name(task.owner))
    if run.trigger is Trigger.CHAIN and run.parent:
        request = fast_replace(request, parent=_summarize_run(tx.runs.get_by_ids([run.parent])[run.parent]))
    if run.parent or run.trigger.is_event:
        request = add_first_event(tx, request, run)
    if definition.repository:
        request = _add_earlier_work(tx, request, run, definition.repository)
    if definition.is_agent:
        earlier = tuple(map(_summarize_run, tx.runs.list_recent_executed(task.id, _RUNS_IN_HISTORY)))
        request = fast_replace(request, history=earlier, spent=run.so_far.usage if run.so_far else None)
        request = fast_replace(request, last_attempt=run.so_far)
    return _add_conversation(tx, request, run) if run.is_reply else request


def _add_earlier_work(tx: Transaction, request: Request, run: Run, repository: Repository) -> Request:
    """Add the work that the clone may start from: the parent's, and what the task has sent to pull requests."""
    if request.authority.permissions.pull_request:
        request = fast_replace(request, pushes=list_pushes_with_work(tx, run.task_id, repository.source))
    if repository.from_parent and run.trigger is Trigger.CHAIN and run.parent:
        parent = tx.runs.get_by_ids([run.parent])[run.parent]
        source = tx.tasks.get_revision(parent.task_id, parent.revision).definition.repository
        if source and source.has_source_of(repository) and parent.outcome and parent.outcome.work:
            request = fast_replace(request, parent_work=RunWork(parent.id, parent.outcome.work))
    return request


def _add_conversation(tx: Transaction, request: Request, run: Run) -> Request:
    """Add a reply's words and earlier runs, and the parent that the first of those followed in a chain."""
    runs = list_replied_runs(tx, run)
    attempts = tx.attempts.list_for_runs(ids := [earlier.id for earlier in runs])
    replied = tuple(
        RepliedRun(
            earlier.id,
            earlier.trigger.value,
            earlier.extras.reply,
            earlier.outcome or Outcome(),
            tuple(attempt.lease for attempt in attempts if attempt.run_id == earlier.id),
            was_undone=tx.audit.find_last_undo(earlier) is not None,
            commenter=earlier.extras.commenter,
        )
        for earlier in runs
    )
    parents = tx.runs.get_by_ids([runs[0].parent]) if runs[0].trigger is Trigger.CHAIN and runs[0].parent else {}
    return fast_replace(
        request,
        reply=Reply(run.extras.reply or "", replied, run.extras.commenter),
        parent=next(map(_summarize_run, parents.values()), None),
        history=tuple(other for other in request.history if other.run_id not in ids),
    )


def _read_sealed_secrets(tx: Transaction, task: Task) -> SealedSecrets:
    instance_secrets = tx.secrets.get_for_channels() if task.definition.is_on_github else {}
    return SealedSecrets(tx.secrets.get_for_owner(task.owner), instance_secrets)


def _summarize_run(run: Run) -> EarlierRun:
    summary = run.outcome.summary if run.outcome else None
    return EarlierRun(run.id, run.task, run.due_at, run.status.value, run.message, summary)
