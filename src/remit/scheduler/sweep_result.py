"""What a worker's sweeps have done, for its log and its summary."""

from dataclasses import dataclass, field

from remit.model.outcome import Status
from remit.model.run import Run


@dataclass
class SweepResult:
    """The runs that one sweep moved on, by what happened to them."""

    fired: list[Run] = field(default_factory=list)
    started: list[Run] = field(default_factory=list)
    finished: list[Run] = field(default_factory=list)
    retrying: list[Run] = field(default_factory=list)
    asking: list[Run] = field(default_factory=list)
    held_tasks: set[str] = field(default_factory=set)
    """The ids of the tasks with a run that is waiting its turn."""

    def add_ended(self, runs: list[Run]) -> None:
        """Add runs whose attempts have ended, each as finished or as retrying."""
        for run in runs:
            (self.finished if run.outcome else self.retrying).append(run)


@dataclass
class SweepTotals:
    """Counts of runs over many sweeps."""

    fired: int = 0
    """Slots that came due and were not missed."""
    started: int = 0
    succeeded: int = 0
    failed: int = 0
    """This counts denied and ambiguous runs too."""
    cancelled: int = 0
    skipped: int = 0
    missed: int = 0
    """This counts slots, as one missed run can stand for many."""

    def add(self, sweep: SweepResult) -> None:
        self.fired += sum(run.status is not Status.MISSED for run in sweep.fired)
        self.started += len(sweep.started)
        for run in sweep.finished:
            self.succeeded += run.status is Status.SUCCEEDED
            self.failed += run.status.is_failure
            self.cancelled += run.status is Status.CANCELLED
            self.skipped += run.status is Status.SKIPPED
            self.missed += run.missed_count
