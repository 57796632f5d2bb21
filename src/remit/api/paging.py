"""Lists, a page at a time."""

from collections.abc import Callable, Iterable
from typing import Annotated, TypeVar

from fastapi import Depends, Query

from remit.control.documents import Document
from remit.control.queries.paging import Listing, Window, cursor_at
from remit.model.limits import PAGE_ITEMS

T = TypeVar("T")


async def _window(
    cursor: Annotated[str | None, Query(description="The `next_cursor` of the page before.")] = None,
    limit: Annotated[int, Query(ge=1, le=PAGE_ITEMS, description="The most items to give.")] = Window.limit,
) -> Window:
    return Window(cursor, limit)


Paging = Annotated[Window, Depends(_window)]


def page(listing: Listing[T], document: Callable[[T], Document]) -> Document:
    return {"items": list(map(document, listing.items)), "next_cursor": listing.cursor}


def sliced(items: Iterable[T], window: Window, key: Callable[[T], str], *, descending: bool = False) -> Listing[T]:
    """A page of a short list that a use case gives whole, in the order of a key that no two items share."""
    rest = sorted(items, key=key, reverse=descending)
    if (last := window.key) is not None:
        rest = [each for each in rest if (key(each) < last if descending else key(each) > last)]
    return Listing(rest[: window.limit], cursor_at(key(rest[window.limit - 1])) if rest[window.limit :] else None)
