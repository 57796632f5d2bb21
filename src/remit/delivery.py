"""Sends one message to a channel, or one pull request or action to GitHub, with the secrets that it needs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from remit import vault
from remit.channels.bounds import check_within_bounds
from remit.channels.directory import Channel, ChannelDirectory
from remit.channels.port import Message, Rejected, Result, Sent, TryLater
from remit.channels.settings import ChannelSettings, parse_address
from remit.config import Config
from remit.home import WEBHOOK_KEY, Home, read_or_create_line
from remit.model.access.destinations import explain_github_move
from remit.model.advice import Command, step_then
from remit.model.channels.stored import ChannelRecords, StoredChannel
from remit.model.delivery import Delivery
from remit.model.errors import Refused
from remit.model.outcome import AttemptEnded
from remit.model.secrets.secret import Secret
from remit.repository.errors import RepositoryUnavailable
from remit.runfiles import postgres_marker

if TYPE_CHECKING:
    from remit.channels.bots.address import BotAddress
    from remit.runfiles.artifacts import ReadableFile


@dataclass(frozen=True)
class SentToGitHub(Sent):
    """The result of a delivery to GitHub, with the URL of what it made there."""

    link: str


def reveal_channel(home: Home, channel: Channel) -> tuple[ChannelSettings, dict[str, str]]:
    """Return a channel's settings with the secrets that they name, decrypted. Raises RemitError if one is missing."""
    if missing := channel.explain_missing_secrets():
        raise Refused(missing, code="secret-missing")
    settings = channel.source
    if isinstance(settings, StoredChannel):
        settings = parse_address(vault.reveal(home, channel.sealed, [settings.address_secret])[settings.address_secret])
    secrets = vault.reveal(home, channel.sealed, settings.secret_names)
    if channel.is_stored:  # a secret in the address, or its keeper's bounds, may have changed since it was added
        check_within_bounds(channel.keeper, settings.fill_address(secrets), is_webhook=bool(settings.webhook))
    return settings, secrets


def reveal_bot(home: Home, config: Config, channel: Channel) -> "BotAddress | None":
    """Return a channel's Telegram or Slack bot, or None if it has none. Raises RemitError if a secret is missing."""
    return _find_bot(config, *reveal_channel(home, channel))


def _find_bot(config: Config, settings: ChannelSettings, secrets: Mapping[str, str]) -> "BotAddress | None":
    from remit.channels.bots.address import parse_bot_address

    bot = parse_bot_address(settings.fill_address(secrets)) if settings.url else None
    return bot and replace(bot, server=getattr(config, bot.service).url)


def send_message(
    home: Home,
    config: Config,
    channel: str,
    records: ChannelRecords,
    message: Message,
    delivery: Delivery | None = None,
) -> Result:
    """Send a message to a channel, and block until there is a result.

    `records` are those of the person whose message it is. `delivery` is what the message carries, unless it is a
    test. Raises RemitError if the channel or one of its secrets is missing.
    """
    from remit.channels.bots.send import is_sent_by_bot, send_by_bot
    from remit.channels.send import send

    found = ChannelDirectory(config.channels, records).get(channel)
    settings, secrets = reveal_channel(home, found)
    if message.settled and not settings.webhook:  # a program gets the same message on every try
        title, how = message.settled
        message = replace(message, title=title, notes=[how])
    if (bot := _find_bot(config, settings, secrets)) and is_sent_by_bot(bot, found, records):
        return send_by_bot(bot, found, records, message, delivery)
    key = load_signing_key(home) if settings.webhook and not settings.secret else ""
    return send(settings, message, secrets=secrets, signing_key=key, parts_sent=delivery.parts_sent if delivery else 0)


def send_to_github(
    home: Home,
    config: Config,
    delivery: Delivery,
    owner_secrets: Mapping[str, Secret],
    instance_secrets: Mapping[str, Secret],
    is_cancelled: Callable[[], bool],
    bundle: "ReadableFile | None",
) -> Result:
    """Carry out an action, or push a run's branch and open its pull request, and block until there is a result.

    The owner's access to GitHub is checked afresh. With no `bundle`, the branch is read from the home.
    """
    from remit.repository.github.actions import deliver_action
    from remit.repository.github.deliver import deliver_pull_request

    if moved := explain_github_move(delivery.data.get("github", ()), (config.github.url, config.github.api_url)):
        return TryLater(moved)
    try:
        access = vault.reveal_github_access(
            home, config.github, delivery.data["owner"], owner_secrets, instance_secrets
        )
        if delivery.is_github_action:
            return SentToGitHub(deliver_action(home, access, delivery, is_cancelled))
        return SentToGitHub(deliver_pull_request(home, access, delivery, bundle, is_cancelled))
    except RepositoryUnavailable as fault:
        return TryLater(fault.detail or str(fault), fault.after)
    except AttemptEnded as refusal:
        return Rejected(refusal.detail or str(refusal))
    except (OSError, ValueError) as error:
        return TryLater(f"Remit met an error of its own: {error}.")


def load_signing_key(home: Home) -> str:
    """Return the key that signs the webhooks that name no secret of their own. It is made on first use."""
    from remit.channels.signing import new_signing_key

    path = home.root / WEBHOOK_KEY
    if not path.exists() and postgres_marker.read(home):  # a key of this node's own would sign what no receiver accepts
        fix = step_then("Copy secrets.key here from the first node's home, with mode 600, and then", Command("doctor"))
        raise Refused("This node lacks the key that signs webhooks. " + fix, code="signing-key")
    try:
        return read_or_create_line(path, new_signing_key)
    except (OSError, ValueError) as error:
        raise Refused(f"The signing key in {path} cannot be used: {error}.") from error
