"""Promise 5, for a task's messages to one channel: they arrive in order, and a new one waits out no old backoff."""

from tests.simulation.machine import SECOND
from tests.simulation.oracle.verdicts import require


class Messages:
    """Checks the order and the timing of a task's messages."""

    def __init__(self, oracle, count):
        self._deliveries, self._count = oracle.records.deliveries, count
        self._arrived, self._once_dead = set(), set()

    def check_commit(self, now, _thread):
        for _, written in self._deliveries.written:
            if written.status == "dead":
                self._once_dead.add(written.id)
            line = [each for each in self._line_of(written) if each.status == "pending"]
            first = next((each for each in line if each.next_try_at and not each.worker), None)
            newest = max((each for each in line if each is not first), key=lambda each: each.seq, default=None)
            if first and newest and written in (first, newest) and newest.created_at <= now:
                if first.tries > 2:
                    self._count("new messages behind a long backoff")
                is_soon = first.next_try_at - now <= max(4 * SECOND, 5 * (now - newest.created_at))
                require(5, is_soon, f"message {newest.id[:6]} waits out the backoff of {first.id[:6]}.")

    def check_arrival(self, message):
        if message.id in self._arrived or not (row := self._deliveries.get(message.id)):
            return
        self._arrived.add(message.id)
        for each in self._line_of(row):
            is_overtaken = each.seq < row.seq and each.id not in self._arrived and each.id not in self._once_dead
            require(5, not is_overtaken, f"message {row.id[:6]} arrived before {each.id[:6]}.")

    def _line_of(self, row):
        return [
            each for each in self._deliveries.values() if (each.task_id, each.channel) == (row.task_id, row.channel)
        ]
