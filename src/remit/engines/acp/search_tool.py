"""The `web_search` tool for a coding agent whose settings have no search of its own to turn on.

A call is one request of the task's model, with the provider's search as its only tool. It goes through the gateway as
the agent's own requests do, and so is checked and counted as they are.
"""

import http.client
import json
import socket
from contextlib import closing

from pydantic import Field

from remit.engines.arguments import ToolArguments
from remit.engines.gateway import Gateway, base_path
from remit.engines.model_errors import extract_error_message
from remit.engines.quoting import cut_middle, quote_in_sentence
from remit.engines.tools.offered import RESULT_BYTES, OfferedTool, ToolError
from remit.engines.web_search import SEARCH_TOOLS, list_sources
from remit.model.access.permissions import WEB_SEARCH
from remit.model.loose_json import Json, LooseJson
from remit.model.request import Request

_REPLY_TOKENS = 8_000


class WebSearch(ToolArguments):
    """Search the web, and get what was found, with the addresses of its sources."""

    query: str = Field(min_length=1, max_length=2_000)


def offer_web_search(gateway: Gateway, request: Request) -> OfferedTool:
    """Return the tool for an attempt whose agent uses this gateway."""
    endpoint = request.endpoint
    assert endpoint

    def search(arguments: Json, _: object) -> str:
        query = request.mask(WebSearch.parse(WEB_SEARCH, arguments).query)
        answer = _post(gateway, *_build_request(endpoint.api, endpoint.model, query))
        found = "\n".join([_read_text(answer), *list_sources(answer.value)]).strip()
        return cut_middle(request.mask(found), RESULT_BYTES) or "[Nothing was found.]"

    return OfferedTool(WEB_SEARCH, *WebSearch.describe(), search)


def _build_request(api: str, model: str, query: str) -> tuple[str, Json]:
    """Return the path and the body of a request that has the model search."""
    text, tools = f"Search the web for this, and report what you find, with its sources:\n{query}", [SEARCH_TOOLS[api]]
    if api == "google":
        contents = [{"role": "user", "parts": [{"text": text}]}]
        return f"/v1beta/models/{model}:generateContent", {"contents": contents, "tools": tools}
    messages, body = [{"role": "user", "content": text}], {"model": model, "tools": tools}
    if api == "openai-responses":
        return f"{base_path(api)}/responses", body | {"input": messages, "store": False}
    path = "/v1/messages" if api == "anthropic" else f"{base_path(api)}/chat/completions"
    return path, body | {"messages": messages, "max_tokens": _REPLY_TOKENS}


def _post(gateway: Gateway, path: str, body: Json) -> LooseJson:
    with closing(http.client.HTTPConnection("gateway")) as connection:
        connection.sock, gateways_end = socket.socketpair()
        gateway.serve(gateways_end)
        headers = {"x-api-key": gateway.key, "anthropic-version": "2023-06-01"}
        try:
            connection.request("POST", path, json.dumps(body), headers)
            response = connection.getresponse()
            answer = json.load(response)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise ToolError("The search got no usable answer.") from error
    if response.status != http.HTTPStatus.OK:
        raise ToolError(quote_in_sentence("The search failed", extract_error_message(answer)))
    return LooseJson(answer)


def _read_text(answer: LooseJson) -> str:
    """Return what the model wrote, in a reply of any of the APIs."""
    blocks = [block for holder in (answer, *answer["output"].objects) for block in holder["content"].objects]
    blocks += [part for candidate in answer["candidates"].objects for part in candidate["content.parts"].objects]
    texts = [block["text"].text for block in blocks]
    return "".join([*texts, *(choice["message.content"].text for choice in answer["choices"].objects)])
