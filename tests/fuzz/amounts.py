"""A duration or a size is refused, or is in range and reads back as it is stored."""

from datetime import timedelta

from remit.model.errors import BadInput
from remit.model.text.durations import LONGEST, format_duration, parse_duration
from remit.model.text.sizes import format_size, parse_size
from tests.fuzz.targets import as_text, check_message

SEEDS = ("90s", "1h30m", " 2 Days ", "1.5 hours", "1w 1d 1h 1min 1sec", "3650d", "512MB", "1.5 GiB", "1k", "2TiB")
WORDS = ("s", "m", "h", "d", "w", "weeks", "k", "g", "t", "ib", "b", ".", ".1", "0", "999999", " ", "-", "e9", "٣")
ONCE_FAILED = ("1999999.5 GiB", "1.1t", "999999999.999999t")


def check(data, world):
    if (duration := _read_back(parse_duration, format_duration, data)) is not None:
        assert timedelta(0) < duration <= LONGEST and not duration.microseconds
    if (size := _read_back(parse_size, format_size, data)) is not None:
        assert size > 0 and size % 1024 == 0


def _read_back(parse, spell, data):
    try:
        amount = parse(as_text(data))
    except BadInput as error:
        return check_message(error.message)
    assert parse(spell(amount)) == amount
    return amount
