"""Small pieces of text, for templates."""

from markupsafe import Markup, escape

from remit.model.definition import Definition
from remit.model.errors import BadInput
from remit.model.grants.grant import Grant
from remit.model.text.safe_text import printable
from remit.schedule.due import schedule_of


def output(text: str) -> Markup:
    """Joiners and the like are part of what a program prints, and stay."""
    return escape(printable(text))


def typed(text: str) -> Markup:
    """For a form's field, which must give back exactly what was put in it."""
    return escape(text)


def triggers(definition: Definition) -> str:
    try:
        schedule = schedule_of(definition)
    except BadInput:
        return f"{definition.schedule}, which cannot be read"
    said = [
        schedule.description if schedule else None,
        f"after {definition.after.task}" if definition.after else None,
        definition.events_in_words,
    ]
    words = ", ".join(filter(None, said)) or "by hand"
    return words[0].upper() + words[1:]


def allows(grant: Grant) -> str:
    return ", ".join(grant.authority.permissions.in_words()) or "reading its workspace"


def cents(amount: float) -> str:
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"
