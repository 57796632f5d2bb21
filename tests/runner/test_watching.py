"""A grant that is costly to watch goes unwatched on schedule, and is held just the same."""

import os

import pytest

from remit.control import documents
from remit.control.queries import inspect
from remit.model.outcome import Outcome, Reason, WatchReport
from remit.model.rules.watch_history import MANY_CALLS, WatchHistory
from tests.runner.receipts import python, refused, write
from tests.support.programs import need_program

# A run whose script has changed is watched, so what differs from night to night is read as data.
BUSY = f'for n in $(seq {MANY_CALLS}); do echo >> out/log; done; eval "$(cat tonight)"'


@pytest.fixture
def settled(confined):
    """A task that has had its clean watched run. `night` gives the receipt of its next one, with more to do."""

    def run_job(more=""):
        write(confined.work / "tonight", more)
        confined.minute()
        return confined.runs()[-1]

    (confined.work / "other").mkdir()
    confined.enabled(confined=True, shell=BUSY, permissions={"write": ["out", "other"]})
    assert ((first := run_job())["status"], first["watched"]) == ("succeeded", True)
    confined.run_job = run_job
    return confined


def calls_trapped(world):
    with world.store.read() as tx:
        return tx.runs.get_by_ids([run_id := world.runs()[-1]["id"]])[run_id].outcome.watching.calls


def test_a_small_job_stays_watched(confined):
    confined.enabled(confined=True, shell="date > out/log", permissions={"write": ["out"]})
    confined.minute(), confined.minute()
    assert [run["watched"] for run in confined.runs()] == [True, True]


def test_a_busy_job_goes_with_no_file_call_trapped_but_by_hand(settled):
    assert settled.run_job("mkdir out/a; mv out/log out/a; ls out; rm -r out/a")["watched"] is False
    assert calls_trapped(settled) == len(["sh", "seq", "cat", "mkdir", "mv", "ls", "rm"])  # the start of each
    assert settled.run()["watched"] is True
    assert settled.run_job()["watched"] is False


@pytest.mark.parametrize(
    "attempt",
    ["echo > ../outside/new", "cat ../outside/file", "rm ../outside/file", "chmod 600 ../outside/file", "ls /proc/"],
)
def test_an_unwatched_run_is_held_just_the_same(settled, attempt):
    mode = (settled.outside / "file").stat().st_mode
    receipt = settled.run_job(f"if ({attempt}) > /dev/null 2>&1; then echo escaped; fi")
    assert (receipt["watched"], receipt["summary"]) == (False, None)
    assert [(each.name, each.stat().st_mode) for each in settled.outside.iterdir()] == [("file", mode)]


@pytest.mark.parametrize(
    "script", ["echo > ../outside/new", "touch ../outside/new", python("open('../outside/new', 'w')")]
)
def test_a_printed_refusal_is_named_and_the_next_run_is_watched(settled, script):
    for is_watched in (False, True, True):
        receipt = settled.run_job(f"({script}) || true")
        assert (receipt["status"], receipt["watched"]) == ("denied", is_watched)
        assert refused(receipt) == [("write", str(settled.outside / "new"))]
    assert [settled.run_job()["watched"] for _ in range(2)] == [True, False]


@pytest.mark.parametrize("redirect", [">> out/job.log 2>&1", "2> out/job.log"])
def test_a_refusal_that_goes_to_a_log_is_named_but_not_one_of_an_earlier_night(settled, redirect):
    write(settled.work / "out/job.log", f"touch: cannot touch '{settled.outside}/old': Permission denied\n")
    receipt = settled.run_job(f"sh -c 'touch ../outside/new; true' {redirect}")
    assert (receipt["status"], receipt["watched"]) == ("denied", False)
    assert refused(receipt) == [("write", str(settled.outside / "new"))]


@pytest.mark.parametrize("redirect", ["", ">> out/job.log 2>&1"])
@pytest.mark.parametrize(
    "then", ["rm other/a/only", "rm -r other/a", "find other -type f -delete", "truncate -s 0 other/a/only"]
)
def test_an_unwatched_script_that_goes_on_after_a_refusal_loses_nothing(settled, then, redirect):
    os.utime(only := write(settled.work / "other/a/only", "the only copy"), (1, 1))
    receipt = settled.run_job(f"sh -c 'touch out/lock; cp {only} ../outside; {then}; rm out/lock' {redirect}")
    assert (receipt["watched"], refused(receipt)) == (False, [("write", str(settled.outside / "only"))])
    assert (only.read_text(), (settled.work / "out/lock").exists()) == ("the only copy", False)


def test_the_run_after_an_unwatched_failure_is_watched(settled):
    quiet = "{ echo > ../outside/new; } 2> /dev/null"
    assert [((run := settled.run_job(quiet))["watched"], run["status"]) for _ in range(2)] == [
        (False, "failed"),
        (True, "denied"),
    ]


def test_what_remit_did_for_a_watched_run_it_does_for_an_unwatched_one(settled):
    script = python("import os; os.rename('out/log', 'other/log'); os.listdir('/proc/self/fd')")
    write(settled.work / "tonight", script)
    assert settled.run()["status"] == "succeeded"
    assert ((receipt := settled.run_job(script))["status"], receipt["watched"]) == ("succeeded", False)


def test_a_new_grant_is_watched_afresh(settled):
    settled.approve()
    assert settled.run_job()["watched"] is True


def test_a_job_whose_calls_were_interrupted_goes_unwatched_and_is_then_left_in_peace(confined):
    source = """
        use Time::HiRes 'ualarm'; $SIG{ALRM} = sub {}; ualarm(200, 200);
        for (1 .. 1500) { open(my $file, '>', 'out/file') or $failed++ }
        ualarm(0); exit($failed ? 1 : 3)
    """
    confined.enabled(confined=True, shell=[need_program("perl"), "-e", source], permissions={"write": ["out"]})
    for _ in range(20):  # a signal must land in the moment before Remit takes a call
        confined.minute()
        if not (last := confined.runs()[-1])["watched"]:
            break
    assert (last["watched"], last["exit_code"]) == (False, 3), last["summary"]
    _, interrupted = inspect.list_runs(confined.session, "job", 2)
    assert "A signal arrived during" in documents.receipt(interrupted)["warnings"][0]


def test_a_denied_run_is_watched_again_even_if_it_was_interrupted():
    history = WatchHistory().after(Outcome(Reason.PERMISSION, watching=WatchReport(True, interrupted=1)))
    assert (history.is_costly, history.needs_look) == (True, True)
