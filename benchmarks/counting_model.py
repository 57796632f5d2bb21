"""A scripted model that counts each request's tokens, and how many of them its provider would read from a cache.

No provider publishes its tokenizer for offline use, so a token is four bytes of JSON. The rules of caching are the
providers' own. Nothing expires, as every request here follows the last within a second.
"""

import hashlib
import json
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any

from tests.support.model_server import Call, Received, Reply, reply

_BYTES_A_TOKEN = 4
_SHORTEST_CACHED = {"anthropic": 1_024, "openai-responses": 1_024, "openai-chat": 1_024, "google": 4_096}
_OPENAI_STEP = 128
_ANTHROPIC_LOOKBACK = 20
_PROMPT_FIELDS = ("tools", "system", "instructions", "systemInstruction", "messages", "input", "contents")


class CountingModel:
    """A step for `ModelServer`, which gives the reply that `choose` picks, with the usage that it would have."""

    def __init__(self, choose: Callable[[Received], Call | str]) -> None:
        self._choose = choose
        self._cached: set[bytes] = set()
        self.largest_request = 0

    def __call__(self, request: Received) -> Reply:
        answer = self._choose(request)
        digest, sizes, prefixes, marked = hashlib.sha256(request.model.encode()), [], [], []
        for index, block in enumerate(_list_blocks(request.body)):
            if isinstance(block, dict) and block.pop("cache_control", None):
                marked.append(index)
            digest.update(data := json.dumps(block, separators=(",", ":")).encode())
            sizes.append(len(data))
            prefixes.append(digest.digest())
        ends = [size // _BYTES_A_TOKEN for size in accumulate(sizes)]
        marked += [len(ends) - 1] if request.body.get("cache_control") else []
        read, written = self._use_cache(request.api, prefixes, ends, marked)
        self.largest_request = max(self.largest_request, ends[-1])
        for name in _PROMPT_FIELDS:  # the server keeps every request
            request.body.pop(name, None)
        output = len(answer if isinstance(answer, str) else answer.name + answer.json) // _BYTES_A_TOKEN
        return reply(answer, tokens=(ends[-1], output), cached=read, cache_written=written)

    def _use_cache(self, api: str, prefixes: list[bytes], ends: list[int], marked: list[int]) -> tuple[int, int]:
        """Return the tokens that are read from the cache, and those that are written to it at a charge."""
        if api == "anthropic":  # it writes only at a breakpoint, and looks a little way back from each
            stored = marked
            sought = [index for mark in marked for index in range(max(mark - _ANTHROPIC_LOOKBACK + 1, 0), mark + 1)]
        else:  # they take the longest prefix that they have seen
            stored = sought = list(range(len(ends)))
        read = max((ends[index] for index in sought if prefixes[index] in self._cached), default=0)
        stored = [index for index in stored if ends[index] >= _SHORTEST_CACHED[api]]
        self._cached.update(prefixes[index] for index in stored)
        if api == "anthropic":
            return read, max((ends[index] for index in stored), default=read) - read
        return read - read % _OPENAI_STEP if api.startswith("openai") else read, 0


def _list_blocks(body: dict[str, Any]) -> Iterator[Any]:
    """List the pieces of a prompt, in the order in which a model reads them."""
    for value in filter(None, map(body.get, _PROMPT_FIELDS)):
        for item in value if isinstance(value, list) else [value]:
            content = item.get("content") if isinstance(item, dict) else None
            yield from content if isinstance(content, list) else [item]
