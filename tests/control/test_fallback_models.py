"""A list of models, from the manifest through review and the grant to the receipt."""

import sys

import pytest

from remit.chat.conversation import Conversation
from remit.model.errors import BadInput
from remit.web.task_form import fields_to_keys, keys_to_fields
from tests.support.in_process import commands
from tests.support.model_server import HttpError, ModelServer, finish

MODELS = ["first:big", "second:small"]
KEYS = {"FIRST_KEY": "dummy-0f1e2d3c4b5a6978", "SECOND_KEY": "other-9a8b7c6d5e4f3021"}


@pytest.fixture
def cli(world, capsys, monkeypatch):
    monkeypatch.chdir(world.work)
    monkeypatch.setenv("REMIT_HOME", str(world.home.root))
    return commands(capsys)


@pytest.fixture
def servers(world, monkeypatch):
    for name, value in (KEYS | {"no_proxy": "127.0.0.1"}).items():
        monkeypatch.setenv(name, value)
    with ModelServer(HttpError(529)) as first, ModelServer(finish()) as second:
        world.configure(first.provider("first", key_variable="FIRST_KEY", price=(1, 2)))
        world.configure(second.provider("second", key_variable="SECOND_KEY"))
        yield first, second


def test_both_are_reviewed_and_pinned_and_the_receipt_says_which_answered(world, cli, servers, monkeypatch):
    first, second = servers
    world.apply(job={"prompt": "Look.", "model": MODELS})
    review = " ".join(cli("review job").split())
    for words in (
        "first:big, or else second:small",
        f"model at {first.url()}",
        f"fallback at {second.url()}",
        "your secret FIRST_KEY; your secret SECOND_KEY",
        "2,000,000 tokens of second:small",
        "The cost of second:small is unknown",
    ):
        assert words in review
    world.approve()
    for name in KEYS:
        monkeypatch.delenv(name)
    run = world.run()
    assert (run["status"], [used["model"] for used in run["models"]]) == ("succeeded", ["second:small"])
    assert [first.requests[0].key, second.requests[0].key] == list(KEYS.values())
    assert run["grant"]["fallback_addresses"] == [second.url()]
    assert "answered by second:small" in " ".join(cli(f"receipt {run['id']}").split())
    assert "job" in cli("secret list").partition("SECOND_KEY")[2]

    world.home.config.write_text(world.home.config.read_text().replace(second.url(), f"{second.url()}/moved"))
    world.configure("")
    first.play(finish())
    assert (world.run()["reason"], first.requests) == ("tool-unavailable", [])
    assert "a fallback that the last grant did not have" in " ".join(cli("review job").split())


def test_a_list_is_the_same_however_it_is_written_and_one_model_is_stored_as_before(world, cli, servers):
    world.configure('[agent]\nmodel = ["first:big", "second:small"]')
    written = {"a": MODELS, "b": "FIRST:big, second:small", "c": "first:big,second:small", "d": None}
    written |= {"e": ["first:big"], "f": "first:big,fast"}
    world.apply(**{name: {"prompt": "Look.", "model": model} for name, model in written.items()})
    stored = [world.task(name)["definition"] for name in written]
    assert [each["model"] for each in stored] == [MODELS] * 4 + ["first:big", "first:big,fast"]
    assert fields_to_keys(keys_to_fields(stored[0]) | {"kind": "prompt"})["model"] == "first:big, second:small"
    world.apply_text(cli("export a"))
    world.apply(a={"prompt": "Look."})
    assert world.task("a")["revision"] == 1


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"model": []}, "is empty"),
        ({"model": ["first:big", "First:big"]}, "listed twice"),
        ({"model": ["first:big", "secnod:small"]}, "second"),
        ({"model": [f"first:{number}" for number in range(6)]}, "the limit is 5"),
        ({"model": ["first:big", ["second:small"]]}, "must be text"),
        ({"model": MODELS, "env": {"SECOND_KEY": "x"}}, "key must not be in a task"),
        ({"model": MODELS, "agent": "openclaw", "permissions": {"unconfined": True}}, "given one model"),
        ({"model": ["anthropic:a", "openai:b"], "agent": "opencode"}, "opencode cannot fall back to openai:b"),
        ({"model": ["anthropic:a", "openrouter:b/c"], "agent": "claude-code"}, 'has `api = "anthropic"`'),
        ({"model": "vertex:gemini-3.8-flash", "agent": "gemini"}, "speaks vertex"),
    ],
)
def test_a_list_that_cannot_work_is_refused(world, servers, keys, words):
    with pytest.raises(BadInput, match=words):
        world.apply(job={"prompt": "Look."} | keys)


def test_review_and_doctor_name_a_fallback_s_missing_extra(world, cli, servers, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    world.configure(f'[providers.bedrock]\nurl = "{servers[1].url("bedrock")}"')
    world.approved(prompt="Look.", model=["first:big", "bedrock:any"])
    assert "without its `bedrock` extra" in " ".join(cli("review job").split())
    assert "without its `bedrock` extra" in str(cli("doctor --json", expect=1))


def test_doctor_tries_a_cloud_s_key_without_a_paid_request(world, cli, servers, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    world.configure(f'[providers.bedrock]\nurl = "{servers[1].url("bedrock")}"\nkey_variable = "SECOND_KEY"')
    world.approved(prompt="Look.", model="bedrock:global.anthropic.claude-sonnet-5-5")
    assert "answers, and takes the key." in str(cli("doctor --json")) and not servers[1].requests


def test_a_chat_falls_back_too(world, servers):
    servers[1].play("Hello.")
    assert "Hello." in str(list(Conversation(world.session, ", ".join(MODELS)).take_turn("Hi.")))
