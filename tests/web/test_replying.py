"""Replying to a run on its page and in the API."""

from tests.api.routes import checked, fault
from tests.support.model_server import finish


def test_the_page_and_the_api_queue_a_reply_through_the_gate(model, world, http, person):
    model.play(finish())
    world.approved(prompt="Mend the lid.", model="scripted:small", approval="required")
    first = world.run()["id"]
    assert 'id="reply"' not in person.get(f"/runs/{first}")
    person.post(f"/runs/{first}/allow")
    world.tick()
    assert 'id="reply"' in person.get(f"/runs/{first}")

    page = person.get(person.post(f"/runs/{first}/reply", reply="<b>Again</b>"))
    assert "The reply says" in page and "&lt;b&gt;Again" in page and "<b>Again" not in page
    waiting = world.runs()[-1]
    assert (waiting["status"], waiting["trigger"]) == ("waiting", "reply")
    refused = person.post(f"/runs/{waiting['id']}/reply", expect=409, reply="Typed with care")
    assert "has not finished" in refused and "Typed with care</textarea>" in refused

    api = checked(http.anonymous())
    api.headers["Authorization"] = f"Bearer {http.token('admin')}"
    assert fault(api.post(f"/runs/{waiting['id']}/reply", json={"text": "Now."})) == (409, "live")
    made = api.post(f"/runs/{first}/reply", json={"text": "Now."})
    assert (made.status_code, made.json()["parent"], made.json()["reason"]) == (201, first, "overlap")
