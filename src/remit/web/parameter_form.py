"""Converts between a task's parameters and the fields of a form that starts a run."""

from collections.abc import Mapping
from dataclasses import dataclass

from remit.model.errors import RemitError
from remit.model.parameters import Parameter, format_value
from remit.web.page_request import Form

_PREFIX = "param."


@dataclass(frozen=True)
class ParameterField:
    """The field in which a person gives one parameter its value."""

    name: str
    label: str
    value: str
    hint: str | None
    choices: dict[str, str] | None
    """The options of a field that is a list to choose from: each one's value and its text."""
    is_required: bool
    error: str | None


def build_fields(declared: Mapping[str, Parameter], form: Form, error: RemitError | None) -> list[ParameterField]:
    """Make a field for each parameter, with what was sent in `form` or else its default, and any `error` about it."""
    fields = []
    for name, parameter in declared.items():
        default = "" if parameter.default is None else format_value(parameter.default)
        options = [*map(format_value, parameter.choices or ((True, False) if parameter.type == "boolean" else ()))]
        fields.append(
            ParameterField(
                name=_PREFIX + name,
                label=name,
                value=form.get(_PREFIX + name, default),
                hint=parameter.description,
                choices={option: option for option in ([""] * (default not in options) + options)} if options else None,
                is_required=parameter.default is None,
                error=error.problem if error and error.key == name else None,
            )
        )
    return fields


def read_values(form: Form) -> list[tuple[str, str]]:
    """Return the name and the value of each parameter that a form gives."""
    return [(name.removeprefix(_PREFIX), value) for name, value in form.multi_items() if name.startswith(_PREFIX)]
