"""Undo never destroys the only copy of anything."""

import os

import pytest

from remit.model.limits import DIFF_CHARS, UNDO_FILE_BYTES
from remit.model.secrets.masking import Mask
from remit.runfiles.undo import journal as journals
from remit.runfiles.undo import restore as undo
from remit.runfiles.undo.changes import summarize_changes
from remit.runfiles.undo.journal import Journal, read_undo_record
from remit.runfiles.undo.restore import carry_out_undo


class JournalledFolder:
    def __init__(self, root):
        self.folder, self.journal = root / "files", Journal(str(root / "undo"))
        self.folder.mkdir()

    def change(self, *names):
        """Gives the paths, which the run is about to change."""
        for name in names:
            self.journal.record_before_change(str(self.folder / name))
        return [self.folder / name for name in names]

    def changes(self):
        self.journal.record_final_states(everything=True)
        return summarize_changes(self.journal.record, self.journal.new_contents)

    def undo(self):
        steps = carry_out_undo(read_undo_record(str(self.journal.record.folder)))
        return {os.path.relpath(step.path, self.folder): step.action for step in steps}


@pytest.fixture
def journalled(tmp_path):
    return JournalledFolder(tmp_path.resolve())


def test_a_file_too_large_to_keep_is_not_removed_from_where_it_was_moved(journalled):
    with (journalled.folder / "big").open("wb") as file:
        file.truncate(UNDO_FILE_BYTES + 1)
    os.rename(*journalled.change("big", "moved"))
    assert "64 MiB a file" in journalled.changes().gaps[0]
    assert journalled.undo() == {"big": "leave", "moved": "leave"}
    assert (journalled.folder / "moved").exists()


def test_a_moved_file_stays_if_its_old_name_has_been_taken(journalled):
    (journalled.folder / "a").write_text("old")
    os.rename(*journalled.change("a", "b"))
    journalled.changes()
    (journalled.folder / "a").write_text("newer")
    assert journalled.undo() == {"a": "leave", "b": "leave"}


def test_an_edit_between_two_of_the_runs_changes_is_kept(journalled):
    journalled.change("a")[0].write_text("run")
    journalled.changes()
    (journalled.folder / "a").write_text("owner")
    journalled.change("a")[0].write_text("run again")
    assert "someone else" in journalled.changes().gaps[0]
    journalled.undo()
    assert (journalled.folder / "a").read_text() == "owner"


def test_a_new_folder_stays_if_its_owner_has_put_something_there(journalled):
    journalled.change("new")[0].mkdir()
    journalled.change("new/runs")[0].touch()
    journalled.changes()
    (journalled.folder / "new/owners").touch()
    assert journalled.undo() == {"new": "leave", "new/runs": "remove"}


def test_nothing_is_written_through_a_folder_that_has_become_a_link(journalled, tmp_path):
    (journalled.folder / "sub").mkdir()
    (journalled.folder / "sub/a").write_text("old")
    journalled.change("sub/a")[0].unlink()
    journalled.changes()
    (journalled.folder / "sub").rmdir()
    (journalled.folder / "sub").symlink_to(tmp_path)
    assert (journalled.undo(), (tmp_path / "a").exists()) == ({"sub/a": "leave"}, False)


def test_a_file_and_a_folder_can_change_places(journalled):
    (journalled.folder / "a").write_text("old")
    journalled.change("a")[0].unlink()
    journalled.change("a")[0].mkdir()
    journalled.change("a/b")[0].touch()
    journalled.changes()
    journalled.undo()
    assert (journalled.folder / "a").read_text() == "old"


def test_a_run_that_was_cut_off_is_undone_as_far_as_is_known(journalled):
    journalled.change("done")[0].touch()
    journalled.changes()
    journalled.change("going")[0].touch()
    assert "going" in summarize_changes(read_undo_record(str(journalled.journal.record.folder)), None).gaps[0]
    assert journalled.undo() == {"done": "remove", "going": "leave"}


def test_a_damaged_copy_is_not_put_back(journalled):
    (journalled.folder / "a").write_text("old")
    journalled.change("a")[0].write_text("new")
    journalled.changes()
    journalled.journal.record.old_content(
        journalled.journal.record.entries[str(journalled.folder / "a")].before
    ).write_text("bad")
    assert (journalled.undo(), (journalled.folder / "a").read_text()) == ({"a": "leave"}, "new")


def test_a_path_that_an_earlier_undo_only_cleared_is_put_back(journalled):
    (journalled.folder / "file").write_text("old")
    (path := journalled.change("file")[0]).unlink()
    path.symlink_to("elsewhere")
    journalled.changes()
    path.unlink()
    assert journalled.undo() == {"file": "restore"} and path.read_text() == "old"


def test_past_the_limit_of_paths_nothing_is_removed(journalled, monkeypatch):
    monkeypatch.setattr(journals, "UNDO_PATHS", 1)
    (journalled.folder / "original").write_text("old")
    journalled.change("copy")[0].write_text("old")
    journalled.change("original")[0].unlink()
    assert journalled.changes().gaps
    assert journalled.undo() == {"copy": "leave"}


def test_a_repository_that_has_been_used_since_is_left_whole(journalled):
    (journalled.folder / ".git").mkdir()
    for path in journalled.change(".git/HEAD", ".git/index", "file"):
        path.write_text("run")
    journalled.changes()
    (journalled.folder / ".git/index").write_text("owner")
    assert journalled.undo() == {".git/HEAD": "leave", ".git/index": "leave", "file": "remove"}


def test_a_file_that_is_changed_through_two_names_goes_back_to_its_first_state(journalled):
    (journalled.folder / "a").write_text("old")
    os.link(journalled.folder / "a", journalled.folder / "b")
    for name in "ba":
        journalled.change(name)[0].write_text(name)
        journalled.changes()
    assert (set(journalled.undo().values()), (journalled.folder / "b").read_text()) == ({"restore"}, "old")


def test_a_name_that_holds_a_secret_is_not_stored(journalled):
    journalled.journal = Journal(str(journalled.journal.record.folder), Mask({"TOKEN": "a-made-up-value"}))
    journalled.change("a-made-up-value.txt")[0].touch()
    assert "secret" in journalled.changes().gaps[0]
    assert "made-up" not in (journalled.journal.record.folder / "journal.jsonl").read_text()


def test_a_long_diff_is_cut(journalled):
    journalled.change("a")[0].write_text("line\n" * 100_000)
    diff = journalled.changes().diff
    assert (len(diff) < DIFF_CHARS + 100, diff.endswith("[The diff is cut here.]\n")) == (True, True)


def test_undo_follows_no_link_that_is_swapped_in_after_its_checks(journalled, tmp_path, monkeypatch):
    (outside := tmp_path / "outside").mkdir()
    (inner := journalled.folder / "inner").mkdir()
    (inner / "file").write_text("chosen by the run's owner")
    journalled.change("inner/file")[0].write_text("changed")
    journalled.changes()
    require = undo._require_state

    def swap_after(path, state):
        require(path, state)
        inner.rename(journalled.folder / "moved")
        inner.symlink_to(outside)

    monkeypatch.setattr(undo, "_require_state", swap_after)
    assert journalled.undo() == {"inner/file": "leave"}
    assert list(outside.iterdir()) == []
