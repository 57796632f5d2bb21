"""Which files a run has made, and which were there before it, wherever it has moved them."""

import os
from collections.abc import Iterable

from remit.sandbox.policy.paths import within


class Origins:
    def __init__(self, made: Iterable[str]) -> None:
        self._made = set(made)
        self._moved_from: dict[str, str] = {}
        self._stand_for_old: set[str] = set()
        """Whatever is put at one of these takes the place of a file that was there before."""
        self._last_move: tuple[int, str, str] | None = None

    def make(self, path: str) -> None:
        if path not in self._stand_for_old:
            self._made.add(path)

    def move(self, source: str, target: str, within_it: Iterable[str], thread: int, *, is_own: bool) -> None:
        self._last_move = (thread, source, target)
        for old, new in ((source + below, target + below) for below in within_it):
            if os.path.lexists(new) and new not in self._made:
                self._stand_for_old.add(new)
            elif is_own or old in self._made:
                self.make(new)
            else:
                self._made.discard(new)
                self._moved_from[new] = self._moved_from.get(old, old)
                self._stand_for_old.update((old, new))

    def loses_nothing(self, path: str, thread: int) -> bool:
        """Whether the path can be removed with no file lost that was there before the run."""
        if path in self._made or (os.path.isdir(path) and not os.path.islink(path)):
            return True
        # Editors set a file aside, write its successor, and then remove what they set aside.
        if (original := self._moved_from.get(path, path)) != path and os.path.lexists(original):
            return True
        if not self._last_move or self._last_move[0] != thread:
            return False
        # Between two mounts, `mv` finds that it cannot rename. It removes the target, copies, and removes the source.
        _, source, target = self._last_move
        if within(path, target):
            return os.path.lexists(source + path.removeprefix(target))
        return within(path, source) and os.path.lexists(target + path.removeprefix(source))
