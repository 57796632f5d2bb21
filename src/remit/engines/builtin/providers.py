"""Builds the pydantic-ai model for an endpoint. Each SDK takes long to import, so only the one in use is."""

from urllib.parse import urlsplit

import httpx2
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from remit.engines.key_check import get_sendable_key
from remit.engines.meter import LONGEST_REPLY
from remit.model.request import Endpoint

_NO_KEY = "no-key"  # given none, an SDK would look for some other provider's key in the environment
_RETRIES = 2
_ANTHROPIC_REPLY_TOKENS = 21_000  # its API needs a limit, and this is the most that it advises without streaming


def build_model(endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    builders = {
        "anthropic": _build_anthropic,
        "google": _build_google,
        "openai-responses": _build_openai_responses,
        "openai-chat": _build_openai_chat,
    }
    return builders[endpoint.api](endpoint, get_sendable_key(endpoint) or _NO_KEY, http)


def build_request_settings(endpoint: Endpoint, *, timeout: float, reply_tokens: int | None) -> ModelSettings:
    """Return the settings of one request. `reply_tokens` limits the reply, and None asks for no limit of Remit's."""
    settings = ModelSettings(timeout=timeout, max_retries=_RETRIES)
    if endpoint.api == "google":  # its server keeps a deadline of its own
        settings["extra_headers"] = {"X-Server-Timeout": f"{timeout:.0f}"}
    if endpoint.api == "anthropic":
        settings["max_tokens"] = min(reply_tokens or _ANTHROPIC_REPLY_TOKENS, _ANTHROPIC_REPLY_TOKENS)
        # Every turn resends the conversation. Other makers cache it unasked, and imitators may not know the field.
        settings["cache"] = endpoint.provider == "anthropic"
    elif reply_tokens is not None and reply_tokens < LONGEST_REPLY:  # a higher limit says nothing
        settings["max_tokens"] = reply_tokens
    return settings


def _build_anthropic(endpoint: Endpoint, key: str, http: httpx2.AsyncClient) -> Model:
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    return AnthropicModel(
        endpoint.model, provider=AnthropicProvider(api_key=key, base_url=endpoint.url, http_client=http)
    )


def _build_google(endpoint: Endpoint, key: str, http: httpx2.AsyncClient) -> Model:
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    return GoogleModel(endpoint.model, provider=GoogleProvider(api_key=key, base_url=endpoint.url, http_client=http))


def _build_openai_responses(endpoint: Endpoint, key: str, http: httpx2.AsyncClient) -> Model:
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    return OpenAIResponsesModel(
        endpoint.model, provider=OpenAIProvider(api_key=key, base_url=endpoint.url, http_client=http)
    )


def _build_openai_chat(endpoint: Endpoint, key: str, http: httpx2.AsyncClient) -> Model:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.ollama import OllamaProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    if endpoint.provider == "ollama":
        return OpenAIChatModel(
            endpoint.model, provider=OllamaProvider(api_key=key, base_url=endpoint.url, http_client=http)
        )
    # Compatible servers all know `max_tokens`, and some ignore the newer name that OpenAI's own models insist on.
    is_openai = endpoint.url is None or (urlsplit(endpoint.url).hostname or "").endswith((".openai.com", ".azure.com"))
    return OpenAIChatModel(
        endpoint.model,
        provider=OpenAIProvider(api_key=key, base_url=endpoint.url, http_client=http),
        profile=OpenAIModelProfile(openai_chat_supports_max_completion_tokens=is_openai),
    )
