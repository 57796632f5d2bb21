"""A channel that is kept in the store, and what the store knows of the channels that one person may use."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import field
from datetime import datetime

from remit.model.channels.pairing import Pairing
from remit.model.errors import BadInput
from remit.model.fast_dataclass import frozen
from remit.model.people import Person
from remit.model.secrets.secret import Secret

_NAME_CHARS = 100
_SECRET_PREFIX = "REMIT_CHANNEL_"


@frozen
class StoredChannel:
    """A channel that a person has added. Its address is one of their secrets."""

    owner: str
    name: str
    is_shared: bool
    """Whether everyone's tasks may name it, and not only its owner's."""
    description: str
    """The service and its host, which are safe to show."""
    address_secret: str
    other_secrets: Sequence[str]
    """The secrets that its address names as `${NAME}`."""
    added_at: datetime


@frozen
class ChannelRecords:
    """What the store holds for finding and using one person's channels, apart from those in the config."""

    person: Person
    stored: Sequence[StoredChannel]
    """Their own channels, and those that are shared."""
    default: str | None
    """The name of the channel that hears of their tasks that name none."""
    first_owner: str
    secrets: Mapping[str, Mapping[str, Secret]] = field(repr=False)
    """The sealed secrets of the first owner and of those channels' owners, by owner."""
    people: Mapping[str, Person]
    """The same owners, by name."""
    pairings: Sequence[Pairing] = ()
    """Everyone's paired chat accounts."""


def check_channel_name(written: str) -> str:
    """Return a valid name for a stored channel, in lower case, or raise BadInput."""
    if not re.fullmatch(rf"[a-z0-9][a-z0-9_-]{{0,{_NAME_CHARS - 1}}}", name := written.strip().lower()):
        # The name is not quoted, as it may be an address that was typed in its place.
        raise BadInput(f"A channel's name is up to {_NAME_CHARS} of a-z, 0-9, - and _, as in phone.", key="name")
    return name


def get_address_secret(name: str) -> str:
    """Return the name of the secret that holds a stored channel's address. No grant can name it."""
    return _SECRET_PREFIX + name


def is_address_secret(name: str) -> bool:
    return name.startswith(_SECRET_PREFIX)
