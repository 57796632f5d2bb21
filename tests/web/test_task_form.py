"""What the editor's fields cannot hold is kept, and text from an older revision never replaces a newer one unseen."""

import re

import pytest

from remit.control.tasks import drafting, propose
from remit.manifest.keys import TaskKeys
from remit.web.task_fields import FIELDS, KEY_FIELDS
from remit.web.task_form import keys_to_fields
from tests.support.model_server import call

AGENT = {"prompt": "Look.", "model": "scripted:any"}
SKILL = "---\nname: style\ndescription: How we write.\n---\n"


def test_each_field_is_on_the_page_and_is_named_for_a_key(person):
    page = person.post("/new", 400, skills="style")
    assert [name for name in FIELDS if f'name="{name}"' not in page] == []
    assert {name.partition(".")[0] for name in KEY_FIELDS} <= set(TaskKeys.model_fields)


@pytest.mark.parametrize(
    "keys",
    [
        AGENT | {"permissions": {"tools": []}},
        AGENT | {"skills": [{"name": "style", "files": {"SKILL.md": SKILL, "a.sh": "true"}}]},
        {"shell": "true", "parameters": {f"p{n}": {"default": n, "type": "integer"} for n in range(12)}},
        {"shell": "true", "parameters": {"a": "", "b": " x", "c": {"choices": ["x, y", "z"]}, "d": {}, "e": "1\n2"}},
        {"shell": "true", "parameters": {"on": {"type": "boolean", "default": False}}},
        {"shell": "true", "setup": {"shell": ["make", "deps"], "network": "any"}, "verify": ["test", "-f", "x"]},
        {"shell": "true", "github": {"events": "issues", "labels": ["a, b"]}, "notify": {"when": "never"}},
    ],
)
def test_a_value_that_fits_no_field_is_given_back_unchanged(world, model, person, keys):
    task = propose.add_task(world.session, "job", keys)
    fields = keys_to_fields(drafting.strip_default_keys(world.session, task))
    assert "done=unchanged" in person.post("/tasks/job/edit", **fields, revision=1)


def start_trial(person, **fields):
    basis = re.search(r'name="basis" value="([^"]*)"', person.post("/try", 200, **fields))[1]
    return person.post("/try", **fields, basis=basis, do="start")


def test_a_trial_does_not_hide_a_change_made_elsewhere(world, person):
    world.apply(job={"shell": "true"})
    typed = {"task": "job", "name": "job", "kind": "shell", "shell": "echo mine", "revision": 1}
    run_page = start_trial(person, **typed)
    assert person.hidden(f"{run_page}/edit", "revision") == "1"
    world.advance(minutes=1)
    propose.revise_task(world.session, "job", {"shell": "echo theirs"}, 1)
    assert person.hidden(f"{run_page}/edit", "revision") == "1"
    assert "changed elsewhere" in person.post("/try", 409, **typed)


def test_the_way_back_from_a_trial_has_its_new_skill(world, model, person):
    run_page = start_trial(person, name="job", kind="prompt", **AGENT, **{"skills.new": SKILL})
    assert f"{SKILL}</textarea>" in person.get(f"{run_page}/edit")


def test_a_description_is_read_in_the_forms_zone(world, model, person):
    world.configure('[agent]\nmodel = "scripted:any"')
    model.play(call("schedule_create", name="hello", shell="echo hello", schedule="daily at 8:00"))
    person.post("/describe", wish="every day at 8, say hello", timezone="Asia/Tokyo")
    assert "Give `timezone` as Asia/Tokyo" in str(model.requests[0])
