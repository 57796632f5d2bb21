"""Promise 3 for keys and missed slots: each runs at most once, and is not used up by a run that never started."""

from tests.simulation.oracle.verdicts import require


class Keys:
    """Checks the use of idempotency keys and missed slots."""

    def __init__(self, oracle, count):
        self._records, self._count = oracle.records, count
        self._latest = {}
        """By task and key, the row of its last run, which retention may since have removed."""

    def check_commit(self, _now, _thread):
        for before, run in self._records.runs.written:
            if not run.key or run.trigger == "chain":
                continue
            if not before and (earlier := self._latest.get((run.task_id, run.key))):
                require(3, _is_freed(earlier), f"{run.id[:6]} repeats the key or the missed slot of {earlier.id[:6]}.")
                self._count(f"asked for again after a run that never started: {run.trigger}")
            self._latest[run.task_id, run.key] = run

    def check_repeat(self, run):
        """`run` is what the answer to a repeated key gave, as it stood then."""
        self._count("keys repeated")
        is_unused = run.outcome and not run.attempts and run.outcome.reason not in ("rejected", "restored")
        require(3, not is_unused, f"{run.id[:6]} never started, and has used up its key.")

    def check_refusal(self, task):
        """Its latest missed slot was refused, as having had its run."""
        missed = [run for run in self._records.runs.values() if run.task_id == task.id and run.status == "missed"]
        slot = max((run for run in missed if run.slot), key=lambda run: run.seq, default=None)
        if slot and (run := self._latest.get((task.id, f"missed:{slot.id}"))):
            require(3, not _is_freed(run), f"{run.id[:6]} never started, and has used up its missed slot.")


def _is_freed(run):
    is_rejected = run.reason == "rejected" and run.trigger != "recovery"
    return run.finished_at and not run.attempts and not is_rejected and run.status != "ambiguous"
