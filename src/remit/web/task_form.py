"""Converts between a task's manifest keys and the fields of the editor's form, which `task_fields.py` lists.

Keys with no field of their own, and values that a field could not give back, go in the field `more`, as YAML.
"""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from remit.manifest.errors import FileFault
from remit.manifest.writer import to_yaml
from remit.manifest.yaml_parser import parse_document
from remit.model.advice import Advice, get_parts
from remit.model.errors import BadInput
from remit.model.skills.front_matter import read_key
from remit.model.skills.skill import SKILL_FILE
from remit.web.task_fields import (
    AGENT_FIELDS,
    FIELDS,
    KEY_FIELDS,
    NEW_SKILL,
    PARAMETER_COLUMNS,
    PARAMETER_ROWS,
    SKILL_NAMES,
    TEXT,
    WORDS,
)

_SHORT_FORMS = {"after": "task", "github": "events", "notify": "to", "repository": "source", "setup": "shell"}
"""Each map that may be written as the value of one of its keys, and that key."""


class FieldError(BadInput):
    """A problem that is found in the form itself, whose `key` is the name of a field."""


def keys_to_fields(keys: Mapping[str, Any]) -> dict[str, str]:
    """Fill in the form's fields from a task's keys."""
    rest, fields = _expand_short_forms(deepcopy(dict(keys))), dict.fromkeys(FIELDS, "")
    fields["kind"] = "prompt" if "prompt" in keys else "shell"
    for name, field_type in KEY_FIELDS.items():
        value = _get_value(rest, name)
        if value is not None and (text := field_type.format(value)) is not None:
            fields[name] = text
            _remove_key(rest, name.split("."))
    fields |= _take_parameters(rest) | _take_skills(rest)
    return fields | {"more": to_yaml(rest) if rest else ""}


def fields_to_keys(fields: Mapping[str, str]) -> dict[str, Any]:
    """Read a task's keys from the form's fields. The fields of the other `kind` of task are ignored."""
    keys, filled = _parse_more_field(fields["more"]), _select_filled(fields)
    for name in filter(filled.__contains__, KEY_FIELDS):
        _put_value(keys, name.split("."), KEY_FIELDS[name].parse(filled[name]))
    for name, parameter in _read_parameters(filled).items():
        _put_value(keys, ["parameters", name], parameter)
    if skills := _read_skills(filled):
        others = keys.get("skills") or []
        keys["skills"] = [*skills, *(others if isinstance(others, list) else [others])]
    return keys


def locate_error(error: BadInput, fields: Mapping[str, str]) -> tuple[str, str]:
    """Return a field that is on show, to put an error beside, and the text. The field is "" for the form as a whole."""
    if not (key := error.key):
        return (fields["kind"] or "shell", "Say what it is to do.") if error.missing_key else ("", error.message)
    if isinstance(error, FieldError) or key == "name":
        return key, error.problem
    filled = _select_filled(fields)
    if key in filled and key in KEY_FIELDS:
        return error.missing_key or key, _capitalize(error.problem)
    if _get_value(_parse_more_field(fields["more"]), key) is not None:
        return "more", error.message
    if key.startswith("skills"):
        return NEW_SKILL if NEW_SKILL in filled else SKILL_NAMES, _capitalize(error.problem)
    for row in PARAMETER_ROWS:
        column = f"{key}.".removeprefix(f"parameters.{fields[f'{row}.name'].strip()}.")
        if column != f"{key}.":
            return f"{row}.{column.rstrip('.') or 'name'}", _capitalize(error.problem)
    inner = [name for name in KEY_FIELDS if f"{name}.".startswith(f"{key}.") and _is_shown(name, fields)]
    return next(iter(inner), "more" if "more" in filled else ""), error.message


def _is_shown(name: str, fields: Mapping[str, str]) -> bool:
    return name != "shell" if fields["kind"] == "prompt" else name not in AGENT_FIELDS


def _select_filled(fields: Mapping[str, str]) -> dict[str, str]:
    return {name: text for name, text in fields.items() if text.strip() and _is_shown(name, fields)}


def _capitalize(message: str) -> str:
    """Start a message with a capital letter, and keep its steps, which slicing it would lose."""
    parts = list(get_parts(message))
    if parts and isinstance(parts[0], str):
        parts[0] = parts[0][:1].upper() + parts[0][1:]
    return Advice(*parts)


def _expand_short_forms(keys: dict[str, Any]) -> dict[str, Any]:
    return keys | {
        key: {inner: keys[key]} for key, inner in _SHORT_FORMS.items() if isinstance(keys.get(key), str | list)
    }


def _get_value(keys: Any, dotted: str) -> Any:
    """Return the value at a dotted key, or None if there is none."""
    for part in dotted.split("."):
        keys = keys.get(part) if isinstance(keys, dict) else None
    return keys


def _put_value(keys: dict[str, Any], path: list[str], value: Any) -> None:
    parent: Any = keys
    for part in path[:-1]:
        parent = parent.setdefault(part, {}) if isinstance(parent, dict) else None
    if not isinstance(parent, dict) or path[-1] in parent:
        raise FieldError(f"`{'.'.join(path)}` is given here and in its own field. Keep one.", key="more")
    parent[path[-1]] = value


def _remove_key(keys: dict[str, Any], path: list[str]) -> None:
    """Remove a nested key, and each map that it leaves empty."""
    if path[1:]:
        _remove_key(keys[path[0]], path[1:])
    if not (path[1:] and keys[path[0]]):
        del keys[path[0]]


def _take_parameters(keys: dict[str, Any]) -> dict[str, str]:
    """Remove from `keys` the parameters that fit the form's rows, and return those rows' fields."""
    fields, rows = dict[str, str](), list(PARAMETER_ROWS)
    for name, written in list(keys.get("parameters", {}).items()):
        given = written if isinstance(written, dict) else {"default": written}
        texts = {column: PARAMETER_COLUMNS[column].format(value) for column, value in given.items()}
        if rows and all(texts.values()):
            row = rows.pop(0)
            fields |= {f"{row}.{column}": text or "" for column, text in (texts | {"name": name}).items()}
            _remove_key(keys, ["parameters", name])
    return fields


def _read_parameters(filled: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    parameters: dict[str, dict[str, Any]] = {}
    for row in PARAMETER_ROWS:
        name = filled.get(f"{row}.name", "").strip()
        given = {
            column: field_type.parse(text)
            for column, field_type in PARAMETER_COLUMNS.items()
            if (text := filled.get(f"{row}.{column}"))
        }
        if name in parameters:
            raise FieldError("Another parameter has this name.", key=f"{row}.name")
        if name:
            parameters[name] = given
        elif given:
            raise FieldError("Name this parameter, or empty its other fields.", key=f"{row}.name")
    return parameters


def _take_skills(keys: dict[str, Any]) -> dict[str, str]:
    """Remove from `keys` the skills that are only named, and one that is only a SKILL.md, and return their fields."""
    names, text, others = [], "", []
    for skill in keys.pop("skills", ()):
        pasted = TEXT.format(skill["files"].get(SKILL_FILE)) if "files" in skill else None
        if set(skill) == {"name"}:
            names.append(skill["name"])
        elif pasted and not text and skill == _make_skill(pasted):
            text = pasted
        else:
            others.append(skill)
    if others:
        keys["skills"] = others
    return {SKILL_NAMES: ", ".join(names), NEW_SKILL: text}


def _read_skills(filled: Mapping[str, str]) -> list[dict[str, Any]]:
    skills: list[dict[str, Any]] = [{"name": name} for name in WORDS.parse(filled.get(SKILL_NAMES, ""))]
    if NEW_SKILL in filled:
        skills.append(_make_skill(filled[NEW_SKILL]))
        if not skills[-1]["name"]:
            problem = "Start it with four lines: `---`, `name: …`, `description: …` and `---`."
            raise FieldError(problem, key=NEW_SKILL)
    return skills


def _make_skill(text: str) -> dict[str, Any]:
    return {"name": read_key(text, "name"), "files": {SKILL_FILE: text}}


def _parse_more_field(text: str) -> dict[str, Any]:
    try:
        keys = parse_document(text.encode(), "more")
    except FileFault as fault:
        raise FieldError(f"Line {fault.line}: {fault.problem}" if fault.line else fault.problem, key="more") from fault
    if not isinstance(keys, dict | None):
        raise FieldError("Write keys and their values, as in `daily_cap: 10`.", key="more")
    if keys and "name" in keys:
        raise FieldError(
            "`name` is not one of a task's keys, so take it out of this box. A new task is named at the top of this "
            "form, and a saved one has Rename on its page.",
            key="more",
        )
    return _expand_short_forms(keys or {})
