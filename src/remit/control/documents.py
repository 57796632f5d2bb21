"""The JSON that programs get, the same from every surface."""

from datetime import datetime
from typing import TYPE_CHECKING, Any

from remit.control.inspect import Overview, Receipt
from remit.model.delivery import Delivery
from remit.model.grant import Grant
from remit.model.instants import rfc3339
from remit.model.outcome import Changes, Outcome, Work
from remit.model.people import Person
from remit.model.records import Change, Halt, Notice
from remit.model.refusals import repair
from remit.model.revision import Revision
from remit.model.run import Attempt, Event, Run
from remit.model.task import Task
from remit.model.tokens import Token

if TYPE_CHECKING:
    from remit.control.chains import Branch
    from remit.control.review import Review
    from remit.control.secrets import Listed
    from remit.control.tokens import Issued
    from remit.control.undo import Undoing
    from remit.control.why import Why
    from remit.control.workers import Seen, Unserved
    from remit.runfiles.transcript import Entry

Document = dict[str, Any]


def task(overview: Overview) -> Document:
    found = overview.task
    return {
        "id": found.id,
        "name": found.name,
        "owner": found.owner,
        "state": found.state,
        "state_reason": found.state_reason,
        "revision": found.revision.number,
        "digest": found.revision.digest,
        "source": found.source,
        "definition": found.definition.to_json(),
        "grant": grant(found.grant) if found.grant else None,
        "next_run_at": _instant(found.next_run_at),
        "last_run": receipt(overview.last_run) if overview.last_run else None,
    }


def grant(found: Grant) -> Document:
    """Without its revocation, which would change the receipts that quote it; the audit trail has that."""
    return {
        "id": found.id,
        "revision": found.revision,
        "permissions": found.authority.permissions.to_json(),
        "path": found.authority.path,
        "toolchains": list(found.authority.toolchains),
        "grantor": found.grantor,
        "granted_at": _instant(found.granted_at),
        "expires_at": _instant(found.expires_at),
    }


def listed_grant(found: Grant) -> Document:
    return grant(found) | {"revoked_at": _instant(found.revoked_at)}


def revision(found: Revision) -> Document:
    return {
        "revision": found.number,
        "digest": found.digest,
        "definition": found.definition.to_json(),
        "author": found.author,
        "created_at": _instant(found.created_at),
    }


def why(found: "Why") -> Document:
    return {
        "task": found.task.name,
        "state": found.task.state,
        "last": found.last,
        "now": found.now,
        "next": found.next,
    }


def entry(found: "Entry") -> Document:
    return vars(found) | {"at": _instant(found.at)}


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
        "due_at": _instant(run.due_at),
        "start_at": _instant(run.start_at),
        "started_at": _instant(run.started_at),
        "finished_at": _instant(run.finished_at),
        "status": run.status,
        "reason": outcome.reason and outcome.reason.word,
        "message": run.message or found.request or found.stranded,
        "repair": repair(outcome, run.task),
        "exit_code": outcome.exit_code,
        "summary": outcome.summary,
        "nothing_to_report": outcome.nothing_to_report,
        "missed_count": run.missed_count,
        "sandbox": outcome.sandbox,
        "attempts": [_attempt(each) for each in found.attempts],
        "timeline": [{"at": _instant(at), "event": event, "actor": actor} for at, event, actor in timeline(found)],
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
        "created_at": _instant(found.created_at),
        "next_try_at": _instant(found.next_try_at),
        "delivered_at": _instant(found.delivered_at),
    }


def halt(found: Halt | None) -> Document:
    return {
        "halted": bool(found),
        "by": found and found.actor,
        "at": found and _instant(found.at),
        "reason": found and found.reason,
    }


def worker(seen: "Seen") -> Document:
    found = seen.worker
    return {
        "id": found.id,
        "host": found.host or None,
        "role": found.role,
        "state": seen.state,
        "labels": list(found.labels),
        "sandbox": found.sandbox,
        "running": seen.running,
        "places": found.places,
        "draining": found.is_draining,
        "last_seen": _instant(seen.last_seen),
    }


def unserved(found: "Unserved") -> Document:
    return {"label": found.label, "runs": found.runs, "message": found.message}


def task_tree(branch: "Branch[Task]") -> Document:
    found, after = branch.node, branch.node.definition.after
    children = [task_tree(each) for each in branch.children]
    return {"name": found.name, "state": found.state, "after": after and after.to_json(), "children": children}


def run_tree(branch: "Branch[Run]") -> Document:
    run, children = branch.node, [run_tree(each) for each in branch.children]
    reason = run.outcome and run.outcome.reason and run.outcome.reason.word
    return {"id": run.id, "task": run.task, "status": run.status, "reason": reason, "children": children}


def review(found: "Review", overview: Overview) -> Document:
    return task(overview) | {
        "permissions": found.offer.authority.permissions.to_json(),
        "path": found.offer.authority.path,
        "expires_at": _instant(found.offer.expires_at),
        "description": found.preview.description if found.preview else None,
        "times": [rfc3339(time) for time in found.preview.times] if found.preview else [],
        "policies": found.policies,
        "allowed": found.allowed,
        "never": list(found.never),
        "warnings": found.warnings,
        "sandbox": found.sandbox,
        "last_approved": found.last_approved,
        "diff": "\n".join(found.diff) or None,
    }


def undoing(found: "Undoing") -> Document:
    return {
        "run": found.run.id,
        "restored": found.paths("restore"),
        "removed": found.paths("remove"),
        "left_alone": [{"path": step.path, "why": step.why} for step in found.steps if step.action == "leave"],
        "partial": bool(found.gaps or found.paths("leave")),
    }


def notice(found: Notice) -> Document:
    return {
        "id": found.id,
        "kind": found.kind,
        "task": found.task,
        "run": found.run_id,
        "message": found.message,
        "created_at": _instant(found.created_at),
        "dismissed_at": _instant(found.dismissed_at),
        "dismissed_by": found.dismissed_by,
    }


def change(found: Change) -> Document:
    return vars(found) | {"at": _instant(found.at)}


def secret(found: "Listed") -> Document:
    kept = found.secret
    return {"name": kept.name, "set_at": _instant(kept.set_at), "set_by": kept.set_by, "tasks": list(found.tasks)}


def person(found: Person) -> Document:
    bounds = found.bounds
    return {
        "name": found.name,
        "admin": found.is_admin,
        "read": list(bounds.read),
        "write": list(bounds.write),
        "hosts": list(bounds.network),
        "disabled_at": _instant(found.disabled_at),
    }


def token(found: Token, status: str) -> Document:
    return {
        "id": found.id,
        "name": found.name,
        "owner": found.owner,
        "kind": found.kind,
        "scopes": sorted(found.scopes),
        "status": status,
        "created_by": found.created_by,
        "created_at": _instant(found.created_at),
        "expires_at": _instant(found.expires_at),
    }


def issued(found: "Issued") -> Document:
    return token(found.token, "live") | {"token": found.text}


def _work(found: Work) -> Document:
    return {name: getattr(found, name) for name in ("base", "base_commit", "branch", "commit", "fetch")}


def _attempt(found: Attempt) -> Document:
    return {
        "number": found.number,
        "status": found.status,
        "reason": found.reason and found.reason.word,
        "exit_code": found.exit_code,
        "started_at": _instant(found.started_at),
        "ended_at": _instant(found.ended_at),
    }


def _instant(instant: datetime | None) -> str | None:
    return rfc3339(instant) if instant else None
