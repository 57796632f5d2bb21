import pytest

from remit.importers.parse_json import MAX_VALUES, parse_json
from remit.model.errors import TooLarge


def test_json_that_would_fill_memory_is_refused_before_it_is_parsed():
    with pytest.raises(TooLarge, match="2,000,000 values"):
        parse_json(b"[" + b"[]," * (MAX_VALUES // 2) + b"0]")
