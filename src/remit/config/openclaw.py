"""The `[openclaw]` section of `config.toml`: the address of OpenClaw's gateway, and the secret with its token."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

from remit.model.engines import OPENCLAW
from remit.model.request import Endpoint
from remit.validation import SecretName, Section


def _parse_gateway_url(written: str) -> str:
    """Return the gateway's HTTP base address. OpenClaw prints it with ws://, and serves HTTP on the same port."""
    url = re.sub(r"(?i)^(?:ws|http)(s?)(?=://)", lambda match: f"http{match[1].lower()}", written.strip())
    url = re.sub(r"(/v1(/responses)?)?/*$", "", url, count=1)
    if not re.fullmatch(r"https?://(\[[0-9a-f:]+\]|[\w.-]+)(:[0-9]{1,5})?(/[\w.~/-]*)?", url, re.ASCII | re.IGNORECASE):
        raise ValueError("must be an address such as http://127.0.0.1:18789, with no token or password in it.")
    if urlsplit(url).port == 0:  # reading `port` also raises ValueError if it is too high
        raise ValueError("must be an address with the gateway's port, which is not 0.")
    return url


class OpenClawSection(Section):
    url: Annotated[str, AfterValidator(_parse_gateway_url)] = "http://127.0.0.1:18789"
    token_secret: SecretName = "OPENCLAW_GATEWAY_TOKEN"

    def endpoint(self, model: str = "") -> Endpoint:
        return Endpoint(OPENCLAW.name, "openai-responses", model, self.url, self.token_secret)
