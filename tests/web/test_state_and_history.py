"""What the pages say of tasks in trouble, of times, and of the runs of a day."""

import re

import pytest

from remit.control import halt, inbox, lifecycle
from remit.control.approval.approve import GrantTerms, approve, make_offers
from remit.control.queries.why import explain_task
from remit.control.runs import run_actions
from remit.control.tasks import propose
from remit.model.errors import Refused
from tests.support.model_server import finish
from tests.support.pages import Person
from tests.support.served import member
from tests.web.test_pages import names_on


def text_of(page, element_id=None, end="</section>"):
    part = page.partition(f'id="{element_id}"')[2].partition(">")[2].partition(end)[0] if element_id else page
    return " ".join(re.sub(r"<[^>]+>", "", part).split())


def dismiss_all(world):
    inbox.dismiss(world.session, [notice.id for notice in inbox.list_notices(world.session, 50)])


def test_a_task_needs_you_until_it_is_mended_whatever_is_read(world, http, person):
    (folder := world.work / "project").mkdir()
    world.enable_all(
        fine={},
        failing={"shell": "echo Starting; test -e mended || { echo No such table; exit 1; }"},
        after={"after": "failing"},
        paused={"workspace": str(folder), "pause_after": 1},
        late={"schedule": "daily at 9:00"},
    )
    folder.rmdir()
    for name in ("fine", "failing", "paused"):
        world.run(name)
    world.advance(hours=2)
    dismiss_all(world)
    needs_you = text_of(person.get("/"), "needs-you")
    assert re.search("paused.+auto-paused failing ?No such table ?failing late.+overdue", needs_you), needs_you
    assert names_on(person.get("/?state=needs-you")) == ["failing", "late", "paused"]
    assert "3 tasks still need you" in person.get("/inbox")
    assert 'class="troubled failing"' in person.get("/tasks/after")
    listed = http.client().get("/api/v1/tasks?needs_you=true").json()["items"]
    assert [task["trouble"] for task in listed] == ["failing", "overdue", "auto-paused"]

    (world.work / "mended").touch()
    folder.mkdir()
    lifecycle.resume(world.session, "paused")
    for name in ("failing", "paused"):
        world.run(name)
    world.tick()
    assert "Nothing needs you" in text_of(person.get("/"), "needs-you")  # though the notices are unread


def test_a_failure_that_nobody_is_told_of_yet_needs_you(world, person):
    world.configure('[channels.ops]\nwebhook = "https://ops.example/hook"')
    world.ran(precheck="exit 7", notify={"to": "ops", "after": 3})
    assert (world.notices(), names_on(person.get("/?state=needs-you"))) == ([], ["job"])


@pytest.mark.parametrize(
    ("zone", "due", "day"),
    [
        ("Pacific%2FHonolulu", "Sun 6 Jan 2030, 22:00:30 HST", "2030-01-06"),
        ("Asia%2FCalcutta", "Mon 7 Jan 2030, 13:30:30 IST", "2030-01-07"),
    ],
)
def test_times_and_days_are_the_viewers(world, person, zone, due, day):
    run = world.ran()
    person.client.cookies.set("remit-zone", zone)
    assert due in person.get(f"/runs/{run['id']}") and due in text_of(person.get("/tasks/job"), "why")
    for other in ("2030-01-06", "2030-01-07"):
        assert (run["id"] in person.get(f"/runs?since={other}&until={other}")) == (other == day)
        assert (run["id"] in person.get(f"/timeline?day={other}")) == (other == day)
    person.client.cookies.set("remit-zone", "../../etc/passwd")
    assert "Times are in the server" in person.get("/runs")


def test_a_request_for_approval_gives_its_times_in_the_viewers_zone(world, person):
    world.enabled(schedule="daily at 9:00", timezone="UTC", approval="required")
    world.set_clock("2030-01-07T09:00")
    world.tick()
    assert "It fell due at 2030-01-07 09:00:00 (UTC)." in inbox.list_notices(world.session, 1)[0].message
    person.client.cookies.set("remit-zone", "Asia%2FTokyo")
    page = text_of(person.get("/inbox"))
    assert "It fell due at Mon 7 Jan 2030, 18:00 JST." in page and re.search("waits until Mon 7 Jan [^.]+ JST", page)


def test_runs_are_filtered_and_lead_with_their_last_lines(world, http, person):
    world.enable_all(good={}, bad={"shell": "seq 1000 1500; printf '\\033[31mdisk is full\\033[0m\\n\\n'; exit 1"})
    world.approved("refused", confined=True, shell="echo x > ../outside")
    failed, denied = world.run("bad"), world.run("refused")
    world.advance(days=2)
    good = world.run("good")
    api = http.client()
    for query, expected in {
        "since=2030-01-08": [good],
        "until=2030-01-07": [denied, failed],
        "since=1h": [good],
        "since=Yesterday&until=today": [good],
        "task=bad&since=2030-01-07T08:00Z": [failed],
        "task=good&until=2030-01-08": [],
    }.items():
        ids = [run["id"] for run in expected]
        assert re.findall(r'<tr id="run-(\w+)"', person.get(f"/runs?{query}")) == ids, query
        assert [run["id"] for run in api.get(f"/api/v1/runs?{query}").json()["items"]] == ids, query
    assert names_on(person.get("/runs?status=failed")) == ["refused", "bad"]
    assert [len(api.get(f"/api/v1/runs?{each}").json()["items"]) for each in ("status=failed", "failed=true")] == [1, 2]
    assert text_of(person.get("/runs?task=bad"), f"run-{failed['id']}").endswith("14991500disk is full")
    assert text_of(person.get(f"/runs/{failed['id']}"), "last-lines").endswith("1499 1500 disk is full")
    assert "ends before it starts" in person.get("/runs?since=2030-01-09&until=2030-01-07", 400)
    assert "Did you mean" in text_of(person.get("/runs?task=goood", 404), "run-filters")


def test_the_timeline_has_a_days_runs_and_the_slots_to_come(world, person):
    world.enable_all(often={"schedule": "every 1m"}, twice={"schedule": "0 12,18 * * *"}, broken={"shell": "false"})
    world.run("broken")
    for _ in range(3):
        world.minute()
    person.client.cookies.set("remit-zone", "UTC")
    page = person.get("/timeline")
    assert re.findall(r'title="(\w+)">\1<', page) == ["broken", "often", "twice"]
    marks = re.findall(r"<rect[^>]+><title>([^<]+)", page)
    assert marks[1:] == [
        "08:04 to 23:54: to come",
        "08:01 to 08:03: 3 runs succeeded",
        "12:00: to come",
        "18:00: to come",
    ]
    assert marks[0].startswith("08:00: failed") and "No task has" in person.get("/timeline?day=2030-01-06")


def test_tokens_with_no_price_are_listed(world, model, person):
    model.play(finish())
    usage = world.ran(prompt="Look.", model="scripted:any")["usage"]
    page = person.get("/spend")
    assert "Nothing has been spent" not in page
    assert f"scripted:any {usage['input_tokens'] + usage['output_tokens']:,} " in text_of(page, "unpaid")


def test_missed_slots_give_their_span_and_a_button(world, person):
    world.enabled(schedule="daily at 9:00", timezone="UTC")
    world.set_clock("2030-01-09T20:00")
    world.tick()
    [missed] = world.runs()
    assert "3 slots, from 2030-01-07 09:00:00 UTC to 2030-01-09 09:00:00 UTC." in missed["message"]
    person.client.cookies.set("remit-zone", "Asia%2FTokyo")
    paths = ("/inbox", "/tasks/job", f"/runs/{missed['id']}")
    for path in (*paths, "/runs"):
        assert "from Mon 7 Jan 2030, 18:00 JST to Wed 9 Jan 2030, 18:00 JST" in text_of(person.get(path)), path
    assert all('name="missed"' in person.get(path) for path in paths)
    person.post("/tasks/job/run", revision=1, missed="yes")
    assert not any('name="missed"' in person.get(path) for path in paths)


def test_deleting_or_revoking_a_parent_names_what_will_stop(world, person):
    world.enable_all(
        job={}, child={"after": "job"}, grandchild={"after": "child"}, timed={"after": "job", "schedule": "every 1h"}
    )
    for action in ("delete", "revoke"):
        assert re.search(rf'href="/tasks/\w+/{action}"', person.get("/tasks/job"))
        page = person.get(f"/tasks/job/{action}")
        assert text_of(page, "stopping", "</p>").endswith(": child, grandchild.")
        assert text_of(page, "continuing", "</p>").endswith(": timed.")


def test_duplicate_asks_for_a_name(world, person):
    world.enabled()
    assert 'value="job-copy"' in person.get("/tasks/job/duplicate")
    assert 'value="job"' in person.post("/tasks/job/duplicate", 409, revision=1, name="job")
    person.post("/tasks/job/duplicate", revision=1, name=" weekly ")
    assert names_on(person.get("/")) == ["job", "weekly"]


def test_a_child_that_was_moved_is_told_so(world):
    world.enable_all(old={}, new={}, child={"after": "old"})
    world.run("new")
    world.advance(minutes=1)
    propose.revise_task(world.session, "child", {"shell": "true", "after": "new"}, 1)
    world.approve("child", enable=True)
    assert "did not fire it: this task ran after old then." in " ".join(explain_task(world.session, "child").last)


def test_search_takes_words_in_any_order_case_and_script(world, person):
    world.apply(
        **{"backup-db-07": {"shell": "true"}, "backup-files": {"shell": "true"}},
        check={"shell": "echo ПРОВЕРКА", "description": "Überprüfung der Straße"},
    )
    for search in ("backup db", " DB  backup ", "backup-db", "backup_db", '"backup db"'):
        assert names_on(person.get(f"/?q={search}")) == ["backup-db-07"]
    for search in ("überprüfung", "u\u0308berpru\u0308fung", "uberprufung", "STRASSE", "проверка"):
        assert names_on(person.get(f"/?q={search}")) == ["check"]


def test_a_member_is_not_told_to_lift_a_halt(world, http):
    session = member(world)
    propose.add_task(session, "theirs", {"shell": "true"})
    theirs = Person(http, "second")
    approve(session, make_offers(session, ["theirs"], GrantTerms()), enable=False)
    halt.halt(world.session, "a leak")
    with pytest.raises(Refused, match=r"Only an admin can lift the halt\.$"):
        run_actions.start(session, "theirs")
    for path in ("/", "/tasks/theirs", "/settings"):
        page = theirs.get(path)
        assert "Only an admin can lift" in page and not re.search("See the switch|>[Ll]ift the halt", page)
