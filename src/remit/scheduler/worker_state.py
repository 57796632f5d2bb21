"""Whether a worker still takes runs, and if not, why."""

from dataclasses import dataclass


@dataclass
class WorkerState:
    """How far a worker has got with stopping. Only `Loop` changes it; the sweeper and the handover read it."""

    is_draining: bool = False
    """The worker fires and starts nothing more, and leaves once its runs are settled."""
    is_outdated: bool = False
    """Remit's files have changed, so a new runner would not match this worker. Slots are still fired."""
    aborted_by: str | None = None
    """The person who asked that the worker's runs be cancelled."""

    @property
    def can_start_runs(self) -> bool:
        return not (self.is_draining or self.is_outdated)
