import os
import pwd
import sys

import pytest

import remit
from remit.model.access.permissions import can_be_created
from remit.sandbox.policy.path_rules import PathRules, why_ungrantable
from remit.sandbox.policy.suggested_paths import suggest_read_path, suggest_write_path
from remit.sandbox.policy.system import SystemPaths
from tests.sandbox.world import World

CODE = os.path.realpath(remit.__file__)


@pytest.fixture
def world(tmp_path):
    world = World(tmp_path.resolve())
    world.put_remit_home("out/remit")
    (world / "out/exit").symlink_to("../outside")
    (world / "out/dangling").symlink_to("../outside/new")
    (world / "out/loop").symlink_to("loop")
    return world


@pytest.mark.parametrize(
    ("path", "allowed"),
    [
        ("workspace/file", "r"),
        ("workspace-2/file", ""),
        ("out/new/deep", "rw"),
        ("out/../outside/file", ""),
        ("out/exit/file", ""),
        ("out/dangling", ""),
        ("out/loop/../exit/file", ""),
        ("out/remit/remit.db", ""),
        ("out/remit/runs/2/tmp/file", ""),
        ("out/remit/runs/1/tmp/new", "rw"),
        ("home/file", "rw"),
        ("home/folder/.dot", "rw"),
        ("home/.profile", ""),
        ("home/.new", ""),
        ("home/.hidden/file", "r"),
        ("absent/file", "rw"),
        ("/usr/bin/env", "r"),
        ("/proc/self/environ", ""),
        ("/dev/null", "rw"),
        ("out/a\0b", ""),
    ],
)
def test_rules(world, path, allowed):
    path_rules = PathRules(world.confinement(read=["home/.hidden"], write=["out", "home", "absent"]))
    assert "r" * path_rules.may_read(str(world / path)) + "w" * path_rules.may_write(str(world / path)) == allowed


def test_even_the_root_folder_does_not_grant_everything(world):
    path_rules = PathRules(world.confinement(write=["/"]))
    assert path_rules.may_write(str(world / "outside/file"))
    assert not path_rules.may_read("/proc/self/environ")
    assert not path_rules.may_read(os.path.join(pwd.getpwuid(os.geteuid()).pw_dir, ".any-entry"))
    for code in (CODE, os.__file__, pytest.__file__, sys.executable):
        assert not path_rules.may_write(code)


def test_a_home_inside_a_system_folder_is_not_the_systems(world):
    path_rules = PathRules(world.confinement(), SystemPaths(folders=(str(world.root),)))
    assert path_rules.may_read(str(world / "outside/file"))
    assert not path_rules.may_read(str(world / "home/file"))


@pytest.mark.parametrize(
    ("path", "write", "needed"),
    [
        ("outside/file", True, "outside/file"),
        ("outside/folder/new/deep", True, "outside/folder/new"),
        ("outside/folder/new.txt", True, "outside/folder"),
        ("outside/misspelt", False, None),
        ("/no-such-file", True, None),
        ("out/exit/file", False, "outside/file"),
        ("home/.hidden/new", True, "home/.hidden"),
        ("home/.new", True, "home/.new"),
        ("home/db-2030-01-07.gz", True, "home/db-*.gz"),
        ("out/remit/remit.db", False, None),
        ("/proc/self/environ", False, None),
        (CODE, True, None),
        (CODE, False, CODE),
    ],
)
def test_allowance_names_a_grant_that_works(world, path, write, needed):
    path = str(world / path)
    allowance = suggest_write_path if write else suggest_read_path
    assert allowance(PathRules(world.confinement()), path) == (needed and str(world / needed))
    if needed:
        if not (world / needed).exists() and can_be_created(needed):
            (world / needed).mkdir()  # as the start of a run does
        repaired = PathRules(world.confinement(**{"write" if write else "read": [needed]}))
        assert repaired.may_write(path) if write else repaired.may_read(path)


@pytest.mark.parametrize(
    ("path", "write", "why"),
    [
        ("/data/remit/runs", False, "Remit's home"),
        ("/sys/kernel", True, "kernel"),
        ("/sys/kernel", False, None),
        ("/proc/1", False, "kernel"),
        ("/dev/shm/state", True, None),
        ("/dev", True, "kernel"),
        (CODE, True, "Remit's own code"),
        (CODE, False, None),
        ("/data", True, None),
        ("/data/remit-notes", True, None),
    ],
)
def test_ungrantable(path, write, why):
    sentence = why_ungrantable(path, "/data/remit", write=write)
    assert why in sentence if why else sentence is None
