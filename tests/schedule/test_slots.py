from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from remit.schedule import SlotSpan, default_grace, parse_schedule
from tests.schedule.helpers import seeded, slots, utc

SPARSE = [
    "every 37h",
    "daily at 2:30",
    "sun at 1:30,2,2:30 ",
    "monthly on 1,31,last at 0:00",
    "*/20 1-2 * * sun",
    "0 9 13 * fri",
    "0 0 lw * *",
    "0 0 29 2 *",
    "once at 2040-01-01 00:00",
]
ZONES = ["UTC", "Europe/Berlin", "Australia/Lord_Howe", "Africa/Casablanca", "Pacific/Apia"]


@seeded
@given(
    st.sampled_from(SPARSE), st.sampled_from(ZONES), st.integers(0, 7000), st.integers(0, 1000), st.integers(0, 86400)
)
def test_a_span_is_what_repeated_steps_find(text, zone, start_day, days, seconds):
    schedule = parse_schedule(text, zone)
    first = schedule.next_after(utc("2010-01-01") + timedelta(days=start_day))
    last = first + timedelta(days=days, seconds=seconds)
    found = [None, first, *slots(schedule, first, last)]
    assert schedule.slots_between(first, last) == SlotSpan(len(found) - 1, found[-1], found[-2])


@pytest.mark.parametrize(("text", "step"), [("every 1s", 1), ("* * * * *", 60), ("@hourly", 3600)])
def test_ten_years_of_real_time_are_counted_exactly(text, step):
    first, last, step = utc("2026-01-01"), utc("2036-07-01"), timedelta(seconds=step)
    span = parse_schedule(text, "America/New_York").slots_between(first, last + step / 2)
    assert span == SlotSpan((last - first) // step + 1, last, last - step)


def test_fixed_times_lose_one_repeated_hour_a_year():
    first, last = utc("2015-01-01"), utc("2025-01-01")
    span = parse_schedule("0-59 0-23 * * *", "Europe/Berlin").slots_between(first, last)
    assert span.count == (last - first) // timedelta(minutes=1) + 1 - 10 * 60


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("every 15m", "2026-01-01 10:15"),
        ("every 1w", "2026-01-08"),
        ("0 0 29 2 *", "2028-02-29"),
        ("0 0 * 2 mon#5", "2044-02-29"),
        ("0 0 13 * fri", "2026-01-02"),
        ("0 0 */2 * fri", "2026-01-09"),
        ("0 0 lw * *", "2026-01-30"),
        ("monthly on last at 9", "2026-01-31 09:00"),
    ],
)
def test_the_next_slot(text, expected):
    assert parse_schedule(text, "UTC").next_after(utc("2026-01-01 10:07:31")) == utc(expected)


@pytest.mark.parametrize("text", ["every 1h", "0 * * * *", "daily at 9", "once at 2027-03-01 09:00"])
def test_the_next_slot_is_strictly_later(text):
    schedule, slot = parse_schedule(text, "UTC"), utc("2027-03-01 09:00")
    assert schedule.next_after(slot - timedelta(microseconds=1)) == slot
    assert schedule.next_after(slot) != slot


def test_a_past_one_shot_parses_and_is_spent():
    assert parse_schedule("once at 2001-01-01 09:00", "UTC").next_after(utc("2026-01-01")) is None


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
@pytest.mark.parametrize("text", ["every 1s", "every 3650d", "* * * * *", "daily at 23:59", "0 0 29 2 *"])
def test_the_ends_of_the_calendar_do_not_overflow(text, zone):
    schedule, end_of_time = parse_schedule(text, zone), datetime.max.replace(tzinfo=UTC)
    assert schedule.next_after(datetime.min.replace(tzinfo=UTC)).year < 20
    assert schedule.next_after(end_of_time) is None
    span = schedule.slots_between(schedule.next_after(utc("9988-01-01")), end_of_time)
    assert schedule.next_after(span.latest) is None


@pytest.mark.parametrize(
    ("text", "hours"),
    [("every 1m", 1), ("every 3h", 1.5), ("daily at 0 and 8", 4), ("@daily", 6), ("once at 2026-01-01 00:00", 6)],
)
def test_default_grace_is_half_the_wait_within_bounds(text, hours):
    assert default_grace(parse_schedule(text, "UTC"), utc("2026-01-01")) == timedelta(hours=hours)
