"""What is masked, and what is left alone."""

import base64
import json
import random
from dataclasses import dataclass
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from remit.model.outcome import Outcome, Reason, Refusal
from remit.model.secrets.masking import MASK, Mask

TOKEN = "tok_4fQ9zLm2Xc7Vb1Nn8Kd3Rt6Yw0Hs5JpAe"
PASSWORD = 'pä$s "w/rd"'
URL = "postgres://reports:s3cr3t%21x@db.internal.test:5432/production"
BODY = base64.encodebytes(random.Random(1).randbytes(300)).decode()
PEM = f"-----BEGIN PRIVATE KEY-----\n{BODY}-----END PRIVATE KEY-----"
CODES = "first-code\nsecond-code"
VALUES = [TOKEN, PASSWORD, URL, PEM, CODES]
mask = Mask({str(number): value for number, value in enumerate(VALUES)})


def streamed(chunks):
    stream = mask.stream()
    return (b"".join(map(stream.add, chunks)) + stream.end()).decode()


@pytest.mark.parametrize("value", VALUES, ids=range(len(VALUES)))
def test_a_value_is_masked_in_each_form_wherever_it_is_split(value):
    encoded = (base64.b64encode(value.encode()), base64.encodebytes(f"{value}\n".encode()).strip())
    for form in (value, json.dumps(value)[1:-1], quote(value, safe=""), quote_plus(value), encoded[1].decode()):
        data = f"<{form}>".encode()
        assert streamed(bytes([each]) for each in data) == f"<{MASK}>"
        assert {streamed([data[:at], data[at:]]) for at in range(0, len(data), 5)} == {f"<{MASK}>"}
    assert len(mask(encoded[0].decode()).replace(MASK, "")) <= 3


@pytest.mark.parametrize("user", ["me:", "you:", "them:"])
def test_base64_is_masked_at_any_offset(user):
    header = base64.b64encode(f"{user}{PASSWORD}".encode()).decode()
    assert len(mask(header).replace(MASK, "")) <= len(user) * 4 // 3 + 4


@pytest.mark.parametrize("part", [TOKEN[5:25], BODY.splitlines()[2], "s3cr3t!x", "s3cr3t%21x", "second-code"])
def test_a_usable_part_is_masked(part):
    assert mask(f"< {part}\r\n") == f"< {MASK}\r\n"


@pytest.mark.parametrize(
    "text",
    [
        "connecting to db.internal.test:5432/production as reports",
        "postgres://reports@elsewhere",
        "expected -----BEGIN PRIVATE KEY-----\n",
        "first-class, tok_, naïve",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask(text) == text


def test_a_whole_line_is_released_at_once():
    assert mask.stream().add(b"working\n") == b"working\n"


@settings(max_examples=100, deadline=None, database=None)
@given(st.lists(st.sampled_from([*VALUES, TOKEN[:20], URL[:30], "\n", "é"]) | st.text("abc5 ")), st.integers(1, 90))
def test_how_it_is_split_makes_no_difference(parts, size):
    data = "".join(parts).encode()
    masked = streamed(data[at : at + size] for at in range(0, len(data), size))
    assert masked == mask(data.decode())
    assert not any(value in masked for value in VALUES)


@pytest.mark.parametrize("value", [TOKEN, PASSWORD, URL])
def test_a_cut_leaves_at_most_two_bytes(value):
    data = value.encode()
    for at in range(3, len(data) - 2):
        assert mask.excerpt(b"< " + data[:at], cut_after=True).decode() == f"< {MASK}"
        assert mask.excerpt(data[at:] + b" >", cut_before=True).decode() == f"{MASK} >"


def test_every_text_in_an_outcome_is_masked():
    @dataclass(frozen=True)
    class Novel:
        texts: tuple[str, ...]
        size: int = 3

    def outcome(text):
        return Outcome(Reason.PERMISSION, text, text, 1, refusals=(Refusal("host", text),), warnings=(Novel((text,)),))

    assert mask.apply_to_outcome(outcome(TOKEN)) == outcome(MASK)
    assert mask.apply_to_outcome(outcome(TOKEN)).reason is Reason.PERMISSION


def test_masking_twice_changes_nothing():
    awkward = Mask({"A": "hidden", "B": TOKEN})
    assert awkward(awkward(TOKEN)) == MASK
