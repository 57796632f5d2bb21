"""Fixes a schedule that depends on when it is written, by rewriting it as one that means the same on every day.

`tomorrow at 8` becomes `once at 2027-01-07 08:00`, and `every 3 months` gains `starting 2027-01-06`.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from remit.model.errors import BadInput
from remit.schedule.base import SECOND
from remit.schedule.clock import wall_time
from remit.schedule.dates import DATE, NAMED_DATE, START_DATE, resolve_date
from remit.schedule.days import CalendarDays
from remit.schedule.parse import DURATION_UNIT, is_phrase, parse_schedule
from remit.schedule.pattern import WallTimePattern
from remit.schedule.phrases import STARTING, MissingStart, read_words
from remit.schedule.recurring import FixedTimeSchedule, WildcardSchedule
from remit.schedule.time_phrases import DURATION, MINUTE, TimesOfDay, cut_times, parse_length
from remit.schedule.times import format_time
from remit.schedule.words import RANGE, WEEKDAY_NAME, cut_match, join_words
from remit.schedule.zones import resolve_timezone

_DAY = timedelta(days=1)
_START = re.compile(rf"{STARTING}(?P<date>{START_DATE})(?!{RANGE}{WEEKDAY_NAME}|{RANGE}[a-z]{{3}})")
_ONCE = re.compile(r"^(?:just |only )?(?:once|1 time)\b[ ,]?|[ ,](?:just |only )?once$")
_LENGTH = rf"(?:(?:,| and | )?[0-9]+(?:\.[0-9]+)? ?{DURATION_UNIT}(?![a-z]))+"
_FROM_NOW = re.compile(rf"(?:in|after) (?P<length>{_LENGTH})(?: from now| time)?|(?P<ahead>{_LENGTH}) from now")


class UnclearDate(BadInput):
    """A phrase has more than one meaning today, though on another day or at another hour it may have one."""

    def __init__(self, problem: str, choices: Sequence[str]) -> None:
        super().__init__(f"{problem} Write {join_words([repr(choice) for choice in choices], 'or')}.")
        self.choices = choices


def fix_schedule(text: str, timezone: str, now: datetime, earlier: str | None = None) -> str:
    """Return a spelling of the schedule that `parse_schedule` reads, which is `text` itself if that is one already.

    `earlier` is the fixed schedule that this one replaces. An interval on the same days keeps that one's start, so
    that a change to its time of day does not move it to other weeks.
    """
    zone = ZoneInfo(resolve_timezone(timezone))
    try:
        parse_schedule(text, timezone)
    except MissingStart as missing:
        body = text.strip().rstrip(".")
        fixed = _keep_start(body, earlier, timezone) or f"{body} starting {_choose_start(missing, now, zone)}"
    except BadInput:
        if not is_phrase(text):
            raise
        words = read_words(text, zone)
        if not (fixed := _fix_start(words, now, zone) or _fix_one_shot(words, now, zone)):
            raise
    else:
        return text
    parse_schedule(fixed, timezone)
    return fixed


def _choose_start(missing: MissingStart, now: datetime, zone: ZoneInfo) -> date:
    """Return the day of an interval's first run, or today if it names no days."""
    wall = wall_time(now, zone)
    if not missing.days.sets:
        return wall.date()
    return next(WallTimePattern(missing.minutes, CalendarDays(missing.days.sets)).times_after(wall), wall).date()


def _keep_start(text: str, earlier: str | None, timezone: str) -> str | None:
    """Return the interval with the start of the earlier schedule, if the two then have the same days."""
    if earlier and (start := re.search(r" starting [0-9-]{10}$", earlier)):
        with suppress(BadInput):
            old, new = (parse_schedule(each, timezone) for each in (earlier, text + start[0]))
            recurring = FixedTimeSchedule | WildcardSchedule
            if isinstance(old, recurring) and isinstance(new, recurring) and old.pattern.days == new.pattern.days:
                return text + start[0]
    return None


def _fix_start(words: str, now: datetime, zone: ZoneInfo) -> str:
    """Return a recurring schedule with its start as a date, or "" if it has no start in words."""
    if not (match := _START.search(words)) or not (body := cut_match(match)) or words.endswith(" from now"):
        return ""
    wall = wall_time(now, zone)
    if match["date"] == "now" and re.fullmatch(rf"every (?:{DURATION}|minute|hour)", body):
        return f"{body} starting {wall + MINUTE:%Y-%m-%d at %H:%M}"
    choices = [f"{body} starting {day}" for day in resolve_date(match["date"], wall.date())]
    if len(choices) > 1:
        raise UnclearDate(f"{match['date']!r} can mean two days.", choices)
    return choices[0]


def _fix_one_shot(words: str, now: datetime, zone: ZoneInfo) -> str:
    """Return a phrase for one moment as `once at`, or "" if it is no such phrase."""
    phrase, says_once = _ONCE.subn("", words)
    if re.fullmatch(_LENGTH, phrase):
        raise BadInput(f"{words!r} can mean two things. Write 'every {phrase}' or 'in {phrase}'.")
    length = (match := _FROM_NOW.fullmatch(phrase)) and (match["length"] or match["ahead"])
    if length and not re.fullmatch(r"[0-9]+ ?[dw][a-z]*", length):  # whole days keep the time through a clock change
        return _format_instant(now + parse_length(length), zone)
    phrase = re.sub(r"^([0-9]+ [a-z]+) from (?:now|today)\b|^after ([0-9]+ [a-z]+)", r"in \1\2", phrase)
    times, rest = cut_times(phrase)
    rest, wall = rest.removeprefix("on "), wall_time(now, zone)
    if rest in ("", "on", "every") and times.minutes:
        return _fix_time_alone(words, times, wall, says_once=bool(says_once))
    if not re.fullmatch(DATE, rest) or (re.fullmatch(WEEKDAY_NAME, rest) and not says_once):
        return ""
    days = resolve_date(rest, wall.date())
    if rest.startswith("in ") and not (times.minutes or times.part):
        return _format_once(datetime.combine(days[0], wall.time().replace(microsecond=0)))
    if len(times.minutes) != 1:
        example = f"{words} {times.example}" if not times.minutes else f"{rest} at 9:00"
        raise BadInput(f"A task that runs once needs one time of day, as in {example!r}.")
    if re.fullmatch(WEEKDAY_NAME, rest) and _combine(days[0], times.minutes[0]) <= wall:
        days = [days[0] + 7 * _DAY]
    moment = _choose_moment(words, days, times, wall)
    if re.fullmatch(NAMED_DATE, rest) and not (says_once or re.search(rf"[0-9]{{4}}|\b{WEEKDAY_NAME}", rest)):
        yearly = f"yearly on {rest} {times.example}"
        raise BadInput(f"{words!r} can mean every year, or once. Write {yearly!r} or {_format_once(moment)!r}.")
    return _format_once(moment)


def _fix_time_alone(words: str, times: TimesOfDay, wall: datetime, *, says_once: bool) -> str:
    """Return the next time that the clocks show a time of day, if the phrase says that it is to run once."""
    today = _combine(wall.date(), times.minutes[0])
    once = _format_once(today if today > wall else today + _DAY)
    if says_once and len(times.minutes) == 1:
        return once
    daily = f"daily {times.example}"
    if words.startswith("every ") or len(times.minutes) > 1:
        raise BadInput(f"Say on which days, as in {daily!r}.")
    raise BadInput(f"{words!r} can mean every day, or once. Write {daily!r} or {once!r}.")


def _choose_moment(words: str, days: list[date], times: TimesOfDay, wall: datetime) -> datetime:
    """Return the wall time that a date and a time of day mean, or raise BadInput with those that they might."""
    [minute], [spelling] = times.minutes, times.spellings
    moments = [_combine(day, minute) + times.is_after_midnight * _DAY for day in days]
    moment, is_today = moments[0], days == [wall.date()]
    if len(moments) > 1:
        raise UnclearDate(f"{words!r} can mean two days.", list(map(_format_once, moments)))
    if times.is_after_midnight and is_today and moment - _DAY > wall:
        raise UnclearDate(f"{words!r} can mean two nights.", [_format_once(moment - _DAY), _format_once(moment)])
    if "midnight" in spelling and not times.part:
        if is_today:
            return moment + _DAY
        other = moment + _DAY
    elif times.is_after_midnight and not is_today and minute:
        moment, other = moment - _DAY, moment
    elif not times.part and re.fullmatch(r"[1-6](?:[:.][0-9]{2})?", spelling):  # few mean the small hours by that
        other = moment + _DAY / 2
    elif is_today and moment <= wall < moment + _DAY / 2 and re.fullmatch(r"(?:[1-9]|1[01])(?:[:.].*)?", spelling):
        raise UnclearDate(f"{format_time(moment.time())} has passed today.", [_format_once(moment + _DAY / 2)])
    else:
        return moment
    raise BadInput(f"{words!r} can mean two times. Write {_format_once(moment)!r} or {_format_once(other)!r}.")


def _combine(day: date, minute: int) -> datetime:
    return datetime.combine(day, time()) + minute * MINUTE


def _format_once(wall: datetime) -> str:
    return f"once at {wall.date()} {format_time(wall.time())}"


def _format_instant(instant: datetime, zone: ZoneInfo) -> str:
    """Write an instant with its offset, so that it stays the same in a repeated hour, and if the zone is changed."""
    whole = instant.replace(microsecond=0) + bool(instant.microsecond) * SECOND
    return f"once at {whole.astimezone(zone).isoformat(' ')}"
