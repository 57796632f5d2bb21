"""Sends a message to one of Apprise's services, part by part."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from apprise import Apprise, AppriseAsset, NotifyType
from apprise.logger import quiet_logs
from apprise.plugins import url_to_dict

from remit.channels.apprise_errors import Throttled, capture_failures
from remit.channels.certificates import trust_system_authorities
from remit.channels.dialects import choose_dialect
from remit.channels.port import Message, Rejected, Result, Sent, TryLater
from remit.channels.split import split_message
from remit.model.errors import BadInput

_NOTIFY_TYPES = {
    "failure": NotifyType.FAILURE,
    "recovery": NotifyType.SUCCESS,
    **dict.fromkeys(("attention", "approval", "question", "missed", "late", "watchdog"), NotifyType.WARNING),
}
_WOULD_CHANGE_THE_TEXT = ("format", "overflow", "emojis")


def open_service(address: str) -> Any:
    """Make Apprise's plugin for an address, without sending anything. Raises BadInput if Apprise cannot use it."""
    asset = AppriseAsset(
        app_id="Remit",
        app_desc="Remit",
        image_url_mask="",
        image_url_logo="",
        interpret_emojis=False,
        http_redirects=False,
    )
    with quiet_logs(), suppress(Exception):  # its complaints quote the address
        parsed = url_to_dict(address)  # type: ignore[no-untyped-call]
        options = {key: value for key, value in parsed.items() if key not in _WOULD_CHANGE_THE_TEXT}
        if (plugin := Apprise.instantiate(options, asset=asset)) is not None:
            return plugin
    raise BadInput("Apprise cannot use this `url`. Compare it with the service's page at appriseit.com/services.")


def send_parts(address: str, message: Message, parts_sent: int, on_part: Callable[[int], None]) -> Result:
    """Send the parts of a message after the first `parts_sent`, and call `on_part` with the count after each.

    This has no deadline and patches libraries for the whole process, so only Apprise's child process should call it.
    """
    try:
        dialect = choose_dialect(open_service(address), message.id)
    except BadInput as error:
        return Rejected(error.message)
    parts = split_message(message.title, message.body, dialect.title_fits, dialect.fits)
    for title, body in parts[parts_sent:]:
        with quiet_logs(), trust_system_authorities(), capture_failures() as failures:
            try:
                arrived = dialect.send(title, body, _NOTIFY_TYPES.get(message.event, NotifyType.INFO))
            except Throttled:
                arrived = False
        if not arrived:
            failure = failures[-1] if failures else TryLater("it could not be reached, or did not take the message.")
            return replace(failure, parts_sent=parts_sent) if isinstance(failure, TryLater) else failure
        parts_sent += 1
        on_part(parts_sent)
    return Sent()
