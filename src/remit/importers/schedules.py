"""Converts other schedulers' times into Remit's schedules. None is approximated by one that runs more often."""

import re
from datetime import UTC, datetime, timedelta

from remit.importers.day_fields import format_day_fields
from remit.importers.job import SourceJob, UnusableJob, short_hash
from remit.importers.work import format_milliseconds
from remit.model.text.formats import format_rfc3339
from remit.schedule.base import EPOCH
from remit.schedule.cron import to_cronsim
from remit.schedule.cronfields import DAY, FIELDS, WEEKDAY, CronField
from remit.schedule.parse import LONGEST_TEXT

_NEVER = re.compile(r"\S+ \S+ 3[01] (?:0?2|feb) \*")
_RANDOM = re.compile(r"(\w*)~(\w*)(?:/([1-9][0-9]?))?")
_STEPPED = re.compile(r"(?:\*|(\w+)-(\w+))/([0-9]{1,6})")
_RANGE = re.compile(r"(\w+)-(\w+)(?:/\w+)?")


def set_cron(job: SourceJob, place: str, expression: str) -> None:
    """Set the job's schedule from five fields or a shorthand, as cron reads them. 30 or 31 February sets none."""
    parts = expression.lower().split()
    if len(expression) > LONGEST_TEXT:
        raise UnusableJob(place, "is too long to be a schedule.")
    if _NEVER.fullmatch(" ".join(parts)):
        return
    if len(parts) == len(FIELDS):
        day, weekday = _convert_day_fields(job, place, parts[2], parts[4])
        minute, hour, month = (_convert_field(job, place, FIELDS[index], parts[index]) for index in (0, 1, 3))
        parts = [minute, hour, day, month, weekday]
    job.keys["schedule"] = " ".join(parts)


def set_croner(job: SourceJob, place: str, expression: str) -> None:
    """Set the job's schedule from an expression of Croner, the library that OpenClaw and openclaw-scheduler use.

    It differs from cron in allowing a first field of seconds, and in how the two day fields combine.
    """
    parts = expression.replace("?", "*").split()
    seconds = parts.pop(0) if len(parts) == 6 else "0"
    if every := re.fullmatch(r"\*(?:/([1-6]|1[025]|[23]0))?", seconds) if parts == ["*"] * 5 else None:
        job.keys["schedule"] = f"every {every[1] or 1}s"
        return
    if not re.fullmatch(r"[0-5]?[0-9]", seconds):
        job.hold(place, "its schedule names several seconds of a minute")
    elif int(seconds):
        job.note(place, f"it started at second {seconds} of the minute, and now starts at second 0.")
    if len(parts) == 5:
        if parts[4].startswith("+") and "*" not in (parts[2], parts[4][1:]):
            job.hold(place, "its schedule needs both the day of the month and the weekday to match")
        parts[4] = parts[4].removeprefix("+")
        if "*" not in (parts[2], parts[4]):
            # Either day may match even if one starts with *, which for cron would mean both.
            parts[2], parts[4] = parts[2].replace("*", "1-31"), parts[4].replace("*", "0-6")
    set_cron(job, place, " ".join(parts))


def set_interval(job: SourceJob, place: str, milliseconds: int) -> None:
    if not milliseconds:
        raise UnusableJob(place, "is missing.")
    job.keys["schedule"] = f"every {format_milliseconds(milliseconds)}"
    if milliseconds % 1000:
        job.note(place, "is rounded up to whole seconds.")


def set_once(job: SourceJob, place: str, text: str) -> None:
    job.keys["schedule"] = f"once at {format_rfc3339(parse_timestamp(place, text))}"


def parse_timestamp(place: str, text: str) -> datetime:
    """Parse ISO 8601, in UTC unless it has an offset, or milliseconds since 1970."""
    try:
        if re.fullmatch(r"[0-9]{11,14}", text):
            return EPOCH + timedelta(milliseconds=int(text))
        moment = datetime.fromisoformat(text.upper())
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise UnusableJob(place, "must be a date and time, such as 2027-03-01T09:00:00Z.") from None


def hold_if_recurring(job: SourceJob, place: str) -> None:
    """Hold a job that was to be deleted after its first run, if its trigger could fire again."""
    schedule = job.keys.get("schedule", "")
    if job.parent or (schedule and not schedule.startswith("once")):
        job.hold(place, "it was to be deleted once it had run, and a task would go on running")


def _convert_day_fields(job: SourceJob, place: str, day: str, weekday: str) -> tuple[str, str]:
    """Rewrite the day of month and the day of week, keeping cron's rule that both must match if one starts with `*`.

    `*/100,1-7` is an idiom for that. Its long step adds only day 1, and taking it out would let either field match.
    """
    if "?" in (day, weekday):
        job.note(place, "cron has no ?, so it is read as *, as in the schedulers that have one.")
        day, weekday = ("*" if text == "?" else text for text in (day, weekday))
    keep_star = "*" not in (day, weekday)
    day = _convert_field(job, place, DAY, day, keep_star=keep_star)
    weekday = _convert_field(job, place, WEEKDAY, weekday, keep_star=keep_star)
    if day.partition(",")[0] != "*/31":
        return day, weekday
    listed = "1" + day.removeprefix("*/31")
    cron = to_cronsim(["0", "0", DAY.normalize(listed), "*", WEEKDAY.normalize(weekday)])
    weekdays = {each % 7 for each in cron.weekdays if isinstance(each, int)}
    is_plain = min(cron.days) > 0 and all(isinstance(each, int) for each in cron.weekdays)  # no L, LW or #
    return (is_plain and format_day_fields(cron.days, weekdays)) or (f"*/31,{listed}", weekday)


def _convert_field(job: SourceJob, place: str, field: CronField, text: str, *, keep_star: bool = False) -> str:
    """Rewrite each term of a field. With `keep_star`, a long step after a leading `*` is shortened and not dropped."""
    terms, longest = text.split(","), field.cycle or field.high
    if keep_star and (step := re.fullmatch(r"\*/([0-9]{1,6})", terms[0])) and int(step[1]) >= longest:
        return ",".join([f"*/{longest}", *(_convert_term(job, place, field, term) for term in terms[1:])])
    return ",".join(_convert_term(job, place, field, term) for term in terms)


def _convert_term(job: SourceJob, place: str, field: CronField, term: str) -> str:
    """Rewrite one term of a cron field for Remit: fix a random choice, and drop a step that is longer than its range.

    A range of names that runs backwards holds the job.
    """
    if match := _RANDOM.fullmatch(term):
        low = field.parse_value(match[1]) if match[1] else field.low
        high = field.parse_value(match[2]) if match[2] else field.high
        # The same choice at each import.
        choices = range(low, high + 1)[: int(match[3] or 99)] or range(low, low + 1)
        chosen = choices[int(short_hash(job.import_id, field.name), 16) % len(choices)]
        fixed = ",".join(map(str, range(chosen, max(chosen, high) + 1, int(match[3] or 99))))
        job.note(place, f"the random {field.name} {term} is now always {fixed}.")
        return fixed
    if match := _STEPPED.fullmatch(term):
        low, high = map(field.parse_value, match.group(1, 2)) if match[1] else (field.low, field.high)
        if int(match[3]) > high - low >= 0 and int(match[3]) not in (1, field.cycle):
            job.note(place, f"the step in {term} is longer than its range, so it has always meant {field.name} {low}.")
            return str(low)
    if field.names and (match := _RANGE.fullmatch(term)):
        low, high = map(field.parse_value, match.groups())
        if low > high and not (field is WEEKDAY and high == 0):
            job.hold(place, f"the range {term} runs backwards, which schedulers read in different ways")
    return term
