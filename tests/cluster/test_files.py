"""A run's files, made on one node and read on another."""

import os
import random
import threading

import pytest

from remit.control.queries import inspect
from remit.control.queries.why import explain_task
from remit.control.runs import run_actions
from remit.control.webhooks import receive
from remit.model.errors import NotFound, Refused
from remit.model.ids import new_id
from remit.model.outcome import Artifact, Outcome, Usage
from remit.model.worker import Role, Worker
from remit.runfiles.attempt_home import AttemptHome
from remit.runfiles.progress import write_progress
from remit.runfiles.transcript import TranscriptWriter
from remit.scheduler.cleanup import clean_up_after_lost_worker
from remit.scheduler.file_sync import download, transcript_upload, upload
from remit.scheduler.file_sync.retry import StoreRetry
from remit.scheduler.file_sync.transfer import LeaseLost, Transfer
from remit.scheduler.settle import settle
from remit.scheduler.timers import handle_due_timers
from remit.store.files import FileKind
from remit.transitions import receive_events
from remit.web.transcript import read_transcript_page
from tests.control.webhooks.sending import listening
from tests.support.cli import wait_for
from tests.support.receivers import Hook
from tests.support.served import served

UNTIL = "until [ -e {} ]; do sleep 0.02; done"


def on_disk(node):
    found = (path for folder in ("runs", "notes", "scratch") for path in (node.home.root / folder).iterdir())
    return [path.name for path in found]


def claimed(node):
    """What a worker's gate gives it, with no worker to act on it."""
    worker = Worker(new_id(), Role.WORKER, 0.0)
    with node.store.write() as tx:
        handle_due_timers(tx)
        [claim] = node.admit(tx, worker, 1)
    return Transfer(claim.attempt, claim.request, AttemptHome(node.home.root, claim.run.id, claim.attempt.lease))


def say(transfer, text):
    writer = TranscriptWriter(transfer.attempt_dir.transcript(transfer.attempt.run_id))
    writer.add("output", text)
    writer.close()


def test_a_transcript_and_artifacts_are_served_by_a_node_that_never_had_them(shared):
    (shared.work / "big").write_bytes(content := random.randbytes(5_000_000))
    shared.approved(
        shell='seq 200000; mkdir "$REMIT_ARTIFACTS/é"; cp big "$REMIT_ARTIFACTS/é"; : > "$REMIT_ARTIFACTS/0"'
    )
    run, other = shared.run(), shared.another_node()
    assert (printed := other.output(run)).split() == [str(n) for n in range(1, 200_001)]
    last_page = read_transcript_page(other.store.run_files.open_transcript(run["id"]), None)
    assert last_page.page_count > 1
    assert printed.endswith(last_page.blocks[0].text)
    with served(other) as server:
        http, path = server.client(), f"/api/v1/runs/{run['id']}"
        assert http.get(f"{path}/artifacts/é/big").content == content
        assert http.get(f"{path}/artifacts/0").content == b""
        first = http.get(f"{path}/transcript", params={"limit": 1}).json()
        second = http.get(f"{path}/transcript", params={"limit": 1, "cursor": first["next_cursor"]}).json()
    assert printed.startswith(first["items"][0]["text"] + second["items"][0]["text"])
    assert on_disk(shared) == on_disk(other) == []

    shared.execute("UPDATE chunks SET data = overlay(data placing 'spoilt' from 1) WHERE start = 4194304")
    with pytest.raises(Refused, match="no longer matches"):
        inspect.get_artifact(other.session, run["id"], "é/big")


def test_a_run_that_leaves_nothing_stores_nothing(shared):
    shared.approved()
    assert shared.run()["status"] == "succeeded"
    assert (shared.execute("SELECT * FROM files"), on_disk(shared)) == ([], [])


def test_output_is_live_and_outlasts_an_absence_of_the_database(shared, postgres):
    keep = 'echo two; echo kept > "$REMIT_ARTIFACTS/a"; echo noted > "$REMIT_NOTES/n"; touch done'
    shared.approved(shell=f"echo one; {UNTIL.format('go')}; {keep}")
    other, name = shared.another_node(), shared.url.rpartition("/")[2]
    with shared.serving():
        run = {"id": shared.fire().id}
        wait_for(lambda: other.output(run) == "one\n")
        postgres.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        postgres.execute(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'")
        (shared.work / "go").touch()
        wait_for((shared.work / "done").exists)
        postgres.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        wait_for(lambda: other.outcomes() == ["succeeded"])
    assert other.output(run) == "one\ntwo\n"
    assert inspect.get_artifact(other.session, run["id"], "a")[1].open("rb").read() == b"kept\n"
    assert shared.execute("SELECT name FROM files WHERE kind = 'note'") == [("n",)]


def test_a_retry_elsewhere_goes_on_with_the_transcript_and_feeds_the_chain_and_the_report(shared):
    other = shared.another_node()
    script = '[ -e tried ] || { touch tried "$REMIT_ARTIFACTS/old"; echo NO; exit 1; }; echo YES'
    with Hook() as hook:
        for node in (shared, other):
            node.configure(f'[channels.ops]\nwebhook = "{hook.url}"')
        shared.enable_all(
            job={"shell": script, "retries": 1, "notify": {"to": "ops", "when": "report"}},
            yes={"after": {"task": "job", "contains": "YES"}, "shell": 'cat "$REMIT_INPUT"'},
            no={"after": {"task": "job", "contains": "NO"}},
        )
        shared.fire()
        shared.tick()
        shared.advance(minutes=5)
        other.tick()
    [run], [child] = shared.runs(), shared.runs("yes")
    assert (shared.output(run), shared.output(child), shared.runs("no")) == ("NO\nAttempt 2.YES\n", "YES\n", [])
    assert [request.json["data"]["body"] for request in hook.requests] == ["YES\n"]
    assert "NO" in explain_task(shared.session, "no").last[-1]
    assert shared.execute("SELECT name FROM files WHERE kind = 'artifact'") == on_disk(other) == []


def test_an_event_taken_by_one_node_is_run_and_read_by_another(shared, http, monkeypatch):
    monkeypatch.setattr(receive_events, "EVENTS_KEPT", 1)
    sender, other = listening(http, shell='cmp "$REMIT_INPUT" body'), shared.another_node()
    (shared.work / "body").write_bytes(body := random.randbytes(600_000))
    first = sender.post(body).json()["run"]
    other.tick()
    assert (shared.outcomes(), receive.read_event_body(other.session, "job", first)) == (["succeeded"], body)
    second = sender.post(b"").json()["run"]
    assert receive.read_event_body(other.session, "job", second) == b""
    with pytest.raises(NotFound, match="not kept"):
        receive.read_event_body(other.session, "job", first)

    with pytest.raises(ZeroDivisionError), shared.store.run_files.stage_event(first, body) as keep:  # noqa: SIM117
        with shared.store.write() as tx:
            keep(tx)
            raise ZeroDivisionError
    assert shared.execute("SELECT holder FROM files") == [(second,)]


def test_a_cancel_does_not_wait_for_files_that_are_being_fetched(shared, monkeypatch):
    shared.approved(shell='touch "$REMIT_NOTES/seen"; echo >> ran')
    shared.run()
    began, may_end = threading.Event(), threading.Event()
    monkeypatch.setattr(download, "download_files", lambda *_: began.set() or may_end.wait())
    with shared.serving(Role.WORKER) as loop:
        run = shared.fire()
        assert began.wait(60)
        assert loop.running == 1
        run_actions.cancel(shared.session, run.id)
        wait_for(lambda: not loop.running)
        may_end.set()
    assert (shared.outcomes(), (shared.work / "ran").read_text()) == (["succeeded", "requested"], "\n")


def test_a_lost_worker_is_accounted_for_by_its_progress_and_changes_nothing_afterwards(shared):
    shared.approved(retries=1, idempotent=True)
    run, other = {"id": shared.fire().id}, shared.another_node()
    lost = claimed(shared)
    say(lost, "before")
    write_progress(lost.attempt_dir.progress(run["id"]), "landlock", Usage(7, 3, 0.5))
    with open(lost.attempt_dir.transcript(run["id"]), "a") as file:
        file.write('{"at": 1, "kind": "outp')
    batch = transcript_upload.gather_batch([lost])
    transcript_upload.store_batch(shared.store, batch)
    lost.stored_bytes = 0  # as after a commit that only seemed to fail
    transcript_upload.store_batch(shared.store, batch)

    outcome = clean_up_after_lost_worker(other.store, other.home, lost.attempt)
    assert (outcome.sandbox, outcome.usage) == ("landlock", Usage(7, 3, 0.5))
    with other.store.write() as tx:
        settle(tx, {lost.attempt: outcome})
    shared.advance(minutes=5)
    later = claimed(other)
    assert clean_up_after_lost_worker(shared.store, shared.home, later.attempt).usage == Usage()
    stored = shared.execute("SELECT * FROM files ORDER BY id")

    say(lost, " zombie")
    transcript_upload.store_batch(shared.store, transcript_upload.gather_batch([lost]))
    for folder in (lost.attempt_dir.notes(), lost.attempt_dir.artifacts(run["id"])):
        os.mkdir(folder)
        os.close(os.open(f"{folder}/a", os.O_CREAT))
    with pytest.raises(LeaseLost):
        upload.store_notes(shared.store, lost, is_last=True)
    os.unlink(f"{lost.attempt_dir.notes()}/a")
    with pytest.raises(LeaseLost):
        left = Outcome(artifacts=(Artifact("a", 0, ""),))
        upload.store_all(shared.store, shared.home, lost, left, StoreRetry(shared.store))
    assert shared.execute("SELECT * FROM files ORDER BY id") == stored

    say(later, " after")
    transcript_upload.store_batch(other.store, transcript_upload.gather_batch([later]))
    assert shared.output(run) == "before after"


def test_artifacts_that_cannot_be_stored_are_not_on_the_receipt(shared, caplog):
    shared.execute(f"ALTER TABLE files ADD CHECK (kind <> '{FileKind.ARTIFACT}')")
    shared.approved(shell='echo private > "$REMIT_ARTIFACTS/a"; echo said')
    run = shared.run()
    assert (run["status"], run["artifacts"], shared.output(run)) == ("succeeded", [], "said\n")
    assert run["warnings"][0].startswith("Its artifacts could not be stored.")
    assert "private" not in caplog.text
    assert on_disk(shared) == []
