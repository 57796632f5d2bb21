import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from remit.cli.command_table import COMMANDS


def test_a_task_from_add_to_delete_in_json(remit):
    options = ["--schedule", "weekdays at 9am", "--timezone", "europe/paris", "--env", "A=b=c", "--timeout", "1m"]
    task = remit.json("add", "job", "--shell", "echo $A | tee $REMIT_ARTIFACTS/a", *options)
    assert (task["state"], task["revision"], task["grant"], task["last_run"]) == ("draft", 1, None, None)
    assert (task["definition"]["timezone"], task["definition"]["workspace"]) == ("Europe/Paris", str(remit.work))
    assert len(remit.json("review", "job")["times"]) == 5
    assert remit.json("approve", "job", "--yes", "--revision", 1, "--expires", "90d")["grant"]["expires_at"].endswith(
        "Z"
    )
    assert remit.json("enable", "job")["next_run_at"][11:] in ("07:00:00Z", "08:00:00Z")

    run = remit.json("run", task["id"])
    assert (run["task"], run["trigger"], run["exit_code"], run["summary"]) == ("job", "manual", 0, "b=c")
    assert run["usage"] == {"input_tokens": 0, "output_tokens": 0, "cost": 0}
    assert [each["event"] for each in run["timeline"]] == ["fired", "started", "succeeded"]
    assert remit.json("receipt", run["id"][:5].upper()) == remit.json("list")[0]["last_run"] == run
    assert [(each["kind"], each["text"]) for each in remit.json("logs", run["id"])] == [("output", "b=c\n")]
    assert Path(remit.json("artifact", run["id"], "a")["path"]).read_text() == "b=c\n"

    states = [
        remit.json(command, "job", "--yes")["state"] for command in ("pause", "resume", "duplicate", "revoke", "delete")
    ]
    assert states == ["paused", "enabled", "draft", "draft", "deleted"]
    assert remit.json("runs") == [run]
    assert remit.json("audit", "job")[0]["action"] == "deleted"


@pytest.mark.parametrize(
    ("arguments", "status", "code"),
    [
        (["show", "jbo"], 2, "not-found"),
        (["receipt", "ffff"], 2, "not-found"),
        (["apply", "missing.yaml"], 2, "bad-input"),
        (["preview", "61 * * * *"], 2, "bad-input"),
        (["runs", "--limit", "many"], 2, "usage"),
        (["approve", "job", "--yes", "--allow-host", "https://shop.example"], 2, "bad-input"),
        (["add", "bad", "--shell", "echo \udcff"], 2, "bad-input"),
        (["add", "job", "--shell", "date"], 3, "name-taken"),
        (["run", "job"], 3, "not-approved"),
        (["approve", "job"], 3, "needs-yes"),
        (["delete", "job"], 3, "needs-yes"),
        (["approve", "job", "--yes", "--revision", "2"], 3, "stale-revision"),
    ],
)
def test_errors_have_a_status_and_a_code_and_change_nothing(remit, arguments, status, code):
    task = remit.json("add", "job", "--shell", "true")
    error = remit.json(*arguments, expect=status)["error"]
    assert (error["code"], bool(error["message"])) == (code, True)
    assert remit.json("list") == [task]


def test_an_error_for_people_is_one_line_on_standard_error(remit):
    (remit.work / "bad.yaml").write_text("tasks:\n  a:\n    shel: date\n")
    done = remit("apply", "bad.yaml", expect=2)
    assert (done.stdout, done.stderr) == ("", "Error: bad.yaml:3: a.shel: unknown key. Did you mean 'shell'?\n")


def test_run_keeps_the_commands_output_apart_from_its_own(remit):
    remit.approved(shell="printf 'one\\ntwo'; head -c 256 /dev/urandom > $REMIT_ARTIFACTS/raw; exit 4")
    done = remit("run", "job", expect=1)
    assert done.stdout == "one\ntwo"
    assert "job failed (exit-code)" in done.stderr
    run_id = remit.runs()[0]["id"]
    remit("artifact", run_id, "raw", "-o", "saved")
    assert remit("artifact", run_id, "raw", text=False).stdout == (remit.work / "saved").read_bytes()

    [notice] = remit.json("inbox")
    assert f"remit logs {run_id[:8]}" in remit("inbox").stdout
    remit("dismiss", notice["id"][:8])
    assert (remit.json("inbox"), len(remit.json("inbox", "--all"))) == ([], 1)


def test_reading_changes_nothing(remit):
    remit.approved(shell="false", schedule="every 1s", enable=True)
    run_id = remit.run()["id"]

    def everything():
        with closing(sqlite3.connect(remit.home / "remit.db")) as connection:
            return list(connection.iterdump())

    before = everything()
    for command in ("list", "show job", "review job", "runs", f"receipt {run_id}", "inbox", "audit", "export"):
        assert remit(*command.split()).stdout
    remit("check", remit.manifest(job={"shell": "date"}))
    assert everything() == before


def test_times_are_local_and_a_schedule_shows_its_zone(remit):
    arguments = ["preview", "daily at 2:30", "--timezone", "Europe/Paris", "--after", "2027-03-27T12:00Z", "--count", 2]
    assert remit.json(*arguments)["times"] == ["2027-03-28T01:00:00Z", "2027-03-29T00:30:00Z"]
    shown = remit(*arguments, env={"TZ": "Asia/Tokyo"}).stdout
    assert "(Europe/Paris)" in shown
    assert "Sun 2027-03-28 03:00 +02:00  (Sun 10:00 here)" in shown


def test_edit_makes_a_revision_and_keeps_text_that_it_cannot_apply(remit):
    remit("add", "job", "--shell", "echo old")
    scratch = {"TMPDIR": str(remit.root)}
    done = remit("edit", "job", env=scratch | {"EDITOR": "sed -i s/timeout/timeuot/"}, expect=2)
    assert "timeuot" in Path(done.stderr.split()[-1]).read_text()
    remit("edit", "job", env=scratch | {"EDITOR": "sed -i s/old/new/"})
    task = remit.json("show", "job")
    assert (task["revision"], task["definition"]["shell"]) == (2, "echo new")
    assert [
        each["change"]
        for each in json.loads(remit("apply", "/dev/stdin", "--json", stdin=None, input=remit("export").stdout).stdout)
    ] == ["unchanged"]


def test_the_shell_completes_commands_options_and_names(remit):
    remit("add", "nightly", "--shell", "true")

    def completions(line):
        env = {"_REMIT_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return remit(env=env).stdout.split()

    assert completions("remit app") == ["apply", "approve"]
    assert completions("remit approve --ena") == ["--enable"]
    assert completions("remit run ni") == ["nightly"]
    assert "complete " in remit(env={"_REMIT_COMPLETE": "source_bash"}).stdout


def test_help_loads_nothing_heavy(remit):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "remit"], env=remit.env, capture_output=True, text=True
    )
    assert all(f"\n  {name} " in done.stdout for name in COMMANDS)
    assert "typer" in done.stderr
    assert not any(name in done.stderr for name in ("sqlalchemy", "pydantic"))


def test_list_loads_only_what_it_shows(remit):
    remit("add", "job", "--shell", "true", "--schedule", "every 5m")
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); import remit.__main__"
    done = subprocess.run([sys.executable, "-c", code, "list"], env=remit.env, capture_output=True, text=True)
    loaded = set(done.stderr.split())
    assert "every 5m" in done.stdout and "sqlalchemy" in loaded
    assert not loaded & {"pydantic", "remit.config", "remit.manifest", "remit.schedule", "remit.scheduler"}


def test_a_verdict_has_a_line_of_its_own_where_both_streams_meet(remit):
    remit.approved(shell="printf ok")
    argv = [sys.executable, "-m", "remit", "run", "job"]
    done = subprocess.run(argv, env=remit.env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.stdout.startswith("ok\njob succeeded")


def test_a_misspelt_command_is_answered_in_whole_sentences(remit):
    assert remit("lisst", expect=2).stderr.endswith("Did you mean 'list'? See: remit --help\n")
