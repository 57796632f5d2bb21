"""Acts on what people press and write in a chat.

These are the only things that a chat can do: pair, allow or reject a run, answer a question, and reply to a run.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from remit.channels.bots.address import BotAddress
from remit.channels.bots.cards import HOW_TO_REPLY
from remit.channels.bots.port import ButtonPress, ChatEvent, ChatText
from remit.control.bots.pairing import CHAT_SCOPES, exchange_code, find_code
from remit.control.runs import decide
from remit.control.runs.reply import reply_to_run
from remit.control.session import Session
from remit.model.access.actor import Actor
from remit.model.channels.pairing import ChatPost, Pairing, parse_pairing_code
from remit.model.delivery import Delivery
from remit.model.errors import Refused, RemitError
from remit.model.ids import shorten_id
from remit.model.notices import KINDS_OF_WAITING_RUNS, NoticeKind
from remit.store import StoreUnavailable, Transaction
from remit.transitions.settlements import find_settlement

_PAIR_COMMAND = re.compile(r"(?:<@\w+>\s*)?`?(?:/start|/?pair)(?:@\w+)?\s+([\w -]{1,20})`?", re.IGNORECASE)
_NOT_THE_OWNER = "Only the task's owner can do that, from the account that they have paired with Remit."
_HOW_TO_PAIR = "Get a code from Remit's settings, or with `remit channel pair`, and send it here."


class _RepeatedEvent(Exception):
    """The service has repeated an event that was acted on."""


@dataclass(kw_only=True)
class _ChatSession(Session):
    """A session for one event. Its change commits together with the event's record, and only if its message waits."""

    bot: str
    event: ChatEvent
    delivery: Delivery

    @contextmanager
    def begin_change(self) -> Iterator[Transaction]:
        with super().begin_change() as tx:
            if not self.record_event(tx):
                raise _RepeatedEvent
            if self.delivery.event in KINDS_OF_WAITING_RUNS:
                run = tx.runs.get_by_ids([run_id := self.delivery.run_id or ""]).get(run_id)
                if settlement := find_settlement(tx, self.delivery, run):
                    raise Refused(f"Nothing was done, as this is settled. {settlement}")
            yield tx

    def record_event(self, tx: Transaction) -> bool:
        """Record the event, and return whether it is new."""
        if isinstance(self.event, ButtonPress):  # its sender may have died before it recorded the message
            tx.bots.add_posts([ChatPost(self.bot, *self.event.post, self.delivery.id, is_open=True)])
        return tx.bots.add_event(self.bot, self.event.key, tx.now)


def handle_event(session: Session, address: BotAddress, event: ButtonPress | ChatText) -> str | None:
    """Act on an event once, however often it comes, and return what to tell the person.

    `session` gives only the store and the config: the actor is whoever has paired the event's account. Raises
    StoreUnavailable if the event should come again. A stranger's event never takes the store's write lock.
    """
    bot = address.bot
    with session.store.read() as tx:
        if tx.bots.has_event(bot, event.key):
            return None
        pairings = [one for one in tx.bots.list_paired() if (one.bot, one.account) == (bot, event.account)]
        delivery = _find_delivery(tx, bot, event)
        owner = delivery and tx.outbox.get_owner(delivery)
        code = isinstance(event, ChatText) and _read_code(event.text)
        has_valid_code = code and find_code(tx, bot, code)
    pairing = next((one for one in pairings if one.owner == owner), None)
    if isinstance(event, ButtonPress):
        if pairings and not delivery:
            return "Nothing was done, as this request is no longer on record."
        if not (pairing and delivery and delivery.event == NoticeKind.APPROVAL):
            return _NOT_THE_OWNER
        return _act(_open_chat_session(session, pairing, event, delivery), lambda chat: _press(chat, event))
    if code and has_valid_code and (paired := exchange_code(session, bot, code, event)):
        return f"Paired. This account now allows runs, answers questions and replies for {paired.owner}."
    if pairing and delivery:
        return _act(_open_chat_session(session, pairing, event, delivery), lambda chat: _reply(chat, event.text))
    return _explain_stray_text(address, event, is_paired=bool(pairings), is_to_another=bool(delivery))


def _find_delivery(tx: Transaction, bot: str, event: ButtonPress | ChatText) -> Delivery | None:
    if isinstance(event, ButtonPress):
        return tx.bots.get_deliveries([event.delivery_id]).get(event.delivery_id)
    post = tx.bots.find_post(bot, event.post.chat, event.replied_to) if event.replied_to else None
    return tx.bots.get_deliveries([post.delivery_id]).get(post.delivery_id) if post else None


def _read_code(text: str) -> str | None:
    command = _PAIR_COMMAND.fullmatch(text.strip())
    return parse_pairing_code(command[1] if command else text)


def _explain_stray_text(address: BotAddress, text: ChatText, *, is_paired: bool, is_to_another: bool) -> str | None:
    """Say why a text did nothing. In a group people also talk to each other, so there the bot mostly keeps quiet."""
    is_command = bool(_PAIR_COMMAND.fullmatch(text.text.strip()))
    if (is_command and text.is_private) or (_read_code(text.text) and (is_command or text.is_private)):
        return f"That code is wrong, used or expired. {_HOW_TO_PAIR}"
    if not text.is_private:
        return None
    if not is_paired:
        return f"This account is not paired with Remit. {_HOW_TO_PAIR}"
    if is_to_another:
        return _NOT_THE_OWNER
    if text.replied_to:
        return "Nothing was done, as that message is no question or result that Remit has on record."
    return f"Nothing was done. To answer a question or go on from a result, {HOW_TO_REPLY[address.service]}."


def _open_chat_session(session: Session, pairing: Pairing, event: ChatEvent, delivery: Delivery) -> _ChatSession:
    actor = Actor(pairing.name_actor(delivery.channel), pairing.owner, CHAT_SCOPES, pairing.token_id)
    context = session.store, session.home, actor, session.server_config
    return _ChatSession(*context, bot=pairing.bot, event=event, delivery=delivery)


def _act(chat: _ChatSession, action: Callable[[_ChatSession], str]) -> str | None:
    try:
        return action(chat)
    except _RepeatedEvent:
        return None
    except StoreUnavailable:
        raise
    except RemitError as refusal:
        with chat.store.write() as tx:  # or a repeat might do later what the person has been told was not done
            chat.record_event(tx)
        return refusal.message


def _press(chat: _ChatSession, press: ButtonPress) -> str:
    """Decide whether a run starts, or whether its actions are sent to GitHub: whichever the message asked."""
    confirmation, is_allowed = chat.delivery.data.get("confirmation"), press.choice == "allow"
    run = (decide.allow if is_allowed else decide.reject)(chat, confirmation or chat.delivery.run_id or "")
    if confirmation:
        return f"What run {shorten_id(run.id)} asked for {'will be' if is_allowed else 'will not be'} sent to GitHub."
    return f"{'Allowed' if is_allowed else 'Rejected'} run {shorten_id(run.id)}."


def _reply(chat: _ChatSession, text: str) -> str:
    delivery = chat.delivery
    if delivery.event == NoticeKind.APPROVAL:
        raise Refused("Nothing was done: only its Allow and Reject buttons decide a run.")
    if not delivery.run_id:
        raise Refused("Nothing was done, as that message is not about a run.")
    if not text.strip():
        raise Refused("Nothing was done, as Remit reads only text.")
    if delivery.event == NoticeKind.QUESTION:
        return f"{decide.answer(chat, delivery.run_id, text).task} has your answer."
    run = reply_to_run(chat, delivery.run_id, text)
    if run.outcome:
        return f"The reply is {run.status}. {run.message or ''}".strip()
    return f"{run.task} goes on from there, as run {shorten_id(run.id)}."
