"""Sends one message to a configured channel, with the secrets that it needs."""

import os
import tempfile
from collections.abc import Mapping
from contextlib import suppress

from remit import vault
from remit.channels.port import Message, Result
from remit.config import Config
from remit.home import Home
from remit.model.errors import Refused
from remit.model.secrets import Secret


def post(
    home: Home, config: Config, channel: str, sealed: Mapping[str, Secret], message: Message, parts_sent: int = 0
) -> Result:
    """It blocks. Raises RemitError if the channel or one of its secrets is missing."""
    from remit.channels.send import send

    settings = config.channels[config.channel_name(channel)]
    secrets = vault.reveal(home, sealed, settings.secret_names)
    key = signing_key(home) if settings.webhook and not settings.secret else ""
    return send(settings, message, secrets=secrets, signing_key=key, parts_sent=parts_sent)


def signing_key(home: Home) -> str:
    """For webhooks that name no secret of their own. It is made on first use."""
    from remit.channels.signing import new_signing_key

    path = home.root / "webhook.key"
    try:
        if not path.exists():
            with tempfile.NamedTemporaryFile("w", dir=home.root) as draft, suppress(FileExistsError):
                print(new_signing_key(), file=draft, flush=True)
                os.fsync(draft.fileno())
                os.link(draft.name, path)
        return path.read_text().strip()
    except (OSError, ValueError) as error:
        raise Refused(f"The signing key in {path} cannot be used: {error}.") from error
