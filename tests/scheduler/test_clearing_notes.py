"""A person lists, reads and clears the notes that real runs have left, on both kinds of store."""

import pytest

from remit.control import secrets
from remit.control.queries import inspect
from remit.control.tasks.notes import clear_notes, list_notes, read_note
from remit.model.errors import BadInput, NotFound, Refused

SCRIPT = """
cd "$REMIT_NOTES"; ls
[ -e seen ] && exit
echo "token $KEY" > seen; mkdir deep; printf odd > "deep/$(printf 'a\\377\\nb')"
ln -s {outside} link; ln -s {outside}/file deep/link
"""


def names(world):
    return [note.name for note in list_notes(world.session, "job").notes]


def test_notes_are_read_and_cleared_without_following_links(world):
    (outside := world.root / "outside").mkdir()
    (outside / "file").write_text("private")
    secrets.put(world.session, "KEY", "a-private-value")
    world.approved(shell=SCRIPT.format(outside=outside), permissions={"unconfined": True, "secrets": ["KEY"]})
    assert names(world) == [] and world.run()["status"] == "succeeded"
    assert names(world) == ["deep", "deep/a\ufffd\nb", "deep/link", "link", "seen"]
    assert read_note(world.session, "job", "seen")[1] == b"token [secret hidden]\n"
    assert read_note(world.session, "job", "deep/a\ufffd\\nb")[1] == b"odd"
    with pytest.raises(BadInput, match="is a link"):
        read_note(world.session, "job", "deep/link")
    for name in ("link/file", "../../remit.db", str(outside / "file"), "", ".", ".."):
        for use_case in (read_note, clear_notes):
            with pytest.raises(NotFound):
                use_case(world.session, "job", name)

    clear_notes(world.session, "job", "deep/")
    assert names(world) == ["link", "seen"]
    clear_notes(world.session, "job")
    assert names(world) == [] and (outside / "file").read_text() == "private"
    assert not world.run()["summary"] and "seen" in names(world)
    cleared = [each.detail for each in inspect.list_changes(world.session, "job", 9) if each.action == "notes-cleared"]
    assert cleared == [{}, {"note": "deep"}]


def test_only_a_run_that_has_started_stands_in_the_way(world):
    world.approved(shell='echo x > "$REMIT_NOTES/seen"', retries=1, retry_delay="1h", idempotent=True, verify="false")
    world.fire()
    clear_notes(world.session, "job")
    world.tick()
    with pytest.raises(Refused, match="is going"):
        clear_notes(world.session, "job")
    assert names(world) == ["seen"]


@pytest.mark.sqlite
def test_clearing_ends_failures_for_the_limit(world):
    world.approved(shell='cd "$REMIT_NOTES"; [ -e ../../full ] || { touch ../../full; seq 2100 | xargs touch; }')
    world.run()
    failed = world.run()
    assert failed["reason"] == "notes-limit" and failed["message"].endswith("--clear: remit notes job")
    assert len(names(world)) > 1000
    clear_notes(world.session, "job")
    assert world.run()["status"] == "succeeded"
