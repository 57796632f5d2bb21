"""Turns an incoming event into a run, after its signature, its task's filters and the limits have been checked.

The event's body is stored before its run is committed, and so before the event is acknowledged.
"""

from collections.abc import Callable
from dataclasses import dataclass

from remit.control.session import Session, needs
from remit.control.webhooks.authenticate import EventSender
from remit.model.access.actor import Scope
from remit.model.advice import Command, linked_step
from remit.model.errors import NotFound, Refused, TooMany
from remit.model.events import IncomingEvent, make_github_event, make_webhook_event
from remit.model.fast_dataclass import fast_replace
from remit.model.github import payloads
from remit.model.github.summary import summarise_payload
from remit.model.ids import new_id, shorten_id
from remit.model.limits import EVENTS_A_DAY, EVENTS_KEPT, EVENTS_KEPT_BYTES, LIVE_RUNS, MIB
from remit.model.messages.approval_request import QUOTED_CHARS
from remit.model.outcome import Reason
from remit.model.rules.gate import DAY
from remit.model.run import Run, Trigger
from remit.model.task import State, Task
from remit.model.text.storable import make_storable
from remit.store import Store, Transaction
from remit.transitions.create_runs import gate_new_runs, record_fired_runs
from remit.transitions.finish_runs import apply_consequences

_RETRY_SECONDS = 60


@dataclass(frozen=True)
class EventResult:
    """What became of an event: it made a new run, repeated an earlier run's event, or was ignored and has no run."""

    run: Run | None
    is_new: bool = False
    why_ignored: str | None = None


@dataclass(frozen=True)
class _PlannedRun:
    """The run that an event would make, which has been through the gate but is not stored yet."""

    run: Run
    task: Task
    displaced: list[str]
    """The ids of the finished runs whose events' bodies are removed to make room for this one."""


def receive_event(
    store: Store, sender: EventSender, body: bytes, address: str, charge: Callable[[int], None]
) -> EventResult:
    """Verify an event that came from `address`, and make its run.

    `charge` is called for each event that is rightly signed, with the number of bytes that are about to be stored. It
    may raise, to enforce a rate limit.
    """
    sender.verify(body)
    arrival, excerpt = _parse_event(sender, body, address)
    run_id = new_id()
    # A read comes first, so that a repeated, filtered or refused event never takes the write lock or the disk.
    with store.read() as tx:
        plan = (
            EventResult(None, why_ignored=arrival)
            if isinstance(arrival, str)
            else _plan_run(tx, sender, arrival, run_id)
        )
    charge(0 if isinstance(plan, EventResult) else len(body))
    if isinstance(plan, EventResult):
        return plan
    assert isinstance(arrival, IncomingEvent)
    with store.run_files.stage_event(run_id, arrival.body) as keep, store.write() as tx:
        if isinstance(plan := _plan_run(tx, sender, arrival, run_id, plan.task), EventResult):
            return plan
        _record_run(tx, plan, arrival, excerpt)
        if plan.run.status.is_live:
            keep(tx)
    store.run_files.remove_events(plan.displaced)
    return EventResult(plan.run, is_new=True)


@needs(Scope.READ)
def read_event_body(session: Session, name: str, prefix: str) -> bytes:
    """Return the stored body of the event that started a run of the task."""
    with session.store.read() as tx:
        task, run = session.find_task(tx, name), session.find_run(tx, prefix)
    if run.task_id != task.id or not run.trigger.is_event:
        raise NotFound(
            f"Run {shorten_id(run.id)} was not fired by an event of {task.name}. "
            + linked_step("See", Command("runs", task.name))
        )
    if (body := session.store.run_files.read_event(run.id)) is None:
        raise NotFound(
            f"The event of run {shorten_id(run.id)} is not kept: it was turned away, or newer ones replaced it."
        )
    return body


def _parse_event(sender: EventSender, body: bytes, address: str) -> tuple[IncomingEvent | str, str]:
    """Parse a body. Returns the event or the reason to ignore it, and an excerpt to show to a person."""
    headers = sender.headers
    if sender.trigger is Trigger.WEBHOOK:
        key = headers.get("webhook-id") or headers.get("idempotency-key")
        start = make_storable(body[: 4 * (QUOTED_CHARS + 1)].decode(errors="replace"))
        return make_webhook_event(body, key, address, headers.get("user-agent", "")), start[: QUOTED_CHARS + 1]
    payload = payloads.parse_payload(body := payloads.extract_json(body))
    if isinstance(found := payloads.read_event(headers["x-github-event"].lower(), payload), str):
        return found, ""
    return make_github_event(body, headers["x-github-delivery"], found), summarise_payload(payload)[: QUOTED_CHARS + 1]


def _plan_run(
    tx: Transaction, sender: EventSender, arrival: IncomingEvent, run_id: str, filtered_for: Task | None = None
) -> _PlannedRun | EventResult:
    """Decide what an event leads to, without writing. `filtered_for` is a task whose filters it has already passed."""
    task = sender.load_task(tx)
    # Filters can be slow, so they are tried again under the lock only if they have changed.
    github = None if filtered_for and filtered_for.revision == task.revision else task.definition.github
    if arrival.key and (existing := tx.runs.find_key_holder(task.id, arrival.key)):
        return EventResult(existing)
    if arrival.github_event and github and (why := github.explain_mismatch(arrival.github_event)):
        return EventResult(None, why_ignored=why)
    if (task.resumes_to or task.state) in (State.DRAFT, State.READY):
        fix = Command("enable", task.name) if task.grant else task.approve_command
        raise Refused(
            f"{task.name} is not enabled. " + linked_step("Send the event again after", fix), code="not-enabled"
        )
    count, first = tx.events.count_in_last_day(task.id, tx.now)
    if count >= EVENTS_A_DAY:
        raise TooMany(
            f"A task takes at most {EVENTS_A_DAY:,} events in 24 hours.", (first + DAY - tx.now).total_seconds()
        )
    run = Run.for_task(task, arrival.trigger, arrival.origin, tx.now, tx.now)
    run = fast_replace(run, id=run_id, key=arrival.key, start_by=tx.now + task.definition.grace_off_schedule)
    [run] = gate_new_runs(tx, [run], {task.id: task})
    # A full queue soon empties, so the sender is told to try again.
    if run.outcome and run.outcome.reason is Reason.OVERLAP and len(tx.runs.list_live_for_task(task.id)) >= LIVE_RUNS:
        raise TooMany(f"{LIVE_RUNS} runs of {task.name} are waiting. Send the event again later.", _RETRY_SECONDS)
    return _PlannedRun(run, task, _choose_displaced(tx, task, len(arrival.body)) if run.status.is_live else [])


def _choose_displaced(tx: Transaction, task: Task, size: int) -> list[str]:
    """Choose the oldest stored bodies to remove so that one of `size` bytes fits, and return their runs' ids."""
    (count, used), removable = tx.events.count_kept_bodies(task.id), tx.events.iter_removable_bodies(task.id)
    displaced: list[str] = []
    while count - len(displaced) >= EVENTS_KEPT or used + size > EVENTS_KEPT_BYTES:
        if (oldest := next(removable, None)) is None:
            problem = f"The events that wait for {task.name} fill its {EVENTS_KEPT_BYTES // MIB} MiB."
            raise TooMany(f"{problem} Send this one again later.", _RETRY_SECONDS)
        displaced.append(oldest[0])
        used -= oldest[1]
    return displaced


def _record_run(tx: Transaction, plan: _PlannedRun, arrival: IncomingEvent, excerpt: str) -> None:
    run, tasks = plan.run, {plan.task.id: plan.task}
    if run.awaits_approval:
        run = fast_replace(run, extras=fast_replace(run.extras, excerpt=excerpt))
    record_fired_runs(tx, [run], tasks)
    tx.events.mark_bodies_removed(plan.displaced)
    tx.events.add(run, arrival.name, len(arrival.body))
    apply_consequences(tx, [run], tasks)
    tx.should_wake_workers = True
