"""The tools as an MCP server, whatever carries it."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version
from typing import Any

from anyio.to_thread import run_sync
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from remit.control.model_tools import dispatch
from remit.control.model_tools.apply_change import Question
from remit.control.model_tools.results import Result
from remit.control.model_tools.table import RULES, TOOLS, Tool
from remit.control.session import Session
from remit.mcp.questions import FORM, Questions, can_ask, elicit, is_yes
from remit.model.errors import RemitError

Context = ServerRequestContext[Any, Any]
Reply = types.CallToolResult | types.InputRequiredResult

_QUESTION = "confirmation"


@dataclass(frozen=True)
class Carrier:
    """What a transport knows of a request."""

    session_of: Callable[[Context], Session]
    charge: Callable[[Context, int], None] = lambda *_: None
    """It hears the size of each call that may change something, and can refuse it."""
    is_closing: Callable[[Context], bool] = lambda _: False


def build_server(carrier: Carrier) -> Server[Any]:
    handlers = _Handlers(carrier)
    return Server(
        "remit",
        version=version("remit"),
        title="Remit",
        instructions=RULES,
        get_tool_input_schema=lambda _: None,  # no argument is mirrored in a header, so it need not list them to see
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
    )


class _Handlers:
    def __init__(self, carrier: Carrier) -> None:
        self._carrier = carrier
        self._questions = Questions()

    async def list_tools(self, context: Context, _: object) -> types.ListToolsResult:
        try:
            tools = await run_sync(dispatch.offered, self._carrier.session_of(context))
        except RemitError as error:
            raise MCPError(types.INVALID_REQUEST, error.message, dispatch.failure(error)) from error
        return types.ListToolsResult(tools=[_described(tool) for tool in tools])

    async def call_tool(self, context: Context, params: types.CallToolRequestParams) -> Reply:
        try:
            found = await self._call(context, params)
        except RemitError as error:
            return types.CallToolResult(content=[_text(dispatch.failure(error))], is_error=True)
        if isinstance(found, types.InputRequiredResult):
            return found
        document = found.model_dump(mode="json")
        return types.CallToolResult(content=[_text(document)], structured_content=document)

    async def _call(self, context: Context, params: types.CallToolRequestParams) -> Result | types.InputRequiredResult:
        session, given = self._carrier.session_of(context), params.arguments or {}
        written = json.dumps([params.name, given], sort_keys=True).encode()
        if (tool := TOOLS.get(params.name)) and not tool.is_read_only and session.actor.holds(tool.scope):
            self._carrier.charge(context, len(written))
        asker, call = session.actor.token_id, hashlib.sha256(written).hexdigest()
        # An answer with no good ticket counts for nothing, and the question is put again.
        if question := self._questions.take(asker, call, params.request_state):
            return await _answer(session, question, (params.input_responses or {}).get(_QUESTION))
        asks = can_ask(context.session.client_capabilities)
        found = await run_sync(partial(dispatch.call, session, params.name, given, can_ask=asks))
        if not isinstance(found, Question):
            return found
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            response = await elicit(context, found, partial(self._carrier.is_closing, context))
            return await _answer(session, found, response)
        request = types.ElicitRequest(
            params=types.ElicitRequestFormParams(message=found.message, requested_schema=FORM)
        )
        ticket = self._questions.put(asker, call, found)
        return types.InputRequiredResult(input_requests={_QUESTION: request}, request_state=ticket)


async def _answer(session: Session, question: Question, response: object) -> Result:
    return await run_sync(partial(dispatch.answer, session, question, yes=is_yes(response)))


@cache
def _described(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        title=tool.title,
        description=tool.description,
        input_schema=tool.arguments.described(),
        output_schema=tool.result.model_json_schema(mode="serialization"),
        annotations=types.ToolAnnotations(
            title=tool.title,
            read_only_hint=tool.is_read_only,
            destructive_hint=tool.is_destructive,
            idempotent_hint=True,
            open_world_hint=False,
        ),
    )


def _text(document: dict[str, Any]) -> types.TextContent:
    return types.TextContent(text=json.dumps(document))
