"""A pairing of a person with their chat account, the code that makes one, and the records that a bot needs."""

import re
from datetime import datetime, timedelta
from enum import StrEnum
from secrets import choice

from remit.model.fast_dataclass import frozen

CODE_MINUTES = 10
CODE_LIFE = timedelta(minutes=CODE_MINUTES)
LISTENER_LEASE = timedelta(seconds=20)
"""How long a listener keeps a bot to itself without renewing its lease."""

_CODE_LETTERS = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"
_CODE = re.compile(f"([{_CODE_LETTERS}]{{5}})[- ]?([{_CODE_LETTERS}]{{5}})")


# A chat service in which a person can answer Remit. A docstring would show in the API.
class ChatService(StrEnum):
    TELEGRAM = "telegram"
    SLACK = "slack"

    @property
    def label(self) -> str:
        return self.capitalize()


@frozen
class Pairing:
    """Lets one chat account act for a person through one bot. Until its code has been used, it has no account.

    It is backed by a token, so it ends in all the ways that a token does.
    """

    token_id: str
    owner: str
    bot: str
    """A digest of the bot's token. Channels that share a bot share its pairings and its listener."""
    service: ChatService
    channel: str
    """The name of the channel that it was made for."""
    created_at: datetime
    account: str | None = None
    """The service's id of the chat account."""
    account_name: str | None = None
    chat: str | None = None
    """Where the code was sent. The person's messages go there, unless the channel's address names a chat."""

    def name_actor(self, channel: str | None = None) -> str:
        """Return the name under which the account's changes are recorded, with the channel that they came through."""
        return f"{self.owner} ({self.service.label} channel {channel or self.channel})"


@frozen
class ChatPost:
    """A message that a bot has sent, which carries a delivery or a part of one."""

    bot: str
    chat: str
    message: str
    delivery_id: str
    is_open: bool = False
    """Whether it still shows a request as waiting."""


@frozen
class ListenerLease:
    """One process's sole right to listen to a bot, with how that is going."""

    bot: str
    holder: str
    host: str
    renewed_at: datetime
    error: str | None = None

    def is_held(self, now: datetime) -> bool:
        return abs(now - self.renewed_at) < LISTENER_LEASE  # the clock may have been set back


def new_pairing_code() -> str:
    """Make a code of nearly 50 random bits, with no letter that is easily taken for another."""
    return "-".join("".join(choice(_CODE_LETTERS) for _ in range(5)) for _ in range(2))


def parse_pairing_code(written: str) -> str | None:
    """Return a code in the form in which it was issued, or None if the text is not one."""
    match = _CODE.fullmatch(written.strip().upper())
    return match and f"{match[1]}-{match[2]}"
