"""Parses a model's Markdown into tokens that run nothing, load nothing, and are not many more than its characters."""

from markdown_it import MarkdownIt
from markdown_it.token import Token

from remit.model.text.safe_text import make_printable

_TABLE_CELLS_ALLOWED = 2_000


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Allow only web and mail links. Any other stays plain text."""
        return url.lower().startswith(("https://", "http://", "mailto:"))


def _make_parser(*disabled_rules: str) -> MarkdownIt:
    # References are off, since they could repeat one long address thousands of times.
    return _Parser("js-default", {"breaks": True, "maxNesting": 20}).disable(["image", "reference", *disabled_rules])


_WITH_TABLES, _WITHOUT_TABLES = _make_parser(), _make_parser("table")


def parse_markdown(text: str) -> list[Token]:
    # A table's short rows are filled with empty cells, so a few lines can make millions.
    lines = make_printable(text).split("\n")
    cells = len(lines) * max(line.count("|") for line in lines)
    parser = _WITH_TABLES if cells <= max(_TABLE_CELLS_ALLOWED, len(text) // 4) else _WITHOUT_TABLES
    return parser.parse("\n".join(lines))


def is_nested_too_deep(tokens: list[Token]) -> bool:
    """Whether the parser reached its limit of nesting, beyond which it drops text."""
    return any(token.level >= _WITH_TABLES.options["maxNesting"] - 1 for token in tokens)


def render_as_html(tokens: list[Token]) -> str:
    return str(_WITH_TABLES.renderer.render(tokens, _WITH_TABLES.options, {}))
