"""Prepares Markdown for GitHub: disarms its mentions, images and commands, and marks it as Remit's own."""

import re

from remit.model.github.commonmark import is_small, list_leaves, parse_blocks, parse_if_simple

_MARK = re.compile(r"(?m)^<!-- remit:([\w.-]{1,100}) -->\r?$")
_AT = r"(?<![A-Za-z0-9])(?:@|&#0*64;|&#[xX]0*40;|&commat;)(?=[^\s\u200b])"
_ADDRESS = r"(?<![^\s(<])https?://[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+/[\w./@%-]*"
_CODE_SPAN = r"(?<!`)(?P<ticks>`{1,3})[^`\n]+(?P=ticks)(?!`)"
_MENTION = re.compile(f"(?P<at>{_AT})")
_MENTION_IN_TEXT = re.compile(f"{_ADDRESS}|(?P<at>{_AT})")
_MENTION_IN_MARKDOWN = re.compile(f"{_CODE_SPAN}|{_ADDRESS}|(?P<at>{_AT})")
_MENTION_PATTERNS = {"text": _MENTION_IN_TEXT, "html_block": _MENTION, "html_inline": _MENTION}
"""By each type of token that holds words and is not code."""
_IMAGE = re.compile(r"!(?=\[)|<(?=(?i:img|image|picture|source|video)\b)")
_COMMAND = re.compile(r"(?m)^[^\S\n]*+(?=/[A-Za-z][\w-]*+(?!\S))")


def mark_as_own(body: str, key: str) -> str:
    """End a body with a hidden line which says that Remit wrote it. `key` is an id, such as a delivery's."""
    return f"{body.rstrip()}\n\n<!-- remit:{key} -->".lstrip("\n")


def find_own_mark(body: str) -> str | None:
    """Return the key that a body was marked with, or None. A mark in a quotation does not count.

    Anyone can type a mark, so it is a reason to do less and never to trust the text.
    """
    return keys[-1] if (keys := _MARK.findall(body)) else None


def disarm_comment(markdown: str) -> str:
    """Make a run's Markdown safe to post: it notifies nobody, loads nothing, and has no line that commands a bot."""
    return disarm_commands(disarm_mentions(contain_markdown(markdown)))


def disarm_commands(markdown: str) -> str:
    """Put a zero-width space before a line such as `/approve`. Many bots read the raw text, so code is not spared."""
    return _COMMAND.sub("\\g<0>\u200b", markdown)


def contain_markdown(markdown: str) -> str:
    """Keep Markdown from hiding the text after it, and turn its images into links.

    GitHub fetches an image unasked, and its address could carry what the run has read.
    """
    if (last := parse_blocks(f"{markdown}\n\nEnd")[-1]).type == "fence":  # it was cut short, or never closed
        markdown += f"\n{last.markup}"
    elif last.type != "paragraph_close":  # as in an HTML comment that is left open
        return quote_as_code(markdown)
    return _IMAGE.sub("\\g<0>\u200b", markdown) if _may_have_image(markdown) else markdown


def quote_as_code(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}"


def disarm_mentions(markdown: str) -> str:
    """Put a zero-width space after each `@` that would notify someone. Code and addresses stay as they are."""
    lines = re.split(r"\r\n?|\n", markdown)
    blocks = parse_blocks(markdown) if _MENTION.search(markdown) and is_small(markdown) else []
    fences = (token.map for token in blocks if token.type == "fence" and token.map)
    fenced = {number for start, end in fences for number in range(start, end)}
    text = "\n".join(
        line if number in fenced else _MENTION_IN_MARKDOWN.sub(_disarm, line) for number, line in enumerate(lines)
    )
    # What looked like code may not be, as with an escaped backtick or inside HTML. Then nothing is spared.
    return _MENTION.sub(_disarm, text) if _may_have_mention(text) else text


def _may_have_image(markdown: str) -> bool:
    if not _IMAGE.search(markdown):
        return False
    # Text counts too, as GitHub follows brackets deeper than this parser does.
    return (tokens := parse_if_simple(markdown)) is None or any(
        token.type == "image" or (token.type in _MENTION_PATTERNS and _IMAGE.search(token.content))
        for token in list_leaves(tokens)
    )


def _may_have_mention(markdown: str) -> bool:
    if not _MENTION.search(markdown):
        return False
    return (tokens := parse_if_simple(markdown)) is None or any(
        found["at"]
        for token in list_leaves(tokens)
        if (pattern := _MENTION_PATTERNS.get(token.type))
        for found in pattern.finditer(token.content)
    )


def _disarm(found: re.Match[str]) -> str:
    return found[0] + "\u200b" if found["at"] else found[0]
