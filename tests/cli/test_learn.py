"""`remit learn`, as a person and a script use it."""

from tests.support.cli import wait_for
from tests.support.terminal import at_terminal

MANIFEST = """\
tasks:
  # Runs every night.
  job:
    schedule: daily at 2:00
    shell: date >> out/log
    permissions: {unconfined: true}  # for now
"""


def apply(remit, text=MANIFEST):
    (remit.work / "out").mkdir()
    (path := remit.work / "remit.yaml").write_text(text)
    remit("apply", path)
    return path


def test_four_yeses_confine_an_enabled_task(remit):
    path = apply(remit)
    remit("approve", "job", "--enable", "--yes")
    status, shown = at_terminal(remit, "learn", "job", typed="y\n" * 4)
    assert status == 0, shown
    assert shown.index("date >> out/log") < shown.index("all of your rights") < shown.index("Run job once")
    task = remit.json("show", "job")
    assert (task["state"], task["grant"]["permissions"]["unconfined"]) == ("enabled", False)
    assert "# Runs every night." in path.read_text() and "unconfined" not in path.read_text()
    assert "unchanged" in remit("apply", path).stdout


def test_without_a_yes_nothing_runs(remit):
    apply(remit)
    assert at_terminal(remit, "learn", "job", typed="n\n")[0] == 3
    assert "--yes" in remit("learn", "job", expect=3).stderr
    assert "--next" in remit("learn", "--all", "--yes", expect=2).stderr
    assert remit.runs() == []


def test_yes_saves_a_draft_and_approves_nothing(remit):
    path = apply(remit)
    learned = remit.json("learn", "job", "--yes")
    assert (learned["task_state"], learned["task_revision"], learned["manifest"]) == ("draft", 2, None)
    assert learned["permissions"]["write"] and path.read_text() == MANIFEST
    remit("learn", "job", "--manifest-only")
    assert "unchanged" in remit("apply", path).stdout


def test_a_failure_proposes_nothing(remit):
    apply(remit, MANIFEST.replace("date >> out/log", "exit 4"))
    assert "nothing is proposed" in remit("learn", "job", "--yes", expect=1).stdout
    assert remit.json("show", "job")["revision"] == 1 and remit.json("inbox") == []


def test_a_crash_leaves_the_task_as_it_was(remit):
    apply(remit, MANIFEST.replace("out/log", "out/log; sleep 100\n    retries: 1\n    idempotent: true"))
    before = remit.json("approve", "job", "--yes")
    learning = remit.start("learn", "job", "--yes")
    wait_for((remit.work / "out/log").exists)
    learning.kill()
    learning.wait()
    wait_for(lambda: remit("tick") and remit.runs(status="ambiguous"))
    assert remit.json("show", "job") | {"last_run": None} == before
    assert len(remit.runs()) == len((remit.work / "out/log").read_text().splitlines()) == 1
