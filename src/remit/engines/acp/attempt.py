"""One attempt of a coding agent: sets up the gateway and tools that it talks to, runs it, and reports the outcome."""

from contextlib import ExitStack, closing
from dataclasses import replace

from remit.agents.choice import explain_mismatch
from remit.engines import system_prompt
from remit.engines.acp.agent_settings import (
    build_variables,
    fill_placeholders,
    is_confined_unsupervised,
    keep_variables_for_start,
    list_path_placeholders,
    make_shared_folders,
    write_settings_files,
)
from remit.engines.acp.client import AcpClient, AgentError
from remit.engines.acp.equipment import Equipment
from remit.engines.acp.jsonrpc import JsonRpcPipe, ProtocolError
from remit.engines.acp.listeners import LoopbackListeners, find_free_port
from remit.engines.acp.search_tool import offer_web_search
from remit.engines.acp.tool_server import ToolServer
from remit.engines.acp.watchdog import AgentWatchdog
from remit.engines.continuation import FirstPrompt, build_first_prompt, build_prompt_with_recap
from remit.engines.gateway import Gateway, base_path
from remit.engines.port import AttemptContext
from remit.engines.quoting import quote_in_sentence
from remit.engines.reporting import (
    Finish,
    ToolRefused,
    check_work,
    choose_finish_tool,
    outcome_of_finish,
    outcome_of_refusal,
)
from remit.engines.tools.table import open_shared_tools
from remit.engines.transcript_writer import MaskedTranscript
from remit.engines.waiting import end_if_stopped
from remit.model.advice import THIS_RUN, THIS_TASK, Command, inline_step, next_step
from remit.model.definition import AgentWork
from remit.model.outcome import AttemptEnded, Outcome, Reason, Usage
from remit.model.request import Request
from remit.sandbox.policy.variables import LOOPBACK
from remit.sandbox.process import Interaction
from remit.sandbox.processes.child import LoopbackAccess, NotRunnable, find_program
from remit.sandbox.processes.stop_signal import StopReason

_REASONS_THAT_STDERR_MAY_EXPLAIN = (Reason.AGENT_FAILED, Reason.TOOL_UNAVAILABLE, Reason.NO_RESULT, Reason.TIMEOUT)
# A call of `finish` ends the turn before it is answered, which agents record as the user's refusal of that call.
_FINISH_WAS_RECEIVED = (
    "Your last call of `finish` may show above as rejected or aborted. Nobody refused it: Remit received it, and "
    "stopped you to run the check. Do not wait for anyone."
)
_MEND = inline_step("See what it printed ({}), and mend that. ", Command("logs", THIS_RUN)) + next_step(
    "Then", Command("approve", THIS_TASK), Command("resume", THIS_TASK)
)


def run_attempt(request: Request, context: AttemptContext) -> Outcome:
    """Check that the granted agent can still run, then run it to an outcome."""
    program = request.authority.agent
    assert program
    if why := explain_mismatch(program, request.endpoints):
        return Outcome(Reason.MODEL, f"The config has changed: {why}")
    try:
        find_program(program.command[0], context.environment["PATH"], request.definition.workspace, context.path_rules)
    except NotRunnable:
        return Outcome(Reason.TOOL_UNAVAILABLE, program.missing_message)
    with ExitStack() as cleanup:
        return _CodingAgentAttempt(request, context, cleanup).run()


class _CodingAgentAttempt:
    """Connects the parts that a coding agent needs, each of which `cleanup` closes afterwards."""

    def __init__(self, request: Request, context: AttemptContext, cleanup: ExitStack) -> None:
        work, program, endpoint = request.definition.work, request.authority.agent, request.endpoint
        assert isinstance(work, AgentWork) and program and endpoint
        self._request, self._context, self._granted_program = request, context, program
        granted = request.authority.permissions
        earlier = request.spent or Usage()
        self._gateway = gateway = Gateway(
            endpoint,
            work.budget,
            earlier,
            program.helper_models,
            context.record_usage,
            fallbacks=request.fallbacks,
            time_left=context.stop_signal.remaining,
            may_search=granted.may_search,
        )
        cleanup.callback(gateway.close)
        search = [offer_web_search(gateway, request)] if granted.may_search and not program.web_search else []
        shared = cleanup.enter_context(open_shared_tools(request, context, *search))
        self._tool_server = tool_server = cleanup.enter_context(
            closing(ToolServer(shared, may_ask="ask" in (granted.tools or ()), finish=choose_finish_tool(request)))
        )
        listeners = cleanup.enter_context(closing(LoopbackListeners(listen=granted.any_host)))
        self._transcript = transcript = MaskedTranscript(
            context.transcript, request.mask, (gateway.key, tool_server.key)
        )
        self._pipe = pipe = cleanup.enter_context(closing(JsonRpcPipe(transcript.add_stderr)))
        self._watchdog = AgentWatchdog(gateway, transcript)
        url = f"http://{LOOPBACK}:{listeners.open(gateway.serve)}{base_path(endpoint.api)}"
        values = {"url": url, "key": gateway.key, "model": endpoint.model, "api": endpoint.api}
        if not request.loads_equipment:
            program = replace(program, env={**program.env, **program.isolated_env})
        tool_port = listeners.open(tool_server.serve)
        own_port = find_free_port() if program.listens and is_confined_unsupervised(context) else 0
        self._loopback = LoopbackAccess(listeners.services, program.listens, own_port, listeners.listen)
        values |= {"port": str(own_port), **list_path_placeholders(request, context)}
        self._program = program = fill_placeholders(program, values, may_search=granted.may_search)
        workspace = request.definition.workspace
        self._client = AcpClient(
            program,
            context,
            workspace,
            pipe,
            tool_server,
            tool_port,
            transcript,
            loads_equipment=request.loads_equipment,
        )
        equipment = Equipment(program, request, context, transcript)
        # The protocol has no place for standing instructions but the prompt.
        self._instructions = system_prompt.build_instructions(request, context)
        self._task = equipment.expand_command(work.prompt)
        prompt = build_first_prompt(self._task, request, context).after(self._instructions)
        if not request.reply:  # which must not run the task's command again
            text = equipment.place_instructions(work.prompt, prompt.sent)
            prompt = FirstPrompt(text, text)
        self._client.start(prompt, self._watchdog.raise_gateway_error, self._watchdog.should_resume)

    def run(self) -> Outcome:
        outcome = self._run_to_outcome()
        self._gateway.close()  # which counts what was cut off
        self._watchdog.copy_notes()
        self._context.record_usage(self._gateway.total)
        if (
            outcome.reason in _REASONS_THAT_STDERR_MAY_EXPLAIN
            and not self._client.finish
            and (errors := self._transcript.stderr_tail())
        ):
            self._transcript.add("note", f"The last that the agent printed, outside the protocol:\n{errors}")
        if outcome.detail:
            self._transcript.add("note", outcome.detail)
        return replace(outcome, usage=self._gateway.total, warnings=(*outcome.warnings, *self._gateway.warnings))

    def _run_to_outcome(self) -> Outcome:
        try:
            try:
                finish = self._run_agent()
                while feedback := check_work(finish, self._context, self._gateway.excess):
                    self._prepare_restart(feedback)
                    finish = self._run_agent()
            except AgentError as error:
                self._watchdog.raise_gateway_error()
                return self._outcome_of_breakdown("gave up", str(error))
        except ProtocolError as error:
            return self._outcome_of_breakdown(str(error))
        except RecursionError:
            return self._outcome_of_breakdown("sent a message that is nested too deeply")
        except ToolRefused as error:
            return outcome_of_refusal(error.refusal, self._transcript.mask)
        except AttemptEnded as ended:
            return Outcome(ended.reason, ended.detail)
        self._gateway.close()  # the reply that called `finish` may not have been counted yet
        return outcome_of_finish(finish, self._transcript.mask, self._gateway.excess())

    def _prepare_restart(self, feedback: str) -> None:
        """Get ready to start the agent again, with the output of a failed `verify`.

        It is not kept alive meanwhile, as the check must not meet its processes, or the ports and locks that they hold.
        """
        self._pipe.reopen()
        self._watchdog.note_restart()
        with_recap = build_prompt_with_recap(self._task, feedback, self._request, self._context, with_own=True)
        self._client.restart(f"{feedback}\n\n{_FINISH_WAS_RECEIVED}", with_recap.after(self._instructions))

    def _run_agent(self) -> Finish:
        """Run the agent's program until it calls `finish`. Any other ending raises."""
        try:
            return self._run_program()
        finally:
            self._client.calls.close_open_calls()
            if self._client.session_id:
                self._client.calls.probes.withdraw_remaining_probes()
            self._transcript.end_message()
            self._watchdog.copy_notes()

    def _run_program(self) -> Finish:
        context, program, pipe = self._context, self._program, self._pipe
        keep_variables_for_start(context)
        make_shared_folders(self._granted_program.places_in_home, context)
        write_settings_files(program.files, context.scratch.home)
        if context.journal and not context.access_recorder:
            context.journal.note_gap("It ran unconfined, where its changes are not seen.")
        elif context.journal and is_confined_unsupervised(context) and self._request.authority.permissions.write:
            context.journal.note_gap("It ran under srt, where its changes are not seen.")
        attached = Interaction(
            build_variables(program, context, granted=self._granted_program),
            pipe.agent_stdin,
            pipe.agent_stdout,
            self._loopback,
            (pipe.reader, self._tool_server.wakeup.fileno()),
            self._poll_agent,
        )
        ended = context.run(program.command, self._transcript.add_stderr, attached=attached)
        if ended.stop:
            if context.stop_signal.reason() is StopReason.TIMEOUT and (outage := self._gateway.outage):
                raise outage
            end_if_stopped(context.stop_signal)
        if self._client.finish:
            return self._client.finish
        self._client.read_messages()  # what the agent wrote just before it exited
        self._watchdog.raise_gateway_error()
        raise ProtocolError(f"exited with status {ended.code}")

    def _poll_agent(self) -> bool:
        """Handle what the agent has sent, and return whether it has finished. The sandbox's wait loop calls this."""
        self._client.process_pending()
        if self._client.finish:
            return self._client.is_done
        self._watchdog.check(has_session=self._client.has_open_session)
        return False

    def _outcome_of_breakdown(self, what: str, message: str = "") -> Outcome:
        """Report an agent that failed. If it opened no session it will do no better next time, so its task stops."""
        detail = quote_in_sentence(f"The agent {self._program.name} {what}", self._transcript.mask(message))
        if self._client.session_id:
            return Outcome(Reason.AGENT_FAILED, detail)
        return Outcome(Reason.TOOL_UNAVAILABLE, detail, advice=_MEND)
