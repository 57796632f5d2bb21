"""A conversation in which a model uses the tools for a person."""

import json
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any
from zoneinfo import ZoneInfo

from pydantic_ai.messages import ModelMessage, ModelRequest, ToolCallPart, ToolReturnPart, UserPromptPart

from remit.chat.model import Allowance, ModelFailed, endpoint_for
from remit.control.authenticate import renewed
from remit.control.model_tools import dispatch
from remit.control.model_tools.apply_change import Question
from remit.control.model_tools.results import Result
from remit.control.model_tools.table import RULES, TOOLS
from remit.control.session import Session
from remit.model.errors import BadInput, Forbidden, NotFound, RemitError
from remit.model.secrets.masking import Mask
from remit.model.text.storable import storable
from remit.schedule import local_timezone

MESSAGE_CHARS = 20_000
CALLS = 20
"""In one reply."""
REMEMBERED_CHARS = 60_000
"""Of earlier turns. The oldest are forgotten first."""


@dataclass(frozen=True)
class Used:
    tool: str
    result: Result | RemitError


class Conversation:
    def __init__(
        self,
        session: Session,
        model: str | None = None,
        *,
        confirm: Callable[[str], bool] | None = None,
        only: Collection[str] = tuple(TOOLS),
        further_rules: str = "",
    ) -> None:
        """`confirm` puts Remit's own question to the person."""
        self._session = dispatch.for_a_model(session, "chat")
        dispatch.require_switched_on(self._session)
        self._endpoint = endpoint_for(self._session, model)
        self._mask = Mask(self._endpoint.hidden)
        self._confirm = confirm
        self._only = only
        self._further_rules = further_rules
        self._turns: list[list[ModelMessage]] = []

    def turn(self, text: str) -> Iterator[str | Used]:
        """What the model says, and what comes of each of its calls, as they happen."""
        if not text.strip() or len(text) > MESSAGE_CHARS:
            raise BadInput(f"A message is 1 to {MESSAGE_CHARS:,} characters.")
        allowance, instructions = self._allowance(), self._instructions()
        earlier = self._remembered()
        allowance.sending(f"{instructions}{_text_of(earlier)}{text}")
        messages: list[ModelMessage] = [ModelRequest([UserPromptPart(storable(text))], instructions=instructions)]
        response = allowance.ask([*earlier, *messages])
        self._turns.append(messages)
        while True:
            if len(response.tool_calls) > CALLS:
                raise ModelFailed(f"The model made over {CALLS} calls at once, so none was carried out.", code="budget")
            if said := (response.text or "").strip():
                yield self._mask(said)
            returned = []
            for call in response.tool_calls:
                yield (used := self._use(call))
                returned.append(_returned(call, used.result))
                allowance.sending(str(returned[-1].content))
            # Together, since providers reject a conversation in which a call has no result.
            messages += [response, ModelRequest(returned, instructions=instructions)] if returned else [response]
            if not returned:
                return
            response = allowance.ask([*earlier, *messages])

    def _allowance(self) -> Allowance:
        if not (tools := [tool for tool in dispatch.offered(self._session) if tool.name in self._only]):
            dispatch.require_switched_on(renewed(self._session))
            raise Forbidden("This token holds none of the scopes that the tools need, such as schedule.read.")
        return Allowance(self._endpoint, tools)

    def _instructions(self) -> str:
        zone = local_timezone()
        now = self._session.store.clock().astimezone(ZoneInfo(zone))
        return storable(
            f"{RULES}\n- Write briefly, in plain text.{self._further_rules}\n"
            f"It is {now:%A %Y-%m-%d %H:%M} in {zone}, which is the time zone unless another is named.\n"
            f"A new task works in {self._session.folder} unless another folder is named."
        )

    def _remembered(self) -> list[ModelMessage]:
        while self._turns[1:] and sum(len(_text_of(turn)) for turn in self._turns) > REMEMBERED_CHARS:
            del self._turns[0]
        return [message for turn in self._turns for message in turn]

    def _use(self, call: ToolCallPart) -> Used:
        name = call.tool_name
        try:
            if name not in self._only:
                raise NotFound(f"There is no tool named {name[:80]!r}.", code="unknown-tool")
            found = dispatch.call(self._session, name, self._arguments(call), can_ask=bool(self._confirm))
            if isinstance(found, Question):
                found = dispatch.answer(self._session, found, yes=bool(self._confirm and self._confirm(found.message)))
        except RemitError as error:
            return Used(name, error)
        return Used(name, found)

    def _arguments(self, call: ToolCallPart) -> dict[str, Any]:
        try:
            given = json.loads(call.args or "{}") if isinstance(call.args, str) else call.args or {}
        except (ValueError, RecursionError):
            given = None
        if not isinstance(given, dict):
            raise BadInput("The arguments must be a JSON object.")
        needs_a_model = call.tool_name == "schedule_create" and given.get("prompt") and not given.get("model")
        if needs_a_model and not self._session.config.agent.model:
            return given | {"model": f"{self._endpoint.provider}:{self._endpoint.model}"}
        return given


def _returned(call: ToolCallPart, result: Result | RemitError) -> ToolReturnPart:
    if isinstance(result, RemitError):
        return ToolReturnPart(call.tool_name, json.dumps(dispatch.failure(result)), call.tool_call_id, outcome="failed")
    return ToolReturnPart(call.tool_name, result.model_dump_json(), call.tool_call_id)


def _text_of(messages: list[ModelMessage]) -> str:
    parts = [part for message in messages for part in message.parts]
    return "".join(str(part.args if isinstance(part, ToolCallPart) else getattr(part, "content", "")) for part in parts)
