"""Reads, from a pydantic-ai response, the web searches that the provider made for the built-in agent."""

from pydantic_ai.messages import ModelResponse, NativeToolCallPart, NativeToolReturnPart

from remit.engines.transcript_writer import MaskedTranscript
from remit.engines.web_search import list_sources
from remit.model.access.permissions import WEB_SEARCH
from remit.model.loose_json import LooseJson


def count_searches(response: ModelResponse) -> int:
    """Return how many searches the provider charges for. OpenRouter's are only in the response's details."""
    in_details = LooseJson(response.provider_details)["server_tool_use.web_search_requests"].of_type(int)
    return max(getattr(response.usage, "web_searches", 0) or in_details or 0, 0)


def has_searched(response: ModelResponse) -> bool:
    return bool(count_searches(response)) or any(isinstance(part, NativeToolCallPart) for part in response.parts)


def record_searches(response: ModelResponse, transcript: MaskedTranscript) -> None:
    """Write each search, and the pages that it found, to the transcript."""
    parts = [part for part in response.parts if isinstance(part, NativeToolCallPart | NativeToolReturnPart)]
    for part in parts:
        if isinstance(part, NativeToolCallPart):
            transcript.add("tool_call", part.args_as_json_str(), part.tool_name)
        else:
            found = "\n".join(list_sources(part.content))
            transcript.add("tool_result", found or part.model_response_str(), part.tool_name)
    if not parts and (count := count_searches(response)):
        transcript.add("note", f"The provider used {WEB_SEARCH}, and did not say for what. Searches: {count}.")
