"""The sections of `config.toml` that hold plain settings and need no module of their own."""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from remit.model.access.hosts import format_host_port
from remit.model.errors import BadInput
from remit.model.limits import GIB
from remit.model.text.durations import parse_duration
from remit.model.text.sizes import parse_size
from remit.model.worker import LEASE_SECONDS, LONGEST_LEASE_SECONDS, RUN_CEILING, parse_label
from remit.validation import AnyCase, Section, as_value_error

MAX_WORKERS = 256


def _check_http_url(url: str) -> str:
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("must start with http:// or https://.")
    return url


def _parse_origin(url: str) -> str:
    if not re.fullmatch(r"https?://(\[[0-9a-f:]+\]|[a-z0-9_.-]+)(:[0-9]{1,5})?", origin := url.lower().rstrip("/")):
        raise ValueError("must be an address with no path, such as https://remit.example.com.")
    return origin


def _parse_lease(text: str) -> timedelta:
    if not 2 <= (lease := parse_duration(text)).total_seconds() <= LONGEST_LEASE_SECONDS:
        raise BadInput("must be from 2s to 10m.")
    return lease


def _parsed_with(parse: Callable[[str], object]) -> PlainValidator:
    def validate(value: object) -> object:
        with as_value_error():
            return parse(str(value))

    return PlainValidator(validate)


Address = Annotated[str, AfterValidator(_check_http_url)]
_Duration = Annotated[timedelta, _parsed_with(parse_duration)]


class SchedulerSection(Section):
    """The `[scheduler]` section: how many runs a worker takes, its labels and lease, and the heartbeat."""

    workers: int = Field(8, ge=0, le=MAX_WORKERS)
    labels: list[Annotated[str, _parsed_with(parse_label)]] = Field(default_factory=list)
    lease: Annotated[timedelta, _parsed_with(_parse_lease)] = timedelta(seconds=LEASE_SECONDS)
    heartbeat: Address | None = Field(default=None, repr=False)
    heartbeat_every: _Duration = timedelta(minutes=1)

    @property
    def ceiling(self) -> int:
        """The most runs at a time, counting long ones that have given up their places.

        It is 0 if `workers` is set, since that is then the limit.
        """
        return 0 if "workers" in self.model_fields_set else RUN_CEILING


class ApiSection(Section):
    """The `[api]` section: where the HTTP server listens."""

    enabled: bool = True
    host: str = Field("127.0.0.1", min_length=1)
    port: int | None = Field(None, ge=0, le=65535)
    url: Annotated[str, AfterValidator(_parse_origin)] | None = None
    """The address at which others reach the server, if that is by a name or through a proxy."""

    def url_at(self, port: int) -> str:
        """Return the server's address for clients, given the port that it listens on."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host.lower())
        return self.url or f"http://{format_host_port(host, port)}"


class BudgetSection(Section):
    """The `[budget]` section: the dollars that all agent tasks together may spend in a day."""

    day: float = Field(100.0, gt=0)


class RetentionSection(Section):
    """The `[retention]` section: how much history is kept."""

    age: _Duration = timedelta(days=90)
    runs: int = Field(10_000, ge=1)
    """The most runs to keep of each task."""
    disk: Annotated[int, _parsed_with(parse_size)] = 10 * GIB
    """The most bytes to keep of all runs' files together."""


class LogSection(Section):
    format: Annotated[Literal["text", "json"], AnyCase] = "text"


class SandboxSection(Section):
    use: Annotated[Literal["auto", "bubblewrap", "landlock", "srt"], AnyCase] = "auto"


def _join_list(value: object) -> object:
    return ", ".join(map(str, value)) if isinstance(value, list) else value


class AgentSection(Section):
    """The `[agent]` section: the model for an agent task that names none, and any fallbacks after it."""

    model: Annotated[str | None, BeforeValidator(_join_list)] = None
