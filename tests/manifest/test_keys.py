"""The declarations of the keys, the definition's fields and all that is derived from them agree."""

import json
from dataclasses import dataclass, fields
from datetime import timedelta

from remit.api.shapes import definitions
from remit.manifest.keys import TaskKeys
from remit.manifest.schema import manifest_schema
from remit.model.definition import REMEMBERED_FIELDS, Definition, ShellWork
from remit.model.stored_form import decode_fields, encode_fields
from remit.model.task_options import Notify

WORK_KEYS = {"shell", "prompt", "prompt_file", "agent", "model", "budget"}


def test_every_key_is_stored_and_every_field_has_a_key():
    stored = {field.name for field in fields(Definition)} - {"work", *REMEMBERED_FIELDS}
    assert stored == TaskKeys.model_fields.keys() - WORK_KEYS


def test_the_editor_and_the_api_are_told_of_every_key():
    for_editor = manifest_schema()["definitions"]["task"]["properties"]
    assert list(for_editor) == list(definitions.Definition.model_fields) == list(TaskKeys.model_fields)
    assert all(schema["description"] for schema in for_editor.values())


def test_a_new_key_or_permission_leaves_the_digest_of_a_task_that_does_not_use_it():
    assert Definition(work=ShellWork("date"), workspace="/srv", timezone="UTC").to_text() == (
        '{"limits":{"memory":"none","processes":"none","temp":"none"},"overlap":"skip","pause_after":3,'
        '"permissions":{"network":[],"read":[],"secrets":[],"unconfined":false,"write":[]},'
        '"shell":"date","timeout":"30m","timezone":"UTC","workspace":"/srv"}'
    )


def test_lists_and_nested_maps_are_stored_by_their_types():
    @dataclass
    class Options:
        waits: tuple[timedelta, ...] = ()
        alerts: tuple[Notify, ...] = ()
        unused: int = 7

    options = Options((timedelta(seconds=90),), (Notify(("ops",), "always"),))
    stored = json.loads(json.dumps(encode_fields(options)))
    assert stored == {"waits": ["1m30s"], "alerts": [{"to": ["ops"], "when": "always", "after": 1}]}
    assert Options(**decode_fields(Options, stored)) == options


def test_a_default_that_does_not_apply_is_not_copied(world):
    world.apply_text("{defaults: {concurrency: 3, grace: 1h}, tasks: {job: {shell: date, overlap: skip}}}")
    assert world.task()["definition"].keys().isdisjoint({"concurrency", "grace"})
