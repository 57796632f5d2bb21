"""The form shows a task's fixed schedule and its jitter, and gives them back unchanged."""

import re

from remit.control.tasks import drafting
from remit.web.task_form import keys_to_fields


def test_the_form_round_trips_and_a_phrase_typed_again_counts_from_now(world, person):
    task = world.enabled(schedule="in 20 minutes", jitter="5m")
    world.advance(minutes=10)
    fields = keys_to_fields(drafting.strip_default_keys(world.session, task))
    assert (fields["schedule"], fields["jitter"], fields["more"]) == ("once at 2030-01-07 08:20:30+00:00", "5m", "")
    person.post("/tasks/job/edit", **fields, revision=1)
    assert world.state() == ("enabled", None)
    person.post("/tasks/job/edit", **fields | {"schedule": "in 20 minutes"}, revision=1)
    assert world.task()["definition"]["schedule"] == "once at 2030-01-07 08:30:30+00:00"


def test_the_preview_has_the_jitter_that_the_new_task_will_have(world, person):
    keys = {"schedule": "daily 9am", "timezone": "UTC", "jitter": "10m"}
    preview = person.post("/preview", 200, name="job", **keys)
    world.enabled(**keys)
    assert re.findall(r'datetime="([^"]+)"', preview)[0] == world.task()["next_run_at"]
    assert "with up to 10m of jitter" in preview
