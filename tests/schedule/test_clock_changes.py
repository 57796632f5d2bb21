"""Slots against a walk that reads the clock every minute, as a cron daemon does, and shares no code with Remit."""

from bisect import bisect_right
from datetime import UTC, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from remit.schedule import SlotSpan, parse_schedule
from tests.schedule.helpers import seeded, slots, utc

MINUTE = timedelta(minutes=1)
MARGIN = timedelta(hours=30)
CHANGES = [
    ("Europe/Berlin", "2027-03-28 01:00"),
    ("Europe/Berlin", "2027-10-31 01:00"),
    ("America/New_York", "2026-03-08 07:00"),
    ("America/New_York", "2026-11-01 06:00"),
    ("Europe/Dublin", "2026-10-25 01:00"),  # summer is its standard time
    ("Australia/Lord_Howe", "2026-04-04 15:00"),  # half an hour
    ("Australia/Lord_Howe", "2026-10-03 15:30"),
    ("America/Sao_Paulo", "2017-10-15 03:00"),  # no midnight
    ("America/Sao_Paulo", "2018-02-18 02:00"),  # back into the day before
    ("America/Havana", "2024-11-03 05:00"),  # two midnights
    ("Antarctica/Troll", "2026-03-29 01:00"),  # two hours
    ("Antarctica/Troll", "2026-10-25 01:00"),
    ("Asia/Kathmandu", "1985-12-31 18:30"),  # a quarter of an hour
    ("Pacific/Apia", "2011-12-30 10:00"),  # a whole day
]


@cache
def clock_readings(zone, change):
    instants = (utc(change) + minutes * MINUTE for minutes in range(-MARGIN // MINUTE, MARGIN // MINUTE + 1))
    return [(instant, instant.astimezone(ZoneInfo(zone)).replace(tzinfo=None)) for instant in instants]


def walk(zone, change, matches, *, fixed):
    (_, reached), *readings = clock_readings(zone, change)
    found = []
    for instant, wall in readings:
        due = not fixed and matches(wall)
        while fixed and reached < wall:
            reached += MINUTE
            due = due or matches(reached)
        if due:
            found.append(instant)
    return found


def field(size, likely):
    """A cron field's text, with the values that it stands for."""
    value = st.sampled_from(likely) | st.integers(0, size - 1)
    return st.one_of(
        st.sets(value, min_size=1, max_size=4).map(lambda values: (",".join(map(str, sorted(values))), values)),
        st.tuples(value, value).map(lambda ends: (f"{min(ends)}-{max(ends)}", range(min(ends), max(ends) + 1))),
        st.integers(1, size - 1).map(lambda step: (f"*/{step}", range(0, size, step))),
        st.just(("*", range(size))),
    )


@pytest.mark.parametrize(("zone", "change"), CHANGES)
def test_the_clocks_do_change_there(zone, change):
    before, after = ((utc(change) - gap).astimezone(ZoneInfo(zone)) for gap in (MINUTE, timedelta()))
    assert before.utcoffset() != after.utcoffset()


@pytest.mark.parametrize(("zone", "change"), CHANGES)
@settings(seeded, max_examples=15)
@given(
    minute=field(60, [0, 15, 30, 45]),
    hour=field(24, [0, 1, 2, 3, 23]),
    weekday=st.just(("*", range(7))) | field(7, [0, 5, 6]),
    probes=st.lists(st.integers(-7200, 7200), min_size=4, max_size=4),
)
def test_slots_agree_with_the_walk(zone, change, minute, hour, weekday, probes):
    def matches(wall):
        return wall.minute in minute[1] and wall.hour in hour[1] and wall.isoweekday() % 7 in weekday[1]

    schedule = parse_schedule(f"{minute[0]} {hour[0]} * * {weekday[0]}", zone)
    expected = walk(zone, change, matches, fixed="*" not in minute[0] + hour[0])
    start, end = utc(change) - MARGIN, utc(change) + MARGIN
    assert slots(schedule, start, end) == expected

    for probe in [utc(change) + timedelta(seconds=seconds * 0.999) for seconds in probes]:
        earlier, later = expected[: bisect_right(expected, probe)], expected[bisect_right(expected, probe) :]
        if later:
            assert schedule.next_after(probe) == later[0]
        for span, last in ((earlier, probe), (later, end), (expected, end)):
            if span:
                before_latest = span[-2] if len(span) > 1 else None
                assert schedule.slots_between(span[0], last) == SlotSpan(len(span), span[-1], before_latest)


@pytest.mark.parametrize(
    ("text", "zone", "day", "expected"),
    [
        ("daily at 2:30", "Europe/Berlin", "2027-03-28", ["01:00"]),
        ("0,20,40 2,3 * * *", "Europe/Berlin", "2027-03-28", ["01:00", "01:20", "01:40"]),
        ("once at 2027-03-28 02:30", "Europe/Berlin", "2027-03-28", ["01:00"]),
        ("*/30 2 * * *", "Europe/Berlin", "2027-03-28", []),
        ("daily at 1:30", "America/New_York", "2026-11-01", ["05:30"]),
        ("once at 2026-11-01 01:30", "America/New_York", "2026-11-01", ["05:30"]),
        ("once at 2026-11-01 01:30-05:00", "America/New_York", "2026-11-01", ["06:30"]),
        ("*/30 1 * * *", "America/New_York", "2026-11-01", ["05:00", "05:30", "06:00", "06:30"]),
        ("daily at 2:15", "Australia/Lord_Howe", "2026-10-03", ["15:30"]),
        ("daily at 9", "Pacific/Apia", "2011-12-30", ["10:00", "19:00"]),
        ("every 7h", "Europe/Berlin", "2027-03-28", ["05:00", "12:00", "19:00"]),
    ],
)
def test_slots_on_the_day_of_a_change(text, zone, day, expected):
    found = slots(parse_schedule(text, zone), utc(day) - MINUTE, utc(f"{day} 23:59"))
    assert [f"{slot:%H:%M}" for slot in found] == expected
    assert all(slot.tzinfo is UTC for slot in found)
