"""Finds the IANA name of a time zone that a user typed, and of this machine's zone."""

import os
import re
import time
from difflib import get_close_matches
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from remit.model.errors import BadInput

_LONGEST_NAME = 64
# Capitals leave out posix/…, right/… and localtime, which load but are not IANA names.
_WELL_SPELLED = re.compile(r"UTC|[A-Z][A-Za-z]+(/[A-Z][A-Za-z0-9_+-]*){1,2}")
_OFFSET = re.compile(r"(utc|gmt)? ?[+-] ?[0-9]{1,2}(:?[0-9]{2})?")
_REGIONS = {"Africa", "America", "Antarctica", "Arctic", "Asia", "Atlantic", "Australia", "Europe", "Indian", "Pacific"}
_NOT_ZONES = {"localtime", "posixrules", "Factory"}
_UTC_SPELLINGS = {"Etc/UTC", "Etc/UCT", "Etc/Universal", "Etc/Zulu", "UCT", "Universal", "Zulu", "UTC0"}
# IANA does list EST and MST, but without summer time, which is rarely what is meant.
_ABBREVIATIONS = {
    abbreviation: meant
    for abbreviations, meant in {
        "pst pdt pt": "America/Los_Angeles",
        "mst mdt mt": "America/Denver or America/Phoenix",
        "cst cdt ct": "America/Chicago or Asia/Shanghai",
        "est edt et": "America/New_York",
        "bst": "Europe/London",
        "cest": "Europe/Berlin",
        "eest": "Europe/Athens",
        "ist": "Asia/Kolkata, Europe/Dublin or Asia/Jerusalem",
        "jst": "Asia/Tokyo",
        "kst": "Asia/Seoul",
        "aest aedt": "Australia/Sydney or Australia/Brisbane",
        "nzst nzdt": "Pacific/Auckland",
    }.items()
    for abbreviation in abbreviations.split()
}


@lru_cache(maxsize=256)
def resolve_timezone(name: str) -> str:
    """Return IANA's spelling of a zone's name, given in any letter case, or raise BadInput with a suggestion."""
    name = name.strip()
    if len(name) <= _LONGEST_NAME and _WELL_SPELLED.fullmatch(name) and _can_load(name):
        return name
    lowered = name.lower()
    if lowered in _ABBREVIATIONS:
        raise BadInput(
            f"The time zone {name!r} is an abbreviation, which does not say whose clock changes to follow. "
            f"Use an IANA name, such as {_ABBREVIATIONS[lowered]}."
        )
    if lowered in _zones_by_lower_name():
        return _zones_by_lower_name()[lowered]
    if _OFFSET.fullmatch(lowered):
        raise BadInput(
            f"{name!r} is an offset, not a time zone, and would not follow clock changes. "
            "Use an IANA name, such as Europe/Berlin or UTC."
        )
    nearest = _find_nearest_zone(lowered[:_LONGEST_NAME].replace(" ", "_"))
    advice = f"Did you mean {nearest}?" if nearest else "Use an IANA name, such as Europe/Berlin or UTC."
    raise BadInput(f"{name[:_LONGEST_NAME]!r} is not a time zone. {advice}")


def list_timezones() -> list[str]:
    """Return the zones to choose from: UTC, and then each that is named for a place."""
    return ["UTC", *(name for name in _zones_by_lower_name().values() if name.partition("/")[0] in _REGIONS)]


def local_timezone() -> str:
    """Return the IANA name of this machine's zone, or of the one that TZ selects."""
    name = _zone_from_environment() or _zone_from_system()
    try:
        return "UTC" if name in _UTC_SPELLINGS else resolve_timezone(name)
    except BadInput:
        detail = f" (it is set to {name[:_LONGEST_NAME]!r})" if name else ""
        raise BadInput(
            f"This machine's time zone has no usable IANA name{detail}. "
            "Give a `timezone`, such as Europe/Berlin or UTC."
        ) from None


def _zone_from_environment() -> str:
    # tzlocal passes over a TZ that it does not know, and would name a zone that the user's clock is not in.
    setting = os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    if setting == "/etc/localtime":
        return ""
    if os.path.isabs(setting):
        return os.path.realpath(setting).rpartition("/zoneinfo/")[2]
    return setting or "UTC"


def _zone_from_system() -> str:
    import tzlocal

    try:
        name = tzlocal.get_localzone_name()
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return ""
    # A bare container names no zone, and keeps UTC.
    return name or ("UTC" if set(time.tzname) == {"UTC"} else "")


def _can_load(name: str) -> bool:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return False
    return True


@cache
def _zones_by_lower_name() -> dict[str, str]:
    """Return every zone's name by its lower-case form. The first call is slow, as it opens each zone's file."""
    return {name.lower(): name for name in sorted(available_timezones() - _NOT_ZONES)}


def _find_nearest_zone(lowered: str) -> str | None:
    """Return the zone whose name or city is most like the lower-case text, if any is close."""
    names = {key: name for key, name in _zones_by_lower_name().items() if key not in _ABBREVIATIONS}
    cities = {key.rpartition("/")[2]: name for key, name in reversed(names.items())}
    city = lowered.rpartition("/")[2]
    if city in cities:
        return cities[city]
    spellings = cities | names
    close = get_close_matches(lowered, spellings, n=1, cutoff=0.8)
    return spellings[close[0]] if close else None
