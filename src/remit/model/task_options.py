"""The values of a definition's `after`, `next_run` and `notify` keys: when else a task starts, and who is told."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Self

from remit.model.fast_dataclass import frozen
from remit.model.stored_form import decode_fields, encode_fields
from remit.model.text.durations import format_duration


@frozen
class After:
    """The parent task that a child follows, and the conditions on which a parent's run fires the child."""

    task: str
    on: str = "success"
    """`success`, `failure` or `complete`."""
    contains: str | None = None
    matches: str | None = None
    delay: timedelta | None = None
    each: bool = False
    """Whether the child is fired on every failure, and not once an incident."""

    def to_json(self) -> dict[str, Any]:
        return encode_fields(self, always={"on"})

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(**decode_fields(cls, data))

    @property
    def condition_in_words(self) -> str:
        """The conditions in a few words, for a reader who knows the parent."""
        frequency = "" if self.on != "failure" else ", every time" if self.each else ", once an incident"
        tests = [
            f"contains {self.contains!r}" if self.contains else "",
            f"matches {self.matches}" if self.matches else "",
        ]
        output = f", if its output {' and '.join(filter(None, tests))}" if any(tests) else ""
        delay = f", {format_duration(self.delay)} later" if self.delay else ""
        return f"on {'success or failure' if self.on == 'complete' else self.on}{frequency}{output}{delay}"


@frozen
class NextRun:
    """The shortest and the longest time that a run may have its task wait for the next start."""

    min: timedelta
    max: timedelta

    @property
    def in_words(self) -> str:
        return f"from {format_duration(self.min)} to {format_duration(self.max)}"

    def clamp(self, wait: timedelta) -> timedelta:
        return max(self.min, min(wait, self.max))

    def to_json(self) -> dict[str, Any]:
        return encode_fields(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(**decode_fields(cls, data))


@frozen
class Notify:
    """The channels that a task's messages go to, and when they are sent."""

    to: tuple[str, ...]
    """If it is empty, they go to the owner's default channel."""
    when: str
    """`failure`, `report`, `always` or `never`."""
    after: int = 1
    """How many failures it takes to send the first alert."""
    attach: tuple[str, ...] = ()
    """The names of the artifacts to send with a message about a run, or patterns for them."""

    def choose_channels(self, default: str | None) -> tuple[str, ...]:
        """Return the names of the channels that are told, given the owner's default."""
        return () if self.when == "never" else self.to or ((default,) if default else ())

    def to_json(self) -> dict[str, Any]:
        return encode_fields(self, always={"after"})

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(**decode_fields(cls, data))


DEFAULT_NOTIFY = Notify((), "failure")
"""The setting for a task with no `notify`: its failures go to its owner's default channel."""
