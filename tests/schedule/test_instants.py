from datetime import UTC

import pytest

from remit.model.errors import BadInput
from remit.schedule import parse_instant
from tests.schedule.helpers import utc


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2027-03-01T09:00:00Z", "2027-03-01 09:00"),
        ("2027-03-01t09:00:00.123456789+05:30", "2027-03-01 03:30:00.123456"),
        ("20270301T090000-0200", "2027-03-01 11:00"),
        ("2027-03-01 09:00 UTC", "2027-03-01 09:00"),
        ("2027-03-01", "2027-02-28 23:00"),
        (" 2027-07-01  9am ", "2027-07-01 07:00"),
        ("2027-07-01 09:00:00.5", "2027-07-01 07:00:00.5"),
        ("2027-03-28 02:30", "2027-03-28 01:00"),
        ("2027-10-31 02:30", "2027-10-31 00:30"),
    ],
)
def test_an_instant_is_read_in_the_zone_unless_it_has_an_offset(text, expected):
    instant = parse_instant(text, "europe/berlin")
    assert (instant, instant.tzinfo) == (utc(expected), UTC)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a date"),
        ("tomorrow", "not a date"),
        ("2027-03-01+02:00", "not a date"),
        ("2027-03-01 " + "9" * 1000, "not a date"),
        ("1.2.2027", "ambiguous"),
        ("2027-13-01", "no such date"),
        ("2027-03-01 25:00", "not a time of day"),
        ("2027-03-01 09:00+25:00", "not an offset"),
        ("0001-01-01", "out of range"),
        ("9999-12-31T23:59:59-12:00", "out of range"),
        ("9998-12-31T23:59:59-12:00", "out of range"),
    ],
)
def test_a_bad_instant_is_refused_by_its_cause(text, cause):
    with pytest.raises(BadInput, match=cause):
        parse_instant(text, "Europe/Berlin")
