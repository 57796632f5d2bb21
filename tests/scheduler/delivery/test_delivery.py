import pytest
from standardwebhooks.webhooks import Webhook

from remit.control import channels, deliveries, secrets
from remit.control.runs import decide, run_actions
from remit.model.errors import Refused
from remit.model.worker import Role
from remit.scheduler.delivery.deliver import claim_due_deliveries
from tests.support.cli import wait_for
from tests.support.model_server import finish
from tests.support.receivers import Hook, Mailbox

ALWAYS = {"to": "ops", "when": "always"}


@pytest.fixture
def hook(world):
    with Hook() as hook:
        world.configure(f'[channels.ops]\nwebhook = "{hook.url}"')
        yield hook


def statuses(world):
    return [each.status for each in reversed(deliveries.list_deliveries(world.session, 10_000))]


def bodies(hook):
    return [request.json["data"]["body"] for request in hook.requests]


def run_and_sweep(world, name="job"):
    world.fire(name)
    return world.tick()


def test_a_message_links_to_the_pages_of_its_own_steps_and_of_no_others(world, hook):
    world.configure('[api]\nurl = "https://remit.example"')
    world.approved(shell="echo 'To go on: remit approve other'; false", notify="ops")
    run_and_sweep(world)
    run = world.runs()[0]["id"]
    [body] = bodies(hook)
    assert body.endswith(f"To go on: remit approve other\n\nSee the run: https://remit.example/runs/{run}")


@pytest.mark.parametrize(
    ("when", "events"),
    [
        ("failure", ["failure", "recovery"]),
        ("report", ["result", "failure", "recovery"]),
        ("always", ["result", "failure", "failure", "recovery", "result"]),
        ("never", []),
    ],
)
def test_when_a_shell_task_tells(world, hook, when, events):
    world.approved(shell=". ./step", notify={"to": "OPS", "when": when})
    for step in ("seq 2000", "false", "false", "true"):
        (world.work / "step").write_text(step)
        run_and_sweep(world)
    assert [request.json["type"] for request in hook.requests] == [f"remit.{event}" for event in events]
    if "result" in events:
        assert bodies(hook)[0].split() == [str(n) for n in range(1, 2001)]


def test_an_agents_report_arrives_word_for_word_by_webhook_and_by_mail(model, world, hook):
    report = 'It said "error 529" and "nothing to report".\n\n  <b>é</b> & *more*'
    model.play(finish("success", report), finish("nothing_to_report", "All quiet."))
    with Mailbox() as mailbox:
        world.configure(f'[channels.mail]\nurl = "{mailbox.url}"')
        world.approved(prompt="Report.", model="scripted:any", notify=["ops", "mail"])
        run = world.run()
        assert world.run()["deliveries"] == []
    assert [(each["to"], each["status"]) for each in run["deliveries"]] == [("mail", "delivered"), ("ops", "delivered")]
    [request], [mail] = hook.requests, mailbox.messages
    signed = Webhook(deliveries.get_signing_key(world.session)).verify(request.body, request.headers)
    assert (signed["data"]["body"], signed["data"]["run"]["id"]) == (report, run["id"])
    assert mail.get_body(["plain"]).get_content().replace("\r\n", "\n").rstrip("\n") == report


def test_only_the_delivery_is_retried_with_backoff_under_one_id_and_in_order(world, hook):
    hook.statuses += [502, 502]
    world.approved(shell="echo $REMIT_RUN_ID", notify=ALWAYS)
    run_and_sweep(world)
    run_and_sweep(world)
    for seconds, sent in ((1, 2), (3, 2), (1, 4)):
        world.advance(seconds=seconds)
        world.tick()
        assert len(hook.requests) == sent
    first, second = world.runs()
    assert [each.headers["webhook-id"] for each in hook.requests] == [first["deliveries"][0]["id"]] * 3 + [
        second["deliveries"][0]["id"]
    ]
    assert (world.outcomes(), len(first["attempts"]), statuses(world)) == (["succeeded"] * 2, 1, ["delivered"] * 2)


@pytest.mark.parametrize(("later", "status", "sent"), [({"seconds": 1}, "delivered", 2), ({"days": 7}, "dead", 1)])
def test_a_send_that_was_never_recorded_is_repeated_unless_it_is_stale(world, hook, later, status, sent):
    hook.statuses.append(502)
    world.approved(notify=ALWAYS)
    run_and_sweep(world)
    world.advance(seconds=1)
    with world.loop(Role.TICK) as dying, world.store.write() as tx:
        assert claim_due_deliveries(tx, dying.id, ())
    world.advance(**later)
    world.tick()
    assert (statuses(world), len(hook.requests)) == ([status], sent)
    assert len({request.headers["webhook-id"] for request in hook.requests}) == 1


def test_sends_that_were_cut_off_do_not_lengthen_the_wait_after_a_failure(world, hook):
    hook.statuses += [502, 502]
    world.approved(notify=ALWAYS)
    run_and_sweep(world)
    world.advance(seconds=1)
    for _ in range(5):
        with world.loop(Role.TICK) as dying, world.store.write() as tx:
            assert claim_due_deliveries(tx, dying.id, ())
    world.tick()
    world.advance(seconds=4)
    world.tick()
    assert (statuses(world), len(hook.requests)) == (["delivered"], 3)


def fail_for_hours(world, hook, *names):
    """Leaves each task's first message with an hour to wait, and the channel working."""
    hook.status = 503
    for name in names:
        world.approved(name, shell=". ./step", notify="ops")
        (world.work / "step").write_text("false")
        run_and_sweep(world, name)
    for _ in range(8):
        world.advance(hours=1)
        world.tick()
    (world.work / "step").write_text("true")
    hook.status = 200
    hook.requests.clear()


def titles(hook):
    return [request.json["data"]["title"] for request in hook.requests]


def test_a_new_message_ends_the_backoff_of_those_before_it_and_follows_them(world, hook):
    fail_for_hours(world, hook, "job")
    run_and_sweep(world)
    assert titles(hook) == ["job: failed", "job has recovered"]


def test_a_message_made_just_before_the_channel_recovers_waits_only_seconds(world, hook):
    fail_for_hours(world, hook, "job")
    hook.statuses += [503, 503]
    run_and_sweep(world)
    for seconds in (1, 4):
        world.advance(seconds=seconds)
        world.tick()
    assert titles(hook) == ["job: failed"] * 3 + ["job has recovered"]


@pytest.mark.parametrize("sign", ["message", "test"])
def test_any_message_that_arrives_ends_the_backoff_of_other_tasks(world, hook, sign):
    fail_for_hours(world, hook, "a", "b")
    world.approved(notify=ALWAYS)
    world.fire() if sign == "message" else channels.send_test_message(world.session, "ops")
    world.tick()
    assert (sorted(titles(hook)[1:]), set(statuses(world))) == (["a: failed", "b: failed"], {"delivered"})


def test_messages_that_a_working_channel_keeps_refusing_cost_one_try_for_each_that_arrives(world, hook):
    fail_for_hours(world, hook, "a", "b")
    world.approved(notify=ALWAYS)
    hook.statuses += [200, 500, 200, 500]
    run_and_sweep(world)
    run_and_sweep(world)
    assert (titles(hook)[::2], sorted(titles(hook)[1::2])) == (["job"] * 2, ["a: failed", "b: failed"])


def test_a_new_message_waits_out_a_retry_after_and_no_more(world, hook):
    fail_for_hours(world, hook, "job")
    hook.statuses.append((429, {"Retry-After": 90}))
    world.advance(hours=1)
    world.tick()
    run_and_sweep(world)
    world.minute()
    assert len(hook.requests) == 1
    world.minute()
    assert statuses(world) == ["delivered"] * 2


def test_a_dead_letter_is_listed_and_can_be_resent(world, hook):
    hook.statuses.append(410)
    world.approved(notify=ALWAYS)
    run_and_sweep(world)
    [dead] = deliveries.list_deliveries(world.session, 10, dead_only=True)
    assert (world.notices(), f"remit resend {dead.id[:8]}" in world.messages()[0]) == (["undelivered"], True)
    deliveries.resend(world.session, [dead.id[:8]])
    world.tick()
    assert ([each.headers["webhook-id"] for each in hook.requests], world.notices()) == ([dead.id] * 2, [])
    with pytest.raises(Refused, match="not a dead letter"):
        deliveries.resend(world.session, [dead.id])


def test_a_destination_that_hangs_delays_no_run_and_no_other_channel(world, hook):
    with Hook(status=Hook.HANG) as stuck:
        world.configure(f'[channels.stuck]\nwebhook = "{stuck.url}"')
        world.approved(notify={"to": ["ops", "stuck"], "when": "always"})
        with world.serving():
            for count in (1, 2, 3):
                world.fire()
                hook.wait_for(count)
            assert (world.outcomes(), len(stuck.wait_for())) == (["succeeded"] * 3, 1)
            stuck.release()
            wait_for(lambda: statuses(world) == ["delivered"] * 6)


def test_always_includes_a_run_that_is_cancelled_between_attempts(world, hook):
    world.approved(shell="false", retries=1, notify=ALWAYS)
    run_and_sweep(world)
    run_actions.cancel(world.session, "job")
    world.tick()
    assert [request.json["data"]["run"]["status"] for request in hook.requests] == ["cancelled"]


def test_a_backlog_stays_bounded(world, hook, monkeypatch):
    monkeypatch.setattr("remit.transitions.notices.PENDING_DELIVERIES", 2)
    hook.status = 503
    world.approved(notify=ALWAYS)
    for _ in range(5):
        run_and_sweep(world)
    assert (statuses(world), world.notices()) == (["pending", "dead", "dead", "pending", "pending"], ["undelivered"])


def test_a_channel_takes_its_secrets_from_the_owner_and_a_run_leaks_none_into_it(world, hook):
    world.configure('[channels.hidden]\nwebhook = "${HOOK}"')
    secrets.put(world.session, "TOKEN", "a-made-up-value")
    world.approved(shell="echo $TOKEN", permissions={"secrets": "TOKEN"}, notify={"to": "hidden", "when": "report"})
    run_and_sweep(world)
    assert "remit secret set HOOK" in world.runs()[0]["deliveries"][0]["error"]
    secrets.put(world.session, "HOOK", hook.url)
    world.minute()
    assert bodies(hook) == ["[secret hidden]\n"]


def test_a_channel_can_be_tried(world, hook):
    assert channels.send_test_message(world.session, "ops") == "ops"
    hook.status = 404
    with pytest.raises(Refused, match="404"):
        channels.send_test_message(world.session, "ops")


def test_an_error_of_remits_own_does_not_hold_a_channel(world, hook, monkeypatch):
    world.approved(notify=ALWAYS)
    with monkeypatch.context() as patched:
        patched.setattr("remit.scheduler.delivery.sender.send_message", lambda *_: {}[hook.url])
        run_and_sweep(world)
    [waiting] = deliveries.list_deliveries(world.session, 1)
    assert (waiting.status, waiting.error) == ("pending", "Remit met an error of its own (KeyError).")
    world.minute()
    assert statuses(world) == ["delivered"]


def test_a_request_that_is_resent_after_it_was_settled_says_so_to_a_person(world, hook):
    hook.statuses = [400]
    with Hook(400) as phone:
        world.configure(f'[channels.phone]\nurl = "ntfy://{phone.url.split("/")[2]}/topic"')
        world.approved(approval="required", notify={"to": ["ops", "phone"]})
        run = world.fire("job")
        world.tick()
        decide.reject(world.session, run.id)
        deliveries.resend(world.session, None)
        world.tick()
    first, second = (request.json for request in phone.requests)
    assert (first["title"], second["title"]) == ("job is waiting for approval", "job no longer waits for you")
    assert "Rejected by tester." in second["message"]
    assert hook.requests[0].json == hook.requests[1].json
