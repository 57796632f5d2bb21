"""Remit's side of the protocol: open a session, send the prompt, and answer the agent until it has finished."""

import json
import shutil
import time
from collections.abc import Callable

from remit.engines.acp.home import restore_variables_for_commands
from remit.engines.acp.jsonrpc import JsonRpcPipe, ProtocolError
from remit.engines.acp.tool_calls import Calls
from remit.engines.acp.tool_server import ToolCall, ToolServer
from remit.engines.arguments import InvalidArguments
from remit.engines.port import AttemptContext
from remit.engines.reporting import NO_MORE_QUESTIONS, Finish, Question, ToolRefused, no_result
from remit.engines.system_prompt import REMINDER
from remit.engines.transcript_writer import MaskedTranscript
from remit.model.agents import AgentProgram
from remit.model.limits import QUESTIONS
from remit.model.loose_json import Json, LooseJson
from remit.model.outcome import AttemptEnded, Reason
from remit.sandbox.processes.tree import descendants_frozen

_VERSION = 1


class AgentError(Exception):
    """The agent answered a request with an error."""


class AcpClient:
    def __init__(
        self,
        program: AgentProgram,
        site: AttemptContext,
        workspace: str,
        wire: JsonRpcPipe,
        desk: ToolServer,
        port: int,
        scribe: MaskedTranscript,
    ) -> None:
        """`port` is the desk's."""
        self._program = program
        self._site = site
        self._workspace = workspace
        self._wire = wire
        self._desk = desk
        self._port = port
        self._scribe = scribe
        self.calls = Calls(site, workspace, scribe)
        self.session: str | None = None
        self.finish: Finish | None = None
        self._awaited: tuple[int, Callable[[LooseJson], None]] | None = None
        self._requests = self._questions = 0
        self._late_answers: list[str] = []
        self._first_prompt = ""
        self._after_turn: Callable[[], None] = lambda: None
        self._was_reminded = self._was_held_back = False

    def begin(self, prompt: str, after_turn: Callable[[], None]) -> None:
        """`after_turn` may raise, if there is no use in another."""
        self._first_prompt, self._after_turn = prompt, after_turn
        # With no files or terminal on offer, it uses its own, inside the sandbox.
        self._request("initialize", {"protocolVersion": _VERSION, "clientCapabilities": {}}, self._open_session)

    def go_on(self) -> None:
        # Taken first, so that all which it wrote before one of these is read before that is answered.
        errands = list(self._desk.errands())
        self.read()
        for errand in errands:
            if not self.finish:
                self._run(errand)

    def read(self) -> None:
        for message in self._wire.receive():
            self._take(message)

    def _request(self, method: str, params: Json, then: Callable[[LooseJson], None]) -> None:
        self._requests += 1
        self._awaited = (self._requests, then)
        self._wire.send(id=self._requests, method=method, params=params)

    def _open_session(self, about: LooseJson) -> None:
        if about["protocolVersion"].value != _VERSION:
            raise ProtocolError(f"does not speak version {_VERSION} of the Agent Client Protocol")
        if about["agentCapabilities.mcpCapabilities.http"].value:
            server = self._desk.over_http(self._port)
        elif bash := shutil.which("bash", path="/usr/bin:/bin"):
            server = self._desk.over_stdio(self._port, bash)
        else:
            raise ProtocolError("takes no MCP server over HTTP, and this machine has no bash to carry one")
        params = {"cwd": self._workspace, "mcpServers": [server], "_meta": json.loads(self._program.session)}
        self._request("session/new", params, self._start)

    def _start(self, opened: LooseJson) -> None:
        if not (session := opened["sessionId"].raw_text):
            raise ProtocolError("opened a session with no id")
        self.session = session
        self.calls.probes.forget_start()
        restore_variables_for_commands(self._site)
        self._prompt(self._first_prompt)

    def _prompt(self, words: str) -> None:
        self._scribe.add("prompt", words)
        blocks = [{"type": "text", "text": self._scribe.masked(words)}]
        self._request("session/prompt", {"sessionId": self.session, "prompt": blocks}, self._end_turn)

    def _end_turn(self, ended: LooseJson) -> None:
        self.calls.drop_open()
        self._after_turn()
        if self._late_answers:
            self._prompt("\n\n".join([*self._late_answers, "Go on with the task, and end by calling `finish`."]))
            self._late_answers.clear()
        elif ended["stopReason"].value == "refusal":
            raise AttemptEnded(Reason.MODEL, "The model refused to go on.")
        elif self._was_reminded:
            raise no_result()
        else:
            self._was_reminded = True
            self._prompt(REMINDER)

    def _take(self, message: Json) -> None:
        method, params = message.get("method"), LooseJson(message)["params"]
        if method is None:
            self._take_answer(message)
        elif "id" not in message:
            if method == "session/update":
                self._take_update(params["update"])
        elif method == "session/request_permission":
            self._permit(message["id"], params)
        else:
            self._wire.send(id=message["id"], error={"code": -32601, "message": "Remit does not offer that."})

    def _take_answer(self, message: Json) -> None:
        if not self._awaited or message["id"] != self._awaited[0]:
            raise ProtocolError("answered a request that was never made")
        then, self._awaited = self._awaited[1], None
        if (error := LooseJson(message)["error"]).value is None:
            then(LooseJson(message)["result"])
        elif self._late_answers:  # some agents take a cancel for a failure
            then(LooseJson({}))
        else:
            details = error["data"].value
            raise AgentError(f"{error.fields.get('message', error.value)} {json.dumps(details) if details else ''}")

    def _take_update(self, update: LooseJson) -> None:
        match update["sessionUpdate"].value:
            case "agent_message_chunk":
                self._scribe.says(update["content.text"].raw_text)
            case "tool_call" | "tool_call_update":
                self.calls.update(update)

    def _permit(self, request: object, params: LooseJson) -> None:
        """Yes for this once, since a yes for always would be written to a settings file in the workspace."""
        offered = {option["kind"].raw_text: option["optionId"].value for option in reversed(params["options"].objects)}

        def answer(*kinds: str) -> None:
            chosen = [{"outcome": "selected", "optionId": offered[kind]} for kind in kinds if kind in offered]
            self._wire.send(id=request, result={"outcome": chosen[0] if chosen else {"outcome": "cancelled"}})

        try:
            self.calls.update(params["toolCall"], is_asking=True)
        except ToolRefused:
            answer("reject_once")
            raise
        answer("allow_once", "allow_always")

    def _run(self, errand: ToolCall) -> None:
        self._scribe.add("tool_call", json.dumps(errand.arguments, ensure_ascii=False), errand.name)
        try:
            if errand.name not in self._desk.tools:
                raise InvalidArguments(f"There is no such tool. The tools are {', '.join(self._desk.tools)}.")
            call = self._desk.tools[errand.name].read(errand.name, errand.arguments)
            if isinstance(call, Finish):
                return self._accept(call)  # It gets no reply, to which the model would only be paid to say more.
            assert isinstance(call, Question)
            said, worked = self._ask(call.question), True
        except InvalidArguments as error:
            said, worked = str(error), False
        self._scribe.add("tool_result" if worked else "tool_error", said, errand.name)
        return errand.reply.set_result((self._scribe.masked(said), worked))

    def _accept(self, finish: Finish) -> None:
        # Only once, since a command in the background may never end.
        if self.calls.are_running and finish.outcome != "failure" and not self._was_held_back:
            self._was_held_back = True
            raise InvalidArguments("Not accepted: another call is still running. Read its result, then finish.")
        self.finish = finish

    def _ask(self, question: str) -> str:
        """While this thread waits, nothing takes what the worker sends for a cancel, and nothing watches the limits."""
        if self._questions >= QUESTIONS:
            raise InvalidArguments(NO_MORE_QUESTIONS)
        self._questions += 1
        asked_at = time.monotonic()
        with descendants_frozen():
            answer = self._site.ask(question)
            if time.monotonic() - asked_at > self._program.patience:
                # It would wake to find that the call had timed out, and go on without the answer.
                self._wire.send(method="session/cancel", params={"sessionId": self.session})
                self._late_answers.append(f"You asked: {question}\n\nThe task's owner has answered: {answer}")
        return answer
