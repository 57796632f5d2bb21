"""Ends an attempt that passes its limits on memory, processes, temporary files or notes, or that fills Remit's disk."""

import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from remit.file_times import CLOCK_TICK
from remit.model.outcome import AttemptEnded, Reason
from remit.runfiles.disk_space import DiskUsage, measure_disk
from remit.runner.attempt_files import AttemptFiles, check_notes
from remit.runner.job import Job
from remit.runner.sandbox_setup import SandboxSetup
from remit.sandbox.processes import tree
from remit.sandbox.processes.resource_monitor import ResourceMonitor, sampling_pause, stat_temporary_files


class LimitChecker:
    """Checks all of one attempt's limits. Each check raises AttemptEnded if one has been passed."""

    def __init__(self, job: Job, files: AttemptFiles, sandbox_setup: SandboxSetup | None) -> None:
        limits, scratch = job.request.definition.limits, files.scratch.root
        self.processes = limits.processes
        """The most processes and threads that a program may have."""
        self._is_agent = job.request.definition.is_agent
        self._notes = files.notes
        if sandbox_setup:
            task_temp, temp_folders = sandbox_setup.task_temp, sandbox_setup.path_rules.view.mounted.values()
            shared_memory = sandbox_setup.access_recorder.shared_memory
            self._resources = ResourceMonitor(limits, [scratch, *temp_folders], [task_temp.cache], shared_memory)
            self._disk = DiskMonitor(job.home.root, [scratch, files.notes, task_temp.root])
        else:
            self._resources = ResourceMonitor(limits, [scratch])
            self._disk = DiskMonitor(job.home.root, [scratch, files.notes])

    def check_while_running(self) -> None:
        """Check the limits if a check is due, so that this is cheap to call often."""
        if self._resources.check():
            self._disk.check()
            check_notes(self._notes)

    def check_after_program(self) -> None:
        """Check the files that a program has left."""
        if self._is_agent:  # it goes on, and so would keep the disk full
            self._disk.check()
        self._resources.check_files()
        check_notes(self._notes)


class DiskMonitor:
    """Ends the attempt if its own files are what fills the disk of Remit's home. Any other run goes on."""

    def __init__(self, home: Path, folders: Sequence[str]) -> None:
        self._home, self._folders = home, folders
        self._began = time.time() - CLOCK_TICK
        self._earlier_use = DiskUsage()
        """What the run's files took up when the disk last had room."""
        self._had_room = True
        self._due_at = 0.0

    def check(self) -> None:
        """Raise AttemptEnded if the run has filled the disk. Its files are measured only now and then."""
        space, started = measure_disk(self._home), time.monotonic()
        has_just_filled, self._had_room = self._had_room and space.is_full, not space.is_full
        if started < self._due_at and not has_just_filled:
            return
        use = self._measure_use()
        self._due_at = started + sampling_pause(started)
        if not space.is_full:
            self._earlier_use = use if not measure_disk(self._home).is_full else self._earlier_use
        elif space.is_filled_by(use, use - self._earlier_use):
            detail = f"Remit stopped it part way, as its own files ({use}) had filled the disk of {self._home}."
            raise AttemptEnded(Reason.DISK_FULL, detail)

    def _measure_use(self) -> DiskUsage:
        pids = [process.pid for process in tree.descendants() if process.alive] if sys.platform == "linux" else []
        with suppress(OSError):
            device = os.stat(self._home).st_dev
            found = (file for file in stat_temporary_files(self._folders, (), pids) if file.st_dev == device)
            written = {file.st_ino: DiskUsage.of(file).bytes for file in found if file.st_ctime >= self._began}
            return DiskUsage(sum(written.values()), len(written))
        return DiskUsage()
