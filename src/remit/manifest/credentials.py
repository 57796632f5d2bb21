"""Refuses a task that seems to hold a credential."""

from collections.abc import Iterator

from remit.manifest.faults import Fault
from remit.manifest.keys import TaskKeys
from remit.model.credentials import find_credential, is_credential_variable
from remit.validation import Location, Section


def refuse_credentials(keys: TaskKeys) -> None:
    def fault(location: Location, what: str) -> Fault:
        name = location[1] if location[0] == "env" else "NAME"
        advice = f"Name it in `permissions.secrets`, use it as ${name}, and keep it with: remit secret set {name}"
        return Fault(location, f"{what}, and a task is stored and shown as plain text. {advice}")

    for location, text in _texts(keys, ()):
        if found := find_credential(text):
            where = f"its line {found.line}" if "\n" in text.strip() else "this"
            raise fault(location, f"{where} seems to hold {found.kind}")
    for variable, value in (keys.env or {}).items():
        if is_credential_variable(variable, value):
            raise fault(("env", variable), "this seems to be a credential")


def _texts(value: object, location: Location) -> Iterator[tuple[Location, str]]:
    if isinstance(value, str):
        yield location, value
    elif isinstance(value, Section | dict | list | tuple):
        named = vars(value) if isinstance(value, Section) else value
        for key, each in named.items() if isinstance(named, dict) else enumerate(named):
            if each:
                yield from _texts(each, (*location, key))
