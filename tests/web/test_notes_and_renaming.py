"""Notes and renaming on the pages and in the API."""

import html
import re

from tests.api.routes import checked, fault

SCRIPT = """cd "$REMIT_NOTES"; echo '<script>x</script>' > ' <b>&#.txt'; mkdir deep; echo two > deep/two"""


def test_on_the_pages(world, person):
    world.approved(shell=SCRIPT)
    world.run()
    listing = person.get("/tasks/job/notes")
    shown = person.get(link := html.unescape(re.search(r'href="([^"]*/note\?[^"]*)"', listing)[1]))
    assert "&lt;script&gt;x" in shown and "<b>" not in listing + shown
    assert person.get(link + "&download=yes") == "<script>x</script>\n"
    confirmation = person.get(link.replace("/note?", "/notes/clear?"))
    left = person.get(person.post(html.unescape(re.search(r'action="([^"]*/clear[^"]*)"', confirmation)[1])))
    assert "deep/two" in left and ".txt" not in left
    assert "It has no notes" in person.get(person.post("/tasks/job/notes/clear"))

    assert "remit.yaml" in person.get("/tasks/job/rename")
    assert "cannot be a task" in person.post("/tasks/job/rename", expect=400, revision=1, name="a b")
    assert "<h1>new</h1>" in person.get(person.post("/tasks/job/rename", revision=1, name=" new "))
    assert 'href="/tasks/new"' in person.get("/tasks/job", expect=404)


def test_in_the_api(world, http):
    task = world.approved(shell=SCRIPT)
    world.run()
    api = checked(http.anonymous())
    api.headers["Authorization"] = f"Bearer {http.token('admin')}"
    assert fault(api.post("/tasks/job/rename", json={"name": "new", "expected_revision": 2})) == (409, "stale-revision")
    assert api.post("/tasks/job/rename", json={"name": "new"}).json()["id"] == task.id
    assert [note["kind"] for note in api.get("/tasks/new/notes").json()["items"]] == ["file", "folder", "file"]
    assert api.get("/tasks/new/notes/deep/two").text == "two\n"
    assert api.delete("/tasks/new/notes", params={"name": "deep"}).json()["name"] == "new"
    assert len(api.get("/tasks/new/notes").json()["items"]) == 1
