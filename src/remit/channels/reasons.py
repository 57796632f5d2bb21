"""Finds a service's own reason for refusing a message, and takes the channel's credentials out of it."""

import json
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, unquote

from remit.channels.addresses import host_of
from remit.model.text.safe_text import make_printable

ANSWER_BYTES = 8192
"""How much of a refusal is read."""
_REASON_CHARS = 300
_REASON_KEYS = ("description", "errorDescription", "error_description", "message", "error", "errors", "detail", "msg")
_SHORTEST_WITHIN_WORDS = 8


def read_reason(answer: bytes) -> str:
    """Return the reason in the body of a refusal: a field of its JSON, a page's title, or its text. Never show it."""
    text = answer[:ANSWER_BYTES].decode(errors="replace").strip()
    try:
        return _find_in_json(parsed := json.loads(text)) or (json.dumps(parsed, ensure_ascii=False) if parsed else "")
    except (ValueError, RecursionError):
        if re.match(r"<(!doctype|html|head)", text, re.IGNORECASE):
            return title[1] if (title := re.search(r"<title>([^<]*)<", text, re.IGNORECASE)) else ""
        return "" if "\0" in text else text


def _find_in_json(value: Any) -> str:
    if isinstance(value, dict):
        return next(filter(None, (_find_in_json(value.get(key)) for key in _REASON_KEYS)), "")
    if isinstance(value, list):
        return "; ".join(filter(None, map(_find_in_json, value)))
    return value if isinstance(value, str) else ""


def make_reason_safe(reason: str, address: str, secrets: Iterable[str]) -> str:
    """Return a reason as one short line, with no secret in it and no piece of the address but its host."""
    rest = re.sub(r"(?<=[?&])[\w+:-]+=", "", address.partition("://")[2])
    pieces = {form for piece in re.split(r"[/?&@:#,]", rest) for form in (piece, unquote(piece))}
    pieces |= {part for secret in secrets for part in (secret.strip(), quote(secret.strip(), safe=""))}
    text = make_printable(reason)
    for piece in sorted(pieces - {"", host_of(address)}, key=len, reverse=True):
        # A short piece, such as "hook", may be part of an ordinary word. Telegram writes "bot" just before a token.
        pattern = re.escape(piece) if len(piece) >= _SHORTEST_WITHIN_WORDS else rf"(?<!\w){re.escape(piece)}(?!\w)"
        text = re.sub(pattern, "***", text, flags=re.IGNORECASE)
    text = " ".join(text.split())
    return text if len(text) <= _REASON_CHARS else text[:_REASON_CHARS] + "…"
