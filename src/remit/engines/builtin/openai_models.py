"""Builds the pydantic-ai model for a server with one of OpenAI's two APIs."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import httpx2
from openai import AsyncOpenAI
from pydantic_ai.messages import ModelMessage
from pydantic_ai.models import Model, ModelRequestParameters, infer_model
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers import Provider, infer_provider_class
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

from remit.model.access.destinations import SERVICES
from remit.model.request import Endpoint

_WITH_OWN_MODEL = ("cerebras", "ollama", "openrouter", "zai")
_WITH_OWN_PROVIDER = (
    *_WITH_OWN_MODEL,
    *("alibaba", "azure", "deepseek", "fireworks", "litellm", "moonshotai", "together", "vercel", "vllm"),
)
"""The providers that pydantic-ai reaches through OpenAI's SDK. Groq and others have an SDK that they do not need."""


def build_openai_model(endpoint: Endpoint, key: str, http: httpx2.AsyncClient) -> Model:
    client = AsyncOpenAI(api_key=key, base_url=endpoint.url or SERVICES[endpoint.api], http_client=http)
    host = urlsplit(endpoint.url or "").hostname or ""
    is_openai = endpoint.url is None or endpoint.service == "azure" or host.endswith((".openai.com", ".azure.com"))
    provider: Provider[AsyncOpenAI]
    if endpoint.service in _WITH_OWN_PROVIDER and (endpoint.api == "openai-chat" or endpoint.service == "azure"):
        provider_class: Any = infer_provider_class(endpoint.service)
        provider = provider_class(openai_client=client)
    elif is_openai or endpoint.service == "openai":
        provider = OpenAIProvider(openai_client=client)
    else:
        provider = OpenAICompatibleProvider(endpoint.provider, openai_client=client)
    if endpoint.api == "openai-responses":
        return OpenAIResponsesModel(endpoint.model, provider=provider)
    if endpoint.service in _WITH_OWN_MODEL:
        return infer_model(f"{endpoint.service}:{endpoint.model}", lambda _: provider)
    # Compatible servers all know `max_tokens`, and some ignore the newer name that OpenAI's own models insist on.
    profile = None if is_openai else OpenAIModelProfile(openai_chat_supports_max_completion_tokens=False)
    model_class = CachedClaudeChatModel if endpoint.is_claude else OpenAIChatModel
    return model_class(endpoint.model, provider=provider, profile=profile)


class CachedClaudeChatModel(OpenAIChatModel):
    """Claude behind a proxy with the chat API, such as LiteLLM, which caches only up to a `cache_control` mark.

    pydantic-ai sets those marks for OpenRouter alone.
    """

    async def _map_messages(
        self, messages: Sequence[ModelMessage], model_request_parameters: ModelRequestParameters, **options: Any
    ) -> list[Any]:
        mapped: list[Any] = await super()._map_messages(messages, model_request_parameters, **options)
        replies = [index for index, message in enumerate(mapped) if message["role"] == "assistant"]
        # The instructions, the end, and the last request's end, which may be further back than the provider looks.
        for index in {0, len(mapped) - 1, *(index - 1 for index in replies[-1:] if index)}:
            if content := mapped[index].get("content"):
                *blocks, last = [{"type": "text", "text": content}] if isinstance(content, str) else content
                mapped[index]["content"] = [*blocks, {**last, "cache_control": {"type": "ephemeral"}}]
        return mapped
