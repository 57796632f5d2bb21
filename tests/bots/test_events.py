"""What presses and replies do, through each service's own client library."""

import pytest

from remit.control import channels
from remit.control.bots import pairing
from remit.control.runs import decide
from remit.model.errors import Refused
from remit.operations.doctor.pairings import check_pairings
from tests.support.chat_services import OWNER, STRANGER, Slack, Telegram
from tests.support.cli import wait_for
from tests.support.model_server import call, finish
from tests.support.served import member

SCRIPT = "echo '<b>*a* & @channel</b>' >> ran"
only_telegram = pytest.mark.parametrize("service", [Telegram], indirect=True)


def ask(world, chat, name="job", **keys):
    """Fire a run that waits for approval, and return it with the message that has its buttons."""
    world.approved(name, **{"shell": SCRIPT, "approval": "required"} | keys)
    before, run = len(chat.posts), world.fire(name)
    world.tick()
    [post] = [post for post in chat.posts[before:] if post.buttons]
    return run, post, dict(post.buttons)


def audit(world, action):
    with world.store.read() as tx:
        return [entry.actor for entry in tx.audit.list_newest("owner", 100, None) if entry.action == action]


def say(chat, text, /, **options):
    """Write to the bot, and return its answer."""
    before = len(chat.posts)
    chat.write(text, **options)
    return chat.wait_for(lambda: chat.posts[before:])[0].text


def test_only_the_owners_press_counts_and_it_acts_once(world, chat):
    _, post, buttons = ask(world, chat)
    assert SCRIPT in post.text and "remit allow" not in post.text and post.chat == chat.private_chat(OWNER)
    assert "Only the task's owner" in chat.press_and_hear(post, buttons["Allow"], account=STRANGER)
    assert "only its Allow and Reject buttons" in say(chat, "yes", reply_to=post)
    assert world.outcomes() == ["waiting"]

    chat.failures[chat.edit_method] = [502]
    chat.cut()
    assert chat.press_and_hear(post, buttons["Allow"]).startswith("Allowed run")
    chat.repeat()
    actor = f"owner ({chat.name.title()} channel phone)"
    stale = chat.press_and_hear(post, buttons["Reject"])
    assert stale == f"Nothing was done, as this is settled. Allowed by {actor}." and len(chat.answers) == 3
    chat.wait_for(lambda: f"Allowed by {actor}." in post.text and not post.buttons)
    world.tick()
    assert (world.work / "ran").read_text() == "<b>*a* & @channel</b>\n"
    assert (audit(world, "allowed"), audit(world, "rejected"), audit(world, "paired")) == ([actor], [], [actor])


def test_replies_answer_a_question_and_go_on_from_a_result(model, world, chat):
    questions = call("ask", question="Which one?"), call("ask", question="Sure?")
    model.play(*questions, finish("success", "Bought the **blue** one."), finish())
    world.approved(prompt="Buy one.", model="scripted:any", permissions={"tools": ["ask"]}, notify={"when": "report"})
    world.start_clock()

    def wait_for_recorded(words):
        post = chat.wait_for_post(words)
        wait_for(lambda: world.execute(f"SELECT 1 FROM chat_posts WHERE message = '{post.id}'"))
        return post

    with world.serving():
        world.fire()
        first = wait_for_recorded("Which one?")
        assert "not paired" in say(chat, "The red one.", account=STRANGER)
        chat.write("The red one.", reply_to=first, account=STRANGER)
        chat.write("Blue & <small>, see https://shop.example/a?b=1&c=2", reply_to=first)
        second = wait_for_recorded("Sure?")
        assert "settled. Answered by owner" in say(chat, "No, green.", reply_to=first)
        chat.write("Yes.", reply_to=second)
        chat.write("And a lid.", reply_to=wait_for_recorded("Bought the"))
        chat.repeat()
        wait_for(lambda: world.outcomes() == ["succeeded"] * 2)
    assert model.requests[2].results == ["Blue & <small>, see https://shop.example/a?b=1&c=2", "Yes."]
    assert "And a lid." in str(model.requests[3].body) and len(audit(world, "replied")) == 1
    assert "Answered by owner" in first.text


def test_in_a_group_another_paired_person_cannot_decide(world, service, listening):
    world.configure(service.config)
    start, _, query = service.address.partition("?")
    channels.add(world.session, "team", f"{start}/{service.group}?{query}".rstrip("?"), shared=True, test=False)
    member(world)
    codes = {
        OWNER: pairing.create_code(world.session, "team"),
        STRANGER: pairing.create_code(world.session, "team", "second"),
    }
    with listening():
        for account, code in codes.items():
            assert f"for {code.pairing.owner}" in say(service, code.message, account=account, chat=service.group)
        script = "\n".join(f"echo {number} {'😀' * 20}" for number in range(130))
        _, post, buttons = ask(world, service, shell=script, notify="team")
        shown = "\n".join(each.text for each in service.posts[2:])
        assert post is service.posts[-1] and post.chat == service.group and len(service.posts) > 3
        assert all(line in shown for line in script.splitlines())
        assert "Only the task's owner" in service.press_and_hear(post, buttons["Allow"], account=STRANGER)
        assert service.press_and_hear(post, buttons["Reject"]).startswith("Rejected")
    assert world.outcomes() == ["rejected"]


@only_telegram
def test_a_request_that_was_settled_elsewhere_says_so_and_its_press_does_nothing(world, chat):
    run, post, buttons = ask(world, chat)
    decide.reject(world.session, run.id)
    chat.wait_for(lambda: "Rejected by tester." in post.text and not post.buttons)
    assert "Rejected by tester." in chat.press_and_hear(post, buttons["Allow"])

    _, post, buttons = ask(world, chat, "edited")
    world.apply(edited={"shell": "touch other", "approval": "required", "permissions": {"unconfined": True}})
    assert "Allowed" not in chat.press_and_hear(post, buttons["Allow"])
    world.tick()
    assert not list(world.work.glob("[ro][at]*")) and audit(world, "allowed") == []
    assert world.state("edited")[0] == "draft"


@only_telegram
def test_a_code_works_once_and_for_ten_minutes(world, service, code, listening):
    world.advance(minutes=11)
    fresh = pairing.create_code(world.session, "phone")
    with listening():
        assert "wrong, used or expired" in say(service, code.message)
        assert "Paired." in say(service, f"/start {fresh.code.lower()}")
        assert "wrong, used or expired" in say(service, fresh.message, account=STRANGER)
    assert [status.pairing.account for status in pairing.list_pairings(world.session)] == [OWNER]


def test_a_wrong_token_gets_no_code_and_is_not_shown(world, service):
    world.configure(service.config)
    channels.add(world.session, "phone", service.address.replace("dummy", "wrong", 1))
    with pytest.raises(Refused, match=r"(?s)cannot be paired.*token.*--replace") as refusal:
        pairing.create_code(world.session, "phone")
    assert "wrong" not in refusal.value.message


@only_telegram
def test_an_unpaired_account_does_nothing(world, chat):
    _, post, buttons = ask(world, chat)
    second = pairing.create_code(world.session, "phone")
    assert "Paired." in say(chat, second.message, account=STRANGER)
    assert "Only the task's owner" in chat.press_and_hear(post, buttons["Allow"])
    channels.remove(world.session, "phone")
    assert pairing.list_pairings(world.session) == [] and world.outcomes() == ["waiting"]


@pytest.mark.parametrize("service", [Slack], indirect=True)
def test_slack_may_move_the_socket(chat):
    [first] = chat.sockets
    chat.ask_to_reconnect()
    chat.wait_for(lambda: chat.sockets and first not in chat.sockets)
    assert "Nothing was done" in say(chat, "hello")


def test_a_message_waits_for_the_pairing_and_brings_its_files(world, service, code, listening):
    world.approved(shell='echo a,b > "$REMIT_ARTIFACTS/sales.csv"; echo Sold.', notify={"attach": ["*.csv"]})
    world.fire()
    world.tick()
    assert "no " + service.name.title() + " account is paired" in channels.find(world.session, "phone").error
    assert "reach nobody until you pair" in next(check_pairings(world.session)).message
    with listening():
        service.write(code.message)
        service.wait_for_post("Paired.")
    assert "No server is listening" in next(check_pairings(world.session)).message
    world.advance(seconds=5)
    world.tick()
    assert "Sold." in service.posts[1].text and (service.posts[2].text, service.posts[2].file) == (
        "sales.csv",
        b"a,b\n",
    )
