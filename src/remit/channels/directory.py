"""Finds a channel by name among all that one person may use: their own, the config's and the shared ones."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from remit.channels.settings import ChannelSettings
from remit.model.advice import Command, inline_step, next_step
from remit.model.channels.stored import ChannelRecords, StoredChannel, is_address_secret
from remit.model.delivery import format_channel_key
from remit.model.errors import BadInput
from remit.model.people import Person
from remit.model.secrets.secret import Secret
from remit.model.text.spelling import did_you_mean


@dataclass(frozen=True)
class Channel:
    """A channel with the sealed secrets that it may use. `delivery.reveal_channel` gives its address."""

    name: str
    source: ChannelSettings | StoredChannel
    keeper: Person
    """The person whose secrets it uses: whoever added it, or the first owner for one in the config."""
    sealed: Mapping[str, Secret] = field(repr=False)

    @property
    def owner(self) -> str:
        """The person whose own channel this is, or "" if it is everyone's."""
        return self.source.owner if isinstance(self.source, StoredChannel) and not self.source.is_shared else ""

    @property
    def key(self) -> str:
        return format_channel_key(self.owner, self.name)

    @property
    def is_stored(self) -> bool:
        return isinstance(self.source, StoredChannel)

    @property
    def kind(self) -> Literal["own", "shared", "config"]:
        return "own" if self.owner else "shared" if self.is_stored else "config"

    @property
    def description(self) -> str:
        """The service and its host, which are safe to show."""
        return self.source.description if isinstance(self.source, StoredChannel) else self.source.safe_description

    @property
    def secret_names(self) -> tuple[str, ...]:
        if isinstance(self.source, StoredChannel):
            return (self.source.address_secret, *self.source.other_secrets)
        return self.source.secret_names

    def explain_missing_secrets(self) -> str | None:
        """Say which of its secrets are not set and what to do, or return None if all are."""
        if not (missing := [name for name in self.secret_names if name not in self.sealed]):
            return None
        if self.is_stored and is_address_secret(missing[0]):
            again = Command("channel add", self.name, "URL --replace")
            return "Its address has been deleted. " + next_step("To give it again", again)
        set_them = inline_step("{}", *(Command("secret set", name) for name in missing))
        return f"It needs {', '.join(missing)}, which nobody has set. " + set_them


class ChannelDirectory:
    """The channels that one person's tasks may name. Where names clash, their own comes first, then the config's."""

    def __init__(self, configured: Mapping[str, ChannelSettings], records: ChannelRecords) -> None:
        self.records = records
        first = records.first_owner
        stored = [
            Channel(one.name, one, records.people[one.owner], records.secrets[one.owner]) for one in records.stored
        ]
        self._by_name = {channel.name: channel for channel in stored if channel.owner}
        own = set(self._by_name)
        for name, settings in configured.items():
            if name.casefold() not in own:
                self._by_name[name] = Channel(name, settings, records.people[first], records.secrets[first])
        taken = {name.casefold() for name in self._by_name}
        self._by_name |= {channel.name: channel for channel in stored if channel.name not in taken}

    def __iter__(self) -> Iterator[Channel]:
        return iter(self._by_name.values())

    def find(self, written: str) -> Channel | None:
        """Return the channel of this name, whatever its letter case."""
        matches = (channel for channel in self if channel.name.casefold() == written.casefold())
        return self._by_name.get(written) or next(matches, None)

    def get(self, written: str) -> Channel:
        """Return the channel of this name, or raise BadInput."""
        if channel := self.find(written):
            return channel
        raise explain_unknown_channel(written, list(self._by_name))

    @property
    def default(self) -> Channel | None:
        return self.find(self.records.default) if self.records.default else None

    def suggest_default(self) -> str:
        """Return the step that gives the person a default channel."""
        if first := next(iter(self), None):
            return next_step("To be told", Command("channel default", first.name))
        return next_step("To be told", Command("channel add", "NAME", "URL --default"))


def explain_unknown_channel(written: str, known: list[str]) -> BadInput:
    hint = did_you_mean(written, known, next_step("To add it", Command("channel add", written[:80], "URL")))
    return BadInput(f"there is no channel {written[:80]!r}. " + hint)
