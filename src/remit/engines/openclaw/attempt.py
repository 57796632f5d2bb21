"""One attempt: a turn in a fresh conversation, one reminder if it needs it, and how that ended."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace

from remit.engines import system_prompt
from remit.engines.arguments import InvalidArguments
from remit.engines.openclaw import errors
from remit.engines.openclaw.exchange import Exchange
from remit.engines.openclaw.replies import Reply
from remit.engines.port import AttemptContext
from remit.engines.reporting import Finish, finished, no_result
from remit.engines.transcript_writer import MaskedTranscript
from remit.engines.waiting import end_if_stopped, wait_for_any
from remit.http_client import in_background
from remit.model.definition import AgentWork
from remit.model.outcome import AttemptEnded, Outcome, Reason, Usage
from remit.model.request import Request
from remit.sandbox.processes.stop_signal import Stop

CONFIRM_SECONDS = 5.0

_OPENING = "This turn comes from Remit, a scheduler, and not from a person. Remit delivers the result: do not send it."
# By default OpenClaw keeps a caller's tools out of the model's list, and does not name them.
_FINDING_FINISH = (
    "If `finish` is not in your list of tools, it is in your tool catalog: call it through `tool_call`, with the id "
    "`finish` and the args `outcome` and `summary`. Where you would answer HEARTBEAT_OK or NO_REPLY, call `finish` "
    "with `nothing_to_report`."
)


class Attempt:
    def __init__(self, request: Request, site: AttemptContext) -> None:
        assert request.endpoint
        self._request = request
        self._site = site
        self._gateway = request.endpoint
        self._scribe = MaskedTranscript(site.transcript, request.mask)
        name = re.sub(r"[^!-~]", "_", request.task)  # it goes into a header
        self._conversation = f"remit:{name}-{request.run_id}-{request.attempt}"
        self._usage = Usage(cost=None)
        description, parameters = Finish.described()
        tool = {"type": "function", "name": "finish", "description": description, "parameters": parameters}
        self._standing = {"instructions": _instructions(site.environment), "tools": [tool]}

    def run(self) -> Outcome:
        if not self._request.authority.allows_gateway(self._gateway):
            changed = errors.unapproved(self._gateway)
            return Outcome(changed.reason, changed.detail, advice=changed.fix)
        self._site.record_usage(self._usage)
        if self._site.journal:
            self._site.journal.note_gap("It ran on the OpenClaw gateway, where its changes are not seen.")
        self._scribe.add("note", f"In OpenClaw, this is the session {self._conversation}.")
        try:
            outcome = self._talk()
        except errors.Trouble as trouble:
            outcome = Outcome(trouble.reason, trouble.detail, advice=trouble.fix, may_have_acted=trouble.in_a_turn)
        except AttemptEnded as ended:
            outcome = Outcome(ended.reason, ended.detail)
        if outcome.detail:
            self._scribe.add("note", outcome.detail)
        return replace(outcome, usage=self._usage)

    def _talk(self) -> Outcome:
        work = self._request.definition.work
        assert isinstance(work, AgentWork)
        finish, misfits = self._finish_in(
            self._turn(system_prompt.prompt(work.prompt, self._request, self._site.input))
        )
        if not finish:
            self._scribe.add("note", system_prompt.REMINDER)
            try:
                finish, _ = self._finish_in(self._turn(" ".join([*misfits, system_prompt.REMINDER, _FINDING_FINISH])))
            except errors.Trouble as trouble:
                if trouble.reason is not Reason.UNAVAILABLE:
                    raise
                # Work has been done, so this is no fault to retry unasked.
                return Outcome(Reason.NO_RESULT, f"The agent did not call finish, and got no reminder. {trouble}")
        if not finish:
            raise no_result()
        return finished(finish, self._scribe.masked, None)

    def _turn(self, message: str) -> Reply:
        watch, exchange = self._site.watch, Exchange(self._gateway, self._scribe.masked)
        end_if_stopped(watch)
        body = {"input": message, **self._standing}
        turn = in_background(lambda: exchange.turn(self._conversation, body, self._scribe.says))
        while not turn.done() and not watch.stop():
            wait_for_any([turn], watch)
        if not turn.done():
            exchange.hang_up()
            if exchange.was_sent:
                wait_for_any([turn], None, CONFIRM_SECONDS)
                if not turn.done():
                    exchange.cut()
                    wait_for_any([turn], None, 1)  # so that it writes no more to the transcript
                    raise self._unconfirmed()
            elif watch.stop() is Stop.TIMEOUT:
                raise errors.down(self._gateway, "there was no connection before the task's timeout")
            end_if_stopped(watch)
        reply = turn.result()
        self._scribe.end_message()
        if used := reply.usage:
            self._usage += Usage(used.input_tokens, used.output_tokens, None)
            self._site.record_usage(self._usage)
        if reply.error:
            raise errors.failed(self._gateway, reply.error.code, self._scribe.masked(reply.error.message))
        return reply

    def _unconfirmed(self) -> AttemptEnded:
        why = "Its time ran out" if self._site.watch.stop() is Stop.TIMEOUT else "It was cancelled"
        detail = f"{why}, and the OpenClaw gateway did not confirm that it had stopped the turn, which may go on."
        return AttemptEnded(Reason.CANCEL_UNCONFIRMED, detail)

    def _finish_in(self, reply: Reply) -> tuple[Finish | None, list[str]]:
        """And what was wrong with its last call that did not fit."""
        finish, misfits = None, []
        for call in reply.calls:
            self._scribe.add("tool_call", call.arguments, call.name)
            try:
                given = _read(call.name, call.arguments)
            except InvalidArguments as misfit:
                self._scribe.add("tool_error", str(misfit), call.name)
                misfits = [f"Your call was not accepted. {misfit}"]
            else:
                finish = given if given.prevails_over(finish) else finish
        return finish, misfits


def _read(name: str, arguments: str) -> Finish:
    try:
        given = json.loads(arguments)
    except (ValueError, RecursionError):
        given = None
    if name != "finish" or not isinstance(given, dict):
        raise InvalidArguments("Remit has only the tool `finish`, and its arguments are a JSON object.")
    return Finish.read(name, given)


def _instructions(environment: Mapping[str, str]) -> str:
    path = environment.get("REMIT_INPUT")
    place = f" $REMIT_INPUT is not set for you: it stands for the file {path}, on Remit's machine." if path else ""
    return "\n\n".join([_OPENING + place, system_prompt.ENDING, _FINDING_FINISH])
