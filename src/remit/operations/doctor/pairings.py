"""Doctor's check that two-way channels have somewhere to send, and are heard. It calls no service."""

from collections.abc import Iterator

from remit.channels.bots.address import find_own_pairing
from remit.control.bots.listening import find_two_way_bot
from remit.control.bots.pairing import list_pairings
from remit.control.session import Session
from remit.model.advice import Command, next_step
from remit.operations.doctor.findings import Finding, ok, warning


def check_pairings(session: Session) -> Iterator[Finding]:
    directory = session.read_channels()
    for channel in directory:
        is_used = channel.owner or (channel.is_stored and channel is directory.default)
        bot = find_two_way_bot(session.home, session.config, channel) if is_used else None
        if bot and not bot.chats and not find_own_pairing(bot, directory.records):
            message = f"{channel.name}: its messages reach nobody until you pair your {bot.service.label} account."
            yield warning(message, Command("channel pair", channel.name))
    for status in list_pairings(session):
        name = status.pairing.channel
        if status.problem:
            fix = next_step("Keep a server running. To see whether it hears you", Command("channel pairings"))
            yield warning(f"{name}: your presses and replies are not heard. {status.problem}", fix)
        else:
            yield ok(f"{name}: the server on {status.listener} hears {status.pairing.account_name}.")
