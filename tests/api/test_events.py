from contextlib import ExitStack
from itertools import islice

import pytest

from remit.api.routes import events as streams
from remit.api.shapes.derive import derive_shape
from remit.control.accounts import tokens
from remit.control.documents.runs import RunDocument
from remit.control.documents.system import ChangeDocument, NoticeDocument
from remit.control.queries import feed
from remit.control.queries.inspect import Receipt
from remit.control.runs import run_actions
from remit.control.tasks import propose
from tests.api.routes import events, fault
from tests.support.cli import wait_for
from tests.support.served import member

DOCUMENTS = {"run": RunDocument, "notice": NoticeDocument, "audit": ChangeDocument}


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(streams, "POLL_SECONDS", 0.02)


def gist(event):
    derive_shape(DOCUMENTS[event["event"]]).model_validate(data := event["data"], extra="forbid")
    return data.get("status") or data.get("action") or data["kind"]


def drained(followed):
    return [each for batch in iter(followed.poll, []) for each in batch]


def statuses(news):
    return {each.item.run.id: each.item.run.status for each in news if isinstance(each.item, Receipt)}


def test_the_stream_tells_of_runs_notices_and_changes_and_resumes(world, admin):
    world.approved(shell="until test -e go; do sleep 0.02; done; false")
    with admin.stream("GET", "/events") as response:
        stream = events(response)
        assert next(stream)["event"] == "ready"
        world.fire()
        assert [gist(each) for each in islice(stream, 2)] == ["ran", "queued"]
        with world.serving():
            last = next(stream)
            assert gist(last) == "running"
            response.close()
            (world.work / "go").touch()
            wait_for(lambda: world.outcomes() == ["exit-code"])
    with admin.stream("GET", "/events", headers={"Last-Event-ID": last["id"]}) as response:
        assert [gist(each) for each in islice(events(response), 1, 3)] == ["failed", "failure"]
    assert fault(admin.get("/events", headers={"Last-Event-ID": "1.2"})) == (400, "bad-cursor")


def test_no_end_is_lost_from_any_position(world):
    world.approved(overlap="queue")
    followed = feed.follow(world.session)
    ids = [world.fire().id for _ in range(60)]
    run_actions.cancel(world.session, world.fire().id)  # one that ends behind all those that are live
    early = drained(followed)
    for each in ids:
        run_actions.cancel(world.session, each)
    news = early + drained(followed)
    assert not followed.live
    for at in range(0, len(news), 17):
        told = statuses(news[: at + 1]) | statuses(drained(feed.follow(world.session, news[at].position)))
        assert told == statuses(news) and [told[each] for each in ids] == ["cancelled"] * 60


def test_a_run_that_was_live_before_the_stream_began_is_followed(world):
    world.approved()
    run = world.fire()
    followed = feed.follow(world.session)
    assert followed.poll() == []
    run_actions.cancel(world.session, run.id)
    assert statuses(followed.poll()) == {run.id: "cancelled"}


def test_no_position_gives_another_owners_news(world):
    second = member(world)
    world.approved(shell="false")
    world.run()
    world.fire()
    propose.add_task(second, "mine", {"shell": "true"})
    for position in ("0.0.0", "2.0.0.1.2"):
        assert {each.item.owner for each in drained(feed.follow(second, position))} == {"second"}


def test_a_position_from_a_later_store_misses_nothing_new(world):
    world.approved()
    followed = feed.follow(world.session, "99.99.99.50")
    run = world.fire()
    assert statuses(followed.poll()) == {run.id: "queued"}


@pytest.mark.parametrize("end", ["revoked", "expired", "closing"])
def test_the_stream_is_kept_alive_until_it_must_end(world, http, admin, monkeypatch, end):
    monkeypatch.setattr(streams, "KEEP_ALIVE_SECONDS", 0)
    with admin.stream("GET", "/events") as response:
        stream = events(response)
        assert list(islice(stream, 2))[1] == {"": "ping"}
        if end == "revoked":
            tokens.revoke(world.session, "t1")
        world.advance(days=91 if end == "expired" else 0)
        http.service.is_closing = end == "closing"
        rest = [each["data"]["error"]["message"] for each in stream if "data" in each]
    assert [end in message for message in rest] == ([] if end == "closing" else [True])


def test_an_owner_has_only_so_many_streams(world, api, admin, monkeypatch):
    monkeypatch.setattr(streams, "MAX_STREAMS", 2)
    member(world)
    with ExitStack() as stack:
        clients = (admin, admin, api(), api("schedule.read", owner="second"))
        opened = [stack.enter_context(client.stream("GET", "/events")) for client in clients]
        assert [each.status_code for each in opened] == [200, 200, 429, 200]
        opened[0].close()
        wait_for(lambda: admin.head("/events").status_code == 200)
