"""Reads what a person has said in a comment or a review: all of its words, and the command words among them."""

import re

from remit.model.fast_dataclass import frozen
from remit.model.limits import PROMPT_INPUT_CHARS
from remit.model.loose_json import LooseJson

_FIRST_WORD = re.compile(r"[\s\ufeff]*(\S{1,200})")


@frozen
class Comment:
    """The words of someone on GitHub who may start a task, but is not known to be its owner."""

    author: str
    text: str


def list_bodies(payload: LooseJson) -> list[str]:
    """Return the text of a payload's comment, or those of its review and of the review's comments on lines."""
    parts = [payload["comment"], payload["review"], *payload["review.comments"].items]
    return [text for part in parts if (text := part["body"].text).strip()]


def list_first_words(payload: LooseJson) -> tuple[str, ...]:
    """Return the word that each of the payload's texts begins with, in lower case and less any punctuation after it."""
    return tuple(
        found[1].rstrip(",.:;!?").lower() for body in list_bodies(payload) if (found := _FIRST_WORD.match(body))
    )


def read_comment(payload: LooseJson) -> Comment | None:
    """Return a payload's comment or review as one text, or None if it has no words."""
    parts = [payload["comment"], payload["review"], *payload["review.comments"].items]
    texts = [_describe_place(part) + text for part in parts if (text := _clean(part["body"].text))]
    author = re.sub(r"[^\w\[\]-]", "?", payload["sender.login"].text[:50]) or "someone"
    return Comment(author, "\n\n".join(texts)[:PROMPT_INPUT_CHARS]) if texts else None


def _describe_place(comment: LooseJson) -> str:
    line = comment["line"].of_type(int) or comment["original_line"].of_type(int)
    return f"On {path}{f', line {line}' if line else ''}:\n" if (path := comment["path"].text) else ""


def _clean(text: str) -> str:
    return text.replace("\r\n", "\n").lstrip("\ufeff").strip()
