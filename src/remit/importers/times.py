"""Other schedulers' times as schedules. None is approximated by one that runs more often."""

import re
from datetime import UTC, datetime, timedelta

from remit.importers.job import Job, Unusable, mark_of
from remit.importers.work import duration
from remit.model.text.formats import rfc3339
from remit.schedule.base import EPOCH
from remit.schedule.cronfields import FIELDS, HOUR, MINUTE, WEEKDAY, Field
from remit.schedule.parse import LONGEST_TEXT

_NEVER = re.compile(r"\S+ \S+ 3[01] (?:0?2|feb) \*")
_RANDOM = re.compile(r"(\w*)~(\w*)(?:/([1-9][0-9]?))?")
_STEPPED = re.compile(r"(?:\*|(\w+)-(\w+))/([0-9]{1,6})")
_RANGE = re.compile(r"(\w+)-(\w+)(?:/\w+)?")


def set_cron(job: Job, place: str, expression: str) -> None:
    """Five fields or a shorthand, as cron reads them."""
    parts = expression.lower().split()
    if len(expression) > LONGEST_TEXT:
        raise Unusable(place, "is too long to be a schedule.")
    if _NEVER.fullmatch(" ".join(parts)):
        return
    if len(parts) == len(FIELDS):
        pairs = zip(FIELDS, parts, strict=True)
        parts = [",".join(_term(job, place, field, term) for term in part.split(",")) for field, part in pairs]
    job.keys["schedule"] = " ".join(parts)


def set_croner(job: Job, place: str, expression: str) -> None:
    """As the library of both OpenClaw and openclaw-scheduler reads it: seconds may come first."""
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


def set_interval(job: Job, place: str, milliseconds: int) -> None:
    if not milliseconds:
        raise Unusable(place, "is missing.")
    job.keys["schedule"] = f"every {duration(milliseconds)}"
    if milliseconds % 1000:
        job.note(place, "is rounded up to whole seconds.")


def set_once(job: Job, place: str, written: str) -> None:
    job.keys["schedule"] = f"once at {rfc3339(instant(place, written))}"


def instant(place: str, written: str) -> datetime:
    """ISO 8601, in UTC unless it has an offset; or milliseconds since 1970."""
    try:
        if re.fullmatch(r"[0-9]{11,14}", written):
            return EPOCH + timedelta(milliseconds=int(written))
        moment = datetime.fromisoformat(written.upper())
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise Unusable(place, "must be a date and time, such as 2027-03-01T09:00:00Z.") from None


def end_after_one_run(job: Job, place: str) -> None:
    schedule = job.keys.get("schedule", "")
    if job.parent or (schedule and not schedule.startswith("once")):
        job.hold(place, "it was to be deleted once it had run, and a task would go on running")


def _term(job: Job, place: str, field: Field, term: str) -> str:
    if found := _RANDOM.fullmatch(term):
        low = field.number(found[1]) if found[1] else field.low
        high = field.number(found[2]) if found[2] else field.high
        # The same choice at each import.
        choices = range(low, high + 1)[: int(found[3] or 99)] or range(low, low + 1)
        chosen = choices[int(mark_of(job.mark, field.name), 16) % len(choices)]
        fixed = ",".join(map(str, range(chosen, max(chosen, high) + 1, int(found[3] or 99))))
        job.note(place, f"the random {field.name} {term} is now always {fixed}.")
        return fixed
    if field in (MINUTE, HOUR) and (found := _STEPPED.fullmatch(term)):
        low, high = map(field.number, found.group(1, 2)) if found[1] else (field.low, field.high)
        if int(found[3]) > high - low >= 0 and int(found[3]) not in (1, field.cycle):
            job.note(place, f"the step in {term} is longer than its range, so it has always meant {field.name} {low}.")
            return str(low)
    if field.names and (found := _RANGE.fullmatch(term)):
        low, high = map(field.number, found.groups())
        if low > high and not (field is WEEKDAY and high == 0):
            job.hold(place, f"the range {term} runs backwards, which schedulers read in different ways")
    return term
