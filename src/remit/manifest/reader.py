"""Reads the tasks of one manifest file, or one task from keys that come from a form, a command or the API."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from remit.config import Config
from remit.manifest.builder import DefinitionBuilder
from remit.manifest.collect_errors import FaultCollector
from remit.manifest.errors import FileFault, KeyFault, Place, PlaceInFile, fault_at
from remit.manifest.files import find_source_path, read_manifest_bytes
from remit.manifest.keys import TaskKeys
from remit.manifest.paths import PathResolver
from remit.manifest.pinned_files import FileVersions
from remit.manifest.yaml_parser import LinedMap, find_no_break_space, parse_document
from remit.model.definition import Definition
from remit.model.errors import BadInput
from remit.model.limits import DEFINITION_BYTES, MANIFEST_DEPTH, MIB
from remit.model.task import check_task_name
from remit.model.text.spelling import did_you_mean, find_nearest_name
from remit.validation import Location, format_location

_TOP_KEYS = ("tasks", "defaults", "$schema")
_SHAPE_HINT = "A manifest has `tasks`, a map from each task's name to its keys, and may have `defaults`."


@dataclass(frozen=True)
class ProposedTask:
    """A task's name and definition as they were read, which have yet to be stored."""

    name: str
    text: str
    """The definition, as it would be stored."""
    place: Place
    source: str | None = None
    """The path of its manifest, if that can be read again."""
    files: FileVersions = field(default_factory=dict)
    """The other files that were read for it, such as its `prompt_file`."""


class Manifest:
    """One parsed manifest file. Making one raises FileFault if the file is not YAML or JSON."""

    def __init__(self, path: Path, progress: Callable[[int, int], None] | None = None) -> None:
        content = read_manifest_bytes(path)
        self.path, self.source, self.digest = path, find_source_path(path), hashlib.sha256(content).hexdigest()
        self.size = len(content)
        self._document = parse_document(content, str(path), progress)
        self.likely_cause = find_no_break_space(content, str(path))
        """A no-break space in the file, which is reported only if the file has other faults."""
        self._top_level = self._document if isinstance(self._document, LinedMap) else LinedMap()
        tasks = self._top_level.get("tasks")
        self.has_tasks = isinstance(tasks, LinedMap)
        self.tasks: LinedMap = tasks if isinstance(tasks, LinedMap) else LinedMap()
        self._defaults = FaultCollector(self._top_level.get("defaults"))
        has_misspelt_defaults = "defaults" not in self._top_level and find_nearest_name("defaults", self._top_level)
        self._unreliable_keys = frozenset(
            TaskKeys.model_fields if has_misspelt_defaults else self._defaults.unreliable_keys
        )
        self._reported_default_faults: set[tuple[Location, str]] = set()

    @property
    def looks_like_manifest(self) -> bool:
        """Whether the file is meant as a manifest, unlike a package.json, even if `tasks` is misspelt or missing."""
        inner = [value for value in self._top_level.values() if isinstance(value, dict)]
        maps = [
            self._top_level,
            *inner,
            *(item for value in inner for item in value.values() if isinstance(item, dict)),
        ]
        works = (item.get("shell") or item.get("prompt") or item.get("prompt_file") for item in maps)
        has_work = any(isinstance(work, str | list) for work in works)
        return has_work or any(key.lower() in ("tasks", "task", "defaults") for key in self._top_level)

    def find_top_level_faults(self) -> Iterator[FileFault]:
        """Yield the faults that lie outside the tasks: in the top-level keys, and in the defaults."""
        unknown = [key for key in self._top_level if key not in _TOP_KEYS]
        for key in unknown:
            hint = did_you_mean(key, _TOP_KEYS[:2], _SHAPE_HINT)
            yield FileFault(self.path, self._top_level.lines[key], f"unknown key. {hint}", None, (key,))
        if not self._top_level:
            yield FileFault(self.path, 1, f"there are no tasks here. {_SHAPE_HINT}")
        elif not self.has_tasks and ("tasks" in self._top_level or not unknown):
            yield FileFault(
                self.path, self._top_level.lines.get("tasks", 1), f"there are no named tasks here. {_SHAPE_HINT}"
            )
        for fault in self._defaults.faults:
            yield PlaceInFile(self.path, self._document).fault(fault.location, fault.message)

    def place(self, name: str) -> PlaceInFile:
        return PlaceInFile(self.path, self._document, name)

    def read_task(
        self, name: str, builder: DefinitionBuilder, earlier: Definition | None
    ) -> tuple[ProposedTask | None, list[FileFault]]:
        """Build one of the file's tasks, and return it with its faults.

        If there are faults, the task is only what is left without the keys at fault. A fault in a default is reported
        for the first task that inherits it, and no other.
        """
        place, source = self.place(name), str(self.source) if self.source else None
        collector = FaultCollector(self.tasks[name], self._unreliable_keys)
        text, key_faults = _build_text(name, collector, self._defaults.keys, builder, earlier, source)
        faults = [place.fault((), problem) for problem in _find_name_faults(name)]
        for fault in key_faults:
            is_inherited, identity = place.inherits(fault.location), (fault.location, fault.message)
            if not (is_inherited and identity in self._reported_default_faults):
                faults.append(place.fault(fault.location, fault.message))
            if is_inherited:
                self._reported_default_faults.add(identity)
        has_only_reported_faults = key_faults and not faults
        files = builder.files.take_versions()
        return ProposedTask(name, text, place, source, files) if text and not has_only_reported_faults else None, faults


def read_keys(
    name: str,
    keys: Mapping[str, Any],
    folder: Path,
    paths: PathResolver,
    config: Config,
    earlier: Definition | None = None,
    *,
    now: datetime,
    is_edit: bool = False,
    reads_files: bool = False,
) -> ProposedTask:
    """Build one task from keys that were not in a file. Raises BadInput for the first fault."""

    def place(location: Location) -> str:
        return format_location(location) or name[:80]

    written = _scalars_to_text(keys, 1)
    for problem in _find_name_faults(name):
        raise BadInput(f"{place(())}: {problem}", key="name", problem=problem)
    builder = DefinitionBuilder(folder, paths, config, now, is_edit, reads_files)
    text, faults = _build_text(name, FaultCollector(written), TaskKeys(), builder, earlier, None)
    if faults or not text:
        raise fault_at(place, faults[0].location, faults[0].message, faults[0].missing_key)
    return ProposedTask(name, text, place)


def _scalars_to_text(value: Any, depth: int) -> Any:
    """Turn numbers and booleans into text, as the YAML parser gives them, since each key parses its own text."""
    if depth > MANIFEST_DEPTH:
        raise BadInput(f"The definition is nested more than {MANIFEST_DEPTH} deep.")
    if isinstance(value, Mapping):
        return {key: _scalars_to_text(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_scalars_to_text(item, depth + 1) for item in value]
    return json.dumps(value) if isinstance(value, int | float) else value


def _find_name_faults(name: str) -> list[str]:
    try:
        check_task_name(name)
    except BadInput as error:
        return [error.message]
    return []


def _build_text(
    name: str,
    collector: FaultCollector,
    defaults: TaskKeys,
    builder: DefinitionBuilder,
    earlier: Definition | None,
    source: str | None,
) -> tuple[str | None, list[KeyFault]]:
    """Return a task's definition in its stored form, if it can be built, and its faults."""
    try:
        if (definition := collector.build(builder, defaults, earlier)) is None:
            return None, collector.faults
        if definition.jitter:
            definition = replace(definition, jitter_seed=(earlier and earlier.jitter_seed) or name)
        text = definition.to_text()
        size = len((replace(definition, skills=()).to_text() if definition.skills else text).encode()) + len(
            str(source).encode()
        )
    except UnicodeError:
        return None, [*collector.faults, KeyFault((), "a path or value here is not valid UTF-8.")]
    if size > DEFINITION_BYTES:
        return None, [
            *collector.faults,
            KeyFault((), f"the definition is over the limit of {DEFINITION_BYTES // MIB} MiB."),
        ]
    return text, collector.faults
