"""Whether messages have somewhere to go. None is sent: how the last ones fared is the evidence."""

from collections import Counter
from collections.abc import Iterator, Mapping

from remit import vault
from remit.channels.settings import ChannelSettings, check
from remit.home import Home
from remit.model.advice import Command, inline_step, next_step
from remit.model.delivery import DeliveryStatus
from remit.model.errors import BadInput, Refused
from remit.model.secrets.secret import Secret
from remit.model.wording import counted
from remit.operations.doctor.findings import Finding, Installation, failure, ok, warning


def channels(installation: Installation) -> Iterator[Finding]:
    config, home = installation.config, installation.home
    sealed: Mapping[str, Secret] = {}
    named: list[str] = []
    troubles: Counter[tuple[str, DeliveryStatus]] = Counter()
    if session := installation.session:
        with session.store.read() as tx:
            sealed, named = tx.secrets.get_for_channels(), sorted(tx.metrics.list_channels_in_use())
            troubles = tx.metrics.count_failed_deliveries()
    if not config.channels and not named:
        yield ok("There are no channels, so alerts go only to the inbox.")
    for name in named:
        try:
            config.channel_name(name)
        except BadInput:
            fix = f"Add it as [channels.{name}] in {home.config}, or take it out of their `notify`."
            yield failure(f"{name}: tasks send to it, but the config has no such channel.", fix)
    for name, settings in config.channels.items():
        yield _fault(home, name, settings, sealed) or _record(name, settings, troubles)


def _fault(home: Home, name: str, settings: ChannelSettings, sealed: Mapping[str, Secret]) -> Finding | None:
    if missing := [each for each in settings.secret_names if each not in sealed]:
        fix = inline_step("{}", *(Command("secret set", secret) for secret in missing))
        return failure(f"{name}: it needs {', '.join(missing)}, which nobody has set.", fix)
    try:
        check(settings, vault.reveal(home, sealed, settings.secret_names))
    except BadInput as error:
        return failure(f"{name}: {error.message}", f"Correct [channels.{name}] in {home.config}, or its secrets.")
    except Refused as error:
        return failure(f"{name}: its secrets cannot be read.", error.message)
    return None


def _record(name: str, settings: ChannelSettings, troubles: Counter[tuple[str, DeliveryStatus]]) -> Finding:
    dead, waiting = (troubles[name, status] for status in (DeliveryStatus.DEAD, DeliveryStatus.PENDING))
    if not dead and not waiting:
        return ok(
            f"{name}: {settings.shown} is set up. " + next_step("To send it a message", Command("channel test", name))
        )
    fix = f"See why with `remit deliveries`, and try it with `remit channel test {name}`."
    return warning(
        f"{name}: {counted(dead, 'dead letter')}, and {counted(waiting, 'message')} to be tried again.",
        (f"{fix} " + next_step("Then", Command("resend", options="--all"))) if dead else fix,
    )
