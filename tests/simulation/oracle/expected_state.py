"""What people have asked for and granted, in the order in which their commands took effect."""

from dataclasses import dataclass, field


@dataclass
class Task:
    """The state that a task should be in, going by people's commands."""

    id: str
    name: str
    revisions: list
    """The keys of each, as they were written."""
    offer: object = None
    """What was on the screen when it was approved."""
    was_enabled: bool = False
    is_paused: bool = False
    is_deleted: bool = False
    added_hosts: set = field(default_factory=set)
    denied_hosts: set = field(default_factory=set)

    @property
    def keys(self):
        return self.revisions[-1]

    @property
    def requested_hosts(self):
        return set(self.keys["permissions"]["network"])

    def keys_for(self, run):
        return self.revisions[run.revision - 1]


class ExpectedState:
    """The oracle's own model of the tasks, updated by each command that takes effect."""

    def __init__(self, records):
        self._records = records
        self.tasks, self.events = {}, {}
        self.allowed, self.cancelled = set(), set()
        self.is_halted = False

    def existing(self):
        return [task for task in self.tasks.values() if not task.is_deleted]

    def add(self, name, keys):
        [row] = self._records.tasks.added
        self.tasks[row.id] = Task(row.id, name, [keys])

    def edit(self, task, keys):
        task.revisions.append(keys)
        self._withdraw(task)

    def _withdraw(self, task):
        """A pause outlasts the grant, also one that the scheduler made."""
        task.offer, task.is_paused = None, task.is_paused or bool(self._records.tasks[task.id].paused_for)
        task.was_enabled &= task.is_paused

    def approve(self, offers, enable, in_bulk):
        for offer in offers:
            task, granted = self.tasks[offer.task.id], set(offer.authority.permissions.network)
            task.offer, task.added_hosts = offer, granted - task.requested_hosts
            task.denied_hosts = (task.denied_hosts | task.requested_hosts) - granted
            if enable and not (in_bulk and (task.is_paused or self._records.tasks.before(task.id).paused_for)):
                self.enable(task)

    def enable(self, task):
        task.was_enabled, task.is_paused = True, False

    def pause(self, task):
        task.is_paused = True

    def resume(self, task):
        task.is_paused = False

    def revoke(self, task):
        self._withdraw(task)
        task.added_hosts = set()
        self.cancelled |= {run.id for run in self._records.runs.values() if run.task_id == task.id}

    def delete(self, task):
        task.is_deleted = True

    def halt(self):
        self.is_halted = True
        self.cancelled |= set(self._records.runs)

    def lift_halt(self):
        self.is_halted = False

    def send_event(self, body):
        self.events |= {run.id: body for run in self._records.runs.added if run.trigger == "webhook"}
