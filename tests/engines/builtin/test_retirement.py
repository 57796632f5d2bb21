"""Retired models: what review and doctor say of them, and that Remit itself names none."""

import re
from datetime import date
from pathlib import Path

import pytest
from pydantic_ai.providers import _model_deprecations as deprecations

from remit.control.approval.approve import GrantTerms, make_offers
from remit.control.approval.review import build_reviews
from remit.engines.builtin.model_client import ProviderClient
from remit.engines.builtin.providers import build_model
from remit.engines.prices import costs_money
from remit.engines.retirement import describe_retirement_at
from remit.model.agents import EXAMPLE_MODEL
from remit.model.request import Endpoint
from remit.operations.doctor.findings import Installation, Verdict
from remit.operations.doctor.models import check_models
from tests.support.outages import unreachable

ROOT = Path(__file__).parents[3]
TODAY = date(2027, 1, 2)
RETIRED = {name for key, table in vars(deprecations).items() if key.endswith("_DEPRECATIONS") for name in table}
SHIPPED = ("README.md", "CONTRIBUTING.md", "docs", "examples", "benchmarks", "src/remit")
TEXTS = (".md", ".yaml", ".yml", ".toml", ".json", ".py", ".html", ".js", ".sh")


def retired_in(text):
    names = re.findall(r"[a-z](?:[\w.-]*\w)?", text)
    # These are also ordinary words, and count only after a provider.
    return {
        name for name in names if name in RETIRED and (not name.isalpha() or re.search(rf"openai[:/]{name}\b", text))
    }


def test_nothing_that_is_shipped_names_a_retired_or_retiring_model():
    files = [path for top in SHIPPED for path in (ROOT / top, *(ROOT / top).rglob("*")) if path.suffix in TEXTS]
    assert len(files) > 100
    assert {str(path): found for path in files if (found := retired_in(path.read_text()))} == {}


def test_that_search_finds_one_of_any_provider():
    text = "`anthropic:claude-sonnet-4-5`, openai/gpt-5. Or gemini-2.5-pro, but not gpt-5.6-luna or claude-sonnet-5-5."
    assert retired_in(text) == {"claude-sonnet-4-5", "gpt-5", "gemini-2.5-pro"}


def test_the_example_has_a_price():
    provider, _, model = EXAMPLE_MODEL.partition(":")
    assert costs_money(Endpoint(provider, "anthropic", model))


@pytest.mark.parametrize(
    ("provider", "api", "model", "words"),
    [
        ("anthropic", "anthropic", "claude-sonnet-4-5", "retired claude-sonnet-4-5 on 2026-11-30, so requests for it"),
        ("anthropic", "anthropic", "claude-opus-4-5", "retires claude-opus-4-5 on 2027-01-22"),
        ("anthropic", "anthropic", "claude-mythos-preview", "has deprecated"),
        ("openai", "openai-responses", "gpt-5", "OpenAI retired gpt-5 on 2026-12-11"),
        ("google", "google", "gemini-2.5-pro", "so gemini-3.8-flash answers in its place"),
    ],
)
def test_the_dates_are_those_of_pydantic_ais_profiles(provider, api, model, words):
    endpoint = Endpoint(provider, api, model, "http://127.0.0.1:1")
    said, announced = (
        describe_retirement_at(endpoint, TODAY),
        build_model(endpoint, ProviderClient().http).profile["deprecation"],
    )
    assert words in said and str(announced.retirement_date or "") in said and (announced.replacement or "") in said


@pytest.mark.parametrize("alias", ["claude-3-5-haiku-latest", "claude-sonnet-4-0", "claude-opus-4-1"])
def test_an_alias_is_retired_with_its_model(alias):
    assert "retired" in describe_retirement_at(Endpoint("anthropic", "anthropic", alias), TODAY)


def test_another_server_may_use_any_name():
    assert describe_retirement_at(Endpoint("local", "openai-chat", "gpt-4", "http://127.0.0.1:1/v1"), TODAY) is None
    assert (
        describe_retirement_at(Endpoint("openai", "openai-responses", "gpt-5", "https://a.openai.azure.com"), TODAY)
        is None
    )


def test_review_and_doctor_warn(world):
    old, openclaw = "anthropic:claude-sonnet-4-5", {"agent": "openclaw", "permissions": {"unconfined": True}}
    with unreachable("refused") as address:
        world.configure(f'[agent]\nmodel = "{old}"\n[providers.anthropic]\nurl = "http://{address}"')
        world.apply(
            old={"prompt": "Look."},
            theirs={"prompt": "Look.", "model": "anthropic/claude-sonnet-4-5", **openclaw},
            new={"prompt": "Look.", "model": EXAMPLE_MODEL},
        )
        reviewed = build_reviews(world.session, make_offers(world.session, ["old", "theirs", "new"], GrantTerms()))
        warned = ["It recommends claude-sonnet-5-5." in "".join(each.warnings) for each in reviewed]
        found = list(check_models(Installation(world.home, world.session.config, world.session)))
    assert warned == [True, True, False]
    assert [(each.status, each.message.partition(": Anthropic")[0]) for each in found if "retired" in each.message] == [
        (Verdict.WARNING, f"{old} (the default)"),
        (Verdict.WARNING, f"{old} (1 draft)"),
        (Verdict.WARNING, "anthropic/claude-sonnet-4-5 (1 draft)"),
    ]
