"""Lists and calls the tools for a model, and checks that its session may use them.

The token and the config are checked afresh at every step.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from remit.control.authenticate import refresh_session
from remit.control.disclosure import disclose_document
from remit.control.model_tools import apply_change
from remit.control.model_tools.apply_change import Question
from remit.control.model_tools.requested_change import RequestedChange
from remit.control.model_tools.results import BriefTask, Changed, Result
from remit.control.model_tools.table import DEFAULT_SCOPES, SCOPES, TOOLS, Tool
from remit.control.session import Session
from remit.model.access.actor import Scope
from remit.model.errors import BadInput, NotFound, Refused, RemitError, error_document


def make_model_session(session: Session, through: str, scopes: Collection[Scope] | None = None) -> Session:
    """Return a session for a model, with only those of the person's scopes that the tools need.

    `through` says how the model is connected, and is added to the actor's name for the audit trail. With no `scopes`
    it has the default ones, and `run.read` too if its token was made with that by name: `admin` does not bring it.
    """
    actor = session.actor
    if scopes is None:
        scopes = DEFAULT_SCOPES | (actor.scopes & SCOPES if actor.token_id else set())
    if unused := sorted(set(scopes) - SCOPES):
        raise BadInput(f"No tool has a use for {unused[0]}. The scopes are {', '.join(sorted(SCOPES))}.")
    held = frozenset(filter(actor.has_scope, scopes))
    return replace(session, actor=replace(actor, name=f"{actor.name} through {through}", scopes=held))


def list_tools(session: Session) -> list[Tool]:
    """List the tools that the session's scopes allow. There are none if the config turns the tools off."""
    session = refresh_session(session)
    return (
        [] if _explain_disabled(session) else [tool for tool in TOOLS.values() if session.actor.has_scope(tool.scope)]
    )


def require_tools_enabled(session: Session) -> None:
    """Raise Refused if the config does not let models manage tasks."""
    if reason := _explain_disabled(session):
        raise Refused(f"Models cannot manage tasks, since {reason} in config.toml.", code="tools-off")


def call_tool(session: Session, name: str, arguments: Mapping[str, Any], *, can_ask: bool) -> Result | Question:
    """Call a tool, and return its result or a question for the person.

    The person's reply to a question goes to `answer_question`. Without `can_ask`, a change becomes a proposal instead.
    """
    session, tool = _authorize_tool(session, name)
    result = tool.handler(session, tool.arguments.parse(_without_nulls(arguments)))
    if isinstance(result, RequestedChange):
        response = (
            apply_change.prepare_question(session, name, result)
            if can_ask
            else apply_change.apply_or_propose(session, result, None)
        )
        return _redact_result(session, response) if isinstance(response, Changed) else response
    return _redact_result(session, result) if isinstance(result, Changed) else result


def answer_question(session: Session, question: Question, *, yes: bool) -> Changed:
    """Finish a tool call with the person's reply to its question."""
    session, _ = _authorize_tool(session, question.tool)
    if not yes:
        return _redact_result(session, apply_change.decline_change(session, question.change))
    return _redact_result(session, apply_change.apply_or_propose(session, question.change, session.actor.owner))


def format_error(error: RemitError) -> dict[str, Any]:
    """Return an error as the JSON that a model gets in place of a result."""
    return dict(error_document(error.code, error.message))


def _redact_result(session: Session, changed: Changed) -> Changed:
    """Cut the result's task down to what the actor may see, if they lack the read scope."""
    if session.may_read:
        return changed
    return changed.model_copy(
        update={"task": BriefTask(**disclose_document(session, "task", changed.task.model_dump()))}
    )


def _authorize_tool(session: Session, name: str) -> tuple[Session, Tool]:
    """Authenticate the session again, and find the named tool if the session may use it."""
    session = refresh_session(session)
    require_tools_enabled(session)
    if not (tool := TOOLS.get(name)):
        raise NotFound(f"There is no tool named {name[:80]!r}.", code="unknown-tool")
    session.require(tool.scope)
    return session, tool


def _explain_disabled(session: Session) -> str | None:
    """Return the setting that turns the tools off, in words, or None if they are on."""
    if not session.config.api.enabled:
        return "[api] is not `enabled`"
    return None if session.has_workers else "`workers` is 0"


def _without_nulls(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the null arguments, which many models send for those that they mean to leave out."""
    return {key: value for key, value in arguments.items() if value is not None}
