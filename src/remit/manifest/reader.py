"""Reads one manifest, or one task's keys."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from remit.config import Config
from remit.manifest.builder import Builder
from remit.manifest.collect_errors import Inspection
from remit.manifest.errors import Fault, FileFault, InFile, Place, fault_at
from remit.manifest.files import content_of, source_of
from remit.manifest.keys import TaskKeys
from remit.manifest.paths import Paths
from remit.manifest.yaml_parser import LinedMap, hard_space_in, parse_document
from remit.model.definition import Definition
from remit.model.errors import BadInput
from remit.model.limits import DEFINITION_BYTES, MANIFEST_DEPTH, MIB
from remit.model.task import check_name
from remit.model.text.spelling import did_you_mean, nearest
from remit.validation import Location, dotted

_TOP_KEYS = ("tasks", "defaults", "$schema")
_SHAPE = "A manifest has `tasks`, a map from each task's name to its keys, and may have `defaults`."


@dataclass(frozen=True)
class Proposal:
    name: str
    text: str
    """The definition, as it would be stored."""
    place: Place
    source: str | None = None


class Manifest:
    """A file, parsed. Raises FileFault if it is not YAML or JSON."""

    def __init__(self, path: Path, advance: Callable[[int, int], None] | None = None) -> None:
        content = content_of(path)
        self.path, self.source, self.digest = path, source_of(path), hashlib.sha256(content).hexdigest()
        self.size = len(content)
        self._document = parse_document(content, str(path), advance)
        self.likely_cause = hard_space_in(content, str(path))
        """Of its faults, if it has any."""
        self._top = self._document if isinstance(self._document, LinedMap) else LinedMap()
        tasks = self._top.get("tasks")
        self.has_tasks = isinstance(tasks, LinedMap)
        self.tasks: LinedMap = tasks if isinstance(tasks, LinedMap) else LinedMap()
        self._defaults = Inspection(self._top.get("defaults"))
        has_lost_defaults = "defaults" not in self._top and nearest("defaults", self._top)
        self._doubted = frozenset(TaskKeys.model_fields if has_lost_defaults else self._defaults.doubted)
        self._blamed_on_defaults: set[tuple[Location, str]] = set()

    @property
    def is_meant_as_one(self) -> bool:
        """As against a package.json. A manifest with `tasks` misspelt or left out is still meant as one."""
        inner = [value for value in self._top.values() if isinstance(value, dict)]
        maps = [self._top, *inner, *(each for value in inner for each in value.values() if isinstance(each, dict))]
        has_work = any(isinstance(each.get("shell") or each.get("prompt"), str | list) for each in maps)
        return has_work or any(key.lower() in ("tasks", "task", "defaults") for key in self._top)

    def faults(self) -> Iterator[FileFault]:
        """Those that lie outside its tasks."""
        unknown = [key for key in self._top if key not in _TOP_KEYS]
        for key in unknown:
            hint = did_you_mean(key, _TOP_KEYS[:2], _SHAPE)
            yield FileFault(self.path, self._top.lines[key], f"unknown key. {hint}", None, (key,))
        if not self._top:
            yield FileFault(self.path, 1, f"there are no tasks here. {_SHAPE}")
        elif not self.has_tasks and ("tasks" in self._top or not unknown):
            yield FileFault(self.path, self._top.lines.get("tasks", 1), f"there are no named tasks here. {_SHAPE}")
        for fault in self._defaults.faults:
            yield InFile(self.path, self._document).fault(fault.location, fault.message)

    def place(self, name: str) -> InFile:
        return InFile(self.path, self._document, name)

    def read(self, name: str, builder: Builder, earlier: Definition | None) -> tuple[Proposal | None, list[FileFault]]:
        """With faults, the proposal is only what is left of the task. A fault of a default is given once."""
        place, source = self.place(name), str(self.source) if self.source else None
        text, found = _built(Inspection(self.tasks[name], self._doubted), self._defaults.keys, builder, earlier, source)
        faults = [place.fault((), problem) for problem in _name_faults(name)]
        for fault in found:
            is_inherited, identity = place.inherits(fault.location), (fault.location, fault.message)
            if not (is_inherited and identity in self._blamed_on_defaults):
                faults.append(place.fault(fault.location, fault.message))
            if is_inherited:
                self._blamed_on_defaults.add(identity)
        is_silently_faulty = found and not faults
        return Proposal(name, text, place, source) if text and not is_silently_faulty else None, faults


def read_keys(
    name: str, keys: Mapping[str, Any], folder: Path, paths: Paths, config: Config, earlier: Definition | None = None
) -> Proposal:
    """One task, from keys that were given some other way than in a file. Raises the first fault."""

    def place(location: Location) -> str:
        return dotted(location) or name[:80]

    written = _as_text(keys, 1)
    for problem in _name_faults(name):
        raise BadInput(f"{place(())}: {problem}", key="name", problem=problem)
    text, faults = _built(Inspection(written), TaskKeys(), Builder(folder, paths, config), earlier, None)
    if faults or not text:
        raise fault_at(place, faults[0].location, faults[0].message, faults[0].missing_key)
    return Proposal(name, text, place)


def _as_text(value: Any, depth: int) -> Any:
    """As a file's values are read: each key knows what to make of its text."""
    if depth > MANIFEST_DEPTH:
        raise BadInput(f"The definition is nested more than {MANIFEST_DEPTH} deep.")
    if isinstance(value, Mapping):
        return {key: _as_text(each, depth + 1) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_as_text(each, depth + 1) for each in value]
    return json.dumps(value) if isinstance(value, int | float) else value


def _name_faults(name: str) -> list[str]:
    try:
        check_name(name)
    except BadInput as error:
        return [error.message]
    return []


def _built(
    task: Inspection, defaults: TaskKeys, builder: Builder, earlier: Definition | None, source: str | None
) -> tuple[str | None, list[Fault]]:
    try:
        if (definition := task.build(builder, defaults, earlier)) is None:
            return None, task.faults
        text = definition.to_text()
        size = len(text.encode()) + len(str(source).encode())
    except UnicodeError:
        return None, [*task.faults, Fault((), "a path or value here is not valid UTF-8.")]
    if size > DEFINITION_BYTES:
        return None, [*task.faults, Fault((), f"the definition is over the limit of {DEFINITION_BYTES // MIB} MiB.")]
    return text, task.faults
