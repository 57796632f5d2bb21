"""One attempt's conversation: ask the model, carry out its calls, and go on until there is an outcome."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ModelResponsePart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from remit.engines import system_prompt
from remit.engines.builtin.meter import Meter
from remit.engines.builtin.model_client import ModelClient
from remit.engines.builtin.tool_context import ToolContext
from remit.engines.builtin.toolbox import Toolbox
from remit.engines.builtin.turn import ToolRunner, Turn
from remit.engines.meter import ESTIMATED
from remit.engines.port import AttemptContext
from remit.engines.reporting import Finish, ToolRefused, finished, no_result, refused
from remit.engines.transcript_writer import MaskedTranscript
from remit.model.definition import AgentWork
from remit.model.loose_json import map_strings
from remit.model.outcome import AttemptEnded, Outcome, Reason, Usage
from remit.model.request import Request
from remit.model.text.storable import storable

_MALFORMED_REPLIES = 3  # this many in a row count as stopping without `finish`


class Conversation:
    def __init__(self, request: Request, site: AttemptContext) -> None:
        work, endpoint = request.definition.work, request.endpoint
        assert isinstance(work, AgentWork) and endpoint
        self._request = request
        self._site = site
        self._endpoint = endpoint
        self._mask = request.mask
        self._scribe = MaskedTranscript(site.transcript, request.mask)
        self._meter = Meter(endpoint, work.budget, request.spent or Usage())
        self._instructions = storable(system_prompt.instructions(request, site))
        self._prompt = system_prompt.prompt(work.prompt, request, site.input)
        self._messages: list[ModelMessage] = []
        self._malformed_replies = 0
        self._reminded = False

    def hold(self) -> Outcome:
        self._site.record_usage(self._meter.total)
        try:
            with self._open_toolbox() as toolbox:
                outcome = finished(self._talk(toolbox), self._mask, self._meter.excess())
        except ToolRefused as error:
            outcome = refused(error.refusal, self._mask)
        except AttemptEnded as ended:
            outcome = Outcome(ended.reason, ended.detail and self._mask(ended.detail))
        if outcome.detail:
            self._scribe.add("note", outcome.detail)
        return replace(outcome, usage=self._meter.total)

    @contextmanager
    def _open_toolbox(self) -> Iterator[Toolbox]:
        granted = self._request.authority.permissions
        if not granted.server_tools:
            yield Toolbox(granted.tools or (), None)
            return
        from remit.engines.builtin.server_tools import server_tools  # `mcp` takes a second to import

        with server_tools(self._request, self._site.watch) as servers:
            yield Toolbox(granted.tools or (), servers)

    def _talk(self, toolbox: Toolbox) -> Finish:
        hands = ToolRunner(toolbox, ToolContext(self._site, self._request), self._scribe)
        self._meter.sending(self._instructions)
        for tool in toolbox.definitions:
            self._meter.sending(f"{tool.name}{tool.description}{tool.parameters_json_schema}")
        self._send([self._say(self._prompt)])
        with ModelClient(self._endpoint, toolbox.definitions, self._site.watch) as line:
            while not (finish := self._take_turn(line, hands)):
                toolbox.end_if_a_server_is_gone()
        return finish

    def _take_turn(self, line: ModelClient, hands: ToolRunner) -> Finish | None:
        response = line.ask(self._messages, self._meter.affordable_reply())
        self._receive(response)
        # A reply that only finishes asks for nothing more, and its report has been paid for.
        if {call.tool_name for call in response.tool_calls} != {"finish"}:
            self._end_if_over_budget()
        if response.finish_reason == "content_filter":
            raise AttemptEnded(Reason.MODEL, f"The provider {self._endpoint.provider} withheld the model's reply.")
        turn = hands.carry_out(response)
        if turn.finish is None:
            self._end_if_over_budget()
            self._send([*turn.results, *self._remind_if_stalled(turn)])
        return turn.finish

    def _receive(self, response: ModelResponse) -> None:
        estimated_before = self._meter.estimated
        self._meter.count(response)
        self._site.record_usage(self._meter.total)
        if self._meter.estimated and not estimated_before:
            self._scribe.add("note", ESTIMATED)
        if said := (response.text or "").strip():
            self._scribe.add("message", said)
        if said or response.tool_calls:  # providers reject a conversation that holds an empty reply
            self._messages.append(replace(response, parts=[_sendable(part) for part in response.parts]))

    def _send(self, parts: list[UserPromptPart | ToolReturnPart]) -> None:
        for part in parts:
            self._meter.sending(str(part.content))
        self._messages.append(ModelRequest(parts, instructions=self._instructions))

    def _say(self, text: str) -> UserPromptPart:
        self._scribe.add("prompt", text)
        return UserPromptPart(self._mask(text))

    def _remind_if_stalled(self, turn: Turn) -> list[UserPromptPart]:
        if turn.malformed < len(turn.results):
            self._malformed_replies = 0
            return []
        self._malformed_replies += 1
        if turn.results and self._malformed_replies < _MALFORMED_REPLIES:
            return []
        if self._reminded:
            raise no_result("kept sending malformed tool calls") if turn.results else no_result()
        self._reminded = True
        return [self._say(system_prompt.REMINDER)]

    def _end_if_over_budget(self) -> None:
        if stop := self._meter.stop():
            raise stop


def _sendable(part: ModelResponsePart) -> ModelResponsePart:
    """The part without lone surrogates, which JSON can bring in and no SDK can send back."""
    if isinstance(part, TextPart | ThinkingPart):
        return replace(part, content=storable(part.content))
    if isinstance(part, ToolCallPart):
        call: ToolCallPart = part  # its subclasses each have a fixed name
        return replace(call, tool_name=storable(call.tool_name), args=map_strings(call.args, storable))
    return part
