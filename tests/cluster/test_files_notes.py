"""A task's notes follow it from node to node."""

import os

from remit.model.ids import new_id
from remit.model.limits import NOTES_BYTES, NOTES_FILES
from remit.model.worker import Role, Worker
from remit.runfiles.notes import FOLDER, NotesChanges, NotesEntry, merge_changes, scan_changes, write_notes
from remit.scheduler.claim import Claim
from remit.scheduler.file_sync import syncer
from remit.scheduler.file_sync.executor import SyncingExecutor
from remit.store.notes import read_notes
from tests.cluster.test_files import claimed
from tests.support.cli import wait_for

STEP = 'work=$PWD; cd "$REMIT_NOTES"; eval "$(cat "$work/step")"'


def stored(world):
    with world.store.read() as tx:
        return {name: content for name, _, content in read_notes(tx, world.task()["id"])}


def step(node, script):
    (node.work / "step").write_text(script)
    return node.run()


def file(size=1, digest="a"):
    return NotesEntry(0o100644, 0, size, digest)


def test_they_arrive_as_they_were_left_and_no_link_is_followed(shared):
    (outside := shared.root / "outside").mkdir()
    (outside / "file").write_text("private")
    shared.approved(confined=True, shell=STEP)
    other, odd = shared.another_node(), r"$(printf 'odd\377 %%41\nname')"
    leave = f"""mkdir -p deep/er empty; echo one > deep/er/a; touch -d @1000000000 deep/er/a; echo two > "{odd}"
        echo 'echo ran' > tool; chmod +x tool; ln -s {outside} out; ln -s {outside}/file one"""
    assert step(shared, leave)["warnings"] == []
    assert b"private" not in b"".join(stored(shared).values())
    look = f'cat deep/er/a "{odd}"; stat -c %Y deep/er/a; ./tool; readlink out; rmdir empty; rm -r deep out; : > deep'
    assert other.output(step(other, look)).split() == ["one", "two", "1000000000", "ran", str(outside)]
    assert sorted(stored(shared)) == ["deep", os.fsdecode(b"odd\xff %41\nname"), "one", "tool"]


def test_overlapping_runs_keep_each_others_files_and_a_long_one_stores_as_it_goes(shared, monkeypatch):
    monkeypatch.setattr(syncer, "NOTES_SECONDS", 0.05)
    shared.approved(shell=STEP, overlap="allow")
    other = shared.another_node()
    step(shared, "for name in kept changed removed; do echo old > $name; done")
    wait = 'until [ -e "$work/go" ]; do sleep 0.02; done'
    (shared.work / "step").write_text(f"echo slow > early; {wait}; echo slow > late; rm changed removed")
    with shared.serving(Role.WORKER):
        shared.fire()
        wait_for(lambda: stored(shared).get("early"))
        os.rename(shared.work / "step", shared.work / "read")
        assert step(other, "cp early copied; echo quick > changed")["status"] == "succeeded"
        (shared.work / "go").touch()
        wait_for(lambda: shared.outcomes() == ["succeeded"] * 3)
    slow = dict.fromkeys(("early", "late", "copied"), b"slow\n")
    assert stored(shared) == slow | {"kept": b"old\n", "changed": b"quick\n"}


def test_past_the_limit_what_fits_is_stored_so_the_next_run_can_start(shared):
    shared.approved(shell=STEP)
    run = step(shared, f"echo seen > small; truncate -s {NOTES_BYTES + 1} large")
    assert (run["reason"], run["warnings"][0][:39]) == ("notes-limit", "Its notes were stored without 1 change.")
    assert shared.output(step(shared, "cat *")) == "seen\n"


def test_only_an_attempt_with_notes_waits_for_them(shared):
    shared.enable_all(job={"shell": 'touch "$REMIT_NOTES/a"'}, plain={})
    shared.run()
    executor = SyncingExecutor(
        shared.store, shared.home, lambda: shared.session.config, Worker(new_id(), Role.WORKER, 0.0)
    )
    for name, runners in (("job", 0), ("plain", 1)):
        run, transfer = shared.fire(name), claimed(shared)
        with shared.store.write() as tx:
            executor.prepare_for_claims(tx, [run])
        executor.start(Claim(run, transfer.attempt, transfer.request), lambda: True)
        assert transfer.attempt in executor.held
        assert len(executor.descriptors) == 1 + runners
    executor.close()


def test_a_merge_leaves_a_tree_that_is_within_the_limits():
    link = NotesEntry(0o120000, 0, 4, "link")
    assert merge_changes({"a": link}, {}, NotesChanges({"a/b": file()})) == {"a": FOLDER, "a/b": file()}
    assert merge_changes({"a": FOLDER, "a/b": file(), "ab": file()}, {}, NotesChanges({"a": link})) == {
        "a": link,
        "ab": file(),
    }
    theirs = {"a": FOLDER, "a/new": file()}
    assert merge_changes(theirs, {"a": FOLDER}, NotesChanges(gone=["a"])) == theirs
    full = {str(number): file() for number in range(NOTES_FILES)}
    assert merge_changes(full, {}, NotesChanges({"more": file(), "0": file(2)})) == full | {"0": file(2)}
    assert merge_changes({"a": file(NOTES_BYTES)}, {}, NotesChanges({"b": file(), "a": file(5)})) == {
        "a": file(5),
        "b": file(),
    }


def test_a_folder_that_has_become_a_link_is_neither_read_nor_taken_for_empty(tmp_path):
    known = write_notes(folder := str(tmp_path / "notes"), [("a", file(), b"x")])
    os.mkfifo(f"{folder}/pipe")
    assert not scan_changes(folder, known, thorough=False)
    os.rename(folder, tmp_path / "elsewhere")
    os.symlink(tmp_path / "elsewhere", folder)
    assert scan_changes(folder, known, thorough=True) == NotesChanges(unread={""})
