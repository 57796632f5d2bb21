"""Sends a message through a bot, and reports the ids that the service gave to its parts.

A child process does it, so that a service's library never takes the scheduler's time or stays in its memory.
"""

import io
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from remit.channels.bots.address import BotAddress, find_own_pairing
from remit.channels.bots.cards import make_cards
from remit.channels.bots.clients import open_bot
from remit.channels.bots.port import Bot, BotFailed, Card, PostRef
from remit.channels.directory import Channel
from remit.channels.port import Message, Rejected, Result, Sent, TryLater
from remit.channels.responses import timeout_failure
from remit.model.advice import Command, next_step
from remit.model.channels.pairing import ChatPost
from remit.model.channels.stored import ChannelRecords
from remit.model.delivery import Delivery
from remit.model.notices import KINDS_OF_WAITING_RUNS

_SEND_SECONDS = 60


@dataclass(frozen=True)
class _BotJob:
    """What the child process sends: `cards` if there are any, and otherwise the message."""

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
    sent, failure = _run_child(_BotJob(address, chats, message, cards, parts_sent))
    posts = tuple(
        ChatPost(address.bot, *post, message.id, is_open=bool(cards) and number % len(cards) == 0)
        for number, post in enumerate(sent, parts_sent + 1)
        if post
    )
    if not failure:
        return Sent(posts=posts)
    why = f"{address.service.label}: {failure.why}"
    if isinstance(failure, Rejected):
        return Rejected(why)
    return TryLater(why, failure.after, parts_sent + len(sent), posts=posts)


def _run_child(job: _BotJob) -> tuple[list[PostRef | None], TryLater | Rejected | None]:
    """Return the parts that the child has sent, and why it did not send them all."""
    failure = TryLater("the process that was sending it stopped.")
    try:
        command = [sys.executable, "-P", "-c", f"from {__name__} import run_job; run_job()"]
        output = subprocess.run(command, input=pickle.dumps(job), capture_output=True, timeout=_SEND_SECONDS).stdout
    except subprocess.TimeoutExpired as timeout:
        output, failure = timeout.stdout or b"", timeout_failure(_SEND_SECONDS)
    sent: list[PostRef | None] = []
    with suppress(EOFError), io.BytesIO(output) as reports:
        while True:
            is_end, value = pickle.load(reports)
            if is_end:
                return sent, value
            sent.append(value)
    return sent, failure


def run_job() -> None:
    """Be the child process: read the job, and report each part that is sent and then the failure, if there is one."""
    job: _BotJob = pickle.load(sys.stdin.buffer)
    signal.alarm(_SEND_SECONDS + 1)  # in case the parent is killed

    def report(is_end: bool, value: object) -> None:
        sys.stdout.buffer.write(pickle.dumps((is_end, value)))
        sys.stdout.buffer.flush()

    try:
        for send in list(_iter_sends(open_bot(job.address), job))[job.parts_sent :]:
            report(False, send())
    except BotFailed as error:
        report(True, error.result)
    else:
        report(True, None)


def _iter_sends(bot: Bot, job: _BotJob) -> Iterator[Callable[[], PostRef | None]]:
    for chat in job.chats:
        yield from [partial(bot.send_card, chat, card) for card in job.cards] or bot.list_sends(chat, job.message)
