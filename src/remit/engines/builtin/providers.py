"""Builds the pydantic-ai model for an endpoint. Each SDK takes long to import, so only the one in use is."""

import httpx2
from pydantic_ai.models import Model
from pydantic_ai.profiles import ModelProfile
from pydantic_ai.settings import ModelSettings

from remit.engines.builtin.cloud_models import build_bedrock_model, build_vertex_model
from remit.engines.key_check import get_sendable_key
from remit.engines.meter import LONGEST_REPLY
from remit.engines.sdk_check import explain_missing_sdk
from remit.model.request import Endpoint

_NO_KEY = "no-key"  # given none, an SDK would look for some other provider's key in the environment
_ANTHROPIC_REPLY_TOKENS = 21_000  # its API needs a limit, and this is the most that it advises without streaming


def check_usable(endpoint: Endpoint) -> None:
    """Raise ValueError, whose text is the end of a sentence, if the SDK is missing or the key may not be sent."""
    if missing := explain_missing_sdk(endpoint):
        raise ValueError(missing)
    get_sendable_key(endpoint)


def build_model(endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    builders = {
        "anthropic": _build_anthropic,
        "google": _build_google,
        "openai-responses": _build_openai,
        "openai-chat": _build_openai,
        "bedrock": build_bedrock_model,
        "vertex": build_vertex_model,
    }
    return builders[endpoint.api](endpoint, get_sendable_key(endpoint) or _NO_KEY, http)


def build_request_settings(endpoint: Endpoint, *, timeout: float, reply_tokens: int | None) -> ModelSettings:
    """Return the settings of one request. `reply_tokens` limits the reply, and None asks for no limit of Remit's."""
    settings = ModelSettings(timeout=timeout, max_retries=0)  # an SDK's own retries would delay a fallback
    api = ("anthropic" if endpoint.is_claude else "google") if endpoint.api == "vertex" else endpoint.api
    # Every turn resends the conversation. OpenAI caches it unasked, and its imitators may not know the fields.
    settings["cache"] = endpoint.service == "openrouter" or not api.startswith("openai")
    if api == "openai-responses" and endpoint.is_claude:  # as OpenRouter takes it; this API has no marks on blocks
        settings["extra_body"] = {"cache_control": {"type": "ephemeral"}}
    if api == "google":  # its server keeps a deadline of its own
        settings["extra_headers"] = {"X-Server-Timeout": f"{timeout:.0f}"}
    if api == "anthropic":
        settings["max_tokens"] = min(reply_tokens or _ANTHROPIC_REPLY_TOKENS, _ANTHROPIC_REPLY_TOKENS)
    elif reply_tokens is not None and reply_tokens < LONGEST_REPLY:  # a higher limit says nothing
        settings["max_tokens"] = reply_tokens
    return settings


def _build_anthropic(endpoint: Endpoint, key: str, http: httpx2.AsyncClient) -> Model:
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    provider = AnthropicProvider(api_key=key, base_url=endpoint.url, http_client=http)
    # Other servers all know the marks on blocks, and not always the newer field for the whole request.
    profile = None if endpoint.service == "anthropic" else ModelProfile(supports_auto_cache=False)
    return AnthropicModel(endpoint.model, provider=provider, profile=profile)


def _build_google(endpoint: Endpoint, key: str, http: httpx2.AsyncClient) -> Model:
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    return GoogleModel(endpoint.model, provider=GoogleProvider(api_key=key, base_url=endpoint.url, http_client=http))


def _build_openai(endpoint: Endpoint, key: str, http: httpx2.AsyncClient) -> Model:
    from remit.engines.builtin.openai_models import build_openai_model

    return build_openai_model(endpoint, key, http)
