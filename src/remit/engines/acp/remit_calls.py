"""Carries out a coding agent's calls of the shared tools, each on a thread, while the agent is still being watched."""

from concurrent.futures import Future

from remit.engines.acp.tool_server import ToolCall
from remit.engines.arguments import InvalidArguments
from remit.engines.tools.offered import OfferedTool, ToolError
from remit.engines.transcript_writer import MaskedTranscript
from remit.http_client import run_in_background
from remit.wakeup_pipe import WakeupPipe


class PendingCalls:
    """The calls that have been started and not yet answered. `wakeup` turns readable when one has ended."""

    def __init__(self, transcript: MaskedTranscript, wakeup: WakeupPipe) -> None:
        self._transcript = transcript
        self._wakeup = wakeup
        self._running: dict[Future[str], tuple[ToolCall, str]] = {}

    def __bool__(self) -> bool:
        return bool(self._running)

    def start(self, call: ToolCall, tool: OfferedTool) -> None:
        result = run_in_background(lambda: tool.run(call.arguments, None))
        self._running[result] = call, tool.name
        result.add_done_callback(lambda _: self._wakeup.wake())

    def answer_ended(self) -> None:
        """Answer the calls that have ended. Raises AttemptEnded if one of them did."""
        for result in [result for result in self._running if result.done()]:
            call, name = self._running.pop(result)
            try:
                self.answer(call, name, result.result(), succeeded=True)
            except (InvalidArguments, ToolError) as error:
                self.answer(call, name, str(error), succeeded=False)

    def answer(self, call: ToolCall, name: str, text: str, *, succeeded: bool) -> None:
        """Record a call's result, and give it to the agent."""
        self._transcript.add("tool_result" if succeeded else "tool_error", text, name)
        call.reply.set_result((self._transcript.mask(text), succeeded))
