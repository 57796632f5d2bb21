import json

import pytest

from tests.importers.conftest import SAMPLES
from tests.support.in_process import commands
from tests.support.terminal import at_terminal


@pytest.fixture
def cli(world, monkeypatch, capsys):
    monkeypatch.setattr("remit.cli.commands.importing.open_session", lambda: world.session)
    return commands(capsys)


def test_print_from_standard_input(remit):
    text = (SAMPLES / "crontab").read_text(encoding="utf-8")
    printed = remit("import", "crontab", "-", "--print", stdin=None, input=text)
    assert printed.stdout.startswith("tasks:\n  health-")
    for words in ("line 4: nothing is sent", "@reboot", "not set: PGPASSWORD", "crontab -e"):
        assert words in printed.stderr
    assert not (remit.home / "secrets.key").exists()
    assert "k9Xv2mQp7Lr4" not in printed.stdout + printed.stderr


def test_as_json(world, cli, monkeypatch):
    monkeypatch.chdir(SAMPLES)
    report = cli("import Crontab crontab --yes --json")
    assert ([job["change"] for job in report["jobs"]], report["secrets"]) == (["created"] * 5, ["PGPASSWORD"])
    assert "k9Xv2mQp7Lr4" not in json.dumps(report)
    assert b"k9Xv2mQp7Lr4" not in b"".join(each.read_bytes() for each in world.home.root.glob("remit.db*"))


def test_at_a_terminal(remit):
    (remit.work / "jobs").write_text("".join(f"@daily job {number}\n" for number in range(200)) + "oops\n")
    status, shown = at_terminal(remit, "import", "crontab", "jobs")
    assert status == 0
    for words in ("200/200", "unconfined, no time limit", "line 201", "200 created, 1 left out", "still holds"):
        assert words in shown


def test_it_fails_if_nothing_came_over(world, cli):
    (file := world.work / "jobs").write_text("@daily root job")
    assert "--system" in cli(f"import crontab {file}", expect=2)
