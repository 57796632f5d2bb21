"""The manifest's keys, and the kind of value that each holds."""

from typing import Annotated

from pydantic import Field

from remit.manifest import values
from remit.model.agents import BUILTIN
from remit.model.engines import EngineInfo, find_engine
from remit.model.limits import LIVE_RUNS, RETRIES
from remit.validation import Section

CHOICES = {
    "after.on": ("success", "failure", "complete"),
    "approval": ("required", "none"),
    "notify.when": ("failure", "report", "always", "never"),
    "overlap": ("skip", "queue", "allow"),
}


class PermissionKeys(Section):
    read: values.Lines | None = None
    write: values.Lines | None = None
    network: values.Hosts | None = None
    sockets: values.Lines | None = None
    listen: values.Ports | None = None
    processes: bool | None = None
    tools: values.Tools | None = None
    secrets: values.SecretNames | None = None
    delete: bool | None = None
    pull_request: bool | None = None
    unconfined: bool | None = None


class LimitKeys(Section):
    memory: values.SizeOrNone | None = None
    processes: values.CountOrNone | None = None
    temp: values.SizeOrNone | None = None


class AfterKeys(Section):
    task: values.Line | None = None
    on: Annotated[str, values.one_of(CHOICES["after.on"])] | None = None
    contains: values.Sought | None = None
    matches: values.Pattern | None = None
    delay: values.Duration | None = None
    each: bool | None = None


class GitHubKeys(Section):
    events: values.Lines | None = None
    branches: values.Lines | None = None
    labels: values.Lines | None = None
    senders: values.Lines | None = None
    bots: bool | None = None
    drafts: bool | None = None
    forks: bool | None = None


class RepositoryKeys(Section):
    source: values.Line | None = None
    branch: values.Branch | None = None
    event_branch: bool | None = None


class NotifyKeys(Section):
    to: values.Lines | None = None
    when: Annotated[str, values.one_of(CHOICES["notify.when"])] | None = None
    after: Annotated[int, Field(ge=1, le=1_000_000)] | None = None


class BudgetKeys(Section):
    run: values.Dollars | None = None
    day: values.Dollars | None = None
    tokens: values.Tokens | None = None


class TaskKeys(Section):
    """None stands for a key that is absent or has no value."""

    description: values.Description | None = None
    schedule: values.Line | None = None
    timezone: values.Zone | None = None
    after: Annotated[AfterKeys | None, values.short_for("task")] = None
    webhook: bool | None = None
    github: Annotated[GitHubKeys | None, values.short_for("events")] = None
    shell: values.Command | None = None
    prompt: values.Prompt | None = None
    agent: values.Line | None = None
    model: values.Line | None = None
    precheck: values.Command | None = None
    verify: values.Command | None = None
    workspace: values.Line | None = None
    repository: Annotated[RepositoryKeys | None, values.short_for("source")] = None
    env: values.Variables | None = None
    permissions: PermissionKeys | None = None
    ignore: values.Lines | None = None
    limits: LimitKeys | None = None
    timeout: values.DurationOrNone | None = None
    grace: values.Duration | None = None
    overlap: Annotated[str, values.one_of(CHOICES["overlap"])] | None = None
    concurrency: Annotated[int, Field(ge=1, le=LIVE_RUNS)] | None = None
    pool: values.Pool | None = None
    runs_on: values.Label | None = None
    daily_cap: values.CountOrNone | None = None
    retries: Annotated[int, Field(ge=0, le=RETRIES)] | None = None
    retry_delay: values.Duration | None = None
    idempotent: bool | None = None
    approval: Annotated[str, values.one_of(CHOICES["approval"])] | None = None
    approval_timeout: values.Duration | None = None
    notify: Annotated[NotifyKeys | None, values.short_for("to")] = None
    expect_success_within: values.Duration | None = None
    budget: BudgetKeys | None = None
    pause_after: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    artifacts: values.Globs | None = None

    @property
    def engine(self) -> EngineInfo:
        """The engine that `agent` chooses, which matters only if the task has a prompt."""
        return find_engine((self.agent or BUILTIN).lower())
