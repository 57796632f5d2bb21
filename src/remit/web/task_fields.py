"""The fields of the editor's form: which manifest key each holds, and how its value is written as text.

A field is named for its key, in dotted form.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from remit.model.access.credential_hosts import flatten_credentials
from remit.model.access.request_rules import split_entries
from remit.model.errors import BadInput
from remit.model.github.filters import parse_event_name
from remit.model.parameters import format_value


@dataclass(frozen=True)
class FieldType:
    """How one kind of field converts between a key's value and its text."""

    parse: Callable[[str], Any]
    format: Callable[[Any], str | None]
    """Gives None for a value that the field could not give back unchanged."""


def _format_text(value: Any) -> str | None:
    # A browser changes a carriage return, and a blank field stands for no key.
    return value if isinstance(value, str) and value.strip() and "\r" not in value else None


def _format_line(value: Any) -> str | None:
    text = _format_text(format_value(value)) if isinstance(value, str | int | float) else None
    return text if text and "\n" not in text and text == text.strip() else None


def _format_models(value: Any) -> str | None:
    return ", ".join(value) if isinstance(value, list) else _format_line(value)


def _format_credentials(value: Any) -> str | None:
    return "\n".join(flatten_credentials(value)) if isinstance(value, Mapping) else WORDS.format(value)


def _parse_credentials(text: str) -> list[str]:
    return _split_words(re.sub(r"[ \t]*=[ \t]*|:[ \t]+", "=", text))


def _format_events(value: Any) -> str | None:
    try:
        return "\n".join(event for written in _to_list(value) for event in parse_event_name(written))
    except BadInput:
        return None


def _to_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _split_words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _split_at(separator: str) -> Callable[[str], list[str]]:
    return lambda text: [item.strip() for item in text.split(separator) if item.strip()]


def _make_list_type(split: Callable[[str], list[str]], separator: str = "\n") -> FieldType:
    def format_list(value: Any) -> str | None:
        items = [_format_line(item) or "" for item in _to_list(value)]
        return text if split(text := separator.join(items)) == items else None

    return FieldType(split, format_list)


def _make_switch_type(ticked: bool | str) -> FieldType:
    """Make the type of a checkbox, whose key has the value `ticked` when it is."""
    texts = {format_value(ticked): "on", "false": "", "none": ""}
    return FieldType(lambda _: ticked, lambda value: texts.get(str(value).lower()))


LINE, TEXT = FieldType(str.strip, _format_line), FieldType(str, _format_text)
WORDS = _make_list_type(_split_words)
LINES = _make_list_type(_split_at("\n"))
"""A list whose items may hold a comma or a blank, as a path may."""
COMMAS = _make_list_type(_split_at(","), ", ")
_NAMES = _make_list_type(_split_words, ", ")
_HOSTS = _make_list_type(split_entries)
_CREDENTIALS = FieldType(_parse_credentials, _format_credentials)
_SWITCH = _make_switch_type(True)
# With a blank field the agent has all its tools, so an empty list needs other words.
_TOOLS = FieldType(_split_words, lambda value: _NAMES.format(value or ["finish"]))

EVENTS_FIELD = "github.events"
"""The one field that is a group of checkboxes, whose text has a line for each tick."""

KEY_FIELDS: dict[str, FieldType] = {
    "description": LINE,
    "shell": TEXT,
    "prompt": TEXT,
    "agent": LINE,
    "model": FieldType(str.strip, _format_models),
    "budget.run": LINE,
    "workspace": LINE,
    "schedule": LINE,
    "timezone": LINE,
    "timeout": LINE,
    "overlap": LINE,
    "grace": LINE,
    "jitter": LINE,
    "retries": LINE,
    "retry_delay": LINE,
    "next_run.min": LINE,
    "next_run.max": LINE,
    "idempotent": _SWITCH,
    "approval": _make_switch_type("required"),
    "after.task": LINE,
    "after.on": LINE,
    "webhook": _SWITCH,
    "permissions.read": LINES,
    "permissions.write": LINES,
    "permissions.network": _HOSTS,
    "permissions.secrets": WORDS,
    "permissions.credentials": _CREDENTIALS,
    "permissions.sockets": LINES,
    "permissions.listen": WORDS,
    "ignore": LINES,
    "permissions.tools": _TOOLS,
    "permissions.delete": _SWITCH,
    "permissions.processes": _SWITCH,
    "permissions.unconfined": _SWITCH,
    "setup.shell": TEXT,
    "setup.network": _HOSTS,
    "setup.secrets": WORDS,
    "setup.credentials": _CREDENTIALS,
    "precheck": TEXT,
    "verify": TEXT,
    "verify_retries": LINE,
    "pin": _SWITCH,
    "repository.source": LINE,
    "repository.branch": LINE,
    "repository.when_open": LINE,
    "repository.event_branch": _SWITCH,
    "repository.from_parent": _SWITCH,
    "repository.submodules": LINE,
    "repository.lfs": LINE,
    "permissions.pull_request": _SWITCH,
    "permissions.github.comment": LINE,
    "permissions.github.labels": COMMAS,
    "permissions.github.issue": LINE,
    "permissions.github.close": LINE,
    "permissions.github.review": _make_switch_type("comment"),
    "permissions.github.read": _SWITCH,
    "permissions.github.confirm": _SWITCH,
    EVENTS_FIELD: FieldType(_split_words, _format_events),
    "github.branches": _NAMES,
    "github.labels": COMMAS,
    "github.senders": _NAMES,
    "github.command": _NAMES,
    "github.poll": LINE,
    "github.bots": _SWITCH,
    "github.drafts": _SWITCH,
    "github.forks": _SWITCH,
    "notify.to": _NAMES,
    "notify.when": LINE,
    "notify.attach": LINES,
}
"""Each field that holds one key. An error about a whole map is shown beside the first of that map's fields."""

SKILL_NAMES, NEW_SKILL = "skills", "skills.new"
"""The skills that a task is to keep, and the text of a SKILL.md to add to them."""

AGENT_FIELDS = (
    *("prompt", "agent", "model", "budget.run", "verify_retries", SKILL_NAMES, NEW_SKILL),
    *("permissions.tools", "permissions.delete", "permissions.github.read"),
)
"""The fields that are shown, and read, only for an agent's task."""

PARAMETER_COLUMNS = {"default": LINE, "type": LINE, "choices": COMMAS, "description": LINE}
PARAMETER_ROWS = tuple(f"parameters.{number}" for number in range(1, 9))
"""Each row has a field `name`, and one for each column. Further parameters go with the other keys, as YAML."""

FIELDS = (
    *("name", "kind", *KEY_FIELDS, SKILL_NAMES, NEW_SKILL, "more"),
    *(f"{row}.{column}" for row in PARAMETER_ROWS for column in ("name", *PARAMETER_COLUMNS)),
)
