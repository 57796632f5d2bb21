import os
import plistlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

from remit.home import Home, account_name
from remit.model.errors import BadInput, Forbidden, Refused
from remit.model.worker import Role
from remit.operations.service import install as service
from remit.operations.service import systemd
from remit.operations.service.launchd import Launchd
from remit.operations.service.log_rotation import LOG_BYTES, rotate_log
from remit.operations.service.restart import restart
from tests.support.programs import need_program
from tests.support.served import member

AWKWARD = ["plain", "a b %h %% $HOME ${X} ; é--", "a \"b\" 'c' \\n %h $HOME [*] ="]


@pytest.fixture
def unit(world, system):
    return world.root / "user/.config/systemd/user/remit.service"


@pytest.fixture
def mac(world, system, monkeypatch):
    monkeypatch.setattr(service, "choose_manager", Launchd)
    return world.root / "user/Library/LaunchAgents/remit.plist"


def refusal(action, *arguments):
    with pytest.raises(Refused) as caught:
        action(*arguments)
    return caught.value


@pytest.mark.parametrize("name", AWKWARD)
def test_systemd_reads_the_unit_as_it_was_meant(world, system, monkeypatch, name):
    (folder := world.root / name).mkdir()
    (python := folder / "python").write_text('#!/bin/sh\nprintf "%s\\n" "$0" "$@"')
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    (path := world.root / "remit.service").write_text(service.plan_file(Home(folder), None)[1])
    # Nothing is started, and no manager is asked.
    verify = [need_program("systemd-analyze"), "--user", "verify", "--man=no", "--generators=no", path]
    variables = {"HOME": str(world.root / "user"), "XDG_RUNTIME_DIR": str(world.work), "LANG": "C.UTF-8"}
    done = subprocess.run(verify, env=variables, capture_output=True, text=True)
    assert done.returncode == 0
    assert "remit.service" not in done.stdout + done.stderr

    dump = subprocess.run(verify, env=variables | {"SYSTEMD_LOG_LEVEL": "debug"}, capture_output=True, text=True).stdout
    for line in (
        f"Environment: REMIT_HOME={folder}",
        "KillMode: mixed",
        "TimeoutStopSec: 35min",
        "Restart: on-failure",
    ):
        assert f"{line}\n" in dump
    command = re.search(r"Command Line: (.*)", dump)[1]  # quoted for a shell
    printed = subprocess.run(["/bin/sh", "-c", command], capture_output=True, text=True).stdout
    assert printed.splitlines() == [str(python), "-P", "-m", "remit", "serve", "--no-link"]


def test_a_services_life(world, system, unit, monkeypatch):
    assert not service.get_status(world.home).installed
    standing = service.install(world.session)
    assert (standing.running, standing.file) == (True, str(unit))
    assert standing.warnings == ["It is not serving yet. To see why: journalctl --user -u remit.service"]
    started = ["systemctl --user daemon-reload", "systemctl --user enable remit.service"]
    lingering = f"loginctl enable-linger {account_name()}"
    assert system.changes() == [*started, "systemctl --user start remit.service", lingering]

    with world.loop(Role.SERVE):
        assert service.install(world.session).warnings == []
        assert system.changes() == [*started, "systemctl --user start remit.service"]
        monkeypatch.setenv("TZ", "Asia/Tokyo")
        service.install(world.session)
        assert system.changes() == [*started, "systemctl --user restart remit.service"]

    assert service.uninstall(world.home) == unit
    assert system.changes()[:2] == ["systemctl --user disable --now remit.service", "systemctl --user daemon-reload"]
    assert list(unit.parent.iterdir()) == []
    assert service.uninstall(world.home) is None


def test_no_key_or_password_goes_into_the_file(world, system, unit, monkeypatch):
    monkeypatch.setenv("PATH", f".:{os.environ['PATH']}")
    for name in ("ANTHROPIC_API_KEY", "REMIT_TOKEN", "https_proxy", "OPENAI_BASE_URL"):
        monkeypatch.setenv(name, "http://me:hunter2@127.0.0.1:1")
    assert "does not get OPENAI_BASE_URL, https_proxy" in service.install(world.session).warnings[1]
    assert "hunter2" not in unit.read_text()
    assert f'"PATH={system.folder}:' in unit.read_text()


def test_lingering_that_cannot_be_had_is_told_of(world, system):
    service.install(world.session, linger=False)
    assert "enable-linger" not in str(system.changes())
    system.set("refused", "enable-linger")
    assert service.install(world.session).warnings[-1].endswith(f"sudo loginctl enable-linger {account_name()}")


@pytest.mark.parametrize(
    ("place", "fix"), [("container", "remit tick"), ("wsl", "/etc/wsl.conf"), ("su", "XDG_RUNTIME_DIR")]
)
def test_with_no_manager_nothing_is_written(world, system, unit, monkeypatch, place, fix):
    system.set("refused", "systemctl")
    monkeypatch.setattr(systemd, "_BOOTED", world.work if place == "su" else world.work / "absent")
    monkeypatch.setenv("WSL_DISTRO_NAME", "Debian" if place == "wsl" else "")
    assert fix in refusal(service.install, world.session).message
    monkeypatch.setenv("PATH", str(world.work))
    assert "it is not installed" in refusal(service.install, world.session).message
    assert not unit.parent.exists()


def test_a_second_home_needs_a_name(world, system, unit):
    unit.parent.mkdir(parents=True)
    unit.write_text(theirs := service.plan_file(Home(world.root / "first home"), None)[1])
    assert f"another home, {world.root}/first home." in refusal(service.install, world.session).message
    assert service.uninstall(world.home) is None
    named = service.install(world.session, " Work ").file
    assert named.endswith("/remit-work.service")
    assert service.install(world.session).file == named
    assert refusal(service.install, world.session, "other").code == "service-exists"
    assert service.uninstall(world.home) == Path(named)
    assert unit.read_text() == theirs


@pytest.mark.parametrize("kind", ["written", "edited", "appended", "masked", "elsewhere"])
def test_a_file_that_remit_did_not_write_is_left(world, system, unit, kind):
    ours = service.plan_file(world.home, None)[1]
    unit.parent.mkdir(parents=True)
    texts = {"edited": ours.replace("on-failure", "always"), "appended": f"{ours}Also=x.service\n"}
    path, text = world.work / unit.name if kind in ("masked", "elsewhere") else unit, texts.get(kind, "[Service]\n")
    path.write_text(text)
    if kind == "masked":
        unit.symlink_to(path)
    system.set("fragment", str(path))
    assert refusal(service.install, world.session).code == "not-ours"
    if kind in texts:
        assert refusal(service.uninstall, world.home).code == "not-ours"
    else:
        assert service.uninstall(world.home) is None
    assert (path.read_text(), system.changes()) == (text, [])


def test_what_stands_in_the_way(world, system, unit):
    with world.loop(Role.SERVE):
        assert refusal(service.install, world.session).code == "already-serving"
    assert isinstance(refusal(service.install, member(world)), Forbidden)
    for home, name in ((world.home, "../x"), (world.home, ""), (Home(world.root / "two\nlines"), None)):
        with pytest.raises(BadInput):
            service.plan_file(home, name)
    assert not unit.exists()


def test_a_service_that_will_not_stop_keeps_its_file(world, system, unit):
    service.install(world.session)
    system.set("refused", "disable")
    assert "It would not." in refusal(service.uninstall, world.home).message
    assert unit.exists()


@pytest.mark.parametrize("name", AWKWARD)
def test_the_agent_is_a_property_list(world, mac, name):
    agent = plistlib.loads(service.plan_file(Home(world.root / f"<&>{name}"), None)[1].encode())
    assert agent["EnvironmentVariables"]["REMIT_HOME"] == f"{world.root}/<&>{name}"
    assert agent["ProgramArguments"] == [sys.executable, "-P", "-m", "remit", "serve", "--no-link"]
    assert (agent["KeepAlive"], agent["ExitTimeOut"]) == ({"SuccessfulExit": False}, 60)


def test_an_agents_life(world, system, mac, monkeypatch):
    domain = f"gui/{os.getuid()}"
    loaded = [f"launchctl enable {domain}/remit", f"launchctl bootstrap {domain} {mac}"]
    assert service.install(world.session).running
    assert system.changes() == loaded
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    service.install(world.session)
    # launchd would kill the runs in hand a minute after a bootout, so the server is first given its own time to end.
    stopped = [f"launchctl kill SIGTERM {domain}/remit", f"launchctl bootout {domain}/remit"]
    assert system.changes() == [*stopped, *loaded]
    assert service.uninstall(world.home) == mac
    assert (system.changes(), mac.exists()) == (stopped, False)


def test_restart_has_the_manager_start_a_service_that_cannot_hand_over(world, system, unit):
    assert refusal(restart, world.home).code == "not-serving"
    service.install(world.session)
    system.changes()
    assert restart(world.home).handed_over == 0
    assert system.changes()[-1] == "systemctl --user restart remit.service"


def test_the_log_is_rotated_under_those_that_append_to_it(world):
    with world.home.service_log.open("ab", buffering=0) as file:
        for generation in b"abcde":
            file.write(bytes([generation]))
            file.truncate(LOG_BYTES + 1)
            rotate_log(world.home)
        file.write(b"now")
        rotate_log(world.home)
    logs = sorted(world.home.root.glob("service.log*"))
    assert [each.read_bytes()[:3].rstrip(b"\0") for each in logs] == [b"now", b"e", b"d", b"c"]


def test_a_relative_path_to_certificates_means_the_same_to_the_service(world, system, monkeypatch):
    monkeypatch.chdir(world.work)
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    assert f'"SSL_CERT_FILE={world.work}/ca.pem"' in service.plan_file(world.home, None)[1]


def test_the_commands_reach_a_service_whose_store_is_damaged(remit, stand_ins):
    remit.env["PATH"] = stand_ins.before(remit.env["PATH"])
    text = remit("service", "install", "--print").stdout
    assert not remit.home.exists()
    (unit := remit.user_home / ".config/systemd/user/remit.service").parent.mkdir(parents=True)
    unit.write_text(text)
    remit.configure("")
    (remit.home / "remit.db").write_text("damaged")
    assert "installed, and not running" in remit("service", "status").stdout
    assert remit.json("service", "uninstall", "--yes") == {"removed": str(unit)}
