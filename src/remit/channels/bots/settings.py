"""The `[telegram]` and `[slack]` sections of config.toml."""

import re
from typing import Annotated

from pydantic import AfterValidator

from remit.validation import Section


def _parse_server(url: str) -> str:
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w.-]+)*", address := url.strip().rstrip("/"), re.ASCII):
        raise ValueError("must be an http:// or https:// address with no password, such as https://slack-gov.com.")
    return address


class BotServerSection(Section):
    """Where a chat service's API is, if it is not at its public address."""

    url: Annotated[str, AfterValidator(_parse_server)] | None = None
