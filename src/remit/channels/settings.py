"""Validates a `[channels.NAME]` section of config.toml."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from remit.channels.addresses import (
    PLACEHOLDER,
    fill_secrets,
    find_service_of_web_address,
    host_of,
    is_web_address,
    require_secret,
    scheme_of,
)
from remit.model.errors import BadInput
from remit.validation import SecretName, Section, validate_secret_name

_NOT_A_WEB_ADDRESS = "must be an http:// or https:// address, with a host and no blanks."
_OWN_FORMS = {"slack": "slack://T000/B000/TOKEN", "discord": "discord://ID/TOKEN"}


def _validate_address(given: str) -> str:
    address = given.strip()
    for name in PLACEHOLDER.findall(address):
        validate_secret_name(name)
    if "${" in PLACEHOLDER.sub("", address):
        raise ValueError("has a `${` that is not closed. Write a secret as ${NAME}.")
    if not address.isprintable():
        raise ValueError("must be one line of text.")
    return address


def _validate_webhook(address: str) -> str:
    if not PLACEHOLDER.match(address) and not is_web_address(PLACEHOLDER.sub("1", address)):
        raise ValueError(_NOT_A_WEB_ADDRESS)
    return address


def _validate_apprise_url(address: str) -> str:
    if not PLACEHOLDER.match(address) and not scheme_of(address):
        raise ValueError("must be an Apprise URL, such as ntfys://ntfy.sh/${TOPIC}.")
    return address


_Address = Annotated[str, AfterValidator(_validate_address)]


class ChannelSettings(Section):
    webhook: Annotated[_Address, AfterValidator(_validate_webhook)] | None = Field(default=None, repr=False)
    url: Annotated[_Address, AfterValidator(_validate_apprise_url)] | None = Field(default=None, repr=False)
    secret: SecretName | None = None

    @model_validator(mode="after")
    def _require_one_kind(self) -> Self:
        if bool(self.webhook) == bool(self.url):
            raise ValueError("needs either a `webhook` or a `url`.")
        if self.url and self.secret:
            raise ValueError("`secret` signs a `webhook`. Put a secret into a `url` as ${NAME}.")
        return self

    @property
    def _address_template(self) -> str:
        return self.webhook or self.url or ""

    @property
    def secret_names(self) -> tuple[str, ...]:
        return tuple(sorted({*PLACEHOLDER.findall(self._address_template), *filter(None, [self.secret])}))

    @property
    def safe_description(self) -> str:
        """The service and its host, which are safe to show. It never has a token, a path or a password."""
        if self.url and (known := find_service_of_web_address(self.url)):
            return known
        service = "webhook" if self.webhook else scheme_of(self._address_template) or "service"
        if placeholder := PLACEHOLDER.match(self._address_template):
            return f"{service} at ${{{placeholder[1]}}}"
        return f"{service} at {host}" if (host := host_of(self._address_template)) else service

    def fill_address(self, secrets: Mapping[str, str]) -> str:
        """Return the whole address with its secrets filled in. Never show it."""
        address = fill_secrets(self._address_template, secrets)
        if self.webhook and not is_web_address(address):
            raise BadInput(f"with its secrets filled in, the `webhook` {_NOT_A_WEB_ADDRESS}")
        service = find_service_of_web_address(address) or ""
        if self.webhook and service in _OWN_FORMS and "/triggers/" not in address:  # a Slack workflow takes any JSON
            raise BadInput(
                f"that `webhook` is an address of {service.capitalize()}'s, which would refuse Remit's JSON. "
                f"Write `url` in place of `webhook`, with the same address or as {_OWN_FORMS[service]}."
            )
        return address


def parse_address(written: str) -> ChannelSettings:
    """Make the settings of a channel that is given as one address, or raise BadInput.

    A web address is a webhook, unless it is that of a service which Apprise knows.
    """
    try:
        address = _validate_address(written)
        if is_webhook := scheme_of(address) in ("http", "https") and not find_service_of_web_address(address):
            _validate_webhook(address)
        else:
            _validate_apprise_url(address)
    except ValueError as error:
        raise BadInput(f"The address {error}") from None
    return ChannelSettings(webhook=address) if is_webhook else ChannelSettings(url=address)


def check_channel(settings: ChannelSettings, secrets: Mapping[str, str] | None = None) -> None:
    """Raise BadInput if a channel cannot be used, sending nothing. One that needs secrets is checked only with them."""
    if secrets is None and settings.secret_names:
        return
    address = settings.fill_address(secrets or {})
    if settings.url:
        from remit.channels.apprise_send import open_service

        open_service(address)
    elif settings.secret:
        from remit.channels.signing import decode_signing_key

        decode_signing_key(require_secret(settings.secret, secrets or {}))
