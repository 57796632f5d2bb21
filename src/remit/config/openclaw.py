"""`[openclaw]`: where its gateway is."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

from remit.model.engines import OPENCLAW
from remit.model.request import Endpoint
from remit.validation import SecretName, Section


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
        return Endpoint(OPENCLAW.name, "openai-responses", model, self.url, self.token_secret)
