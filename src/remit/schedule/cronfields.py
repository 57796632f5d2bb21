"""The five fields of a cron expression: checks each, and rewrites it in the form that cronsim reads."""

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
class CronField:
    """One of cron's five fields, with the numbers and names that it accepts."""

    name: str
    low: int
    high: int
    unit: str = ""  # the unit of the interval to suggest in place of a step that is too long
    cycle: int | None = None  # after how many values the field wraps around, if that is constant
    names: tuple[str, ...] = ()

    def normalize(self, text: str) -> str:
        """Check the field's text, and return it with numbers for names and lists for ranges that wrap around."""
        return ",".join(self._normalize_term(term) for term in text.split(","))

    def parse_value(self, text: str) -> int:
        """Return the value of a number, or of a name such as `mon`. Raise BadInput if the field has no such value."""
        if text.isascii() and text.isdigit() and self.low <= int(text) <= self.high:
            return int(text)
        for number, name in enumerate(self.names, self.low):
            if len(text) >= 3 and name.startswith(text):
                return number
        raise self._invalid_value_error(text)

    def _normalize_term(self, term: str) -> str:
        if self is DAY and term in ("l", "lw"):
            return term
        if self is WEEKDAY and (nth := _NTH_WEEKDAY.fullmatch(term)):
            return f"{self.parse_value(nth['day'])}{nth['which']}"
        match = _TERM.fullmatch(term)
        if not match:
            raise self._invalid_value_error(term)
        start = self.parse_value(match["start"]) if match["start"] else self.low
        if match["start"] and not match["end"] and not match["step"]:
            return str(start)
        end = self.parse_value(match["end"]) if match["end"] else self.high
        if self is WEEKDAY and start > end == 0:
            end = 7  # Sunday is both 0 and 7
        values = self._expand_range(start, end, term)
        step = self._parse_step(match["step"], len(values), term)
        if end < start:
            return ",".join(map(str, values[::step]))
        return (f"{start}-{end}" if match["start"] else "*") + (f"/{step}" if step > 1 else "")

    def _expand_range(self, start: int, end: int, term: str) -> list[int]:
        if start <= end:
            return list(range(start, end + 1))
        if not self.names:
            raise BadInput(
                f"The range {term!r} in the {self.name} field runs backwards. "
                f"To wrap around, write {start}-{self.high},{self.low}-{end}."
            )
        return [*range(start, self.high + 1), *range(1, end + 1)]

    def _parse_step(self, text: str | None, range_length: int, term: str) -> int:
        if text is None:
            return 1
        step = int(text)
        if step == 0:
            raise BadInput(f"The step in {term!r} is zero. Give the {self.name} field a step of 1 or more.")
        if step >= range_length and step not in (1, self.cycle):
            advice = f"For elapsed time, write 'every {step}{self.unit}'." if self.unit else "List the values instead."
            raise BadInput(
                f"The step in {term!r} does not mean what it seems: it is too long for its range in the "
                f"{self.name} field, so only the first value would match. {advice}"
            )
        return step

    def _invalid_value_error(self, text: str) -> BadInput:
        names = f" or {self.names[0][:3].upper()} to {self.names[-1][:3].upper()}" if self.names else ""
        return BadInput(
            f"{text!r} is not valid in cron's {self.name} field. "
            f"Use *, or {self.low} to {self.high}{names}, alone or in lists, ranges and steps."
        )


MINUTE = CronField("minute", 0, 59, unit="m", cycle=60)
HOUR = CronField("hour", 0, 23, unit="h", cycle=24)
DAY = CronField("day-of-month", 1, 31, unit="d")
MONTH = CronField("month", 1, 12, cycle=12, names=_MONTHS)
WEEKDAY = CronField("day-of-week", 0, 7, cycle=7, names=WEEKDAYS)
FIELDS = (MINUTE, HOUR, DAY, MONTH, WEEKDAY)
