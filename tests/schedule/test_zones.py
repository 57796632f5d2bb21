from zoneinfo import ZoneInfoNotFoundError, available_timezones

import pytest

from remit.model.errors import BadInput
from remit.schedule import local_timezone, resolve_timezone


def test_every_iana_name_resolves_in_any_case():
    for name in available_timezones() - {"EST", "MST", "Factory", "localtime"}:
        assert resolve_timezone(name) == resolve_timezone(name.lower()) == resolve_timezone(name.upper()) == name


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("Europe/Berln", "Did you mean Europe/Berlin"),
        ("new york", "Did you mean America/New_York"),
        ("America/Paris", "Did you mean Europe/Paris"),
        ("PST", "abbreviation.*America/Los_Angeles"),
        ("EST", "abbreviation.*America/New_York"),
        ("+02:00", "offset"),
        ("UTC-5", "offset"),
        ("Mars/Olympus", "IANA name"),
    ],
)
def test_a_wrong_name_is_refused_with_advice(name, advice):
    with pytest.raises(BadInput, match=advice):
        resolve_timezone(name)


@pytest.mark.parametrize(
    "name",
    ["", "localtime", "posix/UTC", "right/UTC", "/etc/localtime", "Etc/../UTC", "America/Indiana", "UTC\0", "A" * 9999],
    ids=lambda name: repr(name[:20]),
)
def test_a_path_is_not_a_zone(name):
    with pytest.raises(BadInput, match="not a time zone") as refusal:
        resolve_timezone(name)
    assert len(refusal.value.message) < 200


@pytest.mark.parametrize(
    ("setting", "name"),
    [
        ("Asia/Tokyo", "Asia/Tokyo"),
        (":Europe/Paris", "Europe/Paris"),
        ("/usr/share/zoneinfo/America/Lima", "America/Lima"),
        ("Etc/UTC", "UTC"),
        ("UTC0", "UTC"),
        ("", "UTC"),
    ],
)
def test_tz_names_the_local_zone(monkeypatch, setting, name):
    monkeypatch.setenv("TZ", setting)
    assert local_timezone() == name


def test_a_tz_without_a_name_is_not_passed_over(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    with pytest.raises(BadInput, match=r"CET-1CEST.*`timezone`"):
        local_timezone()


@pytest.mark.parametrize(("configured", "name"), [("Europe/Oslo", "Europe/Oslo"), ("Etc/UTC", "UTC"), (None, "UTC")])
def test_without_tz_the_system_names_it(monkeypatch, configured, name):
    monkeypatch.delenv("TZ", raising=False)
    monkeypatch.setattr("tzlocal.get_localzone_name", lambda: configured)
    monkeypatch.setattr("time.tzname", ("UTC", "UTC"))
    assert local_timezone() == name


def conflicting_settings():
    raise ZoneInfoNotFoundError("Multiple conflicting time zone configurations found")


@pytest.mark.parametrize("lookup", [lambda: None, conflicting_settings])
def test_a_system_zone_without_a_name_asks_for_one(monkeypatch, lookup):
    monkeypatch.delenv("TZ", raising=False)
    monkeypatch.setattr("tzlocal.get_localzone_name", lookup)
    monkeypatch.setattr("time.tzname", ("CET", "CEST"))
    with pytest.raises(BadInput, match="`timezone`"):
        local_timezone()
