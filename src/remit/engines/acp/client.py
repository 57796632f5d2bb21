"""Remit's side of the Agent Client Protocol (ACP), by which it drives a coding agent."""

import json
import shutil
import time
from collections.abc import Callable

from remit.engines.acp.agent_settings import restore_variables_for_commands
from remit.engines.acp.equipment import escape_mentions
from remit.engines.acp.jsonrpc import JsonRpcPipe, ProtocolError
from remit.engines.acp.remit_calls import PendingCalls
from remit.engines.acp.tool_calls import ToolCallTracker
from remit.engines.acp.tool_server import ToolCall, ToolServer
from remit.engines.arguments import InvalidArguments
from remit.engines.continuation import FirstPrompt
from remit.engines.port import AttemptContext
from remit.engines.reporting import NO_MORE_QUESTIONS, AskArguments, Finish, ToolRefused, no_result_error
from remit.engines.system_prompt import REMINDER
from remit.engines.transcript_writer import MaskedTranscript
from remit.model.agents import AgentProgram
from remit.model.limits import QUESTIONS
from remit.model.loose_json import Json, LooseJson
from remit.model.outcome import AttemptEnded, Reason
from remit.sandbox.processes.tree import descendants_frozen

_RESUME = (
    "The model's provider failed for a while. Go on with the task from where you were, and end by calling `finish`."
)
_VERSION = 1
_SAVING_SECONDS = 5
"""How long an agent that may be started again has to end its turn, which is when it saves its session."""


class AgentError(Exception):
    """The agent answered a request with an error."""


class AcpClient:
    """Opens a session with an agent, sends the prompt, and answers the agent until it calls `finish`.

    It has no thread of its own: call `process_pending` whenever the pipe or the tool server has something.
    """

    def __init__(
        self,
        program: AgentProgram,
        context: AttemptContext,
        workspace: str,
        pipe: JsonRpcPipe,
        tool_server: ToolServer,
        tool_server_port: int,
        transcript: MaskedTranscript,
        *,
        loads_equipment: bool,
    ) -> None:
        self._escapes_mentions = program.takes_mentions and not loads_equipment
        self._program = program
        self._context = context
        self._workspace = workspace
        self._pipe = pipe
        self._tool_server = tool_server
        self._tool_server_port = tool_server_port
        self._transcript = transcript
        self.calls = ToolCallTracker(context, workspace, transcript, tool_server)
        self._pending = PendingCalls(transcript, tool_server.wakeup)
        self.session_id: str | None = None
        self.finish: Finish | None = None
        self._awaited: tuple[int, Callable[[LooseJson], None]] | None = None
        self._request_count = self._question_count = 0
        self._late_answers: list[str] = []
        self.has_open_session = False
        self._first_prompt = FirstPrompt("", "")
        self._prompt_if_loaded = ""
        self._can_load_session = self._is_loading = False
        self._session_params: Json = {}
        self._save_by = 0.0
        self._after_turn: Callable[[], None] = lambda: None
        self._should_resume: Callable[[], bool] = lambda: False
        self._was_reminded = self._was_finish_rejected = False

    def start(self, prompt: FirstPrompt, after_turn: Callable[[], None], should_resume: Callable[[], bool]) -> None:
        """Begin the handshake, after which the prompt is sent.

        When a turn ends, `should_resume` says whether an outage cut it short. If not, `after_turn` may raise, as
        another turn is no use.
        """
        self._first_prompt, self._after_turn, self._should_resume = prompt, after_turn, should_resume
        # With no files or terminal on offer, the agent uses its own, inside the sandbox.
        self._send_request("initialize", {"protocolVersion": _VERSION, "clientCapabilities": {}}, self._open_session)

    def restart(self, prompt_if_loaded: str, prompt_if_new: FirstPrompt) -> None:
        """Begin the handshake with another process of an agent that has finished, to have it go on in its session.

        An agent that cannot load that session gets a new one.
        """
        self.calls = ToolCallTracker(self._context, self._workspace, self._transcript, self._tool_server)
        self.finish, self._prompt_if_loaded, self._save_by = None, prompt_if_loaded, 0.0
        self.has_open_session = self._was_reminded = self._was_finish_rejected = False
        self._late_answers.clear()
        self.start(prompt_if_new, self._after_turn, self._should_resume)

    @property
    def is_done(self) -> bool:
        """Whether the agent has called `finish`, and has had any time that it needs to save its session."""
        return self.finish is not None and (self._awaited is None or time.monotonic() > self._save_by)

    def process_pending(self) -> None:
        """Handle the agent's messages so far, and then its calls of Remit's tools."""
        # Taken first, so that whatever the agent wrote before making a call is read before the call is answered.
        calls = list(self._tool_server.take_calls())
        self.read_messages()
        self._pending.answer_ended()
        for call in calls:
            if not self.finish:
                self._run_tool_call(call)
        if not self.finish:
            self._tool_server.shared.end_if_a_server_is_gone()

    def read_messages(self) -> None:
        for message in self._pipe.receive():
            self._handle_message(message)

    def _send_request(self, method: str, params: Json, on_result: Callable[[LooseJson], None]) -> None:
        self._request_count += 1
        self._awaited = (self._request_count, on_result)
        self._pipe.send(id=self._request_count, method=method, params=params)

    def _open_session(self, capabilities: LooseJson) -> None:
        if capabilities["protocolVersion"].value != _VERSION:
            raise ProtocolError(f"does not speak version {_VERSION} of the Agent Client Protocol")
        if capabilities["agentCapabilities.mcpCapabilities.http"].value:
            server = self._tool_server.describe_for_http(self._tool_server_port)
        elif bash := shutil.which("bash", path="/usr/bin:/bin"):
            server = self._tool_server.describe_for_stdio(self._tool_server_port, bash)
        else:
            raise ProtocolError("takes no MCP server over HTTP, and this machine has no bash to carry one")
        params = {"cwd": self._workspace, "mcpServers": [server], "_meta": json.loads(self._program.session)}
        self._session_params = params
        self._can_load_session = capabilities["agentCapabilities.loadSession"].value is True
        if self.session_id and self._can_load_session:
            self._is_loading = True
            self._send_request("session/load", params | {"sessionId": self.session_id}, self._on_session_loaded)
        else:
            self._open_new_session()

    def _open_new_session(self) -> None:
        if self.session_id:
            self._transcript.add(
                "note", "The agent could not load its session, so it gets a record of it in a new one."
            )
        self._is_loading = False
        self._send_request("session/new", self._session_params, self._on_session_opened)

    def _on_session_loaded(self, _: LooseJson) -> None:
        self._is_loading = False
        self._begin_session(FirstPrompt(self._prompt_if_loaded, self._prompt_if_loaded))

    def _on_session_opened(self, opened: LooseJson) -> None:
        if not (session := opened["sessionId"].raw_text):
            raise ProtocolError("opened a session with no id")
        self.session_id = session
        self._begin_session(self._first_prompt)

    def _begin_session(self, prompt: FirstPrompt) -> None:
        self.has_open_session = True
        self.calls.probes.withdraw_start_up_probes()
        restore_variables_for_commands(self._context)
        self._send_prompt(prompt.sent, prompt.recorded)

    def _send_prompt(self, text: str, recorded: str | None = None) -> None:
        self._transcript.add("prompt", recorded or text)
        text = self._transcript.mask(text)
        blocks = [{"type": "text", "text": escape_mentions(text) if self._escapes_mentions else text}]
        self._send_request("session/prompt", {"sessionId": self.session_id, "prompt": blocks}, self._on_turn_ended)

    def _on_turn_ended(self, ended: LooseJson) -> None:
        self.calls.close_open_calls()
        if self.finish:
            return
        self._after_turn()
        if self._late_answers:
            self._send_prompt("\n\n".join([*self._late_answers, "Go on with the task, and end by calling `finish`."]))
            self._late_answers.clear()
        elif ended["stopReason"].value == "refusal":
            raise AttemptEnded(Reason.MODEL, "The model refused to go on.")
        elif self._was_reminded:
            raise no_result_error()
        else:
            self._was_reminded = True
            self._send_prompt(REMINDER)

    def _handle_message(self, message: Json) -> None:
        method, params = message.get("method"), LooseJson(message)["params"]
        if method is None:
            self._handle_response(message)
        elif "id" not in message:
            if method == "session/update" and not self._is_loading:  # which replays what the transcript has
                self._handle_update(params["update"])
        elif method == "session/request_permission":
            self._answer_permission_request(message["id"], params)
        else:
            self._pipe.send(id=message["id"], error={"code": -32601, "message": "Remit does not offer that."})

    def _handle_response(self, message: Json) -> None:
        if not self._awaited or message["id"] != self._awaited[0]:
            raise ProtocolError("answered a request that was never made")
        on_result, self._awaited = self._awaited[1], None
        if self.has_open_session and not (self.finish or self._late_answers) and self._should_resume():
            self.calls.close_open_calls()
            self._send_prompt(_RESUME)
        elif (error := LooseJson(message)["error"]).value is None:
            on_result(LooseJson(message)["result"])
        elif self._is_loading:
            self._open_new_session()
        elif self._late_answers or self.finish:  # some agents take a cancel for a failure
            on_result(LooseJson({}))
        else:
            details = error["data"].value
            raise AgentError(f"{error.fields.get('message', error.value)} {json.dumps(details) if details else ''}")

    def _handle_update(self, update: LooseJson) -> None:
        match update["sessionUpdate"].value:
            case "agent_message_chunk":
                self._transcript.add_message_chunk(update["content.text"].raw_text)
            case "tool_call" | "tool_call_update":
                self.calls.update(update)

    def _answer_permission_request(self, request: object, params: LooseJson) -> None:
        """Allow a tool call unless the grant rules it out.

        It is allowed for this once where possible, since a yes for always would be written to a settings file in the
        workspace.
        """
        offered = {option["kind"].raw_text: option["optionId"].value for option in reversed(params["options"].objects)}

        def answer(*kinds: str) -> None:
            chosen = [{"outcome": "selected", "optionId": offered[kind]} for kind in kinds if kind in offered]
            self._pipe.send(id=request, result={"outcome": chosen[0] if chosen else {"outcome": "cancelled"}})

        try:
            self.calls.update(params["toolCall"], is_asking=True)
        except ToolRefused:
            answer("reject_once")
            raise
        answer("allow_once", "allow_always")

    def _run_tool_call(self, call: ToolCall) -> None:
        server = self._tool_server
        self._transcript.add(
            "tool_call", json.dumps(call.arguments, ensure_ascii=False), server.shared.name_of(call.name)
        )
        if shared := server.shared.find(call.name):
            return self._pending.start(call, shared)
        try:
            if call.name not in server.tools:
                names = ", ".join(name for name, *_ in server.list_tools())
                raise InvalidArguments(f"There is no such tool. The tools are {names}.")
            arguments = server.tools[call.name].parse(call.name, call.arguments)
            if isinstance(arguments, Finish):
                # No reply is sent, since the model would only be paid to say more.
                return self._accept_finish(arguments)
            assert isinstance(arguments, AskArguments)
            text, succeeded = self._ask_owner(arguments.question), True
        except InvalidArguments as error:
            text, succeeded = str(error), False
        return self._pending.answer(call, call.name, text, succeeded=succeeded)

    def _accept_finish(self, finish: Finish) -> None:
        # Only once, since a command in the background may never end.
        is_busy = self.calls.has_running_calls or self._pending
        if is_busy and finish.outcome != "failure" and not self._was_finish_rejected:
            self._was_finish_rejected = True
            raise InvalidArguments("Not accepted: another call is still running. Read its result, then finish.")
        self.finish = finish
        check = self._context.work_check
        if self._can_load_session and finish.outcome != "failure" and check and check.may_send_back:
            self._pipe.send(method="session/cancel", params={"sessionId": self.session_id})
            self._save_by = time.monotonic() + _SAVING_SECONDS

    def _ask_owner(self, question: str) -> str:
        """Put a question to the owner, with the agent's processes frozen until the answer comes.

        They are frozen because, while this thread waits, nothing takes what the worker sends for a cancel, and nothing
        watches the limits.
        """
        if self._question_count >= QUESTIONS:
            raise InvalidArguments(NO_MORE_QUESTIONS)
        self._question_count += 1
        asked_at = time.monotonic()
        with descendants_frozen():
            answer = self._context.ask(question)
            if time.monotonic() - asked_at > self._program.patience:
                # It would wake to find that the call had timed out, and go on without the answer.
                self._pipe.send(method="session/cancel", params={"sessionId": self.session_id})
                self._late_answers.append(f"You asked: {question}\n\nThe task's owner has answered: {answer}")
        return answer
