"""Asks the person behind an MCP client to confirm a change, by MCP's elicitation."""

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
POLL_SECONDS = 0.25
"""How often a wait checks whether the server is closing."""
OPEN_QUESTIONS = 20
"""The most unanswered questions that one token may have. Past that, the oldest is forgotten."""

CONFIRMATION_FORM: dict[str, Any] = {
    "type": "object",
    # Some clients accept by themselves a form that asks nothing.
    "properties": {"confirm": {"type": "boolean", "title": "Yes, do this", "default": False}},
    "required": ["confirm"],
}


def is_confirmed(response: object) -> bool:
    accepted = isinstance(response, types.ElicitResult) and response.action == "accept" and response.content
    return bool(accepted and accepted.get("confirm") is True)


def can_ask(capabilities: types.ClientCapabilities | None) -> bool:
    """Say whether a client can show its user a form. One that offers elicitation and names no mode can."""
    elicitation = capabilities.elicitation if capabilities else None
    return elicitation is not None and (elicitation.form is not None or elicitation.url is None)


async def elicit(
    context: ServerRequestContext[Any, Any], question: Question, is_closing: Callable[[], bool]
) -> types.ElicitResult:
    """Ask the question during the tool call, and wait for the answer. Clients of older protocol versions need this."""

    async def cancel_on_timeout_or_close(waiting: anyio.CancelScope) -> None:
        with anyio.move_on_after(ANSWER_SECONDS):
            while not is_closing():
                await anyio.sleep(POLL_SECONDS)
        waiting.cancel()

    response = None
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(cancel_on_timeout_or_close, tasks.cancel_scope)
        with suppress(MCPError, ValidationError):
            response = await context.session.elicit_form(question.message, CONFIRMATION_FORM, context.request_id)
        tasks.cancel_scope.cancel()
    if response is None:
        raise Refused("No answer came from the person, so nothing was done.", code="unanswered")
    return response


@dataclass(frozen=True)
class _PendingQuestion:
    token_id: str | None
    call_digest: str
    question: Question
    expires_at: float


class PendingQuestions:
    """Remembers questions for clients that bring the answer in a second tool call.

    The client holds only a ticket, which is good once, and only for the same token and the same call.
    """

    def __init__(self) -> None:
        self._by_ticket: dict[str, _PendingQuestion] = {}

    def add(self, token_id: str | None, call_digest: str, question: Question) -> str:
        """Remember a question, and return its ticket."""
        now, ticket = time.monotonic(), secrets.token_urlsafe(24)
        self._by_ticket = {key: pending for key, pending in self._by_ticket.items() if pending.expires_at > now}
        own_tickets = [key for key, pending in self._by_ticket.items() if pending.token_id == token_id]
        if len(own_tickets) >= OPEN_QUESTIONS:
            del self._by_ticket[own_tickets[0]]
        self._by_ticket[ticket] = _PendingQuestion(token_id, call_digest, question, now + ANSWER_SECONDS)
        return ticket

    def take(self, token_id: str | None, call_digest: str, ticket: str | None) -> Question | None:
        """Use up a ticket, and return its question if the ticket is valid for this token and call."""
        pending = self._by_ticket.pop(ticket or "", None)
        is_valid = (
            pending
            and (pending.token_id, pending.call_digest) == (token_id, call_digest)
            and pending.expires_at > time.monotonic()
        )
        return pending.question if pending and is_valid else None
