"""Fixtures that import or preview other schedulers' files."""

import json
from pathlib import Path

import pytest

from remit.control.approval.approve import GrantTerms, approve, make_offers
from remit.control.importing import import_jobs
from remit.importers import find_format
from tests.support.world import World

SAMPLES = Path(__file__).with_name("samples")


class Importer:
    """Imports a text into a world, and reads back what became of its jobs."""

    def __init__(self, world, store=True):
        self._world, self._store = world, store

    def read(self, kind, content=None, system=False):
        """The jobs of that text, or of that value as JSON, or else of the format's sample."""
        [path] = [each for each in SAMPLES.iterdir() if each.stem == kind]
        if content is not None:
            path, text = self._world.work / "jobs", content if isinstance(content, str | bytes) else json.dumps(content)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return find_format(kind, system=system).read(path)

    def __call__(self, kind, content=None, *, system=False, store=True, session=None):
        found = self.read(kind, content, system)
        return import_jobs(session or self._world.session, kind, found, store=store and self._store)

    def one(self, kind, content, **options):
        [result] = self(kind, content, **options).jobs
        return result

    def enable_all(self):
        approve(self._world.session, make_offers(self._world.session, None, GrantTerms()), enable=True)

    def output(self, result):
        self._world.approve(result.name)
        return self._world.output(self._world.run(result.name))


@pytest.fixture
def bring(world, monkeypatch):
    monkeypatch.chdir(world.work)
    return Importer(world)


@pytest.fixture(scope="session")
def _empty_world(tmp_path_factory):
    made = World(tmp_path_factory.mktemp("importers"))
    yield made
    made.store.close()


@pytest.fixture
def preview(_empty_world, monkeypatch):
    """For tests that store nothing, and so can share a store."""
    monkeypatch.setenv("HOME", str(_empty_world.work))
    monkeypatch.setenv("TZ", "UTC")
    return Importer(_empty_world, store=False)


def said(job):
    return " ".join(f"{note.place}: {note.message}" for note in job.notes)
