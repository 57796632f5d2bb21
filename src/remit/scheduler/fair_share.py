"""Chooses which queued runs get a worker's free places: in turn among owners, then among each owner's tasks."""

from collections import Counter, deque
from collections.abc import Collection, Iterable
from itertools import count, cycle, islice

from remit.model.run import Run
from remit.model.worker import Role, Worker, owner_has_room
from remit.store import Transaction
from remit.store.collections.ready_runs import ReadyFilter, ReadyRun


class FairShare:
    """Chooses runs for one worker, and remembers who was served last.

    Among an owner's runs the oldest goes first, but a task that has just been served goes to the back with all of its
    other runs.
    """

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._turn = count(1)
        self._chosen: dict[str, ReadyRun] = {}
        self._last_turn: dict[str, int] = {}
        """The turn at which each owner was last served."""
        self._sent_back: dict[str, dict[str, tuple[int, int]]] = {}
        """By owner and task: the newest run's number when the task was last served, and that turn."""

    def choose(
        self,
        tx: Transaction,
        free: int,
        runs_by_owner: Counter[str],
        held_tasks: Collection[str],
        pools: Collection[str],
    ) -> list[str]:
        """Return the ids of up to `free` runs, each of a different task. Asking again may give more.

        `runs_by_owner` counts the worker's runs. Runs that wait for `held_tasks` or for `pools` are passed over.
        """
        worker, owners = self._worker, tx.ready_runs.list_owners()
        wanted = ReadyFilter(tx.now, worker.id if worker.role is Role.RUN else None, worker.labels, held_tasks, pools)
        self._sent_back = {owner: self._sent_back.get(owner, {}) for owner in owners}
        runs_by_owner = runs_by_owner.copy()
        queues = {
            owner: queue
            for owner in owners
            if owner_has_room(worker, runs_by_owner, owner)
            and (queue := self._read_owner_queue(tx, owner, wanted, free))
        }
        in_turn = cycle(sorted(queues, key=lambda owner: (self._last_turn.get(owner, 0), queues[owner][0].number)))
        self._chosen = {}
        for owner in islice(in_turn, free):
            if not (queues[owner] and owner_has_room(worker, runs_by_owner, owner)):
                break
            run = queues[owner].popleft()
            self._chosen[run.id] = run
            runs_by_owner[owner] += 1
        return list(self._chosen)

    def note_started(self, tx: Transaction, started: Iterable[Run]) -> None:
        """Use up the turns of these runs' owners and tasks. A run that the gate has held back keeps its place."""
        for run in started:
            self._last_turn[run.owner] = turn = next(self._turn)
            if run.id in self._chosen and self._chosen[run.id].has_siblings:
                self._sent_back[run.owner][run.task_id] = tx.ready_runs.get_newest_seq(), turn

    def _read_owner_queue(self, tx: Transaction, owner: str, wanted: ReadyFilter, limit: int) -> deque[ReadyRun]:
        """Return the next run of each of the owner's first few tasks, in the order of their turns."""
        sent_back = self._sent_back[owner]
        oldest = tx.ready_runs.list_oldest(owner, wanted, limit, except_tasks=sent_back)
        behind = tx.ready_runs.list_oldest_per_task(sent_back, wanted) if sent_back else []
        if not (wanted.held_tasks or wanted.full_pools):
            for emptied in sent_back.keys() - {run.task_id for run in behind}:
                del sent_back[emptied]

        def position(run: ReadyRun) -> tuple[int, int]:
            return max((run.number, 0), sent_back.get(run.task_id, (0, 0)))

        if len(oldest) == limit:  # runs that have not been read may come before the later of these
            behind = [run for run in behind if position(run) < position(oldest[-1])]
        firsts = {run.task_id: run for run in reversed(oldest)}
        return deque(sorted([*firsts.values(), *behind], key=position))
