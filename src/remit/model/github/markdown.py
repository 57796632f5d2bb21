"""Prepares Markdown for GitHub: disarms its mentions, images and commands, and marks it as Remit's own."""

import re

_MARK = re.compile(r"(?m)^<!-- remit:([\w.-]{1,100}) -->\r?$")
_AT = r"(?<![A-Za-z0-9])(?:@|&#0*64;|&#[xX]0*40;|&commat;)(?=[^\s\u200b])"
_ADDRESS = r"(?<![^\s(<])https?://[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+/[\w./@%-]*"
_CODE_SPAN = r"(?<!`)(?P<ticks>`{1,3})[^`\n]+(?P=ticks)(?!`)"
_MENTION = re.compile(f"(?P<at>{_AT})")
_MENTION_IN_TEXT = re.compile(f"{_ADDRESS}|(?P<at>{_AT})")
_MENTION_IN_MARKDOWN = re.compile(f"{_CODE_SPAN}|{_ADDRESS}|(?P<at>{_AT})")
_IMAGE_TAG = r"<(?=(?i:img|image|picture|source|video)\b)"
_IMAGE = re.compile(rf"!(?=\[)|{_IMAGE_TAG}")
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
    """Make a run's Markdown safe to post: it notifies nobody, loads nothing, and has no line that commands a bot.

    Many bots look for a line such as `/approve` in the raw text, so code is not spared from that.
    """
    return _COMMAND.sub("\\g<0>\u200b", disarm_mentions(contain_markdown(markdown)))


def contain_markdown(markdown: str) -> str:
    """Keep Markdown from hiding the text after it, and turn its images into links.

    GitHub fetches an image unasked, and its address could carry what the run has read.
    """
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark").enable("table")
    if (last := parser.parse(f"{markdown}\n\nEnd")[-1]).type == "fence":  # it was cut short, or never closed
        markdown += f"\n{last.markup}"
    elif last.type != "paragraph_close":  # as in an HTML comment that is left open
        return quote_as_code(markdown)
    return _IMAGE.sub("\\g<0>\u200b", markdown) if re.search(_IMAGE_TAG, parser.render(markdown)) else markdown


def quote_as_code(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}"


def disarm_mentions(markdown: str) -> str:
    """Put a zero-width space after each `@` that would notify someone. Code and addresses stay as they are."""
    from markdown_it import MarkdownIt

    parser, lines = MarkdownIt("commonmark").enable("table"), re.split(r"\r\n?|\n", markdown)
    fences = (token.map for token in parser.parse(markdown) if token.type == "fence" and token.map)
    fenced = {number for start, end in fences for number in range(start, end)}
    text = "\n".join(
        line if number in fenced else _MENTION_IN_MARKDOWN.sub(_disarm, line) for number, line in enumerate(lines)
    )
    # What looked like code may not be, as with an escaped backtick or inside HTML. Then nothing is spared.
    for token in (each for block in parser.parse(text) for each in block.children or [block]):
        pattern = {"text": _MENTION_IN_TEXT, "html_block": _MENTION, "html_inline": _MENTION}.get(token.type)
        if pattern and any(found["at"] for found in pattern.finditer(token.content)):
            return _MENTION.sub(_disarm, text)
    return text


def _disarm(found: re.Match[str]) -> str:
    return found[0] + "\u200b" if found["at"] else found[0]
