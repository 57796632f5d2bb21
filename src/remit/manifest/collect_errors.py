"""Collects every fault of one task, so that its author can mend them all at once.

The builder stops at its first fault, so the key at fault is removed and the builder is called again.
"""

from itertools import islice
from typing import Any

from pydantic import ValidationError

from remit.manifest.builder import DefinitionBuilder
from remit.manifest.errors import KeyFault
from remit.manifest.keys import TaskKeys
from remit.model.definition import Definition
from remit.model.text.spelling import find_nearest_name
from remit.validation import Location, Section, all_faults

_MAX_TASK_FAULTS = 100
"""The most faults that are collected for one task from validating its keys, and again from building it."""
_DEPENDS_ON = {
    "grace": {"schedule", "after", "webhook", "github", "retries", "approval"},
    "jitter": {"schedule"},
    "next_run": {"schedule", "next_run"},
    "approval_timeout": {"approval", "prompt"},
    "concurrency": {"overlap"},
    "permissions": {"workspace", "repository", "prompt"},
    "repository": {"repository", "github", "after"},
    "prompt": {"model"},
    "prompt_file": {"model"},
    "model": {"prompt", "model", "agent"},
    "agent": {"prompt"},
    "budget": {"prompt"},
    "skills": {"prompt", "agent"},
    "after": {"after"},
    "github": {"github"},
}
"""The keys that each key's check depends on. Once one has been dropped, a fault at that key may be spurious."""


class FaultCollector:
    """Validates and builds one task, or validates the defaults, and gathers the `faults`."""

    def __init__(self, written: Any, unreliable_keys: frozenset[str] = frozenset()) -> None:
        """Validate the keys as they were `written`. `unreliable_keys` were dropped from the defaults as faulty."""
        self.faults: list[KeyFault] = []
        self.unreliable_keys = set(unreliable_keys)
        self.keys = self._validate({} if written is None else written)

    def build(self, builder: DefinitionBuilder, defaults: TaskKeys, earlier: Definition | None) -> Definition | None:
        """Build the definition, dropping each key that is at fault.

        If there are faults, the result is only what is left of the task, or None if nothing could be built.
        """
        reported: set[Location] = set()
        items_dropped: dict[Location, int] = {}
        for _ in range(_MAX_TASK_FAULTS):
            try:
                return builder.build(self.keys, defaults, earlier)
            except KeyFault as fault:
                location, message, missing_key = fault.location, fault.message, fault.missing_key
            if location and isinstance(location[-1], int):
                # The list has lost its earlier items, which the file still has.
                written_at: Location = (*location[:-1], items_dropped.get(location[:-1], 0) + location[-1])
                items_dropped[location[:-1]] = int(written_at[-1]) + 1
            else:
                written_at = location
            if written_at in reported:
                return None
            reported.add(written_at)
            if self.unreliable_keys.isdisjoint(
                _DEPENDS_ON.get(str(location[0]), ()) if location else ("shell", "prompt", "prompt_file")
            ):
                self.faults.append(KeyFault(written_at, message, missing_key))
            self._drop_key(location, defaults)
        return None

    def _validate(self, written: Any) -> TaskKeys:
        """Record each invalid or unknown key as a fault, and return the other keys."""
        try:
            return TaskKeys.model_validate(written)
        except ValidationError as error:
            self.faults += (
                KeyFault(location, message)
                for location, message in islice(all_faults(error, TaskKeys), _MAX_TASK_FAULTS)
            )
        if not isinstance(written, dict) or len(self.faults) == _MAX_TASK_FAULTS:
            self.unreliable_keys.update(TaskKeys.model_fields)
            return TaskKeys()
        remaining = {key: dict(value) if isinstance(value, dict) else value for key, value in written.items()}
        for key, *inner in (fault.location for fault in self.faults):
            self.unreliable_keys.add(find_nearest_name(str(key), TaskKeys.model_fields) or "")
            if inner and isinstance(remaining.get(key), dict):
                remaining[key].pop(inner[0], None)
            else:
                remaining.pop(key, None)
        try:
            return TaskKeys.model_validate(remaining)
        except ValidationError:  # a check of a whole map runs only once the faults within it are gone
            faulty = {fault.location[0] for fault in self.faults}
            return TaskKeys.model_validate({key: value for key, value in remaining.items() if key not in faulty})

    def _drop_key(self, location: Location, defaults: TaskKeys) -> None:
        """Drop the key at fault. A faulty or missing `shell` or `prompt` gets a stand-in, so the rest can be built."""
        own = self.keys
        if not location:
            self.unreliable_keys.add("prompt")
            self.keys = own.model_copy(update={"shell": "true"})
        elif location[0] in ("shell", "prompt", "prompt_file"):
            self.unreliable_keys.update(("shell", "prompt"))
            self.keys = own.model_copy(update={"shell": "true", "prompt": None, "prompt_file": None})
        else:
            self.unreliable_keys.add(str(location[0]))
            self.keys = _copy_without(own, defaults, location)


def _copy_without(own: Any, default: Any, location: Location) -> Any:
    """Return a copy of `own` without the value at `location`.

    The key is set to None, which overrides its default too. A list keeps only the items after the one at fault.
    """
    if not location:
        return None
    key, effective = location[0], default if own is None else own
    if isinstance(effective, Section):
        own = type(effective)() if own is None else own
        inner = _copy_without(getattr(own, str(key)), getattr(default, str(key), None), location[1:])
        return own.model_copy(update={key: inner})
    if isinstance(effective, list) and isinstance(key, int):
        return effective[key + 1 :] or None
    if isinstance(own, dict) and key in own:
        return {name: value for name, value in own.items() if name != key}
    return None
