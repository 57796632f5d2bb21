"""Carries out the tool calls of one reply, one at a time and in order."""

import json
from dataclasses import dataclass, field

from pydantic_ai.messages import ModelResponse, ToolCallPart, ToolReturnPart

from remit.engines.builtin.tool_context import ToolContext, ToolError
from remit.engines.builtin.toolbox import MalformedCall, Toolbox
from remit.engines.reporting import Finish
from remit.engines.transcript_writer import MaskedTranscript
from remit.model.text.storable import storable


@dataclass
class Turn:
    """What came of one reply's calls."""

    results: list[ToolReturnPart] = field(default_factory=list)
    finish: Finish | None = None
    failed: int = 0
    malformed: int = 0


@dataclass(frozen=True)
class ToolRunner:
    toolbox: Toolbox
    bench: ToolContext
    scribe: MaskedTranscript

    def carry_out(self, response: ModelResponse) -> Turn:
        turn, calls = Turn(), response.tool_calls
        unfinished = calls[-1] if calls and response.finish_reason == "length" else None
        # `finish` goes last wherever it stood, so that it cannot get ahead of a refusal or an error.
        for call in sorted(calls, key=lambda call: call.tool_name == "finish"):
            name = self.toolbox.name_of(call)
            self.scribe.add("tool_call", _shown(call), name)
            try:
                text, worked = self._use(call, turn, cut_off=call is unfinished), True
            except ToolError as error:
                text, worked = str(error), False
                turn.failed += 1
                turn.malformed += isinstance(error, MalformedCall)
            if not (worked and call.tool_name == "finish"):
                self.scribe.add("tool_result" if worked else "tool_error", text, name)
            turn.results.append(
                ToolReturnPart(
                    storable(call.tool_name),
                    self.scribe.masked(text),
                    call.tool_call_id,
                    outcome="success" if worked else "failed",
                )
            )
        return turn

    def _use(self, call: ToolCallPart, turn: Turn, *, cut_off: bool) -> str:
        if cut_off:  # its arguments may still parse, with half of a file's content or of a command
            raise MalformedCall("Your reply reached its length limit inside this call, so it was not run. Send less.")
        tool = self.toolbox.parse(call)
        if not isinstance(tool, Finish):
            return tool.use(self.bench)
        if turn.failed and tool.outcome != "failure":
            raise ToolError("Not accepted: another call in the same reply failed. Read its error, then finish.")
        if tool.prevails_over(turn.finish):
            turn.finish = tool
        return "Finished."


def _shown(call: ToolCallPart) -> str:
    return call.args if isinstance(call.args, str) else json.dumps(call.args or {}, ensure_ascii=False)
