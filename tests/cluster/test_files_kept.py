"""Kept branches, retention and moving in, with the files in a shared store."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from remit.control import lifecycle, secrets
from remit.control.queries import inspect
from remit.control.runs import run_actions
from remit.delivery import SentToGitHub
from remit.model.ids import new_id
from remit.scheduler.delivery import outbox_poller
from remit.scheduler.delivery.deliver import claim_due_deliveries
from remit.scheduler.delivery.sender import DeliverySender
from remit.scheduler.retention.passes import run_retention_pass
from remit.store.admin import copy_files, copy_rows
from remit.store.files import FileKind, FileRecord
from tests.repository.checkouts import ENV, make_checkout, proposing, sh
from tests.support.cli import wait_for
from tests.support.github import GitHub
from tests.support.history import days_pass, folders, ids, run_retention
from tests.support.model_server import call, finish
from tests.support.programs import need_program
from tests.support.world import World


def holders(world):
    return {holder for (holder,) in world.execute("SELECT holder FROM files")}


def test_a_branch_is_fetched_and_proposed_from_a_node_that_never_saw_the_repository(shared, monkeypatch):
    need_program("git")
    shop, other = make_checkout(shared.root / "shop"), shared.another_node()
    sh(shop, "echo more > old.txt; git commit -qam More; git clone -q --bare --template= . ../on-github")
    with GitHub(shared.root / "on-github") as github:
        monkeypatch.setenv("https_proxy", github.url)  # so that no slip can lead to the real one
        for node in (shared, other):
            node.configure(f'[github]\nurl = "{github.url}"')
        secrets.put(shared.session, "GITHUB_TOKEN", github.token_of("anna"))
        (other.home.root / "secrets.key").write_bytes((shared.home.root / "secrets.key").read_bytes())
        (other.home.root / "secrets.key").chmod(0o600)
        proposing(shared)
        monkeypatch.setattr(outbox_poller.OutboxPoller, "is_due", lambda *_: False)  # its own node sends nothing
        work = shared.run()["work"]
        sh(shop, "git commit -q --allow-empty -m Later; git push -q ../on-github main")

        with other.store.write() as tx:
            [parcel] = claim_due_deliveries(tx, "other", set())
        for node in (other, shared):
            github.git("update-ref", "-d", f"refs/heads/{work['branch']}")
            github.pulls.clear()
            sender = DeliverySender(node.store, node.home, lambda: other.session.config, lambda: None)
            sender.send(parcel)
            assert list(wait_for(lambda sender=sender: sender.results).values()) == [
                SentToGitHub(github.pulls[0]["html_url"])
            ]
            assert github.git("rev-parse", work["branch"]).strip() == work["commit"]
            assert not os.listdir(node.home.root / "scratch")

    there = {"REMIT_HOME": str(other.home.root), "REMIT_DATABASE_URL": shared.url}
    path = {"PATH": f"{os.path.dirname(sys.executable)}:{ENV['PATH']}"}
    subprocess.run(work["fetch"], shell=True, cwd=shop, env=ENV | there | path, check=True, capture_output=True)
    assert sh(shop, f"git show {work['branch']}:lid.txt; git status --short") == "new"


def test_servers_at_once_hold_the_files_to_the_cap_and_take_no_more(shared):
    nodes = [shared, shared.another_node(), shared.another_node()]
    shared.approved(shell='head -c 100000 /dev/zero > "$REMIT_ARTIFACTS/a"; echo x > "$REMIT_NOTES/n"', overlap="queue")
    made = [run_actions.start(shared.session, "job", key=key)[0].id for key in ("kept on record", *[None] * 5)]
    shared.tick()
    for node in nodes:
        node.configure('[retention]\ndisk = "250KiB"')
    run_retention_pass(shared.store, shared.home, shared.session.config.retention, lambda _: True, own_disk_only=True)
    assert ids(shared) == made
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(run_retention, nodes))
    task_id = shared.task()["id"]
    assert (ids(shared), holders(shared)) == ([made[0], *made[4:]], {*made[4:], task_id})

    with shared.store.write_concurrently() as tx:
        tx.files.add([FileRecord(new_id(), new_id(), FileKind.ARTIFACT)], [], tx.now)
    lifecycle.delete(shared.session, "job")
    days_pass(shared, 32)
    assert shared.execute("SELECT count(*) FROM files UNION ALL SELECT count(*) FROM chunks") == [(0,), (0,)]


def test_a_node_keeps_what_undo_needs_until_another_takes_the_run_off_the_record(shared, model):
    (shared.work / "file").write_text("old")
    model.play(call("write_file", path="file", content="new"), finish("success", "Done."))
    shared.approved(confined=True, prompt="Write.", model="scripted:any", permissions={"write": ["."]})
    run, other = shared.run(), shared.another_node()
    assert sorted(os.listdir(Path(shared.home.undo(run["id"])).parent)) == ["task", "undo"]
    assert shared.execute("SELECT kind FROM files WHERE bytes > 0 ORDER BY kind") == [
        ("progress",),
        ("transcript",),
        ("undo",),
    ]
    (left := Path(shared.home.scratch(f"files-{new_id()}"))).mkdir()

    def clean_own_disk():
        for _ in range(2):
            run_retention_pass(
                shared.store, shared.home, shared.session.config.retention, lambda _: True, own_disk_only=True
            )
            shared.advance(hours=2)

    clean_own_disk()
    assert (folders(shared), left.exists()) == ({run["id"]}, False)
    shared.approved()
    other.run()
    other.configure("[retention]\nruns = 1")
    run_retention(other)
    clean_own_disk()
    assert folders(shared) == holders(shared) == set()


def test_a_local_home_is_taken_in_and_every_difference_is_named(shared):
    need_program("git")
    (root := shared.root / "local").mkdir()
    local = World(root)
    script = 'echo new > lid.txt; echo said; mkdir "$REMIT_NOTES/in"; echo seen > "$REMIT_NOTES/in/n"'
    local.approved(shell=script, repository=str(make_checkout(root / "shop")))
    run = local.run()
    local.store.close()
    Path(local.home.event(run["id"])).write_bytes(b"\0body")
    with open(local.home.transcript(run["id"]), "a") as file:
        file.write('{"half')
    copy_rows.clear_for_copy(shared.store, "node")
    copy_rows.copy_rows(local.home.database, shared.store, "node", lambda *_: None)
    assert len(list(copy_files.compare_all(shared.store, local.home))) == 6

    for _ in range(2):
        told = []
        copy_files.copy_all(shared.store, local.home, lambda *counts, told=told: told.append(counts))
        assert (told, list(copy_files.compare_all(shared.store, local.home))) == ([(1, 2), (2, 2)], [])
    assert shared.output(run) == "said\n"
    assert b"+new" in inspect.get_artifact(shared.session, run["id"], "changes.patch")[1].open("rb").read()

    shared.execute("UPDATE chunks SET data = overlay(data placing '!' from 1)")
    named = [Path(each.split()[0]).name for each in copy_files.compare_all(shared.store, local.home)]
    assert named == ["transcript.jsonl", "event", "changes.patch", "work.git", "n"]
