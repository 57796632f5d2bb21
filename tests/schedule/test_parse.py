from datetime import UTC

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from remit.model.errors import BadInput
from remit.schedule import parse_schedule
from tests.schedule.helpers import seeded, slots, utc

SAME_AS_CRON = {
    "0 9 * * *": ["daily at 9:00", "every day at 9", "  DAILY \t at  9 A.M.\n", "at 9am every day", "each day at 0900"],
    "0 0 * * *": ["@daily", "@MIDNIGHT", "daily at 12am", "daily at midnight", "0 */24 * * *"],
    "0 12 * * *": ["daily at 12pm", "daily at noon"],
    "30 0,12 * * *": ["daily at 12:30am and 12:30 pm", "daily at 12:30, 0:30"],
    "0 * * * *": ["@hourly", "hourly", "every hour", "every 60m", "@every 1h", "*/60 * * * *"],
    "0 9 * * 1-5": [
        "weekdays at 9am",
        "every weekday at 9",
        "mon-fri at 9",
        "Monday to Friday at 9",
        "0 9 * * MON-FRI",
    ],
    "0 9 * * 0,6": ["weekends at 9", "on weekends at 9", "sat & sun at 9", "0 9 * * SAT-SUN", "0 9 * * 6-0"],
    "0 9 * * 0,1,5,6": ["fri-mon at 9", "0 9 * * FRI-MON", "fri, sat, sun, and mon at 9"],
    "0 9 * * 0,2,5": ["0 9 * * fri-tue/2"],
    "30 21 * * 1": ["every monday at 9:30 pm", "weekly on Monday at 21:30", "30 21 * * monday"],
    "0 12 * * 2,4": ["tue,thu at 12", "Tuesdays and Thursdays at noon", "tues thurs at noon", "0 12 * * tue, thu"],
    "0 9 1,L * *": ["monthly on 1,last at 9:00", "every month on the first and the last day at 9"],
    "0 9 1 * *": ["monthly on the 1st at 9", "at 9 monthly on 1"],
    "0 0 1 1,2,11,12 *": ["0 0 1 NOV-FEB *"],
    "0 0 * * 7": ["@weekly"],
    "0 0 1 * *": ["@monthly"],
    "0 0 1 1 *": ["@yearly", "@annually"],
}


@pytest.mark.parametrize(("text", "cron"), [(text, cron) for cron, texts in SAME_AS_CRON.items() for text in texts])
def test_spellings_of_one_schedule_have_the_same_slots(text, cron):
    window = utc("2026-10-20"), utc("2027-01-10")
    assert slots(parse_schedule(text, "Europe/Paris"), *window) == slots(parse_schedule(cron, "Europe/Paris"), *window)


@pytest.mark.parametrize(
    ("text", "slot"),
    [
        ("once at 2027-03-01 09:00", "2027-03-01 08:00"),
        ("Once on 2027-03-01, at 9pm", "2027-03-01 20:00"),
        ("once at 2027-03-01T09:00:30", "2027-03-01 08:00:30"),
        ("once at 2027-03-01T09:00:00.000Z", "2027-03-01 09:00"),
        ("once at 2027-03-01T09:00:00.25Z", "2027-03-01 09:00:01"),
        ("once at 2027-03-01 09:00 -03:30", "2027-03-01 12:30"),
    ],
)
def test_a_one_shot_has_one_slot(text, slot):
    assert slots(parse_schedule(text, "Europe/Paris"), utc("2000-01-01"), utc("2100-01-01")) == [utc(slot)]


@pytest.mark.parametrize(
    ("text", "description"),
    [
        ("every minute", "Every minute"),
        ("every 90s", "Every 1 minute 30 seconds"),
        ("every 1d", "Every 24 hours"),
        ("*/45 * * * *", "At minutes 0 and 45 of every hour"),
        ("0 9 1-31 * mon", "At 09:00 every day"),
        ("0 9 5 * 0-7", "At 09:00 every day"),
        ("monthly on 22 at 9", "At 09:00 on the 22nd day of every month"),
        ("monthly on 12 at 9", "At 09:00 on the 12th day of every month"),
        ("daily at 18,9,13:15", "At 09:00, 13:15 and 18:00 every day"),
        ("once at 2027-03-01T08:00:05Z", "Once at 09:00:05 on 2027-03-01"),
    ],
)
def test_the_description_says_what_happens(text, description):
    schedule = parse_schedule(text, "europe/paris")
    assert (schedule.description, schedule.timezone) == (description, "Europe/Paris")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a schedule"),
        ("whenever", "not a schedule"),
        ("at 9", "not a schedule"),
        ("x" * 501, "at most 500"),
        ("0 9 * *", "five fields"),
        ("0 0 9 * * *", "six fields"),
        ("0 0 9 * * ? 2027", "seven fields"),
        ("*/90 * * * *", "'every 90m'"),
        ("0 */36 * * *", "'every 36h'"),
        ("0 0 */45 * *", "'every 45d'"),
        ("50/15 * * * *", "does not mean what it seems"),
        ("*/0 * * * *", "zero"),
        ("60 * * * *", "minute field"),
        ("0 24 * * *", "hour field"),
        ("0 0 0 * *", "day-of-month field"),
        ("0 0 L/2 * *", "day-of-month field"),
        ("0 0 * 13 *", "month field"),
        ("0 0 * * 8", "day-of-week field"),
        ("0 22-2 * * *", "22-23,0-2"),
        ("0 0 30 2 *", "never fires"),
        ("0 0 */20 * 1#2", "never fires"),
        ("@reboot", "@reboot names no time"),
        ("@fortnightly", "@weekly"),
        ("every 5", "a number and a unit"),
        ("every 0s", "out of range"),
        ("every 2 days at 9", "when it starts"),
        ("every monday", "'every monday at 9:00'"),
        ("daily", "'daily at 9:00'"),
        ("daily at 24:00", "00:00 to 23:59"),
        ("daily at 9:60", "00:00 to 23:59"),
        ("daily at 13pm", "1 to 12"),
        ("daily at 9:00:30", "whole minute"),
        ("daily at 1 and 5pm", "morning or evening"),
        ("every 2h at 9", "mixes elapsed time"),
        ("mon-wed-fri at 9", "does not name days"),
        ("every week", "Add a day and a time"),
        ("Monthly", "Add a day and a time"),
        ("weekly at 9", "which days"),
        ("monthly at 9", "which days"),
        ("monthly on 32 at 9", "1 to 31"),
        ("once at 01/02/2027 09:00", "ambiguous"),
        ("once at 2027-02-30 09:00", "no such date"),
        ("once at 2027-03-01", "Add a time"),
        ("daily at 9\x1b", "cannot be seen"),
    ],
)
def test_a_bad_schedule_is_refused_by_its_cause(text, cause):
    with pytest.raises(BadInput) as refusal:
        parse_schedule(text, "UTC")
    assert cause in refusal.value.message


def test_a_bad_zone_is_refused_even_for_an_interval():
    with pytest.raises(BadInput, match="Europe/Paris"):
        parse_schedule("every 5m", "Europe/Pariss")


def glued(pieces, most):
    return st.lists(st.sampled_from(pieces), min_size=1, max_size=most).map("".join)


CRON_PIECES = [*"*/-,#l0127", "*/", "31", "lw", "fri", "feb"]
WORDS = [
    "every ",
    "once ",
    "daily",
    " at ",
    "at ",
    "monthly on ",
    "mon",
    "last",
    "9",
    ":30",
    "pm",
    "5m",
    "2027-03-01",
    "z",
    "+02",
    "-",
    " and ",
    "@",
    "\x1b",
    "\x00",
    "٣",
]
ODD_CRON = st.lists(st.sampled_from(["*", "2"]) | glued(CRON_PIECES, 3), min_size=5, max_size=5).map(" ".join)


@settings(seeded, max_examples=500)
@given(ODD_CRON | glued([*WORDS, ","], 6))
def test_odd_text_gives_a_working_schedule_or_a_printable_refusal(text):
    try:
        schedule = parse_schedule(text, "Europe/Paris")
    except BadInput as refusal:
        assert refusal.message.isprintable()
    else:
        assert schedule.description[0].isupper()
        assert schedule.next_after(utc("2000-01-01")).tzinfo is UTC
