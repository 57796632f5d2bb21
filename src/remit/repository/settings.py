"""The `[github]` section of the config."""

import re
from datetime import timedelta
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from remit.model.text.durations import parse_duration
from remit.validation import SecretName, Section, as_value_error

_PUBLIC_URL = "https://github.com"
_ADDRESS = r"(https://[\w.-]+|http://(localhost|127(\.\d+){3}|\[::1\]))(:\d{1,5})?(/[\w.-]+)*"


def _parse_address(url: str) -> str:
    if not re.fullmatch(_ADDRESS, address := url.strip().rstrip("/").lower(), re.ASCII):
        raise ValueError("must be an https:// address with no password, such as https://github.example.com.")
    return address


def _check_app_id(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,64}", name):
        raise ValueError("must be the App's client ID or its number, as its settings show them.")
    return name


def _parse_logins(logins: dict[str, str]) -> dict[str, str]:
    normalized = {person.lower(): login.strip().removeprefix("@") for person, login in logins.items()}
    for login in normalized.values():
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}", login):
            raise ValueError(f"{login[:80]!r} is not a GitHub login.")
    return normalized


def _parse_interval(written: object) -> timedelta:
    with as_value_error():
        interval = parse_duration(str(written))
    if not timedelta(seconds=5) <= interval <= timedelta(days=1):
        raise ValueError("must be from 5s to 1d.")
    return interval


Address = Annotated[str, AfterValidator(_parse_address)]


class GitHubSettings(Section):
    url: Address = _PUBLIC_URL
    """The address at which git reaches GitHub."""
    api: Address | None = None
    app: Annotated[str, BeforeValidator(lambda value: str(value).strip()), AfterValidator(_check_app_id)] | None = None
    key_secret: SecretName = "GITHUB_APP_KEY"
    """The name of the first owner's secret that holds the App's private key."""
    logins: Annotated[dict[str, str], AfterValidator(_parse_logins)] = Field(default_factory=dict)
    """Each person's GitHub login, by their name in Remit."""
    poll_every: Annotated[timedelta, PlainValidator(_parse_interval)] = timedelta(minutes=1)
    """How often a task that polls asks for its events."""

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if not self.app and not self.model_fields_set.isdisjoint(("key_secret", "logins")):
            raise ValueError("`key_secret` and `logins` go with an `app`.")
        if self.api and self.url == _PUBLIC_URL and self.api != "https://api.github.com":
            raise ValueError("another `api` needs its `url` too, or its tokens would go to github.com.")
        return self

    @property
    def api_url(self) -> str:
        if self.url == _PUBLIC_URL or self.url.endswith(".ghe.com"):
            return self.api or self.url.replace("://", "://api.")
        return self.api or f"{self.url}/api/v3"
