"""`[providers.NAME]`, and the providers that need no section: where each model is reached."""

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
    input: float = Field(ge=0)
    output: float = Field(ge=0)


class Provider(Section):
    api: ModelApi | None = None
    url: Address | None = None
    key_variable: str | None = None
    price: PriceSection | None = None


class _Usual(NamedTuple):
    """What holds for a provider unless its section says otherwise."""

    api: str = "openai-chat"
    key_variables: tuple[str, ...] = ()
    url_variable: str = ""
    url: str | None = None


_WELL_KNOWN = {
    "anthropic": _Usual("anthropic", ("ANTHROPIC_API_KEY",), "ANTHROPIC_BASE_URL"),
    "openai": _Usual("openai-responses", ("OPENAI_API_KEY",), "OPENAI_BASE_URL"),
    "google": _Usual("google", ("GEMINI_API_KEY", "GOOGLE_API_KEY"), "GOOGLE_GEMINI_BASE_URL"),
    "ollama": _Usual(url_variable="OLLAMA_BASE_URL", url="http://127.0.0.1:11434/v1"),
}
URL_VARIABLES = tuple(each.url_variable for each in _WELL_KNOWN.values())


def endpoint_of(model: str, configured: Mapping[str, Provider]) -> Endpoint:
    """Where `provider:name` is reached, with its key if this process's environment has one."""
    written, _, model_name = model.partition(":")
    if not written or not model_name or any(letter.isspace() for letter in model):
        raise BadInput(f"{model[:80]!r} is not a model. Write provider:name, as in {EXAMPLE_MODEL}.")
    name = _name_of(written, configured)
    given, usual = configured.get(name) or Provider.model_construct(), _WELL_KNOWN.get(name, _Usual())
    url = given.url or os.environ.get(usual.url_variable) or usual.url
    if url is None and name not in _WELL_KNOWN:
        raise BadInput(f"the provider {name!r} needs a `url` in config.toml.")
    candidates = (given.key_variable,) if given.key_variable else usual.key_variables
    key_variable = next((each for each in candidates if os.environ.get(each)), next(iter(candidates), None))
    key = os.environ.get(key_variable or "", "").strip() or None
    price = Price(given.price.input, given.price.output) if given.price else None
    return Endpoint(name, given.api or usual.api, model_name, url, key_variable, key, price, candidates)


def url_variable_of(provider: str) -> str:
    """Empty if it has none."""
    return _WELL_KNOWN.get(provider, _Usual()).url_variable


def _name_of(written: str, configured: Mapping[str, Provider]) -> str:
    known = sorted({*_WELL_KNOWN, *configured})
    if name := next((each for each in known if each.casefold() == written.casefold()), None):
        return name
    otherwise = f"Use one of {', '.join(known)}, or add it under [providers] in config.toml."
    raise BadInput(f"unknown provider {written[:80]!r}. {did_you_mean(written, known, otherwise)}")
