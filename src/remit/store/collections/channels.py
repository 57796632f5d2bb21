"""Queries on stored channels, on each person's default channel, and on the messages that fail to reach a channel."""

from datetime import datetime

from sqlalchemy import bindparam, case, delete, func, insert, select, update

from remit.model.channels.stored import ChannelRecords, StoredChannel
from remit.model.channels.trouble import ChannelTrouble
from remit.model.delivery import Delivery, DeliveryStatus
from remit.model.notices import NoticeKind
from remit.model.repository import GITHUB_PREFIX
from remit.store.collections.base import Queries, unindexed
from remit.store.collections.bots import BotQueries
from remit.store.collections.outbox import DELIVERIES, delivery_from_row
from remit.store.collections.people import OwnerQueries
from remit.store.collections.secrets import SecretQueries
from remit.store.schema import channels, default_channels, deliveries, notices, tasks

_ALL = select(channels).order_by(channels.c.name, channels.c.owner)
_USABLE = _ALL.where((channels.c.owner == bindparam("of_owner")) | channels.c.is_shared)
_DEFAULT = select(default_channels.c.name).where(default_channels.c.owner == bindparam("of_owner"))

_KEY = deliveries.c.channel_owner + "/" + deliveries.c.channel
_IS_MESSAGE = ~deliveries.c.channel.startswith(GITHUB_PREFIX)
_IS_PENDING = deliveries.c.status == DeliveryStatus.PENDING
_LATEST_FAILED = func.max(case((deliveries.c.error.is_not(None), deliveries.c.seq)))
_TROUBLE = (
    select(
        deliveries.c.owner,
        func.count(case((_IS_PENDING, 1))),
        func.count(case((~_IS_PENDING, 1))),
        func.min(case((_IS_PENDING, deliveries.c.failing_since))),
        _LATEST_FAILED,
    )
    .where(deliveries.c.status.in_([DeliveryStatus.PENDING, DeliveryStatus.DEAD]), _IS_MESSAGE)
    .group_by(deliveries.c.owner, deliveries.c.channel_owner, deliveries.c.channel)
    .having(_LATEST_FAILED.is_not(None))
)
_IS_REPORT = (notices.c.kind == NoticeKind.CHANNEL) & (notices.c.subject == bindparam("key"))
_FAILING = (
    select(tasks.c.owner, _KEY.label("key"), func.min(deliveries.c.failing_since), func.min(deliveries.c.seq))
    .select_from(deliveries.join(tasks))
    .where(deliveries.c.next_try_at.is_not(None), deliveries.c.failing_since <= bindparam("before"), _IS_MESSAGE)
    .group_by(tasks.c.owner, deliveries.c.channel_owner, deliveries.c.channel)
)
_LAST_REPORT = (
    select(*notices.c["created_at", "dismissed_at"])
    .where(_IS_REPORT, unindexed(notices.c.owner) == bindparam("of_owner"))
    .order_by(notices.c.seq.desc())
    .limit(1)
)
_DISMISS_REPORTS = update(notices).where(notices.c.dismissed_at.is_(None), _IS_REPORT)


class ChannelQueries(Queries):
    def add(self, channel: StoredChannel) -> None:
        self._write(insert(channels), [vars(channel)])

    def remove(self, owner: str, name: str) -> None:
        self._connection.execute(delete(channels).where(channels.c.owner == owner, channels.c.name == name))

    def list_all(self) -> list[StoredChannel]:
        return [StoredChannel(**row._asdict()) for row in self._rows(_ALL)]

    def list_usable(self, owner: str) -> list[StoredChannel]:
        """Return the owner's own channels and the shared ones."""
        return [StoredChannel(**row._asdict()) for row in self._rows(_USABLE, of_owner=owner)]

    def read_records(self, owner: str) -> ChannelRecords:
        """Return all that is needed to find one of the owner's channels and to send to it."""
        owners, secrets = OwnerQueries(self._connection), SecretQueries(self._connection)
        stored = self.list_usable(owner)
        first = owners.get_first().name
        people = {name: owners.get_by_name(name) for name in {first, *(channel.owner for channel in stored)}}
        sealed = {name: secrets.get_for_owner(name) for name in people}
        person = people.get(owner) or owners.get_by_name(owner)
        paired = BotQueries(self._connection).list_paired()
        return ChannelRecords(person, stored, self.get_default(owner), first, sealed, people, paired)

    def get_default(self, owner: str) -> str | None:
        return next((row.name for row in self._rows(_DEFAULT, of_owner=owner)), None)

    def set_default(self, owner: str, name: str | None) -> None:
        self._connection.execute(delete(default_channels).where(default_channels.c.owner == owner))
        self._write(insert(default_channels), [{"owner": owner, "name": name}] if name else [])

    def list_trouble(self, owner: str | None) -> list[ChannelTrouble]:
        """Sum up, for each person and channel, the messages that have failed. With no `owner`, it is for everyone."""
        rows = self._rows(_TROUBLE.where(deliveries.c.owner == owner) if owner else _TROUBLE)
        return [ChannelTrouble(row[0], row[1], row[2], row[3], self._get_delivery(row[4])) for row in rows]

    def list_unreported_failures(self, before: datetime) -> list[Delivery]:
        """For each person and channel that has failed since `before`, with no notice of it, return one message."""
        unreported = []
        for owner, key, since, seq in self._rows(_FAILING, before=before):
            reports = self._rows(_LAST_REPORT, key=key, of_owner=owner)
            if not any(report.dismissed_at is None or report.created_at >= since for report in reports):
                unreported.append(self._get_delivery(seq))
        return unreported

    def dismiss_failure_notices(self, key: str, now: datetime, actor: str) -> None:
        self._write(_DISMISS_REPORTS, [{"key": key, "dismissed_at": now, "dismissed_by": actor}])

    def list_pending(self, key: str) -> list[Delivery]:
        """Return everyone's messages that are still to be sent to the channel with this key."""
        return [delivery_from_row(row._asdict()) for row in self._rows(DELIVERIES.where(_IS_PENDING, _KEY.in_([key])))]

    def _get_delivery(self, seq: int) -> Delivery:
        return delivery_from_row(self._rows(DELIVERIES.where(deliveries.c.seq == seq))[0]._asdict())
