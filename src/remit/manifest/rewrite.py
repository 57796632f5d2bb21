"""Writes a task's new permissions into its manifest, and changes nothing else in that file."""

import codecs
import os
import stat
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from remit.manifest.builder import DefinitionBuilder
from remit.manifest.files import read_manifest_bytes
from remit.manifest.reader import Manifest
from remit.manifest.yaml_editor import set_keys
from remit.manifest.yaml_parser import parse_document
from remit.model.access.github_rights import format_github_rights
from remit.model.access.permissions import WORK_KINDS, Limits
from remit.model.definition import Definition
from remit.model.errors import BadInput

_REWRITTEN_KEYS = ("workspace", "permissions", "limits", "setup")
_ENCODINGS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    b"": "utf-8",
}


def write_permissions(path: Path, name: str, wanted: Definition, builder: DefinitionBuilder) -> tuple[bytes, bytes]:
    """Edit a manifest so that it gives the task `name` the definition `wanted`. Return its bytes before and after.

    The edit is made in a copy, which replaces the file only if it gives exactly that definition and every other task
    is as it was. Otherwise this raises BadInput or OSError.
    """
    target = Path(os.path.realpath(path))
    if not stat.S_ISREG((status := target.stat()).st_mode):
        raise BadInput("it is not a file")
    if not (status.st_mode & 0o222 and os.access(target, os.W_OK)):
        raise BadInput("it is read-only")
    before = read_manifest_bytes(target)
    with tempfile.NamedTemporaryFile(dir=target.parent, prefix=".remit-", delete=False) as file:
        copy = Path(file.name)
        try:
            after = _ManifestCopy(copy, path, before, name, wanted, builder).edit()
            if after == before:
                return before, after
            _require_others_unchanged(before, after, path, name)
            with suppress(PermissionError):
                os.chown(copy, status.st_uid, status.st_gid)
            os.chmod(copy, stat.S_IMODE(status.st_mode))
            os.fsync(file.fileno())
            if read_manifest_bytes(target) != before:
                raise BadInput("something else changed it just now")
            copy.replace(target)
        finally:
            copy.unlink(missing_ok=True)
    return before, after


def list_lifted_limits(path: Path, name: str) -> list[str]:
    """Return the keys of `limits` that a manifest sets to `none` for a task. A file that cannot be read sets none."""
    try:
        document = parse_document(read_manifest_bytes(path), str(path)) if path.is_file() else None
    except (BadInput, OSError):
        return []
    own, defaults = _get_map(document, "tasks", name), _get_map(document, "defaults", "limits")
    limits = {} if own.get("limits", {}) is None else defaults | _get_map(own, "limits")
    return [key for key in vars(Limits()) if str(limits.get(key) or "").lower() == "none"]


def _get_map(value: Any, *keys: str) -> dict[str, Any]:
    """Return the map that lies under these keys, or an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return dict(value) if isinstance(value, dict) else {}


class _ManifestCopy:
    """A copy of a manifest, which is edited and read again until it gives the definition that is wanted."""

    def __init__(
        self, copy: Path, original: Path, content: bytes, name: str, wanted: Definition, builder: DefinitionBuilder
    ) -> None:
        self._copy, self._original, self._name, self._wanted, self._builder = copy, original, name, wanted, builder
        self._mark, self._encoding = next(entry for entry in _ENCODINGS.items() if content.startswith(entry[0]))
        self._content = content

    def edit(self) -> bytes:
        found = self._read_definition()
        if differing := [key for key in _compare(found, self._wanted) if key not in _REWRITTEN_KEYS]:
            raise BadInput(f"the task differs from it in {', '.join(differing)} too")
        # Most limits follow from `unconfined`, so they are written only if they still differ afterwards.
        self._set({key: value for key, value in _compare(found, self._wanted).items() if key != "limits"}, "unconfined")
        if self._inherits_unconfined():
            self._set({"permissions": {"unconfined": False}})
        if changes := _compare(self._read_definition(), self._wanted):
            self._set(changes)
        if self._read_definition().to_text() != self._wanted.to_text():
            raise BadInput("applying the result would not give the same revision")
        return self._content

    def _set(self, changes: Mapping[str, Any], superseded: str | None = None) -> None:
        text = self._content.removeprefix(self._mark).decode(self._encoding)
        edited = set_keys(text, ("tasks", self._name), changes, superseded=superseded) if changes else text
        self._content = self._mark + edited.encode(self._encoding)

    def _inherits_unconfined(self) -> bool:
        """Whether the task's keys, with those of its merges and the defaults, still have `unconfined` switched on."""
        document = parse_document(self._content, str(self._original))
        sources = (document["tasks"][self._name], document.get("defaults"))
        written = (((keys or {}).get("permissions") or {}).get("unconfined") for keys in sources)
        return next(filter(None, written), "false").lower() not in ("false", "no", "off")

    def _read_definition(self) -> Definition:
        self._copy.write_bytes(self._content)
        try:
            manifest = Manifest(self._copy)
            if self._name not in manifest.tasks:
                raise BadInput(f"it no longer has a task named {self._name}")
            proposed, faults = manifest.read_task(self._name, self._builder, self._wanted)
            for fault in (*manifest.find_top_level_faults(), *faults):
                raise fault
        except BadInput as error:
            raise BadInput(error.message.replace(str(self._copy), self._original.name)) from error
        assert proposed
        return Definition.from_text(proposed.text)


def _compare(found: Definition, wanted: Definition) -> dict[str, Any]:
    """Return the manifest keys whose values must change to make `found` into `wanted`. A map has only its changes."""
    old: dict[str, Any]
    new: dict[str, Any]
    old, new = (
        definition.to_json() | {"permissions": _spell_permissions(definition)} for definition in (found, wanted)
    )
    changes: dict[str, Any] = {key: new.get(key) for key in {**old, **new} if old.get(key) != new.get(key)}
    for key in changes.keys() & {"permissions", "limits"}:
        changes[key] = {inner: value for inner, value in new[key].items() if old[key].get(inner) != value}
    if github := changes.get("permissions", {}).get("github"):
        before = old["permissions"]["github"]
        changes["permissions"]["github"] = {inner: value for inner, value in github.items() if before[inner] != value}
    return changes


def _spell_permissions(definition: Definition) -> dict[str, Any]:
    """Return every key of a definition's permissions, with its paths as a person would write them."""
    permissions, keys = definition.permissions, dict[str, Any]()
    for kind in WORK_KINDS:
        if not kind.agents_only:
            entries = list(permissions.get_entries(kind))
            is_file = kind.key in ("read", "write")
            spelt = [_shorten_path(path, definition) for path in entries] if is_file else entries
            keys[kind.key] = bool(entries) if kind.is_switch else spelt
    github = format_github_rights(permissions.github, with_empty=True)
    return keys | {"github": github, "unconfined": permissions.unconfined}


def _shorten_path(path: str, definition: Definition) -> str:
    """Spell a path from the workspace if it lies in a project's folder, or else from `~` if it lies in the home."""
    home, workspace = Path(os.path.realpath(Path.home())), Path(definition.workspace)
    if Path(path).is_relative_to(workspace) and not home.is_relative_to(workspace):
        relative = str(Path(path).relative_to(workspace))
        spelt = f"./{relative}" if relative.startswith("~") else relative
    elif Path(path).is_relative_to(home) and home != home.parent:
        spelt = f"~/{Path(path).relative_to(home)}"
    else:
        return path
    return spelt if spelt == spelt.strip() else path


def _require_others_unchanged(before: bytes, after: bytes, path: Path, name: str) -> None:
    """Raise BadInput if the edit has reached the defaults or another task, as it can through an anchor."""
    old, new = (parse_document(content, str(path)) for content in (before, after))
    changed = [other for other, keys in old["tasks"].items() if other != name and new["tasks"].get(other) != keys]
    if changed or old.get("defaults") != new.get("defaults"):
        raise BadInput(
            f"{changed[0] if changed else '`defaults`'} shares its keys through an anchor, and would change too"
        )
