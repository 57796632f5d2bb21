from difflib import unified_diff

from hypothesis import given, settings
from hypothesis import strategies as st

from remit.model.text.diffs import BoundedDiffer

LINES = st.lists(st.sampled_from(["a\n", "b\n", "c\n", "d"]), max_size=20)


@settings(max_examples=50, deadline=None)
@given(LINES, LINES, st.integers(0, 3))
def test_it_is_difflibs_while_it_has_steps(old, new, context):
    assert list(BoundedDiffer().hunks(old, new, context)) == list(unified_diff(old, new, n=context))[2:]


def test_past_its_steps_it_is_longer_and_still_true():
    old, new = ([f"{number * stride % 101}\n" for number in range(500)] for stride in (1, 2))
    differ = BoundedDiffer()
    differ.steps_left = 10_000
    _, *lines = differ.hunks(old, new, context=500)
    assert [[line[1:] for line in lines if line[0] != sign] for sign in "+-"] == [old, new]
    assert len(list(unified_diff(old, new, n=500))[3:]) < len(lines) < len(old + new)
