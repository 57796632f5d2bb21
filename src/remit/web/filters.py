"""The templates' filters that format instants, amounts and short pieces of text.

An instant always names its time zone, since the reader's may not be this machine's.
"""

from datetime import datetime
from zoneinfo import ZoneInfo

from jinja2 import pass_context
from jinja2.runtime import Context
from markupsafe import Markup, escape

from remit.model.definition import Definition
from remit.model.errors import BadInput
from remit.model.grants.grant import Grant
from remit.model.messages.wording import format_relative_time
from remit.model.text.formats import format_rfc3339
from remit.model.text.safe_text import make_printable
from remit.schedule.due import schedule_of

_TIME = Markup('<time datetime="{}" title="{}">{}</time>')


@pass_context
def ago(context: Context, instant: datetime) -> Markup:
    """Format an instant relative to now, with the local time as its tooltip."""
    return _TIME.format(format_rfc3339(instant), _format_local(instant), format_relative_time(instant, context["now"]))


def moment(instant: datetime) -> Markup:
    """Format an instant in this machine's time zone."""
    return _TIME.format(format_rfc3339(instant), format_rfc3339(instant.replace(microsecond=0)), _format_local(instant))


def in_zone(instant: datetime, zone: str) -> Markup:
    """Format an instant in a task's time zone, with its weekday."""
    zoned = instant.astimezone(ZoneInfo(zone))
    clock = f"{zoned:%H:%M:%S}".removesuffix(":00")
    return _TIME.format(
        format_rfc3339(instant), _format_local(instant), f"{zoned:%a} {zoned.day} {zoned:%b %Y}, {clock} {zoned:%Z}"
    )


def _format_local(instant: datetime) -> str:
    return f"{instant.astimezone():%Y-%m-%d %H:%M:%S %Z}"


def output(text: str) -> Markup:
    """Escape a program's output. Joiners and the like are part of what it printed, so they are not spelt out."""
    return escape(make_printable(text))


def verbatim(text: str) -> Markup:
    """Escape text without spelling out hidden characters, for a field that must give back exactly what it got."""
    return escape(text)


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
