"""Schedules as people type them. `phrases.txt` says what each means."""

import re
from datetime import timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from remit.model.errors import BadInput
from remit.schedule import parse_schedule, preview
from remit.schedule.fixing import fix_schedule
from tests.schedule.helpers import utc

ZONE, NOW = "Europe/Berlin", utc("2027-01-06 09:20")
LINES = (Path(__file__).parent / "phrases.txt").read_text().splitlines()
CASES = [re.split(" ([=>?]) ", line, maxsplit=1) for line in LINES if not line.startswith("#")]


def cases(sign):
    return pytest.mark.parametrize(("text", "meaning"), [(text, to) for text, mark, to in CASES if mark == sign])


def read(text, now=NOW):
    return parse_schedule(fix_schedule(text, ZONE, now), ZONE)


@cases("=")
def test_a_phrase_has_the_slots_of_its_cron(text, meaning):
    for after in (NOW, utc("2027-04-30 21:00")):
        assert preview(read(text), after, 30).times == preview(parse_schedule(meaning, ZONE), after, 30).times


@cases(">")
def test_a_phrase_has_its_first_slots(text, meaning):
    expected = []
    for written in meaning.split(", "):
        expected.append(written if " " in written else f"{expected[-1][:10]} {written}")
    times = preview(read(text), NOW, max(2, len(expected))).times
    assert [f"{time.astimezone(ZoneInfo(ZONE)):%Y-%m-%d %H:%M}" for time in times] == expected


@cases(">")
def test_a_fixed_schedule_is_the_same_on_a_later_day(text, meaning):
    fixed = fix_schedule(text, ZONE, NOW)
    assert fix_schedule(fixed, ZONE, NOW + timedelta(days=400)) == fixed


@cases("?")
def test_an_unclear_phrase_is_refused_with_spellings_that_work(text, meaning):
    with pytest.raises(BadInput) as refusal:
        read(text)
    assert meaning in refusal.value.message
    advice = re.split(r"[Ww]rite |as in ", refusal.value.message, maxsplit=1)[1:]
    for offered in re.findall(r"(?<!\w)'([^']+)'", "".join(advice)):
        if offered.startswith("between"):
            offered = f"every 5m {offered}"
        assert " " not in offered or read(offered).next_after(NOW)
