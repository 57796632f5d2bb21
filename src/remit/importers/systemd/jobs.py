"""Makes the jobs of systemd's timers: one for each timer, or several if its times need several schedules."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

from remit.importers import credentials
from remit.importers.credential_patterns import may_mention_credential
from remit.importers.job import ParsedJobs, SourceJob, UnusableJob, short_hash, slugify
from remit.importers.programs import name_after_program
from remit.importers.systemd.calendar_schedules import TimerSchedule
from remit.importers.systemd.services import read_service
from remit.importers.systemd.sources import UNNAMED, FoundTimer, find_timers
from remit.importers.systemd.timers import read_schedules
from remit.importers.systemd.units import SystemdUnit
from remit.schedule import local_timezone


def read(files: Sequence[Path | None]) -> ParsedJobs:
    """Read the timers in some unit files, folders or texts. None is standard input."""
    parsed = ParsedJobs()
    for found in find_timers(files):
        schedules: list[TimerSchedule] = []
        with parsed.add_job("the timer" if found.name == f"{UNNAMED}.timer" else found.name) as job:
            schedules = _read_timer(job, found)
        if len(schedules) > 1:
            job.keys["pool"] = job.name  # like the one service, the tasks never run at the same time
            job.note(job.place, f"its times need {len(schedules)} schedules, so it becomes as many tasks, in one pool.")
        for number, schedule in enumerate(schedules[1:], 2):
            with parsed.add_job(job.place) as other:
                vars(other).update(deepcopy(vars(job)))
                other.name, other.import_id = f"{job.name}-{number}", short_hash(job.import_id, number)
                _set_schedule(other, schedule)
        if schedules:
            _set_schedule(job, schedules[0])
    return parsed


def _read_timer(job: SourceJob, found: FoundTimer) -> list[TimerSchedule]:
    """Fill in all of a job but its schedule, and return the timer's schedules."""
    stem = found.name.removesuffix(".timer")
    job.name = slugify(stem)
    timer, service = _load_units(found)
    read_service(job, service, timer)
    schedules = read_schedules(job, timer)
    identity: object = found.name
    if stem == UNNAMED:
        identity = command = credentials.hide_credentials(job.keys["shell"])
        job.name = name_after_program(shlex.join(command))
    job.import_id = short_hash("systemd", identity, timer.is_system)
    _read_description(job, service if service.raw("Description") else timer)
    if found.is_disabled:
        job.hold(timer.name, "it was not enabled")
    timer.ignore("DefaultDependencies")
    for unit in (timer, service):
        unit.ignore("Description", "Documentation")
        job.notes += unit.notes_on_unread()
    return schedules


def _load_units(found: FoundTimer) -> tuple[SystemdUnit, SystemdUnit]:
    """Return the timer and its service, or raise UnusableJob."""
    stem = found.name.removesuffix(".timer")
    if stem.endswith("@"):
        advice = f"Give its file's path with an instance in the name, as in {stem}INSTANCE.timer."
        raise UnusableJob(found.name, f"is a template. {advice}")
    if not (timer := found.source.load(found.name)):
        raise UnusableJob(found.name, "has no file, or a name that systemd does not allow.")
    name = timer.text("Unit") or f"{stem}.service"
    if not name.endswith(".service"):
        raise UnusableJob(timer.place_of("Unit"), f"starts {name[:80]}, and only a service can be imported.")
    if name.endswith("@.service") and "@" in stem:
        name = name.replace("@.", f"@{stem.partition('@')[2]}.")
    if not (service := found.source.load(f"{UNNAMED}.service" if stem == UNNAMED else name)):
        advice = f"Put it beside the timer, or import the output of: systemctl cat {found.name} {name[:255]}"
        raise UnusableJob(found.name, f"its service is not here. {advice}")
    # Outside systemd's folders, only `User=` tells: a user's own units cannot set it.
    is_system = "/systemd/system/" in timer.path or ("/systemd/user/" not in timer.path and bool(service.raw("User")))
    timer.is_system = service.is_system = is_system
    return timer, service


def _read_description(job: SourceJob, unit: SystemdUnit) -> None:
    description = unit.raw("Description")
    with suppress(UnusableJob):  # as in "100% of the disk"
        description = unit.text("Description")
    if may_mention_credential(description):
        job.note(unit.place_of("Description"), "may hold a credential, so it is not carried over.")
    elif description:
        job.keys["description"] = description


def _set_schedule(job: SourceJob, schedule: TimerSchedule) -> None:
    place = f"{job.place} OnCalendar="
    for message in schedule.notes:
        job.note(place, message)
    if schedule.hold_reason:
        job.hold(job.place, schedule.hold_reason)
    job.keys |= {"schedule": schedule.text} if schedule.text else {}
    if schedule.zone:
        # The zone was only that of the times, and a run would otherwise get it as TZ.
        job.keys["timezone"] = schedule.zone
        job.keys["env"] = {"TZ": local_timezone()} | job.keys["env"]
