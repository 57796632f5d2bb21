"""The five fields of a cron expression: check each, and respell it as cronsim reads it."""

import re
from dataclasses import dataclass

from remit.model.errors import BadInput

WEEKDAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_TERM = re.compile(r"(?:\*|(?P<start>[0-9a-z]+)(?:-(?P<end>[0-9a-z]+))?)(?:/(?P<step>[0-9]+))?")
_NTH_WEEKDAY = re.compile(r"(?P<day>[0-9a-z]+?)(?P<which>#[1-5]|l)")


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    low: int
    high: int
    unit: str = ""  # of a duration, where a step is one
    cycle: int | None = None  # after how many values the field comes round, if always the same
    names: tuple[str, ...] = ()

    def respell(self, text: str) -> str:
        return ",".join(self._term(term) for term in text.split(","))

    def number(self, text: str) -> int:
        if text.isascii() and text.isdigit() and self.low <= int(text) <= self.high:
            return int(text)
        for number, name in enumerate(self.names, self.low):
            if len(text) >= 3 and name.startswith(text):
                return number
        raise self._unreadable(text)

    def _term(self, term: str) -> str:
        if self is DAY and term in ("l", "lw"):
            return term
        if self is WEEKDAY and (nth := _NTH_WEEKDAY.fullmatch(term)):
            return f"{self.number(nth['day'])}{nth['which']}"
        found = _TERM.fullmatch(term)
        if not found:
            raise self._unreadable(term)
        start = self.number(found["start"]) if found["start"] else self.low
        if found["start"] and not found["end"] and not found["step"]:
            return str(start)
        end = self.number(found["end"]) if found["end"] else self.high
        if self is WEEKDAY and start > end == 0:
            end = 7  # Sunday is both 0 and 7
        values = self._values(start, end, term)
        step = self._step(found["step"], len(values), term)
        if end < start:
            return ",".join(map(str, values[::step]))
        return (f"{start}-{end}" if found["start"] else "*") + (f"/{step}" if step > 1 else "")

    def _values(self, start: int, end: int, term: str) -> list[int]:
        if start <= end:
            return list(range(start, end + 1))
        if not self.names:
            raise BadInput(
                f"The range {term!r} in the {self.name} field runs backwards. "
                f"To wrap around, write {start}-{self.high},{self.low}-{end}."
            )
        return [*range(start, self.high + 1), *range(1, end + 1)]

    def _step(self, text: str | None, choices: int, term: str) -> int:
        if text is None:
            return 1
        step = int(text)
        if step == 0:
            raise BadInput(f"The step in {term!r} is zero. Give the {self.name} field a step of 1 or more.")
        if step >= choices and step not in (1, self.cycle):
            advice = f"For elapsed time, write 'every {step}{self.unit}'." if self.unit else "List the values instead."
            raise BadInput(
                f"The step in {term!r} does not mean what it seems: it is too long for its range in the "
                f"{self.name} field, so only the first value would match. {advice}"
            )
        return step

    def _unreadable(self, text: str) -> BadInput:
        names = f" or {self.names[0][:3].upper()} to {self.names[-1][:3].upper()}" if self.names else ""
        return BadInput(
            f"{text!r} is not valid in cron's {self.name} field. "
            f"Use *, or {self.low} to {self.high}{names}, alone or in lists, ranges and steps."
        )


MINUTE = Field("minute", 0, 59, unit="m", cycle=60)
HOUR = Field("hour", 0, 23, unit="h", cycle=24)
DAY = Field("day-of-month", 1, 31, unit="d")
MONTH = Field("month", 1, 12, cycle=12, names=_MONTHS)
WEEKDAY = Field("day-of-week", 0, 7, cycle=7, names=WEEKDAYS)
FIELDS = (MINUTE, HOUR, DAY, MONTH, WEEKDAY)
