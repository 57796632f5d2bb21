"""Promise 4: what the store says of each attempt and run, against what its engine did."""

from tests.simulation.oracle.verdicts import require

_CUT_OFF = ("timeout", "worker-lost", "disk-full")
_ORDINARY = ("exit-code", "unavailable")


class Outcomes:
    """Checks each stored outcome against the simulated engine's record."""

    def __init__(self, oracle, count):
        self._oracle, self._records, self._count = oracle, oracle.records, count

    def check_commit(self, _now, thread):
        records = self._records
        for before, attempt in records.attempts.written:
            if attempt.ended_at and not (before and before.ended_at):
                self._check_attempt(attempt, thread.process)
        for attempt in records.attempts.added:
            if attempt.number > 1:
                self._check_retry(attempt)
        for before, task in records.tasks.changed:
            if task.state_reason == "failures" and before.state == "enabled":
                self._check_auto_pause(task)
        for _, run in records.runs.written:
            if run.attempts:
                self._check_run(run, records.attempts[f"{run.id}#{run.attempts}"])
            else:
                require(4, run.status not in ("succeeded", "running"), f"{run.id[:6]} is {run.status}, unattempted.")

    def _check_attempt(self, attempt, settler):
        name, work = f"{attempt.run_id[:6]}#{attempt.number}", self._oracle.work.get(attempt.pk)
        holder = self._oracle.claims[attempt.pk].process
        require(4, not work or work.outcome or work.is_cut_off, f"{name} was settled while its work goes on.")
        if attempt.status == "ambiguous" and attempt.reason != "disk-full":
            has_cause = holder.is_troubled or (work and work.is_cut_off and attempt.reason == "cancel-unconfirmed")
            require(4, has_cause, f"{name} is ambiguous, though nothing befell it or its worker.")
            return
        if has_reported := holder.loop.has_left_store.is_set():
            self._count("outcomes passed on in a handover")
        require(4, settler is holder or has_reported, f"{name} was settled by one that did not hold its lease.")
        require(4, work and work.outcome and not work.is_cut_off, f"{name} was cut off, yet is {attempt.status}.")
        reported = work.outcome
        is_true = attempt.status == reported.status and (
            attempt.reason == reported.reason or reported.reason == "requested"
        )
        require(4, is_true, f"{name} is {attempt.status}, but its engine said {reported.reason or reported.status}.")
        work.is_settled_as_reported = True
        if attempt.reason == "unavailable":
            self._check_it_is_retried(attempt)

    def _check_it_is_retried(self, attempt):
        run, claim = self._records.runs[attempt.run_id], self._oracle.claims[attempt.pk]
        is_as_it_was = claim.task.offer is claim.offer and not claim.offer.expires_at and not run.cancelled_by
        has_retries = attempt.number <= max(1, claim.keys.get("retries", 0))
        if is_as_it_was and has_retries and self._records.tasks[run.task_id].state == "enabled":
            self._count("retries owed for an unreachable provider")
            require(4, not run.finished_at, f"{run.id[:6]} was unavailable, and was not tried again.")

    def _check_auto_pause(self, task):
        ended = [run for run in self._records.ended_runs() if run.task_id == task.id and run.status == "failed"]
        has_cause = any(run.reason != "unavailable" for run in ended)
        require(4, has_cause, f"{task.name} was paused for a fault that passes by itself.")

    def _check_retry(self, attempt):
        keys, name = self._oracle.claims[attempt.pk].keys, f"{attempt.run_id[:6]}#{attempt.number}"
        earlier = [self._records.attempts[f"{attempt.run_id}#{number}"] for number in range(1, attempt.number)]
        last = earlier[-1]
        is_safe = last.reason in _ORDINARY or (last.reason in _CUT_OFF and keys.get("idempotent"))
        require(4, is_safe, f"{name} repeats work that ended as {last.reason or last.status}.")
        most = keys.get("retries", 0) + any(each.reason == "unavailable" for each in earlier)
        require(4, len(earlier) <= most, f"{name} is one retry too many.")

    def _check_run(self, run, last):
        name = run.id[:6]
        is_executing = run.status in ("running", "waiting")
        require(4, is_executing != bool(last.ended_at), f"{name} is {run.status}, and its attempt is {last.status}.")
        if run.finished_at and run.status != last.status:
            is_called_off = run.status == "cancelled" and run.cancelled_by
            is_as_before = run.attempts > 1 and last.reason == "nothing-to-do" and run.status in ("failed", "ambiguous")
            require(4, is_called_off or is_as_before, f"{name} is {run.status}, but its last attempt {last.status}.")
