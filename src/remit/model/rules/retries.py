"""Decides whether a failed attempt is followed by another, and when."""

from datetime import datetime, timedelta

from remit.model.definition import AgentWork, Definition
from remit.model.fast_dataclass import fast_replace
from remit.model.outcome import Outcome, Reason, Usage
from remit.model.run import Run

LONGEST_DELAY = timedelta(hours=1)
_SPARE_DELAY = timedelta(seconds=10)
"""The longest wait for the one extra retry that a run gets if a service was unavailable before it began."""

_RETRYABLE = {
    *(Reason.EXIT_CODE, Reason.AGENT_FAILED, Reason.NO_RESULT, Reason.VERIFY_FAILED, Reason.PRECHECK_FAILED),
    *(Reason.SETUP_FAILED, Reason.UNAVAILABLE, Reason.WORKSPACE_UNREACHABLE, Reason.REPOSITORY_UNREACHABLE),
}
_RETRYABLE_IF_IDEMPOTENT = {
    *(Reason.TIMEOUT, Reason.MEMORY_LIMIT, Reason.PROCESS_LIMIT, Reason.TEMP_LIMIT),
    *(Reason.WORKER_LOST, Reason.DISK_FULL, Reason.CUT_OFF_BY_ERROR),
}
"""The reasons that cut work off part way. An unconfirmed cancel is not one, as its processes may still be at work."""


def add_earlier_usage(run: Run, outcome: Outcome) -> Outcome:
    """Return an attempt's outcome with the usage of the run's earlier attempts added, and the times sent back."""
    if not (earlier := run.so_far):
        return outcome
    times_sent_back = earlier.times_sent_back + outcome.times_sent_back
    return fast_replace(outcome, usage=earlier.usage + outcome.usage, times_sent_back=times_sent_back)


def schedule_retry(run: Run, definition: Definition, outcome: Outcome, now: datetime) -> Run | None:
    """Return the run as waiting for its next attempt, or None if the attempt with this outcome was its last."""
    total = add_earlier_usage(run, outcome)
    if outcome.reason is None or run.cancellation or _has_no_budget_left(definition, total.usage):
        return None
    if run.trigger.has_own_grant:  # its grant is for running once
        return None
    retries_used = run.attempts - 1 - run.extras.had_spare_retry
    has_begun = outcome.usage.input_tokens or outcome.may_have_acted
    if outcome.reason is Reason.UNAVAILABLE and not has_begun and not run.extras.had_spare_retry:
        run = fast_replace(run, extras=fast_replace(run.extras, had_spare_retry=True))
        delay = min(definition.retry_delay, _SPARE_DELAY)
    elif retries_used < definition.retries and outcome.reason in _RETRYABLE | (
        _RETRYABLE_IF_IDEMPOTENT if definition.idempotent else set()
    ):
        delay = min(definition.retry_delay * 2 ** min(retries_used, 12), max(definition.retry_delay, LONGEST_DELAY))
    else:
        return None
    return run.as_retrying(total, now + delay, now + delay + definition.grace_off_schedule, now)


def _has_no_budget_left(definition: Definition, usage: Usage) -> bool:
    if not isinstance(work := definition.work, AgentWork):
        return False
    return usage.known_cost >= work.budget.run or work.budget.count_limited_tokens(usage) >= work.budget.tokens
