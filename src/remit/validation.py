"""Validation for the config and the manifest: a strict pydantic base class, and its errors in plain words."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, get_args, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from remit.model.errors import BadInput
from remit.model.secrets.secret import check_secret_name
from remit.model.text.spelling import did_you_mean
from remit.model.text.storable import is_storable

Location = tuple[str | int, ...]
"""The path of keys and list indexes that leads to a value."""

_OTHER_SCHEDULERS_KEYS = {
    **dict.fromkeys(("cron", "every", "interval", "at", "when"), "schedule"),
    **dict.fromkeys(("command", "cmd", "run", "script", "exec"), "shell"),
    **dict.fromkeys(("cwd", "dir", "workdir", "working_directory"), "workspace"),
}
_MESSAGES = {
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
    "dict_type": "must be a map of names to values",
    "model_type": "must be a map of keys to values",
    "float_parsing": "must be a number, such as 0.50",
    "float_type": "must be a number, such as 0.50",
    "int_parsing": "must be a whole number",
    "int_type": "must be a whole number",
    "list_type": "must be a list",
    "missing": "is required",
    "string_type": "must be text. If it holds brackets, braces or a colon, quote it",
}
"""Remit's wording for each of pydantic's common error types."""


@contextmanager
def as_value_error(prefix: str = "") -> Iterator[None]:
    """Turn a parser's BadInput into a ValueError, the only error to which pydantic gives a location."""
    try:
        yield
    except BadInput as error:
        raise ValueError(prefix + error.message) from error


def validate_secret_name(name: str) -> str:
    """Validate a field that names a secret."""
    with as_value_error("give the secret's name, not its value: "):
        return check_secret_name(name)


def check_program(command: Sequence[str], env: Mapping[str, str]) -> None:
    """Raise ValueError unless the `command` and `env` of an agent, or of an MCP server, can start a program."""
    if not command or not re.fullmatch(r"~?/.+|[^/]+", command[0]):
        raise ValueError("the `command` must start with a program on your PATH, or with a full path.")
    if not all(map(is_storable, [*command, *env, *env.values()])) or "=" in "".join(env) or "" in env:
        raise ValueError("no program can be given a NUL, or a variable with no name or with `=` in it.")


SecretName = Annotated[str, AfterValidator(validate_secret_name)]
AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


class Section(BaseModel):
    """The base of each section of the config or a manifest. It is frozen, and refuses unknown keys.

    Its validator is built on first use, since a command uses few of them.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def first_fault(error: ValidationError, section: type[Section]) -> tuple[Location, str]:
    return next(all_faults(error, section))


def all_faults(error: ValidationError, section: type[Section]) -> Iterator[tuple[Location, str]]:
    """Yield the location of each fault in a validation error, with a sentence about it.

    Unknown keys come first, as a misspelt key often causes the other faults.
    """
    for fault in sorted(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden"):
        yield _describe_fault(fault, section)


def _describe_fault(fault: Mapping[str, Any], section: type[Section]) -> tuple[Location, str]:
    location = tuple(part for part in fault["loc"] if part != "[key]")
    if fault["type"] == "extra_forbidden":
        known = _list_keys_at(section, location[:-1])
        ours = _OTHER_SCHEDULERS_KEYS.get(key := str(location[-1]))
        hint = did_you_mean(ours if ours and ours in known else key, known, f"The keys are {', '.join(known)}.")
        return location, f"unknown key. {hint}"
    if fault["type"] == "value_error":
        return location, str(fault["ctx"]["error"])
    return location, _MESSAGES.get(fault["type"], fault["msg"].replace("Input should", "must")) + "."


def format_location(location: Location) -> str:
    """Write a location as dotted keys, such as `budget.day`, without its list indexes."""
    return ".".join(part[:80] for part in location if isinstance(part, str))


def _list_keys_at(section: type[Section], location: Location) -> list[str]:
    """List the keys that the section at a location accepts."""
    parts = iter(location)
    for part in parts:
        types = list(_walk_types(section.model_fields[str(part)].annotation))
        if any(get_origin(each) in (dict, list, tuple) for each in types):
            next(parts)  # the name in a map of sections, or the index in a list of them
        section = next(each for each in types if hasattr(each, "model_fields"))
    return list(section.model_fields)


def _walk_types(annotation: Any) -> Iterator[Any]:
    """Yield a type, and every type that it is made of."""
    yield annotation
    for argument in get_args(annotation):
        yield from _walk_types(argument)
