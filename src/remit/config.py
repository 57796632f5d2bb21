"""`config.toml`, and the models and MCP servers that it makes available."""

import logging
import os
import re
import tomllib
from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import partial
from typing import Annotated, Literal, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, ValidationError, model_validator

from remit.agents.settings import AgentSettings
from remit.channels.settings import ChannelSettings, check
from remit.home import Home
from remit.model.definition import OPENCLAW, AgentWork
from remit.model.durations import parse_duration
from remit.model.errors import BadInput
from remit.model.hosts import spelled
from remit.model.limits import GIB
from remit.model.request import Endpoint, Price
from remit.model.servers import ToolServer, server_of
from remit.model.sizes import parse_size
from remit.model.spelling import did_you_mean
from remit.model.text import is_storable
from remit.model.worker import LEASE_SECONDS, LONGEST_LEASE_SECONDS, parse_label
from remit.repository.settings import GitHubSettings
from remit.validation import SecretName, Section, dotted, first_fault

T = TypeVar("T")
MOST_WORKERS = 256
_AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


def _address(url: str) -> str:
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("must start with http:// or https://.")
    return url


def _parsed(parse: Callable[[str], T], value: object) -> T:
    try:
        return parse(str(value))
    except BadInput as error:
        raise ValueError(error.message) from error


_duration, _size, _label = (
    partial(_parsed, parse_duration),
    partial(_parsed, parse_size),
    partial(_parsed, parse_label),
)


def _lease(value: object) -> timedelta:
    if not 2 <= (lease := _duration(value)).total_seconds() <= LONGEST_LEASE_SECONDS:
        raise ValueError("must be from 2s to 10m.")
    return lease


class PriceSection(Section):
    input: float = Field(ge=0)
    output: float = Field(ge=0)


class Provider(Section):
    api: Annotated[Literal["anthropic", "openai-responses", "openai-chat", "google"] | None, _AnyCase] = None
    url: Annotated[str, AfterValidator(_address)] | None = None
    key_variable: str | None = None
    price: PriceSection | None = None


class Scheduler(Section):
    workers: int = Field(8, ge=0, le=MOST_WORKERS)
    labels: list[Annotated[str, PlainValidator(_label)]] = Field(default_factory=list)
    lease: Annotated[timedelta, PlainValidator(_lease)] = timedelta(seconds=LEASE_SECONDS)
    heartbeat: Annotated[str, AfterValidator(_address)] | None = Field(default=None, repr=False)
    heartbeat_every: Annotated[timedelta, PlainValidator(_duration)] = timedelta(minutes=1)


def _origin(url: str) -> str:
    if not re.fullmatch(r"https?://(\[[0-9a-f:]+\]|[a-z0-9_.-]+)(:[0-9]{1,5})?", origin := url.lower().rstrip("/")):
        raise ValueError("must be an address with no path, such as https://remit.example.com.")
    return origin


class Api(Section):
    enabled: bool = True
    host: str = Field("127.0.0.1", min_length=1)
    port: int | None = Field(None, ge=0, le=65535)
    url: Annotated[str, AfterValidator(_origin)] | None = None
    """Where others reach it, if that is by a name or through a proxy."""

    def url_at(self, port: int) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host.lower())
        return self.url or f"http://{spelled(host, port)}"


class Budget(Section):
    day: float = Field(100.0, gt=0)


class Retention(Section):
    age: Annotated[timedelta, PlainValidator(_duration)] = timedelta(days=90)
    runs: int = Field(10_000, ge=1)
    """Of each task."""
    disk: Annotated[int, PlainValidator(_size)] = 10 * GIB
    """For all runs' files together."""


class Log(Section):
    format: Annotated[Literal["text", "json"], _AnyCase] = "text"


class Sandbox(Section):
    use: Annotated[Literal["auto", "bubblewrap", "landlock", "srt"], _AnyCase] = "auto"


class Agent(Section):
    model: str | None = None


def _gateway_address(written: str) -> str:
    """OpenClaw prints it with ws://, and HTTP is on the same port."""
    url = re.sub(r"(?i)^(?:ws|http)(s?)(?=://)", lambda found: f"http{found[1].lower()}", written.strip())
    url = re.sub(r"(/v1(/responses)?)?/*$", "", url, count=1)
    if not re.fullmatch(r"https?://(\[[0-9a-f:]+\]|[\w.-]+)(:[0-9]{1,5})?(/[\w.~/-]*)?", url, re.ASCII | re.IGNORECASE):
        raise ValueError("must be an address such as http://127.0.0.1:18789, with no token or password in it.")
    if urlsplit(url).port == 0:  # which raises for one that is too high
        raise ValueError("must be an address with the gateway's port, which is not 0.")
    return url


class OpenClaw(Section):
    url: Annotated[str, AfterValidator(_gateway_address)] = "http://127.0.0.1:18789"
    token_secret: SecretName = "OPENCLAW_GATEWAY_TOKEN"

    def endpoint(self, model: str = "") -> Endpoint:
        return Endpoint(OPENCLAW, "openai-responses", model, self.url, self.token_secret)


def _without_openclaw(agents: dict[str, AgentSettings]) -> dict[str, AgentSettings]:
    if OPENCLAW in map(str.lower, agents):
        raise ValueError("the name openclaw is taken. Give its gateway under [openclaw], or choose another name.")
    return agents


def _with_plain_names(servers: dict[str, "Server"]) -> dict[str, "Server"]:
    for name in servers:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            raise ValueError(f"a server's name is up to 64 letters, digits, `-` and `_`, and {name[:80]!r} is not.")
    return servers


def _in_lower_case(pools: dict[str, int]) -> dict[str, int]:
    return {name.lower(): size for name, size in pools.items()}


class Server(Section):
    command: list[str] = Field(default_factory=list)
    env: dict[str, str] = Field(default_factory=dict)
    secrets: list[SecretName] = Field(default_factory=list)
    url: Annotated[str, AfterValidator(_address)] | None = None
    bearer_secret: SecretName | None = None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either a `command` or a `url`.")
        if self.url and (self.env or self.secrets):
            raise ValueError("`env` and `secrets` go with a `command`. Give a `url` its token by `bearer_secret`.")
        if self.url and "@" in self.url.split("/")[2]:
            raise ValueError("keep passwords out of the `url`. Give it a token by `bearer_secret`.")
        if self.command and self.bearer_secret:
            raise ValueError("`bearer_secret` goes with a `url`. Give a `command` its variables by `secrets`.")
        if self.command and not re.fullmatch(r"~?/.+|[^/]+", self.command[0]):
            raise ValueError("the `command` must start with a program on your PATH, or with a full path.")
        if not all(map(is_storable, [*self.command, *self.env, *self.env.values()])) or "=" in "".join(self.env):
            raise ValueError("no program can be given a NUL, or a variable with `=` in its name.")
        return self


_WELL_KNOWN = {
    # name: API, the variables that may hold its key, the one that may hold its address, its address otherwise
    "anthropic": ("anthropic", ("ANTHROPIC_API_KEY",), "ANTHROPIC_BASE_URL", None),
    "openai": ("openai-responses", ("OPENAI_API_KEY",), "OPENAI_BASE_URL", None),
    "google": ("google", ("GEMINI_API_KEY", "GOOGLE_API_KEY"), "GOOGLE_GEMINI_BASE_URL", None),
    "ollama": ("openai-chat", (), "OLLAMA_BASE_URL", "http://127.0.0.1:11434/v1"),
}
_OVERRIDES = {"REMIT_SANDBOX": ("sandbox", "use"), "REMIT_MODEL": ("agent", "model")}


def _pasted(text: str) -> str:
    """What comes along when a file is copied from a page."""
    if re.search(r"(?m)^```", text):
        return ". Remove the ``` lines, which are Markdown."
    if re.search("=\\s*[\u201c\u2018]", text):
        return '. Type straight quotes (") in place of curly ones.'
    return ". Type a space in place of each no-break space." if "\u00a0" in text else ""


class Config(Section):
    scheduler: Scheduler = Field(default_factory=Scheduler.model_construct)
    api: Api = Field(default_factory=Api.model_construct)
    retention: Retention = Field(default_factory=Retention.model_construct)
    log: Log = Log()
    sandbox: Sandbox = Sandbox()
    agent: Agent = Agent()
    budget: Budget = Field(default_factory=Budget.model_construct)
    pools: Annotated[dict[str, Annotated[int, Field(ge=1)]], AfterValidator(_in_lower_case)] = Field(
        default_factory=dict
    )
    providers: dict[str, Provider] = Field(default_factory=dict)
    agents: Annotated[dict[str, AgentSettings], AfterValidator(_without_openclaw)] = Field(default_factory=dict)
    openclaw: OpenClaw = Field(default_factory=OpenClaw.model_construct)
    channels: dict[str, ChannelSettings] = Field(default_factory=dict)
    github: GitHubSettings = Field(default_factory=GitHubSettings.model_construct)
    servers: Annotated[dict[str, Server], AfterValidator(_with_plain_names)] = Field(default_factory=dict)

    @classmethod
    def load(cls, home: Home) -> Self:
        text = ""
        try:
            data = tomllib.loads(text := home.config.read_text("utf-8-sig") if os.path.lexists(home.config) else "")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise BadInput(f"{home.config}: line {line} is not UTF-8. Save it as UTF-8.", code="bad-config") from error
        except (OSError, ValueError, RecursionError) as error:
            raise BadInput(f"{home.config}: {error}{_pasted(text)}", code="bad-config") from error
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

    def for_worker(self, labels: Iterable[str], workers: int | None) -> Self:
        """With the labels added, and `workers` if that is given."""
        given = self.scheduler
        if not (workers := workers or given.workers):
            raise BadInput("`workers` is 0 in config.toml. Say how many runs to take at a time: --workers 8")
        changes = {"labels": sorted({*given.labels, *map(parse_label, labels)}), "workers": workers}
        return self.model_copy(update={"scheduler": given.model_copy(update=changes)})

    def pool_size(self, name: str) -> int:
        return self.pools.get(name, 1)

    def channel_name(self, written: str) -> str:
        """As the config spells it."""
        alike = (name for name in self.channels if name.casefold() == written.casefold())
        if (name := written if written in self.channels else next(alike, None)) is None:
            hint = did_you_mean(written, self.channels, f"Add it as [channels.{written[:80]}].")
            raise BadInput(f"there is no channel {written[:80]!r} in config.toml. {hint}")
        return name

    def check_channel(self, name: str) -> None:
        try:
            check(self.channels[name])
        except BadInput as error:
            raise BadInput(f"the channel {name} in config.toml cannot be used: {error.message}") from error

    def tool_servers(self, tools: Iterable[str]) -> tuple[ToolServer, ...]:
        """The servers of the `server.tool` names among these, without the values of their secrets."""
        return tuple(map(self._tool_server, sorted({server_of(tool) for tool in tools if "." in tool})))

    def _tool_server(self, name: str) -> ToolServer:
        if not (given := self.servers.get(name)):
            hint = did_you_mean(name, self.servers, f"Add it as [servers.{name}].")
            raise BadInput(f"there is no MCP server {name!r} in config.toml. {hint}")
        secret_names = (given.bearer_secret,) if given.bearer_secret else tuple(sorted(set(given.secrets)))
        return ToolServer(name, tuple(given.command), given.env, given.url, secret_names)

    def endpoint_for(self, work: AgentWork) -> Endpoint:
        return self.openclaw.endpoint(work.model) if work.agent == OPENCLAW else self.endpoint(work.model)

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
        return Endpoint(name, given.api or api, model_name, url, key_variable, key, price, candidates)


class LiveConfig:
    """The config as it is now, for a worker. While the file is at fault, the last that was sound holds."""

    def __init__(self, home: Home, first: Config) -> None:
        self._home = home
        self._config = first
        self._stamp: tuple[int, ...] | None = None

    def __call__(self) -> Config:
        try:
            status = os.stat(self._home.config)
            stamp: tuple[int, ...] = (status.st_ino, status.st_size, status.st_mtime_ns)
        except OSError:
            stamp = ()
        if stamp != self._stamp:
            self._stamp = stamp
            try:
                self._config = Config.load(self._home)
            except BadInput as error:
                logging.getLogger(__name__).warning("%s The config from before still holds.", error.message)
        return self._config
