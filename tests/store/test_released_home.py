"""A home and a backup that a released Remit made open whole, and go on working. make_released_home.py made them."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
from standardwebhooks import Webhook

from remit.control import channels, halt, secrets
from remit.control.queries import inspect
from remit.control.runs import undo
from remit.control.session import Session
from remit.operations.backups.restore import restore
from remit.store import Store
from tests.support.receivers import Hook
from tests.support.served import served

FORMATS = Path(__file__).with_name("formats")
KEYS = json.loads((FORMATS / "0003-keys.json").read_text())


def files_in(archive):
    with tarfile.open(archive) as opened:
        found = {each.name.removeprefix("./"): opened.extractfile(each).read() for each in opened if each.isfile()}
    return {name: content for name, content in found.items() if not name.startswith("remit")}


@pytest.fixture(params=["home", "backup"])
def released(request, world):
    world.set_clock("2027-01-02 16:00")
    world.store.close()
    shutil.rmtree(world.home.root)
    archive = FORMATS / f"0003-{request.param}.tar.gz"
    if request.param == "home":
        with tarfile.open(archive) as opened:
            for member in opened:
                path = world.home.root / member.name
                path.mkdir(0o700) if member.isdir() else path.write_bytes(opened.extractfile(member).read())
    else:
        restore(world.home, world.session.actor, archive, lambda _: True, world.store.clock)
    world.store = Store(world.home.database, "unused", clock=world.store.clock)
    world.session = Session(world.store, world.home, world.session.actor)
    halt.lift(world.session)
    world.files = files_in(archive)
    return world


@pytest.mark.sqlite
def test_a_released_home_is_whole_and_goes_on(released):
    world = released
    assert {name: (world.home.root / name).read_bytes() for name in world.files} == world.files
    assert inspect.list_task_names(world.session) == ["deploy", "editor", "report"]
    assert world.session.config.budget.day == 7
    assert secrets.reveal(world.session, ["API_TOKEN"]) == {"API_TOKEN": "a-dummy-value"}
    [before] = world.runs("report")
    assert (before["status"], world.output(before)) == ("succeeded", "1\ntoken of 13\n")

    deploy = inspect.get_task(world.session, "deploy").task
    with served(world) as http:
        program = http.anonymous(Authorization=f"Bearer {KEYS['token']}")
        assert program.get(f"/api/v1/runs/{before['id']}/artifacts/report.txt").text == "figures\n"
        sender = http.anonymous(Authorization=f"Bearer {KEYS['webhook_secret']}")
        assert sender.post(f"/api/v1/hooks/{deploy.id}", content=b"an event").is_success
    assert world.tick().succeeded == 1
    world.set_clock("2027-01-03 09:00")
    assert world.tick().succeeded == 1
    assert [world.output(world.runs(name)[-1]) for name in ("report", "deploy")] == ["2\ntoken of 13\n", "an event"]

    with Hook() as hook:
        secrets.put(world.session, "OPS_URL", hook.url)
        channels.send_test_message(world.session, "ops")
    Webhook(KEYS["signing_key"]).verify(hook.requests[0].body, hook.requests[0].headers)

    [edited] = world.runs("editor")
    journal = Path(world.home.undo(edited["id"]), "journal.jsonl")
    journal.write_text(journal.read_text().replace("/home/owner/work", str(world.work)))
    (changed := world.work / "list.txt").write_text("after\n")
    changed.chmod(0o644)
    undo.undo_run(world.session, edited["id"])
    assert changed.read_text() == "before\n"
