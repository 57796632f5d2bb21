import pytest

from remit.model.errors import BadInput
from remit.schedule import Preview, parse_schedule, preview
from tests.schedule.helpers import utc


def notes(text, after, zone="Europe/Berlin", count=5):
    return preview(parse_schedule(text, zone), utc(after), count).notes


def test_a_preview_lists_five_times():
    times = tuple(utc(f"2026-01-{day:02} 08:00") for day in (2, 5, 6, 7, 8))
    assert preview(parse_schedule("weekdays at 9", "Europe/Paris"), utc("2026-01-01 08:00")) == Preview(
        "At 09:00 on Monday through Friday", "Europe/Paris", times, ()
    )


def test_a_one_shot_lists_what_is_left():
    schedule = parse_schedule("once at 2027-03-01 09:00", "UTC")
    assert preview(schedule, utc("2027-01-01")).times == (utc("2027-03-01 09:00"),)
    assert preview(schedule, utc("2028-01-01")).times == ()


@pytest.mark.parametrize("count", [0, -1, 1001])
def test_the_count_is_bounded(count):
    with pytest.raises(BadInput, match="1 to 1000"):
        notes("@daily", "2027-01-01", count=count)


@pytest.mark.parametrize("text", ["daily at 2:30", "30,45 2 * * *", "once at 2027-03-28 02:30"])
def test_a_moved_time_is_noted(text):
    (note,) = notes(text, "2027-03-27")
    assert "2027-03-28" in note
    assert "skip 02:30, so it runs right after the gap, at 03:00" in note


def test_a_skipped_day_is_noted_with_both_dates():
    (note,) = notes("daily at 9", "2011-12-29", "Pacific/Apia")
    assert note.startswith("On 2011-12-30")
    assert note.endswith("at 00:00 on 2011-12-31.")


@pytest.mark.parametrize("text", ["daily at 3:00", "0 * * * *", "every 1h", "once at 2027-03-28T01:00Z"])
def test_a_time_that_belongs_at_the_end_of_a_gap_is_not_noted(text):
    assert notes(text, "2027-03-28") == ()


def test_a_fixed_time_in_a_repeated_hour_is_noted():
    assert notes("daily at 2:30", "2027-10-29") == (
        "On 2027-10-31 the clocks go back from 03:00 to 02:00, so 02:30 comes twice. It runs once, the first time.",
    )


@pytest.mark.parametrize("text", ["* * * * *", "every 1m"])
def test_many_times_in_a_repeated_hour_share_one_note(text):
    (note,) = notes(text, "2027-10-30 20:00", count=1000)
    assert "each time from 02:00 to 02:59 comes twice" in note
    assert "real time" in note


def test_an_interval_of_whole_days_says_what_it_counts_from():
    assert ["midnight UTC" in note for note in notes("every 7d", "2027-01-01")] == [True]
    assert notes("every 36h", "2027-01-01") == ()
