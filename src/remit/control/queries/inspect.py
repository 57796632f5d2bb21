"""Read-only use cases for tasks, runs, transcripts, artifacts and the audit trail."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from remit import worker_wakeup
from remit.control.queries.workers import explain_blocked_runs, explain_lack_of_scheduler
from remit.control.session import Session, needs, require_applied
from remit.model.access.actor import Scope
from remit.model.advice import Command, linked_step, rename_task_in_steps
from remit.model.delivery import Delivery
from remit.model.errors import NotFound
from remit.model.grants.grant import Grant
from remit.model.ids import shorten_id
from remit.model.notices import CONFIRMATION, AuditEntry, Notice
from remit.model.outcome import Artifact, Status
from remit.model.rules.action_reports import ActionReport, report_actions
from remit.model.rules.run_filter import ALL_RUNS, RunFilter
from remit.model.rules.trouble import Trouble, find_trouble
from remit.model.run import Attempt, Run
from remit.model.task import Task
from remit.model.text.spelling import did_you_mean
from remit.runfiles.artifacts import ReadableFile
from remit.runfiles.transcript import TranscriptReader
from remit.store import Transaction


@dataclass(frozen=True)
class Receipt:
    """A run with its grant, attempts and deliveries. For a live run, it holds what has happened so far."""

    run: Run
    grant: Grant | None
    attempts: list[Attempt]
    deliveries: list[Delivery]
    request: str | None
    """What the run is asking of a person, while it waits for approval or an answer."""
    why_blocked: str | None = None
    """Why the run cannot start, and the fix, while it is queued and no worker can take it."""
    confirmation: Notice | None = None
    """The notice, open or not, that asks a person to confirm the run's requests to GitHub."""

    @property
    def open_confirmation(self) -> Notice | None:
        return self.confirmation if self.confirmation and not self.confirmation.dismissed_at else None

    @property
    def github_actions(self) -> list[ActionReport]:
        return report_actions(self.run, self.deliveries, self.confirmation)

    @property
    def pull_request(self) -> Delivery | None:
        return next((delivery for delivery in self.deliveries if delivery.is_pull_request), None)


@dataclass(frozen=True)
class TaskOverview:
    """A task with the receipt of its latest run, and what is wrong with it, if anything."""

    task: Task
    last_run: Receipt | None
    trouble: Trouble | None


@needs(Scope.READ)
def list_tasks(session: Session, *, with_deleted: bool = False, needs_you: bool = False) -> list[TaskOverview]:
    """List the owner's tasks by name. `needs_you` keeps those that have some trouble."""
    with session.store.read() as tx:
        tasks = tx.tasks.list_for_owner(session.actor.owner, with_deleted=with_deleted)
        wanted = [task for task in tasks if not task.is_only_tried and (not needs_you or find_trouble(task, tx.now))]
        return load_overviews(tx, wanted)


@needs(Scope.READ)
def get_task(session: Session, name: str) -> TaskOverview:
    """Return a task by its name or id. One that has only been tried is found by its id alone, which its runs give."""
    with session.store.read() as tx:
        task = session.find_task(tx, name)
        return load_overviews(tx, [task if name == task.id else require_applied(task)])[0]


def get_task_to_change(session: Session, name: str, revision: int | None) -> Task:
    """Find a task that a person is about to confirm a change to. The change is then made to this id and revision."""
    with session.store.read() as tx:
        return session.find_task_to_change(tx, name, revision)


def make_overviews(session: Session, known: Sequence[Task]) -> list[TaskOverview]:
    """Add the latest run to each task that another use case has returned, but only if the actor may read."""
    with session.store.read() as tx:
        found = load_overviews(tx, known)
    return found if session.actor.has_scope(Scope.READ) else [TaskOverview(each.task, None, None) for each in found]


def make_receipts(session: Session, known: Sequence[Run]) -> list[Receipt]:
    """Make receipts of runs that another use case has returned, without their output unless the actor may read."""
    with session.store.read() as tx:
        return load_receipts(tx, known if session.actor.has_scope(Scope.READ) else list(map(_without_output, known)))


def _without_output(run: Run) -> Run:
    if not (run.outcome and run.attempts):
        return run
    outcome = replace(run.outcome, summary=None, changes=None, work=None, github_actions=())
    return replace(run, message=None, outcome=outcome)


@needs(Scope.READ)
def list_task_names(session: Session) -> list[str]:
    with session.store.read() as tx:
        return tx.tasks.list_names(session.actor.owner)


@needs(Scope.READ)
def list_runs(session: Session, name: str | None, limit: int, wanted: RunFilter = ALL_RUNS) -> list[Receipt]:
    """List the newest runs of the task with this name or, if `name` is None, of all the owner's tasks."""
    with session.store.read() as tx:
        task_id = session.find_task(tx, name).id if name else None
        return load_receipts(tx, tx.paging.list_runs(session.actor.owner, task_id, wanted, None, limit).items)


@needs(Scope.READ)
def list_executed_runs(session: Session, task: Task, limit: int) -> list[Run]:
    """List a task's latest runs that did its work and ended, oldest first. Trials and cancelled runs are left out."""
    with session.store.read() as tx:
        return tx.runs.list_recent_executed(session.find_task(tx, task.id).id, limit)[::-1]


@needs(Scope.READ)
def get_receipt(session: Session, prefix: str) -> Receipt:
    """Return the receipt of a run, given the start of its id or its task's name."""
    with session.store.read() as tx:
        return load_receipts(tx, [session.find_run(tx, prefix)])[0]


@needs(Scope.READ)
def find_unconfirmed(session: Session, notices: Sequence[Notice]) -> dict[str, Receipt]:
    """Return the receipt for each of these notices that asks for requests to GitHub to be confirmed, by its id."""
    run_ids = {notice.run_id for notice in notices if notice.run_id and notice.subject == CONFIRMATION}
    with session.store.read() as tx:
        runs = [run for run in tx.runs.get_by_ids(run_ids).values() if run.owner == session.actor.owner]
        return {each.open_confirmation.id: each for each in load_receipts(tx, runs) if each.open_confirmation}


@needs(Scope.READ)
def open_transcript(session: Session, run: Run) -> TranscriptReader:
    return session.store.run_files.open_transcript(run.id)


@needs(Scope.READ)
def get_artifact(session: Session, prefix: str, name: str) -> tuple[Artifact, ReadableFile]:
    """Return the record and the content of a file that a run kept."""
    run = get_receipt(session, prefix).run
    kept = {each.name: each for each in (run.outcome.artifacts if run.outcome else ())}
    if name not in kept:
        hint = did_you_mean(name, kept, linked_step("See what it kept", Command("receipt", shorten_id(run.id))))
        raise NotFound(f"Run {shorten_id(run.id)} has no artifact {name[:80]!r}. " + hint)
    return kept[name], session.store.run_files.get_artifact(run.id, kept[name])


@needs(Scope.READ)
def list_changes(session: Session, name: str | None, limit: int) -> list[AuditEntry]:
    """List the newest entries of the owner's audit trail, for one task or, if `name` is None, for everything."""
    with session.store.read() as tx:
        return tx.audit.list_newest(session.actor.owner, limit, session.find_task(tx, name).id if name else None)


def is_scheduler_alive(session: Session) -> bool:
    with session.store.read() as tx:
        return worker_wakeup.has_server(session.home, tx.workers.list_all())


def explain_why_nothing_starts(session: Session) -> str | None:
    """Say why no run starts by itself, and how to fix that. Returns None if a scheduler is running."""
    with session.store.read() as tx:
        return explain_lack_of_scheduler(tx)


def is_abandoned(session: Session, run_id: str) -> bool:
    """Whether the run is live, and no worker is there to finish it."""
    with session.store.read() as tx:
        has_no_worker = session.is_abandoned(tx, session.find_run(tx, run_id))
    # Its status is read again last, since a worker settles its runs and then leaves.
    return has_no_worker and get_receipt(session, run_id).run.status.is_live


def is_over(session: Session, run_id: str) -> bool:
    """Whether there is no use in waiting for the run any longer, because it has finished or is abandoned."""
    return is_abandoned(session, run_id) or not get_receipt(session, run_id).run.status.is_live


def load_overviews(tx: Transaction, found: Sequence[Task]) -> list[TaskOverview]:
    """Load each task's latest receipt, in the caller's transaction."""
    latest_runs = list(tx.runs.get_latest_for_tasks([each.id for each in found]).values())
    last_receipts = {last.run.task_id: last for last in load_receipts(tx, latest_runs)}
    return [TaskOverview(each.as_of(tx.now), last_receipts.get(each.id), find_trouble(each, tx.now)) for each in found]


def load_receipts(tx: Transaction, found: Sequence[Run]) -> list[Receipt]:
    """Load each run's grant, attempts and deliveries, in the caller's transaction."""
    grants = tx.grants.get_by_ids({run.grant_id for run in found if run.grant_id})
    attempts = defaultdict(list)
    for attempt in tx.attempts.list_for_runs([run.id for run in found]):
        attempts[attempt.run_id].append(attempt)
    deliveries = defaultdict(list)
    for delivery in tx.outbox.list_for_runs([run.id for run in found]):
        deliveries[delivery.run_id].append(delivery)
    requests = {run.id: tx.inbox.get_request_message(run.id) for run in found if run.status is Status.WAITING}
    reasons = explain_blocked_runs(tx, found)
    return [
        Receipt(
            run,
            grants.get(run.grant_id or ""),
            attempts[run.id],
            deliveries[run.id],
            requests.get(run.id),
            reasons.get(run.id),
            tx.inbox.find_confirmation(run),
        )
        for run in update_names_in_advice(tx, found)
    ]


def update_names_in_advice(tx: Transaction, found: Sequence[Run]) -> list[Run]:
    """Return the runs with their tasks' present names in the commands that they suggest. What is stored stays."""
    old_names = defaultdict(list)
    for former in tx.renames.list_for_tasks({run.task_id for run in found if run.message}):
        old_names[former.task_id].append(former.name)
    return [
        replace(run, message=rename_task_in_steps(run.message, old_names[run.task_id], run.task))
        if run.message and run.task_id in old_names
        else run
        for run in found
    ]
