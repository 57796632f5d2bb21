"""The sandbox, the clock and the disk."""

import os
import sys
from collections.abc import Iterator
from datetime import timedelta

from remit.model.errors import BadInput
from remit.model.text.formats import rfc3339
from remit.model.wording import span
from remit.operations.doctor.findings import Finding, Installation, Verdict, failure, ok, told, warning
from remit.operations.service.manager import answer
from remit.runfiles.disk_space import format_bytes, measure_disk
from remit.sandbox.choose import SandboxUnavailable, choose_sandbox
from remit.schedule.zones import local_timezone

_SET_BACK = timedelta(minutes=1)
_LOW_ROOM = 4
"""Times the room at which starts are held."""


def sandbox(installation: Installation) -> Iterator[Finding]:
    use = installation.loaded.sandbox.use if installation.loaded else "auto"
    try:
        untested = " Remit is otherwise untested on macOS." if sys.platform == "darwin" else ""
        yield ok(f"{choose_sandbox(use).name} confined a test command.{untested}")
    except SandboxUnavailable as error:
        yield failure("No confined task can start on this machine.", error.message)


def clock(installation: Installation) -> Iterator[Finding]:
    faults = []
    try:
        zone = local_timezone()
    except BadInput as error:
        fix = "Set TZ to a name such as Europe/Berlin, or give each task a `timezone`."
        faults.append(warning(told(Verdict.WARNING, error, "").message, fix))
    synchronised = answer("timedatectl", "show", "--property=NTPSynchronized", "--value", seconds=5)
    if synchronised == "no":
        faults.append(warning("The clock is not synchronised, and may drift.", "sudo timedatectl set-ntp true"))
    if session := installation.opened:
        with session.store.read() as tx:
            latest, now = tx.metrics.get_latest_time(), tx.now
        if latest and latest - now > _SET_BACK:
            ahead = span((latest - now).total_seconds())
            message = f"The clock has been set back: the store has records of {rfc3339(latest)}, {ahead} from now."
            fix = "If `date` is wrong, set it. If it is right, do nothing: Remit plans from the new time."
            faults.append(warning(message, fix))
    kept = "and the clock is synchronised" if synchronised == "yes" else "and the system does not say if NTP is on"
    yield from faults or [ok(f"The time zone is {zone}, {kept}.")]


def disk(installation: Installation) -> Iterator[Finding]:
    root = installation.home.root
    room = measure_disk(next(each for each in (root, *root.parents) if os.path.exists(each)))
    fix = (
        "Make room on that disk. To keep less history, lower `age`, `runs` or `disk` under [retention] in config.toml."
    )
    if room.is_full:
        yield failure(f"The disk of {room.folder} is full ({room.shortage}), so no run starts.", fix)
    elif room.free < _LOW_ROOM * room.needed:
        yield warning(f"{room.message} Below {format_bytes(room.needed)}, no run starts.", fix)
    else:
        yield ok(room.message)
