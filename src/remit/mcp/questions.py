"""Questions that have been put to a person, and how one is put."""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import ServerRequestContext
from pydantic import ValidationError

from remit.control.model_tools.apply_change import Question
from remit.model.errors import Refused

ANSWER_SECONDS = 600
LOOK_SECONDS = 0.25
"""How often whatever waits looks at whether the server is closing."""
OPEN_QUESTIONS = 20
"""For each token. Past that, the oldest is forgotten."""

FORM: dict[str, Any] = {
    "type": "object",
    # Some clients accept by themselves a form that asks nothing.
    "properties": {"confirm": {"type": "boolean", "title": "Yes, do this", "default": False}},
    "required": ["confirm"],
}


def is_yes(response: object) -> bool:
    accepted = isinstance(response, types.ElicitResult) and response.action == "accept" and response.content
    return bool(accepted and accepted.get("confirm") is True)


def can_ask(capabilities: types.ClientCapabilities | None) -> bool:
    """A client that names no mode has forms."""
    elicitation = capabilities.elicitation if capabilities else None
    return elicitation is not None and (elicitation.form is not None or elicitation.url is None)


async def elicit(
    context: ServerRequestContext[Any, Any], question: Question, is_closing: Callable[[], bool]
) -> types.ElicitResult:
    """For clients that answer while their call is open."""

    async def give_up(waiting: anyio.CancelScope) -> None:
        with anyio.move_on_after(ANSWER_SECONDS):
            while not is_closing():
                await anyio.sleep(LOOK_SECONDS)
        waiting.cancel()

    response = None
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(give_up, tasks.cancel_scope)
        with suppress(MCPError, ValidationError):
            response = await context.session.elicit_form(question.message, FORM, context.request_id)
        tasks.cancel_scope.cancel()
    if response is None:
        raise Refused("No answer came from the person, so nothing was done.", code="unanswered")
    return response


@dataclass(frozen=True)
class _Open:
    asker: str | None
    call: str
    question: Question
    until: float


class Questions:
    """For clients that bring the answer in a second call. They hold only a ticket, good once and for that call."""

    def __init__(self) -> None:
        self._open: dict[str, _Open] = {}

    def put(self, asker: str | None, call: str, question: Question) -> str:
        now, ticket = time.monotonic(), secrets.token_urlsafe(24)
        self._open = {key: each for key, each in self._open.items() if each.until > now}
        if len(theirs := [key for key, each in self._open.items() if each.asker == asker]) >= OPEN_QUESTIONS:
            del self._open[theirs[0]]
        self._open[ticket] = _Open(asker, call, question, now + ANSWER_SECONDS)
        return ticket

    def take(self, asker: str | None, call: str, ticket: str | None) -> Question | None:
        found = self._open.pop(ticket or "", None)
        is_good = found and (found.asker, found.call) == (asker, call) and found.until > time.monotonic()
        return found.question if found and is_good else None
