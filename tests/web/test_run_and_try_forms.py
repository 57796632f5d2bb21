"""The Run form, and trying what is in the editor."""

import html
import re

PARAMETERS = {"city": {"default": "Oslo", "description": "<b>Where"}, "days": {"type": "integer", "default": 3}}


def hidden_fields(page):
    form = page[page.index('id="trial"') :]
    return {name: html.unescape(value) for name, value in re.findall(r'"hidden" name="(.*?)" value="([^"]*)"', form)}


def test_the_run_form(world, person):
    task = world.approved(shell='echo "$REMIT_PARAM_CITY"', parameters=PARAMETERS)
    path = f"/tasks/{task.id}/run"
    assert f'href="{path}"' in person.get("/tasks/job")
    assert 'value="Oslo"' in person.get(path) and "<b>" not in person.get(path)
    sent = {"revision": 1, "key": person.hidden(path, "key"), "param.city": "<i>Rome"}
    again = person.post(path, 400, **sent, **{"param.days": "x"})
    assert "It must be a whole number" in again and 'value="&lt;i&gt;Rome"' in again and world.runs() == []
    assert (run_page := person.post(path, **sent)) == person.post(path, **sent)
    world.tick()
    assert "city=&lt;i&gt;Rome" in person.get(run_page)
    person.post(path, **sent | {"param.city": "Lima"})
    world.tick()
    assert [run["summary"] for run in world.runs()] == ["<i>Rome", "Lima"]


def test_trying_an_edit(world, person):
    task = world.enabled(schedule="daily at 3:00")
    form = {"task": task.id, "name": "job", "revision": 1, "kind": "shell", "more": "parameters: {city: Oslo}"}
    assert "Say what it is to do" in person.post("/try", 400, **form)
    shown = person.post("/try", 200, shell='echo "new"\r\necho $REMIT_PARAM_CITY', **form)
    assert "Changes since revision 1" in shown and "this one run ends" in shown and world.runs() == []
    fields = hidden_fields(shown)
    assert "echo $REMIT_PARAM_CITY</textarea>" in person.post("/try", 200, do="edit", **fields)
    person.post("/try", 409, do="start", **fields | {"shell": "date"})
    run_page = person.post("/try", do="start", **fields, **{"param.city": "Rome"})
    world.tick()
    assert [run["summary"] for run in world.runs()] == ["new\nRome"] and "This is a trial" in person.get(run_page)
    assert "echo $REMIT_PARAM_CITY</textarea>" in person.get(f"{run_page}/edit")
    assert (world.state(), world.task()["revision"]) == (("enabled", None), 1)


def test_trying_a_new_task(world, person):
    world.approved()
    assert "A task has that name already" in person.post("/try", 409, name="job", kind="shell", shell="date")
    fields = hidden_fields(person.post("/try", 200, name="fresh", kind="shell", shell="date"))
    run_page = person.post("/try", do="start", **fields)
    world.tick()
    assert 'action="/new"' in person.get(f"{run_page}/edit") and "fresh" not in person.get("/")
    assert "only been tried" in person.get(f"/runs?task={world.runs('fresh')[0]['task_id']}")
