"""The sections that are only settings."""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PlainValidator

from remit.model.access.hosts import spelled
from remit.model.errors import BadInput
from remit.model.limits import GIB
from remit.model.text.durations import parse_duration
from remit.model.text.sizes import parse_size
from remit.model.worker import CEILING, LEASE_SECONDS, LONGEST_LEASE_SECONDS, parse_label
from remit.validation import AnyCase, Section, as_value_error

MOST_WORKERS = 256


def _address(url: str) -> str:
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("must start with http:// or https://.")
    return url


def _origin(url: str) -> str:
    if not re.fullmatch(r"https?://(\[[0-9a-f:]+\]|[a-z0-9_.-]+)(:[0-9]{1,5})?", origin := url.lower().rstrip("/")):
        raise ValueError("must be an address with no path, such as https://remit.example.com.")
    return origin


def _lease(text: str) -> timedelta:
    if not 2 <= (lease := parse_duration(text)).total_seconds() <= LONGEST_LEASE_SECONDS:
        raise BadInput("must be from 2s to 10m.")
    return lease


def _parsed(parse: Callable[[str], object]) -> PlainValidator:
    def validate(value: object) -> object:
        with as_value_error():
            return parse(str(value))

    return PlainValidator(validate)


Address = Annotated[str, AfterValidator(_address)]
_Duration = Annotated[timedelta, _parsed(parse_duration)]


class Scheduler(Section):
    workers: int = Field(8, ge=0, le=MOST_WORKERS)
    labels: list[Annotated[str, _parsed(parse_label)]] = Field(default_factory=list)
    lease: Annotated[timedelta, _parsed(_lease)] = timedelta(seconds=LEASE_SECONDS)
    heartbeat: Address | None = Field(default=None, repr=False)
    heartbeat_every: _Duration = timedelta(minutes=1)

    @property
    def ceiling(self) -> int:
        """The most runs at a time, where long ones give up their places. 0 if `workers` is set, as that is the most."""
        return 0 if "workers" in self.model_fields_set else CEILING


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
    age: _Duration = timedelta(days=90)
    runs: int = Field(10_000, ge=1)
    """Of each task."""
    disk: Annotated[int, _parsed(parse_size)] = 10 * GIB
    """For all runs' files together."""


class Log(Section):
    format: Annotated[Literal["text", "json"], AnyCase] = "text"


class Sandbox(Section):
    use: Annotated[Literal["auto", "bubblewrap", "landlock", "srt"], AnyCase] = "auto"


class Agent(Section):
    model: str | None = None
