"""A task's definition: complete, checked, and with every default filled in."""

import json
import math
import shlex
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from functools import lru_cache
from typing import Any, Self

from remit.model.access.permissions import Limits, Permissions
from remit.model.agents import BUILTIN
from remit.model.engines import SHELL, EngineInfo, find_engine
from remit.model.fast_dataclass import assembled
from remit.model.github.filters import GitHub
from remit.model.people import NO_WORKSPACE
from remit.model.repository import Repository
from remit.model.task_options import After, Notify
from remit.model.text.durations import format_duration, parse_duration

OPENCLAW = "openclaw"


@dataclass(frozen=True)
class Budget:
    run: float = 1.0
    """Dollars, over all of its attempts."""
    tokens: int = 2_000_000
    day: float = 10.0

    def token_limit(self, *, costs_money: bool) -> int | None:
        """The default number holds only where dollars cannot: for a model that is free, or has no known price.

        A stored definition does not say whether that number was written or filled in, so both mean the default.
        """
        return None if costs_money and self.tokens == Budget.tokens else self.tokens


UNMETERED = Budget(run=1e-12, tokens=sys.maxsize, day=math.inf)
"""For work whose cost is never known. It reserves as good as nothing, and is never used up, as 0 would be at once."""


@dataclass(frozen=True)
class ShellWork:
    command: str | tuple[str, ...]

    @property
    def argv(self) -> tuple[str, ...]:
        return ("/bin/sh", "-ec", self.command) if isinstance(self.command, str) else self.command

    @property
    def text(self) -> str:
        return self.command if isinstance(self.command, str) else shlex.join(self.command)

    def to_json(self) -> dict[str, Any]:
        return {"shell": self.command if isinstance(self.command, str) else list(self.command)}


@dataclass(frozen=True)
class AgentWork:
    prompt: str
    model: str
    """Written as `provider:name`. A remote agent's is in that agent's own spelling, or empty to let it choose."""
    agent: str = BUILTIN
    budget: Budget = Budget()

    @property
    def engine(self) -> EngineInfo:
        return find_engine(self.agent)

    @property
    def model_in_words(self) -> str:
        remote = self.engine.remote
        return f"{remote.title}'s usual model" if remote and not self.model else self.model

    def to_json(self) -> dict[str, Any]:
        if self.engine.remote:
            return {"prompt": self.prompt, "agent": self.agent, "model": self.model or None}
        budget = {"run": self.budget.run, "day": self.budget.day, "tokens": self.budget.tokens}
        return {"prompt": self.prompt, "agent": self.agent, "model": self.model, "budget": budget}


@dataclass(frozen=True)
class Definition:
    work: ShellWork | AgentWork
    workspace: str
    """With a repository it has none, until a runner puts the attempt's clone here."""
    timezone: str
    schedule: str | None = None
    description: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    permissions: Permissions = Permissions()
    timeout: timedelta | None = timedelta(minutes=30)
    grace: timedelta | None = None
    """None: it follows from the schedule."""
    overlap: str = "skip"
    pause_after: int = 3
    artifacts: tuple[str, ...] = ()
    limits: Limits = Limits()
    after: After | None = None
    webhook: bool = False
    github: GitHub | None = None
    precheck: ShellWork | None = None
    verify: ShellWork | None = None
    retries: int = 0
    retry_delay: timedelta = timedelta(seconds=30)
    idempotent: bool = False
    concurrency: int = 1
    pool: str | None = None
    runs_on: str | None = None
    daily_cap: int | None = None
    approval: bool = False
    approval_timeout: timedelta = timedelta(hours=1)
    """For a question too."""
    notify: Notify | None = None
    expect_success_within: timedelta | None = None
    repository: Repository | None = None
    ignore: tuple[str, ...] = ()
    """The targets whose refusal it asks its grant to accept."""

    @property
    def is_on_github(self) -> bool:
        return self.repository is not None and self.repository.on_github is not None

    @property
    def place(self) -> str:
        """Where it works, in words."""
        return self.repository.in_words if self.repository else self.workspace

    @property
    def is_from_crontab(self) -> bool:
        """By the mark that an import leaves in the description."""
        return "Imported from crontab (job " in (self.description or "")

    @property
    def takes_events(self) -> bool:
        return self.webhook or self.github is not None

    @property
    def takes_forks(self) -> bool:
        """Whether a stranger's code may run in it, which must leave nothing for the next run."""
        return self.github is not None and self.github.forks

    @property
    def starts_by_itself(self) -> bool:
        """On a schedule, after a parent or on an event."""
        return bool(self.schedule or self.after or self.takes_events)

    @property
    def events_in_words(self) -> str | None:
        sources = ["a webhook"] * self.webhook + ([f"GitHub {', '.join(self.github.events)}"] if self.github else [])
        return f"on {' or '.join(sources)}" if sources else None

    @property
    def triggers_in_words(self) -> str:
        """A few, for a list."""
        schedule = self.schedule and f"{self.schedule} ({self.timezone})"
        after = f"after {self.after.task}" if self.after else None
        return ", ".join(filter(None, (schedule, after, self.events_in_words))) or "by hand"

    @property
    def grace_off_schedule(self) -> timedelta:
        """How late a child, an event, a retry or a run that was allowed may start."""
        return self.grace or timedelta(hours=6)

    @property
    def is_metered(self) -> bool:
        return self.daily_cap is not None or self.is_agent

    @property
    def is_agent(self) -> bool:
        return isinstance(self.work, AgentWork)

    @property
    def engine(self) -> EngineInfo:
        return self.work.engine if isinstance(self.work, AgentWork) else SHELL

    @property
    def is_for_openclaw(self) -> bool:
        return isinstance(self.work, AgentWork) and self.work.agent == OPENCLAW

    def to_json(self) -> dict[str, Any]:
        """The definition under its manifest keys."""
        keys = {
            "description": self.description,
            "schedule": self.schedule,
            "after": self.after and self.after.to_json(),
            "webhook": self.webhook or None,
            "github": self.github and self.github.to_json(),
            "timezone": self.timezone,
            **self.work.to_json(),
            "precheck": self.precheck and self.precheck.to_json()["shell"],
            "verify": self.verify and self.verify.to_json()["shell"],
            "workspace": None if self.repository else self.workspace,
            "repository": self.repository and self.repository.to_json(),
            "env": dict(sorted(self.env.items())) or None,
            "permissions": self.permissions.to_json(),
            "ignore": list(self.ignore) or None,
            "limits": self.limits.to_json(),
            "timeout": format_duration(self.timeout) if self.timeout else "none",
            "grace": format_duration(self.grace) if self.grace else None,
            "overlap": self.overlap,
            "concurrency": None if self.overlap == "skip" else self.concurrency,
            "pool": self.pool,
            "runs_on": self.runs_on,
            "daily_cap": self.daily_cap or ("none" if self.is_agent else None),
            "retries": self.retries or None,
            "retry_delay": _unless_usual(self.retry_delay, Definition.retry_delay, shown=self.retries > 0),
            "idempotent": self.idempotent or None,
            "approval": "required" if self.approval else None,
            "approval_timeout": _unless_usual(self.approval_timeout, Definition.approval_timeout, shown=self.approval),
            "notify": self.notify and self.notify.to_json(),
            "expect_success_within": self.expect_success_within and format_duration(self.expect_success_within),
            "pause_after": self.pause_after,
            "artifacts": list(self.artifacts) or None,
        }
        return {key: value for key, value in keys.items() if value is not None}

    def to_text(self) -> str:
        """The form that is stored and digested."""
        return json.dumps(self.to_json(), ensure_ascii=False, separators=(",", ":"), sort_keys=True)

    @classmethod
    def from_text(cls, text: str) -> Self:
        data = json.loads(text)
        work: ShellWork | AgentWork
        if "shell" in data:
            work = _command(data["shell"])
        elif find_engine(data["agent"]).remote:
            work = AgentWork(data["prompt"], data.get("model", ""), data["agent"], UNMETERED)
        else:
            work = AgentWork(data["prompt"], data["model"], data["agent"], Budget(**data["budget"]))
        fields = {
            "work": work,
            "workspace": data.get("workspace", NO_WORKSPACE),
            "env": data.get("env", {}),
            **{key: _READERS[key](data[key]) for key in data.keys() & _READERS.keys()},
        }
        return assembled(cls, fields)


def _command(written: str | list[str]) -> ShellWork:
    return ShellWork(written if isinstance(written, str) else tuple(written))


def _unless_usual(duration: timedelta, usual: timedelta, *, shown: bool) -> str | None:
    return format_duration(duration) if shown or duration != usual else None


_duration = lru_cache(maxsize=64)(parse_duration)
_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("grace", "retry_delay", "approval_timeout", "expect_success_within"), _duration),
    **dict.fromkeys(("precheck", "verify"), _command),
    **dict.fromkeys(("retries", "concurrency", "pause_after"), int),
    **dict.fromkeys(("idempotent", "approval", "webhook"), bool),
    "after": After.from_json,
    "github": GitHub.from_json,
    "notify": Notify.from_json,
    "repository": Repository.from_json,
    **dict.fromkeys(("timezone", "schedule", "description", "overlap", "pool", "runs_on"), str),
    "permissions": Permissions.from_json,
    "limits": Limits.from_json,
    "artifacts": tuple,
    "ignore": tuple,
    "timeout": lambda timeout: None if timeout == "none" else _duration(timeout),
    "daily_cap": lambda cap: None if cap == "none" else cap,
}
"""A key that is left out has its default."""
