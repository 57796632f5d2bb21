"""Each target's seeds, the inputs that once failed, and the same few mutations every time."""

from random import Random

import pytest

from tests.fuzz.mutations import mutated
from tests.fuzz.targets import NAMES, as_bytes, target_named

MUTATIONS = {
    "schedules": 500,
    "amounts": 1000,
    "crontab": 40,
    "systemd": 40,
    "json_jobs": 60,
    "manifests": 80,
    "proxy": 1000,
}


@pytest.mark.sqlite
@pytest.mark.parametrize("name", NAMES)
def test_the_properties_hold(name, world, monkeypatch):
    monkeypatch.chdir(world.work)
    target, random = target_named(name), Random(name)
    known = as_bytes([*target.SEEDS, *target.ONCE_FAILED])
    for data in known + [mutated(random.choice(known), target.WORDS, random) for _ in range(MUTATIONS[name])]:
        try:
            target.check(data, world)
        except Exception as error:
            error.add_note(f"The input was {data!r}")
            raise
