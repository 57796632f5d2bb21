"""Ends attempts and records all that follows from them."""

from collections.abc import Mapping
from datetime import timedelta

from remit.model.access.actor import SCHEDULER
from remit.model.access.permissions import Permissions, Right
from remit.model.fast_dataclass import fast_replace
from remit.model.grants.grant import Rights, amend_permissions
from remit.model.messages import approval_request
from remit.model.notices import Notice, NoticeKind
from remit.model.outcome import Outcome, Reason, Status
from remit.model.people import NO_WORKSPACE, Person
from remit.model.refusals import judge_refusals
from remit.model.rules.consequences import FAILURES_BEFORE_WORK
from remit.model.rules.gate import gate_waiting_run
from remit.model.rules.retries import add_earlier_usage, schedule_retry
from remit.model.run import Attempt, Run
from remit.model.task import Task
from remit.runner.job import OwnerQuestion
from remit.store import Transaction
from remit.transitions.finish_runs import apply_consequences
from remit.transitions.learning import conclude_learning
from remit.transitions.next_start import apply_next_start
from remit.transitions.notices import dismiss_run_requests, notify_owner


def settle(tx: Transaction, outcomes: Mapping[Attempt, Outcome]) -> list[Run]:
    """Store attempts' outcomes with their consequences, and return their runs, each finished or retrying.

    An attempt whose lease has been lost is someone else's to settle, and is passed over.
    """
    leased = tx.queue.get_leased([attempt.run_id for attempt in outcomes])
    attempts, runs, watched = [], [], []
    tasks = {task.id: task for _, task in leased.values()}
    for attempt, outcome in outcomes.items():
        if attempt.lease not in leased:
            continue
        run, task = leased[attempt.lease]
        outcome = _adjust_outcome(tx, run, outcome)
        if outcome.watching and run.grant_id:
            history = tx.grants.get_watch_history(run.grant_id)
            if (after := history.after(outcome)) != history:
                tx.grants.save_watch_history(run.grant_id, after)
        attempts.append(
            fast_replace(
                attempt, ended_at=tx.now, status=outcome.status, reason=outcome.reason, exit_code=outcome.exit_code
            )
        )
        ended = _retry_or_finish(tx, run, task, outcome)
        if ended.outcome and ended.outcome.next_start:
            ended, tasks[task.id] = apply_next_start(tx, ended, tasks[task.id])
        runs.append(ended)
        if run.is_learning and attempt.number == 1:
            watched.append((run, outcome))
        definition = task.definition
        if definition.is_metered or run.revision != task.revision.number:
            _record_spending(tx, attempt, outcome)
        tx.should_wake_workers |= definition.overlap != "skip" or bool(definition.pool) or not ended.outcome
        tx.should_wake_workers |= run.is_trial  # a run of its task may be waiting for it
    tx.attempts.end(attempts)
    tx.runs.save(runs)
    apply_consequences(tx, runs, tasks)
    for run, outcome in watched:
        conclude_learning(tx, run, outcome)
    return runs


def record_questions(tx: Transaction, questions: Mapping[Attempt, OwnerQuestion]) -> list[Run]:
    """Mark runs as waiting for an answer, and notify their owners. Return the runs whose question is new."""
    asked = []
    leased = tx.queue.get_leased([attempt.run_id for attempt in questions])
    for attempt, question in questions.items():
        if attempt.lease not in leased:
            continue
        run, task = leased[attempt.lease]
        # If it waits already, that was recorded by a commit that seemed to fail and did not.
        if not (run.cancellation or run.awaits_answer):
            run = run.as_awaiting_answer(question.text, tx.now + timedelta(seconds=question.seconds), tx.now)
            tx.runs.save([run])
            notify_owner(
                tx,
                task,
                [
                    Notice.for_task(
                        task, NoticeKind.QUESTION, approval_request.write_question(run, task), tx.now, run.id
                    )
                ],
                run,
            )
            asked.append(run)
    return asked


def _adjust_outcome(tx: Transaction, run: Run, outcome: Outcome) -> Outcome:
    """Add what only the store knows: why the run was cancelled, and which refusals its grant has accepted."""
    if outcome.status is Status.CANCELLED and run.cancellation:
        return outcome.with_reason(run.cancellation.reason)
    if (outcome.refusals or outcome.unreadable) and not (owner := tx.owners.get_by_name(run.owner)).is_admin:
        outcome = _drop_ungrantable_advice(outcome, owner)
    return (
        judge_refusals(outcome, tx.grants.get_accepted_refusals(run.grant_id))
        if outcome.refusals and run.grant_id
        else outcome
    )


def _drop_ungrantable_advice(outcome: Outcome, owner: Person) -> Outcome:
    """Remove the suggestions of permissions that this owner may not grant.

    Advice that they could not follow would only tell them what lies outside their folders.
    """

    def is_grantable(kind: str, target: str) -> bool:
        return not owner.list_beyond_bounds(
            amend_permissions(Permissions(tools=()), Rights.from_rights([Right(kind, target)]), Rights()), NO_WORKSPACE
        )

    refusals = (
        refusal if refusal.allow and is_grantable(refusal.kind, refusal.allow) else fast_replace(refusal, allow=None)
        for refusal in outcome.refusals
    )
    unreadable = (path for path in outcome.unreadable if is_grantable("read", path))
    return fast_replace(outcome, refusals=tuple(refusals), unreadable=tuple(unreadable))


def _retry_or_finish(tx: Transaction, run: Run, task: Task, outcome: Outcome) -> Run:
    if run.revision == task.revision.number and (retry := schedule_retry(run, task.definition, outcome, tx.now)):
        dismiss_run_requests(tx, run, SCHEDULER)
        return gate_waiting_run(retry, task, tx.now)
    # A precheck often notes what it has seen. Finding nothing the second time does not make the failure go away.
    if run.so_far and outcome.reason is Reason.NOTHING_TO_DO and run.so_far.reason not in FAILURES_BEFORE_WORK:
        warnings = ("Its precheck found nothing to try again.",)
        outcome = fast_replace(run.so_far, usage=outcome.usage, times_sent_back=0, warnings=warnings)
    return run.as_finished(
        add_earlier_usage(run, outcome), tx.now, is_agent=task.definition.is_agent, manifest=task.source
    )


def _record_spending(tx: Transaction, attempt: Attempt, outcome: Outcome) -> None:
    if outcome.reason is Reason.NOTHING_TO_DO:
        tx.starts.remove(attempt.lease)  # or a frequent precheck would use up the cap that is meant for the work
    else:
        tx.starts.set_cost(attempt.lease, outcome.usage.known_cost)
