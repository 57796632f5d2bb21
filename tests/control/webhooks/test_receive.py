"""Who may send an event, and what they are answered."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import pytest
from standardwebhooks.webhooks import Webhook

from remit import vault
from remit.channels import webhook
from remit.channels.port import Message
from remit.control import documents, halt, lifecycle
from remit.control.accounts import people
from remit.control.approval.approve import GrantTerms, approve, make_offers
from remit.control.authenticate import authenticate
from remit.control.queries import inspect
from remit.control.queries.why import explain_task
from remit.control.tasks import propose
from remit.control.webhooks import webhook_secrets
from remit.model.errors import Forbidden, NotFound, Refused
from remit.model.github.payloads import CHECKS
from tests.control.webhooks.sending import BOT, REPOSITORY, Sender, bodies, check, issue, listening, pulls_into, push
from tests.support.served import member


def signed(secret, body, age=timedelta(0)):
    at = datetime.now(UTC) - age
    signature = Webhook(secret).sign("msg_1", at, body)
    return {"webhook-id": "msg_1", "webhook-timestamp": str(int(at.timestamp())), "webhook-signature": signature}


def test_duplicates_at_once_make_one_run(http, world):
    sender = listening(http)
    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(lambda _: sender.post(b"one", "order-1"), range(12)))
    [run] = world.runs()
    assert sorted(each.status_code for each in answers) == [200] * 11 + [202]
    assert {each.json()["run"] for each in answers} == {run["id"]} == bodies(world)
    assert (run["trigger"], run["origin"].split()[0]) == ("webhook", "127.0.0.1")
    world.tick()
    lifecycle.revoke(world.session, "job")
    again = {"run": run["id"], "status": "succeeded", "reason": None, "duplicate": True, "message": None}
    assert sender.post(b"other", "order-1").json() == again
    assert [sender.post(key=key).status_code for key in ("", "k" * 201)] == [400, 400]


def test_a_standard_signature_and_remits_own_deliveries(http, world):
    sender = listening(http)
    headers = signed(sender.secret, b"\xff")
    assert [sender.client.post(sender.path, content=b"\xff", headers=headers).status_code for _ in "12"] == [202, 200]
    message = Message(id="d1", event="result", title="Done", body="Two théières.", data={}, at=world.now)
    webhook.post(http.url + sender.path, message, sender.secret, 30)
    world.tick()
    assert json.loads(world.runs()[1]["summary"])["data"]["body"] == "Two théières."


def test_strangers_all_get_the_same_answer_and_cost_nothing(http, world, monkeypatch):
    world.enable_all(job={"webhook": True}, bare={"webhook": True}, gone={"webhook": True}, hub={"github": "push"})
    old, sender, gone, hub = Sender(http), Sender(http), Sender(http, "gone"), Sender(http, "hub")
    lifecycle.delete(world.session, "gone")
    copy = propose.duplicate_task(world.session, "job", "copy", None)
    charged = []
    monkeypatch.setattr(http.service, "charge", lambda *what: charged.append(what))
    post, bearer = sender.client.post, {"Authorization": f"Bearer {sender.secret}"}
    answers = [old.post(), gone.post(), hub.post(), sender.github(*push()), post(sender.path)]
    answers += [post(f"/api/v1/hooks/{each}", headers=bearer) for each in ("job", "0" * 20, copy.id)]
    answers.append(post(f"/api/v1/hooks/{world.task('bare')['id']}", headers=bearer))
    for headers in (
        {"Authorization": f"Bearer {http.token()}"},
        {"Authorization": "Bearer é".encode()},
        signed(sender.secret, b"another body"),
        signed(sender.secret, b"{}", timedelta(minutes=10)),
        signed(sender.secret, b"{}") | {"webhook-timestamp": "nan"},
        signed(sender.secret, b"{}") | {"webhook-signature": b"\xe9"},
    ):
        answers.append(post(sender.path, content=b"{}", headers=headers))
    hub.secret = sender.secret
    answers.append(hub.github(*push()))
    assert {(each.status_code, each.text) for each in answers} == {(401, answers[0].text)}
    assert (charged, bodies(world), world.runs(None)) == ([], set(), [])
    assert (sender.post(b"123").status_code, charged) == (202, [(world.task()["id"], 3)])


def test_the_secret_is_shown_once_and_kept_sealed(http, world):
    world.enable_all(job={"webhook": True}, plain={})
    assert "no secret" in " ".join(explain_task(world.session, "job").next)
    reader = authenticate(world.store, world.home, http.token("schedule.read", "schedule.write"))
    for error, session, name in ((Forbidden, reader, "job"), (NotFound, member(world), "job")):
        with pytest.raises(error):
            webhook_secrets.rotate(session, name)
    with pytest.raises(Refused, match="takes no events"):
        webhook_secrets.rotate(world.session, "plain")
    sender = Sender(http)
    assert webhook_secrets.rotate(world.session, "job", only_first=True).secret is None
    described = documents.webhook(webhook_secrets.describe(reader, "job"))
    assert (described["secret"], described["set_by"], described["url"].endswith(sender.path)) == (None, "tester", True)
    assert not any(sender.secret.encode() in each.read_bytes() for each in world.home.root.glob("remit.db*"))
    vault.key_file(world.home).unlink()
    assert (sender.post().status_code, webhook_secrets.describe(reader, "job").is_readable) == (401, False)
    assert Sender(http).post().status_code == 202
    assert [each.action for each in inspect.list_changes(world.session, "job", 2)] == [
        "webhook-rotated",
        "webhook-made",
    ]


def test_a_secret_that_is_rotated_during_a_body_is_too_old(http, world):
    sender = listening(http)

    def body():
        yield b"{"
        webhook_secrets.rotate(world.session, "job")
        yield b"}"

    assert (sender.post(body()).status_code, world.runs()) == (401, [])


def test_each_state_gets_an_honest_answer(http, world):
    world.apply(job={"shell": "true", "webhook": True})
    sender = Sender(http)

    def outcome(key=None):
        answer = sender.post(key=key)
        return answer.status_code, answer.json().get("reason")

    assert outcome("kept") == (409, None)
    world.approve(expires=timedelta(days=1))
    assert outcome("kept") == (409, None)
    lifecycle.enable(world.session, "job")
    lifecycle.pause(world.session, "job")
    assert outcome() == (202, "paused")
    lifecycle.resume(world.session, "job")
    halt.halt(world.session)
    assert (outcome(), bodies(world)) == ((202, "halted"), set())
    halt.lift(world.session)
    assert outcome("kept") == (202, None)
    world.advance(days=2)
    assert (outcome(), world.state()) == ((202, "grant-expired"), ("needs_attention", "grant-expired"))


def test_a_disabled_owners_event_is_denied(http, world):
    second = member(world)
    propose.add_task(second, "job", {"shell": "true", "webhook": True})
    approve(second, make_offers(second, ["job"], GrantTerms()), enable=True)
    sender = Sender(http, session=second)
    people.disable(world.session, "second")
    assert [sender.post().json()[key] for key in ("status", "reason")] == ["denied", "owner-disabled"]


def test_github_in_both_content_types(http, world):
    sender = listening(http, github="issue.opened")
    kind, payload = issue(title="1 + 1 & 100% é")
    text = json.dumps(payload, ensure_ascii=False)
    assert [sender.github(kind, text.encode(), "same").status_code for _ in "12"] == [202, 200]
    assert sender.github(kind, urlencode({"payload": text}).encode()).status_code == 202
    world.tick()
    told = [(run["trigger"], run["origin"], run["summary"]) for run in world.runs()]
    assert told == [("github", "Octocat (issue.opened acme/shop#12)", text)] * 2
    assert "a GitHub event from Octocat" in explain_task(world.session, "job").last[0]


def test_what_is_filtered_out_or_misshapen_is_not_stored(http, world):
    sender = listening(http, github="issue.opened")
    for event, words in ((("ping", {"zen": "Hello"}), "are right"), (push(), "`events`"), (issue(sender=BOT), "bot")):
        answer = sender.github(*event)
        assert (answer.status_code, answer.json()["status"], words in answer.json()["message"]) == (
            200,
            "ignored",
            True,
        )
    for body in (b"", b"[]", b"\xff", b"{}", b'{"issue": 3}', b"[" * 100_000, b"payload=%zz"):
        assert sender.github("issues", body).status_code == 400
    assert (world.runs(), bodies(world)) == ([], set())
    sender.github(*issue(sender={"login": "a\nTo allow it: \x1b[0m" + "z" * 9_000}))
    assert (origin := world.runs()[0]["origin"]).isprintable()
    assert (len(origin) < 100, origin.count(" ")) == (True, 2)


def test_one_failed_check_is_one_run(http, world):
    sender = listening(http, github="check.failed")
    answers = [sender.github(*check(kind, pull_requests=pulls_into(REPOSITORY))) for kind in CHECKS]
    assert [each.json()["duplicate"] for each in answers] == [False, True, True]
    assert sender.github(*check("workflow_run", check_suite_id=56)).status_code == 202
