"""Each kind of provider, from its section of the config to what its server receives."""

import json
import os
import socket
import sys
import threading
import tomllib

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from remit.config import Config
from remit.engines.builtin.model_client import ProviderClient
from remit.engines.builtin.probe import try_counting_tokens
from remit.engines.builtin.providers import build_model
from remit.engines.prices import costs_money
from remit.model.errors import BadInput
from remit.model.outcome import Reason
from remit.model.providers import KNOWN_PROVIDERS
from remit.model.request import Endpoint
from tests.engines.builtin.agent import KEY
from tests.support.model_server import Hang, HttpError, call, finish, reply

LOOK = call("shell", command="echo seen")
BEDROCK_CLAUDE = "bedrock:global.anthropic.claude-sonnet-5-5"


@pytest.fixture(autouse=True)
def _only_the_server(agent, monkeypatch, tmp_path):
    """Gives the SDKs other credentials to find, and fails any look-up or connection but to the test's server."""
    (tmp_path / "aws").write_text("this is not a config file")
    decoys = dict.fromkeys(("AWS_PROFILE", "AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN", "GOOGLE_CLOUD_PROJECT"), "decoy")
    decoys |= dict.fromkeys(("AWS_CONFIG_FILE", "GOOGLE_APPLICATION_CREDENTIALS"), str(tmp_path / "aws"))
    for name, value in (decoys | {"HOME": str(tmp_path), "AWS_EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(name, value)
    for known in KNOWN_PROVIDERS.values():
        for name in (*known.key_variables, known.url_variable or "NONE", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.delenv(name, raising=False)
    strays, connect, look_up = [], socket.socket.connect, socket.getaddrinfo

    def check(address):
        if tuple(address[:2]) != ("127.0.0.1", agent.server.port):
            strays.append(address)
            raise ConnectionRefusedError

    monkeypatch.setattr(socket.socket, "connect", lambda self, address: check(address) or connect(self, address))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *given, **more: check(given) or look_up(*given, **more))
    yield
    assert strays == [] and "decoy" not in str(agent.server.requests)


def configure(model, section=""):
    return Config.model_validate(tomllib.loads(f"[providers.{model.partition(':')[0]}]\n{section}"))


def locate(agent, model, section="", path="", key=KEY):
    """Return the fields of a model's endpoint, with the provider's address set to the test's server."""
    config = configure(model, f'url = "http://127.0.0.1:{agent.server.port}{path}"\n{section}')
    return vars(config.endpoint(model)) | {"key": key}


@pytest.fixture(scope="module")
def service_account():
    private = rsa.generate_private_key(65537, 2048)
    pem = private.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {"type": "service_account", "project_id": "shop", "client_email": "remit@shop.invalid"}
    key = account | {"private_key": pem.decode(), "token_uri": "http://token.invalid/"}
    return json.dumps(key, indent=2), private.public_key()


@pytest.mark.parametrize(("name", "section"), [("openrouter", ""), ("mine", 'type = "OpenRouter"')])
def test_openrouter_keeps_reasoning_details_caches_claude_and_is_counted_as_it_charges(agent, name, section):
    thought = {
        "type": "reasoning.encrypted",
        "data": "c2VhbGVk",
        "format": "anthropic-claude-v1",
        "id": "r1",
        "index": 0,
    }
    steps = reply(LOOK, reasoning_details=(thought,), charged=0.25), reply(finish(), charged=0.125)
    outcome = agent.attempt(*steps, **locate(agent, f"{name}:anthropic/claude-sonnet-5.5", section, "/v1"))
    assert (outcome.reason, outcome.usage.cost) == (None, 0.375)
    *_, said, result = agent.server.requests[1].body["messages"]
    assert thought.items() <= said["reasoning_details"][0].items()
    assert "cache_control" in json.dumps(
        [said, result, agent.server.requests[1].body.get("cache_control") and "cache_control"]
    )


@pytest.mark.parametrize(
    ("model", "section", "path", "is_marked"),
    [
        ("work:claude-sonnet-5-5", 'api = "anthropic"', "", True),
        ("work:claude-sonnet-5-5", "", "/v1", True),
        ("litellm:bedrock/sonnet", "", "/v1", True),
        ("vercel:anthropic/claude-sonnet-5.5", "", "/v1", True),
        ("work:qwen3", "", "/v1", False),
    ],
)
def test_claude_is_cached_under_any_name_up_to_the_last_result(agent, model, section, path, is_marked):
    assert agent.attempt(LOOK, LOOK, finish(), **locate(agent, model, section, path)).reason is None
    body = agent.server.requests[2].body
    assert ("cache_control" in body["messages"][-1]["content"][-1]) is is_marked
    assert json.dumps(body).count("cache_control") in ((2, 3, 4) if is_marked else (0,))


@pytest.mark.parametrize("model", ["openai:claude-sonnet-5-5", "openai:gpt-5.6-luna"])
def test_only_claude_is_asked_to_cache_through_the_responses_api(agent, model):
    assert agent.attempt(finish(), **locate(agent, model, path="/v1")).reason is None
    assert ("cache_control" in agent.server.requests[0].body) == ("claude" in model)


@pytest.mark.parametrize(("section", "route"), [("", "chat/completions"), ('api = "openai-responses"', "responses")])
def test_azure_takes_the_address_that_its_portal_shows(agent, section, route):
    outcome = agent.attempt(LOOK, finish(), **locate(agent, "azure:gpt-5.6-luna", section, "/"))
    assert outcome.reason is None and outcome.usage.cost > 0
    assert {(request.path, request.key) for request in agent.server.requests} == {(f"/openai/v1/{route}", KEY)}


@pytest.mark.parametrize(
    ("section", "signed"),
    [
        ("", f"Bearer {KEY}"),
        ('access_key_id = "AKIDTEST"\nregion = "eu-west-1"', "AWS4-HMAC-SHA256 Credential=AKIDTEST/"),
    ],
    ids=["api-key", "access-key"],
)
def test_bedrock_uses_only_its_own_key_and_is_retried_cached_and_priced(agent, section, signed):
    throttled = HttpError(429, "Too many requests.", "ThrottlingException")
    outcome = agent.attempt(LOOK, throttled, reply(finish(), cached=50), **locate(agent, BEDROCK_CLAUDE, section))
    assert (outcome.reason, outcome.usage.input_tokens) == (None, 200) and outcome.usage.cost > 0
    last = agent.server.requests[2]
    assert last.headers["authorization"].startswith(signed) and ("/eu-west-1/" in last.key) == bool(section)
    assert "seen" in last.text and "cachePoint" in last.body["messages"][-1]["content"][-1]
    assert agent.recorded("note")[0].endswith("(HTTP 429): Too many requests.")


def test_a_cancel_interrupts_a_request_to_bedrock(agent, cancel_pipe):
    hang = Hang()
    threading.Thread(target=lambda: hang.reached.wait(60) and os.write(cancel_pipe[1], b"x"), daemon=True).start()
    assert agent.attempt(hang, **locate(agent, BEDROCK_CLAUDE)).reason is Reason.REQUESTED


def test_a_missing_sdk_is_named(agent, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    outcome = agent.attempt(finish(), **locate(agent, BEDROCK_CLAUDE))
    assert outcome.reason is Reason.MODEL and "pipx install --force '.[bedrock]'" in outcome.detail


@pytest.mark.parametrize(("model", "maker"), [("gemini-3.8-flash", "google"), ("claude-sonnet-5-5", "anthropic")])
def test_vertex_signs_its_own_token_from_a_service_account(agent, service_account, model, maker):
    key, public = service_account
    endpoint = locate(agent, f"vertex:{model}", 'region = "europe-west4"', key=key)
    outcome = agent.attempt(LOOK, HttpError(429), finish(), **endpoint)
    assert outcome.reason is None and outcome.usage.cost > 0
    last = agent.server.requests[2]
    assert f"/projects/shop/locations/europe-west4/publishers/{maker}/models/{model}:" in last.path
    assert jwt.decode(last.key, public, ["RS256"])["iss"] == "remit@shop.invalid"
    assert last.results == ["seen\n"] and ("cache_control" in json.dumps(last.body)) == (maker == "anthropic")


def test_vertex_takes_an_api_key_for_gemini_alone_and_names_a_key_that_is_neither(agent):
    assert agent.attempt(finish(), **locate(agent, "google-cloud:gemini-3.8-flash")).reason is None
    assert agent.server.requests[0].key == KEY
    assert "takes no API key" in agent.attempt(**locate(agent, "vertex:claude-sonnet-5-5")).detail
    assert (
        "not the JSON key" in agent.attempt(**locate(agent, "vertex:gemini-3.8-flash", key='{"type": "user"}')).detail
    )


@pytest.mark.parametrize("model", [BEDROCK_CLAUDE, "vertex:gemini-3.8-flash"])
def test_a_cloud_is_probed_without_a_paid_request(agent, model):
    assert try_counting_tokens(Endpoint(**locate(agent, model)), 60) is None
    assert (agent.server.requests, [request.key for request in agent.server.token_counts]) == ([], [KEY])


def test_every_well_known_provider_can_be_reached(agent):
    for name in KNOWN_PROVIDERS.keys() - {"anthropic", "google", "bedrock", "vertex"}:
        outcome = agent.attempt(finish(), **locate(agent, f"{name}:maker/model", path="/v1"))
        assert (outcome.reason, agent.server.requests[0].key) == (None, KEY), outcome.detail


def test_the_usual_addresses_and_keys_are_those_of_pydantic_ai():
    from pydantic_ai.providers import infer_provider_class

    for name in (
        "alibaba",
        "cerebras",
        "deepseek",
        "fireworks",
        "moonshotai",
        "openrouter",
        "together",
        "vercel",
        "zai",
    ):
        theirs, ours = infer_provider_class(name), KNOWN_PROVIDERS[name]
        assert theirs(api_key=KEY, http_client=ProviderClient().http).base_url.rstrip("/") == ours.url
        assert set(ours.key_variables) <= set(theirs.credential_env_vars), name


@pytest.mark.parametrize(
    ("model", "section", "address"),
    [
        ("openrouter:anthropic/claude-sonnet-5.5", "", "https://openrouter.ai/api/v1"),
        ("openrouter:anthropic/claude-sonnet-5.5", 'api = "anthropic"', "https://openrouter.ai/api"),
        (BEDROCK_CLAUDE, 'region = "EU-west-1"', "https://bedrock-runtime.eu-west-1.amazonaws.com"),
        ("vertex:gemini-3.8-flash", "", "https://aiplatform.googleapis.com"),
        ("vertex:claude-sonnet-5-5", 'region = "us-east5"', "https://us-east5-aiplatform.googleapis.com"),
    ],
)
def test_a_well_known_provider_has_an_address_and_prices(model, section, address):
    endpoint = configure(model, section).endpoint(model)
    assert endpoint.destination.address == address and costs_money(endpoint)


def test_openrouter_is_known_by_its_address_under_another_name():
    endpoint = configure("mine:a/b", 'url = "https://openrouter.ai/api/v1"').endpoint("mine:a/b")
    assert (type(build_model(endpoint, ProviderClient().http)).__name__, endpoint.key_variables) == (
        "OpenRouterModel",
        (),
    )


@pytest.mark.parametrize(
    ("model", "section", "words"),
    [
        (BEDROCK_CLAUDE, "", "needs a `region`"),
        ("azure:gpt", "", "needs a `url`"),
        ("openrouter:claude", "", "with its maker"),
        ("groq:any", 'region = "eu"', "applies only to Bedrock and Vertex"),
    ],
)
def test_what_a_provider_lacks_is_named(model, section, words):
    with pytest.raises(BadInput, match=words):
        configure(model, section).endpoint(model)


@pytest.mark.parametrize("name", ["bedrock", "groq"])
def test_an_older_grant_keeps_the_plain_server_that_had_a_name_which_is_now_well_known(name):
    config = configure(model := f"{name}:any", 'url = "http://127.0.0.1:1/v1"')
    assert (config.granted_endpoint(model, None).api, config.granted_endpoint(model, None).key_variable) == (
        "openai-chat",
        None,
    )
    assert config.granted_endpoint(model, config.endpoint(model).destination) == config.endpoint(model)
