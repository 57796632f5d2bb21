"""Queries on stored channels, and on each person's default channel."""

from sqlalchemy import bindparam, delete, insert, select

from remit.model.channels.stored import ChannelRecords, StoredChannel
from remit.store.collections.base import Queries
from remit.store.collections.bots import BotQueries
from remit.store.collections.people import OwnerQueries
from remit.store.collections.secrets import SecretQueries
from remit.store.schema import channels, default_channels

_ALL = select(channels).order_by(channels.c.name, channels.c.owner)
_USABLE = _ALL.where((channels.c.owner == bindparam("of_owner")) | channels.c.is_shared)
_DEFAULT = select(default_channels.c.name).where(default_channels.c.owner == bindparam("of_owner"))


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
        sealed = {name: secrets.get_for_owner(name) for name in {first, *(channel.owner for channel in stored)}}
        paired = BotQueries(self._connection).list_paired()
        return ChannelRecords(owners.get_by_name(owner), stored, self.get_default(owner), first, sealed, paired)

    def get_default(self, owner: str) -> str | None:
        return next((row.name for row in self._rows(_DEFAULT, of_owner=owner)), None)

    def set_default(self, owner: str, name: str | None) -> None:
        self._connection.execute(delete(default_channels).where(default_channels.c.owner == owner))
        self._write(insert(default_channels), [{"owner": owner, "name": name}] if name else [])
