"""Reads a manifest whole, or says where its first fault is."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from remit.config import Config
from remit.manifest.builder import Builder
from remit.manifest.document import LinedMap, parse_document
from remit.manifest.faults import Fault
from remit.manifest.keys import TaskKeys
from remit.manifest.paths import Paths
from remit.model.definition import Definition
from remit.model.errors import BadInput
from remit.model.limits import DEFINITION_BYTES, MANIFEST_BYTES, MANIFEST_DEPTH, MANIFEST_EXPANDED_BYTES, MIB
from remit.model.spelling import did_you_mean
from remit.model.task import check_name
from remit.validation import Location, dotted, first_fault

_TOP_KEYS = ("tasks", "defaults")

Earlier = Callable[[list[str]], Mapping[str, Definition]]
"""Gives the present definitions of those of the named tasks that exist."""
Place = Callable[[Location], str]
"""Names where a key was written, for a message."""


@dataclass(frozen=True)
class Proposal:
    name: str
    text: str
    """The definition, as it would be stored."""
    place: Place
    source: str | None = None


def read_manifest(
    path: Path, paths: Paths, config: Config, earlier: Earlier, folder: Path | None = None
) -> list[Proposal]:
    """A relative workspace starts from `folder`, which is the manifest's own unless given."""
    document = parse_document(_content(path), str(path))
    tasks = _tasks_of(document, path)
    source = path.absolute() if path.is_file() else None
    builder = Builder(folder or (source.parent if source else Path.cwd()), paths, config)
    defaults = _validated(document.get("defaults"), _place(path, document, "defaults"))
    proposals, size, known = [], 0, earlier(list(tasks))
    for name, keys in tasks.items():
        place = _place(path, document, "tasks", name)
        proposals.append(_proposal(name, keys, defaults, builder, place, source, known.get(name)))
        size += len(proposals[-1].text)
        if size > MANIFEST_EXPANDED_BYTES:
            raise BadInput(f"{place(())}: the tasks so far come to over {MANIFEST_EXPANDED_BYTES // MIB} MiB.")
    return proposals


def read_keys(
    name: str, keys: Mapping[str, Any], folder: Path, paths: Paths, config: Config, earlier: Definition | None = None
) -> Proposal:
    """One task, from keys that were given some other way than in a file."""
    builder = Builder(folder, paths, config)
    return _proposal(name, _as_text(keys, 1), TaskKeys(), builder, lambda at: dotted(at) or name[:80], None, earlier)


def _as_text(value: Any, depth: int) -> Any:
    """As a file's values are read: each key knows what to make of its text."""
    if depth > MANIFEST_DEPTH:
        raise BadInput(f"The definition is nested more than {MANIFEST_DEPTH} deep.")
    if isinstance(value, Mapping):
        return {key: _as_text(each, depth + 1) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_as_text(each, depth + 1) for each in value]
    return json.dumps(value) if isinstance(value, int | float) else value


def fault_at(place: Place, location: Location, message: str) -> BadInput:
    error = BadInput(f"{place(location)}: {message}")
    error.key = dotted(location) or None
    return error


def _content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MANIFEST_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}.") from error
    if len(content) > MANIFEST_BYTES:
        raise BadInput(f"{path}: larger than the limit of {MANIFEST_BYTES // MIB} MiB. Split the manifest.")
    return content


def _tasks_of(document: Any, path: Path) -> LinedMap:
    shape = "A manifest has `tasks`, a map from each task's name to its keys, and may have `defaults`."
    if not isinstance(document, LinedMap) or not document:
        raise BadInput(f"{path}:1: there are no tasks here. {shape}")
    for key, line in document.lines.items():
        if key not in _TOP_KEYS:
            raise BadInput(f"{path}:{line}: {str(key)[:80]}: unknown key. {did_you_mean(str(key), _TOP_KEYS, shape)}")
    tasks = document.get("tasks")
    if not isinstance(tasks, LinedMap):
        raise BadInput(f"{path}:{document.lines.get('tasks', 1)}: there are no named tasks here. {shape}")
    return tasks


def _proposal(
    name: str,
    keys: Any,
    defaults: TaskKeys,
    builder: Builder,
    place: Place,
    source: Path | None = None,
    earlier: Definition | None = None,
) -> Proposal:
    try:
        check_name(name)
    except BadInput as error:
        misnamed = fault_at(place, (), error.message)
        misnamed.key = "name"
        raise misnamed from error
    try:
        text = builder.build(_validated(keys, place), defaults, earlier).to_text()
        size = len(text.encode()) + len(str(source).encode())
    except Fault as fault:
        raise fault_at(place, fault.location, fault.message) from fault
    except UnicodeError as error:
        raise BadInput(f"{place(())}: a path or value here is not valid UTF-8.") from error
    if size > DEFINITION_BYTES:
        raise BadInput(f"{place(())}: the definition is over the limit of {DEFINITION_BYTES // MIB} MiB.")
    return Proposal(name, text, place, str(source) if source else None)


def _validated(keys: Any, place: Place) -> TaskKeys:
    try:
        return TaskKeys.model_validate({} if keys is None else keys)
    except ValidationError as error:
        location, fault = first_fault(error, TaskKeys)
        raise fault_at(place, location, fault) from error


def _place(path: Path, document: LinedMap, *root: str) -> Place:
    def place(location: Location) -> str:
        # A key that the task does not have came from the defaults.
        own, inherited = (
            _lines(document, (*root, *location))[len(root) - 1 :],
            _lines(document, ("defaults", *location)),
        )
        return f"{path}:{max(own, inherited, key=len)[-1]}: {dotted((root[-1], *location))}"

    return place


def _lines(node: Any, location: Location) -> list[int]:
    """The line of each step of the location, as far as the document has it."""
    lines = []
    for part in location:
        if part not in getattr(node, "lines", ()):
            break
        lines.append(node.lines[part])
        node = node[part]
    return lines
