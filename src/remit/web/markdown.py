"""Renders a model's Markdown as HTML that runs nothing, loads nothing, and is not much longer than its source."""

from functools import lru_cache

from markupsafe import Markup

from remit.model.text.markdown import is_nested_too_deep, parse_markdown, render_as_html
from remit.model.text.safe_text import make_printable


@lru_cache(maxsize=256)
def markdown(text: str) -> Markup:
    tokens = parse_markdown(text)
    if is_nested_too_deep(tokens):
        return Markup("<pre>{}</pre>").format(make_printable(text))
    for token in (item for block in tokens for item in (block, *(block.children or ()))):
        if token.type == "link_open":
            token.attrs.update(rel="noopener noreferrer nofollow", title=token.attrs["href"])
        elif token.type.startswith("heading_"):
            token.tag, token.attrs = "p", {"class": "heading"} if token.nesting > 0 else {}
        token.attrs.pop("style", None)
    return Markup(render_as_html(tokens))
