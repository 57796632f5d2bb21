"""Measures what a run has added to the disk of Remit's home, so that one task cannot fill that for all."""

import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from remit.model.outcome import AttemptEnded, Reason
from remit.runfiles.disk_space import Use, room_in
from remit.sandbox.processes import tree
from remit.sandbox.processes.resource_monitor import pause_after, temporary_files

_CLOCK_TICK = 0.01
"""A file's times come from a coarser clock."""


class DiskGauge:
    """Ends the attempt if its own files are what fills the disk of Remit's home. Any other run goes on."""

    def __init__(self, home: Path, folders: Sequence[str]) -> None:
        self._home, self._folders = home, folders
        self._began = time.time() - _CLOCK_TICK
        self._with_room = Use()
        """What it took when the disk last had room."""
        self._had_room = True
        self._due_at = 0.0

    def check(self) -> None:
        """Raises AttemptEnded."""
        room, started = room_in(self._home), time.monotonic()
        has_just_filled, self._had_room = self._had_room and room.holds_starts, not room.holds_starts
        if started < self._due_at and not has_just_filled:
            return
        use = self._written()
        self._due_at = started + pause_after(started)
        if not room.holds_starts:
            self._with_room = use if not room_in(self._home).holds_starts else self._with_room
        elif room.is_filled_by(use, use - self._with_room):
            detail = f"Remit stopped it part way, as its own files ({use}) had filled the disk of {self._home}."
            raise AttemptEnded(Reason.DISK_FULL, detail)

    def _written(self) -> Use:
        pids = [process.pid for process in tree.descendants() if process.alive] if sys.platform == "linux" else []
        with suppress(OSError):
            device = os.stat(self._home).st_dev
            found = (each for each in temporary_files(self._folders, (), pids) if each.st_dev == device)
            written = {each.st_ino: Use.of(each).bytes for each in found if each.st_ctime >= self._began}
            return Use(sum(written.values()), len(written))
        return Use()
