"""A task's definition: complete, checked, and with every default filled in."""

import json
import math
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Annotated, Any, Self

from remit.model.access.permissions import SETUP_KINDS, Limits, Permissions
from remit.model.agents import BUILTIN
from remit.model.engines import SHELL, EngineInfo, find_engine
from remit.model.fast_dataclass import fast_construct, frozen
from remit.model.github.filters import GitHubTrigger
from remit.model.outcome import Usage
from remit.model.parameters import PARAMETER_MAP, Parameter
from remit.model.people import NO_WORKSPACE
from remit.model.repository import Repository
from remit.model.skills.skill import Skill
from remit.model.stored_form import DURATION, PLAIN, Codec, decode_fields, encode_fields, or_none
from remit.model.task_options import After, NextRun, Notify


@frozen
class Budget:
    """The most that an agent's task may spend on its model."""

    run: float = 1.0
    """Dollars for one run, over all of its attempts."""
    tokens: int = 2_000_000
    """Tokens for one run."""
    day: float = 10.0
    """Dollars for all of the task's runs in 24 hours."""

    def token_limit(self, *, costs_money: bool) -> int | None:
        """Return the most tokens that a run may use, or None if only dollars limit it.

        The default number holds only where dollars cannot: for a model that is free, or has no known price. A stored
        definition does not say whether that number was written or filled in, so both mean the default.
        """
        return None if costs_money and self.tokens == Budget.tokens else self.tokens

    def count_limited_tokens(self, used: Usage) -> int:
        """Return how many of the tokens that were used count against `tokens`."""
        return used.unpaid_tokens if self.token_limit(costs_money=True) is None else used.tokens


UNMETERED = Budget(run=1e-12, tokens=sys.maxsize, day=math.inf)
"""The budget of work whose cost is never known. It reserves almost nothing, but is never used up, as 0 would be."""


@frozen
class ShellWork:
    """A command to run: a script for /bin/sh, or a list of arguments that needs no shell."""

    command: str | tuple[str, ...]

    @property
    def argv(self) -> tuple[str, ...]:
        return ("/bin/sh", "-ec", self.command) if isinstance(self.command, str) else self.command

    @property
    def text(self) -> str:
        return self.command if isinstance(self.command, str) else shlex.join(self.command)

    def to_json(self) -> str | list[str]:
        return self.command if isinstance(self.command, str) else list(self.command)

    @classmethod
    def from_json(cls, stored: str | list[str]) -> Self:
        return cls(stored if isinstance(stored, str) else tuple(stored))


@frozen
class AgentWork:
    """A prompt, with the agent and the model that are to carry it out."""

    prompt: str
    model: str
    """The model, as `provider:name`. A remote agent's is in that agent's own spelling, or empty to let it choose."""
    agent: str = BUILTIN
    budget: Budget = Budget()
    fallbacks: tuple[str, ...] = ()
    """The models that answer when that one fails, in order."""

    @property
    def models(self) -> tuple[str, ...]:
        return (self.model, *self.fallbacks)

    @property
    def engine(self) -> EngineInfo:
        return find_engine(self.agent)

    @property
    def model_in_words(self) -> str:
        remote = self.engine.remote
        return f"{remote.title}'s usual model" if remote and not self.model else ", or else ".join(self.models)

    def to_json(self) -> dict[str, Any]:
        if self.engine.remote:
            return {"prompt": self.prompt, "agent": self.agent} | ({"model": self.model} if self.model else {})
        budget = {"run": self.budget.run, "day": self.budget.day, "tokens": self.budget.tokens}
        model = list(self.models) if self.fallbacks else self.model
        return {"prompt": self.prompt, "agent": self.agent, "model": model, "budget": budget}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        budget = UNMETERED if find_engine(data["agent"]).remote else Budget(**data["budget"])
        model, *fallbacks = stored if isinstance(stored := data.get("model", ""), list) else [stored]
        return cls(data["prompt"], model, data["agent"], budget, tuple(fallbacks))


_ALWAYS_STORED = frozenset({"workspace", "permissions", "limits", "timeout", "overlap", "pause_after"})
"""The keys that are stored even at their default. Adding one would change the digest of every definition."""
REMEMBERED_FIELDS = ("schedule_phrase", "jitter_seed")
"""The fields that are stored, but are not keys. A revision takes them from the one before, so a manifest needs none."""


@dataclass(frozen=True, kw_only=True)
class Definition:
    """A task's manifest keys, checked and with the defaults filled in.

    Each field but `work` and the `REMEMBERED_FIELDS` has the name of a key in `manifest/keys.py`, which says what it
    means. `stored_form.py` stores a field according to its type. The fields are in the order in which `remit export`
    writes them.
    """

    description: str | None = None
    schedule: str | None = None
    after: After | None = None
    webhook: bool = False
    github: GitHubTrigger | None = None
    timezone: str
    jitter: timedelta | None = None
    next_run: NextRun | None = None
    work: Annotated[ShellWork | AgentWork, PLAIN]
    """The keys `shell`, or `prompt` and those that go with it. `to_json` stores them in this field's place."""
    skills: tuple[Skill, ...] = ()
    setup: Annotated[ShellWork | None, PLAIN] = None
    """The command alone. Its hosts and secrets are among `permissions`, and `to_json` stores them with it."""
    precheck: ShellWork | None = None
    verify: ShellWork | None = None
    verify_retries: int = 2
    pin: bool = False
    workspace: str = NO_WORKSPACE
    """The folder that runs work in. A task with a repository has none, until a runner puts the attempt's clone here."""
    repository: Repository | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    parameters: Annotated[Mapping[str, Parameter], PARAMETER_MAP] = field(default_factory=dict)
    permissions: Permissions = Permissions()
    ignore: tuple[str, ...] = ()
    """The targets whose refusal the task asks its grant to accept."""
    limits: Limits = Limits()
    timeout: Annotated[timedelta | None, or_none(DURATION)] = timedelta(minutes=30)
    grace: timedelta | None = None
    """How late a run may start. With None, that follows from the schedule."""
    overlap: str = "skip"
    concurrency: int = 1
    pool: str | None = None
    runs_on: str | None = None
    daily_cap: Annotated[int | None, or_none(PLAIN)] = None
    retries: int = 0
    retry_delay: timedelta = timedelta(seconds=30)
    idempotent: bool = False
    approval: Annotated[bool, Codec(lambda _: "required", bool)] = False
    approval_timeout: timedelta = timedelta(hours=1)
    """How long a run waits for approval, or for the answer to a question."""
    notify: Notify | None = None
    expect_success_within: timedelta | None = None
    pause_after: int = 3
    artifacts: tuple[str, ...] = ()
    schedule_phrase: str | None = None
    """What was written, such as `tomorrow at 8`, if `schedule` is the fixed form of that."""
    jitter_seed: str | None = None
    """What the task's delay is worked out from: the name that it had when it was given `jitter`."""

    @property
    def commands(self) -> dict[str, ShellWork]:
        """The task's commands by their keys, in the order in which they run."""
        steps = {"setup": self.setup, "precheck": self.precheck, "shell": self.work, "verify": self.verify}
        return {key: step for key, step in steps.items() if isinstance(step, ShellWork)}

    @property
    def is_on_github(self) -> bool:
        return self.repository is not None and self.repository.on_github is not None

    @property
    def polls_until_it_has_secret(self) -> bool:
        return self.is_on_github and self.github is not None and self.github.poll is None

    @property
    def place_in_words(self) -> str:
        """Where the task works, in words: its workspace, or a clone of its repository."""
        return self.repository.in_words if self.repository else self.workspace

    @property
    def is_from_crontab(self) -> bool:
        """Whether the task was imported from a crontab, going by the mark that an import leaves in the description."""
        return "Imported from crontab (job " in (self.description or "")

    @property
    def takes_events(self) -> bool:
        return self.webhook or self.github is not None

    @property
    def takes_forks(self) -> bool:
        """Whether a stranger's code may run in the task, which must then leave nothing for its next run."""
        return self.github is not None and self.github.forks

    @property
    def starts_by_itself(self) -> bool:
        """Whether the task has a trigger: a schedule, a parent or an event."""
        return bool(self.schedule or self.after or self.takes_events)

    @property
    def events_in_words(self) -> str | None:
        sources = ["a webhook"] * self.webhook + ([f"GitHub {', '.join(self.github.events)}"] if self.github else [])
        return f"on {' or '.join(sources)}" if sources else None

    @property
    def triggers_in_words(self) -> str:
        """The task's triggers in a few words, for a list of tasks."""
        schedule = self.schedule and f"{self.schedule} ({self.timezone})"
        after = f"after {self.after.task}" if self.after else None
        return ", ".join(filter(None, (schedule, after, self.events_in_words))) or "by hand"

    @property
    def grace_off_schedule(self) -> timedelta:
        """How late a child, an event, a retry or a run that was allowed may start."""
        return self.grace or timedelta(hours=6)

    @property
    def is_metered(self) -> bool:
        """Whether the task's starts are counted towards a daily cap or budget."""
        return self.daily_cap is not None or self.is_agent

    @property
    def is_agent(self) -> bool:
        return isinstance(self.work, AgentWork)

    @property
    def engine(self) -> EngineInfo:
        return self.work.engine if isinstance(self.work, AgentWork) else SHELL

    def to_json(self) -> dict[str, Any]:
        """Return the definition under its manifest keys."""
        # A default is spelled out where it has an effect that a reader should see.
        is_in_effect = {
            "concurrency": self.overlap != "skip",
            "daily_cap": self.is_agent,
            "retry_delay": self.retries > 0,
            "approval_timeout": self.approval,
        }
        always = _ALWAYS_STORED.union(key for key, has_effect in is_in_effect.items() if has_effect)
        keys: dict[str, Any] = {}
        for key, value in encode_fields(self, always).items():
            if key == "work":
                keys |= self.work.to_json() if isinstance(self.work, AgentWork) else {"shell": self.work.to_json()}
            elif key not in REMEMBERED_FIELDS and not (key == "workspace" and self.repository):
                keys[key] = value
        if self.setup:
            held = keys["permissions"]
            rights = {key: held.pop(kind.key) for key, kind in SETUP_KINDS.items() if kind.key in held}
            keys["setup"] = {"shell": self.setup.to_json(), **rights}
        return keys

    def to_brief_json(self) -> dict[str, Any]:
        """Return the keys for a person to read or edit: each skill is only named, which stands for keeping it."""
        return self.to_json() | ({"skills": [{"name": skill.name} for skill in self.skills]} if self.skills else {})

    def to_text(self) -> str:
        """Return the JSON text that a revision stores and digests.

        Changing one byte makes applied tasks drafts again.
        """
        remembered = {name: value for name in REMEMBERED_FIELDS if (value := getattr(self, name))}
        return json.dumps(self.to_json() | remembered, ensure_ascii=False, separators=(",", ":"), sort_keys=True)

    @classmethod
    def from_text(cls, text: str) -> Self:
        data = json.loads(text)
        if setup := data.get("setup"):
            data["permissions"] |= {kind.key: setup[key] for key, kind in SETUP_KINDS.items() if key in setup}
            data["setup"] = ShellWork.from_json(setup["shell"])
        work = ShellWork.from_json(data["shell"]) if "shell" in data else AgentWork.from_json(data)
        return fast_construct(cls, {"work": work, "env": {}, "parameters": {}, **decode_fields(cls, data)})
