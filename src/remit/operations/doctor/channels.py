"""Doctor's check that each channel is configured and usable. It sends nothing, and judges by past deliveries."""

from collections import Counter
from collections.abc import Iterator, Mapping

from remit import vault
from remit.channels.settings import ChannelSettings, check_channel
from remit.home import Home
from remit.model.advice import Command, inline_step, next_step
from remit.model.delivery import DeliveryStatus
from remit.model.errors import BadInput, Refused
from remit.model.messages.wording import format_count
from remit.model.secrets.secret import Secret
from remit.operations.doctor.findings import Finding, Installation, failure, ok, warning


def check_channels(installation: Installation) -> Iterator[Finding]:
    config, home = installation.config, installation.home
    sealed: Mapping[str, Secret] = {}
    names_in_use: list[str] = []
    failed_counts: Counter[tuple[str, DeliveryStatus]] = Counter()
    if session := installation.session:
        with session.store.read() as tx:
            sealed, names_in_use = tx.secrets.get_for_channels(), sorted(tx.metrics.list_channels_in_use())
            failed_counts = tx.metrics.count_failed_deliveries()
    if not config.channels and not names_in_use:
        yield ok("There are no channels, so alerts go only to the inbox.")
    for name in names_in_use:
        try:
            config.channel_name(name)
        except BadInput:
            fix = f"Add it as [channels.{name}] in {home.config}, or take it out of their `notify`."
            yield failure(f"{name}: tasks send to it, but the config has no such channel.", fix)
    for name, settings in config.channels.items():
        yield _check_settings(home, name, settings, sealed) or _check_deliveries(name, settings, failed_counts)


def _check_settings(home: Home, name: str, settings: ChannelSettings, sealed: Mapping[str, Secret]) -> Finding | None:
    """Return a failure if the channel's secrets are missing or unreadable, or its address cannot be used."""
    if missing := [secret for secret in settings.secret_names if secret not in sealed]:
        fix = inline_step("{}", *(Command("secret set", secret) for secret in missing))
        return failure(f"{name}: it needs {', '.join(missing)}, which nobody has set.", fix)
    try:
        check_channel(settings, vault.reveal(home, sealed, settings.secret_names))
    except BadInput as error:
        return failure(f"{name}: " + error.message, f"Correct [channels.{name}] in {home.config}, or its secrets.")
    except Refused as error:
        return failure(f"{name}: its secrets cannot be read.", error.message)
    return None


def _check_deliveries(
    name: str, settings: ChannelSettings, failed_counts: Counter[tuple[str, DeliveryStatus]]
) -> Finding:
    """Report a usable channel as set up, or warn of its dead letters and the messages that await a retry."""
    dead, waiting = (failed_counts[name, status] for status in (DeliveryStatus.DEAD, DeliveryStatus.PENDING))
    if not dead and not waiting:
        how_to_test = next_step("To send it a message", Command("channel test", name))
        return ok(f"{name}: {settings.safe_description} is set up. " + how_to_test)
    fix = f"See why with `remit deliveries`, and try it with `remit channel test {name}`."
    if dead:
        fix += " " + next_step("Then", Command("resend", options="--all"))
    message = f"{name}: {format_count(dead, 'dead letter')}, and {format_count(waiting, 'message')} to be tried again."
    return warning(message, fix)
