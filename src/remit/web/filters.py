"""The templates' filters that format amounts and short pieces of text."""

from collections.abc import Iterable, Mapping

from markupsafe import Markup, escape

from remit.model.definition import Definition
from remit.model.errors import BadInput
from remit.model.grants.grant import Grant
from remit.model.text.safe_text import make_printable
from remit.schedule.due import schedule_of


def output(text: str) -> Markup:
    """Escape a program's output. Joiners and the like are part of what it printed, so they are not spelt out."""
    return escape(make_printable(text))


def verbatim(text: str) -> Markup:
    """Escape text without spelling out hidden characters, for a field that must give back exactly what it got."""
    return escape(text)


def combine_choices(first: Mapping[str, str], more: Mapping[str, str] | Iterable[str]) -> dict[str, str]:
    """Add to the choices of a list, which are values with their labels. A value with no label is its own."""
    return {**first, **(more if isinstance(more, Mapping) else {value: value for value in more})}


def triggers(definition: Definition) -> str:
    """Describe what starts a task: its schedule, its parent and its events."""
    try:
        schedule = schedule_of(definition)
    except BadInput:
        return f"{definition.schedule}, which cannot be read"
    phrases = [
        schedule.description if schedule else None,
        f"or when a run chooses ({bounds.in_words} later)" if (bounds := definition.next_run) else None,
        f"after {definition.after.task}" if definition.after else None,
        definition.events_in_words,
    ]
    words = ", ".join(filter(None, phrases)) or "by hand"
    return words[0].upper() + words[1:]


def allows(grant: Grant) -> str:
    """Describe what a grant allows, in one line."""
    return ", ".join(grant.authority.permissions.in_words()) or "reading its workspace"


def dollars_and_cents(amount: float) -> str:
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"
