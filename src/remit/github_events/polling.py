"""Makes one poll of a task's repository: finds the new events, fires their runs, and moves the stored position on.

An event's run is stored before the position is. After a crash the next poll finds it again, and its key stops it.
"""

import json
import logging
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from remit.github_events.finder import EventFinder, FoundEvent
from remit.github_events.lists import MOST_PAGES, PAGE_SIZE, ListReader
from remit.github_events.screening import screen_event
from remit.model.errors import BadInput, Refused
from remit.model.events import POLLED_PREFIX
from remit.model.github.poll import Poll
from remit.model.loose_json import Json
from remit.model.task import State, Task
from remit.repository.github.auth import SignedInRepository
from remit.store import Store, Transaction
from remit.transitions.receive_events import take_event

log = logging.getLogger(__name__)

_OVERLAP = timedelta(minutes=5)
"""How far each poll reaches back into the last, as an event can be listed later than its time."""


@dataclass(frozen=True)
class _Position:
    """How far a task has read. Its fields are stored under their names, and its times are by GitHub's clock."""

    watching: list[str]
    """The repository and the events that it is the position for."""
    earliest: str | None = None
    """Everything before this has been dealt with."""
    seen: dict[str, str] = field(default_factory=dict)
    """The time of each later event that has been, by its id."""
    etags: dict[str, str] = field(default_factory=dict)
    heads: Json | None = None
    commits: Json = field(default_factory=dict)


class TaskChanged(Exception):
    """The task was stopped or changed during its poll."""


class TaskPoll:
    """One poll for one task. `position` says how far it has come, however `run` ends."""

    def __init__(self, store: Store, task: Task, poll: Poll, repository: SignedInRepository) -> None:
        assert task.definition.github and task.definition.repository
        self._store, self._task, self._repository = store, task, repository
        self._events = task.definition.github.events
        watching = [task.definition.repository.source.lower(), *self._events]
        is_same = poll.position and poll.position["watching"] == watching
        self._position = position = _Position(**poll.position) if poll.position and is_same else _Position(watching)
        age = max(store.clock() - (poll.polled_at or poll.since), timedelta(0))
        start = datetime.fromisoformat(position.earliest) if position.earliest else age
        self._lists = ListReader(repository, position.etags, start)

    @property
    def position(self) -> Json:
        return vars(self._position)

    @property
    def pause(self) -> float:
        """The seconds for which GitHub should not be polled again."""
        return self._lists.pause

    @property
    def loss(self) -> str | None:
        """Says which events were too many to read, if any were."""
        if not (names := self._lists.cut_short):
            return None
        most = MOST_PAGES * PAGE_SIZE
        return f"Since {self._task.name} last polled, {names[0]} has had over {most:,} items. The oldest start no run."

    def run(self) -> None:
        """Raises AttemptEnded, TaskChanged, or Refused if the task can take no more events for now."""
        old, lists = self._position, self._lists
        finder = EventFinder(lists, self._events, old.heads, old.commits)
        found = finder.find()
        # If the poll ends early, the next must find the rest: so it gets no new ETag, and no head that has moved.
        heads = None if finder.heads is None else finder.heads | (old.heads or {})
        self._position = replace(old, earliest=lists.earliest.isoformat(), seen=(seen := dict(old.seen)), heads=heads)
        for event in found:
            if event.id not in seen:
                self._take(event)
                seen[event.id] = event.at.isoformat()
        assert lists.began_at
        earliest = max(lists.earliest, lists.began_at - _OVERLAP)
        seen = {name: at for name, at in seen.items() if datetime.fromisoformat(at) >= earliest}
        self._position = _Position(old.watching, earliest.isoformat(), seen, lists.etags, finder.heads, finder.commits)

    def _take(self, event: FoundEvent) -> None:
        if not (payload := event.fetch_payload()):
            return
        body, key = json.dumps(payload).encode(), POLLED_PREFIX + event.id
        try:
            arrival = screen_event(self._store, self._task, event.kind, body, key, lambda: self._repository)
        except BadInput as error:
            arrival = error.message
        if isinstance(arrival, str):
            why: str | None = arrival
        else:
            why = take_event(self._store, arrival, self._load_task).why_ignored
        if why:
            log.info("%s  starts no run for GitHub's %s event. %s", self._task.name, event.kind, why)

    def _load_task(self, tx: Transaction) -> Task:
        task = tx.tasks.get_by_ids([self._task.id]).get(self._task.id)
        if not task or task.revision != self._task.revision or task.state is not State.ENABLED:
            raise TaskChanged
        if tx.halts.get_current():
            raise Refused("Remit is halted.", code="halted")
        return task
