"""However many paths a run uses, few are kept."""

import itertools

import pytest

from remit.model.access.permissions import Permissions, covers_path
from remit.model.confinement import Confinement
from remit.model.request import Authority
from remit.sandbox.learning.obstacles import CannotLearn
from remit.sandbox.learning.path_set import SCREENFUL, PathSet
from remit.sandbox.learning.stable_paths import ProposalRules

HOME = "/home/someone"


@pytest.fixture
def paths():
    return PathSet(ProposalRules(Confinement(Authority(Permissions(), "", (), HOME), "/", f"{HOME}/.remit")))


def test_a_deep_tree_with_few_entries_in_each_folder_becomes_a_screenful(paths):
    used = [f"{HOME}/{'/'.join(names)}" for names in itertools.product("abc", repeat=8)]
    for path in used:
        paths.add(path)
    proposed = paths.summarize()
    assert len(proposed) <= SCREENFUL and HOME not in proposed
    assert all(any(covers_path(each, path) for each in proposed) for path in used)


def test_files_in_the_home_with_nothing_in_common_are_refused(paths):
    with pytest.raises(CannotLearn, match=f"too many files directly in {HOME}"):
        for names in itertools.product("abcdefghij", repeat=2):
            paths.add(f"{HOME}/{''.join(names)}")
        paths.summarize()
