"""Makes the client of a bot's service."""

from remit.channels.bots.address import BotAddress
from remit.channels.bots.port import Bot
from remit.model.channels.pairing import ChatService


def open_bot(address: BotAddress) -> Bot:
    """Load the service's library and make its client."""
    if address.service is ChatService.TELEGRAM:
        from remit.channels.bots.telegram import TelegramBot

        return TelegramBot(address, address.server or "https://api.telegram.org")
    from remit.channels.bots.slack import SlackBot

    return SlackBot(address, address.server or "https://slack.com")
