"""Renders a model's Markdown as HTML that runs nothing, loads nothing, and is not much longer than its source."""

from functools import lru_cache

from markdown_it import MarkdownIt
from markupsafe import Markup

from remit.model.text.safe_text import make_printable

_TABLE_CELLS_ALLOWED = 2_000


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Allow only web and mail links. Any other stays plain text."""
        return url.lower().startswith(("https://", "http://", "mailto:"))


def _make_parser(*disabled_rules: str) -> MarkdownIt:
    # References are off, since they could repeat one long address thousands of times.
    return _Markdown("js-default", {"breaks": True, "maxNesting": 12}).disable(["image", "reference", *disabled_rules])


_WITH_TABLES, _WITHOUT_TABLES = _make_parser(), _make_parser("table")


@lru_cache(maxsize=64)
def markdown(text: str) -> Markup:
    # A table's short rows are filled with empty cells, so a few lines can make millions.
    lines = make_printable(text).split("\n")
    cells = len(lines) * max(line.count("|") for line in lines)
    parser = _WITH_TABLES if cells <= max(_TABLE_CELLS_ALLOWED, len(text) // 4) else _WITHOUT_TABLES
    tokens = parser.parse("\n".join(lines))
    for token in (item for block in tokens for item in (block, *(block.children or ()))):
        if token.type == "link_open":
            token.attrs.update(rel="noopener noreferrer nofollow", title=token.attrs["href"])
        elif token.type.startswith("heading_"):
            token.tag, token.attrs = "p", {"class": "heading"} if token.nesting > 0 else {}
        token.attrs.pop("style", None)
    return Markup(parser.renderer.render(tokens, parser.options, {}))
