"""What review shows of a task's scripts, to whom, and what approving then pins."""

import hashlib
import os

import pytest

from remit.control import documents, secrets
from remit.control.approval.approve import GrantTerms, approve, make_offers
from remit.control.approval.review import build_reviews
from remit.control.queries import inspect
from tests.support.pages import Person
from tests.support.scripts import write_script
from tests.support.served import MEMBER_SCOPES, member

TASK = "/api/v1/tasks/job"


def review(world):
    [found] = build_reviews(world.session, make_offers(world.session, ["job"], GrantTerms()))
    return documents.review(found, inspect.get_task(world.session, "job"))


def test_each_kind_of_file_is_shown_safely_or_explained(world):
    files = {
        "crlf": b"echo a\r\necho b\r\n",
        "odd": b"echo caf\xe9 \x1b[2K\rhidden \xe2\x80\xae\n\0\n",
        "keys": b"PASSWORD=hunter22\nsend stored-value-1\n",
        "binary": b"\x7fELF\0\1",
        "long": b"# x\n" * 100_000,
        "huge": b"",
    }
    for name, data in files.items():
        (world.work / name).write_bytes(data)
    os.truncate(world.work / "huge", 2**33)
    os.mkfifo(world.work / "pipe")
    (world.work / "config").symlink_to(world.home.database)
    secrets.put(world.session, "STORED", "stored-value-1")
    names = [*files, "pipe", "absent", "config"]
    world.apply(job={"shell": "; ".join(f"./{name}" for name in names) + "; $TOOL", "pin": True})
    shown = review(world)
    assert [(script["text"], (script["note"] or "")[:23]) for script in shown["scripts"]] == [
        ("echo a\necho b\n", "Its lines end in CRLF."),
        ("echo caf\\xe9 \\x1b[2K\\rhidden \\u202e\n\\x00\n", ""),
        ("PASSWORD=[secret hidden]\nsend [secret hidden]\n", ""),
        (None, "It is a binary file, so"),
        (None, "It has 400,000 bytes, t"),
        (None, "It has 8,589,934,592 by"),
        (None, "It is not a regular fil"),
        (None, "It does not exist."),
        (None, "It leads beyond what yo"),
    ]
    assert shown["unpinned_scripts"] == ["$TOOL"] and "`pin` cannot hold" in shown["warnings"][0]
    world.approve()
    digests = [hashlib.sha256(data).hexdigest() for data in list(files.values())[:5]]
    assert [script["sha256"] for script in world.task()["grant"]["scripts"]] == [*digests, *[None] * 4]
    (world.work / "keys").write_text("PASSWORD=hunter23\nsend stored-value-1\n")
    (world.work / "long").write_bytes(b"# x\n" * 99_999 + b"# y\n")
    hidden, long = world.run()["script_changes"]
    assert hidden["diff"] is None and "hidden here as a secret" in hidden["note"] and long["path"].endswith("long")
    assert "hunter2" not in str(world.execute("SELECT texts FROM task_scripts"))


def test_an_approval_pins_the_text_that_was_shown(world):
    script = write_script(world.work / "job.sh", "echo shown")
    world.apply(job={"shell": "./job.sh", "pin": True})
    offers = make_offers(world.session, ["job"], GrantTerms())
    write_script(script, "echo swapped")
    approve(world.session, offers, enable=False)
    assert world.run()["reason"] == "script-changed"
    assert review(world)["scripts"][0]["change"]["diff"].endswith("-echo shown\n+echo swapped")


def test_the_api_and_the_pages_approve_only_what_they_showed(world, http):
    script = write_script(world.work / "job.sh", "echo '<b>one</b>'")
    world.apply(job={"shell": "./job.sh", "pin": True})
    api, person = http.client(), Person(http)
    digest = api.get(f"{TASK}/review").json()["scripts_digest"]
    assert all("&lt;b&gt;one" in person.get(page) for page in ("/tasks/job/review", "/review"))
    seen = person.hidden("/tasks/job/review", "seen")
    write_script(script, "echo two")
    for body in ({"expected_scripts": digest}, {}):
        answer = api.post(f"{TASK}/grants", json={"expected_revision": 1} | body)
        assert (answer.status_code, answer.json()["error"]["code"]) == (409, "stale-scripts")
    person.post("/tasks/job/review", 409, revision=1, seen=seen, do="approve")
    person.post("/review", 409, seen=f"{world.task()['id']}:{seen}", do="approve")
    assert "echo two" in http.client("schedule.read").get(f"{TASK}/review").text
    for scopes in (["schedule.read", "schedule.write"], ["grant.approve"]):
        assert "echo two" not in http.client(*scopes).get(f"{TASK}/review").text
    digest = api.get(f"{TASK}/review").json()["scripts_digest"]
    assert api.post(f"{TASK}/grants", json={"expected_revision": 1, "expected_scripts": digest}).status_code == 201
    write_script(script, "echo three")
    for page in (f"/runs/{world.run()['id']}", "/inbox", "/tasks/job/review"):
        assert "+echo three" in person.get(page).replace("<mark>", "").replace("</mark>", "")
    assert 'id="review"' in person.get("/tasks/job")


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_member_reads_nothing_beyond_their_bounds(world, http, when):
    member(world)
    private, link = write_script(world.root / "private.sh", "echo confidential"), world.root / "second/job.sh"
    api = http.client(*MEMBER_SCOPES, owner="second")
    shell = f"./job.sh; sh {private}; sh ../private.sh; sh {world.root}/absent"
    api.post("/api/v1/tasks", json={"name": "job", "definition": {"shell": shell, "pin": True}})
    if when == "after":
        write_script(link, "echo mine")
        api.post(f"{TASK}/grants", json={"expected_revision": 1, "enable": True})
        link.unlink()
    link.symlink_to(private)
    if when == "after":
        run = api.post(f"{TASK}/runs", json={}).json()
        world.tick()
        receipt = api.get(f"/api/v1/runs/{run['id']}")
        assert receipt.json()["reason"] == "script-changed" and "confidential" not in receipt.text
    scripts = api.get(f"{TASK}/review").json()["scripts"]
    assert {(each["kind"], each["text"], each["sha256"], each["path"] == each["name"]) for each in scripts} == {
        ("withheld", None, None, True)
    }
