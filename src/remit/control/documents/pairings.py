"""The JSON documents of paired chat accounts."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, TypedDict

from remit.model.channels.pairing import ChatService, Pairing
from remit.model.text.formats import Instant, format_rfc3339

if TYPE_CHECKING:
    from remit.control.bots.pairing import PairingCode, PairingStatus


class PairingCodeDocument(TypedDict):
    channel: str
    owner: str
    service: ChatService
    bot: Annotated[str, "The name of the bot to send it to."]
    code: Annotated[str, "Shown this once."]
    message: Annotated[str, "What to send."]
    link: Annotated[str | None, "Opens Telegram and sends it."]
    expires_at: Instant


def pairing_code(made: "PairingCode") -> PairingCodeDocument:
    return {
        "channel": made.pairing.channel,
        "owner": made.pairing.owner,
        "service": made.pairing.service,
        "bot": made.bot_name,
        "code": made.code,
        "message": made.message,
        "link": made.link,
        "expires_at": format_rfc3339(made.expires_at),
    }


class PairingDocument(TypedDict):
    channel: str
    service: ChatService
    account: Annotated[str, "The service's id of the chat account."]
    account_name: str
    paired_at: Instant
    listener: Annotated[str | None, "The host of the server that listens to the bot."]
    problem: Annotated[str | None, "Why presses and replies are not heard now."]


def pairing_status(status: "PairingStatus") -> PairingDocument:
    pairing = status.pairing
    return {
        "channel": pairing.channel,
        "service": pairing.service,
        "account": pairing.account or "",
        "account_name": pairing.account_name or "",
        "paired_at": format_rfc3339(pairing.created_at),
        "listener": status.listener,
        "problem": status.problem,
    }


class UnpairedDocument(TypedDict):
    channel: str
    accounts: Annotated[list[str], "The service's ids of the accounts that were paired."]


def unpaired(ended: Sequence[Pairing]) -> UnpairedDocument:
    return {"channel": ended[0].channel, "accounts": [pairing.account for pairing in ended if pairing.account]}
