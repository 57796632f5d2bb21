"""A schedule is refused, or its slots rise, on whole seconds, and are the same however they are asked for."""

import zlib
from datetime import UTC, datetime

from remit.model.errors import BadInput
from remit.schedule import default_grace, parse_instant, parse_schedule, preview
from remit.schedule.base import SECOND
from remit.schedule.fixing import fix_schedule
from tests.fuzz.targets import as_text, check_message

# Each is shortly before a change of its clocks, or an end of the calendar.
STARTS = (
    ("UTC", "1969-12-31T23:59:59"),
    ("Europe/Paris", "2030-03-31T00:58:00"),
    ("Europe/Paris", "2030-10-27T00:58:00"),
    ("America/Santiago", "2030-09-08T03:58:30"),
    ("Australia/Lord_Howe", "2030-04-06T14:58:00"),
    ("Pacific/Apia", "2011-12-30T09:58:00"),
    ("Pacific/Kiritimati", "9998-12-30T12:00:00"),
)
SEEDS = (
    *("*/15 2-4 * * *", "30 2 1,15 jan-jun fri-mon", "0 0 L * *", "0 9 lw 2 *", "5 4 * * 5#3", "0 0 29 2 1l"),
    *("1-59/7 */5 */10 */3 */2", "@weekly", "hourly", "every 1h30m", "@every 90s", "every minute", "daily at 2:30"),
    *("Weekdays at 9am, 5:30 PM", "mon, wed & fri at noon", "at 0230 every sat to tue", "monthly on 1st,last at 0:00"),
    *("once at 2030-03-31 02:30", "once on 2031-01-01T08:00:00.5+05:30", "once 99981231t235959z", "2030-10-27 2:30"),
    *("every 15m between 1 and 4 on weekdays", "1st and last friday of the month 9am", "yearly on feb 29 at noon"),
    *("every other sunday at 2:30", "every 3 months starting jan 31", "tomorrow at 8", "in 20 minutes"),
)
WORDS = (
    *("every ", "each ", " at ", " on ", "once ", "daily", "weekly", "monthly", "weekends", " and ", " thru "),
    *("last", "the ", "sun", "tues", "saturday", "feb", "dec", "am", "p.m.", "midnight", "utc", "-23:59", "+14"),
    *("*", "/", "-", ",", "#5", "l", "lw", "?", " ", "0", "7", "12", "24", "31", "59", "60", "1970", "9998", "3650d"),
    *("\N{EN DASH}", "\N{NO-BREAK SPACE}", "²", "İ"),
)
ONCE_FAILED = ()


def check(data, world):
    text = as_text(data)
    zone, start = STARTS[zlib.crc32(data) % len(STARTS)]
    _check_instant(text, zone)
    previous = after = datetime.fromisoformat(start).replace(tzinfo=UTC)
    try:
        text = fix_schedule(text, zone, after)
        schedule = parse_schedule(text, zone)
    except BadInput as error:
        return check_message(error.message)
    check_message(schedule.description)
    slots = preview(schedule, after, 4).times
    for slot in slots:
        assert slot > previous and not slot.microsecond
        assert schedule.next_after(slot - SECOND) == slot == schedule.next_after(previous + (slot - previous) / 2)
        assert default_grace(schedule, slot) > SECOND
        previous = slot
    if len(slots) > 1 and slots[-1].year - slots[0].year < 3:  # counting visits each day
        span = schedule.slots_between(slots[0], slots[-1])
        assert (span.count, span.before_latest, span.latest) == (len(slots), *slots[-2:])
    if text.isascii() and len(text) < 200:
        assert preview(parse_schedule(f" {text.upper().replace(' ', '  ')}\r\n", zone), after, 4).times == slots
    return None


def _check_instant(text, zone):
    try:
        instant = parse_instant(text, zone)
    except BadInput as error:
        check_message(error.message)
    else:
        assert instant.year < 1970 or parse_instant(instant.isoformat(), "Asia/Tokyo") == instant
