"""Sends a message through a bot, and reports the ids that the service gave to its parts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

from remit.channels.bots.address import BotAddress, find_own_pairing
from remit.channels.bots.cards import make_cards
from remit.channels.bots.clients import open_bot
from remit.channels.bots.port import Bot, BotFailed, Card, PostRef
from remit.channels.directory import Channel
from remit.channels.port import Message, Rejected, Result, Sent, TryLater
from remit.channels.sending_process import run_in_child
from remit.model.advice import Command, next_step
from remit.model.channels.pairing import ChatPost
from remit.model.channels.stored import ChannelRecords
from remit.model.delivery import Delivery
from remit.model.notices import KINDS_OF_WAITING_RUNS

_SEND_SECONDS = 60
_open_bot_once = cache(open_bot)


@dataclass(frozen=True)
class _BotJob:
    """A message for a child process to send through a bot. Any `cards` are sent in place of its text."""

    address: BotAddress
    chats: Sequence[str]
    message: Message
    cards: Sequence[Card]
    parts_sent: int


def is_sent_by_bot(address: BotAddress, channel: Channel, records: ChannelRecords) -> bool:
    """Whether a channel's messages are for the bot's own client to send. Apprise sends those of a one-way channel.

    Given no chat, Apprise would take the listener's events, and send to whoever had last written to the bot.
    """
    is_paired = any(pairing.bot == address.bot for pairing in records.pairings)
    awaits_pairing = address.can_listen and not address.chats and channel.is_stored
    return is_paired or awaits_pairing or bool(address.app_token or address.server)


def send_by_bot(
    address: BotAddress, channel: Channel, records: ChannelRecords, message: Message, delivery: Delivery | None
) -> Result:
    """Send a message to the channel's chats, or else to the one in which its owner paired. It blocks for the result.

    If `delivery` is a request and its owner has paired, it goes as cards that can be acted on.
    """
    pairing = find_own_pairing(address, records)
    if not (chats := address.chats or ([pairing.chat] if pairing and pairing.chat else [])):
        pair = next_step("To get its messages", Command("channel pair", channel.name))
        return TryLater(f"Its address names no chat, and no {address.service.label} account is paired. " + pair)
    is_request = pairing and delivery and delivery.event in KINDS_OF_WAITING_RUNS
    cards = make_cards(delivery, message.links, address.service) if delivery and is_request else []
    parts_sent = delivery.parts_sent if delivery else 0
    job = _BotJob(address, chats, message, cards, parts_sent)
    sent: list[PostRef | None]
    sent, result = run_in_child(address, partial(_run_job, job), _SEND_SECONDS)
    posts = tuple(
        ChatPost(address.bot, post.chat, post.message, message.id, is_open=bool(cards) and number % len(cards) == 0)
        for number, post in enumerate(sent, parts_sent + 1)
        if post
    )
    if isinstance(result, Sent):
        return Sent(posts=posts)
    why = f"{address.service.label}: {result.why}"
    if isinstance(result, Rejected):
        return Rejected(why)
    return TryLater(why, result.after, parts_sent + len(sent), posts=posts)


def _run_job(job: _BotJob, report: Callable[[PostRef | None], None]) -> Result:
    """Do the child's part: send each part of the job, and report it."""
    try:
        for send in list(_iter_sends(_open_bot_once(job.address), job))[job.parts_sent :]:
            report(send())
    except BotFailed as error:
        return error.result
    return Sent()


def _iter_sends(bot: Bot, job: _BotJob) -> Iterator[Callable[[], PostRef | None]]:
    for chat in job.chats:
        yield from [partial(bot.send_card, chat, card) for card in job.cards] or bot.list_sends(chat, job.message)
