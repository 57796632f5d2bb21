import os
import subprocess
import sys

import pytest

from remit.model.errors import BadInput
from remit.model.outcome import Reason
from remit.sandbox.choose import SandboxUnavailable, choose_sandbox
from remit.sandbox.policy.path_rules import PathRules

choose_afresh = choose_sandbox.__wrapped__
SUPERVISED = "import remit.sandbox.linux.supervised as s; s"


def test_bubblewrap_is_preferred_and_remembered(bubblewrap):
    assert choose_sandbox("auto").name == "bubblewrap"
    assert choose_sandbox("auto") is choose_sandbox("auto")


@pytest.mark.parametrize(
    ("program", "fix"),
    [(None, "install the bubblewrap package"), ("echo 'bwrap: no namespaces' >&2; exit 1", "no namespaces.*allowed")],
)
def test_landlock_stands_in_for_bubblewrap_only_on_auto(world, landlock, monkeypatch, program, fix):
    if program:
        world.write("bin/bwrap", f"#!/bin/sh\n{program}", 0o755)
    monkeypatch.setenv("PATH", str(world / "bin"))
    assert choose_afresh("auto").name == "landlock"
    with pytest.raises(SandboxUnavailable, match=fix) as refusal:
        choose_afresh("bubblewrap")
    assert refusal.value.code == "sandbox-unavailable"


def test_probing_leaves_other_children_alone(sandbox):
    with subprocess.Popen(["sh", "-c", "exit 7"]) as ended, subprocess.Popen(["cat"], stdin=subprocess.PIPE) as running:
        os.waitid(os.P_PID, ended.pid, os.WEXITED | os.WNOWAIT)
        assert choose_afresh(sandbox).name == sandbox
    assert (ended.returncode, running.returncode) == (7, 0)


def test_an_old_kernel_is_refused(landlock):
    from remit.sandbox.linux.landlock import load_landlock

    with pytest.raises(SandboxUnavailable, match=r"Linux 5\.19"):
        load_landlock(abi=1)


def test_another_system_is_refused(monkeypatch):
    monkeypatch.setattr(sys, "platform", "freebsd14")
    with pytest.raises(SandboxUnavailable, match="unconfined: true"):
        choose_afresh("auto")


def test_missing_libseccomp_names_the_package():
    source = (
        "import ctypes.util; ctypes.util.find_library = lambda name: None\n"
        "from remit.sandbox.choose import choose_sandbox; choose_sandbox('auto')"
    )
    complaint = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True).stderr
    assert "SandboxUnavailable: libseccomp is missing: install" in complaint


def test_an_unknown_name_is_bad_input():
    with pytest.raises(BadInput):
        choose_sandbox("docker")


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("bubblewrap", "sandbox._launcher.stop(); sandbox._launcher.bwrap = '/no/such/bwrap'"),
        ("bubblewrap", f"{SUPERVISED}.prepare_mounts = lambda *_: [(b'/dev/null/a', None, False)]"),
        ("bubblewrap", f"{SUPERVISED}.choose_namespaces = lambda _: 1 << 16"),
        ("srt", "sandbox._backend._bwrap = '/bin/false'"),
        ("srt", "object.__setattr__(sandbox._runtime, 'node', '/bin/false')"),
        ("landlock", f"{SUPERVISED}.LandlockRuleset.create = lambda _: os.dup(0)"),
        ("landlock", f"{SUPERVISED}.compile_deny_filter = lambda **_: b'nonsense'"),
    ],
)
def test_a_failed_set_up_is_never_the_commands_exit(world, request, name, fault):
    result = world.run(request.getfixturevalue(name), "echo ran", prelude=fault)
    assert (result.reason, result.output) == (Reason.SANDBOX_UNAVAILABLE, "")
    assert result.detail


def test_a_plain_grant_has_no_caveats(world, supervised):
    assert choose_sandbox(supervised).caveats(PathRules(world.confinement(write=["out"], read=["home"]))) == []


def test_review_admits_that_new_programs_in_a_home_must_wait(world, supervised):
    (caveat,) = choose_sandbox(supervised).caveats(PathRules(world.confinement(write=["home"])))
    assert f"created in {world / 'home'}" in caveat
    assert world.run(supervised, "cp /bin/true ../home/new; ../home/new", write=["home"]).code == 126
    assert world.run(supervised, "../home/new", write=["home"]).code == 0


def test_landlock_admits_that_new_programs_beside_a_carve_out_must_wait(world, landlock):
    world.put_remit_home("out/remit")
    (caveat,) = choose_sandbox(landlock).caveats(PathRules(world.confinement(write=["out"])))
    assert f"created in {world / 'out'}" in caveat
    assert world.run(landlock, "cp /bin/true new; ./new", workspace="out", write=["out"]).code == 126
    assert world.run(landlock, "./new", workspace="out", write=["out"]).code == 0
