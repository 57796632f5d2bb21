"""Notices, the audit trail, secrets, people and the server itself."""

from typing import Any, Literal

from remit.api.shapes.common import Instant, Page, Shape
from remit.model.access.actor import Scope
from remit.model.access.tokens import TokenKind
from remit.model.notices import NoticeKind
from remit.model.worker import Role


class Notice(Shape):
    id: str
    kind: NoticeKind
    task: str
    run: str | None
    message: str
    created_at: Instant
    dismissed_at: Instant | None
    dismissed_by: str | None


class Dismissed(Shape):
    dismissed: list[str]


class Change(Shape):
    """One line of the audit trail."""

    owner: str
    task_id: str | None
    task: str | None
    revision: int | None
    actor: str
    action: str
    at: Instant
    detail: dict[str, Any]


class Secret(Shape):
    """No route gives its value."""

    name: str
    set_at: Instant
    set_by: str
    tasks: list[str]


class Webhook(Shape):
    task: str
    task_id: str
    url: str | None
    github_url: str | None
    secret: str | None
    """Only when it has just been made."""
    set_by: str | None
    set_at: Instant | None


class Person(Shape):
    name: str
    admin: bool
    read: list[str]
    write: list[str]
    hosts: list[str]
    sockets: list[str]
    listen: list[str]
    processes: bool
    disabled_at: Instant | None


class Token(Shape):
    id: str
    name: str
    owner: str
    kind: TokenKind
    scopes: list[Scope]
    status: Literal["live", "expired", "revoked"]
    created_by: str
    created_at: Instant
    expires_at: Instant | None


class IssuedToken(Token):
    token: str
    """Shown this once."""


class Me(Shape):
    name: str
    """As the audit trail records this token."""
    owner: str
    admin: bool
    scopes: list[Scope]
    """All that it holds. `admin` brings the rest."""
    scheduler_alive: bool
    halted: bool


class Halt(Shape):
    halted: bool
    by: str | None
    at: Instant | None
    reason: str | None


class Worker(Shape):
    id: str
    host: str | None
    """Only for admins."""
    role: Role
    state: Literal["live", "draining", "silent"]
    """`silent` once it has shown no sign of life for as long as its lease."""
    labels: list[str]
    sandbox: str | None
    """Null if it has none, and for a `tick` or a `run`."""
    running: int
    places: int
    most_runs: int
    """More than `places`, unless `workers` is set, as a long run gives up its place."""
    draining: bool
    last_seen: Instant | None


class Unserved(Shape):
    label: str | None
    runs: int
    message: str


class Workers(Page[Worker]):
    unserved: list[Unserved]
    """Queued runs that no live worker would take, by their `runs_on`. Everyone's with the scope `admin`."""


class Counts(Shape):
    fired: int
    started: int
    succeeded: int
    failed: int
    cancelled: int
    skipped: int
    missed: int
