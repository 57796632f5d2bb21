"""Connects a running worker to what can end it: signals, and a handover to a new server."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from remit.cli.signals import on_signals, on_stop_signal
from remit.model.errors import Refused
from remit.model.messages.wording import format_count
from remit.runner.code_version import CodeWatch
from remit.scheduler.loop import Loop
from remit.scheduler.no_scheduler import NoScheduler
from remit.scheduler.sweep_result import SweepTotals
from remit.server import waiter
from remit.server.bots.launcher import BotLauncher
from remit.server.handover import Handover, ServerControls
from remit.server.json_log import event
from remit.server.launcher import ListeningSocket

log = logging.getLogger(__name__)

_LEAVE_STORE_SECONDS = 30


class ServerProcess:
    """The process of a server, worker or tick. Stops its loop and closes its port on a signal or a handover."""

    def __init__(self, actor: str, handover: Handover | None) -> None:
        """A tick has no `handover`. Runs that a second stop signal cancels are cancelled in the name of `actor`."""
        self.totals = SweepTotals()
        self.is_outdated = handover.is_outdated if handover else CodeWatch().has_changed
        self.has_left_store = False
        """Whether this is a tick that left the store because Remit's files changed while it had runs going."""
        self._actor = actor
        self._handover = handover
        self._signals, self._listening = ExitStack(), ExitStack()
        self._port: ListeningSocket | None = None
        self._bots: BotLauncher | None = None
        self._is_stopping = False

    def listen(self, listener: AbstractContextManager[tuple[str, ListeningSocket]]) -> str:
        """Open the HTTP port until `stop_listening`, and return the server's URL."""
        url, self._port = self._listening.enter_context(listener)
        return url

    def listen_to_bots(self, launcher: BotLauncher) -> None:
        """Have `check_bots` keep two-way channels heard, until `stop_listening`."""
        self._bots = launcher
        self._listening.callback(launcher.close)

    def check_bots(self) -> None:
        if self._bots:
            self._bots.check()

    def stop_listening(self) -> None:
        self._port = None
        self._listening.close()

    @contextmanager
    def supervising(self, loop: Loop | NoScheduler) -> Iterator[None]:
        """Let signals and a handover stop the loop. From here until `close`, a signal does not kill this process."""
        if not (handover := self._handover):
            self._signals.enter_context(on_stop_signal(lambda: self._stop(loop)))
            yield
            self.has_left_store = loop.has_left_store.is_set() and not self._is_stopping
            return

        def handle_signal(number: int) -> None:
            handover.handle_signal(meaning := waiter.interpret_signal(number, handover.if_no_terminal))
            if meaning == "stop":
                self._stop(loop)

        self._signals.enter_context(on_signals(waiter.SIGNALS, handle_signal))
        server = ServerControls(
            lambda: self._drain_after_handover(loop),
            lambda: self._leave_store(loop),
            self.stop_listening,
            lambda: self._port,
        )
        with handover.watching(server):
            yield
        if loop.has_left_store.is_set() and not (handover.has_handed_over or self._is_stopping):
            raise Refused("This server left the store to a newer Remit, which then failed to start.")

    def close(self) -> None:
        """Put back the signal handlers that were there before."""
        self._signals.close()

    def _stop(self, loop: Loop | NoScheduler) -> None:
        """Drain the loop on the first request to stop, and cancel its runs on a later one."""
        if self._is_stopping:
            log.info(
                "Cancelling %s.", format_count(loop.unfinished, "run"), extra=event("cancelling", runs=loop.unfinished)
            )
            loop.abort(self._actor)
        else:
            if loop.unfinished:
                waiting = f"Waiting for {format_count(loop.unfinished, 'run')} to finish. Stop again to cancel."
                log.info("%s", waiting, extra=event("draining", runs=loop.unfinished))
            loop.drain()
        self._is_stopping = True

    def _drain_after_handover(self, loop: Loop | NoScheduler) -> None:
        """Give up the schedule and the port to the new server, and finish the runs that are going."""
        if loop.running:
            finishing = f"The new one has taken over. This one finishes {format_count(loop.running, 'run')}."
            log.info("%s", finishing, extra=event("draining", runs=loop.running))
        # Older code may not understand what newer code stores, even in the same format.
        loop.leave_store() if self.is_outdated() else loop.drain()
        self.stop_listening()

    def _leave_store(self, loop: Loop | NoScheduler) -> None:
        """Close the port and the store, so that a newer Remit can upgrade the store, and wait for that to close."""
        self.stop_listening()
        loop.leave_store()
        loop.has_left_store.wait(_LEAVE_STORE_SECONDS)
