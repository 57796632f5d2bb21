"""Paging for the API's lists: the `cursor` and `limit` parameters, and the document that holds one page."""

from collections.abc import Callable, Iterable
from typing import Annotated, Generic, TypedDict, TypeVar

from fastapi import Depends, Query

from remit.control.queries.paging import CursorPage, PageWindow, encode_cursor
from remit.model.limits import PAGE_ITEMS

T = TypeVar("T")
D = TypeVar("D")


async def _read_window(
    cursor: Annotated[str | None, Query(description="The `next_cursor` of the page before.")] = None,
    limit: Annotated[int, Query(ge=1, le=PAGE_ITEMS, description="The most items to give.")] = PageWindow.limit,
) -> PageWindow:
    return PageWindow(cursor, limit)


Paging = Annotated[PageWindow, Depends(_read_window)]
"""A route's parameter for the page that the request asks for."""


class PageDocument(TypedDict, Generic[D]):
    items: list[D]
    next_cursor: Annotated[str | None, "Null on the last page."]


def page_document(listing: CursorPage[T], build_item: Callable[[T], D]) -> PageDocument[D]:
    return {"items": list(map(build_item, listing.items)), "next_cursor": listing.cursor}


def slice_page(
    items: Iterable[T], window: PageWindow, key: Callable[[T], str], *, descending: bool = False
) -> CursorPage[T]:
    """Cut one page out of a short list that a use case gives whole. `key` orders the items, and must be unique."""
    rest = sorted(items, key=key, reverse=descending)
    if (last := window.key) is not None:
        rest = [item for item in rest if (key(item) < last if descending else key(item) > last)]
    return CursorPage(
        rest[: window.limit], encode_cursor(key(rest[window.limit - 1])) if rest[window.limit :] else None
    )
