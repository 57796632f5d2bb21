"""What a worker does every few seconds: sign on again, and deal with what time alone brings about."""

from collections.abc import Collection
from dataclasses import dataclass, field

from remit import worker_wakeup
from remit.home import Home
from remit.model.run import Attempt, Run
from remit.model.worker import Role, Worker
from remit.scheduler import disk_full, plan, timers
from remit.scheduler.cleanup import left_by
from remit.scheduler.dispatch.port import Dispatcher
from remit.scheduler.late_alerts import LateRunAlerts
from remit.scheduler.recover import SECOND_LOOK_SECONDS, Lookout, release, unreserve
from remit.scheduler.runners import end_runners
from remit.scheduler.settle import settle
from remit.store import Store, Transaction
from remit.store.handover_files import HandoverFiles


@dataclass
class Round:
    finished: list[Run] = field(default_factory=list)
    pause: float = worker_wakeup.BEAT_SECONDS
    """Seconds until the next is wanted."""
    minds_the_time: bool = True
    """False for a worker that leaves that to a server. Were all to do it, they would do little else."""


class Maintenance:
    def __init__(
        self, store: Store, home: Home, worker_id: str, dispatcher: Dispatcher, disk: disk_full.DiskWatch
    ) -> None:
        self._store = store
        self._home = home
        self._dispatcher = dispatcher
        self._disk = disk
        self._lookout = Lookout(home, worker_id)
        self._reports = HandoverFiles(home)
        self._late = LateRunAlerts()

    @property
    def wants_second_look(self) -> bool:
        return self._lookout.wants_second_look

    def make_round(self, me: Worker, held: Collection[Attempt]) -> Round:
        done = Round(pause=min(worker_wakeup.BEAT_SECONDS, me.lease / 4))
        with self._dispatcher.signing_on(me) as tx:
            workers = tx.workers.all()
            done.minds_the_time = me.role is not Role.WORKER or not worker_wakeup.has_server(self._home, workers)
            if done.minds_the_time:
                losses = self._lookout.find_losses(tx, workers)
                done.finished += [run for worker in losses.dead for run in release(tx, self._home, worker)]
                for worker in losses.frozen:
                    unreserve(tx, worker)
                sound, unheld = losses.sound, self._dispatcher.abandoned(tx, losses.sound)
                for gone in set(self._reports.workers()) - {each.id for each in workers}:
                    if not tx.attempts.open(gone):
                        self._reports.remove_worker(gone)
                self._pass_time(tx, done)
            else:
                sound, unheld = set(), tx.attempts.open(me.id)
        # An attempt of our own that we do not hold was claimed by a commit that seemed to fail and did not.
        leases = {attempt.lease for attempt in held}
        done.finished += self._settle_lost([each for each in unheld if each.lease not in leases], {me.id, *sound})
        return done

    def _pass_time(self, tx: Transaction, done: Round) -> None:
        if shortage := self._disk.shortage_for_all():
            done.finished += disk_full.lapse(tx, shortage)
        overtaken, more = timers.pass_time(tx)
        done.finished += overtaken
        self._late.check(tx, shortage.message if shortage else None)
        more |= plan.follow_clock_back(tx) | plan.stop_lapsed(tx)
        tx.outbox.follow_clock_back(tx.now)
        done.pause = 0 if more else min(done.pause, SECOND_LOOK_SECONDS) if self.wants_second_look else done.pause

    def _settle_lost(self, attempts: list[Attempt], sound: set[str]) -> list[Run]:
        if not attempts:
            return []
        for worker in {attempt.worker for attempt in attempts} - sound:
            end_runners(worker)
        outcomes = {each: self._reports.outcome(each) or left_by(self._store, self._home, each) for each in attempts}
        with self._store.write() as tx:
            return [run for run in settle(tx, outcomes) if run.outcome]
