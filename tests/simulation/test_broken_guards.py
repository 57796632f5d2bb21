"""The simulation can fail: with one of Remit's guards taken out, some seed names the promise that it kept."""

from dataclasses import replace

import pytest

from remit.config import Config
from remit.control.approval import carried_rights
from remit.control.approval.offer import Offer
from remit.model.errors import BadInput
from remit.model.grants.grant import Grant
from remit.model.outcome import AttemptEnded, Outcome, Reason
from remit.model.rules import consequences, gate, retries
from remit.model.run import Run
from remit.scheduler import settle, sweeper
from remit.scheduler.execute import Executor
from remit.scheduler.late_alerts import LateRunAlerts
from remit.scheduler.resolve_secrets import resolve_secrets
from remit.store.collections.inbox_audit import AuditQueries
from remit.store.collections.outbox import OutboxQueries
from remit.store.collections.queue import QueueQueries
from remit.store.collections.runs import RunQueries
from remit.store.handover_files import HandoverFiles
from remit.transitions import finish_runs
from tests.simulation.simulation import Failure, simulate
from tests.simulation.themes import seeds_with


def the_gate_takes_an_expired_grant_for_a_live_one(patch):
    patch.setattr(Grant, "has_expired", lambda *_: False)


def an_engine_gets_what_was_requested_and_not_what_was_granted(patch):
    def as_requested(request, _sealed, _home, _config):
        return replace(request, authority=replace(request.authority, permissions=request.definition.permissions))

    patch.setattr("remit.scheduler.execute.resolve_secrets", as_requested)


def a_slot_is_not_unique(patch):
    add = RunQueries.add

    def add_with_no_slot(self, new):
        add(self, new)
        self._connection.exec_driver_sql("UPDATE runs SET slot = NULL")

    patch.setattr(RunQueries, "add", add_with_no_slot)


def any_lease_settles_a_run(patch):
    def settle_whoever_holds_it(tx, outcomes):
        held = {
            run.id: (run, task)
            for run, task in QueueQueries.get_leased(tx.queue, [each.run_id for each in outcomes]).values()
        }
        with pytest.MonkeyPatch.context() as inner:
            inner.setattr(
                tx.queue, "get_leased", lambda _: {a.lease: held[a.run_id] for a in outcomes if a.run_id in held}
            )
            return settle.settle(tx, outcomes)

    patch.setattr(sweeper, "settle", settle_whoever_holds_it)


def cut_off_work_is_retried_whether_or_not_that_is_safe(patch):
    def retried(run, definition, *rest):
        return retries.schedule_retry(run, replace(definition, idempotent=True), *rest)

    patch.setattr(settle, "schedule_retry", retried)


def messages_are_stored_a_commit_after_the_end(patch):
    put_off, tell = [], finish_runs.notify_owner

    def tell_then_settle(tx, outcomes):
        while put_off:
            tell(tx, *put_off.pop())
        with pytest.MonkeyPatch.context() as inner:
            inner.setattr(finish_runs, "notify_owner", lambda _, *about: put_off.append(about))
            return settle.settle(tx, outcomes)

    patch.setattr(sweeper, "settle", tell_then_settle)


def a_pause_is_not_recorded(patch):
    add = AuditQueries.add
    patch.setattr(AuditQueries, "add", lambda self, new: add(self, [each for each in new if each.action != "paused"]))


def a_run_that_never_started_holds_its_key(patch):
    patch.setattr(Run, "holds_its_key", True)


def a_new_message_leaves_the_backoff_as_it_is(patch):
    patch.setattr(OutboxQueries, "retry_line", lambda *_: None)


def approving_in_bulk_ends_a_pause(patch):
    patch.setattr(Offer, "keeps_pause", False)


def a_revision_starts_from_its_request_alone(patch):
    patch.setattr(
        carried_rights, "carry_rights", lambda _last, _approved, new, *_, **__: carried_rights.start_from_request(new)
    )


def an_unreachable_provider_counts_towards_a_pause(patch):
    judged = consequences.update_task_state

    def as_the_models_fault(task, run, outcome, now):
        return judged(
            task, run, outcome.with_reason(Reason.MODEL) if outcome.reason is Reason.UNAVAILABLE else outcome, now
        )

    patch.setattr(consequences, "update_task_state", as_the_models_fault)


def each_agent_reads_the_config_afresh(patch):
    def with_the_file(request, sealed, home, _config):
        try:
            return resolve_secrets(request, sealed, home, lambda: Config.load(home))
        except BadInput as error:
            raise AttemptEnded(Reason.MODEL, error.message) from error

    patch.setattr("remit.scheduler.execute.resolve_secrets", with_the_file)


def long_and_waiting_runs_keep_their_places(patch):
    patch.setattr(Executor, "free_places", property(lambda self: max(0, self._me.places - len(self._busy))))


def a_late_run_alerts_nobody(patch):
    patch.setattr(LateRunAlerts, "check", lambda *_: None)


def a_slot_behind_one_that_never_started_is_an_overlap(patch):
    patch.setattr(gate, "_make_behind_outcome", lambda *_: Outcome(Reason.OVERLAP))


def a_handover_loses_the_old_servers_outcomes(patch):
    patch.setattr(HandoverFiles, "write_outcome", lambda *_: None)


def a_server_waits_for_a_replaced_store_to_come_back(patch):
    patch.setattr("remit.scheduler.loop.StoreReplaced", ZeroDivisionError)


BREAKAGES = [
    (the_gate_takes_an_expired_grant_for_a_live_one, "grants", 1, "expired grant"),
    (an_engine_gets_what_was_requested_and_not_what_was_granted, "grants", 2, "other than what was approved"),
    (a_slot_is_not_unique, "clocks", 3, "for the slot that"),
    (any_lease_settles_a_run, "leases", 4, ""),
    (cut_off_work_is_retried_whether_or_not_that_is_safe, "leases", 4, "repeats work"),
    (messages_are_stored_a_commit_after_the_end, "chains", 5, ""),
    (a_pause_is_not_recorded, "mixed", 6, "nobody is named"),
    (a_run_that_never_started_holds_its_key, "keys", 3, "has used up"),
    (a_new_message_leaves_the_backoff_as_it_is, "outages", 5, "waits out the backoff"),
    (approving_in_bulk_ends_a_pause, "revisions", 1, "nobody ended its pause"),
    (a_revision_starts_from_its_request_alone, "revisions", 2, "was left with"),
    (an_unreachable_provider_counts_towards_a_pause, "outages", 4, "passes by itself"),
    (each_agent_reads_the_config_afresh, "outages", 4, "yet is failed"),
    (long_and_waiting_runs_keep_their_places, "places", 3, "a place is free"),
    (a_late_run_alerts_nobody, "places", 3, "nobody has been told"),
    (a_slot_behind_one_that_never_started_is_an_overlap, "places", 3, "called an overlap"),
    (a_handover_loses_the_old_servers_outcomes, "handovers", 4, "nothing befell it"),
    (a_server_waits_for_a_replaced_store_to_come_back, "handovers", 3, "was replaced"),
]


@pytest.mark.parametrize(("breakage", "theme", "promise", "words"), BREAKAGES, ids=[b[0].__name__ for b in BREAKAGES])
def test_it_is_caught_when(monkeypatch, breakage, theme, promise, words):
    breakage(monkeypatch)

    with pytest.raises(Failure) as caught:
        for seed in seeds_with(theme, 200):
            simulate(seed)

    assert caught.value.promise == promise, caught.value
    assert words in caught.value.verdict, caught.value
    assert f"python -m tests.simulation {seed} 1" in str(caught.value)
