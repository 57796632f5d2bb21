"""Sends a message to one of Apprise's services, part by part."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from apprise import Apprise, AppriseAsset
from apprise.logger import quiet_logs
from apprise.plugins import url_to_dict

from remit.channels.apprise_errors import Throttled, capture_failures
from remit.channels.certificates import trust_system_authorities
from remit.channels.dialects import choose_dialect, make_ntfy_buttons
from remit.channels.port import Message, Rejected, Result, Sent, TryLater
from remit.model.errors import BadInput

_WOULD_CHANGE_THE_TEXT = ("format", "overflow", "emojis")
_OTHER_DISCORD_FORMS = re.compile(r"^https://(\w+\.)?discord(app)?\.com/api/(v\d+/)?", re.IGNORECASE)


def open_service(address: str, message: Message | None = None) -> Any:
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
        parsed = url_to_dict(_OTHER_DISCORD_FORMS.sub("https://discord.com/api/", address))  # type: ignore[no-untyped-call]
        options = {key: value for key, value in parsed.items() if key not in _WOULD_CHANGE_THE_TEXT}
        if message and options["schema"] in ("ntfy", "ntfys"):
            options = make_ntfy_buttons(message) | options
        if (plugin := Apprise.instantiate(options, asset=asset)) is not None:
            return plugin
    raise BadInput("Apprise cannot use this address. Compare it with the service's page at appriseit.com/services.")


def send_parts(address: str, message: Message, parts_sent: int, on_part: Callable[[int], None]) -> Result:
    """Send the parts of a message after the first `parts_sent`, and call `on_part` with the count after each.

    This has no deadline and patches libraries for the whole process, so only Apprise's child process should call it.
    """
    try:
        dialect = choose_dialect(open_service(address, message), message)
    except BadInput as error:
        return Rejected(error.message)
    for title, body, files in dialect.list_parts()[parts_sent:]:
        with quiet_logs(), trust_system_authorities(), capture_failures() as failures:
            try:
                arrived = dialect.send(title, body, files)
            except Throttled:
                arrived = False
        if not arrived:
            failure = failures[-1] if failures else TryLater("it could not be reached, or did not take the message.")
            if files and parts_sent:
                failure = replace(failure, why=f"the text arrived, but not the file {files[0].name}: " + failure.why)
            return replace(failure, parts_sent=parts_sent) if isinstance(failure, TryLater) else failure
        parts_sent += 1
        on_part(parts_sent)
    return Sent()
