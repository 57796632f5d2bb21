"""Offers the model tools as an MCP server, over any transport."""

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
from remit.control.model_tools.table import MODEL_INSTRUCTIONS, TOOLS, Tool
from remit.control.session import Session
from remit.mcp.questions import CONFIRMATION_FORM, PendingQuestions, can_ask, elicit, is_confirmed
from remit.model.errors import RemitError

Context = ServerRequestContext[Any, Any]
Reply = types.CallToolResult | types.InputRequiredResult

_CONFIRMATION_KEY = "confirmation"


@dataclass(frozen=True)
class TransportHooks:
    """The callbacks by which a transport tells the server about a request."""

    session_of: Callable[[Context], Session]
    """Gives the Remit session that the request acts in."""
    charge: Callable[[Context, int], None] = lambda *_: None
    """Counts the size of a call that may change something against a rate limit, and raises to refuse it."""
    is_closing: Callable[[Context], bool] = lambda _: False


def build_server(transport: TransportHooks) -> Server[Any]:
    handlers = _ToolHandlers(transport)
    return Server(
        "remit",
        version=version("remit"),
        title="Remit",
        instructions=MODEL_INSTRUCTIONS,
        get_tool_input_schema=lambda _: None,  # no argument is mirrored in a header, so it need not list them to see
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
    )


class _ToolHandlers:
    def __init__(self, transport: TransportHooks) -> None:
        self._transport = transport
        self._questions = PendingQuestions()

    async def list_tools(self, context: Context, _: object) -> types.ListToolsResult:
        try:
            tools = await run_sync(dispatch.list_tools, self._transport.session_of(context))
        except RemitError as error:
            raise MCPError(types.INVALID_REQUEST, error.message, dispatch.format_error(error)) from error
        return types.ListToolsResult(tools=[_describe_tool(tool) for tool in tools])

    async def call_tool(self, context: Context, params: types.CallToolRequestParams) -> Reply:
        try:
            result = await self._call_or_ask(context, params)
        except RemitError as error:
            return types.CallToolResult(content=[_to_text_content(dispatch.format_error(error))], is_error=True)
        if isinstance(result, types.InputRequiredResult):
            return result
        document = result.model_dump(mode="json")
        return types.CallToolResult(content=[_to_text_content(document)], structured_content=document)

    async def _call_or_ask(
        self, context: Context, params: types.CallToolRequestParams
    ) -> Result | types.InputRequiredResult:
        """Carry out a tool call, or ask the person to confirm it first, or act on the answer that it brings."""
        session, arguments = self._transport.session_of(context), params.arguments or {}
        encoded_call = json.dumps([params.name, arguments], sort_keys=True).encode()
        if (tool := TOOLS.get(params.name)) and not tool.is_read_only and session.actor.has_scope(tool.scope):
            self._transport.charge(context, len(encoded_call))
        token_id, call_digest = session.actor.token_id, hashlib.sha256(encoded_call).hexdigest()
        # An answer with no good ticket counts for nothing, and the question is put again.
        if question := self._questions.take(token_id, call_digest, params.request_state):
            return await _apply_answer(session, question, (params.input_responses or {}).get(_CONFIRMATION_KEY))
        is_interactive = can_ask(context.session.client_capabilities)
        result = await run_sync(partial(dispatch.call_tool, session, params.name, arguments, can_ask=is_interactive))
        if not isinstance(result, Question):
            return result
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            response = await elicit(context, result, partial(self._transport.is_closing, context))
            return await _apply_answer(session, result, response)
        request = types.ElicitRequest(
            params=types.ElicitRequestFormParams(message=result.message, requested_schema=CONFIRMATION_FORM)
        )
        ticket = self._questions.add(token_id, call_digest, result)
        return types.InputRequiredResult(input_requests={_CONFIRMATION_KEY: request}, request_state=ticket)


async def _apply_answer(session: Session, question: Question, response: object) -> Result:
    return await run_sync(partial(dispatch.answer_question, session, question, yes=is_confirmed(response)))


@cache
def _describe_tool(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        title=tool.title,
        description=tool.description,
        input_schema=tool.arguments.input_schema(),
        output_schema=tool.result.model_json_schema(mode="serialization"),
        annotations=types.ToolAnnotations(
            title=tool.title,
            read_only_hint=tool.is_read_only,
            destructive_hint=tool.is_destructive,
            idempotent_hint=True,
            open_world_hint=False,
        ),
    )


def _to_text_content(document: dict[str, Any]) -> types.TextContent:
    return types.TextContent(text=json.dumps(document))
