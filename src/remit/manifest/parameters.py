"""Builds a task's parameters from their keys, and checks that each default and choice is of its parameter's type."""

from collections.abc import Mapping
from dataclasses import replace

from remit.manifest.errors import KeyFault, at_key
from remit.manifest.keys import ParameterKeys
from remit.model.limits import PARAMETERS
from remit.model.parameters import Parameter, to_variable_name


def build_parameters(written: Mapping[str, ParameterKeys], *, starts_by_itself: bool) -> dict[str, Parameter]:
    """Build each parameter, by name. Raises KeyFault for the first fault."""
    if len(written) > PARAMETERS:
        raise KeyFault(("parameters",), f"has {len(written):,} entries; the limit is {PARAMETERS}.")
    names: dict[str, str] = {}
    for name, keys in written.items():
        if (other := names.setdefault(variable := to_variable_name(name), name)) != name:
            raise KeyFault(("parameters", name), f"would be ${variable}, as {other} is. Give one another name.")
        if keys.default is None and starts_by_itself:
            raise KeyFault(("parameters", name), "needs a `default`, for the runs that nobody starts by hand.")
    return {name: _build_parameter(name, written[name]) for name in sorted(written)}


def _build_parameter(name: str, keys: ParameterKeys) -> Parameter:
    parameter = Parameter(keys.type or Parameter.type, description=keys.description)
    if keys.choices == []:
        raise KeyFault(("parameters", name, "choices"), "is empty, so no value would be accepted.")
    with at_key("parameters", name, "choices"):
        parameter = replace(parameter, choices=tuple(dict.fromkeys(map(parameter.parse, keys.choices or ()))))
    with at_key("parameters", name, "default"):
        return parameter if keys.default is None else replace(parameter, default=parameter.parse(keys.default))
