"""Works out where a model is reached, from a `[providers.NAME]` section or from a well-known provider's defaults."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from pydantic import Field

from remit.agents.settings import ModelApi
from remit.config.sections import Address
from remit.model.agents import EXAMPLE_MODEL
from remit.model.errors import BadInput
from remit.model.request import Endpoint, Price
from remit.model.text.spelling import did_you_mean
from remit.validation import Section


class PriceSection(Section):
    """A model's price, in dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class ProviderSection(Section):
    """A `[providers.NAME]` section. For a well-known provider, each key overrides a default."""

    api: ModelApi | None = None
    url: Address | None = None
    key_variable: str | None = None
    price: PriceSection | None = None
    context_window: int | None = Field(None, ge=1_000)


class _ProviderDefaults(NamedTuple):
    """A provider's settings where its section gives none."""

    api: str = "openai-chat"
    key_variables: tuple[str, ...] = ()
    url_variable: str = ""
    url: str | None = None


_WELL_KNOWN = {
    "anthropic": _ProviderDefaults("anthropic", ("ANTHROPIC_API_KEY",), "ANTHROPIC_BASE_URL"),
    "openai": _ProviderDefaults("openai-responses", ("OPENAI_API_KEY",), "OPENAI_BASE_URL"),
    "google": _ProviderDefaults("google", ("GEMINI_API_KEY", "GOOGLE_API_KEY"), "GOOGLE_GEMINI_BASE_URL"),
    "ollama": _ProviderDefaults(url_variable="OLLAMA_BASE_URL", url="http://127.0.0.1:11434/v1"),
}
URL_VARIABLES = tuple(defaults.url_variable for defaults in _WELL_KNOWN.values())


def resolve_endpoint(model: str, configured: Mapping[str, ProviderSection]) -> Endpoint:
    """Return where the model `provider:name` is reached, with its key if this process's environment has one."""
    written, _, model_name = model.partition(":")
    if not written or not model_name or any(letter.isspace() for letter in model):
        raise BadInput(f"{model[:80]!r} is not a model. Write provider:name, as in {EXAMPLE_MODEL}.")
    name = _resolve_provider_name(written, configured)
    section = configured.get(name) or ProviderSection.model_construct()
    defaults = _WELL_KNOWN.get(name, _ProviderDefaults())
    url = section.url or os.environ.get(defaults.url_variable) or defaults.url
    if url is None and name not in _WELL_KNOWN:
        raise BadInput(f"the provider {name!r} needs a `url` in config.toml.")
    candidates = (section.key_variable,) if section.key_variable else defaults.key_variables
    key_variable = next((variable for variable in candidates if os.environ.get(variable)), next(iter(candidates), None))
    key = os.environ.get(key_variable or "", "").strip() or None
    price = Price(section.price.input, section.price.output) if section.price else None
    return Endpoint(
        name,
        section.api or defaults.api,
        model_name,
        url,
        key_variable,
        key,
        price,
        candidates,
        context_window=section.context_window,
    )


def get_url_variable(provider: str) -> str:
    """Return the environment variable that sets a provider's address, or "" if it has none."""
    return _WELL_KNOWN.get(provider, _ProviderDefaults()).url_variable


def _resolve_provider_name(written: str, configured: Mapping[str, ProviderSection]) -> str:
    known = sorted({*_WELL_KNOWN, *configured})
    if name := next((candidate for candidate in known if candidate.casefold() == written.casefold()), None):
        return name
    fallback_hint = f"Use one of {', '.join(known)}, or add it under [providers] in config.toml."
    raise BadInput(f"unknown provider {written[:80]!r}. {did_you_mean(written, known, fallback_hint)}")
