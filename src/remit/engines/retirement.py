"""Whether a model's maker has retired it or announced that it will, by the dates that ship with pydantic-ai."""

import re
from datetime import date
from importlib import import_module
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from remit.model.request import Endpoint

if TYPE_CHECKING:
    from pydantic_ai.profiles import ModelDeprecation

_MAKERS = {"anthropic": "Anthropic", "openai": "OpenAI", "google": "Google"}
_TABLES = {
    "anthropic": "ANTHROPIC_MODEL_DEPRECATIONS",
    "openai": "OPENAI_MODEL_DEPRECATIONS",
    "google": "GEMINI_API_MODEL_DEPRECATIONS",
}


def describe_retirement_at(endpoint: Endpoint, today: date) -> str | None:
    """Say what has become of an endpoint's model, if the server is the model's maker or may be a gateway to it."""
    host = urlsplit(endpoint.url or "").hostname or ""
    # The clouds have dates of their own, and any server can speak the chat API and call a model what it likes.
    is_openais = endpoint.provider == "openai" or host.endswith(".openai.com")
    is_cloud = endpoint.service in ("azure", "bedrock", "vertex") or host.endswith(".azure.com")
    if is_cloud or (endpoint.api == "openai-chat" and not is_openais):
        return None
    return describe_retirement(endpoint.api.partition("-")[0], endpoint.model, today)


def describe_retirement(maker: str, model: str, today: date) -> str | None:
    """Say in sentences when a model is retired, and what replaces it. None for a current model."""
    if not (found := _find_deprecation(maker, model)):
        return None
    who, when = _MAKERS[maker], found.retirement_date
    if when is None:
        sentence = f"{who} has deprecated {model}, and will retire it."
    else:
        then = f"{found.rerouted_to} answers in its place" if found.rerouted_to else "requests for it fail"
        if when <= today:
            sentence = f"{who} retired {model} on {when}, so {then}."
        else:
            sentence = f"{who} retires {model} on {when}, after which {then}."
    return f"{sentence} It recommends {found.replacement}." if found.replacement else sentence


def _find_deprecation(maker: str, model: str) -> "ModelDeprecation | None":
    # Not by `ModelProfile.deprecation`, which these tables feed: that loads the provider's SDK, and takes seconds.
    # A test compares the two. A pydantic-ai that has moved them costs the warning, and not the review.
    try:
        table = getattr(import_module("pydantic_ai.providers._model_deprecations"), _TABLES[maker])
    except (ImportError, AttributeError, KeyError):
        return None
    if maker == "anthropic" and model not in table:  # the table has each dated name, and not all of their aliases
        dated = re.compile(rf"{re.escape(re.sub(r'-(latest|0)$', '', model))}-\d{{8}}")
        model = max(filter(dated.fullmatch, table), default=model)
    found: ModelDeprecation | None = table.get(model.removeprefix("models/"))
    return found
