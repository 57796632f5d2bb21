"""The table of engines: the adapters that can execute an attempt, and what the rest of Remit must know about each.

An engine's code lives in higher layers and may be slow to import, so the table names its functions as text, and
each is imported when it is first called.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

from remit.model.agents import BUILTIN
from remit.model.fast_dataclass import frozen


@frozen
class LazyFunction:
    """A function that is imported when it is called."""

    path: str
    """Written as `package.module:function`."""

    def load(self) -> Any:
        module, _, name = self.path.partition(":")
        return getattr(import_module(module), name)

    def __call__(self, *arguments: Any) -> Any:
        return self.load()(*arguments)


@dataclass(frozen=True, kw_only=True)
class RemoteAgent:
    """The hooks of an engine whose agent runs on a server of its own, which the user knows as its gateway.

    Such an agent reaches its model by itself, so its tasks have no budget, tools or model key in Remit, and need not
    name a model. The config has a section named after the engine, whose `endpoint(model)` gives the gateway's address.
    A grant pins that address.
    """

    title: str
    """The product's name, for messages."""
    restrict_keys: LazyFunction
    """`(own, defaults, merged: TaskKeys) -> TaskKeys`. Refuses or drops the keys that could not be enforced there."""
    review_policies: LazyFunction
    """`(Config) -> Iterable[tuple[str, str]]`. The labels and texts that review lists."""
    review_warnings: LazyFunction
    """`(Session) -> Iterable[str]`."""
    doctor_check: LazyFunction
    """`(Session, owner: str) -> Finding`. Whether the gateway answers, and accepts that owner's token."""


@frozen
class EngineInfo:
    """One row of the table of engines."""

    name: str
    run: LazyFunction
    """`(Request, AttemptContext) -> Outcome`. Executes one attempt."""
    remote: RemoteAgent | None = None


SHELL = EngineInfo("shell", LazyFunction("remit.engines.shell:run_shell"))
BUILTIN_AGENT = EngineInfo(BUILTIN, LazyFunction("remit.engines.builtin:run_agent"))
CODING_AGENT = EngineInfo("acp", LazyFunction("remit.engines.acp:run_coding_agent"))
"""Runs any agent that is a preset or is defined in the config."""
OPENCLAW = EngineInfo(
    "openclaw",
    LazyFunction("remit.engines.openclaw:run_openclaw"),
    RemoteAgent(
        title="OpenClaw",
        restrict_keys=LazyFunction("remit.manifest.openclaw:restrict_keys"),
        review_policies=LazyFunction("remit.control.approval.openclaw:describe_policies"),
        review_warnings=LazyFunction("remit.control.approval.openclaw:find_warnings"),
        doctor_check=LazyFunction("remit.operations.doctor.openclaw:check_gateway"),
    ),
)

NAMED_ENGINES = {engine.name: engine for engine in (BUILTIN_AGENT, OPENCLAW)}
"""The engines that a task chooses by giving their name as its `agent`."""
REMOTE_AGENTS = tuple(name for name, engine in NAMED_ENGINES.items() if engine.remote)


def find_engine(agent: str) -> EngineInfo:
    """Return the engine that runs an agent, whose name is given in lower case."""
    return NAMED_ENGINES.get(agent, CODING_AGENT)
