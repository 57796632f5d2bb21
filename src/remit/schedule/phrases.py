"""Parses recurring schedules in English: `weekdays at 9am`, `every 2 weeks on monday at 9 starting 2027-01-04`."""

import re
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from remit.model.errors import BadInput
from remit.model.text.durations import format_duration
from remit.schedule.base import EPOCH, Schedule
from remit.schedule.day_phrases import DayPhrase, UnknownDays, parse_days
from remit.schedule.day_text import describe_days, list_day_notes
from remit.schedule.days import CalendarDays, DaySet
from remit.schedule.instants import parse_date_and_time, to_instant
from remit.schedule.interval import IntervalSchedule, describe_length
from remit.schedule.pattern import WallTimePattern
from remit.schedule.recurring import FixedTimeSchedule, WildcardSchedule
from remit.schedule.time_phrases import DAY_MINUTES, MINUTE, TimesOfDay, TimeStep, cut_step, cut_times, format_minute
from remit.schedule.words import MONTH_NAME, WEEKDAY_NAME, cut_match, join_words, normalize_words

STARTING = r"\b(?:starting|beginning|commencing|starts?|as of|from)(?: (?:on|from|at|with))? "
"""A pattern for the words before a schedule's start."""

_START = re.compile(STARTING + r"(?P<date>[0-9]{4}-[0-9]{1,2}-[0-9]{1,2})(?:t(?=[0-9])|\b)")
_END = re.compile(
    r"\b(?:until|till|ending|ends?)(?: on)? "
    rf"(?:{MONTH_NAME}|{WEEKDAY_NAME}|[0-9]{{4}}-|[0-9]+[a-z]* {MONTH_NAME}|the|tomorrow|next)"
    r"|\bfor (?:the next )?(?:an?|[0-9]+) |\b[0-9]+ times$"
)
_ZONE = re.compile(
    r"(?:\bin |\()?(?<![a-z])(?:utc|gmt|[ecmp][sd]?t|[cew]es?t|[bijk]st|a[ecw][sd]t"
    r"|(?:eastern|central|pacific|mountain)(?: time)?"
    r"|(?:africa|america|asia|atlantic|australia|europe|pacific)/[a-z_/-]+)\b(?![+/-])\)?"
)
_NUMERIC_DATE = re.compile(r"(?<![0-9:./-])[0-9]{1,2}(?:/[0-9]{1,2}\b|([./-])[0-9]{1,2}\1[0-9]{2,4}\b)(?:/[0-9]+)?")
_DAY_EXAMPLES = {"week": "on monday", "month": "on 1", "year": "on march 1"}


class MissingStart(BadInput):
    """A calendar interval does not say from when it counts. `fixing.py` gives it a start."""

    def __init__(self, text: str, days: DayPhrase, minutes: tuple[int, ...]) -> None:
        super().__init__(f"Say when it starts, as in '{text} starting 2027-03-01'.")
        self.days, self.minutes = days, minutes


def parse_phrase(text: str, zone: ZoneInfo) -> Schedule:
    """Parse a recurring schedule in English. Its start, if it has one, must be written as YYYY-MM-DD."""
    words, start = read_words(text, zone), None
    if match := _START.search(words):
        start, words = parse_date_and_time(match["date"])[0], cut_match(match)
    step, rest = cut_step(words)
    if step:
        return _parse_stepped(text, step, rest, start, zone)
    times, rest = cut_times(rest)
    # `every 9am` is daily, but `every 2:30` could be a length of time.
    has_named_time = bool(times.spellings) and not times.spellings[0][-1].isdigit()
    if set(rest.split()) <= {"every", "on", "the", "only"} and not (rest == "every" and has_named_time):
        raise _not_a_schedule_error(text)
    try:
        phrase = parse_days(rest, times.example)
    except UnknownDays:
        if times.minutes:
            raise
        raise _not_a_schedule_error(text) from None
    minutes = _choose_minutes(text, phrase, times, start)
    days = _build_days(text, phrase, minutes, start)
    if times.is_after_midnight and days.sets != (DaySet(),):
        raise BadInput(
            f"{text!r} is after midnight, so it could mean the day that it names or the next. "
            f"Leave out the night, and name the day on which it runs, as in 'saturday {times.example}'."
        )
    description = f"At {join_words([format_minute(minute) for minute in minutes])} {describe_days(days)}"
    notes = (*list_day_notes(days), *_list_time_notes(times))
    if re.fullmatch(r"(?:on )?[a-z]{3,6}day", rest) and len(days.sets[0].weekdays) == 1:
        notes += (f"It runs every week. For one run, write 'this {rest.removeprefix('on ')} {times.example}'.",)
    return FixedTimeSchedule(description, zone.key, WallTimePattern(minutes, days, days.first_day), zone, notes=notes)


def read_words(text: str, zone: ZoneInfo) -> str:
    """Return a phrase's normalized words. Raise BadInput if they hold something that no schedule can."""
    words = normalize_words(text)
    if not words.isprintable():
        raise BadInput(f"{words!r} has a character that cannot be seen. Take it out.")
    if match := _ZONE.search(words):
        name, words = match[0].removeprefix("in ").strip("()"), cut_match(match)
        if name != zone.key.lower():
            raise BadInput(
                f"This schedule is in {zone.key}. For {name!r}, write {words!r}, and give the zone as its `timezone`."
            )
    if _END.search(words):
        raise BadInput("A schedule has no end. To stop a task on a date, approve it with a grant that expires.")
    if match := _NUMERIC_DATE.search(words):
        raise BadInput(
            f"The date {match[0]!r} is ambiguous: some write the day first and some the month. "
            "Name the month, as in march 1, or write it as YYYY-MM-DD."
        )
    return words


def _choose_minutes(text: str, phrase: DayPhrase, times: TimesOfDay, start: date | None) -> tuple[int, ...]:
    """Return the phrase's times of day. Only a number of months or years may do without, and is then at midnight."""
    is_long = phrase.has_number and phrase.unit in ("month", "year") and not times.part
    if not (phrase.sets or start or is_long or (phrase.has_number and times.minutes)):
        period = f"every {phrase.count} {phrase.unit}s" if phrase.count > 1 else f"{phrase.unit}ly"
        example = f"{period} {_DAY_EXAMPLES[phrase.unit]} {times.example}"
        raise BadInput(f"{'Say which days' if times.minutes else 'Add a day and a time'}, as in {example!r}.")
    if not (times.minutes or is_long):
        raise BadInput(f"Add a time of day, as in '{text} {times.example}'.")
    return times.minutes or (0,)


def _build_days(text: str, phrase: DayPhrase, minutes: tuple[int, ...], start: date | None) -> CalendarDays:
    if phrase.sets and not WallTimePattern(minutes, CalendarDays(phrase.sets)).ever_matches():
        raise BadInput(f"{text!r} never fires: no month has such a day.")
    if start is None and (phrase.count > 1 or not phrase.sets):
        raise MissingStart(text, phrase, minutes)
    return phrase.to_days(start)


def _parse_stepped(text: str, step: TimeStep, rest: str, start: date | None, zone: ZoneInfo) -> Schedule:
    """Parse a phrase with an interval of hours, minutes or seconds. `rest` is its other words."""
    times, rest = cut_times(re.sub(STARTING + r"(?=[0-9])", "at ", rest))
    is_plain = not (rest or step.windows or times.part) and step.past_the_hour is None
    if is_plain and len(times.minutes) <= bool(start):
        return _build_interval(step.length, start, times.minutes[0] if times.minutes else 0, zone)
    if times.minutes or times.part:
        raise _mixed_times_error(text, step, times)
    minutes = step.list_minutes()
    phrase = parse_days(re.sub(r"^(?=$|in |during )", "daily ", rest), "at 9:00")
    if not phrase.sets:
        raise BadInput(f"Say which days, as in '{text} {_DAY_EXAMPLES[phrase.unit]}'.")
    days = _build_days(text, phrase, minutes, start)
    if any(last >= DAY_MINUTES for _, last in step.windows) and (days.sets != (DaySet(),) or days.count > 1):
        first, last = max(step.windows, key=lambda window: window[1])
        raise BadInput(
            f"{text!r} runs past midnight, so it is not clear which days are meant. For both parts of each day, write "
            f"'between 00:00 and {format_minute(last)} and between {format_minute(first)} and 23:59'. "
            "For whole nights, make a task for each part."
        )
    # Like cron's `*/15`, a short step follows real time. A longer one must not lose a run to a clock change.
    schedule_class = WildcardSchedule if step.length <= timedelta(hours=1) else FixedTimeSchedule
    description, pattern = f"{step.description} {describe_days(days)}", WallTimePattern(minutes, days, days.first_day)
    return schedule_class(description, zone.key, pattern, zone, notes=list_day_notes(days))


def _build_interval(length: timedelta, start: date | None, minute: int, zone: ZoneInfo) -> IntervalSchedule:
    description = f"Every {describe_length(length)}"
    if start is None:
        return IntervalSchedule(description, zone.key, length)
    first = max(to_instant(datetime.combine(start, time()) + minute * MINUTE, zone), EPOCH)
    return IntervalSchedule(f"{description}, starting at {format_minute(minute)} on {start}", zone.key, length, first)


def _list_time_notes(times: TimesOfDay) -> list[str]:
    """Point out a list such as `9 and 5`, whose writer may have had the afternoon in mind."""
    hours = [int(spelling) for spelling in times.spellings if re.fullmatch("[1-9]|1[0-2]", spelling)]
    if times.part or len(hours) < len(times.spellings) or hours == sorted(hours):
        return []
    return [f"Without am or pm the clock has 24 hours, so {hours[-1]} is {hours[-1]:02}:00."]


def _mixed_times_error(text: str, step: TimeStep, times: TimesOfDay) -> BadInput:
    every, first = f"every {format_duration(step.length)}", times.minutes[0] if times.minutes else 9 * 60
    choices = [f"{every} between {format_minute(first)} and 23:59", f"{every} starting today at {format_minute(first)}"]
    if step.length == timedelta(hours=1) and times.spellings and times.spellings[0].isdigit():
        choices.insert(0, f"every hour at :{int(times.spellings[0]) % 100:02}")
    offered = join_words([repr(choice) for choice in choices], "or")
    return BadInput(f"{text!r} mixes elapsed time with a time of day. Write {offered}.")


def _not_a_schedule_error(text: str) -> BadInput:
    return BadInput(
        f"{text!r} is not a schedule. Write one such as 'every 15m', 'daily at 9:00', 'mon,thu at 18:30', "
        "'first monday of the month at 9:00', 'tomorrow at 8:00', or cron's '0 9 * * 1-5'."
    )
