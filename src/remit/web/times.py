"""The templates' filters that write instants, in the time zone of the person who is looking."""

from datetime import datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

from jinja2 import pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from remit.model.messages.wording import format_relative_time
from remit.model.text.formats import format_rfc3339

_TIME = Markup('<time datetime="{}" title="{}">{}</time>')
_NEAR = timedelta(hours=1)


def get_zone(context: Context) -> tzinfo | None:
    """Return the viewer's zone, or None, which stands for this machine's, if their browser has not given one."""
    request = context.get("request")
    return request.zone if request else None


def format_moment(instant: datetime, zone: tzinfo | None) -> str:
    """Write an instant in full: "Mon 7 Jan 2030, 08:00:30 CET", with no seconds if there are none."""
    local = instant.astimezone(zone)
    return f"{local:%a} {local.day} {local:%b %Y}, {f'{local:%H:%M:%S}'.removesuffix(':00')} {local:%Z}"


def format_briefly(instant: datetime, zone: tzinfo | None, now: datetime) -> str:
    """Write an instant as "Mon 7 Jan, 08:00", with its year if that is not the present one."""
    local = instant.astimezone(zone)
    year = "" if local.year == now.astimezone(zone).year else f" {local.year}"
    return f"{local:%a} {local.day} {local:%b}{year}, {local:%H:%M}"


def render_moment(instant: datetime, zone: tzinfo | None) -> Markup:
    exact = format_rfc3339(instant.replace(microsecond=0))
    return _TIME.format(format_rfc3339(instant), exact, format_moment(instant, zone))


@pass_context
def moment(context: Context, instant: datetime) -> Markup:
    return render_moment(instant, get_zone(context))


@pass_context
def dated(context: Context, instant: datetime) -> Markup:
    """Write an instant briefly, with its date."""
    return _render(context, instant, format_briefly(instant, get_zone(context), context["now"]))


@pass_context
def from_now(context: Context, instant: datetime) -> Markup:
    """Write how far an instant is from now."""
    return _render(context, instant, format_relative_time(instant, context["now"]))


@pass_context
def ago(context: Context, instant: datetime) -> Markup:
    """Write an instant as its distance from now if that is under an hour, and otherwise with its date."""
    return from_now(context, instant) if abs(instant - context["now"]) < _NEAR else dated(context, instant)


@pass_context
def in_zone(context: Context, instant: datetime, zone: str) -> Markup:
    """Write a slot in its schedule's zone, and also in the viewer's if their clock then reads otherwise."""
    there, here = instant.astimezone(ZoneInfo(zone)), instant.astimezone(get_zone(context))
    written = _render(context, instant, format_moment(instant, ZoneInfo(zone)))
    if there.utcoffset() == here.utcoffset():
        return written
    return written + Markup(' <span class="dim small yours">({} {})</span>').format(
        format_briefly(instant, get_zone(context), instant), f"{here:%Z}"
    )


def _render(context: Context, instant: datetime, text: str) -> Markup:
    return _TIME.format(format_rfc3339(instant), format_moment(instant, get_zone(context)), text)
