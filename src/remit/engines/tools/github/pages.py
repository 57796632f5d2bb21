"""Cuts a long text into pages for a model, and takes no more of it than the pages that are asked for need."""

from collections.abc import Iterable

from remit.model.limits import KIB

PAGE_BYTES = 16 * KIB
"""Small enough that no coding agent shortens the result."""


class TextPages:
    """The pages of a text that arrives in parts. A page ends with a line, unless one line fills it."""

    def __init__(self, parts: Iterable[str]) -> None:
        self._parts = iter(parts)
        self._pages: list[str] = []
        self._rest = b""

    def get_page(self, number: int) -> tuple[str | None, bool]:
        """Return a page, counted from 1, or None if there are fewer. Also return whether another follows it."""
        while len(self._pages) < number:
            while len(self._rest) <= PAGE_BYTES and (part := next(self._parts, None)) is not None:
                self._rest += f"{part}\n".encode()
            if not self._rest:
                return None, False
            head = self._rest[:PAGE_BYTES]
            self._pages.append(page := (head[: head.rfind(b"\n") + 1] or head).decode(errors="ignore"))
            self._rest = self._rest[len(page.encode()) :]
        return self._pages[number - 1], bool(self._pages[number:] or self._rest)
