"""The JSON documents of the inbox, the audit trail, the halt, the workers and the MCP servers."""

from typing import TYPE_CHECKING, Annotated, Any, TypedDict

from remit.control.documents.common import instant
from remit.model.notices import AuditEntry, Halt, Notice, NoticeKind
from remit.model.text.formats import Instant, format_rfc3339
from remit.model.worker import Role, WorkerLiveness

if TYPE_CHECKING:
    from remit.control.queries.workers import UnservedRuns, WorkerReport
    from remit.control.server_logins import ServerStatus


class NoticeDocument(TypedDict):
    id: str
    kind: NoticeKind
    task: str
    run: str | None
    message: str
    created_at: Instant
    dismissed_at: Instant | None
    dismissed_by: str | None


def notice(notice: Notice) -> NoticeDocument:
    return {
        "id": notice.id,
        "kind": notice.kind,
        "task": notice.task,
        "run": notice.run_id,
        "message": notice.message,
        "created_at": format_rfc3339(notice.created_at),
        "dismissed_at": instant(notice.dismissed_at),
        "dismissed_by": notice.dismissed_by,
    }


class ChangeDocument(TypedDict):
    """One line of the audit trail."""

    owner: str
    task_id: str | None
    task: str | None
    revision: int | None
    actor: str
    action: str
    at: Instant
    detail: dict[str, Any]


def audit_entry(change: AuditEntry) -> ChangeDocument:
    return {
        "owner": change.owner,
        "task_id": change.task_id,
        "task": change.task,
        "revision": change.revision,
        "actor": change.actor,
        "action": change.action,
        "at": format_rfc3339(change.at),
        "detail": dict(change.detail),
    }


class HaltDocument(TypedDict):
    halted: bool
    by: str | None
    at: Instant | None
    reason: str | None


def halt(halt: Halt | None) -> HaltDocument:
    """Describe the halt that stops all runs, or say that there is none."""
    if halt is None:
        return {"halted": False, "by": None, "at": None, "reason": None}
    return {"halted": True, "by": halt.actor, "at": format_rfc3339(halt.at), "reason": halt.reason}


class McpServerDocument(TypedDict):
    name: str
    login: Annotated[str | None, "`logged-in`, `lapsed` or `none`. Null for a server that takes no login."]
    tasks: list[str]


def mcp_server(status: "ServerStatus") -> McpServerDocument:
    return {"name": status.server.name, "login": status.login, "tasks": list(status.tasks)}


class WorkerDocument(TypedDict):
    id: str
    host: Annotated[str | None, "Only for admins."]
    role: Role
    state: Annotated[WorkerLiveness, "`silent` once it has shown no sign of life for as long as its lease."]
    labels: list[str]
    sandbox: Annotated[str | None, "Null if it has none, and for a `tick` or a `run`."]
    running: int
    places: int
    most_runs: Annotated[int, "More than `places`, unless `workers` is set, as a long run gives up its place."]
    draining: bool
    last_seen: Instant | None


def worker(report: "WorkerReport") -> WorkerDocument:
    worker = report.worker
    return {
        "id": worker.id,
        "host": worker.host or None,
        "role": worker.role,
        "state": report.state,
        "labels": list(worker.labels),
        "sandbox": worker.sandbox,
        "running": report.running,
        "places": worker.places,
        "most_runs": worker.most_runs,
        "draining": worker.is_draining,
        "last_seen": instant(report.last_seen),
    }


class UnservedDocument(TypedDict):
    label: str | None
    runs: int
    message: str


def unserved_runs(unserved: "UnservedRuns") -> UnservedDocument:
    """Describe the queued runs with one `runs_on` label that no live worker would take."""
    return {"label": unserved.label, "runs": unserved.runs, "message": unserved.message}
