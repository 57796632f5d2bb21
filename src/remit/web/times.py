"""Instants on a page. Each names its zone, since the reader's may not be this machine's."""

from datetime import datetime
from zoneinfo import ZoneInfo

from jinja2 import pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from remit.model.text.formats import rfc3339
from remit.model.wording import relative

_TIME = Markup('<time datetime="{}" title="{}">{}</time>')


@pass_context
def ago(context: Context, instant: datetime) -> Markup:
    return _TIME.format(rfc3339(instant), _local(instant), relative(instant, context["now"]))


def moment(instant: datetime) -> Markup:
    return _TIME.format(rfc3339(instant), rfc3339(instant.replace(microsecond=0)), _local(instant))


def in_zone(instant: datetime, zone: str) -> Markup:
    there = instant.astimezone(ZoneInfo(zone))
    clock = f"{there:%H:%M:%S}".removesuffix(":00")
    return _TIME.format(rfc3339(instant), _local(instant), f"{there:%a} {there.day} {there:%b %Y}, {clock} {there:%Z}")


def _local(instant: datetime) -> str:
    return f"{instant.astimezone():%Y-%m-%d %H:%M:%S %Z}"
