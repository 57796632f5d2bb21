"""Doctor's checks of the machine: its sandbox, its clock and its disk."""

import os
import sys
from collections.abc import Iterator
from datetime import timedelta

from remit.model.errors import BadInput
from remit.model.messages.wording import format_seconds
from remit.model.text.formats import format_rfc3339
from remit.operations.doctor.findings import Finding, Installation, failure, ok, split_problem_and_fix, warning
from remit.operations.service.manager import try_program
from remit.runfiles.disk_space import format_bytes, measure_disk
from remit.sandbox.choose import SandboxUnavailable, choose_sandbox
from remit.schedule.zones import local_timezone

_SET_BACK_TOLERANCE = timedelta(minutes=1)
_LOW_SPACE_FACTOR = 4
"""Doctor warns when the free space is below this multiple of the space that runs need in order to start."""


def check_sandbox(installation: Installation) -> Iterator[Finding]:
    sandbox_name = installation.loaded_config.sandbox.use if installation.loaded_config else "auto"
    try:
        untested = " Remit is otherwise untested on macOS." if sys.platform == "darwin" else ""
        yield ok(f"{choose_sandbox(sandbox_name).name} confined a test command.{untested}")
    except SandboxUnavailable as error:
        yield failure("No confined task can start on this machine.", error.message)


def check_clock(installation: Installation) -> Iterator[Finding]:
    """Check the time zone and NTP, and that the clock is not behind the latest time in the store."""
    warnings = []
    try:
        zone = local_timezone()
    except BadInput as error:
        fix = "Set TZ to a name such as Europe/Berlin, or give each task a `timezone`."
        problem, _ = split_problem_and_fix(error.message)
        warnings.append(warning(problem, fix))
    synchronised = try_program("timedatectl", "show", "--property=NTPSynchronized", "--value", seconds=5)
    if synchronised == "no":
        warnings.append(warning("The clock is not synchronised, and may drift.", "sudo timedatectl set-ntp true"))
    if session := installation.opened_session:
        with session.store.read() as tx:
            latest, now = tx.metrics.get_latest_time(), tx.now
        if latest and latest - now > _SET_BACK_TOLERANCE:
            ahead = format_seconds((latest - now).total_seconds())
            message = (
                f"The clock has been set back: the store has records of {format_rfc3339(latest)}, {ahead} from now."
            )
            fix = "If `date` is wrong, set it. If it is right, do nothing: Remit plans from the new time."
            warnings.append(warning(message, fix))
    ntp = "and the clock is synchronised" if synchronised == "yes" else "and the system does not say if NTP is on"
    yield from warnings or [ok(f"The time zone is {zone}, {ntp}.")]


def check_disk(installation: Installation) -> Iterator[Finding]:
    root = installation.home.root
    space = measure_disk(next(folder for folder in (root, *root.parents) if os.path.exists(folder)))
    fix = (
        "Make room on that disk. To keep less history, lower `age`, `runs` or `disk` under [retention] in config.toml."
    )
    if space.is_full:
        yield failure(f"The disk of {space.folder} is full ({space.shortage}), so no run starts.", fix)
    elif space.free < _LOW_SPACE_FACTOR * space.needed:
        yield warning(f"{space.message} Below {format_bytes(space.needed)}, no run starts.", fix)
    else:
        yield ok(space.message)
