"""A grant pins where its model is reached."""

import pytest

from remit.control import lifecycle, secrets
from remit.control.approval.approve import GrantTerms, make_offers
from remit.control.approval.review import build_reviews
from remit.model.access.destinations import normalize_address
from remit.operations.doctor import models
from remit.operations.doctor.findings import Installation
from tests.support.model_server import ModelServer, finish

AGENT = {"prompt": "Go.", "model": "scripted:any"}


@pytest.fixture
def other():
    with ModelServer(finish()) as server:
        yield server


def rewrite(world, text):
    world.home.config.write_text("")
    world.configure(text)


def review(world):
    return next(build_reviews(world.session, make_offers(world.session, ["job"], GrantTerms())))


def test_a_new_address_gets_nothing_until_it_is_approved(world, model, other):
    world.enabled(**AGENT)
    assert model.url() in review(world).policies["model at"]
    rewrite(world, other.provider("scripted"))
    run = world.run()
    assert (run["reason"], world.state()[0]) == ("tool-unavailable", "needs_attention")
    assert all(each in run["message"] for each in (model.url(), other.url(), "remit approve job && remit resume job"))
    [finding] = models.check_models(Installation(world.home, world.session.config, world.session))
    assert finding.status == "failure" and f"was approved at {model.url()}" in finding.message
    assert not other.connections and not model.connections

    assert f"now go to {other.url()}" in str(review(world).warnings)
    world.approve()
    lifecycle.resume(world.session, "job")
    assert (world.run()["status"], len(other.requests)) == ("succeeded", 1)


def test_so_does_a_variable_that_differs_where_it_runs(world, model, other, monkeypatch):
    secrets.put(world.session, "ANTHROPIC_API_KEY", "a-dummy-key")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url("anthropic"))
    world.approved(prompt="Go.", model="anthropic:any", agent="claude-code")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", other.url("anthropic"))
    assert "from ANTHROPIC_BASE_URL, so nothing was sent" in world.run()["message"] and not other.connections


def test_another_secret_is_not_sent_as_its_key(world, model):
    secrets.put(world.session, "BANK_PASSWORD", "not-for-models")
    world.approved(**AGENT)
    rewrite(world, model.provider("scripted", key_variable="BANK_PASSWORD"))
    assert world.run()["reason"] == "tool-unavailable" and not model.connections


def test_a_provider_that_was_missing_at_approval_is_not_approved(world, model):
    world.apply(job=AGENT)
    rewrite(world, "")
    world.approve()
    rewrite(world, model.provider("scripted"))
    assert world.run()["reason"] == "tool-unavailable" and not model.connections


def test_a_grant_with_no_pin_follows_the_config(world, model, other):
    world.approved(**AGENT)
    world.execute("UPDATE grants SET authority = json_remove(authority, '$.denied', '$.provider', '$.github')")
    rewrite(world, other.provider("scripted"))
    assert world.run()["status"] == "succeeded"


def test_openclaws_gateway_is_pinned(world, model, other):
    secrets.put(world.session, "OPENCLAW_GATEWAY_TOKEN", "a-dummy-token")
    rewrite(world, f'[openclaw]\nurl = "{model.url()}"')
    world.approved(prompt="Go.", agent="openclaw")
    rewrite(world, f'[openclaw]\nurl = "{other.url()}"')
    assert world.run()["reason"] == "tool-unavailable" and not other.connections
    assert f"The gateway has changed. It was {model.url('anthropic')}" in str(review(world).warnings)


def test_an_address_is_pinned_in_one_spelling_and_without_its_credentials():
    assert normalize_address("HTTPS://me:word@Models.Example:443/v1/?key=word") == "https://models.example/v1"


def test_approving_with_no_review_still_says_that_it_has_moved(remit, other):
    remit.configure(other.provider("scripted", "anthropic"))
    remit.approved(**AGENT)
    remit.configure(other.provider("scripted"))
    done = remit("approve", "job", "--yes")
    assert f"now go to {other.url()}" in done.stdout + done.stderr
