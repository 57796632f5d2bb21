"""Review's warnings of a prompt or a command that refers to a parameter in a way that gives no value."""

import re
from collections.abc import Iterator

from remit.model.definition import AgentWork, Definition
from remit.model.parameters import to_variable_name

_PLACEHOLDER = re.compile(r"\$?\{\{ {0,3}(?:(?:inputs|params|parameters)\.)?([A-Za-z][\w-]{0,99}) {0,3}\}\}")
_VARIABLE = re.compile(r"\$\{?(REMIT_PARAM_\w+)\b(?!:?[-=+?])")
"""A use of such a variable that does not provide for its being unset."""


def find_parameter_warnings(definition: Definition) -> Iterator[str]:
    """Warn of a placeholder such as {{city}}, which nothing replaces, and of a variable that no parameter fills."""
    variables = [to_variable_name(name) for name in definition.parameters]
    texts = {key: command.text for key, command in definition.commands.items()}
    if isinstance(definition.work, AgentWork):
        texts["prompt"] = definition.work.prompt
    for key, text in texts.items():
        for written, name in {found[0]: found[1] for found in _PLACEHOLDER.finditer(text)}.items():
            if (variable := to_variable_name(name)) in variables:
                advice = "The agent is given the value after it." if key == "prompt" else f'Write "${variable}".'
                yield f"Nothing replaces {written} in its `{key}`. {advice}"
        for variable in dict.fromkeys(_VARIABLE.findall(text)):
            if variable not in variables:
                advice = f"It has {', '.join(variables)}." if variables else "Declare it in `parameters`."
                yield f"Its `{key}` uses ${variable}, which no parameter fills, so that would be empty. {advice}"
