"""Cuts a message into parts that a service will take whole."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator

from remit.model.text.storable import make_storable

MAX_PARTS = 100
CUT_SHORT = "The rest is too long to send here. See it with `remit show`."
_WIDEST_COUNT = f" ({MAX_PARTS}/{MAX_PARTS})"


def split_message(
    title: str,
    body: str,
    title_fits: Callable[[str], bool],
    fits: Callable[[str, str], bool],
    render: Callable[[int, int], str] | None = None,
    render_plain: Callable[[str], str] = str,
) -> list[tuple[str, str]]:
    """Cut a message into titles and bodies that fit, numbered in their titles if there are several.

    The same message always gives the same parts, since a retry skips those that have arrived. `render` gives the
    markup for the body between two offsets, and `render_plain` for a text that stands in for it.
    """
    title, body = " ".join(make_storable(title).split()), make_storable(body)
    render = render or (lambda start, end: body[start:end])
    if not body.strip():
        return [("", render_plain(title or "(empty)"))]  # services refuse an empty body
    if not title_fits(title + _WIDEST_COUNT):
        title = title[: _fitting_length(title, lambda start: title_fits(f"{start}…{_WIDEST_COUNT}"))] + "…"
    if fits(title, whole := render(0, len(body))):
        return [(title, whole)]
    bodies, start = [], 0
    # The pieces come one at a time, so each is measured from where the last one ended.
    for piece in split_text(body, lambda piece: fits(title + _WIDEST_COUNT, render(start, start + len(piece)))):  # noqa: B023
        bodies += [render(start, start + len(piece))] if piece.strip() else []
        start += len(piece)
        if len(bodies) > MAX_PARTS:
            bodies[MAX_PARTS - 1 :] = [render_plain(CUT_SHORT)]
            break
    return [(f"{title} ({number}/{len(bodies)})".lstrip(), part) for number, part in enumerate(bodies, 1)]


def split_text(text: str, fits: Callable[[str], bool]) -> Iterator[str]:
    """Yield pieces that fit and that join to the text.

    A piece ends at a line's end if that leaves it at least half full, or else at a word's end if it has one.
    """
    while text:
        end = max(_fitting_length(text, fits), 1)
        if end < len(text):
            line_end = text.rfind("\n", end // 2, end) + 1
            words = re.match(r"\s*+\S.*\s", text[:end], re.DOTALL)
            end = line_end or (words.end() if words else end)
        yield text[:end]
        text = text[end:]


def _fitting_length(text: str, fits: Callable[[str], bool]) -> int:
    """Return the length of the longest prefix of the text that fits."""
    bound = 256
    while bound < len(text) and fits(text[:bound]):
        bound *= 2
    return bisect_left(range(1, min(bound, len(text)) + 1), True, key=lambda length: not fits(text[:length]))
