"""A task's keys as the fields of a form, and back. What has no field of its own goes through `more`, as YAML."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from remit.manifest.errors import FileFault
from remit.manifest.writer import to_yaml
from remit.manifest.yaml_parser import parse_document
from remit.model.errors import BadInput

_LINES = (
    *("description", "model", "schedule", "timezone", "workspace", "timeout", "overlap", "grace", "retries"),
    *("retry_delay", "budget.run"),
)
_TEXTS = ("shell", "prompt")
_PATHS = ("permissions.read", "permissions.write", "permissions.sockets")
_LISTS = (*_PATHS, "permissions.network", "permissions.listen", "permissions.secrets", "notify.to")
_SWITCHES = {"permissions.processes": True, "permissions.unconfined": True, "idempotent": True, "approval": "required"}
_FOR_AGENTS = ("prompt", "model", "budget.run")

FIELDS = ("name", "kind", *_LINES, *_TEXTS, *_LISTS, *_SWITCHES, "more")


def fields_of(keys: Mapping[str, Any]) -> dict[str, str]:
    rest, fields = deepcopy(dict(keys)), dict.fromkeys(FIELDS, "")
    fields["kind"] = "prompt" if "prompt" in keys else "shell"
    for name in (*_LINES, *_TEXTS, *_LISTS, *_SWITCHES):
        outer, _, inner = name.rpartition(".")
        holder = rest.get(outer, {}) if outer else rest
        if inner in holder and (text := _as_field(name, holder[inner])) is not None:
            fields[name] = text
            del holder[inner]
    left = {key: value for key, value in rest.items() if value != {}}
    return fields | {"more": to_yaml(left) if left else ""}


def keys_of(fields: Mapping[str, str]) -> dict[str, Any]:
    keys = _parse_more_field(fields["more"])
    unused = ("shell",) if fields["kind"] == "prompt" else _FOR_AGENTS
    for name in (*_LINES, *_TEXTS, *_LISTS, *_SWITCHES):
        if name in unused or not fields[name].strip():
            continue
        outer, _, inner = name.rpartition(".")
        holder = keys.setdefault(outer, {}) if outer else keys
        if not isinstance(holder, dict) or inner in holder:
            raise BadInput(f"`{name}` is given here and in its own field. Keep one.", key="more")
        holder[inner] = _from_field(name, fields[name])
    return keys


def field_at_fault(error: BadInput, fields: Mapping[str, str]) -> tuple[str, str]:
    """Return the field to show an error beside, and the text to show. The field is "" for the form as a whole."""
    if error.key == "name":
        return "name", error.problem
    if error.missing_key == "shell":
        return fields["kind"] or "shell", "Say what it is to do."
    if error.key in FIELDS and (fields[error.key] or not fields["more"] or error.key == "more"):
        return error.missing_key or error.key, error.problem[:1].upper() + error.problem[1:]
    return "more" if error.key else "", error.message


def _as_field(name: str, value: Any) -> str | None:
    """None if the field would not give it back as it is."""
    if name in _SWITCHES:
        return "on" if value == _SWITCHES[name] else ""
    text = "\n".join(value) if name in _LISTS and isinstance(value, list) else str(value)
    expected = ([value] if isinstance(value, str) else value) if name in _LISTS else value
    is_plain = "\r" not in text and (name not in _LINES or "\n" not in text)
    return text if is_plain and (isinstance(value, int | float) or _from_field(name, text) == expected) else None


def _from_field(name: str, text: str) -> Any:
    if name in _LISTS:
        # A path may hold a comma or a blank.
        items = text.split("\n") if name in _PATHS else text.replace(",", " ").split()
        return [each.strip() for each in items if each.strip()]
    return _SWITCHES[name] if name in _SWITCHES else text if name in _TEXTS else text.strip()


def _parse_more_field(text: str) -> dict[str, Any]:
    try:
        keys = parse_document(text.encode(), "more")
    except FileFault as fault:
        raise BadInput(f"Line {fault.line}: {fault.problem}" if fault.line else fault.problem, key="more") from fault
    if not isinstance(keys, dict | None):
        raise BadInput("Write keys and their values, as in `daily_cap: 10`.", key="more")
    return keys or {}
