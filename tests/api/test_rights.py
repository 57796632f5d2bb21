"""Sockets, ports, processes and ignored targets, by the API."""

import pytest

from remit.model.outcome import Refusal, WatchReport
from tests.support.outcomes import exited_0_after


def test_they_are_requested_reviewed_and_approved(world, admin):
    permissions = {"sockets": ["docker.sock"], "listen": [8080, "0"], "processes": True}
    admin.post("/tasks", json={"name": "job", "definition": {"shell": "true", "permissions": permissions}})
    review = admin.get("/tasks/job/review").json()
    assert review["permissions"]["listen"] == ["0", "8080"]
    assert review["grave_warnings"] == review["warnings"] != []

    allow, deny = {"sockets": ["@db"], "listen": [81]}, {"sockets": ["docker.sock"], "listen": ["0"], "processes": True}
    body = {"expected_revision": 1, "allow": allow, "deny": deny, "ignore": ["processes", "a.example"]}
    held = admin.post("/tasks/job/grants", json=body).json()["grant"]["permissions"]
    assert (held["sockets"], held["listen"], "processes" in held) == (["@db"], ["81", "8080"], False)
    admin.post("/tasks/job/grants", json={"expected_revision": 1, "no_ignore": ["a.example"]})
    assert admin.get("/tasks/job/review").json()["ignored"] == ["processes"]

    run = exited_0_after(world, Refusal("processes", "processes"), watching=WatchReport(True))
    receipt = admin.get(f"/runs/{run['id']}/receipt").json()
    assert (receipt["status"], receipt["watched"], receipt["grant"]["ignored"]) == ("succeeded", True, ["processes"])
    assert receipt["refusals"] == [{"kind": "processes", "target": "processes"}]


@pytest.mark.parametrize("port", [True, 1.5, -1, 70000, "http"])
def test_a_bad_port_is_a_400(world, admin, port):
    world.approved(confined=True)
    answer = admin.post("/tasks/job/grants", json={"expected_revision": 1, "allow": {"listen": [port]}})
    assert answer.status_code == 400 and "not a port" in answer.json()["error"]["message"]


def test_they_are_among_a_persons_bounds(admin):
    found = admin.post("/people", json={"name": "second", "sockets": ["@db"], "listen": [80], "processes": True}).json()
    assert (found["sockets"], found["listen"], found["processes"]) == (["@db"], ["80"], True)
    change = {"allow": {"listen": [0]}, "deny": {"sockets": ["@db"], "processes": True}}
    found = admin.patch("/people/second", json=change).json()
    assert (found["sockets"], found["listen"], found["processes"]) == ([], ["0", "80"], False)
