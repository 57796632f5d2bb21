"""One attempt on OpenClaw: a turn in a fresh conversation, and one reminder if the agent does not call `finish`."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace

from remit.engines import system_prompt
from remit.engines.arguments import InvalidArguments
from remit.engines.continuation import build_first_prompt
from remit.engines.openclaw import errors
from remit.engines.openclaw.exchange import OpenClawClient
from remit.engines.openclaw.replies import TurnReply
from remit.engines.port import AttemptContext
from remit.engines.reporting import Finish, check_work, choose_finish_tool, no_result_error, outcome_of_finish
from remit.engines.transcript_writer import MaskedTranscript
from remit.engines.waiting import end_if_stopped, wait_for_any
from remit.http_client import run_in_background
from remit.model.definition import AgentWork
from remit.model.outcome import AttemptEnded, Outcome, Reason, Usage
from remit.model.request import Request
from remit.sandbox.processes.stop_signal import StopReason

CONFIRM_SECONDS = 5.0

_OPENING = "This turn comes from Remit, a scheduler, and not from a person. Remit delivers the result: do not send it."
# By default OpenClaw keeps a caller's tools out of the model's list, and does not name them.
_FINDING_FINISH = (
    "If `finish` is not in your list of tools, it is in your tool catalog: call it through `tool_call`, with the id "
    "`finish` and the args `outcome` and `summary`. Where you would answer HEARTBEAT_OK or NO_REPLY, call `finish` "
    "with `nothing_to_report`."
)


class OpenClawAttempt:
    """Runs one attempt on the OpenClaw gateway, and keeps its transcript and usage."""

    def __init__(self, request: Request, context: AttemptContext) -> None:
        assert request.endpoint
        self._request = request
        self._context = context
        self._gateway = request.endpoint
        self._transcript = MaskedTranscript(context.transcript, request.mask)
        name = re.sub(r"[^!-~]", "_", request.task)  # it goes into a header
        self._conversation = f"remit:{name}-{request.run_id}-{request.attempt}"
        self._usage = Usage(cost=None)
        self._finish_tool = choose_finish_tool(request)
        description, parameters = self._finish_tool.describe()
        tool = {"type": "function", "name": "finish", "description": description, "parameters": parameters}
        self._standing_fields = {"instructions": _build_instructions(context.environment), "tools": [tool]}

    def run(self) -> Outcome:
        if not self._request.authority.allows_gateway(self._gateway):
            changed = errors.unapproved_error(self._gateway)
            return Outcome(changed.reason, changed.detail, advice=changed.fix)
        self._context.record_usage(self._usage)
        if self._context.journal:
            self._context.journal.note_gap("It ran on the OpenClaw gateway, where its changes are not seen.")
        self._transcript.add("note", f"In OpenClaw, this is the session {self._conversation}.")
        try:
            outcome = self._converse()
        except errors.OpenClawError as error:
            outcome = Outcome(error.reason, error.detail, advice=error.fix, may_have_acted=error.in_a_turn)
        except AttemptEnded as ended:
            outcome = Outcome(ended.reason, ended.detail)
        if outcome.detail:
            self._transcript.add("note", outcome.detail)
        return replace(outcome, usage=self._usage)

    def _converse(self) -> Outcome:
        work = self._request.definition.work
        assert isinstance(work, AgentWork)
        finish = self._get_finish(build_first_prompt(work.prompt, self._request, self._context).sent)
        while feedback := check_work(finish, self._context, lambda: None):
            self._transcript.add("note", feedback)
            try:
                finish = self._get_finish(feedback)
            except errors.OpenClawError as error:
                error.in_a_turn = True  # work has been done, so this is no fault to retry unasked
                raise
        return outcome_of_finish(finish, self._transcript.mask, None)

    def _get_finish(self, message: str) -> Finish:
        """Send a message, and a reminder if need be, and return the agent's call of `finish`."""
        finish, rejections = self._find_finish(self._take_turn(message))
        if not finish:
            self._transcript.add("note", system_prompt.REMINDER)
            try:
                finish, _ = self._find_finish(
                    self._take_turn(" ".join([*rejections, system_prompt.REMINDER, _FINDING_FINISH]))
                )
            except errors.OpenClawError as error:
                if error.reason is not Reason.UNAVAILABLE:
                    raise
                # Work has been done, so this is no fault to retry unasked.
                detail = f"The agent did not call finish, and got no reminder. {error}"
                raise AttemptEnded(Reason.NO_RESULT, detail) from error
        if not finish:
            raise no_result_error()
        return finish

    def _take_turn(self, message: str) -> TurnReply:
        """Send a message, and wait for the reply. If the attempt must stop, hang up and await confirmation."""
        stop_signal, client = self._context.stop_signal, OpenClawClient(self._gateway, self._transcript.mask)
        end_if_stopped(stop_signal)
        body = {"input": message, **self._standing_fields}
        turn = run_in_background(lambda: client.turn(self._conversation, body, self._transcript.add_message_chunk))
        while not turn.done() and not stop_signal.reason():
            wait_for_any([turn], stop_signal)
        if not turn.done():
            client.hang_up()
            if client.was_sent:
                wait_for_any([turn], None, CONFIRM_SECONDS)
                if not turn.done():
                    client.cut()
                    wait_for_any([turn], None, 1)  # so that it writes no more to the transcript
                    raise self._unconfirmed_error()
            elif stop_signal.reason() is StopReason.TIMEOUT:
                raise errors.unreachable_error(self._gateway, "there was no connection before the task's timeout")
            end_if_stopped(stop_signal)
        reply = turn.result()
        self._transcript.end_message()
        if used := reply.usage:
            self._usage += Usage(used.input_tokens, used.output_tokens, None)
            self._context.record_usage(self._usage)
        if reply.error:
            raise errors.turn_failed_error(self._gateway, reply.error.code, self._transcript.mask(reply.error.message))
        return reply

    def _unconfirmed_error(self) -> AttemptEnded:
        why = "Its time ran out" if self._context.stop_signal.reason() is StopReason.TIMEOUT else "It was cancelled"
        detail = f"{why}, and the OpenClaw gateway did not confirm that it had stopped the turn, which may go on."
        return AttemptEnded(Reason.CANCEL_UNCONFIRMED, detail)

    def _find_finish(self, reply: TurnReply) -> tuple[Finish | None, list[str]]:
        """Return the reply's valid `finish`, if any, and what to tell the agent of its last invalid call."""
        finish, rejections = None, []
        for call in reply.calls:
            self._transcript.add("tool_call", call.arguments, call.name)
            try:
                given = _parse_finish(self._finish_tool, call.name, call.arguments)
            except InvalidArguments as error:
                self._transcript.add("tool_error", str(error), call.name)
                rejections = [f"Your call was not accepted. {error}"]
            else:
                finish = given if given.prevails_over(finish) else finish
        return finish, rejections


def _parse_finish(tool: type[Finish], name: str, arguments: str) -> Finish:
    try:
        given = json.loads(arguments)
    except (ValueError, RecursionError):
        given = None
    if name != "finish" or not isinstance(given, dict):
        raise InvalidArguments("Remit has only the tool `finish`, and its arguments are a JSON object.")
    return tool.parse(name, given)


def _build_instructions(environment: Mapping[str, str]) -> str:
    path = environment.get("REMIT_INPUT")
    place = f" $REMIT_INPUT is not set for you: it stands for the file {path}, on Remit's machine." if path else ""
    return "\n\n".join([_OPENING + place, system_prompt.ENDING, _FINDING_FINISH])
