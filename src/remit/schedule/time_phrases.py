"""Finds the times of day in a phrase: `at 9 and 17:30`, `6 in the evening`, `every 15 minutes between 9 and 17`.

Times are minutes since midnight. Each function takes normalized words, and returns those that it did not use.
"""

import re
from dataclasses import dataclass
from datetime import timedelta

from remit.model.errors import BadInput
from remit.model.text.durations import format_duration, parse_duration
from remit.schedule.interval import describe_length
from remit.schedule.times import parse_time
from remit.schedule.words import MONTH_NAME, SEPARATOR, WEEKDAY_NAME, cut_match, join_words

DAY_MINUTES = 24 * 60
MINUTE = timedelta(minutes=1)
DURATION = (
    r"(?:(?:,| and | )?[0-9]+(?:\.[0-9]+)? ?(?:hours?|hrs?|h|minutes?|mins?|m|seconds?|secs?|s)(?![a-z]))+"
    r"(?![:.]?[0-9])"
)
"""A pattern for a length of time in hours, minutes and seconds."""

# The long patterns are compiled only when a phrase needs them, as every command that reads a schedule would wait.
_HALF = r" ?[ap]\.?m\b\.?"
_FRACTION = r"(?:half|(?:a )?quarter) (?:past|after|to) "
_NAMED = r"(?:12 ?)?(?:noon|midday|midnight)\b"
_CLOCK = r"[0-9]{1,2}[:.h][0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?"
_BARE = r"[0-9]{1,6}(?![0-9a-z:/])"
# A marked time cannot be taken for a day of the month, so it needs no `at`.
_MARKED = rf"(?:(?:{_FRACTION})?(?:{_NAMED}|{_CLOCK}(?:{_HALF})?|[0-9]{{1,4}}{_HALF})|{_FRACTION}{_BARE})(?![0-9a-z:])"
_TIME = rf"(?:{_MARKED}|{_BARE})"
_AND = rf"{SEPARATOR}(?:at )?"
_TIME_LISTS = (
    rf"\bat (?P<times>{_TIME}(?:{_AND}{_TIME}(?! {MONTH_NAME}(?! [0-9])))*)(?! {MONTH_NAME}(?! [0-9]))",
    rf"\bat (?P<times>{_TIME}(?:{_AND}{_TIME})*)",
    rf"(?<![0-9a-z:./-])(?P<times>{_MARKED}(?:{_AND}{_MARKED})*)",
)
_TIME_AFTER_DAY = rf"\b(?:{WEEKDAY_NAME}|daily|every day|week(?:day|end)s?|today|tomorrow)[ ,]({_BARE})$"
_PART_OF_DAY = re.compile(r"\b(?:(?:in the|at) )?(?P<part>morning|afternoon|evening|night)s?\b")
_HOURS_OF_PART = {
    "morning": range(12),
    "afternoon": range(12, 19),
    "evening": range(16, 24),
    "night": (*range(18, 24), *range(6)),
}
_USUAL_TIME = {None: "9:00", "morning": "9:00", "afternoon": "15:00", "evening": "18:00", "night": "23:00"}
_HOW_OFTEN = re.compile(r"\b(?:twice|(?P<count>[0-9]{1,2}) ?(?:times|x)) (?:an? |per |every )?(?P<unit>[a-z]+)")

_STEP = re.compile(rf"\bevery (?:(?P<unit>second|minute|hour)\b|(?P<length>{DURATION}))")
_UNTIL = r"(?: ?- ?| (?:to|until|till|through) )"
_WINDOW = (
    rf"(?:\band )?(?:\bbetween (?P<first>{_TIME})(?: and |{_UNTIL})"
    rf"|(?:\bfrom |(?<![0-9a-z:-])(?<!on )(?<!the )(?<!days ))(?P<from>{_TIME}){_UNTIL})(?P<last>{_TIME})"
)
_PAST_THE_HOUR = (
    r"(?:\bat )?(?:(?:(?<![0-9]):|\bminute |\bxx:)(?P<minute>[0-5]?[0-9])\b(?: past(?: the hour)?)?"
    r"|\b(?:a )?(?P<past>[0-5]?[0-9]|half|quarter)(?: min(?:ute)?s?)? (?:past|after)(?: the hour)?(?! [0-9])"
    r"|\bon the hour|\b(?:the )?top of(?: the hour)?)"
)


@dataclass(frozen=True)
class TimesOfDay:
    """The times that a phrase lists."""

    minutes: tuple[int, ...]
    """Ascending, and empty if the phrase has no time."""
    spellings: tuple[str, ...] = ()
    part: str | None = None
    """The part of the day that the phrase names, such as `evening`."""

    @property
    def example(self) -> str:
        """Words for these times, or for a likely one, to end a spelling that an error offers."""
        return "at " + (",".join(format_minute(m, pad=False) for m in self.minutes) or _USUAL_TIME[self.part])

    @property
    def is_after_midnight(self) -> bool:
        """Whether a time is at night, and on the calendar day after the one on which that night began."""
        return self.part == "night" and any(minute < 12 * 60 for minute in self.minutes)


@dataclass(frozen=True)
class TimeStep:
    """An interval of hours, minutes or seconds, such as `every 15 minutes`, and the hours that it is held to."""

    length: timedelta
    windows: tuple[tuple[int, int], ...]
    """The first and last minute of each stretch of the day. The last is greater than a day's if it is past midnight."""
    past_the_hour: int | None

    @property
    def description(self) -> str:
        past = f" at minute {self.past_the_hour}" if self.past_the_hour else ""
        spans = [f"from {format_minute(run[0])} through {format_minute(run[-1])}" for run in self._list_runs()]
        return f"Every {describe_length(self.length)}" + (f" {join_words(spans)}" if self.windows else past)

    def list_minutes(self) -> tuple[int, ...]:
        """Return the times of day, or raise BadInput if they would not be the same every day."""
        every = f"every {format_duration(self.length)}"
        if self.length % MINUTE:
            raise BadInput(f"Only whole minutes can be held to certain hours or days. Write {every!r} alone.")
        if self.length >= timedelta(days=1):
            raise BadInput(f"{every!r} is a day or more. Write it alone, or name days, as in 'every 2 days at 9:00'.")
        if not self.windows and DAY_MINUTES % (self.length // MINUTE):
            raise BadInput(
                f"{every!r} does not divide a day, so say where it begins. To begin again each midnight, "
                f"write '{every} between 0:00 and 23:59' with the days."
            )
        if self.past_the_hour is not None and self.length % timedelta(hours=1):
            raise BadInput(f"Give {every!r} its first and last time, as in '{every} between 0:05 and 23:59'.")
        if not all(runs := self._list_runs()):
            raise BadInput(f"That schedule never fires: minute {self.past_the_hour} is not within its hours.")
        return tuple(sorted({minute % DAY_MINUTES for run in runs for minute in run}))

    def _list_runs(self) -> list[range]:
        step, past = self.length // MINUTE, self.past_the_hour
        return [
            range(first if past is None else first + (past - first) % 60, last + 1, step)
            for first, last in self.windows or [(0, DAY_MINUTES - 1)]
        ]


def format_minute(minute: int, *, pad: bool = True) -> str:
    return f"{minute // 60 % 24:0{2 if pad else 1}}:{minute % 60:02}"


def parse_length(text: str) -> timedelta:
    """Parse what `DURATION` has matched."""
    return parse_duration(re.sub(",| and ", " ", text))


def cut_times(text: str) -> tuple[TimesOfDay, str]:
    """Return the times of day that the words list, and the other words."""
    text = re.sub(r"\btonight\b", "today night", re.sub(r"\bnightly\b", "daily night", text))
    text = re.sub(r"\b(this|every) (?=morning|afternoon|evening|night)", _name_day_before_part, text)
    text = re.sub(
        rf"(?<![0-9a-z:.])(?<!at )({_BARE}) (?=in the (?:morning|afternoon|evening)|at night)", r"at \1 ", text
    )
    part = None
    if match := _PART_OF_DAY.search(text):
        part, text = match["part"], cut_match(match)
    spellings: list[str] = []
    if match := _find_time_list(text):
        spellings, text = re.split(_AND, match["times"]), cut_match(match)
        if _find_time_list(text):
            raise BadInput(
                "A schedule has one list of times for all of its days, as in 'mon,fri at 9:00 and 17:00'. "
                "For different times on different days, make a task for each."
            )
    elif match := re.search(_TIME_AFTER_DAY, text):
        spellings, text = [match[1]], text[: match.start(1)].strip(" ,")
    if match := re.search(r"\bat (.*)", text):
        raise BadInput(f"{match[1]!r} is not a time of day. Write one such as 9:00, 18:30, 9am or noon.")
    minutes = tuple(sorted({_parse_minute(spelling, part) for spelling in spellings}))
    if not part and any(re.search(r"p\.?m", spelling) for spelling in spellings):
        for spelling in spellings:
            if _could_be_pm(spelling):
                listed = " and ".join(spellings)
                raise BadInput(f"In {listed!r}, {spelling!r} could be morning or evening. Add am or pm to it.")
    return TimesOfDay(minutes, tuple(spellings), part), _cut_how_often(text, len(minutes))


def cut_step(text: str) -> tuple[TimeStep | None, str]:
    """Return the words' interval of hours, minutes or seconds, if they have one, and the other words."""
    if not (match := _STEP.search(text)):
        return None, text
    length, text = parse_length(match["length"] or f"1 {match['unit']}"), cut_match(match)
    if re.search(r"\b(?:business|office|work(?:ing)?) hours\b", text):
        example = f"every {format_duration(length)} between 9:00 and 17:00 on weekdays"
        raise BadInput(f"Working hours differ, so give yours, as in {example!r}.")
    windows, past = [], None
    before = None
    while match := re.search(_WINDOW, text):
        if before is not None and text[: match.start()].strip(" ,") != before:
            raise BadInput("A schedule has the same hours on all of its days. For other hours, make another task.")
        before = text[: match.start()].strip(" ,")
        windows.append(_parse_window(match["first"] or match["from"], match["last"]))
        text = cut_match(match)
    if match := re.search(_PAST_THE_HOUR, text):
        written = match["minute"] or match["past"] or "0"
        past, text = {"half": 30, "quarter": 15}.get(written) or int(written), cut_match(match)
    return TimeStep(length, tuple(windows), past), text


def _find_time_list(text: str) -> re.Match[str] | None:
    if not re.search("[0-9]|noon|mid", text):
        return None
    return next(filter(None, (re.search(pattern, text) for pattern in _TIME_LISTS)), None)


def _name_day_before_part(match: re.Match[str]) -> str:
    return "today " if match[1] == "this" else "every day "


def _cut_how_often(text: str, time_count: int) -> str:
    """Replace such as `twice a day` with `every day`, if the phrase goes on to say when."""
    if not (match := _HOW_OFTEN.search(text)):
        return text
    count, unit, rest = (
        int(match["count"] or 2),
        match["unit"].replace("daily", "day").removesuffix("ly"),
        cut_match(match),
    )
    if count != (time_count if unit == "day" else len(re.split(SEPARATOR, rest)) if rest and time_count == 1 else 0):
        examples = {
            "week": "mon,thu at 9:00",
            "month": "monthly on 1,15 at 9:00",
            "year": "yearly on jan 1,jul 1 at 9:00",
        }
        example = "every 15m" if unit == "hour" else examples.get(unit, "daily at 9:00 and 17:00")
        raise BadInput(f"Say when each of the {count} times is, as in {example!r}.")
    return f"every {unit} {rest}".strip()


def _could_be_pm(spelling: str) -> bool:
    """Whether a time before noon is written so that it could as well be 12 hours later."""
    digits = re.sub(_FRACTION, "", spelling)
    return digits[-1].isdigit() and not digits.startswith("0") and parse_time(digits).hour < 12


def _parse_minute(spelling: str, part: str | None = None) -> int:
    """Parse one time. Without am or pm the clock has 24 hours, unless a `part` of the day is named."""
    fraction = re.match(_FRACTION, spelling)
    digits = spelling[fraction.end() :] if fraction else spelling
    time = parse_time(digits)
    if time.second or time.microsecond:
        raise BadInput(f"This time must be a whole minute. Leave the seconds out of {spelling!r}.")
    hour = time.hour
    if part and hour not in _HOURS_OF_PART[part]:
        is_open = _could_be_pm(digits) or (hour == 12 and digits[-1].isdigit())
        if not is_open or (hour := (hour + 12) % 24) not in _HOURS_OF_PART[part]:
            raise BadInput(f"{spelling!r} is not in the {part}. Give the time alone, with am or pm.")
    shift = (30 if "half" in fraction[0] else 15) * (-1 if fraction[0].endswith(" to ") else 1) if fraction else 0
    if fraction and (time.minute or hour * 60 + shift < 0):
        raise BadInput(f"{spelling!r} is not a time of day. Write one such as 9:30 or 23:45.")
    return hour * 60 + time.minute + shift


def _parse_window(start: str, end: str) -> tuple[int, int]:
    """Parse the two ends of a stretch of the day. One that ends at midnight stays within its day."""
    first, last = _parse_minute(start), 0 if end in ("24", "24:00") else _parse_minute(end)
    half_day = DAY_MINUTES // 2
    if last == 0:
        return first, DAY_MINUTES - 1
    if _could_be_pm(end) and last <= first < last + half_day:
        in_the_afternoon = first, last + half_day
    elif _could_be_pm(start) and not end[-1].isdigit() and not first <= last <= first + half_day:
        in_the_afternoon = first + half_day, last
    elif first == last:
        raise BadInput(f"The hours from {start} to {end} have no length. For all day, leave them out.")
    else:
        return first, last if last > first else last + DAY_MINUTES
    likely, other = (f"between {' and '.join(map(format_minute, ends))}" for ends in (in_the_afternoon, (first, last)))
    raise BadInput(f"From {start} to {end} can mean two things. Write {likely!r} or {other!r}.")
