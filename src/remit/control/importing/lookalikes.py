"""Tasks that no job stands for, and that do what a job does."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from remit.control.importing.report import Imported
from remit.importers.match_existing import strip_secret_names
from remit.model.definition import Definition
from remit.model.task import Task


class Lookalikes:
    def __init__(self, tasks: Iterable[Task]) -> None:
        others = {task.name: task.definition.to_json() for task in tasks}
        self._same_work = {_work(keys): name for name, keys in others.items()}
        self._same_job = {_behaviour(keys): name for name, keys in others.items()}

    def weigh(self, made: Imported, definition: Definition) -> Imported:
        """A task that does the very same is kept, in place of one job. One that only runs the same is noted."""
        if not self._same_work:
            return made
        job, keys = made.job, definition.to_json()
        if twin := self._same_job.pop(_behaviour(keys), None):
            job.note(job.place, f"{twin} already does this at the same times, so there is no new task.")
            return Imported(job, twin, "kept", {})
        if other := self._same_work.get(_work(keys)):
            job.note(job.place, f"{other} runs the same thing. If this takes its place, delete that one.")
        return made


def _work(keys: Mapping[str, Any]) -> str:
    return strip_secret_names(json.dumps([keys.get("shell"), keys.get("prompt")]))


def _behaviour(keys: Mapping[str, Any]) -> str:
    return json.dumps({key: value for key, value in keys.items() if key != "description"}, sort_keys=True)
