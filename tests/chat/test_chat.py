"""`remit chat` and a draft from a description, against a scripted model."""

import io
import json

import pytest

from remit.chat import turn_client as limits
from remit.chat.conversation import Conversation
from remit.chat.drafting import draft_from_description
from remit.cli.commands.chat import run_conversation
from remit.cli.terminal import Terminal
from remit.control import secrets
from remit.control.queries import inspect
from remit.model.errors import RemitError
from tests.support.model_server import APIS, Call, Hang, HttpError, ModelServer, call, reply
from tests.support.served import member
from tests.support.terminal import at_terminal

SUMMARY = call(
    "schedule_create",
    name="new-issues",
    prompt="Summarise the issues opened since the last run.",
    schedule="weekdays at 8am",
    hosts=["api.github.com"],
)


@pytest.fixture
def chat(world, model, monkeypatch, capsys):
    monkeypatch.chdir(world.work)

    def with_piped_input(first, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        run_conversation(Terminal(False), world.session, first, "scripted:any")
        return capsys.readouterr().out

    return with_piped_input


def on(name, tool, **arguments):
    """A call for the task that the model's last call listed under that name."""

    def step(request):
        [task] = [each for each in json.loads(request.results[-1])["tasks"] if each["name"] == name]
        return call(tool, schedule_id=task["id"], expected_revision=task["revision"], **arguments)

    return step


def failure(use_case, *arguments):
    with pytest.raises(RemitError) as raised:
        use_case(*arguments)
    return raised.value


def test_a_sentence_gives_a_draft_and_its_review(world, model, chat):
    model.play(SUMMARY, "I have drafted it.")
    shown = chat("every weekday at 8, summarise new issues")
    task = world.task("new-issues")
    assert (task["state"], task["grant"], task["definition"]["model"]) == ("draft", None, "scripted:any")
    for words in ("│ I have drafted it.", "│ Summarise the issues", "api.github.com", "It may never", "08:00"):
        assert words in shown
    assert "remit approve new-issues --enable" in shown
    assert "Monday 2030-01-07 08:00 in UTC" in model.requests[0].text and "Never guess" in model.requests[0].text
    assert len(model.requests[0].tools) == 8


@pytest.mark.parametrize(("answer", "state"), [(" Yes \r\n", "paused"), ("n\n", "enabled"), ("", "enabled")])
def test_pausing_lists_first_asks_which_and_waits_for_a_yes(world, model, chat, answer, state):
    for name, when in (("sales-briefing", "weekdays at 8am"), ("team-briefing", "0 9 * * 1-5")):
        world.enabled(name, when, shell="echo private-words")
    which = "Two match: sales-briefing and team-briefing. Which one?"
    model.play(call("schedule_list"), which, on("team-briefing", "schedule_pause"), "Paused it.")
    shown = chat("pause the Mon-Fri briefing", f"the team one\n{answer}")
    order = [f"│ {which}", "A model asks to pause team-briefing, revision 1", "Mon 2030-01-07 09:00", "Go ahead?"]
    assert sorted(order, key=shown.index) == order
    assert (world.state("team-briefing")[0], world.state("sales-briefing")[0]) == (state, "enabled")
    assert "the team one" in model.requests[2].text and "private-words" not in model.requests[-1].text
    if state == "paused":
        change = inspect.list_changes(world.session, None, 1)[0]
        assert (change.actor, change.detail) == ("tester through chat", {"confirmed_by": "owner"})
    else:
        assert "team-briefing was left as it is" in shown and "declined" in model.requests[-1].results[-1]


def test_at_a_terminal_the_person_approves_a_draft_and_then_an_update(remit):
    update = on("new-issues", "schedule_update", schedule="weekdays at 9am")
    with ModelServer(SUMMARY, "Drafted.", call("schedule_list"), update, "Proposed.") as server:
        remit.configure(f'[agent]\nmodel = "scripted:any"\n{server.provider()}')
        status, shown = at_terminal(remit, "chat", "every weekday at 8", typed="y\nmake it 9\ny\ny\nexit\n")
    assert status == 0 and "+schedule: weekdays at 9am" in shown, shown
    task = remit.json("show", "new-issues")
    assert (task["state"], task["revision"]) == ("enabled", 2) and "through" not in task["grant"]["grantor"]


def test_a_draft_that_is_deleted_in_the_same_turn_gets_no_review(world, model, chat):
    model.play(SUMMARY, call("schedule_list"), on("new-issues", "schedule_cancel"), "Gone again.")
    assert "It may" not in chat("make it and drop it", "y\n") and world.state("new-issues")[0] == "deleted"


def test_faulty_calls_go_back_to_the_model(world, model, chat):
    model.play(reply(Call("schedule_list", "{"), call("approve"), call("schedule_create", env={})), "\x1b[2JSorry.")
    shown = chat("do it")
    codes = [word for result in model.requests[1].results for word in ("bad-input", "unknown-tool") if word in result]
    assert codes == ["bad-input", "unknown-tool", "bad-input"]
    assert "Not done: env: unknown key" in shown and "│ Sorry." in shown and "\x1b" not in shown


@pytest.mark.parametrize(
    ("step", "code", "words"),
    [
        (HttpError(401), "model", "wants a key"),
        (HttpError(404), "model", "does not know the model"),
        (call("schedule_list"), "budget", "made 12 requests"),
        (reply(call("schedule_list"), tokens=(150_000, 10)), "budget", "tokens of a budget of 200,000"),
        (reply(SUMMARY, out_of_tokens=True), "budget", "too long"),
        (reply(*[SUMMARY] * 21), "budget", "over 20 calls"),
    ],
)
def test_a_turn_that_fails_says_why(world, model, chat, step, code, words):
    model.play(step)
    error = failure(chat, "hello")
    assert error.code == code and words in error.message and inspect.list_tasks(world.session) == []


def test_a_turn_is_bounded_in_cost_and_time(world, model, chat, monkeypatch):
    world.home.config.write_text(model.provider(price=(3000, 0)))
    model.play(call("schedule_list"))
    assert "of a budget of $0.50" in failure(chat, "hello").message and len(model.requests) == 2
    monkeypatch.setattr(limits, "REPLY_SECONDS", 0.2)
    model.play(Hang())
    assert failure(chat, "hello").code == "timeout"


def test_old_turns_are_forgotten(world, model):
    model.play("Noted.")
    conversation = Conversation(world.session, "scripted:any")
    for number in range(6):
        list(conversation.take_turn(f"turn-{number} {'x' * 19_000}"))
    assert [f"turn-{number}" in model.requests[-1].text for number in range(6)] == [False] * 2 + [True] * 4


def test_the_environments_key_is_the_first_owners_alone(world, model, monkeypatch):
    world.home.config.write_text(model.provider(key_variable="SCRIPTED_KEY"))
    monkeypatch.setenv("SCRIPTED_KEY", "from-the-environment")
    model.play("Hello.")
    second = member(world)

    def key_of(session):
        list(Conversation(session, "scripted:any").take_turn("hello"))
        return model.requests[-1].key

    assert failure(key_of, second).code == "secret-missing"
    assert key_of(world.session) == "from-the-environment"
    for session in (world.session, second):
        secrets.put(session, "SCRIPTED_KEY", f"kept-by-{session.actor.owner}")
        assert key_of(session) == f"kept-by-{session.actor.owner}"


@pytest.mark.parametrize("api", APIS)
def test_a_description_gives_a_draft(world, model, api):
    world.home.config.write_text(f'[agent]\nmodel = "scripted:any"\n{model.provider(api=api)}')
    model.play(call("schedule_preview", schedule="weekdays at 8am"), SUMMARY)
    task = draft_from_description(world.session, "every weekday at 8, summarise new issues")
    assert (task.name, task.state) == ("new-issues", "draft")
    assert model.requests[0].tools == ["schedule_preview", "schedule_create"] and len(model.requests) == 2


def test_a_description_that_gives_no_draft_says_why(world, model):
    assert failure(draft_from_description, world.session, "something").code == "no-model"
    world.configure('[agent]\nmodel = "scripted:any"')
    world.enabled()
    model.play("At what time?")
    error = failure(draft_from_description, world.session, "summarise new issues")
    assert error.code == "model-asks" and error.message.endswith("At what time?")
    model.play(call("schedule_cancel", schedule_id=world.task()["id"], expected_revision=1), "I cannot.")
    assert failure(draft_from_description, world.session, "delete job").code == "unknown-tool" and world.notices() == []
    world.configure("[scheduler]\nworkers = 0")
    assert failure(draft_from_description, world.session, "anything").code == "tools-off"
