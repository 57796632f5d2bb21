"""Calendar schedules have the slots that dateutil's rrule gives, across clock changes and month ends."""

import random
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

import pytest
from dateutil import rrule

from remit.schedule import parse_schedule, preview
from remit.schedule.days import CalendarDays
from remit.schedule.jitter import add_jitter
from tests.schedule.helpers import utc

ZONES = ("Europe/Berlin", "America/New_York", "America/Santiago", "Australia/Lord_Howe", "UTC")
DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
PLACES = {"first": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5, "last": -1, "second to last": -2}
MINUTE = timedelta(minutes=1)


def choose_days(draw, start):
    """Return a unit, words for some days in it, and rrule's arguments for the same."""
    weekdays, day, month = (
        draw.sample(range(7), draw.randint(1, 3)),
        draw.choice([1, 15, 29, 30, 31]),
        draw.randint(1, 12),
    )
    word, place = draw.choice(list(PLACES.items()))
    or_last = {"bymonthday": range(min(start.day, 28), start.day + 1), "bysetpos": -1}
    nth = {"byweekday": rrule.weekdays[weekdays[0]](place)}
    return draw.choice(
        [
            ("days", "", {}),
            ("weeks", "", {}),
            ("weeks", "on " + ",".join(DAYS[each] for each in weekdays), {"byweekday": weekdays}),
            ("months", "", or_last),
            ("months", f"on {day},last", {"bymonthday": [day, -1]}),
            ("months", f"on {day}", {"bymonthday": day}),
            ("months", f"on the {word} {DAYS[weekdays[0]]}", nth),
            ("months", f"on the {word} weekday", {"byweekday": range(5), "bysetpos": place}),
            ("years", "", or_last | {"bymonth": start.month}),
            ("years", f"on {MONTHS[month - 1]} {min(day, 29)}", {"bymonth": month, "bymonthday": min(day, 29)}),
            ("years", f"on the last {DAYS[6]} of {MONTHS[month - 1]}", {"bymonth": month, "byweekday": rrule.SU(-1)}),
        ]
    )


def first_showing(wall, zone):
    """When the clocks first show a wall time or, if they skip it, the first minute after."""
    while (instant := wall.replace(tzinfo=zone).astimezone(UTC)).astimezone(zone).replace(tzinfo=None) != wall:
        wall += MINUTE
    return instant


@pytest.mark.parametrize("seed", range(8))
def test_an_interval_has_the_slots_that_rrule_gives(seed):
    draw = random.Random(seed)
    for _ in range(25):
        start = date(draw.randint(2026, 2029), draw.randint(1, 12), 1) - timedelta(days=draw.choice([0, 1, 1, 2, 17]))
        zone, count, at = draw.choice(ZONES), draw.randint(1, 4), draw.choice([time(0), time(1, 30), time(2, 15)])
        unit, words, rule = choose_days(draw, start)
        frequency = {"days": rrule.DAILY, "weeks": rrule.WEEKLY, "months": rrule.MONTHLY, "years": rrule.YEARLY}[unit]
        first = rrule.rrule(frequency, datetime.combine(start, at), **rule)[0]
        walls = islice(rrule.rrule(frequency, first, count, wkst=rrule.MO, **rule), 6 if unit == "years" else 40)
        expected = [first_showing(wall, ZoneInfo(zone)) for wall in walls]
        text = f"every {count} {unit} {words} at {at:%H:%M} starting {start}"
        schedule = parse_schedule(text, zone)
        assert list(preview(schedule, utc("2020-01-01"), len(expected)).times) == expected, (text, zone)
        span = schedule.slots_between(expected[1], expected[5] + MINUTE)
        assert (span.count, span.before_latest, span.latest) == (5, *expected[4:6]), (text, zone)


@pytest.mark.parametrize("change", ["2027-03-28", "2027-10-31"])
def test_a_short_step_runs_whenever_the_clocks_show_one_of_its_times(change):
    zone, start = ZoneInfo("Europe/Berlin"), utc(change) - timedelta(days=1)
    quarters = [start + quarter * 15 * MINUTE for quarter in range(1, 300)]
    shown = [(each, each.astimezone(zone)) for each in quarters]
    expected = [each for each, wall in shown if wall.weekday() == 6 and time(1) <= wall.time() <= time(4)]
    schedule = parse_schedule("every 15 minutes between 1:00 and 4:00 on sundays", zone.key)
    assert list(preview(schedule, start, len(expected)).times) == expected
    assert schedule.slots_between(expected[0], quarters[-1]).count == len(expected)


def test_counting_years_of_slots_looks_at_each_day_about_once(monkeypatch):
    asked, match_day = [], CalendarDays.match_day
    monkeypatch.setattr(CalendarDays, "match_day", lambda days, day: asked.append(day) or match_day(days, day))
    plain = parse_schedule("every minute between 9 and 17 on weekdays", "Europe/Berlin")
    schedule = add_jitter(plain, 10 * MINUTE, "job")
    weekdays = rrule.rrule(rrule.DAILY, date(2027, 1, 1), until=date(2036, 12, 31), byweekday=range(5)).count()
    assert schedule.slots_between(schedule.next_after(utc("2027-01-01")), utc("2037-01-01")).count == weekdays * 481
    assert len(asked) < 3 * 3653


@pytest.mark.parametrize(
    "text",
    [
        "every 5m",
        "daily at 2:30,3:00,3:05",
        "*/20 1-3 * * *",
        "daily at 9",
        "every other sunday at 2:30 from 2027-03-14",
    ],
)
@pytest.mark.parametrize("after", ["2027-03-26", "2027-10-29"])
def test_jitter_moves_each_slot_and_never_as_far_as_the_next(text, after):
    plain = parse_schedule(text, "Europe/Berlin")
    times = preview(plain, utc(after), 26).times
    for seed, jitter in enumerate([MINUTE, 60 * MINUTE, timedelta(days=1), timedelta(days=30)]):
        schedule = add_jitter(plain, jitter, str(seed))
        moved = preview(schedule, times[0] - timedelta(seconds=1), 25).times
        for slot, (own, following) in zip(moved, pairwise(times), strict=True):
            assert own <= slot < min(following, own + jitter)
            assert slot - own == schedule.delay or schedule.delay >= following - own
            assert schedule.next_after(slot - timedelta(microseconds=1)) == slot
        span = schedule.slots_between(moved[0], moved[-1] - timedelta(seconds=1))
        assert (span.count, span.before_latest, span.latest) == (24, *moved[-3:-1])


def test_jitter_spreads_tasks_and_its_formula_is_fixed():
    plain = parse_schedule("daily at 9", "UTC")
    delays = [add_jitter(plain, 10 * MINUTE, f"job-{number}").delay for number in range(100)]
    assert {delay // MINUTE for delay in delays} == set(range(10))
    assert add_jitter(plain, 10 * MINUTE, "backup").delay == timedelta(seconds=80)


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("every 1w", "'every monday at 9:00'"),
        ("every 2 weeks", "'every 2 weeks on monday at 9:00'"),
        ("every 3d", "'every 3 days at 9:00'"),
        ("yearly on feb 29 at 9", "no 29th day"),
        ("every month at 9 starting 2027-01-31", "runs on the last day"),
        ("monday 9am", "'this monday at 9:00'"),
        ("daily at 9 and 5", "5 is 05:00"),
    ],
)
def test_a_preview_points_out_what_may_surprise(text, note):
    assert note in " ".join(preview(parse_schedule(text, "UTC"), utc("2027-01-01")).notes)
