from hypothesis import given
from hypothesis import strategies as st

from remit.channels.split import MAX_PARTS, split_message, split_text


def parts(title, body):
    return split_message(title, body, lambda title: len(title) <= 20, lambda title, body: len(title + body) <= 100)


@given(st.text("ab \n\r🙂", max_size=600), st.integers(4, 400))
def test_pieces_fit_and_join_to_the_text(text, room):
    pieces = list(split_text(text, lambda piece: len(piece.encode()) <= room))
    assert "".join(pieces) == text
    assert all(0 < len(piece.encode()) <= room for piece in pieces)


def test_a_line_end_is_preferred_then_a_word_end():
    pieces = split_text("one two\nsix ten eleven abcdefghijklmn", lambda piece: len(piece) <= 12)
    assert list(pieces) == ["one two\n", "six ten ", "eleven ", "abcdefghijkl", "mn"]


def test_a_title_is_one_short_line_and_keeps_its_count():
    assert [title for title, _ in parts("a\r\nlong title " * 9, "x" * 99)] == ["a long ti… (1/2)", "a long ti… (2/2)"]


def test_with_no_body_the_title_is_the_body():
    assert parts("all is well", " \n") == [("", "all is well")]


def test_a_flood_is_cut_short_and_says_so():
    many = parts("big", "word " * 100_000)
    assert len(many) == MAX_PARTS and "too long" in many[-1][1]
