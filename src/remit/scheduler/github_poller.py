"""Polls GitHub for the tasks that are due, one after another, on a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING

from remit.config import Config
from remit.home import Home
from remit.model.errors import Refused
from remit.model.github.poll import Poll
from remit.model.outcome import AttemptEnded, Reason
from remit.model.task import Task
from remit.store import Store, StoreUnavailable
from remit.transitions.polls import claim_poll, record_poll

if TYPE_CHECKING:
    from remit.github_events.access import RepositoryAccess
    from remit.repository.github.auth import SignedInRepository

log = logging.getLogger(__name__)

_SIGN_IN_SECONDS = 900.0
"""How long a sign-in is used again, and so how soon it is noticed that the App may no longer be lent to an owner."""
_WAIT_AFTER_REFUSAL = timedelta(minutes=5)


class _Stopped(Exception):
    """The worker is leaving."""


class GitHubPoller:
    """Makes a pass over the due polls whenever it is asked to. Its thread starts with the first that is due."""

    def __init__(
        self, store: Store, home: Home, config: Callable[[], Config], wake: Callable[[], None], *, is_tick: bool
    ) -> None:
        self._store, self._home, self._config, self._wake, self._is_tick = store, home, config, wake, is_tick
        self._thread = threading.Thread(target=self._run_passes, name="github-poller", daemon=True)
        self._asked, self._is_stopped = threading.Event(), False
        self._due: list[str] = []
        self._sign_ins: dict[RepositoryAccess, tuple[SignedInRepository, float]] = {}
        self._has_passed = False

    @property
    def is_busy(self) -> bool:
        return self._asked.is_set()

    @property
    def _early(self) -> timedelta:
        """How early a poll may be made. A tick that comes a moment sooner than the last must not wait for the next."""
        return self._config().github.poll_every / 4 if self._is_tick else timedelta(0)

    def start_due_polls(self) -> bool:
        """Start a pass if one is needed and none is under way, and return whether it did. A tick makes only one."""
        if self.is_busy or (self._is_tick and self._has_passed):
            return False
        with self._store.read() as tx:
            self._due, self._has_passed = tx.polls.list_due(tx.now + self._early), True
        if self._due:
            self._asked.set()
            if not self._thread.ident:
                self._thread.start()
        return bool(self._due)

    def stop(self) -> None:
        self._is_stopped = True
        if self._thread.is_alive():
            self._asked.set()
            self._thread.join()
        self._asked.clear()

    def _run_passes(self) -> None:
        while not self._is_stopped and self._asked.wait():
            for task_id in self._due:
                try:
                    with suppress(_Stopped, StoreUnavailable):
                        self._poll_if_due(task_id)
                except Exception:  # other tasks go on, whatever is wrong here
                    log.exception("A poll of GitHub failed, and will be tried again.")
            self._close_sign_ins(time.monotonic() - _SIGN_IN_SECONDS)
            self._asked.clear()
            if self._is_tick:
                self._wake()
        self._close_sign_ins(time.monotonic())

    def _poll_if_due(self, task_id: str) -> None:
        from remit.github_events.polling import TaskChanged, TaskPoll

        self._raise_if_stopped()
        with self._store.write() as tx:
            claimed = claim_poll(tx, task_id, self._config().github.poll_every, self._early)
            began_at = tx.now
        if not claimed:
            return
        (task, poll), reading, wait, is_lasting = claimed, None, 0.0, False
        try:
            reading = TaskPoll(self._store, task, poll, self._sign_in(task))
            reading.run()
            poll = replace(poll, polled_at=began_at, error=None)
        except (TaskChanged, _Stopped):
            pass
        except Refused as error:
            poll = replace(poll, error=error.message)
        except AttemptEnded as error:
            is_lasting = error.reason is not Reason.UNAVAILABLE
            wait = _WAIT_AFTER_REFUSAL.total_seconds() if is_lasting else getattr(error, "after", None) or 0.0
            poll = replace(poll, error=error.detail or str(error))
        if reading:
            poll, wait = replace(poll, position=reading.position), max(wait, reading.pause)
        self._record(task, poll, wait, reading.loss if reading and not poll.error else None, is_lasting=is_lasting)

    def _record(self, task: Task, poll: Poll, wait: float, loss: str | None, *, is_lasting: bool) -> None:
        with self._store.write() as tx:
            # GitHub's wait must pass in full, even for a tick.
            due_at = max(poll.due_at, tx.now + timedelta(seconds=wait) + self._early) if wait else poll.due_at
            if record_poll(tx, task, replace(poll, due_at=due_at), loss, is_lasting=is_lasting):
                log.warning(
                    "%s  %s", task.name, f"cannot poll GitHub. {poll.error!s}" if poll.error else "polls again."
                )

    def _sign_in(self, task: Task) -> "SignedInRepository":
        """Sign in to the task's repository, or use an earlier sign-in, since each counts against the rate limit."""
        from remit.github_events.access import find_access

        access = find_access(self._store, self._home, self._config().github, task)
        if access not in self._sign_ins:
            api = access.open_client(self._home, self._raise_if_stopped)
            try:
                self._sign_ins[access] = access.sign_in(api), time.monotonic()
            except BaseException:
                api.close()
                raise
        return self._sign_ins[access][0]

    def _close_sign_ins(self, made_by: float) -> None:
        for access in [access for access, (_, made_at) in self._sign_ins.items() if made_at <= made_by]:
            self._sign_ins.pop(access)[0].api.close()

    def _raise_if_stopped(self) -> None:
        if self._is_stopped:
            raise _Stopped
