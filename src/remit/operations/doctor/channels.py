"""Doctor's check that each channel is usable and that alerts reach somebody. It sends nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from remit.channels.directory import Channel, ChannelDirectory
from remit.channels.settings import check_channel
from remit.delivery import reveal_channel
from remit.home import Home
from remit.model.advice import Command, next_step
from remit.model.channels.stored import ChannelRecords
from remit.model.channels.trouble import ChannelTrouble
from remit.model.errors import BadInput, Forbidden, Refused
from remit.model.messages.wording import format_count
from remit.model.people import Person
from remit.model.task import State
from remit.model.task_options import DEFAULT_NOTIFY, Notify
from remit.operations.doctor.findings import Finding, Installation, failure, ok, split_problem_and_fix, warning
from remit.operations.doctor.pairings import check_pairings

_NAMES_SHOWN = 3
_NOBODY = Person("", is_admin=True, is_first=True)
_NO_RECORDS = ChannelRecords(_NOBODY, (), None, "", {"": {}}, {"": _NOBODY})


def check_channels(installation: Installation) -> Iterator[Finding]:
    records, troubles, me = {"": _NO_RECORDS}, [], ""
    tasks: dict[str, list[tuple[str, State, Notify]]] = defaultdict(list)
    if session := installation.session:
        with session.store.read() as tx:
            for owner, name, state, notify in tx.metrics.list_notify_keys(None):
                tasks[owner].append((name, state, notify or DEFAULT_NOTIFY))
            owners = {(me := session.actor.owner), *tasks, *(channel.owner for channel in tx.channels.list_all())}
            records = {owner: tx.channels.read_records(owner) for owner in sorted(owners)}
            troubles = tx.channels.list_trouble(None)
    directories = {owner: ChannelDirectory(installation.config.channels, each) for owner, each in records.items()}
    findings = [
        finding
        for owner, directory in directories.items()
        for finding in _check_tasks(directory, tasks[owner], "" if owner == me else f"{owner}'s ")
    ]
    channels = {channel.key: channel for directory in directories.values() for channel in directory}
    for key, channel in channels.items():
        label = channel.name if channel.owner in ("", me) else f"{channel.owner}'s {channel.name}"
        its_troubles = [trouble for trouble in troubles if trouble.latest.channel_key == key]
        fault = _check_settings(installation.home, label, channel)
        findings.append(fault or _check_deliveries(label, channel, its_troubles, is_mine=label == channel.name))
    findings += check_pairings(session) if session else ()
    yield from findings or [ok("There are no channels, so alerts go only to the inbox.")]


def _check_tasks(
    channels: ChannelDirectory, tasks: Sequence[tuple[str, State, Notify]], whose: str
) -> Iterator[Finding]:
    """Check that the channels which one person's tasks send to exist, and that their enabled tasks have one."""
    default = channels.records.default
    for name in sorted({name for _, _, notify in tasks for name in notify.choose_channels(default)}):
        if not channels.find(name):
            fix = next_step(
                "Take it out of their `notify` and the default, or add it", Command("channel add", name, "URL")
            )
            yield failure(f"{name}: {whose}tasks send to it, but there is no such channel.", fix)
    unheard = [
        name
        for name, state, notify in tasks
        if state is State.ENABLED and notify.when != "never" and not notify.choose_channels(default)
    ]
    if unheard:
        more = f" and {len(unheard) - _NAMES_SHOWN:,} more" if unheard[_NAMES_SHOWN:] else ""
        message = f"Alerts from {whose}{', '.join(unheard[:_NAMES_SHOWN])}{more} would reach nobody, only the inbox."
        yield warning(
            message, "They can choose a default channel in Settings." if whose else channels.suggest_default()
        )


def _check_settings(home: Home, label: str, channel: Channel) -> Finding | None:
    """Return a failure if the channel's secrets are missing or unreadable, or its address cannot be used."""
    try:
        check_channel(*reveal_channel(home, channel))
    except (BadInput, Forbidden) as error:
        if channel.is_stored:
            again = next_step("To give it another address", Command("channel add", channel.name, "URL --replace"))
            return failure(f"{label}: " + error.message, again)
        fix = f"Correct [channels.{channel.name}] in {home.config}, or its secrets."
        return failure(f"{label}: " + error.message, fix)
    except Refused as error:
        if error.code == "secret-missing":
            return failure(*split_problem_and_fix(f"{label}: " + error.message))
        return failure(f"{label}: its secrets cannot be read.", error.message)
    return None


def _check_deliveries(label: str, channel: Channel, troubles: Sequence[ChannelTrouble], *, is_mine: bool) -> Finding:
    """Report a usable channel as set up, or warn of its dead letters and the messages that await a retry."""
    name = channel.name
    if not troubles:
        how_to_test = " " + next_step("To send it a message", Command("channel test", name)) if is_mine else ""
        return ok(f"{label}: {channel.description} is set up." + how_to_test)
    dead, waiting = sum(trouble.dead for trouble in troubles), sum(trouble.waiting for trouble in troubles)
    message = f"{label}: {format_count(dead, 'dead letter')}, and {format_count(waiting, 'message')} to be tried again."
    if not is_mine:
        return warning(message, "Its owner can see why in Settings.")
    fix = f"See why with `remit deliveries`, and try it with `remit channel test {name}`."
    return warning(message, fix + " " + next_step("Then", Command("resend", options="--all")) if dead else fix)
