"""Sends deliveries and pings the `heartbeat` address, each in a thread, so that no destination can hold up a run."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from remit.channels.port import Result, TryLater
from remit.config import Config
from remit.delivery import send_message, send_to_github
from remit.home import Home
from remit.model.channels.stored import ChannelRecords
from remit.model.delivery import Delivery
from remit.model.errors import RemitError
from remit.model.secrets.secret import Secret
from remit.scheduler.delivery.compose import build_message
from remit.store import Store

log = logging.getLogger(__name__)

MAX_CONCURRENT_SENDS = 16
"""The most deliveries that one worker sends at a time."""


@dataclass(frozen=True)
class ClaimedDelivery:
    """A delivery that this worker has claimed, with the secrets that sending it may need."""

    delivery: Delivery
    channels: ChannelRecords
    instance_secrets: Mapping[str, Secret]
    """The sealed secrets that config.toml refers to, such as the GitHub App's key."""
    owner_secrets: Mapping[str, Secret] = field(default_factory=dict)
    """The sealed secrets of the task's owner, with whose access GitHub is reached."""


class DeliverySender:
    """Sends deliveries on threads, keeps each result until it has been stored, and calls `wake` when one is ready."""

    def __init__(self, store: Store, home: Home, config: Callable[[], Config], wake: Callable[[], None]) -> None:
        self._store = store
        self._home = home
        self._config = config
        self._wake = wake
        self._channel_by_delivery: dict[str, str] = {}
        self._results: dict[str, Result] = {}
        self._cancelled: set[str] = set()
        self.for_github: dict[str, Delivery] = {}
        """The pull requests and actions that are being sent, by delivery id."""
        self._next_ping_at = 0.0
        self._is_beating = False

    def find_busy_channels(self, stored: Mapping[str, Result]) -> set[str]:
        """Return the channels that are busy, given these newly stored results.

        A channel is busy until the result of its send has been stored.
        """
        return {channel for delivery_id, channel in self._channel_by_delivery.items() if delivery_id not in stored}

    @property
    def is_busy(self) -> bool:
        return bool(self._channel_by_delivery) or self._is_beating

    @property
    def results(self) -> dict[str, Result]:
        return dict(self._results)

    def forget(self, stored: Mapping[str, Result]) -> None:
        """Drop results that have been stored, which frees their channels."""
        for delivery_id in stored:
            del self._results[delivery_id], self._channel_by_delivery[delivery_id]
            self.for_github.pop(delivery_id, None)
            self._cancelled.discard(delivery_id)

    def cancel(self, delivery_id: str) -> None:
        """Tell the thread that is sending a delivery to GitHub to stop."""
        self._cancelled.add(delivery_id)

    def send(self, claim: ClaimedDelivery) -> None:
        self._channel_by_delivery[claim.delivery.id] = claim.delivery.channel_key
        if claim.delivery.is_for_github:
            self.for_github[claim.delivery.id] = claim.delivery
        threading.Thread(target=self._send, args=(claim, self._config()), name="delivery", daemon=True).start()

    def send_heartbeat_if_due(self) -> float:
        """Ping the heartbeat address if that is due, and return the seconds until the next time."""
        settings = self._config().scheduler
        if not settings.heartbeat:
            return float("inf")
        if time.monotonic() >= self._next_ping_at and not self._is_beating:
            self._next_ping_at, self._is_beating = time.monotonic() + settings.heartbeat_every.total_seconds(), True
            threading.Thread(
                target=self._send_heartbeat, args=(settings.heartbeat,), name="heartbeat", daemon=True
            ).start()
        return max(1.0, self._next_ping_at - time.monotonic())

    def _send(self, claim: ClaimedDelivery, config: Config) -> None:
        delivery = claim.delivery
        try:
            if delivery.is_for_github:
                secrets = claim.owner_secrets, claim.instance_secrets
                files, run_id = self._store.run_files, delivery.run_id or ""
                bundle = files.get_branch_bundle(run_id) if delivery.is_pull_request else None
                result = send_to_github(
                    self._home, config, delivery, *secrets, lambda: delivery.id in self._cancelled, bundle
                )
            else:
                message = build_message(self._store, delivery, config.api.url)
                result = send_message(self._home, config, delivery.channel, claim.channels, message, delivery)
        except RemitError as error:  # a channel or secret that is missing may yet be put back
            result = TryLater(error.message, parts_sent=delivery.parts_sent)
        except Exception as error:
            # Without a result the channel would stay busy. The error's text is left out, as it may hold an address.
            result = TryLater(
                f"Remit met an error of its own ({type(error).__name__}).", parts_sent=delivery.parts_sent
            )
        self._results[delivery.id] = result
        self._wake()

    def _send_heartbeat(self, address: str) -> None:
        from remit.channels.send import ping

        if why := ping(address):
            log.warning("The heartbeat did not arrive: %s", why)
        self._is_beating = False
        self._wake()
