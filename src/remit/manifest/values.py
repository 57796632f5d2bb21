"""The types of value that a manifest key can hold, each with the parser that reads it from its text."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import AfterValidator, BeforeValidator, Field, GetCoreSchemaHandler, GetPydanticSchema, PlainValidator
from pydantic_core import CoreSchema

from remit.model.access import github_rights
from remit.model.access.credential_hosts import group_credentials, parse_credentials
from remit.model.access.hosts import ANY
from remit.model.access.permission_kind import PermissionKind, ValueType
from remit.model.access.request_rules import list_rules, parse_network
from remit.model.access.sockets import parse_ports
from remit.model.errors import BadInput
from remit.model.limits import ARGUMENT_BYTES, DESCRIPTION_CHARS, LIST_ITEMS, PROMPT_CHARS
from remit.model.repository import parse_branch
from remit.model.text.durations import parse_duration
from remit.model.text.patterns import compile_pattern
from remit.model.text.sizes import parse_size
from remit.model.text.spelling import did_you_mean
from remit.model.worker import parse_label
from remit.schedule import resolve_timezone
from remit.validation import as_value_error

_LINE_CHARS = 4096

T = TypeVar("T")


@dataclass(frozen=True)
class JsonType:
    """Annotates a type of value with its type in the API, where that does not follow from its type once parsed."""

    annotation: Any


def _check_text(value: Any, max_chars: int = ARGUMENT_BYTES) -> str:
    if not isinstance(value, str):
        raise ValueError("needs a value." if value is None else "must be text. If it starts with [ or {, quote it.")
    if "\0" in value:
        raise ValueError("holds a NUL character.")
    if len(value) > max_chars:
        raise ValueError(f"is {len(value):,} characters long; the limit is {max_chars:,}.")
    return value


def _check_nonblank(value: Any, max_chars: int = ARGUMENT_BYTES) -> str:
    if not _check_text(value, max_chars).strip():
        raise ValueError("is empty.")
    return str(value)


def _check_argument(value: Any) -> str:
    if len(_check_text(value).encode()) > ARGUMENT_BYTES:
        raise ValueError(f"is over the limit of {ARGUMENT_BYTES:,} bytes.")
    return str(value)


def _parsed_with(parse: Callable[[str], object]) -> PlainValidator:
    """Make a validator that gives one stripped line of text to `parse`."""

    def validate(value: Any) -> object:
        with as_value_error():
            return parse(_check_nonblank(value, _LINE_CHARS).strip())

    return PlainValidator(validate)


def _choice_schema(literal: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    words = get_args(literal)

    def choose(text: str) -> str:
        if text.lower() not in words:
            choices = f"It can be: {', '.join(words)}."
            raise BadInput(f"{text[:80]!r} is not known. {did_you_mean(text, words, choices)}")
        return text.lower()

    return handler.generate_schema(Annotated[str, _parsed_with(choose)])


def _as_list(value: Any) -> Any:
    """Wrap an item that was written without brackets in a list, and refuse a list or map that is too long."""
    items = [value] if isinstance(value, str) else value
    if isinstance(items, list | dict) and len(items) > LIST_ITEMS:
        raise ValueError(f"has {len(items):,} entries; the limit is {LIST_ITEMS}.")
    return items


def _parse_command(value: Any) -> str | tuple[str, ...]:
    if not isinstance(value, list):
        if re.match(r"#!(?!/bin/sh\s*\n)", _check_nonblank(value)):
            raise ValueError("a script is run by /bin/sh, whatever its #! line. Use a list: [bash, -ec, SCRIPT].")
        return _check_argument(value)
    if not value or _check_nonblank(value[0]).startswith("-"):
        raise ValueError("a list must start with a program. If this is a shell test in brackets, quote it.")
    return tuple(map(_check_argument, _as_list(value)))


def _parse_models(value: Any) -> str | tuple[str, ...]:
    if value == []:
        raise ValueError("is empty.")
    models = [_check_nonblank(each, _LINE_CHARS).strip() for each in (value if isinstance(value, list) else [value])]
    return tuple(models) if len(models) > 1 else models[0]


def _check_variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,255}", name):
        raise ValueError("a variable's name is letters, digits and _, and does not start with a digit.")
    if name.startswith("REMIT_") and name != "REMIT_HOME":
        raise ValueError("names that start with REMIT_ are set by Remit.")
    return name


def _check_parameter_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name):
        raise ValueError("a parameter's name is up to 64 letters, digits, - and _, and starts with a letter.")
    return name


def _expand_parameter(value: Any) -> Any:
    if value is None or isinstance(value, list):
        raise ValueError("needs a default, or keys such as `default` and `choices`. Write {} for any text.")
    return {"default": value} if isinstance(value, str) else value


def _check_variables(variables: dict[str, str]) -> dict[str, str]:
    if re.search(r"\$\{?PATH\b", variables.get("PATH", "")):
        raise ValueError("$PATH is not expanded here. Extend it in the script: PATH=bin:$PATH")
    return variables


def _parse_hosts(value: Any) -> tuple[str, ...]:
    entries = [_check_text(entry).strip() for entry in _as_list(value if isinstance(value, list) else [value])]
    with as_value_error():
        network = () if [entry.lower() for entry in entries] == ["none"] else parse_network(entries)
        if ANY in network and (rules := list_rules(parse_network(each for each in entries if each.lower() != ANY))):
            raise BadInput(f"`any` allows every request, so {rules[0]} would narrow nothing. Name the hosts instead.")
        return network


def _parse_credentials(value: Any) -> dict[str, list[str]]:
    def list_texts(given: Any) -> list[str]:
        return [_check_text(entry) for entry in _as_list(given if isinstance(given, list) else [given])]

    if isinstance(value, dict):
        value = [f"{name}={host}" for name, named in value.items() for host in list_texts(named or "")]
    with as_value_error():
        return group_credentials(parse_credentials(list_texts(value)))


def _parse_ports(value: Any) -> tuple[str, ...]:
    with as_value_error():
        return parse_ports([_check_text(entry) for entry in _as_list(value if isinstance(value, list) else [value])])


def _parsed_or_none(parse: Callable[[str], object]) -> PlainValidator:
    return _parsed_with(lambda text: "none" if text.lower() == "none" else parse(text))


def _parse_count(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,8}", digits := _strip_thousands_commas(text)):
        raise BadInput("must be a whole number from 1, or `none`.")
    return int(digits)


def _check_glob(pattern: str) -> str:
    path = PurePosixPath(pattern)
    if path.is_absolute() or ".." in path.parts or pattern.startswith("~"):
        raise BadInput(f"{pattern[:80]!r} leads out of the workspace. Have the task copy it to $REMIT_ARTIFACTS.")
    if not path.parts or any("**" in part and part != "**" for part in path.parts):
        raise BadInput(f"{pattern[:80]!r} is not a pattern. Write it like reports/*.md or out/**/*.csv.")
    return pattern


def _check_pattern(value: Any) -> str:
    with as_value_error():
        compile_pattern(_check_nonblank(value, _LINE_CHARS))
    return str(value)


def _parse_pool(name: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,64}", name):
        raise BadInput("a pool's name is up to 64 letters, digits, - _ and .")
    return name.lower()


def short_for(key: str) -> BeforeValidator:
    """Make a validator that accepts a map's short form: `after: backup` for `after: {task: backup}`."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str | list) else value)


def items_short_for(key: str) -> BeforeValidator:
    """Make a validator that accepts the short form of each map in a list, and one such item with no list."""

    def expand(value: Any) -> Any:
        items = _as_list(value)
        return [{key: item} if isinstance(item, str) else item for item in items] if isinstance(items, list) else items

    return BeforeValidator(expand)


def _strip_thousands_commas(value: Any) -> Any:
    is_grouped = isinstance(value, str) and re.fullmatch(r"\d{1,3}(,\d{3})+", value)
    return value.replace(",", "") if is_grouped else value


def _strip_dollar_sign(value: Any) -> Any:
    return value.removeprefix("$") if isinstance(value, str) else value


def _count_switch(value: Any) -> Any:
    """Read true as 1 and false as 0."""
    return {"true": 1, "false": 0}.get(str(value).lower(), value)


Line = Annotated[str, _parsed_with(str)]
ListOf = Annotated[list[T], BeforeValidator(_as_list)]
Lines = ListOf[Line]
Choice = Annotated[T, GetPydanticSchema(_choice_schema)]
"""One of the words of a `Literal`, in any letter case."""
Description = Annotated[str, PlainValidator(lambda value: _check_text(value, DESCRIPTION_CHARS))]
Prompt = Annotated[str, PlainValidator(lambda value: _check_nonblank(value, PROMPT_CHARS))]
SearchText = Annotated[str, PlainValidator(lambda value: _check_nonblank(value, _LINE_CHARS))]
"""Text to look for, whose leading and trailing blanks are kept."""
Pattern = Annotated[str, PlainValidator(_check_pattern)]
Command = Annotated[str | tuple[str, ...], PlainValidator(_parse_command)]
Models = Annotated[str | tuple[str, ...], PlainValidator(_parse_models)]

Duration = Annotated[timedelta, _parsed_with(parse_duration)]
DurationOrNone = Annotated[timedelta | Literal["none"], _parsed_or_none(parse_duration), JsonType(str)]
SizeOrNone = Annotated[int | Literal["none"], _parsed_or_none(parse_size), JsonType(str)]
CountOrNone = Annotated[int | Literal["none"], _parsed_or_none(_parse_count)]
Dollars = Annotated[float, Field(gt=0, le=1_000_000), BeforeValidator(_strip_dollar_sign)]
Tokens = Annotated[int, Field(gt=0, le=10**12), BeforeValidator(_strip_thousands_commas)]

Zone = Annotated[str, _parsed_with(resolve_timezone)]
Branch = Annotated[str, _parsed_with(parse_branch)]
Pool = Annotated[str, _parsed_with(_parse_pool)]
Label = Annotated[str, _parsed_with(parse_label)]

Hosts = Annotated[tuple[str, ...], PlainValidator(_parse_hosts), JsonType(list[str] | Literal["any"])]
Credentials = Annotated[dict[str, list[str]], PlainValidator(_parse_credentials), JsonType(dict[str, str | list[str]])]
Ports = Annotated[tuple[str, ...], PlainValidator(_parse_ports), JsonType(list[str | int])]
ActionCount = Annotated[int, Field(ge=0, le=github_rights.MOST_ACTIONS), BeforeValidator(_count_switch)]
GitHubLabels = ListOf[Annotated[str, _parsed_with(github_rights.parse_label)]]
ReviewKind = Annotated[str, _parsed_with(github_rights.parse_review), JsonType(Literal["comment", "none"])]
Globs = ListOf[Annotated[str, _parsed_with(_check_glob)]]
ParameterText = Annotated[str, PlainValidator(_check_text), JsonType(str | int | float | bool)]
"""A parameter's value as it was written, which is then read as the parameter's type."""
Parameters = dict[
    Annotated[str, AfterValidator(_check_parameter_name)], Annotated[T, BeforeValidator(_expand_parameter)]
]
Variables = Annotated[
    dict[Annotated[str, AfterValidator(_check_variable_name)], Annotated[str, PlainValidator(_check_argument)]],
    BeforeValidator(_as_list),
    AfterValidator(_check_variables),
]


def choose_permission_type(kind: PermissionKind) -> Any:
    """Return the type of value that a kind of permission has in a manifest. Its paths are resolved later."""
    special_types: dict[ValueType, Any] = {
        ValueType.SWITCH: bool,
        ValueType.HOSTS: Hosts,
        ValueType.PORTS: Ports,
        ValueType.CREDENTIALS: Credentials,
    }
    return special_types.get(kind.value_type) or ListOf[Annotated[str, _parsed_with(kind.parse_entry)]]
