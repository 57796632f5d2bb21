"""The parts of a definition that tie a task to other tasks and to people."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

from remit.model.stored_form import decode_fields, encode_fields
from remit.model.text.durations import format_duration


@dataclass(frozen=True)
class After:
    task: str
    on: str = "success"
    """`success`, `failure` or `complete`."""
    contains: str | None = None
    matches: str | None = None
    delay: timedelta | None = None
    each: bool = False
    """On every failure, and not once an incident."""

    def to_json(self) -> dict[str, Any]:
        return encode_fields(self, always={"on"})

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(**decode_fields(cls, data))

    @property
    def condition(self) -> str:
        """In a few words, for a reader who knows the parent."""
        once = "" if self.on != "failure" else ", every time" if self.each else ", once an incident"
        tests = [
            f"contains {self.contains!r}" if self.contains else "",
            f"matches {self.matches}" if self.matches else "",
        ]
        output = f", if its output {' and '.join(filter(None, tests))}" if any(tests) else ""
        delay = f", {format_duration(self.delay)} later" if self.delay else ""
        return f"on {'success or failure' if self.on == 'complete' else self.on}{once}{output}{delay}"


@dataclass(frozen=True)
class Notify:
    to: tuple[str, ...]
    when: str
    """`failure`, `report`, `always` or `never`."""
    after: int = 1
    """Failures before the first alert."""

    def to_json(self) -> dict[str, Any]:
        return encode_fields(self, always={"after"})

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(**decode_fields(cls, data))
