"""Trims a request's body so that it only has the model write. What is not known to be harmless does not go out."""

import json
import re
from collections.abc import Callable
from typing import Any

from remit.engines.gateway import limits
from remit.engines.gateway.http_connection import HttpRefusal
from remit.engines.web_search import SEARCH_RECORDS, is_search_tool
from remit.model.loose_json import MOST_VALUES, Json, has_too_many_values

_SHARED = "model stream temperature top_p tools tool_choice metadata"
_OPENAI = (
    f"{_SHARED} parallel_tool_calls prompt_cache_key prompt_cache_retention safety_identifier store stream_options"
    " top_logprobs user"
)
_FIELDS = {
    "anthropic": (
        f"{_SHARED} cache_control compaction context_management diagnostics max_tokens messages output_config"
        " output_format stop_sequences system thinking top_k"
    ).split(),
    "openai-chat": (
        f"{_OPENAI} chat_template_kwargs enable_thinking frequency_penalty function_call functions logit_bias logprobs"
        " max_completion_tokens max_tokens messages min_p presence_penalty reasoning reasoning_effort"
        " repetition_penalty response_format seed stop thinking top_k verbosity"
    ).split(),
    "openai-responses": (
        f"{_OPENAI} client_metadata context_management include input instructions max_output_tokens reasoning text"
        " truncation"
    ).split(),
    "google": ["contents", "generationConfig", "safetySettings", "systemInstruction", "toolConfig", "tools"],
}
# Without one of these a request would mean something else, so it is refused and not trimmed.
_STORED = ("previous_response_id", "conversation", "prompt", "cachedContent")
_DEARER_SETTINGS = ("candidateCount", "responseModalities")
_CONVERSATION = ("messages", "system", "input", "instructions", "contents", "systemInstruction")
_OPAQUE = ("input", "arguments", "args", "response", "action")  # what goes to a tool of the agent's, or comes back
_ANTHROPIC_TOOLS = re.compile(r"custom|(bash|text_editor|computer|memory|tool_search_tool_(regex|bm25))(_\d+)?")
_OPENAI_TOOLS = ("function", "custom", "namespace", "local_shell", "apply_patch", "tool_search")
_ADDRESS = re.compile(r"\s*[a-z][a-z0-9+.-]*:", re.IGNORECASE)

_REFERS_TO_STORED = "it refers to something that is stored with the provider"
_PROVIDERS_TOOLS = "the provider's own tools, such as web search, are not granted"


def parse_body(data: bytes) -> Json:
    """Parse a request's body. Raises HttpRefusal unless it is a JSON object of a bearable size."""
    if has_too_many_values(data):
        raise HttpRefusal(413, f"its body holds more than {MOST_VALUES:,} values")
    try:
        body = json.loads(data)
    except ValueError:
        body = None
    if not isinstance(body, dict):
        raise HttpRefusal(400, "its body is not a JSON object")
    return body


def encode_body(body: Json) -> bytes:
    """Write a body afresh, so that the provider cannot read it otherwise, as it might a key that is given twice."""
    return json.dumps(body, separators=(",", ":"), check_circular=False).encode()


class Sanitizer:
    """Drops a body's unknown fields and the provider's own tools, and notes each for the transcript.

    It raises HttpRefusal for a request that has the provider fetch an address, use what it has stored, or work in the
    background. With `may_search`, the provider's web search is kept.
    """

    def __init__(self, api: str, add_note: Callable[[str], None], *, may_search: bool = False) -> None:
        self._api = api
        self._may_search = may_search
        self._add_note = add_note

    def __call__(self, given: Json) -> Json:
        if self._api == "google":
            given = _to_camel_case(given)
        if given.get("background"):
            raise HttpRefusal(400, "work in the background cannot be metered")
        thread = given.get("thread")
        if any(map(given.get, _STORED)) or (isinstance(thread, dict) and thread.get("type") != "create"):
            raise HttpRefusal(400, _REFERS_TO_STORED)
        body = self._keep_fields(given, _FIELDS[self._api].__contains__)
        if isinstance(settings := body.get("generationConfig"), dict):
            body["generationConfig"] = self._keep_fields(
                _to_camel_case(settings), lambda name: name not in _DEARER_SETTINGS
            )
        if body.get("tools"):
            body["tools"] = self._keep_agents_tools(body["tools"])
            if not body["tools"]:  # the agent's web search: with no tool, the model would make up the results
                raise HttpRefusal(400, _PROVIDERS_TOOLS)
        self._check_conversation([body.get(name) for name in _CONVERSATION])
        if self._api == "openai-chat" and body.get("stream"):
            body["stream_options"] = {"include_usage": True}
        return body

    def _keep_fields(self, fields: Json, is_allowed: Callable[[str], bool]) -> Json:
        for name in [name for name, value in fields.items() if value and not is_allowed(name)][: limits.NOTES]:
            self._add_note(f"The gateway left the field {name[:80]} out of the agent's requests.")
        return {name: value for name, value in fields.items() if is_allowed(name)}

    def _keep_agents_tools(self, tools: Any) -> list[Json]:
        """Keep the tools that the agent itself carries out, in the sandbox, and a search that is granted."""
        if not (isinstance(tools, list) and all(isinstance(tool, dict) for tool in tools)):
            raise HttpRefusal(400, "its tools are not a list of objects")
        if self._api == "google":  # one entry can hold several kinds
            tools = [{kind: value} for tool in tools for kind, value in _to_camel_case(tool).items()]
        kept = []
        for tool in tools:
            if not (self._is_agents_tool(tool) or (self._may_search and is_search_tool(tool))):
                kind = str(tool.get("type") or next(iter(tool), ""))
                self._add_note(f"The gateway withheld the provider's own tool {kind[:80]} from the model.")
            else:
                kept.append(tool | {"tools": self._keep_agents_tools(tool["tools"])} if "tools" in tool else tool)
        return kept

    def _is_agents_tool(self, tool: Json) -> bool:
        if self._api == "google":
            return "functionDeclarations" in tool
        if self._api == "anthropic":
            return bool(_ANTHROPIC_TOOLS.fullmatch(str(tool.get("type") or "custom")))
        if tool.get("type") == "shell":
            return tool.get("environment") == {"type": "local"}
        return tool.get("type") in _OPENAI_TOOLS

    def _check_conversation(self, value: Any) -> None:
        """Look through the conversation for what the provider would fetch, and for tools that are added on the way."""
        if isinstance(value, list):
            for item in value:
                self._check_conversation(item)
        elif isinstance(value, dict):
            if value.get("type") == "item_reference" or ("id" in value and value.keys() <= {"id", "type"}):
                raise HttpRefusal(400, _REFERS_TO_STORED)
            for name, item in value.items():
                if self._may_search and _is_found_page(value, name):
                    continue
                if name == "tools" and item:
                    value[name] = self._keep_agents_tools(item)
                elif name == "definition":
                    if not self._keep_agents_tools([item]):
                        raise HttpRefusal(400, _PROVIDERS_TOOLS)
                elif isinstance(item, str):
                    _refuse_if_fetched(name, item)
                elif name not in _OPAQUE:
                    self._check_conversation(item)


def _is_found_page(item: Json, name: str) -> bool:
    """Whether this field of a conversation's item only tells of pages that a search has found."""
    return name in ("url", "url_citation", "results") and item.get("type") in SEARCH_RECORDS


def _refuse_if_fetched(name: str, text: str) -> None:
    name = name.lower().replace("_", "")
    if name == "fileid":
        raise HttpRefusal(400, _REFERS_TO_STORED)
    is_address = name.endswith(("url", "uri")) or (name == "filedata" and _ADDRESS.match(text))
    if is_address and not text.startswith("data:"):
        raise HttpRefusal(400, "the provider may not be asked to fetch an address")


def _to_camel_case(fields: Json) -> Json:
    """Respell an object's keys in camel case, since Google takes either spelling."""
    return {re.sub("_([a-z])", lambda match: match[1].upper(), name): value for name, value in fields.items()}


def limit_reply(body: Json, most: int) -> int | None:
    """Lower the request's limit on its reply, and return it. None is added: it could be above the model's own."""
    thinking = body.get("thinking")
    if isinstance(thinking, dict) and isinstance(budget := thinking.get("budget_tokens"), int):
        most = max(most, budget + 1)  # or Anthropic rejects the request
    holder = settings if isinstance(settings := body.get("generationConfig"), dict) else body
    names = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")
    lowered = {name: min(given, most) for name in names if isinstance(given := holder.get(name), int) and given > 0}
    holder.update(lowered)
    return max(lowered.values(), default=None)
