"""Reads a provider's reply as the gateway relays it, for its usage, its end and any error in it."""

import json
import re
from dataclasses import replace
from typing import Any

from remit.engines.gateway import limits
from remit.engines.prices import TokenCounts
from remit.engines.web_search import SearchCounter
from remit.model.limits import MIB
from remit.model.loose_json import Json, LooseJson

_LINE_END = re.compile(rb"\r\n|\n|\r")
_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete", "response.failed")
_TEXT_FIELDS = ("delta", "choices", "candidates", "content", "output")
_MOST_TOKENS = 10**9


class UsageParser:
    """Follows one reply in any of the APIs. Give it a stream by `add`, or a whole body by `add_whole`."""

    def __init__(self, api: str) -> None:
        self._api = api
        self._usage: Json = {}
        self._searches = SearchCounter()
        self._line = bytearray()
        self._data = bytearray()
        self._after_return = False
        self.text_bytes = 0
        """Roughly how much text the model has written."""
        self.is_whole = False
        """The model has ended its reply."""
        self.is_over = False
        """The stream has said that nothing follows."""
        self.error: Json | None = None

    def add(self, chunk: bytes) -> None:
        """Take in a piece of a stream of server-sent events, cut anywhere."""
        *ended, rest = _LINE_END.split(chunk.removeprefix(b"\n") if self._after_return else chunk)
        self._after_return = chunk.endswith(b"\r")
        for piece in ended:
            line, self._line = self._line + piece, bytearray()
            if line.startswith(b"data:"):
                self._data += line[5:] + b"\n"
            elif not line and self._data:
                data, self._data = bytes(self._data), bytearray()
                self._parse_event(data)
        self._line += rest
        if len(self._line) + len(self._data) > limits.REPLY_BYTES:
            raise ValueError(f"an event is longer than {limits.REPLY_BYTES // MIB} MiB")

    def add_whole(self, data: bytes) -> None:
        """Take in a reply that was not streamed. Google's may be a list of what would have been events."""
        body = json.loads(data)
        for event in body if isinstance(body, list) else [body]:
            if not isinstance(event, dict):
                raise ValueError("it is not a JSON object")
            self._read_event(event)
        self.is_whole = True

    @property
    def reported(self) -> TokenCounts:
        """The tokens and searches that the provider has reported so far, with 0 for what it has not said."""
        read = {"anthropic": _read_anthropic_usage, "google": _read_google_usage}.get(self._api, _read_openai_usage)
        return replace(read(LooseJson(self._usage)), web_searches=min(self._searches.count, _MOST_TOKENS))

    def _parse_event(self, data: bytes) -> None:
        if data.strip() == b"[DONE]":
            self.is_whole = self.is_over = True
            return
        try:
            event = json.loads(data)
        except ValueError:
            self.text_bytes += len(data)
            return
        if isinstance(event, dict):
            self._read_event(event)

    def _read_event(self, event: Json) -> None:
        loose = LooseJson(event)
        inner = LooseJson(loose["message"].fields or loose["response"].fields or event)
        usage = inner["usage"].fields or inner["usageMetadata"].fields
        # Each count is a running total. A new object, since the thread that closes the gateway may be reading.
        self._usage = self._usage | {name: value for name, value in usage.items() if value}
        self._searches.add(loose)
        self.text_bytes += sum(_count_text_bytes(event.get(name)) for name in _TEXT_FIELDS)
        if inner["error"].value or event.get("type") == "error":
            self.error = inner.fields
        choices = LooseJson(event.get("choices") or event.get("candidates")).objects
        choice = choices[0].fields if choices else {}
        is_blocked = loose["promptFeedback.blockReason"].value
        self.is_over |= event.get("type") in _LAST_EVENTS or self.error is not None
        self.is_whole |= bool(self.is_over or is_blocked or choice.get("finish_reason") or choice.get("finishReason"))


def _read_anthropic_usage(usage: LooseJson) -> TokenCounts:
    # A compaction is paid for, and is only among the iterations.
    parts = [usage, *(step for step in usage["iterations"].objects if step["type"].value == "compaction")]
    names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    fresh, output, read, written = (sum(_read_count(part, name) for part in parts) for name in names)
    for_an_hour = sum(_read_count(part, "cache_creation.ephemeral_1h_input_tokens") for part in parts)
    return TokenCounts(fresh + read + written, output, read, written, for_an_hour)


def _read_openai_usage(usage: LooseJson) -> TokenCounts:
    input_tokens = _read_count(usage, "prompt_tokens") or _read_count(usage, "input_tokens")
    output_tokens = _read_count(usage, "completion_tokens") or _read_count(usage, "output_tokens")
    if input_tokens:  # some servers have reasoning only in the total
        output_tokens = max(output_tokens, _read_count(usage, "total_tokens") - input_tokens)
    details = LooseJson(usage["prompt_tokens_details"].fields or usage["input_tokens_details"].fields)
    return TokenCounts(
        input_tokens, output_tokens, _read_count(details, "cached_tokens"), _read_count(details, "cache_write_tokens")
    )


def _read_google_usage(usage: LooseJson) -> TokenCounts:
    return TokenCounts(
        input=_read_count(usage, "promptTokenCount") + _read_count(usage, "toolUsePromptTokenCount"),
        output=_read_count(usage, "candidatesTokenCount") + _read_count(usage, "thoughtsTokenCount"),
        cache_read=_read_count(usage, "cachedContentTokenCount"),
    )


def _read_count(usage: LooseJson, path: str) -> int:
    value = usage[path].value
    return int(min(value, _MOST_TOKENS)) if isinstance(value, int | float) and value > 0 else 0


def _count_text_bytes(value: Any) -> int:
    if isinstance(value, dict):
        return sum(_count_text_bytes(item) for name, item in value.items() if name not in ("type", "role"))
    if isinstance(value, list):
        return sum(map(_count_text_bytes, value))
    return len(value.encode(errors="replace")) if isinstance(value, str) else 0
