"""Carries out the tool calls in one reply of the built-in agent's model."""

import json
from dataclasses import dataclass, field

from pydantic_ai.messages import ModelResponse, ToolCallPart, ToolReturnPart

from remit.engines.builtin.documents import FileResult
from remit.engines.builtin.tool_context import ToolContext
from remit.engines.builtin.tool_results import attach_file
from remit.engines.builtin.toolbox import MalformedCall, Toolbox
from remit.engines.reporting import Finish
from remit.engines.tools.offered import ToolError
from remit.engines.transcript_writer import MaskedTranscript
from remit.model.text.storable import make_storable


@dataclass
class TurnResult:
    """The results of one reply's tool calls, with how many failed and how many of those were malformed."""

    results: list[ToolReturnPart] = field(default_factory=list)
    finish: Finish | None = None
    failed: int = 0
    malformed: int = 0


@dataclass(frozen=True)
class ToolRunner:
    """Runs a reply's tool calls one at a time and in order, and records each in the transcript."""

    toolbox: Toolbox
    context: ToolContext
    transcript: MaskedTranscript

    def run_calls(self, response: ModelResponse) -> TurnResult:
        turn, calls = TurnResult(), response.tool_calls
        unfinished = calls[-1] if calls and response.finish_reason == "length" else None
        # `finish` goes last wherever it stood, so that it cannot get ahead of a refusal or an error.
        for call in sorted(calls, key=lambda call: call.tool_name == "finish"):
            name = self.toolbox.name_of(call)
            self.transcript.add("tool_call", _format_arguments(call), name)
            try:
                result, succeeded = self._run_call(call, turn, is_cut_off=call is unfinished), True
            except ToolError as error:
                result, succeeded = str(error), False
                turn.failed += 1
                turn.malformed += isinstance(error, MalformedCall)
            if not (succeeded and call.tool_name == "finish"):
                self.transcript.add("tool_result" if succeeded else "tool_error", str(result), name)
            part = ToolReturnPart(
                make_storable(call.tool_name),
                self.transcript.mask(str(result)),
                call.tool_call_id,
                outcome="success" if succeeded else "failed",
            )
            turn.results.append(attach_file(part, result.file) if isinstance(result, FileResult) else part)
        return turn

    def _run_call(self, call: ToolCallPart, turn: TurnResult, *, is_cut_off: bool) -> str | FileResult:
        if is_cut_off:  # its arguments may still parse, with half of a file's content or of a command
            raise MalformedCall("Your reply reached its length limit inside this call, so it was not run. Send less.")
        tool = self.toolbox.parse(call)
        if not isinstance(tool, Finish):
            return tool.run(self.context)
        if turn.failed and tool.outcome != "failure":
            raise ToolError("Not accepted: another call in the same reply failed. Read its error, then finish.")
        if tool.prevails_over(turn.finish):
            turn.finish = tool
        return "Finished."


def _format_arguments(call: ToolCallPart) -> str:
    return call.args if isinstance(call.args, str) else json.dumps(call.args or {}, ensure_ascii=False)
