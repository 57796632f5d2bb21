"""Works out where a model is reached, from a `[providers.NAME]` section or from a well-known provider's defaults."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from remit.agents.settings import ModelApi
from remit.config.sections import Address
from remit.model.access.destinations import Destination
from remit.model.agents import EXAMPLE_MODEL
from remit.model.errors import BadInput
from remit.model.providers import (
    COMPATIBLE,
    KNOWN_PROVIDERS,
    MAKERS,
    OTHER_NAMES,
    VERTEX_REGIONS,
    get_known_provider,
)
from remit.model.request import CloudAccount, Endpoint, Price
from remit.model.text.spelling import did_you_mean
from remit.validation import Section

URL_VARIABLES = tuple(known.url_variable for known in KNOWN_PROVIDERS.values() if known.url_variable)
_REGION_IN_HOST = re.compile(r"bedrock-runtime(?:-fips)?\.([\w-]+)\.|//([\w-]+)-aiplatform\.|aiplatform\.(\w+)\.rep\.")
_TYPES_BY_HOST = {
    urlsplit(known.url).hostname: name for name, known in KNOWN_PROVIDERS.items() if known.url and known.key_variables
}


def _parse_type(written: str) -> str:
    name, names = written.strip().lower(), [*KNOWN_PROVIDERS, COMPATIBLE]
    if (name := OTHER_NAMES.get(name, name)) not in names:
        hint = did_you_mean(name, names, f"Use one of {', '.join(names)}.")
        raise ValueError(f"{written[:80]!r} is not known. {hint}")
    return name


def _check_identifier(written: str) -> str:
    if not re.fullmatch(r"[\w.:-]{1,128}", written := written.strip(), re.ASCII):
        raise ValueError("can hold only letters, digits and `_.:-`.")
    return written


def _check_region(written: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9-]{1,40}", region := written.strip().lower()):
        raise ValueError("must be a region, such as us-east-1 or europe-west4.")
    return region


class PriceSection(Section):
    """A model's price, in dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class ProviderSection(Section):
    """A `[providers.NAME]` section. For a well-known provider, each key overrides a default."""

    type: Annotated[str, AfterValidator(_parse_type)] | None = None
    """The well-known provider that this is, if the section's name does not say."""
    api: ModelApi | None = None
    url: Address | None = None
    key_variable: str | None = None
    price: PriceSection | None = None
    context_window: int | None = Field(None, ge=1_000)
    region: Annotated[str, AfterValidator(_check_region)] | None = None
    project: Annotated[str, AfterValidator(_check_identifier)] | None = None
    access_key_id: Annotated[str, AfterValidator(_check_identifier)] | None = None


def split_models(written: str, configured: Mapping[str, ProviderSection]) -> list[str]:
    """Split text such as `a:x, b:y` into its models. A comma that is followed by anything else is part of a name."""
    providers = "|".join(map(re.escape, (*KNOWN_PROVIDERS, *OTHER_NAMES, *configured)))
    return re.split(rf"\s*,(?:\s+|(?=(?:{providers}):))", written.strip(), flags=re.IGNORECASE)


def resolve_endpoint(model: str, configured: Mapping[str, ProviderSection]) -> Endpoint:
    """Return where the model `provider:name` is reached, with its key if this process's environment has one."""
    written, _, model_name = model.partition(":")
    if not written or not model_name or any(letter.isspace() for letter in model):
        raise BadInput(f"{model[:80]!r} is not a model. Write provider:name, as in {EXAMPLE_MODEL}.")
    name = _resolve_provider_name(written, configured)
    section = configured.get(name) or ProviderSection.model_construct()
    kind = section.type or OTHER_NAMES.get(name, name)
    known = get_known_provider(kind)
    api = section.api or known.api
    _check_cloud_keys(name, kind, api, section)
    url = _find_url(name, kind, api, section)
    if kind not in KNOWN_PROVIDERS and not section.type:  # its key and its API are only what the section says
        kind = _TYPES_BY_HOST.get(urlsplit(url or "").hostname, COMPATIBLE)
    if kind == "openrouter" and api == "openai-chat" and "/" not in model_name:
        raise BadInput(f"OpenRouter names a model with its maker, as in {name}:anthropic/claude-sonnet-5.5.")
    usual_keys = ("AWS_SECRET_ACCESS_KEY",) if section.access_key_id else known.key_variables
    candidates = (section.key_variable,) if section.key_variable else usual_keys
    key_variable = next((variable for variable in candidates if os.environ.get(variable)), next(iter(candidates), None))
    key = os.environ.get(key_variable or "", "").strip() or None
    price = Price(section.price.input, section.price.output) if section.price else None
    in_host = _REGION_IN_HOST.search(url or "")
    region = section.region or (in_host[in_host.lastindex or 0] if in_host else None)
    account = CloudAccount(region, section.project, section.access_key_id)
    return Endpoint(
        name,
        api,
        model_name,
        url,
        key_variable,
        key,
        price,
        candidates,
        context_window=section.context_window,
        type=kind,
        account=account,
    )


def resolve_granted_endpoint(
    model: str, configured: Mapping[str, ProviderSection], pinned: Destination | None
) -> Endpoint:
    """Return where a model is reached under a grant, which has `pinned` that or is too old to have.

    A section may have had its name before that became a well-known provider's. A grant from then takes it as written,
    with none of that provider's defaults.
    """
    name = model.partition(":")[0]
    section = configured.get(name)
    if section and section.url and not (section.type or name in MAKERS):
        as_written = {"type": COMPATIBLE, "region": None, "project": None, "access_key_id": None}
        plain = resolve_endpoint(model, {name: section.model_copy(update=as_written)})
        with suppress(BadInput):
            if (usual := resolve_endpoint(model, configured)).destination in (pinned, plain.destination):
                return usual
        if pinned in (None, plain.destination):
            return plain
    return resolve_endpoint(model, configured)


def get_url_variable(endpoint: Endpoint) -> str:
    """Return the environment variable that sets a provider's address, or "" if it has none."""
    return get_known_provider(endpoint.service).url_variable


def _check_cloud_keys(name: str, kind: str, api: str, section: ProviderSection) -> None:
    """Refuse a key of the section that means nothing to this provider."""
    applies = {
        "region": (kind in ("bedrock", "vertex"), "Bedrock and Vertex"),
        "project": (api == "vertex", "Vertex, with no `api`"),
        "access_key_id": (api == "bedrock", "Bedrock, with no `api`"),
    }
    for key, (is_used, where) in applies.items():
        if getattr(section, key) and not is_used:
            raise BadInput(f"`{key}` under [providers.{name}] in config.toml applies only to {where}.")


def _find_url(name: str, kind: str, api: str, section: ProviderSection) -> str | None:
    """Return a provider's address, or None for the service of its API's maker."""
    known = get_known_provider(kind)
    if url := section.url or os.environ.get(known.url_variable):
        if kind == "azure" and not urlsplit(url).path.strip("/"):  # as Azure's portal shows it
            return url.rstrip("/") + ("/anthropic" if api == "anthropic" else "/openai/v1")
        return url
    if kind in MAKERS:
        return None
    region = section.region or ("global" if kind == "vertex" else None)
    if not (url := known.other_urls.get(api, known.url)) or (kind == "vertex" and api != "vertex"):
        raise BadInput(f"the provider {name!r} needs a `url` in config.toml.")
    if "{region}" in url and not region:
        raise BadInput(f"the provider {name!r} needs a `region`, such as us-east-1, under [providers.{name}].")
    return VERTEX_REGIONS[region] if kind == "vertex" and region in VERTEX_REGIONS else url.format(region=region)


def _resolve_provider_name(written: str, configured: Mapping[str, ProviderSection]) -> str:
    known = sorted({*KNOWN_PROVIDERS, *configured})
    if name := next((candidate for candidate in known if candidate.casefold() == written.casefold()), None):
        return name
    if name := OTHER_NAMES.get(written.casefold()):
        return name
    fallback_hint = f"Use one of {', '.join(known)}, or add it under [providers] in config.toml."
    raise BadInput(f"unknown provider {written[:80]!r}. {did_you_mean(written, known, fallback_hint)}")
