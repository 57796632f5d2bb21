from itertools import count

from remit.api.routes.files import PAGE_BYTES
from remit.control import secrets
from remit.control.runs import run_actions
from remit.runfiles.transcript import TranscriptWriter
from remit.store.collections import paging as store_pages
from tests.api.routes import create, fault, walk
from tests.support.served import member


def test_each_task_comes_once_while_others_are_added(admin):
    names, numbers = [create(admin, f"m{number}")["name"] for number in range(5)], count()
    pages = walk(admin, "/tasks", lambda: create(admin, f"a{next(numbers)}"), limit=2)
    assert [[each["name"] for each in page] for page in pages] == [names[:2], names[2:4], names[4:]]


def test_each_run_comes_once_while_others_are_added(world, admin):
    world.approved()
    world.approved("other")
    ids = [world.fire().id for _ in range(6)][::-1]
    world.fire("other")
    for each in ids[:-1]:
        run_actions.cancel(world.session, each)
    for query, expected in (({"task": "job", "status": "cancelled"}, ids[:-1]), ({"task": "job"}, ids)):
        assert [each["id"] for page in walk(admin, "/runs", limit=2, **query) for each in page] == expected
    assert [each["task"] for page in walk(admin, "/runs", status="queued", limit=1) for each in page] == [
        "other",
        "job",
    ]
    assert [each["id"] for page in walk(admin, "/runs", world.fire, limit=3) for each in page][1:] == ids


def test_runs_of_one_status_are_the_owners_whichever_index_finds_them(world, api, admin, monkeypatch):
    monkeypatch.setattr(store_pages, "_SAMPLE", 1)
    member(world)
    second = api("schedule.read", "schedule.write", "grant.approve", "run.start", owner="second")
    create(second)
    second.post("/tasks/job/grants", json={"expected_revision": 1})
    theirs = second.post("/tasks/job/runs").json()["id"]
    world.approved()
    ours = [world.fire().id for _ in range(4)][::-1]
    run_actions.cancel(world.session, ours[1])
    for client, status, expected in (
        (second, "queued", [theirs]),
        (second, "cancelled", []),
        (admin, "queued", [ours[0], *ours[2:]]),
        (admin, "cancelled", [ours[1]]),
    ):
        assert [each["id"] for page in walk(client, "/runs", status=status, limit=2) for each in page] == expected


def test_short_lists_are_paged_too(world, http, admin):
    for name in "CAB":
        secrets.put(world.session, name, "a-private-value")
        world.advance(seconds=0.5)
        http.token()
    assert [[each["name"] for each in page] for page in walk(admin, "/secrets", limit=2)] == [["A", "B"], ["C"]]
    assert [each["name"] for page in walk(admin, "/tokens", limit=1) for each in page] == ["t4", "t3", "t2", "t1"]


def test_a_bad_cursor_or_limit_is_refused(admin):
    assert {fault(admin.get("/runs", params={"cursor": each})) for each in ("x", "é", "YWJj")} == {(400, "bad-cursor")}
    assert {admin.get("/runs", params={"limit": each}).status_code for each in (0, 201, "many", "9" * 5000)} == {400}


def test_a_long_transcript_comes_in_bounded_pages(world, admin):
    world.approved(shell="seq 150000")
    run = world.run()
    pages = ["".join(each["text"] for each in page) for page in walk(admin, f"/runs/{run['id']}/transcript", limit=200)]
    assert "".join(pages) == "".join(f"{number}\n" for number in range(1, 150_001))
    assert len(pages) > 2 and max(map(len, pages)) < 2 * PAGE_BYTES


def test_a_live_runs_transcript_can_be_followed(world, admin):
    world.approved()
    run = world.fire()
    path = f"/runs/{run.id}/transcript"
    first = admin.get(path).json()
    writer = TranscriptWriter(world.home.transcript(run.id))
    writer.add("note", "later")
    writer.close()
    second = admin.get(path, params={"cursor": first["next_cursor"]}).json()
    assert (first["items"], second["items"][0]["text"]) == ([], "later")
    admin.post(f"/runs/{run.id}/cancel")
    assert admin.get(path, params={"cursor": second["next_cursor"]}).json() == {"items": [], "next_cursor": None}
