"""Use cases for channels: listing, adding, testing and removing them, and choosing a default."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from remit import delivery
from remit.channels.bots.address import find_own_pairing, parse_bot_address
from remit.channels.bounds import check_within_bounds
from remit.channels.directory import Channel, ChannelDirectory
from remit.channels.port import Message, Sent
from remit.channels.settings import check_channel, parse_address
from remit.control import secrets
from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.advice import Command, next_step
from remit.model.channels.stored import StoredChannel, check_channel_name, get_address_secret
from remit.model.channels.trouble import ChannelTrouble
from remit.model.errors import BadInput, NotFound, Refused, RemitError
from remit.model.ids import new_id
from remit.model.limits import CHANNEL_ADDRESS_CHARS, CHANNELS
from remit.model.task_options import DEFAULT_NOTIFY
from remit.store import Transaction

_NAMES_SHOWN = 10


@dataclass(frozen=True)
class ChannelStatus:
    """A channel as one person sees it."""

    channel: Channel
    is_default: bool
    tasks: Sequence[str]
    """The names of their tasks whose messages go to it."""
    trouble: ChannelTrouble | None

    @property
    def error(self) -> str | None:
        """Why messages do not reach it now, if they do not."""
        latest = self.trouble.latest.error if self.trouble and self.trouble.failing_since else None
        return self.channel.explain_missing_secrets() or latest

    @property
    def loss(self) -> str:
        """What stops if the channel is removed, in sentences. Empty if nothing does."""
        more = f" and {len(self.tasks) - _NAMES_SHOWN:,} more" if self.tasks[_NAMES_SHOWN:] else ""
        sentences = (
            self.tasks and f"Messages from {', '.join(self.tasks[:_NAMES_SHOWN])}{more} will no longer be sent there.",
            self.is_default and "You will have no default channel.",
            self.channel.kind == "shared" and "Other people's tasks may use it too.",
        )
        return " ".join(str(sentence) for sentence in sentences if sentence)


@dataclass(frozen=True)
class AddedChannel:
    """A channel that has just been stored, with the result of its test."""

    status: ChannelStatus
    is_tested: bool
    test_error: str | None
    can_pair: bool
    """Whether it has a bot that listens, with which the actor has not paired."""
    needs_pairing: bool
    """Whether its messages have nowhere to go until then, as its address names no chat. It then gets no test."""


@needs(Scope.READ)
def list_channels(session: Session) -> list[ChannelStatus]:
    """List the channels that the owner's tasks may name, by name."""
    return _list_statuses(session, session.read_channels())


@needs(Scope.APPROVE)
def find(session: Session, name: str) -> ChannelStatus:
    directory = session.read_channels()
    found = _get_channel(directory, name)
    return next(status for status in _list_statuses(session, directory) if status.channel is found)


@needs(Scope.APPROVE)
def add(
    session: Session,
    name: str,
    address: str,
    *,
    as_default: bool = False,
    shared: bool = False,
    replacing: bool = False,
    test: bool = True,
) -> AddedChannel:
    """Store a channel, with its address as a secret, and then send it a test. It stays if the test fails.

    With `replacing`, a channel of this name gets the new address, and stays shared or not as it was.
    """
    name, configured = check_channel_name(name), session.config.channels
    if shared:
        session.require(Scope.ADMIN)
    if len(address := address.strip()) > CHANNEL_ADDRESS_CHARS:
        raise BadInput(f"The address may be up to {CHANNEL_ADDRESS_CHARS:,} characters long.")
    settings = parse_address(address)
    values = secrets.reveal(session, settings.secret_names)
    check_within_bounds(session.person, settings.fill_address(values), is_webhook=bool(settings.webhook))
    check_channel(settings, values)
    bot = parse_bot_address(settings.fill_address(values))
    owner, secret = session.actor.owner, get_address_secret(name)
    with session.begin_change() as tx:
        directory = ChannelDirectory(configured, tx.channels.read_records(owner))
        channel = StoredChannel(owner, name, shared, settings.safe_description, secret, settings.secret_names, tx.now)
        if earlier := directory.find(name):
            channel = replace(channel, is_shared=_require_replaceable(session, earlier, replacing, shared).is_shared)
            tx.channels.remove(owner, name)
        elif sum(each.owner == owner for each in directory.records.stored) >= CHANNELS:
            raise Refused(f"One person may add up to {CHANNELS} channels. Remove one first.", code="too-many")
        secrets.seal_and_store(session, tx, secret, address)
        tx.channels.add(channel)
        _end_lost_pairings(session, tx, name)
        action = "channel-replaced" if earlier else "channel-added"
        session.audit_change(tx, action, channel=name, to=channel.description, shared=channel.is_shared)
        if as_default:
            _store_default(session, tx, name)
    directory = session.read_channels()
    can_pair = bool(bot and bot.can_listen and not find_own_pairing(bot, directory.records))
    needs_pairing = can_pair and not (bot and bot.chats)
    is_tested = test and not needs_pairing
    test_error = _send_test(session, directory, name) if is_tested else None
    return AddedChannel(find(session, name), is_tested, test_error, can_pair, needs_pairing)


@needs(Scope.APPROVE)
def remove(session: Session, name: str) -> ChannelStatus:
    """Remove a stored channel with its address. The messages that still wait for it become dead letters."""
    status = find(session, name)
    stored, key = require_removable(session, status.channel), status.channel.key
    with session.begin_change() as tx:
        tx.channels.remove(stored.owner, stored.name)
        tx.secrets.delete(stored.owner, stored.address_secret)
        _end_lost_pairings(session, tx, stored.name)
        tx.outbox.save([each.as_dead("The channel was removed.") for each in tx.channels.list_pending(key)])
        tx.channels.dismiss_failure_notices(key, tx.now, session.actor.name)
        session.audit_change(tx, "channel-removed", also_for=stored.owner, channel=stored.name)
        if status.is_default:
            _store_default(session, tx, None)
    return status


def require_removable(session: Session, channel: Channel) -> StoredChannel:
    """Return what is stored of a channel, or refuse if it is in the config or is not the actor's to remove."""
    if not isinstance(stored := channel.source, StoredChannel):
        raise Refused(f"{channel.name} is set in config.toml, so it can only be changed there.", code="configured")
    if stored.owner != session.actor.owner:
        session.require(Scope.ADMIN)
    return stored


@needs(Scope.READ)
def get_default(session: Session) -> str | None:
    with session.store.read() as tx:
        return tx.channels.get_default(session.actor.owner)


@needs(Scope.APPROVE)
def set_default(session: Session, name: str | None) -> str | None:
    """Choose the channel that hears of the owner's tasks that name none, or with None have none. Return its name."""
    chosen = None if name is None else _get_channel(session.read_channels(), name).name
    with session.begin_change() as tx:
        _store_default(session, tx, chosen)
    return chosen


@needs(Scope.APPROVE)
def send_test_message(session: Session, channel: str) -> str:
    """Send a test message to a channel at once, bypassing the outbox, and return the channel's name.

    If the message arrives, the channel's pending deliveries are retried.
    """
    directory = session.read_channels()
    name = _get_channel(directory, channel).name
    if error := _send_test(session, directory, name):
        raise Refused(f"The test did not reach {name}. " + error, code="undelivered")
    return name


def _send_test(session: Session, directory: ChannelDirectory, name: str) -> str | None:
    """Send a test, and return why it did not arrive, or None if it did."""
    body = f"This is a test of the channel {name}, sent by {session.actor.name}."
    links = [("See the channels", f"{url}/settings#channels")] if (url := session.config.api.url) else []
    data = {"task": None, "task_id": None, "run": None}
    message = Message(new_id(), "test", "A test from Remit", body, session.store.clock(), data, links=links)
    try:
        result = delivery.send_message(session.home, session.config, name, directory.records, message)
    except RemitError as error:
        return error.message
    if not isinstance(result, Sent):
        return result.why
    with session.begin_change() as tx:
        tx.outbox.retry_channel(key := directory.get(name).key, tx.now)
        tx.channels.dismiss_failure_notices(key, tx.now, session.actor.name)
    return None


def _require_replaceable(session: Session, earlier: Channel, replacing: bool, shared: bool) -> StoredChannel:
    stored, name = earlier.source, earlier.name
    if not isinstance(stored, StoredChannel) or stored.owner != session.actor.owner:
        whose = f"that {stored.owner} shares" if isinstance(stored, StoredChannel) else "in config.toml"
        raise Refused(f"There is already a channel {name} {whose}. Choose another name.", code="name-taken")
    if not replacing:
        again = next_step("To give it this address", Command("channel add", name, "URL --replace"))
        raise Refused(f"You already have a channel {name} ({stored.description}). " + again, code="channel-exists")
    if shared and not stored.is_shared:
        raise Refused(f"{name} is your own. To share it, remove it and add it again.", code="name-taken")
    if stored.is_shared:
        session.require(Scope.ADMIN)
    return stored


def _end_lost_pairings(session: Session, tx: Transaction, name: str) -> None:
    from remit.control.bots.pairing import end_pairings_of_channel

    end_pairings_of_channel(session, tx, name)


def _store_default(session: Session, tx: Transaction, name: str | None) -> None:
    tx.channels.set_default(session.actor.owner, name)
    session.audit_change(tx, "default-channel-set" if name else "default-channel-cleared", channel=name)


def _get_channel(directory: ChannelDirectory, name: str) -> Channel:
    try:
        return directory.get(name)
    except BadInput as error:
        raise NotFound(error.message) from None


def _list_statuses(session: Session, directory: ChannelDirectory) -> list[ChannelStatus]:
    owner, default = session.actor.owner, directory.default
    with session.store.read() as tx:
        troubles = {trouble.latest.channel_key: trouble for trouble in tx.channels.list_trouble(owner)}
        notify_keys = tx.metrics.list_notify_keys(owner) if session.may_read else []
    tasks: dict[str, list[str]] = {}
    for _, task, _, notify in notify_keys:
        for name in (notify or DEFAULT_NOTIFY).choose_channels(directory.records.default):
            tasks.setdefault(name.casefold(), []).append(task)
    return [
        ChannelStatus(each, each is default, tasks.get(each.name.casefold(), []), troubles.get(each.key))
        for each in sorted(directory, key=lambda channel: channel.name.casefold())
    ]
