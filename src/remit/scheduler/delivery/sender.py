"""Sends deliveries and heartbeats, each in a thread, so that no destination can hold up a run."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from remit.channels.port import Message, Result, TryLater
from remit.config import Config
from remit.delivery import open_pull_request, send_message
from remit.home import Home
from remit.model.delivery import Delivery
from remit.model.errors import RemitError
from remit.model.secrets.secret import Secret
from remit.store import Store

log = logging.getLogger(__name__)

AT_ONCE = 16


@dataclass(frozen=True)
class ClaimedDelivery:
    delivery: Delivery
    sealed: Mapping[str, Secret]
    owners_sealed: Mapping[str, Secret] = field(default_factory=dict)
    """For a pull request, which is made with the access of its task's owner."""


class DeliverySender:
    def __init__(self, store: Store, home: Home, config: Callable[[], Config], ring: Callable[[], None]) -> None:
        self._store = store
        self._home = home
        self._config = config
        self._ring = ring
        self._channels: dict[str, str] = {}
        self._results: dict[str, Result] = {}
        self._called_off: set[str] = set()
        self.pull_requests: dict[str, Delivery] = {}
        """Those that are on their way."""
        self._beat_at = 0.0
        self._is_beating = False

    def channels_busy_but_for(self, stored: Mapping[str, Result]) -> set[str]:
        """A channel is busy until the result of the send has been stored."""
        return {channel for delivery_id, channel in self._channels.items() if delivery_id not in stored}

    @property
    def is_busy(self) -> bool:
        return bool(self._channels) or self._is_beating

    @property
    def results(self) -> dict[str, Result]:
        return dict(self._results)

    def forget(self, stored: Mapping[str, Result]) -> None:
        for delivery_id in stored:
            del self._results[delivery_id], self._channels[delivery_id]
            self.pull_requests.pop(delivery_id, None)
            self._called_off.discard(delivery_id)

    def call_off(self, delivery_id: str) -> None:
        self._called_off.add(delivery_id)

    def send(self, parcel: ClaimedDelivery) -> None:
        self._channels[parcel.delivery.id] = parcel.delivery.channel
        if parcel.delivery.is_pull_request:
            self.pull_requests[parcel.delivery.id] = parcel.delivery
        threading.Thread(target=self._send, args=(parcel, self._config()), name="courier", daemon=True).start()

    def beat(self) -> float:
        """Tell the heartbeat address that the scheduler is at work, if that is due. Seconds until the next time."""
        settings = self._config().scheduler
        if not settings.heartbeat:
            return float("inf")
        if time.monotonic() >= self._beat_at and not self._is_beating:
            self._beat_at, self._is_beating = time.monotonic() + settings.heartbeat_every.total_seconds(), True
            threading.Thread(target=self._beat, args=(settings.heartbeat,), name="heartbeat", daemon=True).start()
        return max(1.0, self._beat_at - time.monotonic())

    def _send(self, parcel: ClaimedDelivery, config: Config) -> None:
        one = parcel.delivery
        message = Message(one.id, one.event, one.title, one.body, one.created_at, one.data)
        try:
            if one.is_pull_request:
                secrets = parcel.owners_sealed, parcel.sealed
                bundle = self._store.run_files.branch(one.run_id or "")
                result = open_pull_request(
                    self._home, config, one, *secrets, lambda: one.id in self._called_off, bundle
                )
            else:
                result = send_message(self._home, config, one.channel, parcel.sealed, message, one.parts_sent)
        except RemitError as error:  # a channel or secret that is missing may yet be put back
            result = TryLater(error.message, parts_sent=one.parts_sent)
        except Exception as error:  # with no result its channel would stay busy. Its text may hold an address.
            result = TryLater(f"Remit met an error of its own ({type(error).__name__}).", parts_sent=one.parts_sent)
        self._results[one.id] = result
        self._ring()

    def _beat(self, address: str) -> None:
        from remit.channels.send import ping

        if why := ping(address):
            log.warning("The heartbeat did not arrive: %s", why)
        self._is_beating = False
        self._ring()
