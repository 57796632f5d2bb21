"""One attempt of a coding agent: set up what it talks to, run it in the sandbox, and say how that ended."""

from contextlib import ExitStack, closing
from dataclasses import replace

from remit.engines import system_prompt
from remit.engines.acp.client import AcpClient, AgentError
from remit.engines.acp.home import filled, make_shared_folders, places, variables, write_files
from remit.engines.acp.jsonrpc import JsonRpcPipe, ProtocolError
from remit.engines.acp.listeners import LoopbackListeners
from remit.engines.acp.tool_server import ToolServer
from remit.engines.acp.watchdog import AgentWatchdog
from remit.engines.gateway import Gateway, base_path
from remit.engines.port import AttemptContext
from remit.engines.quoting import sentence
from remit.engines.reporting import Finish, ToolRefused, finished, refused
from remit.engines.transcript_writer import MaskedTranscript
from remit.engines.waiting import end_if_stopped
from remit.model.definition import AgentWork
from remit.model.outcome import AttemptEnded, Outcome, Reason, Usage
from remit.model.request import Request
from remit.sandbox.policy.variables import LOOPBACK
from remit.sandbox.process import Attached
from remit.sandbox.processes.child import Loopback, NotRunnable, find_program
from remit.sandbox.processes.stop_signal import Stop

_UNEXPLAINED = (Reason.AGENT_FAILED, Reason.TOOL_UNAVAILABLE, Reason.NO_RESULT, Reason.TIMEOUT)
_MEND = "See what it printed (remit logs {run}), and mend that. Then: remit approve {task} && remit resume {task}"


def run_attempt(request: Request, site: AttemptContext) -> Outcome:
    program, endpoint = request.authority.agent, request.endpoint
    assert program and endpoint
    if why := program.misfit(endpoint.api, endpoint.model):
        return Outcome(Reason.MODEL, f"The config has changed: {why}")
    try:
        find_program(program.command[0], site.environment["PATH"], request.definition.workspace, site.reach)
    except NotRunnable:
        return Outcome(Reason.TOOL_UNAVAILABLE, program.missing)
    with ExitStack() as cleanup:
        return _Attempt(request, site, cleanup).run()


class _Attempt:
    def __init__(self, request: Request, site: AttemptContext, cleanup: ExitStack) -> None:
        work, program, endpoint = request.definition.work, request.authority.agent, request.endpoint
        assert isinstance(work, AgentWork) and program and endpoint
        self._site, self._as_granted = site, program
        granted = request.authority.permissions
        earlier = request.spent or Usage()
        self._gateway = gateway = Gateway(endpoint, work.budget, earlier, program.helper_models, site.record_usage)
        cleanup.callback(gateway.close)
        self._desk = desk = cleanup.enter_context(closing(ToolServer(may_ask="ask" in (granted.tools or ()))))
        self._doors = doors = cleanup.enter_context(closing(LoopbackListeners(listen=granted.any_host)))
        self._scribe = scribe = MaskedTranscript(site.transcript, request.mask, (gateway.key, desk.key))
        self._wire = wire = cleanup.enter_context(closing(JsonRpcPipe(scribe.errs)))
        self._vigil = AgentWatchdog(gateway, scribe)
        url = f"http://{LOOPBACK}:{doors.open(gateway.serve)}{base_path(endpoint.api)}"
        values = {"url": url, "key": gateway.key, "model": endpoint.model, "api": endpoint.api}
        self._program = program = filled(program, values | places(request, site))
        workspace = request.definition.workspace
        self._dialogue = AcpClient(program, site, workspace, wire, desk, doors.open(desk.serve), scribe)
        # The protocol has no place for standing instructions but the prompt.
        told = system_prompt.instructions(request, site), system_prompt.prompt(work.prompt, request, site.input)
        self._dialogue.begin("\n\n---\n".join(told), self._vigil.end_if_cut_off)

    def run(self) -> Outcome:
        outcome = self._outcome()
        self._gateway.close()  # which counts what was cut off
        self._dialogue.calls.drop_open()
        if self._dialogue.session:
            self._dialogue.calls.probes.forget_rest()
        self._scribe.end_message()
        self._vigil.copy_notes()
        self._site.record_usage(self._gateway.total)
        if outcome.reason in _UNEXPLAINED and not self._dialogue.finish and (errors := self._scribe.last_errors()):
            self._scribe.add("note", f"The last that the agent printed, outside the protocol:\n{errors}")
        if outcome.detail:
            self._scribe.add("note", outcome.detail)
        return replace(outcome, usage=self._gateway.total)

    def _outcome(self) -> Outcome:
        try:
            try:
                finish = self._talk()
            except AgentError as error:
                self._vigil.end_if_cut_off()
                return self._broken("gave up", str(error))
        except ProtocolError as error:
            return self._broken(str(error))
        except RecursionError:
            return self._broken("sent a message that is nested too deeply")
        except ToolRefused as error:
            return refused(error.refusal, self._scribe.masked)
        except AttemptEnded as ended:
            return Outcome(ended.reason, ended.detail)
        self._gateway.close()  # the reply that called `finish` may not have been counted yet
        return finished(finish, self._scribe.masked, self._gateway.excess())

    def _talk(self) -> Finish:
        site, program, wire = self._site, self._program, self._wire
        make_shared_folders(self._as_granted.places_in_home, site)
        write_files(program.files, site.scratch.home)
        if site.journal and not site.witness:
            site.journal.note_gap("It ran unconfined, where its changes are not seen.")
        attached = Attached(
            variables(program, site, finds_files_by_home=bool(self._as_granted.files_in_home)),
            wire.its_stdin,
            wire.its_stdout,
            Loopback(self._doors.services, program.listens),
            (wire.receiving, self._desk.wakeup.fileno()),
            self._is_done,
        )
        ended = site.run(program.command, self._scribe.errs, attached=attached)
        if ended.stop:
            if site.watch.stop() is Stop.TIMEOUT and (outage := self._gateway.outage):
                raise outage
            end_if_stopped(site.watch)
        if self._dialogue.finish:
            return self._dialogue.finish
        self._dialogue.read()  # its last words
        self._vigil.end_if_cut_off()
        raise ProtocolError(f"exited with status {ended.code}")

    def _is_done(self) -> bool:
        self._dialogue.go_on()
        if self._dialogue.finish:
            return True
        self._vigil.keep(has_session=bool(self._dialogue.session))
        return False

    def _broken(self, what: str, said: str = "") -> Outcome:
        """An agent that cannot open a session will do no better next time, so its task stops."""
        detail = sentence(f"The agent {self._program.name} {what}", self._scribe.masked(said))
        if self._dialogue.session:
            return Outcome(Reason.AGENT_FAILED, detail)
        return Outcome(Reason.TOOL_UNAVAILABLE, detail, advice=_MEND)
