"""A task's keys as the fields of a form, and back. What has no field of its own goes through `more`, as YAML."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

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
    keys = _more(fields["more"])
    unused = ("shell",) if fields["kind"] == "prompt" else _FOR_AGENTS
    for name in (*_LINES, *_TEXTS, *_LISTS, *_SWITCHES):
        if name in unused or not fields[name].strip():
            continue
        outer, _, inner = name.rpartition(".")
        holder = keys.setdefault(outer, {}) if outer else keys
        if not isinstance(holder, dict) or inner in holder:
            raise _fault("more", f"`{name}` is given here and in its own field. Keep one.")
        holder[inner] = _from_field(name, fields[name])
    return keys


def field_at_fault(error: BadInput, fields: Mapping[str, str]) -> tuple[str, str]:
    """The field to show it beside, and the message less the key's name if the field says that already."""
    message = error.message.removeprefix(f"{error.key or fields['name'].strip()[:80]}: ")
    if error.key == "name":
        return "name", error.message.partition(": ")[2]
    if error.key in FIELDS and (fields[error.key] or not fields["more"] or error.key == "more"):
        return "model" if "needs a `model`" in message else error.key, message[:1].upper() + message[1:]
    if error.key is None and "needs `shell`" in message:
        return fields["kind"] or "shell", "Say what it is to do."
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


def _more(text: str) -> dict[str, Any]:
    try:
        keys = parse_document(text.encode(), "Line")
    except BadInput as error:
        raise _fault("more", error.message.replace("Line:", "Line ", 1)) from error
    if not isinstance(keys, dict | None):
        raise _fault("more", "Write keys and their values, as in `daily_cap: 10`.")
    return keys or {}


def _fault(field: str, message: str) -> BadInput:
    error = BadInput(message)
    error.key = field
    return error
