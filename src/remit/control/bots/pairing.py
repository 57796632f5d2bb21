"""Use cases for pairing a person with their chat account: making a code, exchanging it, listing and unpairing."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from remit import worker_wakeup
from remit.channels.bots.address import FORMS
from remit.channels.bots.clients import open_bot
from remit.channels.bots.port import BotFailed, ChatText
from remit.channels.directory import ChannelDirectory
from remit.control.accounts.people import find_person
from remit.control.accounts.tokens import issue, require_person_or_admin
from remit.control.authenticate import find_token
from remit.control.bots.listening import find_paired_bots, find_two_way_bot
from remit.control.session import Session, needs
from remit.delivery import reveal_bot
from remit.model.access.actor import Actor, Scope
from remit.model.access.tokens import Token, TokenKind
from remit.model.advice import Command, linked_step, next_step
from remit.model.channels.pairing import CODE_LIFE, ChatService, ListenerLease, Pairing, new_pairing_code
from remit.model.errors import BadInput, NotFound, Refused
from remit.model.limits import NAME_CHARS
from remit.model.text.safe_text import make_printable
from remit.server_address import find_server_url
from remit.store import Transaction

CHAT_SCOPES = frozenset((Scope.READ, Scope.APPROVE))
"""What deciding a run needs. A chat's token has no text that anyone knows, so only `events` can act under it."""


@dataclass(frozen=True)
class PairingCode:
    """A code that has just been made, with where to send it."""

    pairing: Pairing
    code: str = field(repr=False)
    expires_at: datetime
    bot_name: str

    @property
    def message(self) -> str:
        """What to send. In a Telegram group a bot hears only commands, and Slack keeps those to itself."""
        return f"/pair {self.code}" if self.pairing.service is ChatService.TELEGRAM else f"pair {self.code}"

    @property
    def link(self) -> str | None:
        """The address that opens the bot's chat and sends the code, if the service has such a thing."""
        is_telegram = self.pairing.service is ChatService.TELEGRAM
        return f"https://t.me/{self.bot_name.removeprefix('@')}?start={self.code}" if is_telegram else None


@dataclass(frozen=True)
class PairingStatus:
    """A pairing, with whether its presses and replies are heard."""

    pairing: Pairing
    listener: str | None
    """The host of the server that listens to its bot."""
    problem: str | None


@needs(Scope.ADMIN)
def create_code(session: Session, channel: str, owner: str | None = None) -> PairingCode:
    """Make a code with which `owner`, or the actor, can pair their chat account with a channel's bot."""
    return _create_code(session, channel, owner or session.actor.owner)


def create_own_code(session: Session, channel: str) -> PairingCode:
    return _create_code(session, channel, require_person_or_admin(session))


@needs(Scope.READ)
def list_pairable_channels(session: Session) -> dict[str, ChatService]:
    """Return the service of each channel whose bot the actor has yet to pair with, by the channel's name."""
    with session.store.read() as tx:
        channels = ChannelDirectory(session.config.channels, tx.channels.read_records(session.actor.owner))
    paired = {one.bot for one in channels.records.pairings if one.owner == session.actor.owner}
    bots = {one.name: find_two_way_bot(session.home, session.config, one) for one in channels}
    return {name: bot.service for name, bot in bots.items() if bot and bot.bot not in paired}


@needs(Scope.READ)
def list_pairings(session: Session) -> list[PairingStatus]:
    """List the actor's paired accounts."""
    with session.store.read() as tx:
        own = [pairing for pairing in tx.bots.list_paired() if pairing.owner == session.actor.owner]
        held = {bot: lease for bot, lease in tx.bots.get_leases().items() if lease.is_held(tx.now)}
        bots = find_paired_bots(tx, session.home, session.config, own) if own else {}
    return [_describe_pairing(one, held.get(one.bot), has_channel=one.bot in bots) for one in own]


@needs(Scope.CANCEL)
def unpair(session: Session, channel: str) -> list[Pairing]:
    """End the actor's pairings that were made for a channel, and its unused codes. The channel may have gone."""
    with session.begin_change() as tx:
        own = (one for one in tx.bots.list_live(tx.now) if one.owner == session.actor.owner)
        if not (ended := [one for one in own if one.channel.casefold() == channel.casefold()]):
            see_them = linked_step("See those that are", Command("channel pairings"))
            raise NotFound(f"No account of yours is paired for {channel[:80]!r}. " + see_them)
        _end_pairings(session, tx, ended)
        return ended


def end_pairings_of_channel(session: Session, tx: Transaction, channel: str) -> None:
    """After a channel is removed or given a new address, end each pairing for it whose owner has lost the bot."""
    made_for_it = [one for one in tx.bots.list_live(tx.now) if one.channel == channel]
    lost = [one for one in made_for_it if not find_paired_bots(tx, session.home, session.config, [one])]
    _end_pairings(session, tx, lost)


def has_server(session: Session) -> bool:
    """Whether a server is running, without which nothing hears a code."""
    with session.store.read() as tx:
        is_scheduling = worker_wakeup.has_server(session.home, tx.workers.list_all())
    return is_scheduling or bool(find_server_url(session.home))


def find_code(tx: Transaction, bot: str, code: str) -> tuple[Token, Pairing] | None:
    """Find a code that can still be used with this bot."""
    if not (token := find_token(tx, code, TokenKind.CODE)):
        return None
    return next(((token, one) for one in tx.bots.list_live(tx.now) if (one.token_id, one.bot) == (token.id, bot)), None)


def exchange_code(session: Session, bot: str, code: str, text: ChatText) -> Pairing | None:
    """Use up a code, and pair the account that sent it in place of any earlier one. None if the code is not valid."""
    with session.store.write() as tx:
        if not (found := find_code(tx, bot, code)):
            return None
        token, offer = found
        session = replace(session, actor=Actor(offer.name_actor(), offer.owner))
        _end_pairings(session, tx, _list_with_bot(tx, offer.owner, bot))
        person, name = tx.owners.get_by_name(offer.owner), f"{offer.service} {offer.channel}"
        issued = issue(tx, token.created_by, person, name, TokenKind.CHAT, CHAT_SCOPES, None)
        pairing = replace(offer, token_id=issued.token.id, created_at=tx.now, chat=text.place, account=text.account)
        pairing = replace(pairing, account_name=make_printable(text.account_name)[:NAME_CHARS])
        tx.bots.add_pairing(pairing)
        tx.bots.add_event(bot, text.key, tx.now)
        _audit(session, tx, "paired", pairing)
        channels = ChannelDirectory(session.config.channels, tx.channels.read_records(offer.owner))
        if channel := channels.find(offer.channel):
            tx.outbox.retry_channel(channel.key, tx.now)
        tx.should_wake_workers = True
        return pairing


def _create_code(session: Session, channel_name: str, owner: str) -> PairingCode:
    with session.store.read() as tx:
        owner = find_person(tx, owner).name
        channel = ChannelDirectory(session.config.channels, tx.channels.read_records(owner)).get(channel_name)
    if not (address := reveal_bot(session.home, session.config, channel)) or not address.can_listen:
        raise BadInput(f"{channel.name} cannot be answered. The address of a two-way channel is {FORMS}.")
    try:
        bot_name = open_bot(address).get_name()
    except BotFailed as error:
        fault = f"{channel.name} cannot be paired. {address.service.label}: {error}"
        again = next_step("To correct its address", Command("channel add", channel.name, "URL --replace"))
        raise Refused(fault + "\n" + again if channel.owner else fault, code="undelivered") from None
    with session.begin_change() as tx:
        tx.tokens.remove_expired_sign_ins(tx.now)
        _end_pairings(session, tx, [one for one in _list_with_bot(tx, owner, address.bot) if not one.account])
        person, code = tx.owners.get_by_name(owner), new_pairing_code()
        token = issue(
            tx, session.actor.name, person, "pairing code", TokenKind.CODE, frozenset(), CODE_LIFE, code
        ).token
        tx.bots.add_pairing(pairing := Pairing(token.id, owner, address.bot, address.service, channel.name, tx.now))
        _audit(session, tx, "pairing-code-created", pairing)
        return PairingCode(pairing, code, tx.now + CODE_LIFE, bot_name)


def _list_with_bot(tx: Transaction, owner: str, bot: str) -> list[Pairing]:
    return [one for one in tx.bots.list_live(tx.now) if (one.owner, one.bot) == (owner, bot)]


def _end_pairings(session: Session, tx: Transaction, pairings: Sequence[Pairing]) -> None:
    tx.tokens.revoke([pairing.token_id for pairing in pairings], tx.now)
    for pairing in pairings:
        if pairing.account:
            _audit(session, tx, "unpaired", pairing)


def _audit(session: Session, tx: Transaction, action: str, pairing: Pairing) -> None:
    account = {"account": pairing.account, "account_name": pairing.account_name} if pairing.account else {}
    session.audit_change(tx, action, also_for=pairing.owner, person=pairing.owner, channel=pairing.channel, **account)


def _describe_pairing(pairing: Pairing, lease: ListenerLease | None, *, has_channel: bool) -> PairingStatus:
    if not has_channel:
        return PairingStatus(pairing, None, "No channel has its bot's token now, so it does nothing.")
    if not lease:
        return PairingStatus(pairing, None, "No server is listening to its bot.")
    return PairingStatus(pairing, lease.host, lease.error and f"{pairing.service.label}: {lease.error}")
