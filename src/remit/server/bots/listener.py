"""Listens to each bot whose lease this process can hold, and shows on its messages how their requests were settled."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from remit.channels.bots.address import BotAddress
from remit.channels.bots.clients import open_bot
from remit.channels.bots.port import BotFailed, ButtonPress, Card, ChatText, PostRef
from remit.channels.port import TryLater
from remit.config import Config
from remit.control.bots import listening
from remit.control.bots.events import handle_event
from remit.control.session import Session
from remit.home import Home
from remit.model.access.actor import SCHEDULER, Actor
from remit.model.channels.pairing import LISTENER_LEASE, ChatPost
from remit.model.ids import new_id
from remit.server.json_log import event
from remit.store import Store, StoreUnavailable

log = logging.getLogger(__name__)

RENEW_SECONDS = LISTENER_LEASE.total_seconds() / 4
SETTLE_SECONDS = 2.0
"""How often to look for requests that were settled somewhere else."""
RECONNECT_SECONDS = (0.2, 1, 2, 5, 15, 30)
"""The wait after each failure in a row."""
_LONGEST_EDIT_WAIT = 3600


def listen_to_bots(store: Store, home: Home, config: Callable[[], Config], stop: threading.Event) -> None:
    """Listen until `stop` is set or this process holds no lease. Raises RemitError if it cannot renew them."""

    def open_session() -> Session:
        return Session(store, home, Actor(SCHEDULER, "", frozenset()), config)

    holder = new_id()
    listeners: dict[BotAddress, BotListener] = {}
    try:
        while not stop.is_set():
            errors = {address.bot: listener.error for address, listener in listeners.items()}
            if not (held := set(listening.claim_bots(open_session(), holder, errors).values())):
                return
            for address in listeners.keys() - held:
                listeners.pop(address).stop()
            for address in held - listeners.keys():
                listeners[address] = BotListener(open_session, address)
                listeners[address].start()
            stop.wait(RENEW_SECONDS)
    finally:
        for listener in listeners.values():
            listener.stop()
        with suppress(StoreUnavailable):
            listening.release_bots(open_session(), holder)


class BotListener:
    """One bot's two threads: one takes its events, and the other edits its messages, so that no edit delays a press."""

    def __init__(self, open_session: Callable[[], Session], address: BotAddress) -> None:
        self.error: str | None = None
        """Why the bot cannot be heard at present."""
        self._open_session = open_session
        self._address = address
        self._bot = open_bot(address)
        self._stop, self._has_news = threading.Event(), threading.Event()
        self._connected_at: float | None = None
        self._edit_retries: dict[ChatPost, tuple[float, float]] = {}
        """For each message that could not be edited, when to try again and how long that wait is."""

    def start(self) -> None:
        for work in (self._listen, self._settle):
            threading.Thread(target=work, name="bot", daemon=True).start()

    def stop(self) -> None:
        self._stop.set()
        self._has_news.set()

    def _listen(self) -> None:
        failures = 0
        while not self._stop.is_set():
            try:
                return self._bot.listen(self._handle, self._note_connected, self._stop)
            except BotFailed as failed:
                why, wait = failed.result.why, getattr(failed.result, "after", None) or 0
            except StoreUnavailable as error:
                why, wait = error.message, 0
            except Exception as error:  # its text may hold a token
                why, wait = f"Remit met an error of its own ({type(error).__name__}).", 0
            # A connection that is lost as soon as it is made, as when two programs poll, is still a failure.
            has_lasted = self._connected_at and time.monotonic() - self._connected_at > RECONNECT_SECONDS[-1]
            failures, self._connected_at = 0 if has_lasted else failures, None
            if why != self.error:
                log.warning("%s cannot be heard: %s", self._address.service.label, why, extra=event("bot"))
            self.error = why
            self._stop.wait(max(wait, RECONNECT_SECONDS[min(failures, len(RECONNECT_SECONDS) - 1)]))
            failures += 1
        return None

    def _note_connected(self) -> None:
        if not self._connected_at:
            log.info("Listening to %s.", self._address.service.label, extra=event("bot"))
            self._connected_at, self.error = time.monotonic(), None

    def _handle(self, happened: ButtonPress | ChatText) -> str | None:
        try:
            answer = handle_event(self._open_session(), self._address, happened)
        except StoreUnavailable:
            raise
        except Exception:  # if it were repeated, it would hold up every later event
            log.exception(
                "An event from %s failed.", self._address.service.label, extra=event("error", code="internal")
            )
            return "Remit met an error of its own. Its log says more."
        self._has_news.set()
        return answer

    def _settle(self) -> None:
        while not self._stop.is_set():
            self._has_news.clear()
            try:
                for post, card in listening.list_settled_cards(session := self._open_session(), self._address):
                    if not self._stop.is_set() and self._edit(post, card):
                        listening.close_post(session, post)
            except StoreUnavailable:
                pass  # renewing the lease reports that
            except Exception as error:
                log.error("A message could not be settled (%s).", type(error).__name__, extra=event("bot"))
                self._stop.wait(RECONNECT_SECONDS[-1])
            self._has_news.wait(SETTLE_SECONDS)

    def _edit(self, post: ChatPost, card: Card) -> bool:
        """Edit a message, unless it is too soon to try again. Return whether there is no more to do for it."""
        try_at, wait = self._edit_retries.get(post, (0.0, SETTLE_SECONDS / 4))
        if time.monotonic() < try_at:
            return False
        try:
            self._bot.edit_card(PostRef(post.chat, post.message), card)
        except BotFailed as failed:
            if isinstance(failed.result, TryLater):
                wait = min(max(wait * 2, failed.result.after or 0), _LONGEST_EDIT_WAIT)
                self._edit_retries[post] = time.monotonic() + wait, wait
                return False
        self._edit_retries.pop(post, None)
        return True
