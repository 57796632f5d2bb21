"""A definition, and a grant."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from remit.api.shapes.common import Instant, Shape

Command = str | list[str]


class Permissions(Shape):
    read: list[str] | None = None
    write: list[str] | None = None
    network: list[str] | Literal["any"] | None = None
    sockets: list[str] | None = None
    """Unix sockets, folders of them, or `@name` for an abstract one."""
    listen: list[str | int] | None = None
    """Ports of the server's 127.0.0.1, where `0` is any free one. An answer gives them as text."""
    processes: bool | None = None
    tools: list[str] | None = None
    secrets: list[str] | None = None
    delete: bool | None = None
    pull_request: bool | None = None
    unconfined: bool | None = None


class Limits(Shape):
    memory: str | None = None
    processes: int | Literal["none"] | None = None
    temp: str | None = None


class After(Shape):
    task: str
    on: Literal["success", "failure", "complete"] | None = None
    contains: str | None = None
    matches: str | None = None
    delay: str | None = None
    each: bool | None = None


class GitHub(Shape):
    events: list[str] | None = None
    branches: list[str] | None = None
    labels: list[str] | None = None
    senders: list[str] | None = None
    bots: bool | None = None
    drafts: bool | None = None
    forks: bool | None = None


class Repository(Shape):
    source: str
    branch: str | None = None
    event_branch: bool | None = None


class Notify(Shape):
    to: list[str] | None = None
    when: Literal["failure", "report", "always", "never"] | None = None
    after: int | None = None


class Budget(Shape):
    run: float | None = None
    day: float | None = None
    tokens: int | None = None


class Definition(Shape):
    """A task's manifest keys, with `shell` or `prompt`. A request may also use the manifest's short forms."""

    description: str | None = None
    schedule: str | None = None
    """Such as `weekdays at 9am`, `every 15m` or five cron fields."""
    timezone: str | None = None
    after: After | None = None
    webhook: bool | None = None
    github: GitHub | None = None
    shell: Command | None = None
    """A script for `/bin/sh -ec`, or a list for no shell."""
    prompt: str | None = None
    agent: str | None = None
    model: str | None = None
    """As `provider:name`. For the agent `openclaw` it is optional, and written as OpenClaw writes it."""
    precheck: Command | None = None
    verify: Command | None = None
    workspace: str | None = None
    """A folder on the server."""
    repository: str | Repository | None = None
    """In place of a workspace: a folder on the server, a git URL or `github:owner/name`."""
    env: dict[str, str] | None = None
    permissions: Permissions | None = None
    ignore: list[str] | None = None
    """The targets whose refusal is not to count against a run."""
    limits: Limits | None = None
    timeout: str | None = None
    """Every duration is written like `90s`, `1h30m` or `7d`."""
    grace: str | None = None
    overlap: Literal["skip", "queue", "allow"] | None = None
    concurrency: int | None = None
    pool: str | None = None
    runs_on: str | None = None
    daily_cap: int | Literal["none"] | None = None
    retries: int | None = None
    retry_delay: str | None = None
    idempotent: bool | None = None
    approval: Literal["required", "none"] | None = None
    approval_timeout: str | None = None
    notify: Notify | None = None
    expect_success_within: str | None = None
    budget: Budget | None = None
    pause_after: int | None = None
    artifacts: list[str] | None = None


Keys = Annotated[dict[str, Any], BeforeValidator(lambda keys: keys, json_schema_input_type=Definition)]
"""Described as a definition, and left for the manifest's reader to judge."""


class Revision(Shape):
    revision: int
    digest: str
    definition: Definition
    author: str
    created_at: Instant


class Grant(Shape):
    id: str
    revision: int
    permissions: Permissions
    ignored: list[str]
    """The targets whose refusal does not count against a run."""
    model_address: str | None
    """Where its model is reached, if it pins that."""
    path: str
    """The `PATH` that its runs get."""
    toolchains: list[str]
    grantor: str
    granted_at: Instant
    expires_at: Instant | None


class ListedGrant(Grant):
    revoked_at: Instant | None
