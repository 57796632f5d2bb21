"""How each provider's API offers web search, and how its replies show the searches that it made."""

import re
from collections.abc import Iterator
from typing import Any

from remit.model.loose_json import Json, LooseJson

SEARCH_TOOLS: dict[str, Json] = {
    "anthropic": {"type": "web_search_20250305", "name": "web_search"},
    "openai-responses": {"type": "web_search"},
    "openai-chat": {"type": "openrouter:web_search"},
    "google": {"googleSearch": {}},
}
"""The plainest form of the tool in each API."""
SEARCH_RECORDS = ("web_search_call", "web_search_result", "web_search_result_location", "url_citation")
"""The types of the items that name a page which a search has found. A provider does not fetch those again."""

_SEARCH_TYPE = re.compile(r"(openrouter:)?web_search(_preview)?[_\d]*")


def is_search_tool(tool: Json) -> bool:
    """Whether this entry of a request's tools is the provider's web search, in any of its versions."""
    return tool.keys() == {"googleSearch"} or bool(_SEARCH_TYPE.fullmatch(str(tool.get("type"))))


class SearchCounter:
    """Counts the searches that one reply is charged for, from the whole of it or from each event of its stream."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._reported: int | None = None

    @property
    def count(self) -> int:
        """The provider's own figure or, where it has given none, how many searches the reply has shown."""
        return len(self._seen) if self._reported is None else self._reported

    def add(self, event: LooseJson) -> None:
        whole = LooseJson(event["response"].fields or event.fields)
        for path in (
            "usage.server_tool_use.web_search_requests",
            "usage.server_tool_use_details.web_search_requests",
            "tool_usage.web_search.num_requests",
        ):
            if (count := whole[path].of_type(int)) and count > 0:
                self._reported = count
        for item in (event["content_block"], event["item"], *whole["output"].objects):
            is_anthropics = (item["type"].value, item["name"].value) == ("server_tool_use", "web_search")
            # OpenAI does not charge for opening a page that it has found.
            if is_anthropics or (item["type"].value, item["action.type"].value) == ("web_search_call", "search"):
                self._seen.add(item["id"].raw_text)
        for candidate in event["candidates"].objects:
            self._seen.update(filter(None, (q.raw_text for q in candidate["groundingMetadata.webSearchQueries"].items)))


def list_sources(value: Any) -> list[str]:
    """List the pages that a search's result names, anywhere in it, each as its address and any title."""
    return [f"{address} {title}".strip() for address, title in dict(_find_sources(LooseJson(value))).items()]


def _find_sources(value: LooseJson) -> Iterator[tuple[str, str]]:
    if address := value["url"].text or value["uri"].text:
        yield address, value["title"].text
    for inner in (*value.items, *map(LooseJson, value.fields.values())):
        yield from _find_sources(inner)
