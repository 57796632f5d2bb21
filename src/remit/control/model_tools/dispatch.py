"""Who may use which tool, and using one. The token and the config are looked at afresh at every step."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from remit.control.authenticate import renewed
from remit.control.disclosure import disclosed
from remit.control.model_tools import apply_change
from remit.control.model_tools.apply_change import Question
from remit.control.model_tools.requested_change import RequestedChange
from remit.control.model_tools.results import BriefTask, Changed, Result
from remit.control.model_tools.table import SCOPES, TOOLS, Tool
from remit.control.session import Session
from remit.model.access.actor import Scope
from remit.model.errors import BadInput, NotFound, Refused, RemitError


def for_a_model(session: Session, through: str, scopes: Collection[Scope] = SCOPES) -> Session:
    """With no more than the tools need, whatever the person holds, and under a name that says how it came."""
    if beyond := sorted(set(scopes) - SCOPES):
        raise BadInput(f"No tool has a use for {beyond[0]}. The scopes are {', '.join(sorted(SCOPES))}.")
    actor = session.actor
    held = frozenset(filter(actor.holds, scopes))
    return replace(session, actor=replace(actor, name=f"{actor.name} through {through}", scopes=held))


def offered(session: Session) -> list[Tool]:
    session = renewed(session)
    return [] if _switched_off(session) else [tool for tool in TOOLS.values() if session.actor.holds(tool.scope)]


def require_switched_on(session: Session) -> None:
    if why := _switched_off(session):
        raise Refused(f"Models cannot manage tasks, since {why} in config.toml.", code="tools-off")


def call(session: Session, name: str, given: Mapping[str, Any], *, can_ask: bool) -> Result | Question:
    """A question is for the person, and goes to `answer` with what they said."""
    session, tool = _ready(session, name)
    found = tool.use_case(session, tool.arguments.checked(_without_nulls(given)))
    if isinstance(found, RequestedChange):
        answered = apply_change.ask(session, name, found) if can_ask else apply_change.carry_on(session, found, None)
        return _disclosed(session, answered) if isinstance(answered, Changed) else answered
    return _disclosed(session, found) if isinstance(found, Changed) else found


def answer(session: Session, question: Question, *, yes: bool) -> Changed:
    session, _ = _ready(session, question.tool)
    if not yes:
        return _disclosed(session, apply_change.decline(session, question.wish))
    return _disclosed(session, apply_change.carry_on(session, question.wish, session.actor.owner))


def failure(error: RemitError) -> dict[str, Any]:
    return {"error": {"code": error.code, "message": error.message}}


def _disclosed(session: Session, changed: Changed) -> Changed:
    if session.may_read:
        return changed
    return changed.model_copy(update={"task": BriefTask(**disclosed(session, "task", changed.task.model_dump()))})


def _ready(session: Session, name: str) -> tuple[Session, Tool]:
    session = renewed(session)
    require_switched_on(session)
    if not (tool := TOOLS.get(name)):
        raise NotFound(f"There is no tool named {name[:80]!r}.", code="unknown-tool")
    session.require(tool.scope)
    return session, tool


def _switched_off(session: Session) -> str | None:
    if not session.config.api.enabled:
        return "[api] is not `enabled`"
    return None if session.has_workers else "`workers` is 0"


def _without_nulls(given: Mapping[str, Any]) -> dict[str, Any]:
    """Many models send null for an argument that they mean to leave out."""
    return {key: value for key, value in given.items() if value is not None}
