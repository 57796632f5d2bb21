"""`config.toml`, and the models that it makes available."""

import os
import tomllib
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from remit.home import Home
from remit.model.errors import BadInput
from remit.model.request import Endpoint, Price
from remit.model.spelling import did_you_mean
from remit.validation import Section, dotted, first_fault

_AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


def _address(url: str) -> str:
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("must start with http:// or https://.")
    return url


class PriceSection(Section):
    input: float = Field(ge=0)
    output: float = Field(ge=0)


class Provider(Section):
    api: Annotated[Literal["anthropic", "openai-responses", "openai-chat", "google"] | None, _AnyCase] = None
    url: Annotated[str, AfterValidator(_address)] | None = None
    key_variable: str | None = None
    price: PriceSection | None = None


class Scheduler(Section):
    workers: int = Field(8, ge=1, le=256)


class Sandbox(Section):
    use: Annotated[Literal["auto", "bubblewrap", "landlock"], _AnyCase] = "auto"


class Agent(Section):
    model: str | None = None


_WELL_KNOWN = {
    # name: API, the variables that may hold its key, the one that may hold its address, its address otherwise
    "anthropic": ("anthropic", ("ANTHROPIC_API_KEY",), "ANTHROPIC_BASE_URL", None),
    "openai": ("openai-responses", ("OPENAI_API_KEY",), "OPENAI_BASE_URL", None),
    "google": ("google", ("GEMINI_API_KEY", "GOOGLE_API_KEY"), "GOOGLE_GEMINI_BASE_URL", None),
    "ollama": ("openai-chat", (), "OLLAMA_BASE_URL", "http://127.0.0.1:11434/v1"),
}
_OVERRIDES = {"REMIT_SANDBOX": ("sandbox", "use"), "REMIT_MODEL": ("agent", "model")}


class Config(Section):
    scheduler: Scheduler = Field(default_factory=Scheduler.model_construct)
    sandbox: Sandbox = Sandbox()
    agent: Agent = Agent()
    providers: dict[str, Provider] = Field(default_factory=dict)

    @classmethod
    def load(cls, home: Home) -> Self:
        try:
            data = tomllib.loads(home.config.read_text("utf-8-sig")) if home.config.exists() else {}
        except (OSError, ValueError, RecursionError) as error:
            raise BadInput(f"{home.config}: {error}", code="bad-config") from error
        overridden = {place: variable for variable, place in _OVERRIDES.items() if os.environ.get(variable)}
        for (section, key), variable in overridden.items():
            if isinstance(data.setdefault(section, {}), dict):
                data[section][key] = os.environ[variable]
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            location, fault = first_fault(error, cls)
            named = next((variable for place, variable in overridden.items() if place == location), None)
            raise BadInput(f"{named or f'{home.config}: {dotted(location)}'}: {fault}", code="bad-config") from error

    def endpoint(self, model: str) -> Endpoint:
        """Where `provider:name` is reached, with its key if this process's environment has one."""
        name, _, model_name = model.partition(":")
        if not name or not model_name or any(letter.isspace() for letter in model):
            raise BadInput(f"{model[:80]!r} is not a model. Write provider:name, as in anthropic:claude-sonnet-4-5.")
        known = sorted({*_WELL_KNOWN, *self.providers})
        name = next((each for each in known if each.casefold() == name.casefold()), name)
        if name not in known:
            otherwise = f"Use one of {', '.join(known)}, or add it under [providers] in config.toml."
            raise BadInput(f"unknown provider {name[:80]!r}. {did_you_mean(name, known, otherwise)}")
        given = self.providers.get(name) or Provider.model_construct()
        api, key_variables, url_variable, url = _WELL_KNOWN.get(name, ("openai-chat", (), "", None))
        url = given.url or os.environ.get(url_variable) or url
        if url is None and name not in _WELL_KNOWN:
            raise BadInput(f"the provider {name!r} needs a `url` in config.toml.")
        candidates = (given.key_variable,) if given.key_variable else key_variables
        key_variable = next((each for each in candidates if os.environ.get(each)), next(iter(candidates), None))
        key = os.environ.get(key_variable or "", "").strip() or None
        price = Price(given.price.input, given.price.output) if given.price else None
        return Endpoint(name, given.api or api, model_name, url, key_variable, key, price)
