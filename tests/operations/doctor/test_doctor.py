import re
import sqlite3
import threading
from contextlib import closing

import pytest

from remit import vault
from remit.control import channels, halt, secrets
from remit.home import Home
from remit.model.errors import Forbidden
from remit.model.limits import MIB
from remit.model.worker import Role
from remit.operations.doctor import examine, machine, models
from remit.operations.service import install as service
from remit.runfiles.disk_space import DiskSpace
from tests.support.receivers import Hook
from tests.support.served import member

CHECKS = ["store", "config", "sandbox", "scheduler", "clock", "models", "agents", "channels", "disk"]


@pytest.fixture
def ask(world, system, monkeypatch):
    """Each finding of one check, or of all, as a line."""
    monkeypatch.setattr(machine, "measure_disk", lambda folder: DiskSpace(folder, 9999 * MIB, 99999 * MIB, 256 * MIB))

    def ask(check, home=None):
        found = list(examine.run_checks(home or world.home, lambda: world.session))
        assert list(dict(found)) == CHECKS
        assert all(bool(each.fix) == (each.status != "ok") and "broke off" not in each.message for _, each in found)
        return "\n".join(
            f"{each.status}: {each.message} -> {each.fix}" for name, each in found if check in (name, None)
        )

    return ask


def stored(world):
    with closing(sqlite3.connect(world.home.database)) as store:
        return list(store.iterdump())


def alter(world, statement):
    with closing(sqlite3.connect(world.home.database)) as store, store:
        store.execute(statement)


def test_a_sound_installation_passes_and_is_left_as_it_was(world, system, ask):
    world.enabled(notify={"when": "never"})
    with world.loop(Role.SERVE):
        before = stored(world), sorted(world.home.root.rglob("*"))
        assert [line[:3] for line in ask(None).splitlines()] == ["ok:"] * len(CHECKS)
        assert (stored(world), sorted(world.home.root.rglob("*"))) == before
    assert ask("store", Home(world.root / "unmade")).startswith("ok: There is no store")
    assert not (world.root / "unmade").exists()
    assert ask("store", Home(world.home.database)).startswith("failure")


def test_the_command_works_when_the_store_and_the_config_do_not(remit, stand_ins):
    remit.env["PATH"] = stand_ins.before(remit.env["PATH"])
    remit.configure("[scheduler]\nworkrs = 1")
    (remit.home / "remit.db").write_text("damaged" * 100)
    report = remit.json("doctor", expect=1)
    found = {each["name"]: each for each in report["checks"]}
    assert not report["ok"]
    assert [found[name]["status"] for name in CHECKS[:4]] == ["failure", "failure", "ok", "warning"]
    assert "remit restore" in found["store"]["fix"]
    assert "Did you mean" in found["config"]["message"]
    assert (remit.home / "remit.db").read_text() == "damaged" * 100


@pytest.mark.parametrize(("version", "found"), [("0001", "warning: .*older format"), ("9999", "failure: .*Upgrade")])
def test_a_store_of_another_format_is_not_touched(world, ask, version, found):
    alter(world, f"UPDATE alembic_version SET version_num = '{version}'")
    before = stored(world)
    assert re.match(found, ask("store"))
    assert stored(world) == before


def test_a_restore_that_was_cut_off_is_left_for_another_command(world, ask):
    (world.home.root / "restoring.json").touch()
    assert ask("store").startswith("warning: A restore")


def test_a_lost_key_and_an_open_home(world, ask):
    secrets.put(world.session, "TOKEN", "a-long-dummy-value")
    vault.key_file(world.home).unlink()
    world.home.root.chmod(0o755)
    assert re.search(r"warning: .* -> chmod 700 .*\nfailure: .*is missing. -> Restore it", ask("store"))


def test_only_an_admin_may_ask(world, system):
    second = member(world)
    with pytest.raises(Forbidden):
        list(examine.run_checks(world.home, lambda: second))


def test_the_scheduler(world, system, ask, monkeypatch):
    world.enabled()
    assert ask("scheduler").startswith("warning: No scheduler")
    world.advance(minutes=10)
    assert re.match("failure: No scheduler is running, and a slot fell due .*service install", ask("scheduler"))
    service.install(world.session, linger=False)
    assert re.match("failure: The service is installed.*journalctl.*\nwarning: .*enable-linger", ask("scheduler"))
    halt.halt(world.session, "moving house")
    assert "(moving house), so nothing runs. -> remit halt --lift" in ask("scheduler")
    monkeypatch.setattr("remit.model.worker.Worker.is_frozen", True)
    with world.loop(Role.SERVE):
        assert ask("scheduler").startswith("failure: The scheduler is frozen")


def test_runs_that_are_late(world, ask):
    world.approved()
    world.fire()
    world.advance(minutes=2)
    with world.loop(Role.SERVE):
        assert ask("scheduler").startswith("warning: Runs are late: job has waited 2m")


def test_the_clock(world, system, ask, monkeypatch):
    world.approved()
    assert ask("clock").startswith("ok: The time zone is UTC, and the clock is synchronised.")
    world.advance(hours=-2)
    system.set("ntp", "no")
    monkeypatch.setenv("TZ", "XYZ+3")
    assert re.match("warning: .*Set TZ.*\nwarning: .*set-ntp true\nwarning: .*set back.* 2h from now", ask("clock"))


@pytest.mark.parametrize(
    ("api", "path", "header", "status", "found"),
    [
        ("anthropic", "/v1/models", "x-api-key", 200, "ok: .*takes the key"),
        ("google", "/v1beta/models", "x-goog-api-key", 400, "failure: .*refuses the key.*secret set KEY"),
        ("openai-chat", "/models", "authorization", 401, "failure: .*refuses the key.*secret set KEY"),
        ("openai-responses", "/models", "authorization", 404, "warning: .*does not list"),
        ("openai-chat", "/models", "authorization", 503, "warning: .*overloaded"),
    ],
)
def test_a_model_is_asked_only_for_its_list(world, ask, api, path, header, status, found):
    with Hook(status=status) as server:
        world.configure(f'[providers.p]\napi = "{api}"\nurl = "{server.url}"\nkey_variable = "KEY"')
        secrets.put(world.session, "KEY", "a-dummy-key")
        for name in "ab":
            world.approved(name, prompt="Look.", model=f"p:{name}")
        said = ask("models")
    [request] = server.requests
    assert (request.method, request.path, request.headers[header][-11:]) == ("GET", f"/hook{path}", "a-dummy-key")
    assert re.match(found, said)
    assert ("p (2 tasks)" in said, "a-dummy-key" in said) == (True, False)


def test_a_model_with_no_key_no_server_or_no_provider(world, ask, monkeypatch):
    with Hook(200, Hook.HANG) as server:
        world.configure(f'[providers.p]\nurl = "{server.url}"\nkey_variable = "KEY"')
        world.apply(job={"prompt": "Look.", "model": "p:m"})
        assert ask("models") == "warning: p (1 draft): it has no key. -> remit secret set KEY"
        world.approve()
        assert ask("models") == "failure: p (1 task): it has no key. -> remit secret set KEY"
        monkeypatch.setenv("KEY", "a-dummy-key")
        assert re.match(r"warning: .* -> printenv KEY \| remit secret set KEY", ask("models"))
        monkeypatch.setattr(models, "ANSWER_SECONDS", 0.1)
        assert re.match("failure: .*did not answer within", ask("models"))
    world.home.config.unlink()
    assert re.match(r"failure: p:m \(1 task\): unknown provider", ask("models"))


def test_a_coding_agent_is_looked_for_where_its_runs_will_look(world, ask, monkeypatch):
    with Hook() as server:
        world.configure(f'[providers.p]\nurl = "{server.url}"')
        world.configure('[agents.own]\ncommand = ["own-agent"]\napis = ["openai-chat"]\ninstall = "npm i -g own"')
        world.apply(job={"prompt": "Look.", "model": "p:m", "agent": "own"})
        assert ask("agents") == "warning: own (1 draft): there is no program own-agent. -> npm i -g own"
        world.approve()
        assert ask("agents") == "failure: own (1 task): there is no program own-agent. -> npm i -g own"
        (world.work / "own-agent").touch(0o755)
        monkeypatch.setenv("PATH", str(world.work), prepend=":")
        assert re.match("failure: .*not on the PATH of its grant.*remit approve", ask("agents"))
        world.approve()
        assert ask("agents").startswith("ok: own (1 task): it is installed")


def test_channels_are_judged_without_a_message(world, ask):
    with Hook(status=400) as hook:
        world.configure(f'[channels.ops]\nwebhook = "{hook.url}"')
        world.enabled(shell="false", notify={"to": ["ops"]})
        world.enabled("quiet")
        assert ask("channels").startswith("warning: Alerts from quiet would reach nobody")
        channels.set_default(world.session, "ops")
        assert (ask("channels")[:8], hook.requests) == ("ok: ops:", [])
        world.minute()
        assert re.match("warning: ops: 1 dead letter.*remit resend", ask("channels"))
    world.home.config.write_text('[channels.a]\nurl = "ntfy://127.0.0.1/${TOPIC}"\n[channels.b]\nurl = "nosuch://x"')
    assert re.match(r"failure: ops: .*\nfailure: a: .*secret set TOPIC\nfailure: b: .*\[channels.b\]", ask("channels"))


@pytest.mark.parametrize(("free", "found"), [(600, "warning: .*Below 256.0 MiB"), (10, "failure: .*is full")])
def test_the_disk(ask, monkeypatch, free, found):
    monkeypatch.setattr(machine, "measure_disk", lambda folder: DiskSpace(folder, free * MIB, 99999 * MIB, 256 * MIB))
    assert re.match(found, ask("disk"))


def test_a_check_that_hangs_or_breaks_spoils_no_other(world, system, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(examine, "CHECK_SECONDS", 0.3)
    monkeypatch.setattr(machine, "choose_sandbox", lambda _: released.wait(60))
    monkeypatch.setattr(machine, "local_timezone", lambda: 1 / 0)
    found = dict(examine.run_checks(world.home, lambda: world.session))
    released.set()
    assert list(found) == CHECKS
    assert "did not finish" in found["sandbox"].message
    assert found["clock"].status != "ok"
