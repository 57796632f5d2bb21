"""Sends a message to a channel, or pings a heartbeat address.

Both calls block, end by a deadline, never raise, and may be made from any thread.
"""

from collections.abc import Mapping
from dataclasses import replace

from remit.channels.addresses import is_web_address, require_secret
from remit.channels.apprise_process import send_in_subprocess
from remit.channels.port import Message, Rejected, Result, Sent, TryLater
from remit.channels.reasons import make_reason_safe
from remit.channels.settings import ChannelSettings
from remit.model.errors import BadInput

WEBHOOK_SECONDS = 30.0
SERVICE_SECONDS = 60.0
PING_SECONDS = 10.0


def send(
    settings: ChannelSettings, message: Message, *, secrets: Mapping[str, str], signing_key: str, parts_sent: int = 0
) -> Result:
    """Send a message, skipping the parts that earlier tries sent. A failure's reason starts with the destination.

    `signing_key` signs a webhook that names no secret of its own.
    """
    address = key = ""
    try:
        address = settings.fill_address(secrets)
        if settings.url:
            result = send_in_subprocess(address, message, parts_sent, SERVICE_SECONDS)
        else:
            from remit.channels.webhook import post

            key = require_secret(settings.secret, secrets) if settings.secret else signing_key
            result = post(address, message, key, WEBHOOK_SECONDS)
    except BadInput as error:
        result = Rejected(error.message)
    except Exception as error:  # its text may quote the address
        result = TryLater(f"Remit could not send it ({type(error).__name__}).", parts_sent=parts_sent)
    if isinstance(result, Sent):
        return result
    reason = make_reason_safe(result.reason, address, [*secrets.values(), key])
    why = f"{settings.safe_description}: " + result.why + (f' It said: "{reason}"' if reason else "")
    return replace(result, why=why, reason="")


def ping(url: str) -> str | None:
    """GET a heartbeat address. Return why that failed, or None if it answered 2xx."""
    from remit.channels.http_request import send_request

    if not is_web_address(url.strip()):
        return "its address must start with http:// or https://, and have a host and no blanks."
    result = send_request("GET", url.strip(), {}, None, PING_SECONDS)
    return None if isinstance(result, Sent) else result.why
