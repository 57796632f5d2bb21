"""`[channels.NAME]` in config.toml."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from remit.channels.addresses import PLACEHOLDER, filled, host_of, is_web_address, scheme_of, secret_value
from remit.model.errors import BadInput
from remit.validation import SecretName, Section, secret_name

_NOT_A_WEB_ADDRESS = "must be an http:// or https:// address, with a host and no blanks."


def _address(given: str) -> str:
    address = given.strip()
    for name in PLACEHOLDER.findall(address):
        secret_name(name)
    if "${" in PLACEHOLDER.sub("", address):
        raise ValueError("has a `${` that is not closed. Write a secret as ${NAME}.")
    if not address.isprintable():
        raise ValueError("must be one line of text.")
    return address


def _webhook(address: str) -> str:
    if not PLACEHOLDER.match(address) and not is_web_address(PLACEHOLDER.sub("1", address)):
        raise ValueError(_NOT_A_WEB_ADDRESS)
    return address


def _url(address: str) -> str:
    if not PLACEHOLDER.match(address) and not scheme_of(address):
        raise ValueError("must be an Apprise URL, such as ntfys://ntfy.sh/${TOPIC}.")
    return address


_Address = Annotated[str, AfterValidator(_address)]


class ChannelSettings(Section):
    webhook: Annotated[_Address, AfterValidator(_webhook)] | None = Field(default=None, repr=False)
    url: Annotated[_Address, AfterValidator(_url)] | None = Field(default=None, repr=False)
    secret: SecretName | None = None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if bool(self.webhook) == bool(self.url):
            raise ValueError("needs either a `webhook` or a `url`.")
        if self.url and self.secret:
            raise ValueError("`secret` signs a `webhook`. Put a secret into a `url` as ${NAME}.")
        return self

    @property
    def _written(self) -> str:
        return self.webhook or self.url or ""

    @property
    def secret_names(self) -> tuple[str, ...]:
        return tuple(sorted({*PLACEHOLDER.findall(self._written), *filter(None, [self.secret])}))

    @property
    def shown(self) -> str:
        """The service and its host, and never a token, a path or a password."""
        service = "webhook" if self.webhook else scheme_of(self._written) or "service"
        if holder := PLACEHOLDER.match(self._written):
            return f"{service} at ${{{holder[1]}}}"
        return f"{service} at {host}" if (host := host_of(self._written)) else service

    def address(self, secrets: Mapping[str, str]) -> str:
        """The whole address, tokens and all."""
        address = filled(self._written, secrets)
        if self.webhook and not is_web_address(address):
            raise BadInput(f"with its secrets filled in, the `webhook` {_NOT_A_WEB_ADDRESS}")
        return address


def check(settings: ChannelSettings, secrets: Mapping[str, str] | None = None) -> None:
    """Refuse a channel that cannot be used, sending nothing. One that needs secrets is checked only if given them."""
    if secrets is None and settings.secret_names:
        return
    address = settings.address(secrets or {})
    if settings.url:
        from remit.channels.apprise_send import open_service

        open_service(address)
    elif settings.secret:
        from remit.channels.signing import key_bytes

        key_bytes(secret_value(settings.secret, secrets or {}))
