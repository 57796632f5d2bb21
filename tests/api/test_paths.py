"""A path that comes over HTTP never starts from where the server was started."""

import re

import pytest

from tests.api.routes import create, fault
from tests.repository.checkouts import make_checkout
from tests.support.pages import Person


@pytest.fixture
def project(world, admin):
    """A task's workspace. The server's own folder has the same names in it."""
    for folder in (world.work, project := world.root / "project"):
        for name in ("in", "out"):
            (folder / name).mkdir(parents=True)
    create(admin, workspace=str(project))
    return project


def test_an_approval_takes_them_from_the_workspace(admin, project):
    allow = {"read": ["in"], "write": ["out"], "sockets": ["db.sock"]}
    terms = {"expected_revision": 1, "allow": allow, "ignore": ["./history"]}
    grant = admin.post("/tasks/job/grants", json=terms).json()["grant"]
    assert {key: grant["permissions"][key] for key in allow} == {key: [f"{project}/{allow[key][0]}"] for key in allow}
    assert grant["ignored"] == [f"{project}/history"]
    terms = {"expected_revision": 1, "deny": allow, "no_ignore": ["history"]}
    grant = admin.post("/tasks/job/grants", json=terms).json()["grant"]
    assert (grant["permissions"]["read"], grant["permissions"]["write"], grant["ignored"]) == ([], [], [])


def test_so_does_the_review_page(world, http, project):
    person, typed = Person(http), {"revision": 1, "read": "in", "write": "out"}
    seen = re.search(r'name="seen" value="(\w+)"', person.post("/tasks/job/review", 200, do="show", **typed))[1]
    person.post("/tasks/job/review", do="approve", seen=seen, **typed)
    granted = world.task()["grant"]["permissions"]
    assert (granted["read"], granted["write"]) == ([f"{project}/in"], [f"{project}/out"])


def test_with_no_workspace_to_start_from_they_must_be_full(world, admin, project):
    create(admin, "cloned", repository=str(make_checkout(world.work / "shop")))
    for path, body in (
        ("/tasks/cloned/grants", {"expected_revision": 1, "allow": {"write": ["out"]}}),
        ("/people", {"name": "bo", "write": ["out"]}),
        ("/tasks", {"name": "new", "definition": {"shell": "true", "workspace": "out"}}),
        ("/tasks", {"name": "new", "definition": {"shell": "true", "repository": "shop"}}),
    ):
        answer = admin.post(path, json=body)
        assert fault(answer) == (400, "bad-input") and "full path" in answer.text
