"""Replacing Remit's files under a live server."""

import re
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

import remit as package
from remit import worker_wakeup
from remit.home import Home
from remit.model.outcome import Outcome, Reason
from remit.runner.__main__ import _explain_error_by_upgrade
from remit.runner.code_version import version_on_disk
from remit.runner.preloading import LATE_MODULES
from remit.scheduler import runners
from remit.store.schema import VERSION
from tests.support.cli import wait_for
from tests.support.model_server import ModelServer, call, finish
from tests.support.serving import UNCONFINED, BusyServer

pytestmark = pytest.mark.sqlite

MIGRATION = f"""
from alembic import op

revision, down_revision = "9000", "{VERSION}"


def upgrade():
    op.execute("ALTER TABLE attempts RENAME COLUMN pool TO pool_name")
    op.execute("ALTER TABLE attempts RENAME COLUMN pool_name TO pool")
"""


def install_copy(folder):
    shutil.copytree(Path(package.__file__).parent, folder / "remit")
    return {"PYTHONPATH": str(folder)}


def upgrade(folder):
    """To a release with a new store format, whose runners cannot read an older server's jobs."""
    for name, old, new in (
        ("store/schema.py", f'VERSION = "{VERSION}"', 'VERSION = "9000"'),
        ("runner/job.py", "    not_before: float = 0.0\n", "    not_before: float\n    added: int\n"),
        ("scheduler/execute.py", "self._not_before))", "self._not_before, 1))"),
    ):
        text = (path := folder / "remit" / name).read_text()
        assert old in text
        path.write_text(text.replace(old, new))
    (folder / "remit/store/migrations/versions/9000_later.py").write_text(MIGRATION)


def store_format(remit):
    with closing(sqlite3.connect(remit.home / "remit.db")) as store:
        return store.execute("SELECT version_num FROM alembic_version").fetchone()[0]


def test_a_server_hands_over_to_a_newer_remit_and_its_runs_go_on(remit):
    remit.env |= install_copy(site := remit.root / "site")
    replies = call("ask", question="First?"), call("ask", question="Second?"), finish("success", "Done.")
    with ModelServer(*replies) as model:
        remit.env |= {"ANTHROPIC_BASE_URL": model.url("anthropic"), "ANTHROPIC_API_KEY": "a-dummy-key"}
        agent = {"prompt": "Ask.", "model": "anthropic:any", "permissions": {"tools": ["ask"]}}
        busy = BusyServer(remit, agent=agent, endless={"shell": "sleep 600"} | UNCONFINED)
        asking = remit.wait_for_run("agent", "waiting")["id"]

        remit.configure("[typo")
        upgrade(site)
        assert len(remit.json("list")) == 4 and store_format(remit) == "9000"
        assert busy.goes_on_beating() and busy.health() == (200, "ok")
        remit("cancel", remit.json("runs", "endless")[0]["id"])
        remit("answer", asking, "one")
        wait_for(lambda: "Second?" in remit("inbox").stdout)
        remit("answer", asking, "two")
        busy.finish_long_run()
        assert busy.stop() == 0

    assert ["one" in model.requests[1].results[-1], "two" in model.requests[2].results[-1]] == [True, True]
    ended = [(run["task"], run["reason"] or run["status"]) for run in remit.json("runs", "--limit", 1000)]
    # No server has the store while its format changes. If that spans two slots, one receipt says what was missed.
    assert ended.count(missed := ("beat", "scheduler-down")) <= 1
    assert set(ended) - {("beat", "queued"), ("beat", "retrying"), missed} == {
        *((name, "succeeded") for name in ("agent", "long", "beat")),
        ("endless", "requested"),
    }


def test_no_command_upgrades_a_store_that_an_older_remit_is_using(remit):
    newer = install_copy(site := remit.root / "site")
    upgrade(site)
    remit.approved(shell="touch begun; until [ -e finish ]; do sleep 0.1; done", **UNCONFINED)
    by_hand = remit.start("run", "job")
    wait_for((remit.work / "begun").exists)
    assert remit.json("list", env=newer, expect=3)["error"]["code"] == "older-server"
    assert store_format(remit) == VERSION
    (remit.work / "finish").touch()
    assert by_hand.wait(60) == 0
    assert remit.json("list", env=newer)[0]["last_run"]["status"] == "succeeded"


def test_a_tick_that_is_upgraded_under_has_its_run_stored(remit):
    remit.env |= install_copy(site := remit.root / "site")
    shell = "touch begun; until [ -e finish ]; do sleep 0.1; done"
    remit.approved(shell=shell, schedule="every 1s", enable=True, **UNCONFINED)
    time.sleep(1)
    tick = remit.start("tick", "--json")
    wait_for((remit.work / "begun").exists)
    upgrade(site)
    wait_for(lambda: worker_wakeup.wake_workers(Home(remit.home)) or any((remit.home / "handover").glob("*")))
    remit("pause", "job")
    (remit.work / "finish").touch()
    assert tick.wait(60) == 0 and '"succeeded": 1' in tick.log.read_text()


def test_an_engine_that_is_replaced_as_it_is_imported_is_no_error_of_the_runs():
    failed = Outcome(Reason.INTERNAL_ERROR, "ModuleNotFoundError")
    assert _explain_error_by_upgrade(failed, version_on_disk()) is failed
    assert _explain_error_by_upgrade(failed, "another").reason is Reason.UNAVAILABLE


def test_a_runner_of_another_version_starts_nothing_and_the_run_is_tried_again(world, monkeypatch):
    world.enabled(shell="echo ran >> log")
    with monkeypatch.context() as upgraded:
        upgraded.setattr(runners, "loaded_version", lambda: "another")
        world.minute()
    assert world.outcomes() == ["retrying"] and not (world.work / "log").exists()
    world.advance(seconds=10)
    world.tick()
    assert world.outcomes() == ["succeeded"] and (world.work / "log").read_text() == "ran\n"


def test_what_the_sandbox_imports_in_the_middle_of_a_run_is_loaded_early():
    source = Path(package.__file__).parent / "sandbox"
    texts = (each.read_text() for folder in ("egress", "linux/supervisor") for each in (source / folder).glob("*.py"))
    late = {name for text in texts for name in re.findall(r"^ {8,}from (remit\S+) import", text, re.MULTILINE)}
    assert late and late <= set(LATE_MODULES)
