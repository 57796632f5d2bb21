import json

from tests.importers.conftest import SAMPLES
from tests.support.terminal import at_terminal


def test_print_from_standard_input_then_import(remit):
    text = (SAMPLES / "crontab").read_text(encoding="utf-8")
    printed = remit("import", "crontab", "-", "--print", stdin=None, input=text)
    assert printed.stdout.startswith("tasks:\n  health-")
    for words in ("line 4: nothing is sent", "@reboot", "not set: PGPASSWORD", "crontab -e"):
        assert words in printed.stderr
    assert not (remit.home / "secrets.key").exists()
    report = remit.json("import", "Crontab", SAMPLES / "crontab", "--yes")
    assert ([job["change"] for job in report["jobs"]], report["secrets"]) == (["created"] * 5, ["PGPASSWORD"])
    assert "k9Xv2mQp7Lr4" not in printed.stdout + printed.stderr + json.dumps(report)
    assert b"k9Xv2mQp7Lr4" not in b"".join(each.read_bytes() for each in remit.home.glob("remit.db*"))


def test_at_a_terminal(remit):
    (remit.work / "jobs").write_text("".join(f"@daily job {number}\n" for number in range(200)) + "oops\n")
    status, shown = at_terminal(remit, "import", "crontab", "jobs")
    assert status == 0
    for words in ("200/200", "unconfined, no time limit", "line 201", "200 created, 1 left out", "still holds"):
        assert words in shown


def test_it_fails_if_nothing_came_over(remit):
    assert "--system" in remit("import", "crontab", "-", stdin=None, input="@daily root job", expect=2).stdout
