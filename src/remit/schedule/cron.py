"""Parses cron expressions and their `@` shorthands, and describes them in English."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from remit.model.errors import BadInput
from remit.schedule.base import Schedule
from remit.schedule.cronfields import FIELDS
from remit.schedule.pattern import WallTimePattern
from remit.schedule.recurring import FixedTimeSchedule, WildcardSchedule

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FIVE_FIELDS = "minute, hour, day of month, month and day of week"
_LEADING_LONG_STEP = re.compile(r"^\*/(?:3[1-9]|[4-9][0-9]|[1-9][0-9]{2,5}),(?!\*)")
_ORDINAL_ENDINGS = {"1": "st", "2": "nd", "3": "rd"}


def parse_shorthand(text: str, zone: ZoneInfo) -> Schedule:
    if text == "@reboot":
        raise BadInput("@reboot names no time, so it cannot be a schedule. Call `remit run` from a start-up script.")
    if text not in _SHORTHANDS:
        raise BadInput(f"{text!r} is not a cron shorthand. Use one of {', '.join(_SHORTHANDS)}.")
    return parse_cron(_SHORTHANDS[text], zone)


def parse_cron(text: str, zone: ZoneInfo) -> Schedule:
    """Parse a lower-case cron expression of five fields. Raise BadInput if it is malformed or never fires."""
    fields = _normalize_fields(_split_five_fields(text))
    try:
        cron = to_cronsim(fields)
    except CronSimError:  # the fields are each valid, so the day is in none of the months
        raise _never_fires_error(text) from None
    pattern = WallTimePattern(tuple(sorted(hour * 60 + minute for hour in cron.hours for minute in cron.minutes)), cron)
    if not pattern.ever_matches():
        raise _never_fires_error(text)
    schedule_class = WildcardSchedule if fields[0].startswith("*") or fields[1].startswith("*") else FixedTimeSchedule
    return schedule_class(describe_cron(fields), zone.key, pattern, zone)


def _normalize_fields(parts: list[str]) -> list[str]:
    # In `*/100,1-7 * mon` the step is too long on purpose: a leading `*` makes both day fields have to match.
    if parts[4] != "*" and (long_step := _LEADING_LONG_STEP.match(parts[2])):
        minute, hour, day, *others = _normalize_fields([*parts[:2], parts[2][long_step.end() :], *parts[3:]])
        return [minute, hour, f"*/31,{day}", *others]
    return [field.normalize(part) for field, part in zip(FIELDS, parts, strict=True)]


def to_cronsim(fields: list[str]) -> CronSim:
    """Return cronsim's reading of five fields that `CronField.normalize` has checked."""
    return CronSim(" ".join(fields), datetime.min.replace(tzinfo=UTC))


def describe_cron(fields: list[str]) -> str:
    """Describe five fields in cronsim's English, corrected where that would mislead."""
    minute, hour, day, month, weekday = fields
    cron = to_cronsim(fields)
    every_day = cron.days >= set(range(1, 32))
    every_weekday = cron.weekdays >= set(range(7)) or cron.weekdays >= set(range(1, 8))
    if not cron.day_and and (every_day or every_weekday):
        day = weekday = "*"  # either field may match, and one always does
    plain = [_spell_out_uneven(minute, cron.minutes, 60), _spell_out_uneven(hour, cron.hours, 24), day, month, weekday]
    english = to_cronsim(plain).explain().replace("day of month", "day of the month")
    english = english.replace("every 31st day", "the first day")
    return re.sub(r"\b([2-5])([123])th\b", lambda match: match[1] + match[2] + _ORDINAL_ENDINGS[match[2]], english)


def _spell_out_uneven(field: str, values: set[int], cycle: int) -> str:
    """Rewrite a step that does not divide its cycle as a list: `*/45` is minutes 0 and 45, not every 45th."""
    step = field.removeprefix("*/")
    uneven = field != step and step.isdigit() and (cycle % int(step) or len(values) == 1)
    return ",".join(map(str, sorted(values))) if uneven else field


def _split_five_fields(text: str) -> list[str]:
    parts = text.split()
    if len(parts) in (6, 7):
        raise BadInput(
            f"{text!r} has {'six' if len(parts) == 6 else 'seven'} fields, and programs disagree on which is seconds "
            f"or years. Give five: {_FIVE_FIELDS}. For seconds, write 'every 30s'."
        )
    if len(parts) != 5:
        raise BadInput(f"A cron expression has five fields ({_FIVE_FIELDS}), but {text!r} has {len(parts)}.")
    return parts


def _never_fires_error(text: str) -> BadInput:
    return BadInput(f"{text!r} never fires: no date has that day, month and day of week. For a month's end, use L.")
