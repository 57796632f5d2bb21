"""Promise 4: what the store says of each attempt and run, against what its engine did."""

from tests.simulation.oracle.verdicts import require

_CUT_OFF = ("timeout", "worker-lost")
_ORDINARY = ("exit-code", "unavailable")


class Outcomes:
    def __init__(self, oracle):
        self._oracle, self._records = oracle, oracle.records

    def check_commit(self, _now, thread):
        records = self._records
        for before, attempt in records.attempts.written:
            if attempt.ended_at and not (before and before.ended_at):
                self._check_attempt(attempt, thread.process)
        for attempt in records.attempts.added:
            if attempt.number > 1:
                self._check_retry(attempt)
        for _, run in records.runs.written:
            if run.attempts:
                self._check_run(run, records.attempts[f"{run.id}#{run.attempts}"])
            else:
                require(4, run.status not in ("succeeded", "running"), f"{run.id[:6]} is {run.status}, unattempted.")

    def _check_attempt(self, attempt, settler):
        name, work = f"{attempt.run_id[:6]}#{attempt.number}", self._oracle.work.get(attempt.pk)
        holder = self._oracle.claims[attempt.pk].process
        require(4, not work or work.outcome or work.is_cut_off, f"{name} was settled while its work goes on.")
        if attempt.status == "ambiguous":
            has_cause = holder.is_troubled or (work and work.is_cut_off and attempt.reason == "cancel-unconfirmed")
            require(4, has_cause, f"{name} is ambiguous, though nothing befell it or its worker.")
            return
        require(4, settler is holder, f"{name} was settled by one that did not hold its lease.")
        require(4, work and work.outcome and not work.is_cut_off, f"{name} was cut off, yet is {attempt.status}.")
        reported = work.outcome
        is_true = attempt.status == reported.status and (
            attempt.reason == reported.reason or reported.reason == "requested"
        )
        require(4, is_true, f"{name} is {attempt.status}, but its engine said {reported.reason or reported.status}.")
        work.is_settled_as_reported = True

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
