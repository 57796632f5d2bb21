"""Keeps a run's words from closing issues, as `Fixes #12` does once a pull request or a commit is merged."""

import html
import re

from remit.model.github.commonmark import parse_if_simple, render_html

_KEYWORD = r"(?<![a-z0-9])(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)"
_REFERENCE = r"(?:(?:[\w.-]{1,100}/[\w.-]{1,100})?#|GH-|https?://\S{1,300}/(?:issues|pull)/)\d+"
_CLOSING = re.compile(
    rf"(?i)(?P<keyword>{_KEYWORD}[*_:]*+\s*+:?\s*+)(?P<issue>[*_<(]*+(?:\[[^\]\n]{{0,300}}\]\(|\[)?{_REFERENCE})"
)
_REFERENCE_START = re.compile(r"(?i)(?:#|&num;|GH-|/(?:issues|pull)/)(?=[\dx&<\\])")


def disarm_closing(text: str, own_issue: int | None) -> str:
    """Turn `Fixes #12` into `Fixes issue #12`, which GitHub links and does not act on. `own_issue` is spared."""

    def disarm(found: re.Match[str]) -> str:
        if own_issue and found["issue"] == f"#{own_issue}":
            return found[0]
        return found["keyword"] + ("" if found["keyword"][-1].isspace() else " ") + "issue " + found["issue"]

    return _CLOSING.sub(disarm, text)


def disarm_closing_in_markdown(markdown: str, own_issue: int | None) -> str:
    """Do the same for Markdown. If a keyword still shows through its markup, every reference is broken instead."""
    text = disarm_closing(markdown, own_issue)
    if (tokens := parse_if_simple(text)) is not None:
        rendered = re.sub(r'<a href="([^"]*)"[^<>]*>', r" \1 ", render_html(tokens))
        shown = html.unescape(re.sub(r"<[^<>]*>", "", rendered))
        if disarm_closing(shown, own_issue) == shown:
            return text
    return _REFERENCE_START.sub("\\g<0>\u200b", text)
