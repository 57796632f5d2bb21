"""Holds Remit to its promises, by what people asked for and what engines and channels saw, with none of its code."""

from functools import partial
from pathlib import Path

from tests.simulation.oracle.approvals import Approvals
from tests.simulation.oracle.endings import Endings
from tests.simulation.oracle.expected_state import ExpectedState
from tests.simulation.oracle.history import History
from tests.simulation.oracle.keys import Keys
from tests.simulation.oracle.messages import Messages
from tests.simulation.oracle.outcomes import Outcomes
from tests.simulation.oracle.places import Places
from tests.simulation.oracle.records import Records
from tests.simulation.oracle.servers import Servers
from tests.simulation.oracle.slots import LEAD, Slots
from tests.simulation.oracle.starts import Starts
from tests.simulation.oracle.verdicts import require


class Oracle:
    """What it is told during a step is judged after it, where Remit cannot catch the verdict."""

    def __init__(self, sim, connection):
        self._sim, self._to_judge = sim, []
        self.records = Records(connection)
        self.expected_state = ExpectedState(self.records)
        self.claims, self.work = {}, {}
        """Both by attempt."""
        self._starts, self._slots = Starts(self), Slots(self, sim.clock_change, sim.count)
        self._endings, self._keys = Endings(self, sim.count), Keys(self, sim.count)
        self._messages, self._places = Messages(self, sim.count), Places(self, sim)
        self._servers = Servers(self, sim)
        self._approvals = Approvals(self, sim.count)
        self._judges = (
            *(self._servers, self._approvals, self._starts, self._slots, self._keys, self._places),
            *(Outcomes(self, sim.count), self._endings, self._messages, History(self, sim.theme.runs_kept)),
        )

    def started(self, work):
        event = Path(self._sim.home.event(work.request.run_id))
        self._to_judge.append(partial(self._check_start, work, event.read_bytes() if event.exists() else None))

    def sent(self, channel, message, *, accepted, rejected):
        self._to_judge.append(partial(self._endings.check_send, channel, message, accepted, rejected))
        if accepted:
            self._to_judge.append(partial(self._messages.check_arrival, message))

    def offered(self, offer, terms):
        self._to_judge.append(partial(self._approvals.check_offer, offer, terms))

    def key_was_repeated(self, run):
        self._to_judge.append(partial(self._keys.check_repeat, run))

    def missed_slot_was_refused(self, task):
        self._to_judge.append(partial(self._keys.check_refusal, task))

    def logged(self, record):
        is_hidden_error = record.getMessage().startswith("Retention could not finish")
        self._to_judge.append(partial(require, None, not is_hidden_error, record.getMessage()))

    def clock_goes_back(self):
        self._slots.clock_goes_back(self._sim.machine.wall)

    def fault_came(self):
        self._places.forget_waits()
        self._servers.forget_waits()

    def check_idle(self, span):
        """No process has anything to do for this long."""
        self._places.check_idle(span)
        self._servers.check_idle(span)

    def check_step(self, committed):
        """A commit is the last thing in its step."""
        while self._to_judge:
            self._to_judge.pop(0)()
        if not committed:
            return
        thread, rows = committed
        self._sim.count("commits")
        has_changed = self.records.refresh(rows)
        effect, thread.process.on_commit = thread.process.on_commit, None
        if effect and has_changed:
            effect()
        if has_changed:
            self._sim.count("commits that changed a record")
            self._tell(thread.process)
            for judge in self._judges:
                judge.check_commit(self._time_of_commit(), thread)

    def _time_of_commit(self):
        """A server records a slot's runs a moment ahead, as of that slot."""
        wall = self._sim.machine.wall
        as_of = max([wall, *(run.created_at for run in self.records.runs.added)])
        require(3, as_of - wall <= LEAD, "a run was recorded more than 10 ms before its time.")
        return as_of

    def _check_start(self, work, event):
        key = f"{work.request.run_id}#{work.request.attempt}"
        require(4, self.work.setdefault(key, work) is work, f"{work.name} was started twice.")
        self._starts.check_start(work, key, event)
        self._slots.check_start(work, self._sim.machine.wall)
        self._sim.count(f"started: {'retry' if work.request.attempt > 1 else work.request.trigger}")

    def check_at_rest(self):
        require(4, not self._sim.engines.going, "work goes on that no live run stands for.")
        require(4, not self.records.open_attempts(), "an attempt is open, and its run has ended.")

    def live_runs(self):
        return [run.id for run in self.records.runs.values() if not run.finished_at]

    def pending_deliveries(self):
        return [each for each in self.records.deliveries.values() if each.status == "pending"]

    def next_try(self):
        pending = self.pending_deliveries()
        return min((each.next_try_at for each in pending if each.next_try_at), default=None)

    def scheduled(self):
        return [self.expected_state.tasks[row.id] for row in self.records.tasks.values() if row.next_run_at]

    def is_planned(self):
        return self._slots.is_planned(self._sim.machine.wall)

    def _tell(self, process):
        """Put a commit in the trace, and count the states that it has reached."""
        records, count, said = self.records, self._sim.count, []
        for before, task in records.tasks.written:
            if not before or before.state != task.state:
                said.append(f"{task.name} is {task.state}")
                count(f"task: {task.state} {task.state_reason or ''}".strip())
        for before, attempt in records.attempts.changed:
            if attempt.status == "ambiguous" and (holder := self.claims[before.pk].process) is not process:
                count(f"leases taken from a {'frozen' if holder.is_alive else 'dead'} worker")
        for before, run in records.runs.written:
            if not before or before.status != run.status:
                about = "" if before else f" ({records.tasks[run.task_id].name}, {run.trigger})"
                many = f" x{run.missed_count}" * (run.missed_count > 1)
                status = f"{run.status} {run.reason or ''}".strip()
                said.append(f"{run.id[:6]}{about} {status}{many}")
                count(f"run: {status}")
        for before, delivery in records.deliveries.written:
            if not before or before.status != delivery.status:
                said.append(f"message {delivery.id[:6]} {delivery.status}")
                count(f"message: {delivery.status}")
        for run in records.runs.removed:
            said.append(f"{run.id[:6]} removed")
            count("runs removed by retention")
        if said:
            self._sim.note(f"{process.name} commits: {'; '.join(said)}")
