"""Tracks which files a run has created and which were there before it, however the run moves them about."""

import os
from collections.abc import Iterable

from remit.sandbox.policy.paths import is_within


class FileOrigins:
    """Tells an agent's removal of its own files, which is always allowed, from the deletion of someone's data."""

    def __init__(self, created: Iterable[str]) -> None:
        self._created = set(created)
        self._moved_from: dict[str, str] = {}
        """For each older file that the run has moved, its original path."""
        self._paths_of_old_files: set[str] = set()
        """Whatever is put at one of these paths replaces a file from before the run, and so is not the run's own."""
        self._last_move: tuple[int, str, str] | None = None
        """The thread, source and target of the latest move."""

    def record_creation(self, path: str) -> None:
        if path not in self._paths_of_old_files:
            self._created.add(path)

    def record_move(
        self, source: str, target: str, suffixes: Iterable[str], thread: int, *, is_from_private_folder: bool
    ) -> None:
        """Follow the move of a tree. `suffixes` name each of its paths, as `paths.walk_suffixes` gives them."""
        self._last_move = (thread, source, target)
        for old, new in ((source + suffix, target + suffix) for suffix in suffixes):
            if os.path.lexists(new) and new not in self._created:
                self._paths_of_old_files.add(new)
            elif is_from_private_folder or old in self._created:
                self.record_creation(new)
            else:
                self._created.discard(new)
                self._moved_from[new] = self._moved_from.get(old, old)
                self._paths_of_old_files.update((old, new))

    def is_safe_to_remove(self, path: str, thread: int) -> bool:
        """Whether the path can be removed without losing a file that was there before the run."""
        if path in self._created or (os.path.isdir(path) and not os.path.islink(path)):
            return True
        # Editors set a file aside, write its successor, and then remove what they set aside.
        if (original := self._moved_from.get(path, path)) != path and os.path.lexists(original):
            return True
        if not self._last_move or self._last_move[0] != thread:
            return False
        # Between two mounts, `mv` finds that it cannot rename. It removes the target, copies, and removes the source.
        _, source, target = self._last_move
        if is_within(path, target):
            return os.path.lexists(source + path.removeprefix(target))
        return is_within(path, source) and os.path.lexists(target + path.removeprefix(source))
