"""Sockets, ports, processes, and write paths that do not exist yet."""

import json
import socket

import pytest

from remit.control.tasks import propose
from remit.manifest.writer import build_manifest, to_yaml
from remit.model.access.permissions import covers_path
from remit.model.errors import BadInput


def requested(world, **permissions):
    world.apply(job={"shell": "true", "permissions": permissions})
    return world.task()["definition"]["permissions"]


@pytest.mark.parametrize(
    ("keys", "digest"),
    [
        ({}, "ba8056c5557a3b1e8869ced9ca418a200523f155d0c58947032403c0020f0756"),
        (
            {"permissions": {"sockets": [], "listen": [], "processes": False}},
            "ba8056c5557a3b1e8869ced9ca418a200523f155d0c58947032403c0020f0756",
        ),
        (
            {"permissions": {"read": ["/usr"], "network": ["example.com"], "secrets": ["TOKEN"]}},
            "f9385d8d713394c118c79a9f71f4f4ce97569a5990bf7983d58a293855ea54e2",
        ),
        ({"permissions": {"unconfined": True}}, "446fd97f6e9400f9a0e5bda8902c90679efc7af467b91fb6d8d654f3d25b012f"),
        (
            {"shell": None, "prompt": "Look.", "model": "anthropic:claude-sonnet-4-5"},
            "621ef12fb5fe9b989a19e203fc734bf85fbe2563b2d75957bf6d8a2946712243",
        ),
    ],
)
def test_a_task_keeps_the_digest_that_the_release_with_format_0003_gave_it(world, keys, digest):
    task = propose.add_task(world.session, "job", {"shell": "date", "workspace": "/", "timezone": "UTC"} | keys)
    assert task.revision.digest == digest


def test_sockets_are_resolved_and_need_not_exist(world, monkeypatch):
    monkeypatch.chdir(world.work)
    (world.work / "run").mkdir()
    (world.work / "link").symlink_to("run")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("live.sock")
    found = requested(world, sockets=["link", "live.sock", "~/down/db.sock", "@cache/one", "/dev/no-such-log", "run"])
    assert set(found["sockets"]) == {
        f"{world.work}/run",
        f"{world.work}/live.sock",
        f"{world.root}/user/down/db.sock",
        "@cache/one",
        "/dev/no-such-log",
    }


@pytest.mark.parametrize(
    ("written", "ports"), [("[8080, '0', 08080, 443]", ["0", "443", "8080"]), ("0", ["0"]), ("'80'", ["80"])]
)
def test_ports_are_numbers_or_text(world, written, ports):
    world.apply_text(f"tasks:\n  job:\n    shell: date\n    permissions: {{listen: {written}}}\n")
    assert world.task()["definition"]["permissions"]["listen"] == ports


def test_they_are_exported_as_they_apply(world):
    permissions = {"sockets": ["@bus", "db.sock"], "listen": [0, 81], "processes": True, "write": ["a-*.csv", "a.log"]}
    [applied] = world.apply(job={"shell": "true", "permissions": permissions})
    [again] = world.apply_text(to_yaml(build_manifest({"job": applied.task.definition})))
    assert again.change == "unchanged" and again.task.definition.permissions.processes


def test_an_unconfined_task_sets_aside_the_defaults_for_the_sandbox(world):
    defaults = {"permissions": {"sockets": ["db.sock"], "listen": [80], "processes": False}}
    tasks = {"job": {"shell": "true", "permissions": {"unconfined": True}}}
    world.apply_text(json.dumps({"defaults": defaults, "tasks": tasks}))
    assert world.task()["definition"]["permissions"] == {"secrets": [], "unconfined": True}


@pytest.mark.parametrize(
    ("permissions", "words"),
    [
        ({"sockets": ["/"]}, "every socket"),
        ({"sockets": ["../remit-home/workers"]}, "Remit's home"),
        ({"sockets": ["remit.yaml"]}, "neither a socket nor a folder"),
        ({"sockets": ["/proc/no-such"]}, "kernel"),
        ({"sockets": ["$SSH_AUTH_SOCK"]}, "not expanded"),
        ({"sockets": ["@"]}, "abstract"),
        ({"sockets": ["@" + "é" * 54]}, "107 bytes"),
        ({"listen": [65536]}, "not a port"),
        ({"listen": [-1]}, "not a port"),
        ({"listen": True}, "not a port"),
        ({"listen": ["0.0.0.0:80"]}, "not a port"),
        ({"listen": [[80]]}, "must be text"),
        ({"processes": 100}, "true or false"),
        ({"unconfined": True, "sockets": ["db.sock"]}, "would not hold"),
        ({"unconfined": True, "listen": [0]}, "would not hold"),
        ({"unconfined": True, "processes": False}, "would not hold"),
        ({"write": ["*"]}, "too wide for a pattern"),
        ({"write": ["~/.*"]}, "too wide for a pattern"),
        ({"write": ["*.*"]}, "too wide for a pattern"),
        ({"write": ["missing/a-*"]}, "missing is not a folder"),
        ({"write": ["remit.yaml/a-*"]}, "is not a folder"),
        ({"write": ["a*/b.txt"]}, "not expanded"),
        ({"write": ["$HOME/a-*"]}, "not expanded"),
        ({"write": ["report-$DAY.csv"]}, "not expanded"),
        ({"write": ["../remit-home/remit*"]}, "Remit's home"),
        ({"read": ["report-*"]}, "matches nothing"),
        ({"read": ["missing.txt"]}, "does not exist"),
    ],
)
def test_what_cannot_be_granted_is_refused(world, permissions, words):
    with pytest.raises(BadInput, match=words) as caught:
        requested(world, **permissions)
    assert f"permissions.{next(iter(permissions))}" in caught.value.message


def test_with_a_repository_a_socket_has_its_full_path(world):
    keys = {"shell": "true", "repository": "https://git.example/shop.git"}
    with pytest.raises(BadInput, match="full path"):
        world.apply(job=keys | {"permissions": {"sockets": ["db.sock"]}})
    assert world.apply(job=keys | {"permissions": {"sockets": ["~/db.sock", "@db"]}})


def test_a_write_path_may_be_a_file_to_come_or_a_pattern(world):
    (world.work / "link").symlink_to(world.root / "user")
    found = requested(world, write=["report.txt", "link/backup-*", "~/*.log"])
    assert found["write"] == [f"{world.root}/user/*.log", f"{world.root}/user/backup-*", f"{world.work}/report.txt"]
    assert list((world.root / "user").iterdir()) == []


@pytest.mark.parametrize(
    ("granted", "path", "is_covered"),
    [
        ("/a/b", "/a/b/c", True),
        ("/a/b", "/a/bc", False),
        ("/", "/a", True),
        ("/a/r-*.csv", "/a/r-1.csv", True),
        ("/a/r-*", "/a/r-1/deep/file", True),
        ("/a/*rc", "/a/.bashrc", False),
        ("/a/.*rc", "/a/.bashrc", True),
        ("/h*", "/home/me", True),
        ("/a/r-*.csv", "/a/r-1/2.csv", False),
        ("/a/r-*", "/a", False),
        ("/a/r-*", "/ab/r-1", False),
        ("/a/[r]?-*", "/a/rx-1", False),
        ("/a/[r]?-*", "/a/[r]?-1", True),
    ],
)
def test_only_a_star_in_the_last_name_is_special(granted, path, is_covered):
    assert covers_path(granted, path) is is_covered
