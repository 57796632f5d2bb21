"""Real servers, on the real clock, with real signals."""

import resource
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from tests.support.cli import processes_of, wait_for
from tests.support.model_server import ModelServer, call
from tests.support.programs import need_program
from tests.support.terminal import at_terminal

UNCONFINED = {"unconfined": True}
HOLD = "echo holding; while [ ! -e go ]; do sleep 0.05; done"


def runner_of(worker):
    [runner] = [each for each in psutil.Process(worker.pid).children() if "remit.runner" in each.cmdline()]
    return runner


def holding(remit):
    """The id of the running run, once its command is going."""
    run_id = remit.wait_for_run(status="running")["id"]
    wait_for(lambda: "holding" in remit("logs", run_id).stdout)
    return run_id


def test_a_server_takes_up_what_the_command_line_changes(remit):
    assert "No scheduler is running" in remit("list").stdout
    server = remit.serve()
    remit.approved(shell="echo tick", schedule="every 1s", enable=True)
    assert "No scheduler" not in remit("list").stdout
    run = remit.wait_for_run()
    assert (run["trigger"], run["origin"], run["summary"]) == ("schedule", "scheduler", "tick")
    server.kill()
    server.wait()
    assert "No scheduler is running" in remit("show", "job").stdout


@pytest.mark.stores
def test_several_schedulers_run_each_slot_once_and_none_early(remit):
    script = 'date +%s; echo "$REMIT_TASK $REMIT_DUE_AT" >> log'
    keys = {"shell": script, "schedule": "every 1s", "permissions": UNCONFINED}
    remit("apply", remit.manifest(**{f"task-{number}": keys for number in range(10)}))
    servers = [remit.serve() for _ in range(2)]
    remit("approve", "--all", "--yes", "--enable")
    log = remit.work / "log"
    wait_for(lambda: remit("tick") and log.exists() and len(log.read_text().splitlines()) >= 50)
    for server in servers:
        server.terminate()
    assert [server.wait() for server in servers] == [0, 0]
    runs = remit.json("runs", "--limit", 100_000)
    ran = [f"{run['task']} {run['due_at']}" for run in runs if run["status"] == "succeeded"]
    assert sorted(log.read_text().splitlines()) == sorted(set(ran))
    assert {run["status"] for run in runs} <= {"succeeded", "skipped", "missed", "queued"}
    for run in runs:
        assert not run["summary"] or int(run["summary"]) >= datetime.fromisoformat(run["due_at"]).timestamp()


@pytest.mark.parametrize("where", ["bubblewrap", "landlock", "unconfined"])
@pytest.mark.stores
def test_killing_the_server_ends_its_runs_and_leaves_them_ambiguous(remit, where):
    if where == "bubblewrap":
        need_program("bwrap")
    remit.env["REMIT_SANDBOX"] = where.replace("unconfined", "auto")
    permissions = UNCONFINED if where == "unconfined" else {"write": ["."]}
    script = f"echo ran >> log; setsid sleep 300 & {HOLD}"
    remit.approved(shell=script, schedule="every 1s", permissions=permissions, enable=True)
    server = remit.serve()
    run_id = holding(remit)
    remit("pause", "job")
    tree = psutil.Process(server.pid).children(recursive=True)
    assert len(tree) >= 3
    server.kill()
    wait_for(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in tree))
    assert "No worker" in remit("receipt", run_id).stderr

    assert remit.json("tick")["failed"] == 1
    run = remit.json("receipt", run_id)
    assert (run["status"], run["reason"], run["attempts"][0]["status"]) == ("ambiguous", "worker-lost", "ambiguous")
    assert (run["sandbox"], (remit.work / "log").read_text()) == (where.replace("unconfined", "none"), "ran\n")
    assert "failure" in [notice["kind"] for notice in remit.json("inbox")]
    assert list((remit.home / "scratch").iterdir()) == list((remit.home / "workers").iterdir()) == []


@pytest.mark.stores
def test_a_frozen_worker_loses_its_lease_and_cannot_settle(remit):
    with ModelServer(call("shell", command="touch holding; sleep 1")) as server:
        remit.configure(f'[scheduler]\nlease = "4s"\n{server.provider()}')
        remit.approved(prompt="Go on for ever.", model="scripted:any", permissions=UNCONFINED)
        freeze_and_thaw(remit)


def freeze_and_thaw(remit):
    # In our own group, it would be thawed if that were orphaned.
    frozen = remit.start("run", "job", start_new_session=True)
    wait_for((remit.work / "holding").exists)
    runner = runner_of(frozen)
    while True:
        frozen.send_signal(signal.SIGSTOP)
        if store_is_free(remit):
            break
        frozen.send_signal(signal.SIGCONT)
    remit.serve()
    receipt = remit.wait_for_run(status="ambiguous")
    assert (runner.status(), processes_of(receipt["id"])) == (psutil.STATUS_ZOMBIE, [])
    assert receipt["usage"]["input_tokens"] > 0
    frozen.send_signal(signal.SIGCONT)
    assert frozen.wait() == 1
    assert remit.json("receipt", "job") == receipt


def store_is_free(remit):
    if remit.url:
        return True  # PostgreSQL is rid of a writer that has frozen
    with closing(sqlite3.connect(remit.home / "remit.db", timeout=1)) as connection:
        try:
            return bool(connection.execute("BEGIN IMMEDIATE"))
        except sqlite3.OperationalError:
            return False


@pytest.mark.parametrize("signals", [1, 2])
@pytest.mark.stores
def test_a_stop_drains_and_a_second_cancels(remit, signals):
    remit.approved(shell=HOLD, schedule="every 1s", permissions=UNCONFINED, enable=True)
    server = remit.serve()
    run_id = holding(remit)
    server.terminate()
    wait_for(lambda: "Waiting for 1 run" in server.log.read_text())
    before = len(remit.runs())
    time.sleep(1.2)
    assert (server.poll(), len(remit.runs())) == (None, before)
    if signals == 2:
        server.send_signal(signal.SIGINT)
    else:
        (remit.work / "go").touch()
    assert server.wait() == 0
    run = remit.json("receipt", run_id)
    assert (run["status"], run["reason"]) == (("cancelled", "shutdown") if signals == 2 else ("succeeded", None))


def test_ctrl_c_cancels_a_run_by_hand(remit):
    remit.approved(shell=f"sleep 300 & {HOLD}")
    process = remit.start("run", "job")
    wait_for(lambda: "holding" in process.log.read_text())
    process.send_signal(signal.SIGINT)
    assert process.wait() == 1
    [run] = remit.runs()
    assert (run["status"], run["reason"], processes_of(run["id"])) == ("cancelled", "requested", [])
    assert remit.json("audit")[0]["action"] == "cancelled"


def test_logs_follow_a_run_that_another_process_cancels(remit):
    remit.approved(shell=f"{HOLD}; echo second; sleep 300")
    runner = remit.start("run", "job")
    run_id = holding(remit)
    follower = remit.start("logs", run_id[:8], "-f")
    wait_for(lambda: "holding" in follower.log.read_text())
    (remit.work / "go").touch()
    wait_for(lambda: "second" in follower.log.read_text())
    assert remit.json("cancel", run_id[:8])["status"] == "cancelled"
    assert (follower.wait(), runner.wait()) == (0, 1)


def test_a_log_that_nobody_reads_holds_up_no_run(remit):
    keys = {"shell": "echo >> log", "schedule": "every 1s", "permissions": UNCONFINED}
    remit("apply", remit.manifest(**{f"{'x' * 60}{number}": keys for number in range(100)}))
    remit("approve", "--all", "--yes", "--enable", "--json")
    server = remit.start("serve", stdout=subprocess.PIPE, pipesize=4096)
    wait_for(lambda: (remit.work / "log").exists() and (remit.work / "log").stat().st_size > 200)
    server.terminate()
    assert server.wait() == 0
    server.stdout.close()


def test_up_goes_from_manifest_to_running(remit):
    manifest = remit.manifest(job={"shell": "echo up", "schedule": "every 1s"})
    assert remit.json("up", manifest, expect=3)["error"]["code"] == "needs-yes"
    assert remit.json("list") == []
    server = remit.start("up", manifest, "--yes")
    wait_for(lambda: "job succeeded" in server.log.read_text())
    server.terminate()
    assert server.wait() == 0


def test_up_at_a_terminal_leaves_its_tasks_to_the_server_that_is_running(remit):
    server = remit.start("serve", "--port", 0)
    wait_for(lambda: "Serving" in server.log.read_text())
    manifest = remit.manifest(job={"shell": "echo up", "schedule": "every 1s"})
    status, shown = at_terminal(remit, "up", manifest, typed="y\n")
    assert (status, "A server is already running" in shown) == (0, True)
    wait_for(lambda: "job succeeded" in server.log.read_text())


def test_gigabytes_of_output_need_no_more_memory(remit):
    # The limit is on each of Remit's processes, and is a tenth of what is printed.
    remit.approved(shell="head -c 3G /dev/zero", permissions=UNCONFINED)
    limit = 300 * 1024 * 1024
    done = remit("run", "job", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit)))
    assert "job succeeded" in done.stderr
    assert "\0" not in done.stdout


@pytest.mark.parametrize("permissions", [UNCONFINED, {}])
@pytest.mark.stores
def test_a_run_ends_even_if_every_process_of_remit_is_killed_at_once(remit, permissions):
    remit.approved(shell=f"(env -i sleep 300 &); {HOLD}", permissions=permissions)
    worker = remit.start("run", "job", env={"REMIT_SANDBOX": "landlock"})
    run_id = holding(remit)
    runner = runner_of(worker)
    commands = runner.children(recursive=True)
    assert len(commands) >= 2
    runner.suspend()
    worker.kill()
    runner.kill()
    wait_for(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in commands))
    assert remit.json("cancel", run_id)["status"] == "ambiguous"


def test_up_passes_over_a_spent_one_shot_and_a_revocation(remit):
    soon = f"once at {datetime.now(UTC) + timedelta(seconds=15):%Y-%m-%d %H:%M:%S}"
    tasks = {"once": {"shell": "true", "schedule": soon}, "job": {"shell": "true", "schedule": "every 1s"}}
    remit("apply", remit.manifest(**tasks))
    remit.approved("revoked", shell="true")
    remit("revoke", "revoked")
    wait_for(lambda: not remit.json("review", "once")["times"])
    server = remit.start("up", remit.manifest(**tasks, revoked={"shell": "true"}), "--yes")
    wait_for(lambda: "job succeeded" in server.log.read_text() or server.poll() is not None)
    assert [task["state"] for task in remit.json("list")] == ["enabled", "ready", "draft"]
