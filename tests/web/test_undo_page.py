"""What the pages say of an undo that puts back all, part or none of a run's changes."""

import re

from tests.support.model_server import call, finish


def heading(page):
    return re.search(r"<h1>(.*?)</h1>", page, re.DOTALL)[1].strip()


def test_an_undo_is_headed_by_what_it_put_back(world, model, person):
    paths = ("docs/api/a.md", "docs/guide/b.md", "c.md")
    model.play(*(call("write_file", path=path, content="x") for path in paths), finish())
    run = f"/runs/{world.ran(prompt='Write.', model='scripted:any', permissions={'write': ['.']})['id']}"
    (world.work / "c.md").write_text("Edited since.")
    assert heading(person.post(f"{run}/undo", 200)) == "Partly undone"
    assert not (world.work / "docs").exists()
    assert "Partly undone by" in person.get(run) and "See what is left" in person.get(run)
    assert heading(person.get(f"{run}/undo")) == "Nothing can be put back"
    assert heading(person.post(f"{run}/undo", 200)) == "Nothing was put back"
    assert "An earlier undo put back part of it." in person.get(f"{run}/undo")
    (world.work / "c.md").unlink()
    assert heading(person.post(f"{run}/undo", 200)) == "Nothing to undo"
    assert "Undone by" in person.get(run) and "See what is left" not in person.get(run)
