"""Describes, for a task's review, the channels that its messages go to."""

from collections.abc import Iterator, Sequence

from remit.channels.directory import ChannelDirectory
from remit.control.approval.offer import Offer
from remit.model.advice import Command, next_step
from remit.model.task import Task
from remit.model.task_options import DEFAULT_NOTIFY

_NOTIFIED_OF = {
    "failure": "once an incident, its recovery, and whatever waits for you",
    "report": "every result worth reporting, once an incident, its recovery, and whatever waits for you",
    "always": "of every run, and whatever waits for you",
}


def describe_policies(offer: Offer, channels: ChannelDirectory) -> dict[str, str]:
    if offer.task.revision.is_trial:
        return {}
    notify = offer.task.definition.notify or DEFAULT_NOTIFY
    if not (names := notify.choose_channels(channels.records.default)):
        return {"tells": "nobody; its alerts go only to the inbox"}
    places = ", ".join(
        f"{name} ({found.description if (found := channels.find(name)) else 'no such channel'})" for name in names
    )
    default = "" if notify.to else "your default channel, "
    wait = f"; it alerts after {notify.after} failures" if notify.after > 1 else ""
    files = {"attaches": f"its artifacts {', '.join(notify.attach)}"} if notify.attach else {}
    return {"tells": f"{default}{places}: {_NOTIFIED_OF[notify.when]}{wait}", **files}


def is_first_unattended(tasks: Sequence[Task]) -> bool:
    """Whether none of an owner's tasks that start by themselves has been approved."""
    return not any(task.grant and task.definition.starts_by_itself for task in tasks)


def find_warnings(offer: Offer, channels: ChannelDirectory, *, is_first: bool) -> Iterator[str]:
    """Warn of a channel that is gone and, at an owner's first approval, if nobody would hear of a failure."""
    if offer.task.revision.is_trial:
        return
    notify = offer.task.definition.notify or DEFAULT_NOTIFY
    names = notify.choose_channels(channels.records.default)
    for name in (name for name in names if not channels.find(name)):
        yield f"There is no channel {name} any more. " + next_step("To add it", Command("channel add", name, "URL"))
    if is_first and not names and notify.when != "never" and offer.task.definition.starts_by_itself:
        yield "Alerts would reach nobody: a failure would only wait in the inbox. " + channels.suggest_default()
