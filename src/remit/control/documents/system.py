"""The inbox, the audit trail, the halt and the workers."""

from typing import TYPE_CHECKING

from remit.control.documents.common import Document, instant
from remit.model.notices import Change, Halt, Notice

if TYPE_CHECKING:
    from remit.control.queries.workers import Seen, Unserved


def notice(found: Notice) -> Document:
    return {
        "id": found.id,
        "kind": found.kind,
        "task": found.task,
        "run": found.run_id,
        "message": found.message,
        "created_at": instant(found.created_at),
        "dismissed_at": instant(found.dismissed_at),
        "dismissed_by": found.dismissed_by,
    }


def change(found: Change) -> Document:
    return vars(found) | {"at": instant(found.at)}


def halt(found: Halt | None) -> Document:
    return {
        "halted": bool(found),
        "by": found and found.actor,
        "at": found and instant(found.at),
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
        "most_runs": found.most_runs,
        "draining": found.is_draining,
        "last_seen": instant(seen.last_seen),
    }


def unserved(found: "Unserved") -> Document:
    return {"label": found.label, "runs": found.runs, "message": found.message}
