"""What a listener needs from the store: the bots to listen to, its leases on them, and the requests to settle."""

import socket
from collections.abc import Collection, Mapping
from dataclasses import replace

from remit.channels.bots.address import BotAddress
from remit.channels.bots.cards import make_cards
from remit.channels.bots.port import Card
from remit.channels.directory import Channel, ChannelDirectory
from remit.config import Config
from remit.control.session import Session
from remit.delivery import reveal_bot
from remit.home import Home
from remit.model.channels.pairing import ChatPost, ListenerLease, Pairing
from remit.model.errors import RemitError
from remit.model.messages.page_links import list_message_links
from remit.store import Transaction
from remit.transitions.settlements import find_settlement


def find_two_way_bot(home: Home, config: Config, channel: Channel) -> BotAddress | None:
    """Return a channel's bot if it can listen. A channel whose address cannot be read has none."""
    try:
        address = reveal_bot(home, config, channel)
    except RemitError:
        return None
    return address if address and address.can_listen else None


def find_paired_bots(
    tx: Transaction, home: Home, config: Config, pairings: Collection[Pairing]
) -> dict[str, BotAddress]:
    """Return the address of each of these pairings' bots that one of its owner's channels still has."""
    found: dict[str, BotAddress] = {}
    for owner in sorted({pairing.owner for pairing in pairings}):
        wanted = {pairing.bot for pairing in pairings if pairing.owner == owner}
        for channel in ChannelDirectory(config.channels, tx.channels.read_records(owner)):
            address = find_two_way_bot(home, config, channel)
            if address and address.bot in wanted:
                found.setdefault(address.bot, replace(address, chats=()))
    return found


def list_unheard_pairings(tx: Transaction, holder: str = "") -> list[Pairing]:
    """Return the pairings and unused codes whose bot has no listener but `holder`."""
    taken = {bot for bot, lease in tx.bots.get_leases().items() if lease.holder != holder and lease.is_held(tx.now)}
    return [one for one in tx.bots.list_live(tx.now) if one.bot not in taken]


def claim_bots(session: Session, holder: str, errors: Mapping[str, str | None]) -> dict[str, BotAddress]:
    """Take or renew the lease on each bot that is free, and return those. `errors` says why any cannot be heard."""
    config = session.config
    with session.store.write() as tx:
        bots = find_paired_bots(tx, session.home, config, list_unheard_pairings(tx, holder))
        tx.bots.release_leases(holder)
        for bot in bots:
            tx.bots.put_lease(ListenerLease(bot, holder, socket.gethostname(), tx.now, errors.get(bot)))
        return bots


def release_bots(session: Session, holder: str) -> None:
    with session.store.write() as tx:
        tx.bots.release_leases(holder)
        tx.should_wake_workers = True  # so that another server takes over at once


def list_settled_cards(session: Session, address: BotAddress) -> list[tuple[ChatPost, Card]]:
    """Return each message that shows a request as waiting when it no longer is, with what it should show."""
    with session.store.read() as tx:
        if not (posts := tx.bots.list_open_posts(address.bot)):
            return []
        requests = tx.bots.get_deliveries({post.delivery_id for post in posts})
        runs = tx.runs.get_by_ids([request.run_id for request in requests.values() if request.run_id])
        settlements = {key: find_settlement(tx, one, runs.get(one.run_id or "")) for key, one in requests.items()}
    cards = []
    for post in posts:
        request = requests[post.delivery_id]
        if settlement := settlements[request.id]:
            links = list_message_links("", session.config.api.url, request.task_id, request.run_id)
            card = make_cards(request, links, address.service)[-1]
            cards.append((post, replace(card, title=request.task, footer=settlement, buttons_for=None)))
    return cards


def close_post(session: Session, post: ChatPost) -> None:
    with session.store.write() as tx:
        tx.bots.close_post(post)
