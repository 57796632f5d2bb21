"""The built-in agent's loop: ask the model, carry out its tool calls, and go on until there is an outcome."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ToolReturnPart,
    UserPromptPart,
)

from remit.engines import system_prompt
from remit.engines.builtin.compaction import Compactor
from remit.engines.builtin.earlier_messages import group_into_messages, list_earlier_parts
from remit.engines.builtin.model_client import ModelClient
from remit.engines.builtin.response_meter import ResponseMeter
from remit.engines.builtin.searches import record_searches
from remit.engines.builtin.sendable import make_sendable
from remit.engines.builtin.tool_context import ToolContext
from remit.engines.builtin.tool_runner import ToolRunner, TurnResult
from remit.engines.builtin.toolbox import Toolbox
from remit.engines.continuation import build_latest_prompt
from remit.engines.failover import Failover
from remit.engines.meter import CUT_OFF_NOTE, ESTIMATED_NOTE
from remit.engines.port import AttemptContext
from remit.engines.reporting import (
    Finish,
    ToolRefused,
    check_work,
    choose_finish_tool,
    no_result_error,
    outcome_of_finish,
    outcome_of_refusal,
)
from remit.engines.tools.table import open_shared_tools
from remit.engines.transcript_writer import MaskedTranscript
from remit.model.definition import AgentWork
from remit.model.outcome import AttemptEnded, Outcome, Reason, Usage
from remit.model.request import Request
from remit.model.text.storable import make_storable

_MALFORMED_REPLIES = 3  # this many in a row count as stopping without `finish`


class BuiltinAttempt:
    """One attempt of the built-in agent, with its conversation and its usage so far."""

    def __init__(self, request: Request, context: AttemptContext) -> None:
        work = request.definition.work
        assert isinstance(work, AgentWork)
        self._request = request
        self._context = context
        self._mask = request.mask
        self._transcript = MaskedTranscript(context.transcript, request.mask)
        self._meter = ResponseMeter(request.endpoints, work.budget, request.spent or Usage())
        self._failover = Failover(
            request.endpoints, context.stop_signal.remaining, partial(self._transcript.add, "note")
        )
        self._usage_notes: set[str] = set()
        self._instructions = make_storable(system_prompt.build_instructions(request, context))
        self._task = work.prompt
        self._messages: list[ModelMessage] = []
        self._malformed_replies = 0
        self._was_reminded = False

    def run(self) -> Outcome:
        self._context.record_usage(self._meter.total)
        try:
            with open_shared_tools(self._request, self._context) as shared:
                toolbox = Toolbox(
                    self._request.authority.permissions,
                    shared,
                    choose_finish_tool(self._request),
                )
                outcome = outcome_of_finish(self._converse(toolbox), self._mask, self._meter.excess())
        except ToolRefused as error:
            outcome = outcome_of_refusal(error.refusal, self._mask)
        except AttemptEnded as ended:
            outcome = Outcome(ended.reason, ended.detail and self._mask(ended.detail))
        if outcome.detail:
            self._transcript.add("note", outcome.detail)
        return replace(outcome, usage=self._meter.total, warnings=(*outcome.warnings, *self._failover.warnings))

    def _converse(self, toolbox: Toolbox) -> Finish:
        tool_runner = ToolRunner(toolbox, ToolContext(self._context, self._request), self._transcript)
        self._open_conversation(toolbox)
        stop_signal, may_search = self._context.stop_signal, self._request.authority.permissions.may_search
        with ModelClient(
            self._failover, self._meter, toolbox.definitions, stop_signal, may_search=may_search
        ) as client:
            ask = partial(self._ask, client)
            compactor = Compactor(ask, toolbox.definitions, client.context_window, self._transcript)
            while not (finish := self._take_turn(compactor, tool_runner)):
                toolbox.end_if_a_server_is_gone()
        return finish

    def _open_conversation(self, toolbox: Toolbox) -> None:
        """Begin with this run's prompt, which in a reply comes after all that has been said."""
        request, context = self._request, self._context
        prompt = self._record_prompt(build_latest_prompt(self._task, request, context))
        if not request.reply:
            return self._add_request([prompt])
        opening = self._mask(system_prompt.build_task(self._task, request, context.input))
        earlier = list_earlier_parts(opening, context.read_conversation(), toolbox.names_for_model)
        return self._messages.extend(group_into_messages([*earlier, prompt], self._instructions))

    def _take_turn(self, compactor: Compactor, tool_runner: ToolRunner) -> Finish | None:
        """Get one reply from the model and run its calls. Returns its `finish`, if that was accepted."""
        response = compactor.ask(self._messages)
        self._record_response(response)
        # A reply that only finishes asks for nothing more, and its report has been paid for.
        if {call.tool_name for call in response.tool_calls} != {"finish"}:
            self._end_if_over_budget()
        if response.finish_reason == "content_filter":
            provider = self._failover.current.provider
            raise AttemptEnded(Reason.MODEL, f"The provider {provider} withheld the model's reply.")
        if response.state == "suspended" and not response.tool_calls:  # a long search goes on when it is sent back
            return None
        turn = tool_runner.run_calls(response)
        if turn.finish is None:
            self._end_if_over_budget()
            self._add_request([*turn.results, *self._remind_if_stalled(turn)])
        elif feedback := check_work(turn.finish, self._context, self._meter.excess):
            self._was_reminded = False
            self._add_request([*turn.results, self._record_prompt(feedback)])
            return None
        return turn.finish

    def _ask(self, client: ModelClient, messages: Sequence[ModelMessage]) -> ModelResponse:
        """Make one request of the model, within the budget, and keep the usage however that ends."""
        try:
            return client.ask(messages)
        finally:
            self._context.record_usage(self._meter.total)
            notes = {CUT_OFF_NOTE: self._meter.has_lost_a_response, ESTIMATED_NOTE: self._meter.is_estimated}
            for note in (note for note, applies in notes.items() if applies and note not in self._usage_notes):
                self._usage_notes.add(note)
                self._transcript.add("note", note)

    def _record_response(self, response: ModelResponse) -> None:
        record_searches(response, self._transcript)
        if text := (response.text or "").strip():
            self._transcript.add("message", text)
        # Providers reject a conversation that holds an empty reply.
        if text or response.tool_calls or response.state == "suspended":
            self._messages.append(make_sendable(response))

    def _add_request(self, parts: list[UserPromptPart | ToolReturnPart]) -> None:
        self._messages.append(ModelRequest(parts, instructions=self._instructions))

    def _record_prompt(self, text: str) -> UserPromptPart:
        self._transcript.add("prompt", text)
        return UserPromptPart(self._mask(text))

    def _remind_if_stalled(self, turn: TurnResult) -> list[UserPromptPart]:
        """Remind a model that makes no usable call to finish. The second time, end the attempt."""
        if turn.malformed < len(turn.results):
            self._malformed_replies = 0
            return []
        self._malformed_replies += 1
        if turn.results and self._malformed_replies < _MALFORMED_REPLIES:
            return []
        if self._was_reminded:
            raise no_result_error("kept sending malformed tool calls") if turn.results else no_result_error()
        self._was_reminded = True
        return [self._record_prompt(system_prompt.REMINDER)]

    def _end_if_over_budget(self) -> None:
        if stop := self._meter.budget_error():
            raise stop
