import json

import pytest

from remit.config import OpenClawSection
from remit.control import secrets
from remit.control.approval.approve import GrantTerms, make_offers
from remit.control.approval.review import build_reviews
from remit.model.errors import BadInput
from remit.model.grants.grant import Rights

TURN = {"prompt": "Sum up the night.", "agent": " OpenClaw", "permissions": {"unconfined": True}}


def test_what_cannot_be_held_is_refused(world):
    for keys, words in [
        ({"permissions": {}}, "outside the sandbox"),
        ({"permissions": {"unconfined": True, "tools": ["fetch"]}}, "has its own"),
        ({"permissions": {"unconfined": True, "secrets": ["KEY"]}}, "only a `precheck`"),
        ({"env": {"A": "b"}}, "only a `precheck`"),
        ({"budget": {"run": 1}}, "no cost"),
        ({"limits": {"memory": "1GB"}}, "does not start"),
        ({"repository": "github:owner/name"}, "its own workspace"),
        ({"model": "modèle"}, "as OpenClaw does"),
        ({"timeout": "none"}, "must have a timeout"),
        ({"agent": "openclow"}, "openclaw"),
    ]:
        with pytest.raises(BadInput, match=words):
            world.apply(job=TURN | keys)
    world.apply(job=TURN)
    for rights in (Rights(tools=("fetch",)), Rights(secrets=("KEY",))):
        with pytest.raises(BadInput):
            world.approve(allow=rights)


def test_a_model_is_never_taken_from_another_agent(world):
    others = {"model": "ollama:big", "budget": {"run": 2}, "env": {"A": "b"}}
    world.apply(job={"prompt": "Look.", "model": "ollama:big"})
    world.apply_text(json.dumps({"defaults": others, "tasks": {"job": TURN}}))
    definition = world.task()["definition"]
    assert not definition.keys() & others.keys()
    world.apply(job=definition)
    assert world.task()["revision"] == 2
    world.apply(job=TURN | {"model": "local/big"})
    with pytest.raises(BadInput, match="needs a `model`"):
        world.apply(job={"prompt": "Look."})


def test_review(world):
    world.configure('[openclaw]\nurl = "http://gateway.example:18789"\ntoken_secret = "CLAW"')
    world.apply(job=TURN)
    [review] = build_reviews(world.session, make_offers(world.session, ["job"], GrantTerms()))
    assert review.policies["gateway"] == "http://gateway.example:18789, with your secret CLAW as its token"
    assert review.policies["budget"].startswith("none") and "tools" not in review.allowed
    assert all(words in " ".join(review.warnings) for words in ("UNCONFINED", "unencrypted", "remit secret set CLAW"))
    assert secrets.put(world.session, "CLAW", "dummy-token").tasks == ("job",)


def test_addresses_as_people_write_them():
    assert OpenClawSection(url=" WS://localhost:1/ ").url == "http://localhost:1"
    assert OpenClawSection(url="wss://claw.example/at/v1/responses").url == "https://claw.example/at"
    for bad in ("localhost:1", "http://me:word@claw.example", "http://claw.example/#token=abc"):
        with pytest.raises(ValueError, match="must be an address"):
            OpenClawSection(url=bad)
