"""Each service's markup: how it escapes text, writes styles, code and links, is kept from mentions, and what fits."""

import re
from collections.abc import Iterable, Mapping
from html import escape
from typing import ClassVar
from urllib.parse import quote

from remit.channels.rendering.spans import Layout, Span, spell_out_link

ZERO_WIDTH_SPACE = "\u200b"

_BROADCAST = re.compile(r"(?<!\w)@(?=(?:all|channel|everyone|here|room)\b)|<(?=[@!]|users/)", re.IGNORECASE)
_ANY_MENTION = re.compile(r"(?<![^\W_])(?<!/)@(?![\s\u200b])")
# A backslash in an address would become part of it, so addresses are passed over.
_ADDRESS = r"(https?://[^\s<>\[\]`|\\]+)"


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def disarm_broadcasts(text: str) -> str:
    """Break up each mention such as @everyone, so that it notifies nobody."""
    return _BROADCAST.sub(rf"\g<0>{ZERO_WIDTH_SPACE}", text)


def _disarm_mentions(text: str) -> str:
    """Break up mentions of single people too, for the services that find those in plain text."""
    return _ANY_MENTION.sub(rf"@{ZERO_WIDTH_SPACE}", disarm_broadcasts(text))


def _fence(code: str) -> str:
    """Write a block for a service that ends it at any three backticks."""
    broken_up = re.sub(r"`(?=``)|(?<=`)`(?=`)", f"`{ZERO_WIDTH_SPACE}", code.removesuffix("\n"))
    return f"```\n{broken_up}\n```"


def _put_on_own_lines(block: str, before: str) -> str:
    return block if not before or before.endswith("\n") else f"\n{block}"


class PlainMarkup:
    """Text for a service that has no markup, and the base of those that have."""

    layout = Layout()
    marks: ClassVar[Mapping[str, tuple[str, str]]] = {}
    """What stands before and after a text of each style."""

    def title_fits(self, title: str) -> bool:
        return utf16_length(title) <= 250

    def fits(self, title: str, body: str) -> bool:
        """Tell whether the service takes what `add_title` has made as one message."""
        return True

    def add_title(self, title: str, body: str) -> tuple[str, str]:
        """Return the title and body to send, given a plain title and a rendered body."""
        return title, body

    def render(self, spans: Iterable[Span]) -> str:
        rendered: list[str] = []
        starts_line = True
        for span in spans:
            if span.kind == "block":
                if rendered and "\n" in rendered[-1]:
                    rendered[-1] = rendered[-1].rstrip(" ")  # a block is never indented
                rendered.append(_put_on_own_lines(self.block(span.text), rendered[-1] if rendered else ""))
            elif span.kind == "layout":
                rendered.append(span.text)
            else:
                piece = self.code(span.text) if span.kind == "code" else self._styled(span)
                rendered.append(self._escape_line_start(piece) if starts_line else piece)
            starts_line = span.kind == "layout" and span.text.rstrip(" ")[-1:] not in ("", "#", "|")
        return "".join(rendered)

    def text(self, text: str) -> str:
        return text

    def code(self, code: str) -> str:
        return self.text(code)

    def block(self, code: str) -> str:
        return self.text(code)

    def link(self, span: Span) -> str:
        return self.text(spell_out_link(span))

    def _escape_line_start(self, line: str) -> str:
        return line

    def _styled(self, span: Span) -> str:
        if not (span.styles and (words := span.text.strip())):
            return self.link(span) if span.href else self.text(span.text)
        # A mark beside a blank is no mark.
        before, _, after = span.text.partition(words)
        inner = self.link(Span(words, href=span.href)) if span.href else self.text(words)
        for start, end in (self.marks[style] for style in span.styles if style in self.marks):
            inner = start + inner + end
        return before + inner + after


class CommonMarkup(PlainMarkup):
    """Markdown as CommonMark has it, with the title apart."""

    layout = Layout(bullet="- ", heading_levels=6)
    marks: ClassVar = {"strong": ("**", "**"), "em": ("*", "*"), "s": ("~~", "~~")}
    _MARKUP = re.compile(
        rf"{_ADDRESS}|[\\*~`|<\[\]]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w{{1,32}};)|(?<!\w):(?=[\w+-]{{1,64}}:)"
    )
    _LINE_START = re.compile(r"^[ \t]*(?:\d{1,9}(?=[.)](?:\s|$))|(?=>|(?:[-+]|-?#{1,6})(?:\s|$)|[-=]+\s*$))")

    def text(self, text: str) -> str:
        escaped = self._MARKUP.sub(lambda match: match[1] or "\\" + match[0], self._disarm(text))
        first, *others = escaped.split("\n")
        return "\n".join([first, *map(self._escape_line_start, others)])

    def _escape_line_start(self, line: str) -> str:
        return self._LINE_START.sub(r"\g<0>\\", line)

    def code(self, code: str) -> str:
        ticks, pad = self._make_longer_fence(code, 1), " " if "`" in code else ""
        return f"{ticks}{pad}{self._disarm_code(code)}{pad}{ticks}"

    def block(self, code: str) -> str:
        ticks, lines = self._make_longer_fence(code, 3), self._disarm_code(code.removesuffix("\n"))
        return f"{ticks}\n{lines}\n{ticks}"

    def link(self, span: Span) -> str:
        return f"[{self.text(span.text)}]({quote(span.href or '', safe=':/?#@!$&*+,;=%')})"

    def render(self, spans: Iterable[Span]) -> str:
        # After an exclamation mark a link would be an image, which is loaded unasked.
        return super().render(_part_marks_from_links(list(spans)))

    def _disarm(self, text: str) -> str:
        return _disarm_mentions(text)

    def _disarm_code(self, code: str) -> str:
        return disarm_broadcasts(code)

    @staticmethod
    def _make_longer_fence(code: str, shortest: int) -> str:
        return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", code))])


def _part_marks_from_links(spans: list[Span]) -> Iterable[Span]:
    for before, span in zip([Span(""), *spans], spans, strict=False):
        yield from [Span(" "), span] if span.href and before.text.endswith("!") else [span]


class MattermostMarkup(CommonMarkup):
    """Mattermost, and the other chats whose messages are Markdown with no title."""

    layout = Layout(bullet="- ", heading_levels=6, has_tables=True)
    # Its incoming webhooks turn Slack's <address|label> into a link, even in code.
    _SLACK_LINK = re.compile(r"(<[^\n<|>]{1,2000}\|[^\n>]{1,2000})>")

    def add_title(self, title: str, body: str) -> tuple[str, str]:
        return "", f"**{self.text(title)}**\n\n{body}" if title else body

    def text(self, text: str) -> str:
        return super().text(text).replace("\\<", "&lt;")

    def _disarm_code(self, code: str) -> str:
        return self._SLACK_LINK.sub(r"\1›", super()._disarm_code(code))  # noqa: RUF001


class DiscordMarkup(CommonMarkup):
    """Discord, where a field of the request stops mentions, and escaping does not."""

    layout = Layout(bullet="- ", heading_levels=3)
    _MARKUP = re.compile(rf"{_ADDRESS}|[\\*_~`|<\[\]]|(?<!\w):(?=[\w+-]{{1,64}}:)")

    def __init__(self, max_length: int = 2000) -> None:
        self._max_length = max_length

    def fits(self, title: str, body: str) -> bool:
        return utf16_length(body) <= self._max_length

    def add_title(self, title: str, body: str) -> tuple[str, str]:
        return "", f"{self.text(title)}\n{body}" if title else body

    def block(self, code: str) -> str:
        return _fence(code)

    def code(self, code: str) -> str:
        return self.text(code) if "``" in code else super().code(code)

    def _disarm(self, text: str) -> str:
        return text

    def _disarm_code(self, code: str) -> str:
        return code


class LiteralSlackMarkup(PlainMarkup):
    """Text for Slack with mrkdwn turned off. Escaping angle brackets stops every mention and labelled link."""

    def title_fits(self, title: str) -> bool:
        return utf16_length(escape(title, quote=False)) <= 150

    def fits(self, title: str, body: str) -> bool:
        return utf16_length(body) <= 3000

    def text(self, text: str) -> str:
        return escape(text, quote=False)


class SlackMarkup(LiteralSlackMarkup):
    """Slack's mrkdwn. It has no escape, so a mark that is meant as text is parted from its word."""

    marks: ClassVar = {"strong": ("*", "*"), "em": ("_", "_"), "s": ("~", "~")}
    _MARK = re.compile(rf"{_ADDRESS}|(?<![^\W_])[*_~](?=\S)|`")

    def text(self, text: str) -> str:
        # In a block of mrkdwn, Slack finds @names by itself.
        safe = _disarm_mentions(super().text(text))
        return self._MARK.sub(lambda match: match[1] or f"{ZERO_WIDTH_SPACE}{match[0]}{ZERO_WIDTH_SPACE}", safe)

    def code(self, code: str) -> str:
        return self.text(code) if "`" in code else f"`{disarm_broadcasts(super().text(code))}`"

    def block(self, code: str) -> str:
        return _fence(disarm_broadcasts(super().text(code)))

    def link(self, span: Span) -> str:
        return f"<{escape(span.href or '', quote=False)}|{_disarm_mentions(super().text(span.text))}>"


class TelegramMarkup(PlainMarkup):
    """Telegram's `parse_mode` HTML, which has no headings, lists or tables."""

    layout = Layout(quote="&gt; ")
    marks: ClassVar = {"strong": ("<b>", "</b>"), "em": ("<i>", "</i>"), "s": ("<s>", "</s>")}

    def fits(self, title: str, body: str) -> bool:
        return utf16_length(body) <= 4096

    def add_title(self, title: str, body: str) -> tuple[str, str]:
        return "", f"{self.render([Span(title, styles=('strong',))])}\n{body}" if title else body

    def text(self, text: str) -> str:
        return escape(_disarm_mentions(text), quote=False)

    def code(self, code: str) -> str:
        return f"<code>{escape(code, quote=False)}</code>"

    def block(self, code: str) -> str:
        return f"<pre>{escape(code, quote=False)}</pre>"

    def link(self, span: Span) -> str:
        return f'<a href="{escape(span.href or "")}">{self.text(span.text)}</a>'

    def _styled(self, span: Span) -> str:
        if span.styles or span.href:
            return super()._styled(span)
        # Telegram finds @names by itself, except in code, from which they can still be copied as they are.
        return re.sub(r"(?<![\w/])@\w+", r"<code>\g<0></code>", escape(span.text, quote=False))


class HtmlMarkup(TelegramMarkup):
    """HTML for any other service that takes it, such as Matrix, with the title apart."""

    def add_title(self, title: str, body: str) -> tuple[str, str]:
        return title, body

    def render(self, spans: Iterable[Span]) -> str:
        with_breaks = (
            Span(span.text.replace("\n", "<br>\n"), "layout") if span.kind == "layout" else span for span in spans
        )
        return disarm_broadcasts(super().render(with_breaks))

    def text(self, text: str) -> str:
        return escape(text, quote=False).replace("\n", "<br>\n")

    def _styled(self, span: Span) -> str:
        return PlainMarkup._styled(self, span)
