"""Every fault of one task. The builder stops at the first, so the key at fault is set aside and it is asked again."""

from itertools import islice
from typing import Any

from pydantic import ValidationError

from remit.manifest.builder import Builder
from remit.manifest.errors import Fault
from remit.manifest.keys import TaskKeys
from remit.model.definition import Definition
from remit.model.text.spelling import nearest
from remit.validation import Location, Section, all_faults

_MOST = 100
"""Faults of one task, of each of the two kinds."""
_RESTS_ON = {
    "grace": {"schedule", "after", "webhook", "github", "retries", "approval"},
    "approval_timeout": {"approval", "prompt"},
    "concurrency": {"overlap"},
    "permissions": {"workspace", "repository", "prompt"},
    "repository": {"repository", "github"},
    "prompt": {"model"},
    "model": {"prompt", "model", "agent"},
    "agent": {"prompt"},
    "budget": {"prompt"},
    "after": {"after"},
    "github": {"github"},
}
"""With any of those keys set aside, a fault at this one may be no fault at all."""


class Inspection:
    def __init__(self, written: Any, doubted: frozenset[str] = frozenset()) -> None:
        """`doubted` are the keys that had to be left out of the defaults."""
        self.faults: list[Fault] = []
        self.doubted = set(doubted)
        self.keys = self._sound_part({} if written is None else written)

    def build(self, builder: Builder, defaults: TaskKeys, earlier: Definition | None) -> Definition | None:
        """If there are faults, the definition is only what is left without them."""
        met: set[Location] = set()
        passed: dict[Location, int] = {}
        for _ in range(_MOST):
            try:
                return builder.build(self.keys, defaults, earlier)
            except Fault as fault:
                location, message, missing_key = fault.location, fault.message, fault.missing_key
            if location and isinstance(location[-1], int):
                # The list has lost its earlier items, which the file still has.
                written_at: Location = (*location[:-1], passed.get(location[:-1], 0) + location[-1])
                passed[location[:-1]] = int(written_at[-1]) + 1
            else:
                written_at = location
            if written_at in met:
                return None
            met.add(written_at)
            if self.doubted.isdisjoint(_RESTS_ON.get(str(location[0]), ()) if location else ("shell", "prompt")):
                self.faults.append(Fault(written_at, message, missing_key))
            self._set_aside(location, defaults)
        return None

    def _sound_part(self, written: Any) -> TaskKeys:
        try:
            return TaskKeys.model_validate(written)
        except ValidationError as error:
            self.faults += (
                Fault(location, message) for location, message in islice(all_faults(error, TaskKeys), _MOST)
            )
        if not isinstance(written, dict) or len(self.faults) == _MOST:
            self.doubted.update(TaskKeys.model_fields)
            return TaskKeys()
        left = {key: dict(value) if isinstance(value, dict) else value for key, value in written.items()}
        for key, *inner in (fault.location for fault in self.faults):
            self.doubted.add(nearest(str(key), TaskKeys.model_fields) or "")
            if inner and isinstance(left.get(key), dict):
                left[key].pop(inner[0], None)
            else:
                left.pop(key, None)
        try:
            return TaskKeys.model_validate(left)
        except ValidationError:  # a check of a whole map, which a fault within it had put off
            faulty = {fault.location[0] for fault in self.faults}
            return TaskKeys.model_validate({key: value for key, value in left.items() if key not in faulty})

    def _set_aside(self, location: Location, defaults: TaskKeys) -> None:
        own = self.keys
        if not location:
            self.doubted.add("prompt")
            self.keys = own.model_copy(update={"shell": "true"})
        elif location[0] in ("shell", "prompt"):
            self.doubted.update(("shell", "prompt"))
            self.keys = own.model_copy(update={"shell": "true", "prompt": None})
        else:
            self.doubted.add(str(location[0]))
            self.keys = _without(own, defaults, location)


def _without(own: Any, default: Any, location: Location) -> Any:
    """A key that is None sets its default aside too. Of a list, what follows the item is kept."""
    if not location:
        return None
    key, given = location[0], default if own is None else own
    if isinstance(given, Section):
        own = type(given)() if own is None else own
        inner = _without(getattr(own, str(key)), getattr(default, str(key), None), location[1:])
        return own.model_copy(update={key: inner})
    if isinstance(given, list) and isinstance(key, int):
        return given[key + 1 :] or None
    if isinstance(own, dict) and key in own:
        return {name: value for name, value in own.items() if name != key}
    return None
