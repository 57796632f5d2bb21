"""Converts between a task's manifest keys and the fields of the editor's form.

A field is named for its key, in dotted form. Keys with no field of their own go in the field `more`, as YAML.
"""

import re
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from remit.manifest.errors import FileFault
from remit.manifest.writer import to_yaml
from remit.manifest.yaml_parser import parse_document
from remit.model.access.credential_hosts import flatten_credentials
from remit.model.access.request_rules import split_entries
from remit.model.advice import Advice, get_parts
from remit.model.errors import BadInput

_LINE_FIELDS = (
    *("description", "model", "schedule", "timezone", "workspace", "timeout", "overlap", "grace", "retries"),
    *("retry_delay", "jitter", "budget.run"),
)
_TEXT_FIELDS = ("shell", "prompt")
_PATH_FIELDS = ("permissions.read", "permissions.write", "permissions.sockets")
_CREDENTIALS = "permissions.credentials"
_LIST_FIELDS = (
    *_PATH_FIELDS,
    "permissions.network",
    "permissions.listen",
    "permissions.secrets",
    _CREDENTIALS,
    "notify.to",
)
_CHECKBOXES = {
    "permissions.processes": True,
    "permissions.unconfined": True,
    "idempotent": True,
    "approval": "required",
}
"""Each checkbox, and the value that its key has when it is ticked."""
_AGENT_FIELDS = ("prompt", "model", "budget.run")

FIELDS = ("name", "kind", *_LINE_FIELDS, *_TEXT_FIELDS, *_LIST_FIELDS, *_CHECKBOXES, "more")


def keys_to_fields(keys: Mapping[str, Any]) -> dict[str, str]:
    """Fill in the form's fields from a task's keys."""
    rest, fields = deepcopy(dict(keys)), dict.fromkeys(FIELDS, "")
    fields["kind"] = "prompt" if "prompt" in keys else "shell"
    for name in (*_LINE_FIELDS, *_TEXT_FIELDS, *_LIST_FIELDS, *_CHECKBOXES):
        outer, _, inner = name.rpartition(".")
        parent = rest.get(outer, {}) if outer else rest
        if inner in parent and (text := _format_field(name, parent[inner])) is not None:
            fields[name] = text
            del parent[inner]
    remaining = {key: value for key, value in rest.items() if value != {}}
    return fields | {"more": to_yaml(remaining) if remaining else ""}


def fields_to_keys(fields: Mapping[str, str]) -> dict[str, Any]:
    """Read a task's keys from the form's fields. The fields of the other `kind` of task are ignored."""
    keys = _parse_more_field(fields["more"])
    unused = ("shell",) if fields["kind"] == "prompt" else _AGENT_FIELDS
    for name in (*_LINE_FIELDS, *_TEXT_FIELDS, *_LIST_FIELDS, *_CHECKBOXES):
        if name in unused or not fields[name].strip():
            continue
        outer, _, inner = name.rpartition(".")
        parent = keys.setdefault(outer, {}) if outer else keys
        if not isinstance(parent, dict) or inner in parent:
            raise BadInput(f"`{name}` is given here and in its own field. Keep one.", key="more")
        parent[inner] = _parse_field(name, fields[name])
    return keys


def locate_error(error: BadInput, fields: Mapping[str, str]) -> tuple[str, str]:
    """Return the field to show an error beside, and the text to show. The field is "" for the form as a whole."""
    if error.key == "name":
        return "name", error.problem
    if error.missing_key == "shell":
        return fields["kind"] or "shell", "Say what it is to do."
    if error.key in FIELDS and (fields[error.key] or not fields["more"] or error.key == "more"):
        return error.missing_key or error.key, _capitalize(error.problem)
    return "more" if error.key else "", error.message


def _capitalize(message: str) -> str:
    """Start a message with a capital letter, and keep its steps, which slicing it would lose."""
    parts = list(get_parts(message))
    if parts and isinstance(parts[0], str):
        parts[0] = parts[0][:1].upper() + parts[0][1:]
    return Advice(*parts)


def _format_field(name: str, value: Any) -> str | None:
    """Return a value as its field's text, or None if the field could not give it back unchanged."""
    if name in _CHECKBOXES:
        return "on" if value == _CHECKBOXES[name] else ""
    if name == "model" and isinstance(value, list):  # which is read back as a list
        return ", ".join(value)
    if name == _CREDENTIALS and isinstance(value, dict):
        return "\n".join(flatten_credentials(value))
    text = "\n".join(value) if name in _LIST_FIELDS and isinstance(value, list) else str(value)
    expected = ([value] if isinstance(value, str) else value) if name in _LIST_FIELDS else value
    is_plain = "\r" not in text and (name not in _LINE_FIELDS or "\n" not in text)
    return text if is_plain and (isinstance(value, int | float) or _parse_field(name, text) == expected) else None


def _parse_field(name: str, text: str) -> Any:
    if name == "permissions.network":
        return split_entries(text)
    if name == _CREDENTIALS:
        return re.sub(r"[ \t]*=[ \t]*|:[ \t]+", "=", text).replace(",", " ").split()
    if name in _LIST_FIELDS:
        # A path may hold a comma or a blank.
        items = text.split("\n") if name in _PATH_FIELDS else text.replace(",", " ").split()
        return [item.strip() for item in items if item.strip()]
    return _CHECKBOXES[name] if name in _CHECKBOXES else text if name in _TEXT_FIELDS else text.strip()


def _parse_more_field(text: str) -> dict[str, Any]:
    try:
        keys = parse_document(text.encode(), "more")
    except FileFault as fault:
        raise BadInput(f"Line {fault.line}: {fault.problem}" if fault.line else fault.problem, key="more") from fault
    if not isinstance(keys, dict | None):
        raise BadInput("Write keys and their values, as in `daily_cap: 10`.", key="more")
    return keys or {}
