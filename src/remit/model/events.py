"""An event whose sender has been authenticated. All of it is data."""

import re
from dataclasses import dataclass, field

from remit.model.errors import BadInput
from remit.model.github.filters import GitHubEvent
from remit.model.limits import KEY_CHARS
from remit.model.run import Trigger

EVENT_KEYS = (f"{Trigger.WEBHOOK}:", f"{Trigger.GITHUB}:")
"""What the keys of their runs start with."""


@dataclass(frozen=True)
class Arrival:
    trigger: Trigger
    origin: str
    key: str | None
    body: bytes = field(repr=False)
    happening: GitHubEvent | None = None

    @property
    def name(self) -> str:
        return self.happening.event if self.happening else self.trigger.value


def from_webhook(body: bytes, key: str | None, address: str, program: str) -> Arrival:
    origin = _plain(address, 45) + (f" ({_plain(program.split()[0], 40)})" if program.split() else "")
    return Arrival(Trigger.WEBHOOK, origin, None if key is None else _key(Trigger.WEBHOOK, key), body)


def from_github(body: bytes, delivery: str, found: GitHubEvent) -> Arrival:
    origin = f"{_plain(found.sender or 'someone', 50)} ({found.event} {_plain(found.place, 120)})"
    key = _key(Trigger.GITHUB, f"suite:{found.suite}" if found.suite else delivery)
    return Arrival(Trigger.GITHUB, origin, key, body, found)


def _key(trigger: Trigger, given: str) -> str:
    if not 0 < len(given) <= KEY_CHARS or not given.isprintable():
        raise BadInput(f"An event's key, or its id, is 1 to {KEY_CHARS} printable characters.")
    return f"{trigger}:{given}"


def _plain(name: str, most: int) -> str:
    """One word, as an origin is shown among Remit's own."""
    return re.sub(r"[^\w./#@:\[\]+-]", "?", name[:most])
