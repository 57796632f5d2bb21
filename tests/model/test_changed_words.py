"""A diff marks the words that changed, and is otherwise left as it was."""

import random

import pytest

from remit.model.text.changed_words import mark_changed_words


def bracketed(*lines):
    return [
        "".join(f"[{text}]" if is_changed else text for text, is_changed in each) for each in mark_changed_words(lines)
    ]


@pytest.mark.parametrize(
    "expected",
    [
        ["-rm -r /srv/[tmp]/old", "+rm -r /srv/[data]/old"],
        [" same", "-Keep [all of them] safe", "+Keep [no more] safe", " same"],
        ["-one two three", "-four [five]", "+one two", "+three four [six]"],
        ["-if x:", "+[    ]if x:"],
        ["-每天[九]点汇总提交", "+每天[八]点汇总提交"],
        ["-Die [Überprüfung] läuft", "+Die [Übergabe] läuft"],
        ["-something old", "+quite unrelated"],
        ["--- a/run.sh", "+++ b/run.sh", "@@ -1 +1 @@", "+only added", "", "-only removed"],
    ],
)
def test_the_changed_words_are_marked(expected):
    assert bracketed(*(line.replace("[", "").replace("]", "") for line in expected)) == expected


def test_the_pieces_are_always_the_line():
    choose = random.Random(1).choice
    for _ in range(300):
        words = ["a", "bc", " ", "\t", "é", "e\u0301", "\r", "-", "+", "字", "\u202e"]
        lines = [choose("--++ @") + "".join(choose(words) for _ in range(choose(range(9)))) for _ in range(8)]
        assert ["".join(piece.text for piece in pieces) for pieces in mark_changed_words(lines)] == lines


def test_a_huge_change_is_left_whole():
    lines = ["-" + "a b " * 50_000, "+" + "a c " * 50_000]
    assert bracketed(*lines) == lines
