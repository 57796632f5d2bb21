"""A task's parameters: the values that whoever starts a run by hand may choose, and how they are checked."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, Self

from remit.model.errors import BadInput
from remit.model.fast_dataclass import frozen
from remit.model.limits import PARAMETER_CHARS
from remit.model.secrets.credentials import find_credential
from remit.model.stored_form import Codec
from remit.model.text.spelling import did_you_mean
from remit.model.text.storable import is_storable

ParameterValue = str | int | float | bool
GivenValues = Sequence[tuple[str, ParameterValue]]
"""Names and values as a person or a program gave them, not yet checked."""

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[+-]?[0-9]+)?", re.IGNORECASE)
_TYPES_IN_WORDS = {"string": "any text", "integer": "a whole number", "number": "a number", "boolean": "true or false"}


@frozen
class Parameter:
    """What one parameter accepts, and the value that it has when none is given."""

    type: str = "string"
    """`string`, `integer`, `number` or `boolean`."""
    default: ParameterValue | None = None
    """None if every run must be given a value."""
    description: str | None = None
    choices: tuple[ParameterValue, ...] = ()

    @property
    def is_free_text(self) -> bool:
        return self.type == "string" and not self.choices

    @property
    def accepted_in_words(self) -> str:
        return f"one of {', '.join(map(format_value, self.choices))}" if self.choices else _TYPES_IN_WORDS[self.type]

    @property
    def in_words(self) -> str:
        """The parameter as a review shows it: what it accepts, its default and its description."""
        default = "no default" if self.default is None else f"by default {json.dumps(self.default, ensure_ascii=False)}"
        return f"{self.accepted_in_words}; {default}" + (f". {self.description}" if self.description else "")

    def parse(self, given: ParameterValue) -> ParameterValue:
        """Return a value as this parameter's type. Raises BadInput, worded to follow the parameter's name."""
        value = _parse_as(self.type, format_value(given))
        if value is None or (self.choices and value not in self.choices):
            raise BadInput(f"must be {self.accepted_in_words}, not {format_value(given)[:80]!r}.")
        return value

    def to_json(self) -> dict[str, Any]:
        keys = {**vars(self), "type": None if self.type == "string" else self.type, "choices": [*self.choices] or None}
        return {key: value for key, value in keys.items() if value is not None}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(**{**data, "choices": tuple(data.get("choices", ()))})


PARAMETER_MAP = Codec(
    lambda parameters: {name: parameter.to_json() for name, parameter in sorted(parameters.items())},
    lambda stored: {name: Parameter.from_json(data) for name, data in stored.items()},
)


def to_variable_name(name: str) -> str:
    """Return the environment variable that holds a parameter. Names that have the same variable are the same name."""
    return f"REMIT_PARAM_{name.upper().replace('-', '_')}"


def format_value(value: ParameterValue) -> str:
    """Write a value as the text that a command or an agent gets."""
    return value if isinstance(value, str) else json.dumps(value)


def format_values(values: Mapping[str, ParameterValue]) -> list[str]:
    """Write each value as `name=value`, the form in which it is typed."""
    return [f"{name}={format_value(value)}" for name, value in values.items()]


def get_defaults(declared: Mapping[str, Parameter]) -> dict[str, ParameterValue]:
    return {name: parameter.default for name, parameter in declared.items() if parameter.default is not None}


def resolve_values(task: str, declared: Mapping[str, Parameter], given: GivenValues) -> dict[str, ParameterValue]:
    """Return a value for each of a task's parameters: the one that is given, or else its default.

    Raises BadInput, whose `key` is the name of the parameter at fault.
    """
    names, values = {to_variable_name(name): name for name in declared}, dict[str, ParameterValue]()
    for written, value in given:
        if not (name := names.get(to_variable_name(written.strip()))):
            others = f"It has: {', '.join(declared)}." if declared else "It has none."
            hint = did_you_mean(written, declared, others)
            raise BadInput(f"{task} has no parameter {written[:80]!r}. {hint}", code="bad-parameter", key=written)
        if name in values:
            raise _make_fault(name, "is given twice.")
        try:
            values[name] = declared[name].parse(value)
        except BadInput as error:
            raise _make_fault(name, error.message) from error
    values = get_defaults(declared) | values
    if missing := next((name for name in declared if name not in values), None):
        raise _make_fault(missing, "has no default, so it must be given a value.")
    return {name: values[name] for name in declared}


def _make_fault(name: str, problem: str) -> BadInput:
    return BadInput(f"The parameter {name} {problem}", code="bad-parameter", key=name, problem=f"It {problem}")


def _parse_as(value_type: str, text: str) -> ParameterValue | None:
    """Return the value that a text stands for, or None if it is not of this type."""
    _check_text(text)
    if value_type == "string":
        return text
    word = text.strip().lower()
    if value_type == "boolean":
        return _BOOLEANS.get(word)
    if _INTEGER.fullmatch(word):
        return int(word)
    is_number = value_type == "number" and _NUMBER.fullmatch(word) and math.isfinite(float(word))
    return float(word) if is_number else None


def _check_text(text: str) -> None:
    if len(text) > PARAMETER_CHARS:
        raise BadInput(f"is {len(text):,} characters long; the limit is {PARAMETER_CHARS:,}.")
    if not is_storable(text):
        raise BadInput("holds a NUL, or is not valid UTF-8.")
    if credential := find_credential(text):
        raise BadInput(f"seems to hold {credential.kind}, and a receipt is stored as plain text. Use a secret.")
