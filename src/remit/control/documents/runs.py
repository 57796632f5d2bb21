"""Runs, and what belongs to them."""

from typing import TYPE_CHECKING

from remit.control.documents.common import Document, instant
from remit.control.documents.grants import grant
from remit.control.queries.inspect import Receipt
from remit.model.delivery import Delivery
from remit.model.outcome import Changes, CloneResult, Outcome
from remit.model.refusals import repair
from remit.model.run import Attempt, Event, Run

if TYPE_CHECKING:
    from remit.control.queries.chains import Branch
    from remit.control.runs.undo import Undoing
    from remit.runfiles.transcript import TranscriptEntry


def receipt(found: Receipt) -> Document:
    run = found.run
    outcome = run.outcome or Outcome(usage=(run.so_far or Outcome()).usage)
    changes, work = outcome.changes or Changes(), outcome.work
    return {
        "id": run.id,
        "task": run.task,
        "task_id": run.task_id,
        "revision": run.revision,
        "grant": grant(found.grant) if found.grant else None,
        "trigger": run.trigger,
        "origin": run.origin,
        "parent": run.parent,
        "key": run.key,
        "due_at": instant(run.due_at),
        "start_at": instant(run.start_at),
        "started_at": instant(run.started_at),
        "finished_at": instant(run.finished_at),
        "status": run.status,
        "reason": outcome.reason and outcome.reason.word,
        "message": run.message or found.request or found.stranded,
        "repair": repair(outcome, run.task),
        "exit_code": outcome.exit_code,
        "summary": outcome.summary,
        "nothing_to_report": outcome.nothing_to_report,
        "missed_count": run.missed_count,
        "sandbox": outcome.sandbox,
        "watched": outcome.watching.was_watched if outcome.watching else None,
        "attempts": [_attempt(each) for each in found.attempts],
        "timeline": [{"at": instant(at), "event": event, "actor": actor} for at, event, actor in timeline(found)],
        "usage": vars(outcome.usage),
        "refusals": [{"kind": each.kind, "target": each.target} for each in outcome.refusals],
        "changes": [vars(each) for each in (*(work.files if work else ()), *changes.files)],
        "diff": (work.diff if work else "") + changes.diff or None,
        "undo": {"partial": bool(changes.gaps), "why": list(changes.gaps)} if outcome.changes else None,
        "work": work and _work(work),
        "pull_request": found.pull_request and found.pull_request.link,
        "artifacts": [vars(each) for each in outcome.artifacts],
        "warnings": list(outcome.warnings),
        "deliveries": [delivery(each) for each in found.deliveries],
    }


def timeline(found: Receipt) -> list[Event]:
    run = found.run
    between = [*run.story.events]
    for each in found.attempts:
        between.append(Event(each.started_at, "started"))
        if each.ended_at and (each is not found.attempts[-1] or run.so_far):
            between.append(Event(each.ended_at, "retrying"))
    if run.cancellation:
        between.append(Event(run.cancellation.at, "cancel-requested", run.cancellation.actor))
    end = [Event(run.finished_at, run.status)] if run.finished_at else []
    return [Event(run.created_at, "fired", run.origin), *sorted(between, key=lambda event: event.at), *end]


def entry(found: "TranscriptEntry") -> Document:
    return vars(found) | {"at": instant(found.at)}


def run_tree(branch: "Branch[Run]") -> Document:
    run, children = branch.node, [run_tree(each) for each in branch.children]
    reason = run.outcome and run.outcome.reason and run.outcome.reason.word
    return {"id": run.id, "task": run.task, "status": run.status, "reason": reason, "children": children}


def undoing(found: "Undoing") -> Document:
    return {
        "run": found.run.id,
        "restored": found.paths("restore"),
        "removed": found.paths("remove"),
        "left_alone": [{"path": step.path, "why": step.why} for step in found.steps if step.action == "leave"],
        "partial": found.is_partial,
        "why": list(found.gaps),
    }


def delivery(found: Delivery) -> Document:
    return {
        "id": found.id,
        "to": found.channel,
        "status": found.status,
        "event": found.event,
        "task": found.task,
        "run": found.run_id,
        "title": found.title,
        "tries": found.tries,
        "error": found.error,
        "created_at": instant(found.created_at),
        "next_try_at": instant(found.next_try_at),
        "delivered_at": instant(found.delivered_at),
    }


def _work(found: CloneResult) -> Document:
    return {name: getattr(found, name) for name in ("base", "base_commit", "branch", "commit", "fetch")}


def _attempt(found: Attempt) -> Document:
    return {
        "number": found.number,
        "status": found.status,
        "reason": found.reason and found.reason.word,
        "exit_code": found.exit_code,
        "started_at": instant(found.started_at),
        "ended_at": instant(found.ended_at),
    }
