"""The chat loop: sends a person's message to the model, and carries out the tool calls that it makes."""

import json
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any
from zoneinfo import ZoneInfo

from pydantic_ai.messages import ModelMessage, ModelRequest, ToolCallPart, ToolReturnPart, UserPromptPart

from remit.chat.turn_client import ModelFailed, TurnClient, resolve_endpoints
from remit.control.authenticate import refresh_session
from remit.control.model_tools import dispatch
from remit.control.model_tools.apply_change import Question
from remit.control.model_tools.results import Result
from remit.control.model_tools.table import MODEL_INSTRUCTIONS, TOOLS
from remit.control.session import Session
from remit.model.access.actor import Scope
from remit.model.errors import BadInput, Forbidden, NotFound, RemitError
from remit.model.request import list_keys_to_mask
from remit.model.secrets.masking import Mask
from remit.model.text.storable import make_storable
from remit.schedule import local_timezone

MESSAGE_CHARS = 20_000
MAX_CALLS = 20
"""The most tool calls in one reply of the model."""
REMEMBERED_CHARS = 60_000
"""How much of earlier turns is sent again with each message. The oldest turns are forgotten first."""


@dataclass(frozen=True)
class ToolUse:
    """One tool call of the model's, with its result or the error that refused it."""

    tool: str
    result: Result | RemitError


class Conversation:
    """A person's chat with a model that manages tasks for them, with only the scopes that the tools need.

    `confirm` puts Remit's own yes-or-no question about a change to the person. `tool_names` limits the tools that the
    model may use, and `extra_rules` is added to its instructions. `scopes` is as for `make_model_session`.
    """

    def __init__(
        self,
        session: Session,
        model: str | None = None,
        *,
        confirm: Callable[[str], bool] | None = None,
        tool_names: Collection[str] = tuple(TOOLS),
        extra_rules: str = "",
        scopes: Collection[Scope] | None = None,
    ) -> None:
        self._session = dispatch.make_model_session(session, "chat", scopes)
        dispatch.require_tools_enabled(self._session)
        self._endpoints = resolve_endpoints(self._session, model)
        self._mask = Mask(list_keys_to_mask(self._endpoints))
        self._confirm = confirm
        self._tool_names = tool_names
        self._extra_rules = extra_rules
        self._turns: list[list[ModelMessage]] = []

    def take_turn(self, text: str) -> Iterator[str | ToolUse]:
        """Send one message, and yield the model's text and the results of its tool calls as they come."""
        if not text.strip() or len(text) > MESSAGE_CHARS:
            raise BadInput(f"A message is 1 to {MESSAGE_CHARS:,} characters.")
        client, instructions = self._start_turn(), self._write_instructions()
        history = self._trim_history()
        messages: list[ModelMessage] = [ModelRequest([UserPromptPart(make_storable(text))], instructions=instructions)]
        response = client.ask([*history, *messages])
        self._turns.append(messages)
        while True:
            if len(response.tool_calls) > MAX_CALLS:
                raise ModelFailed(
                    f"The model made over {MAX_CALLS} calls at once, so none was carried out.", code="budget"
                )
            if reply := (response.text or "").strip():
                yield self._mask(reply)
            results = []
            for call in response.tool_calls:
                yield (tool_use := self._call_tool(call))
                results.append(_to_return_part(call, tool_use.result))
            # Together, since providers reject a conversation in which a call has no result.
            messages += [response, ModelRequest(results, instructions=instructions)] if results else [response]
            if not results:
                return
            response = client.ask([*history, *messages])

    def _start_turn(self) -> TurnClient:
        if not (tools := [tool for tool in dispatch.list_tools(self._session) if tool.name in self._tool_names]):
            dispatch.require_tools_enabled(refresh_session(self._session))
            raise Forbidden("This token holds none of the scopes that the tools need, such as schedule.read.")
        return TurnClient(self._endpoints, tools)

    def _write_instructions(self) -> str:
        zone = local_timezone()
        now = self._session.store.clock().astimezone(ZoneInfo(zone))
        return make_storable(
            f"{MODEL_INSTRUCTIONS}\n- Write briefly, in plain text.{self._extra_rules}\n"
            f"It is {now:%A %Y-%m-%d %H:%M} in {zone}, which is the time zone unless another is named.\n"
            f"A new task works in {self._session.default_workspace} unless another folder is named."
        )

    def _trim_history(self) -> list[ModelMessage]:
        """Forget the oldest turns beyond the limit, though never the latest, and return the messages of the rest."""
        while self._turns[1:] and sum(len(_join_text(turn)) for turn in self._turns) > REMEMBERED_CHARS:
            del self._turns[0]
        return [message for turn in self._turns for message in turn]

    def _call_tool(self, call: ToolCallPart) -> ToolUse:
        name = call.tool_name
        try:
            if name not in self._tool_names:
                raise NotFound(f"There is no tool named {name[:80]!r}.", code="unknown-tool")
            result = dispatch.call_tool(self._session, name, self._parse_arguments(call), can_ask=bool(self._confirm))
            if isinstance(result, Question):
                is_confirmed = bool(self._confirm and self._confirm(result.message))
                result = dispatch.answer_question(self._session, result, yes=is_confirmed)
        except RemitError as error:
            return ToolUse(name, error)
        return ToolUse(name, result)

    def _parse_arguments(self, call: ToolCallPart) -> dict[str, Any]:
        """Parse a call's arguments. A new agent task gets this chat's model if neither it nor the config names one."""
        try:
            arguments = json.loads(call.args or "{}") if isinstance(call.args, str) else call.args or {}
        except (ValueError, RecursionError):
            arguments = None
        if not isinstance(arguments, dict):
            raise BadInput("The arguments must be a JSON object.")
        needs_a_model = call.tool_name == "schedule_create" and arguments.get("prompt") and not arguments.get("model")
        if needs_a_model and not self._session.config.agent.model:
            return arguments | {"model": ", ".join(endpoint.name for endpoint in self._endpoints)}
        return arguments


def _to_return_part(call: ToolCallPart, result: Result | RemitError) -> ToolReturnPart:
    if isinstance(result, RemitError):
        return ToolReturnPart(
            call.tool_name, json.dumps(dispatch.format_error(result)), call.tool_call_id, outcome="failed"
        )
    return ToolReturnPart(call.tool_name, result.model_dump_json(), call.tool_call_id)


def _join_text(messages: list[ModelMessage]) -> str:
    parts = [part for message in messages for part in message.parts]
    return "".join(str(part.args if isinstance(part, ToolCallPart) else getattr(part, "content", "")) for part in parts)
