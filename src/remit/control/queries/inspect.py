"""Looking at tasks, runs and history. None of this changes anything."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from remit import worker_wakeup
from remit.control.queries.workers import lack_of_scheduler, stranded
from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.advice import Command, linked_step
from remit.model.delivery import Delivery
from remit.model.errors import NotFound
from remit.model.grants.grant import Grant
from remit.model.ids import short
from remit.model.notices import Change
from remit.model.outcome import Artifact, Status
from remit.model.run import Attempt, Run
from remit.model.task import Task
from remit.model.text.spelling import did_you_mean
from remit.runfiles.artifacts import ReadableFile
from remit.runfiles.transcript import TranscriptReader
from remit.store import Transaction


@dataclass(frozen=True)
class Receipt:
    """A run with all that belongs to it. For a live run, the story so far."""

    run: Run
    grant: Grant | None
    attempts: list[Attempt]
    deliveries: list[Delivery]
    request: str | None
    """What it is asking of a person, while it waits for one."""
    stranded: str | None = None
    """While it is queued and no worker would take it, why, and the fix."""

    @property
    def pull_request(self) -> Delivery | None:
        return next((each for each in self.deliveries if each.is_pull_request), None)


@dataclass(frozen=True)
class Overview:
    task: Task
    last_run: Receipt | None


@needs(Scope.READ)
def tasks(session: Session, *, with_deleted: bool = False) -> list[Overview]:
    with session.store.read() as tx:
        return overviews_in(tx, tx.tasks.list_for_owner(session.actor.owner, with_deleted=with_deleted))


@needs(Scope.READ)
def task(session: Session, name: str) -> Overview:
    with session.store.read() as tx:
        return overviews_in(tx, [session.find(tx, name)])[0]


def task_to_change(session: Session, name: str, revision: int | None) -> Task:
    """For a change that asks something first. It is then made to this id and revision."""
    with session.store.read() as tx:
        return session.find_to_change(tx, name, revision)


def overviews(session: Session, known: Sequence[Task]) -> list[Overview]:
    """For tasks that a use case has just given. What they printed is only for an actor who may read."""
    with session.store.read() as tx:
        found = overviews_in(tx, known)
    return found if session.actor.holds(Scope.READ) else [Overview(each.task, None) for each in found]


def receipts(session: Session, known: Sequence[Run]) -> list[Receipt]:
    """For runs that a use case has just given. What they printed is only for an actor who may read."""
    with session.store.read() as tx:
        return receipts_in(tx, known if session.actor.holds(Scope.READ) else list(map(_without_output, known)))


def _without_output(run: Run) -> Run:
    if not (run.outcome and run.attempts):
        return run
    return replace(run, message=None, outcome=replace(run.outcome, summary=None, changes=None, work=None))


@needs(Scope.READ)
def task_names(session: Session) -> list[str]:
    with session.store.read() as tx:
        return tx.tasks.list_names(session.actor.owner)


@needs(Scope.READ)
def runs(session: Session, name: str | None, limit: int) -> list[Receipt]:
    with session.store.read() as tx:
        return receipts_in(
            tx, tx.runs.list_newest(session.actor.owner, limit, session.find(tx, name).id if name else None)
        )


@needs(Scope.READ)
def receipt(session: Session, prefix: str) -> Receipt:
    with session.store.read() as tx:
        return receipts_in(tx, [session.find_run(tx, prefix)])[0]


@needs(Scope.READ)
def transcript(session: Session, run: Run) -> TranscriptReader:
    return session.store.run_files.open_transcript(run.id)


@needs(Scope.READ)
def artifact(session: Session, prefix: str, name: str) -> tuple[Artifact, ReadableFile]:
    run = receipt(session, prefix).run
    kept = {each.name: each for each in (run.outcome.artifacts if run.outcome else ())}
    if name not in kept:
        hint = did_you_mean(name, kept, linked_step("See what it kept", Command("receipt", short(run.id))))
        raise NotFound(f"Run {short(run.id)} has no artifact {name[:80]!r}. " + hint)
    return kept[name], session.store.run_files.get_artifact(run.id, kept[name])


@needs(Scope.READ)
def audit(session: Session, name: str | None, limit: int) -> list[Change]:
    with session.store.read() as tx:
        return tx.audit.list_newest(session.actor.owner, limit, session.find(tx, name).id if name else None)


def scheduler_is_alive(session: Session) -> bool:
    with session.store.read() as tx:
        return worker_wakeup.has_server(session.home, tx.workers.list_all())


def why_nothing_starts(session: Session) -> str | None:
    """With the fix. None if a scheduler is at work."""
    with session.store.read() as tx:
        return lack_of_scheduler(tx)


def is_abandoned(session: Session, run_id: str) -> bool:
    """Whether the run is live, and no worker is there to finish it."""
    with session.store.read() as tx:
        gone = session.is_abandoned(tx, session.find_run(tx, run_id))
    # Its status is read again last, since a worker settles its runs and then leaves.
    return gone and receipt(session, run_id).run.status.is_live


def is_over(session: Session, run_id: str) -> bool:
    """Whether there is no use in waiting for the run any longer."""
    return is_abandoned(session, run_id) or not receipt(session, run_id).run.status.is_live


def overviews_in(tx: Transaction, found: Sequence[Task]) -> list[Overview]:
    last = {
        each.run.task_id: each
        for each in receipts_in(tx, list(tx.runs.get_latest_for_tasks([t.id for t in found]).values()))
    }
    return [Overview(each.as_of(tx.now), last.get(each.id)) for each in found]


def receipts_in(tx: Transaction, found: Sequence[Run]) -> list[Receipt]:
    grants = tx.grants.get_by_ids({run.grant_id for run in found if run.grant_id})
    attempts = defaultdict(list)
    for attempt in tx.attempts.list_for_runs([run.id for run in found]):
        attempts[attempt.run_id].append(attempt)
    deliveries = defaultdict(list)
    for delivery in tx.outbox.list_for_runs([run.id for run in found]):
        deliveries[delivery.run_id].append(delivery)
    requests = {run.id: tx.inbox.get_request_message(run.id) for run in found if run.status is Status.WAITING}
    lacks = stranded(tx, found)
    return [
        Receipt(
            run,
            grants.get(run.grant_id or ""),
            attempts[run.id],
            deliveries[run.id],
            requests.get(run.id),
            lacks.get(run.id),
        )
        for run in found
    ]
