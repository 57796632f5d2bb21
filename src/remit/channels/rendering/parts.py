"""Renders a message as the titles and bodies to send, each with its markup whole."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from remit.channels.port import Message
from remit.channels.rendering.services import PlainMarkup
from remit.channels.rendering.spans import Span, read_markdown
from remit.channels.split import CUT_SHORT, split_message
from remit.model.delivery import BodyFormat
from remit.model.text.storable import make_storable


def render_parts(
    message: Message,
    markup: PlainMarkup,
    fits: Callable[[str, str], bool] | None = None,
    title_fits: Callable[[str], bool] | None = None,
) -> list[tuple[str, str]]:
    """Return each part's title and body. The title is plain text, and empty if the markup has put it in the body.

    `fits` and `title_fits` take the place of the markup's own limits.
    """
    footer = [Span("\n\n", "layout"), Span(message.footer)] if message.footer else []
    spans = [replace(span, text=make_storable(span.text)) for span in (*_read_body(message, markup), *footer)]
    starts = [0, *accumulate(len(span.text) for span in spans)]
    parts = split_message(
        message.title,
        "".join(span.text for span in spans),
        title_fits or markup.title_fits,
        lambda title, body: (fits or markup.fits)(*markup.add_title(title, body)),
        lambda start, end: markup.render(_slice(spans, starts, start, end)),
        lambda text: markup.render([Span(text), *(footer if text == CUT_SHORT else ())]),
    )
    return [markup.add_title(title, body) for title, body in parts]


def _read_body(message: Message, markup: PlainMarkup) -> list[Span]:
    if message.format is BodyFormat.MARKDOWN:
        return read_markdown(message.body, markup.layout) or [Span(message.body)]
    is_block = message.format is BodyFormat.OUTPUT and bool(message.body.strip())
    return [Span(message.body, "block" if is_block else "text")]


def _slice(spans: Sequence[Span], starts: Sequence[int], start: int, end: int) -> Iterator[Span]:
    """Yield the spans between two offsets in their joined text, with those at each end cut to fit."""
    for index in range(bisect_right(starts, start) - 1, len(spans)):
        if (offset := starts[index]) >= end:
            return
        yield replace(spans[index], text=spans[index].text[max(0, start - offset) : end - offset])
