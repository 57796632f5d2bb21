from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from remit.model.errors import BadInput
from remit.model.text.durations import LONGEST, format_duration, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("1s", 1),
        ("90 SEC", 90),
        ("1h30m", 5400),
        (" 1 hour 30 minutes ", 5400),
        ("1.5h", 5400),
        ("0.1m", 6),
        ("2 days", 172800),
        ("1w", 604800),
        ("3650d", 315360000),
    ],
)
def test_a_duration_is_read(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    "text", ["", " ", "30", "m", "-5m", "1h30", "5ms", "1 month", "1e3s", "\N{FULLWIDTH DIGIT FIVE}m"]
)
def test_other_text_is_refused_with_examples(text):
    with pytest.raises(BadInput, match=r"not a duration.*30m"):
        parse_duration(text)


@pytest.mark.parametrize("text", ["0s", "0.5s", "1.5s", "3650d1s", "999999999999w"])
def test_fractions_of_a_second_and_extremes_are_out_of_range(text):
    with pytest.raises(BadInput, match="out of range"):
        parse_duration(text)


def test_a_long_mistake_is_not_repeated_in_full():
    with pytest.raises(BadInput) as refusal:
        parse_duration("9" * 10_000)
    assert len(refusal.value.message) < 200


@pytest.mark.parametrize(("seconds", "text"), [(0, "0s"), (60, "1m"), (5400, "1h30m"), (90061, "1d1h1m1s")])
def test_a_duration_is_written_compactly(seconds, text):
    assert format_duration(timedelta(seconds=seconds)) == text


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(1, int(LONGEST.total_seconds())))
def test_what_is_written_reads_back(seconds):
    duration = timedelta(seconds=seconds)
    assert parse_duration(format_duration(duration)) == duration
